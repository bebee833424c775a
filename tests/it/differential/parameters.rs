//! Every mapping parameter that makes an index differ from `_source`, under every way of looking up.
//!
//! One index has a field for each, and one job has several lookups for each field. The test
//! servers have no scripting language, so the only runtime field is one without a script.

use fastrand::Rng;
use serde_json::{Value, json};

use super::values::{self, ODD_KEYS};
use crate::fixture::{lines, parse};
use crate::support::http;
use crate::support::inlay::Inlay;
use crate::support::search::Search;

const DOCUMENTS: usize = 40;
const RECORDS: usize = 16;

#[test]
fn every_mapping_parameter_gives_the_servers_answer() {
    compare_modes(Search::from_env);
}

#[test]
fn every_mapping_parameter_gives_the_servers_answer_on_opensearch() {
    compare_modes(Search::opensearch);
}

/// A field under test. In its mappings and names, `F` stands for a name of its own.
struct Subject {
    /// Which values it gets.
    kind: &'static str,
    mapping: Value,
    /// Put when half of the documents are written.
    later_mapping: Option<Value>,
    /// The names under which documents have the values.
    written: &'static [&'static str],
    searched: &'static str,
    /// In place of the values of its kind.
    values: Option<&'static [&'static str]>,
    /// Whether some servers refuse its mapping, or a search of it.
    is_optional: bool,
}

impl Subject {
    fn new(kind: &'static str, properties: Value) -> Self {
        Self {
            kind,
            mapping: json!({"properties": properties}),
            later_mapping: None,
            written: &["F"],
            searched: "F",
            values: None,
            is_optional: false,
        }
    }

    fn with(kind: &'static str, mut parameters: Value) -> Self {
        parameters["type"] = json!(kind);
        Self::new(kind, json!({"F": parameters}))
    }

    fn names(self, written: &'static [&'static str], searched: &'static str) -> Self {
        Self { written, searched, ..self }
    }

    fn holding(self, values: &'static [&'static str]) -> Self {
        Self { values: Some(values), ..self }
    }

    fn later(self, properties: Value) -> Self {
        Self { later_mapping: Some(json!({"properties": properties})), ..self }
    }

    fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

