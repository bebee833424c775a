//! Made-up alerting rules, saved as queries, and log events to percolate.

use std::collections::HashMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Lookup, Table};
use crate::support::search::Search;

const SERVICES: usize = 50;
const WORDS: usize = 100;

/// Each rule is about one service, and asks for a word or for a slow reply.
pub struct Alerts {
    pub tables: [Table; 1],
}

enum Trigger {
    Word(usize),
    SlowerThan(usize),
}

impl Alerts {
    pub const RULES: usize = 1_000;

    pub fn index(search: &Search) -> Self {
        let fields = json!({
            "rule": {"type": "percolator"},
            "value": {"type": "long"},
            "service": {"type": "keyword"},
            "message": {"type": "text"},
            "millis": {"type": "long"},
        });
        search.create("alert", json!({"mappings": {"dynamic": false, "properties": fields}}));
        let rule = |n: usize| {
            let trigger = match Self::trigger(n) {
                Trigger::Word(word) => json!({"match": {"message": format!("word{word}")}}),
                Trigger::SlowerThan(millis) => json!({"range": {"millis": {"gt": millis}}}),
            };
            let service = json!({"term": {"service": format!("service-{}", n % SERVICES)}});
            json!({"rule": {"bool": {"filter": [service, trigger]}}, "value": n})
        };
        search.bulk("alert", (0..Self::RULES).map(rule));
        let index = search.name("alert");
        let lookup = Lookup { name: "alert", index, key: "", field: "", copy: &["value"] };
        Self { tables: [Table { lookup, excerpts: HashMap::new() }] }
    }

    pub fn lookup() -> Value {
        let query = json!({"percolate": {"field": "rule", "document": {"$path": "/event"}}});
        json!({"query": query, "hits": "all", "sort": "value:asc"})
    }

    /// No two are alike, and each matches about one rule.
    pub fn events() -> impl Iterator<Item = Case> {
        let mut rng = Rng::with_seed(1);
        (0_u64..).map(move |id| {
            let (service, millis) = (rng.usize(..SERVICES), rng.usize(..1_000));
            let words = [(); 6].map(|()| rng.usize(..WORDS));
            let mut record = json!({"event": {
                "id": id,
                "service": format!("service-{service}"),
                "message": words.map(|word| format!("word{word}")).join(" "),
                "millis": millis,
            }});
            let input = record.to_string().into();
            let matches = |n: &usize| match Self::trigger(*n) {
                Trigger::Word(word) => words.contains(&word),
                Trigger::SlowerThan(limit) => millis > limit,
            };
            let rules = Vec::from_iter((service..Self::RULES).step_by(SERVICES).filter(matches));
            if !rules.is_empty() {
                record["alert"] = json!({"value": rules});
            }
            Case { input, expected: record.to_string().into() }
        })
    }

    fn trigger(rule: usize) -> Trigger {
        match rule / SERVICES {
            kind @ ..5 => Trigger::SlowerThan(900 + 20 * kind),
            kind => Trigger::Word((rule % SERVICES + 5 * kind) % WORDS),
        }
    }
}
