//! One case, and how it is run through `inlay enrich`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::fixture::{compact, lines, parse};
use crate::support::inlay::Inlay;
use crate::support::search::Search;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Folded,
    OneByOne,
    Cached,
    Preloaded,
}

/// A member named `index` holds the name of one, which the server knows with a prefix.
fn expand_record(text: &str, search: &Search) -> String {
    expand(text).replace(r#""index":""#, &format!(r#""index":"{}"#, search.name("")))
}

/// Writes out each `«COUNT TEXT»`, with the number of the repeat in place of `#`.
pub fn expand(text: &str) -> String {
    let Some((before, rest)) = text.split_once('«') else {
        return text.to_owned();
    };
    let (repeat, after) = rest.split_once('»').unwrap();
    let (count, unit) = repeat.split_once(' ').unwrap();
    let repeats = (0..count.parse().unwrap()).map(|n: usize| unit.replace('#', &n.to_string()));
    format!("{before}{}{}", repeats.collect::<String>(), expand(after))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub name: String,
    /// A product and its least version.
    pub needs: Option<String>,
    pub indices: BTreeMap<String, Index>,
    pub lookups: Vec<Value>,
    /// Further sections of the configuration.
    #[serde(default)]
    pub config: Map<String, Value>,
    #[serde(default)]
    pub records: Vec<Expectation>,
    pub refused: Option<String>,
    warns: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Index {
    pub mappings: Map<String, Value>,
    pub settings: Map<String, Value>,
    pub aliases: Vec<String>,
    pub documents: BTreeMap<String, String>,
    /// More documents, one to a line.
    pub bulk: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expectation {
    #[serde(rename = "in")]
    pub input: String,
    pub out: Option<String>,
    pub unmatched: Option<String>,
    pub rejected: Option<String>,
    #[serde(default)]
    pub dropped: bool,
}

/// Where the records went.
#[derive(Debug, Default, PartialEq)]
struct Routes {
    output: Vec<String>,
    unmatched: Vec<String>,
    /// Line number, kind and original text.
    rejected: Vec<Value>,
}

impl Case {
    /// Says whether any of the lookups allows the mode.
    pub fn run(&self, search: &Search, mode: Mode) -> bool {
        // Twice over, so that the cache has something to answer.
        let rounds = if mode == Mode::Cached { 2 } else { 1 };
        let records: Vec<_> = (0..rounds).flat_map(|_| &self.records).collect();
        let input = lines(records.iter().map(|record| expand_record(&record.input, search)));
        let execute = |inlay: &Inlay| {
            inlay.execute(&["enrich", "--rejects", "rejects", "--unmatched", "unmatched"], &input)
        };
        let mut inlay = self.inlay(search, mode, |_| true);
        let mut finished = execute(&inlay);
        if let Some(reason) = &self.refused {
            finished.exits(2).says(reason).prints("");
            return true;
        }
        if mode == Mode::Preloaded
            && finished.stderr.contains("needs lookup keys that inlay can match")
        {
            let is_exact = |n| !finished.stderr.contains(&format!("lookups[{n}].preload"));
            if !(0..self.lookups.len()).any(is_exact) {
                return false;
            }
            inlay = self.inlay(search, mode, is_exact);
            finished = execute(&inlay);
        }

        let essentials = |reject: Value| json!([reject["line"], reject["kind"], reject["record"]]);
        let routes = Routes {
            output: finished.stdout.lines().map(compact).collect(),
            unmatched: inlay.lines_of("unmatched").iter().map(|line| compact(line)).collect(),
            rejected: inlay
                .lines_of("rejects")
                .iter()
                .map(|line| essentials(parse(line)))
                .collect(),
        };
        assert_eq!(routes, Self::expected_routes(&records, search));
        if let Some(text) = &self.warns {
            let is_the_warning = |line: &str| line.contains("WARN") && line.contains(text);
            assert!(finished.stderr.lines().any(is_the_warning), "no warning holds {text:?}");
        }
        finished.exits(if routes.rejected.is_empty() { 0 } else { 3 });
        true
    }

    pub fn load(&self, search: &Search) {
        for (name, index) in &self.indices {
            search.create(name, json!({"mappings": index.mappings, "settings": index.settings}));
            search.put(name, &index.documents);
            search.bulk(name, expand(&index.bulk).lines());
            for alias in &index.aliases {
                search.add_alias(alias, name);
            }
        }
    }

    fn inlay(&self, search: &Search, mode: Mode, is_exact: impl Fn(usize) -> bool) -> Inlay {
        let mut lookups = self.lookups.clone();
        for (n, lookup) in lookups.iter_mut().enumerate() {
            lookup["index"] = search.name(lookup["index"].as_str().unwrap()).into();
            match mode {
                Mode::Cached => lookup["cache"] = json!({"ttl": "1h"}),
                Mode::Preloaded if is_exact(n) => lookup["preload"] = json!({"refresh": "1h"}),
                _ => {}
            }
        }
        let mut config = self.config.clone();
        config.extend([
            ("elasticsearch".into(), json!({"url": search.url})),
            ("lookups".into(), lookups.into()),
        ]);
        let inlay = Inlay::new(config.into());
        match mode {
            Mode::Folded | Mode::Preloaded => inlay,
            Mode::OneByOne => inlay.set("elasticsearch/fold", false).set("batch/max_records", 1),
            Mode::Cached => inlay.set("batch/max_records", self.records.len().max(1)),
        }
    }

    fn expected_routes(records: &[&Expectation], search: &Search) -> Routes {
        let expand = |text| expand_record(text, search);
        let mut routes = Routes::default();
        for (line, record) in (1..).zip(records) {
            if let Some(kind) = &record.rejected {
                routes.rejected.push(json!([line, kind, expand(&record.input)]));
            } else if let Some(text) = &record.unmatched {
                routes.unmatched.push(compact(&expand(text)));
            } else if !record.dropped {
                routes.output.push(compact(&expand(record.out.as_ref().unwrap_or(&record.input))));
            }
        }
        routes
    }
}