const NETWORKS: &[&str] = &[r#""10.0.0.0/8""#, r#""10.0.0.0/24""#, r#""2001:db8::/32""#];
const MALFORMED: &[&str] =
    &["7", r#""7""#, "2.9", r#""x""#, r#""""#, r#""10.0.0.1""#, r#""2024-03-05""#];
/// With the letters beyond ASCII whose other case is within it.
const TWINS: &[&str] =
    &[r#""k""#, r#""K""#, r#""\u212a""#, r#""abc""#, r#""\u017f""#, r#""\u0130""#, r#""\u0131""#];

#[rustfmt::skip]
fn subjects() -> Vec<Subject> {
    let (keyword, network) = (json!({"type": "keyword"}), json!({"type": "ip_range"}));
    let copying = json!({"type": "keyword", "copy_to": "F"});
    let mut all = vec![
        Subject::new("keyword", json!({"F": keyword, "F_a": copying})).names(&["F", "F_a"], "F"),
        Subject::new("long", json!({"F": {"type": "long"}, "F_a": copying})).names(&["F", "F_a"], "F").holding(&["7", r#""007""#, "2.9"]),
        Subject::new("ip_range", json!({"F": network, "F_a": copying, "F_o": {"properties": {"b": copying}}}))
            .names(&["F", "F_a", "F_o.b"], "F").holding(NETWORKS),
        Subject::new("ip_range", json!({"F": network, "F_a": keyword}))
            .later(json!({"F_a": copying})).names(&["F", "F_a"], "F").holding(NETWORKS),
        Subject::new("keyword", json!({"F": {"type": "text", "fields": {"keyword": keyword}}, "F_a": copying})).names(&["F", "F_a"], "F"),
        Subject::with("keyword", json!({"null_value": "none"})),
        Subject::with("long", json!({"null_value": 7})),
        Subject::with("boolean", json!({"null_value": true})),
        Subject::with("ip", json!({"null_value": "10.0.0.1"})),
        Subject::with("date", json!({"null_value": "2024-03-05"})),
        Subject::with("keyword", json!({"ignore_above": 3})),
        Subject::with("keyword", json!({"ignore_above": 3})).later(json!({"F": keyword})),
        Subject::with("keyword", json!({"normalizer": "lowercase"})),
        Subject::with("keyword", json!({"normalizer": "own"})),
        Subject::with("keyword", json!({"split_queries_on_whitespace": true})),
        Subject::with("long", json!({"coerce": false, "ignore_malformed": true})).holding(MALFORMED),
        Subject::with("long_range", json!({"coerce": true})),
        Subject::with("date", json!({"format": "epoch_second||strict_date_optional_time"})).holding(&["1709640000", "0", r#""2024-03-05""#]),
        Subject::with("date_range", json!({"format": "yyyy-dd-MM"})).holding(&[r#"{"gte":"2024-05-03"}"#, r#"{"lt":"2024-03-05"}"#]),
        Subject::with("keyword", json!({"index": false})).holding(TWINS).optional(),
        Subject::with("keyword", json!({"store": true})).holding(TWINS),
        Subject::with("ip_range", json!({})).holding(&[r#"{"gt":null,"lte":"10.0.0.0"}"#, r#"{"gte":"::1","lt":null}"#]),
        Subject::with("long_range", json!({})).holding(&[r#"{"gt":null}"#, r#"{"lt":null}"#, r#"{"gte":7}"#]),
        Subject::new("keyword", json!({"F": keyword, "F_alias": {"type": "alias", "path": "F"}})).names(&["F"], "F_alias"),
        Subject::new("ip_range", json!({"F": network, "F_alias": {"type": "alias", "path": "F"}})).names(&["F"], "F_alias"),
        Subject::new("ip_range", json!({"F": {"type": "keyword", "fields": {"sub": network}}})).names(&["F"], "F.sub").holding(NETWORKS),
        Subject::new("long", json!({"F": {"type": "keyword", "fields": {"sub": {"type": "long"}}}})).names(&["F"], "F.sub"),
        Subject::new("keyword", json!({"F": {"type": "text"}})).later(json!({"F": {"type": "text", "fields": {"keyword": keyword}}}))
            .names(&["F"], "F.keyword"),
        Subject::new("keyword", json!({"F": {"type": "nested", "include_in_parent": true, "properties": {"in": keyword}}}))
            .names(&["F"], "F.in").holding(&[r#"{"in":"abc"}"#, r#"{"in":7}"#]),
        Subject { mapping: json!({"runtime": {"F": keyword}}), ..Subject::with("keyword", json!({})) }.optional(),
    ];
    for kind in ["long", "ip", "date"] {
        all.push(Subject::with(kind, json!({"ignore_malformed": true})).holding(MALFORMED));
        all.push(Subject::with(kind, json!({"index": false})).optional());
    }
    for kind in ["keyword", "long_range"] {
        all.push(Subject::with(kind, json!({"doc_values": false})));
        // The index has `dynamic: false`, so the documents before the mapping are not indexed.
        all.push(Subject::new(kind, json!({})).later(json!({"F": {"type": kind}})));
        let disabled = json!({"enabled": false, "properties": {"in": {"type": kind}}});
        all.push(Subject::new(kind, json!({"F": disabled})).names(&["F.in"], "F.in"));
    }
    all
}

fn compare_modes(server: fn() -> Search) {
    let seeds = std::env::var("INLAY_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    for seed in 0..seeds {
        eprintln!("seed: {seed}");
        let mut rng = Rng::with_seed(seed);
        compare(&server(), json!({}), subjects(), &mut rng);
        for source in
            [json!({"excludes": ["f*"]}), json!({"includes": ["n"]}), json!({"enabled": false})]
        {
            let subjects = ["keyword", "ip_range"].map(|kind| Subject::with(kind, json!({})));
            compare(&server(), source, subjects.into(), &mut rng);
        }
    }
}

fn compare(search: &Search, source: Value, subjects: Vec<Subject>, rng: &mut Rng) {
    let subjects = create_index(search, source, subjects, rng);
    let start = rng.usize(..100);
    let input = lines((start..start + RECORDS).map(|n| record(n, &subjects, rng)));
    let mut lookups = Vec::new();
    for (name, subject) in &subjects {
        let own = lookups_of(search, name, subject, rng);
        if !subject.is_optional || run(search, &own, "", |inlay| inlay).is_ok() {
            lookups.extend(own);
        }
    }
    let plain = run(search, &lookups, &input, super::unfolded).unwrap();
    let hits = plain.iter().map(|record| record.to_string().matches(r#""hit""#).count());
    assert!(hits.sum::<usize>() * 10 > lookups.len() * RECORDS, "too few keys hit");

    let assert_same = |mode: &str, lookups: &[Value]| {
        let found = run(search, lookups, &input, |inlay| inlay).unwrap();
        assert_eq!(found.len(), plain.len());
        for (found, expected) in found.iter().zip(&plain) {
            for lookup in lookups {
                let (name, field) = (lookup["name"].as_str().unwrap(), &lookup["coordinates"][0]);
                let key = expected.pointer(field["path"].as_str().unwrap()).unwrap();
                assert_eq!(found[name], expected[name], "{mode}: the key {key} of {lookup}");
            }
        }
    };
    assert_same("folded", &lookups);
    for memory in ["refresh", "follow"] {
        lookups.iter_mut().for_each(|lookup| lookup["preload"] = json!({memory: "1h"}));
        if memory == "refresh"
            && let Err(log) = run(search, &lookups, "", |inlay| inlay)
        {
            let is_refused = |n| log.contains(&format!("lookups[{n}].preload: needs lookup keys"));
            let (all, mut positions) = (lookups.len(), 0..);
            lookups.retain(|_| !positions.next().is_some_and(is_refused));
            assert!(lookups.len() * 2 >= all, "{log}");
        }
        assert_same(memory, &lookups);
    }
}

/// Gives the subjects that the server takes, each with its name.
fn create_index(
    search: &Search,
    source: Value,
    subjects: Vec<Subject>,
    rng: &mut Rng,
) -> Vec<(String, Subject)> {
    let own = json!({"type": "custom", "filter": ["lowercase"]});
    let properties = json!({"n": {"type": "long"}, "site": {"type": "keyword"}});
    search.create(
        "things",
        json!({
            "settings": {"analysis": {"normalizer": {"own": own}}},
            "mappings": {"dynamic": false, "_source": source, "properties": properties},
        }),
    );
    let put = |name: &str, mapping: &Value| {
        let url = format!("{}/{}/_mapping", search.url, search.name("things"));
        let body = parse(&mapping.to_string().replace('F', name));
        http::client().put(url).json(&body).send().unwrap().status().is_success()
    };
    let mut taken = Vec::new();
    for (position, subject) in subjects.into_iter().enumerate() {
        let name = format!("f{position}");
        eprintln!("{name}: {}", subject.mapping);
        if put(&name, &subject.mapping) {
            taken.push((name, subject));
        } else {
            assert!(subject.is_optional, "the mapping of {name} was refused");
        }
    }
    let mut write = |numbers: std::ops::Range<usize>| {
        search.bulk_by_id("things", numbers.map(|n| (n.to_string(), document(n, &taken, rng))));
    };
    write(0..DOCUMENTS / 2);
    for (name, subject) in &taken {
        assert!(subject.later_mapping.as_ref().is_none_or(|mapping| put(name, mapping)), "{name}");
    }
    write(DOCUMENTS / 2..DOCUMENTS);
    taken
}

fn document(n: usize, subjects: &[(String, Subject)], rng: &mut Rng) -> String {
    let mut text = format!(r#"{{"n":{n},"site":"s{}""#, n % 8);
    for (name, subject) in subjects {
        let values = subject.values.map_or(values::of_kind(subject.kind).0, Vec::from);
        for written in subject.written {
            let [a, b] = [(); 2].map(|()| values[rng.usize(..values.len())]);
            let value = match rng.u8(..8) {
                0 | 1 => continue,
                2 => "null".to_owned(),
                3 => format!("[{a},{b}]"),
                _ => a.to_owned(),
            };
            text += &format!(r#","{}":{value}"#, written.replace('F', name));
        }
    }
    text + "}"
}

fn record(n: usize, subjects: &[(String, Subject)], rng: &mut Rng) -> String {
    let mut text = format!(r#"{{"site":"s{}""#, rng.u8(..8));
    for (name, subject) in subjects {
        let mut keys = values::of_kind(subject.kind).1;
        if subject.values == Some(TWINS) {
            keys = [TWINS, &[r#""s""#, r#""I""#]].concat();
        }
        // Of a short list, every key comes up.
        let (key, other) = (keys[n % keys.len()], keys[rng.usize(..keys.len())]);
        let odd = rng.choice(ODD_KEYS).filter(|_| rng.u8(..8) == 0).unwrap_or(&other);
        text += &format!(r#","{name}":{key},"{name}_list":[{odd},{key}]"#);
    }
    text + "}"
}

/// One that folds on `site`, and one with another `op`.
fn lookups_of(search: &Search, name: &str, subject: &Subject, rng: &mut Rng) -> Vec<Value> {
    let field = subject.searched.replace('F', name);
    let ignore_case = subject.values == Some(TWINS);
    let literal = json!({"path": format!("/{name}"), "field": field, "ignore_case": ignore_case});
    let op = rng.choice(["any", "any", "literal", "lt", "lte", "gt", "gte"]).unwrap();
    let path = format!("/{name}{}", if op == "any" { "_list" } else { "" });
    let other = json!({"path": path, "field": field, "op": op, "or_missing": rng.u8(..3) == 0});
    let lookup = |suffix: &str, coordinates: Value| {
        let name = format!("{name}_{suffix}");
        json!({
            "name": name,
            "index": search.name("things"),
            "allow_unmapped": true,
            "coordinates": coordinates,
            "hits": "all",
            "sort": "n:asc",
            "copy": format!("_id => /{name}/ids"),
            "outcome": format!("/{name}/outcome"),
            "on_error": "keep",
        })
    };
    vec![lookup("folds", json!([literal, "/site => site"])), lookup("alone", json!([other]))]
}

/// The error is the log of a start that was refused.
fn run(
    search: &Search,
    lookups: &[Value],
    input: &str,
    vary: fn(Inlay) -> Inlay,
) -> Result<Vec<Value>, String> {
    let config = json!({"elasticsearch": {"url": search.url}, "lookups": lookups});
    let finished = vary(Inlay::new(config).set("batch/linger", "10s")).enrich(input);
    if finished.code == Some(2) {
        return Err(finished.stderr.clone());
    }
    Ok(finished.exits(0).stdout.lines().map(parse).collect())
}
