//! Runs the files of `tests/cases` through `inlay enrich`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::fixture::{compact, lines, parse};
use crate::support::inlay::Inlay;
use crate::support::search::Search;

const CORE: &str = include_str!("../cases/core.yaml");

#[test]
fn the_core_cases_pass() {
    run_all(CORE, |_| {});
}

#[test]
fn the_core_cases_pass_with_one_search_per_record() {
    run_all(CORE, |config| {
        config["elasticsearch"]["fold"] = json!(false);
        config["batch"]["max_records"] = json!(1);
    });
}

/// Runs every case, even after one fails, with the configuration as `vary` leaves it.
fn run_all(yaml: &str, vary: impl Fn(&mut Value)) {
    let cases: Vec<Case> = serde_yaml_ng::from_str(yaml).unwrap();
    let fails = |case: &&Case| {
        eprintln!("case: {}", case.name);
        catch_unwind(AssertUnwindSafe(|| case.run(&vary))).is_err()
    };
    let failed: Vec<_> = cases.iter().filter(fails).map(|case| &case.name).collect();
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    indices: BTreeMap<String, Index>,
    lookups: Vec<Value>,
    #[serde(default)]
    records: Vec<Expectation>,
    refused: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Index {
    mappings: Map<String, Value>,
    settings: Map<String, Value>,
    aliases: Vec<String>,
    documents: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expectation {
    #[serde(rename = "in")]
    input: String,
    out: Option<String>,
    unmatched: Option<String>,
    rejected: Option<String>,
    #[serde(default)]
    dropped: bool,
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
    fn run(&self, vary: impl Fn(&mut Value)) {
        let search = self.load();
        let mut config = self.config(&search);
        vary(&mut config);

        let inlay = Inlay::new(config);
        let input = lines(self.records.iter().map(|record| &record.input));
        let finished =
            inlay.execute(&["enrich", "--rejects", "rejects", "--unmatched", "unmatched"], input);
        if let Some(reason) = &self.refused {
            finished.exits(2).says(reason).prints("");
            return;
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
        assert_eq!(routes, self.expected_routes());
        finished.exits(if routes.rejected.is_empty() { 0 } else { 3 });
    }

    fn load(&self) -> Search {
        let search = Search::from_env();
        for (name, index) in &self.indices {
            search.create(name, json!({"mappings": index.mappings, "settings": index.settings}));
            search.put(name, &index.documents);
            for alias in &index.aliases {
                search.add_alias(alias, name);
            }
        }
        search
    }

    fn config(&self, search: &Search) -> Value {
        let mut lookups = self.lookups.clone();
        for lookup in &mut lookups {
            lookup["index"] = search.name(lookup["index"].as_str().unwrap()).into();
        }
        json!({"elasticsearch": {"url": search.url}, "lookups": lookups})
    }

    fn expected_routes(&self) -> Routes {
        let mut routes = Routes::default();
        for (line, record) in (1..).zip(&self.records) {
            if let Some(kind) = &record.rejected {
                routes.rejected.push(json!([line, kind, record.input]));
            } else if let Some(text) = &record.unmatched {
                routes.unmatched.push(compact(text));
            } else if !record.dropped {
                routes.output.push(compact(record.out.as_ref().unwrap_or(&record.input)));
            }
        }
        routes
    }
}
