//! Runs the files of `tests/cases` through `inlay enrich`.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::fixture::{compact, lines, parse};
use crate::support::inlay::Inlay;
use crate::support::search::Search;

const CORE: &str = include_str!("../cases/core.yaml");
const LANGUAGE: &str = include_str!("../cases/language.yaml");
const EDGES: &str = include_str!("../cases/edges.yaml");

#[test]
fn the_core_cases_pass() {
    run_all(CORE, Server::Main, |_| {});
}

#[test]
fn the_core_cases_pass_on_opensearch() {
    run_all(CORE, Server::OpenSearch, |_| {});
}

#[test]
fn the_core_cases_pass_with_one_search_per_record() {
    run_all(CORE, Server::Main, one_by_one);
}

#[test]
fn the_language_cases_pass() {
    run_all(LANGUAGE, Server::Main, |_| {});
}

#[test]
fn the_language_cases_pass_on_opensearch() {
    run_all(LANGUAGE, Server::OpenSearch, |_| {});
}

#[test]
fn the_language_cases_pass_with_one_search_per_record() {
    run_all(LANGUAGE, Server::Main, one_by_one);
}

#[test]
fn the_edge_cases_pass() {
    run_all(EDGES, Server::Main, |_| {});
}

#[test]
fn the_edge_cases_pass_on_opensearch() {
    run_all(EDGES, Server::OpenSearch, |_| {});
}

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Main,
    OpenSearch,
}

fn one_by_one(config: &mut Value) {
    config["elasticsearch"]["fold"] = json!(false);
    config["batch"]["max_records"] = json!(1);
}

/// Runs every case, even after one fails, with the configuration as `vary` leaves it.
fn run_all(yaml: &str, server: Server, vary: impl Fn(&mut Value)) {
    let cases: Vec<Case> = serde_yaml_ng::from_str(yaml).unwrap();
    let fits = |case: &&Case| server == Server::OpenSearch || !case.needs_opensearch;
    let fails = |case: &&Case| {
        eprintln!("case: {}", case.name);
        catch_unwind(AssertUnwindSafe(|| case.run(server, &vary))).is_err()
    };
    let failed: Vec<_> = cases.iter().filter(fits).filter(fails).map(|case| &case.name).collect();
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}

/// Writes out each `«COUNT TEXT»`, with the number of the repeat in place of `#`.
fn expand(text: &str) -> String {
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
struct Case {
    name: String,
    #[serde(default)]
    needs_opensearch: bool,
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
    /// More documents, one to a line.
    bulk: String,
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
    fn run(&self, server: Server, vary: impl Fn(&mut Value)) {
        let search = self.load(server);
        let mut config = self.config(&search);
        vary(&mut config);

        let inlay = Inlay::new(config);
        let input = lines(self.records.iter().map(|record| expand(&record.input)));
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

    fn load(&self, server: Server) -> Search {
        let search = match server {
            Server::Main => Search::from_env(),
            Server::OpenSearch => Search::opensearch(),
        };
        for (name, index) in &self.indices {
            search.create(name, json!({"mappings": index.mappings, "settings": index.settings}));
            search.put(name, &index.documents);
            search.bulk(name, expand(&index.bulk).lines());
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
