//! `check`, `explain`, `schema` and `completions`, and the wording of errors.
//!
//! After changing a message on purpose, run with `INSTA_UPDATE=always` and read the diff.

use insta::assert_snapshot;
use serde_json::json;

use crate::fixture::{Pipeline, parse};
use crate::support::inlay::Inlay;
use crate::support::process::Finished;
use crate::support::search::Search;

/// All that a command printed, without the prefixes that make names unique to a run.
fn printed(finished: &Finished, prefixes: &[String]) -> String {
    let text = format!("{}{}", finished.stderr, finished.stdout);
    prefixes.iter().fold(text, |text, prefix| text.replace(prefix, ""))
}

fn check_offline(yaml: &str) -> Finished {
    Inlay::new(json!({}))
        .file("own.yaml", yaml)
        .execute(&["check", "--offline", "-c", "own.yaml"], "")
}

#[test]
fn every_mistake_in_the_settings_is_listed_with_its_key_and_fix() {
    let finished = check_offline(
        "
        kafka:
          brokers: localhost:9092
          group: g
          input: a
          output: a
          delivery: once
          dead_leter: d
          producer: {request.required.acks: 1, lingr.ms: 5}
        elasticsearch: {url: 'localhost:9200', timeout: 30, password: 007, concurrency: 0}
        limits: {in_flight: lots}
        http: {listen: 9464}
        logs: {}
        lookups: {name: 7, index: i, coordinates: /a => a}
        ",
    );
    assert_snapshot!(printed(&finished.exits(2), &[]));
}

#[test]
fn every_mistake_in_a_lookup_is_listed_and_syntax_errors_point_at_their_column() {
    let finished = check_offline(
        r#"
        elasticsearch: {url: 'http://localhost:9200'}
        lookups:
          - name: a
            index: i
            when: [/a, /a == 1]
            coordinates:
              - toLowercase(/a) => a
              - /a//b => a
              - /a[0 => a
              - a => a
              - $.a => a
              - /a b => a
              - substring(/a, 1) => a
              - /a[matchesRegex(., '(')] => a
              - /a
              - {path: /a, field: a, op: equals}
            copy: ['$.a[ => /a', '/a => /a', '$.a => /a[*]', '$.a[*] => /']
            sort: n
            hits: some
          - {name: a, index: i, each: /items, coordinates: /a => a, copy: $.a => /a, wait_for: 1s, preload: {}}
          - {name: idle, index: i, coordinates: /a => a}
        "#,
    );
    assert_snapshot!(printed(&finished.exits(2), &[]));
}

#[test]
fn check_asks_the_servers_and_warns_of_the_quiet_problems() {
    let pipeline = Pipeline::new(1);
    let (kafka, search) = (&pipeline.kafka, &pipeline.things.search);
    pipeline.inlay().execute(&["check"], "").exits(0);

    search.create("notes", json!({"mappings": {"properties": {"title": {"type": "text"}}}}));
    let dead = kafka.create("dead", 1);
    let lookup = |name, index, coordinate: serde_json::Value| json!({"name": name, "index": search.name(index), "coordinates": coordinate, "outcome": "/o"});
    let lookups = json!([
        lookup("wordy", "notes", json!([{"path": "/k", "field": "title", "op": "wildcard"}])),
        lookup("misspelt", "notes", json!("/k => titel")),
        lookup("absent", "nowhere", json!("/k => k")),
        lookup("unparsed", "notes", json!("/k[ => k")),
    ]);
    let inlay = pipeline.inlay().set("lookups", lookups).set("kafka/dead_letter", &*dead.name);
    let inlay = inlay.set("kafka/producer/message.max.bytes", 5000);
    let finished = inlay.set("kafka/unmatched", "inlay.absent").execute(&["check"], "").exits(2);
    assert_snapshot!(printed(&finished, &[search.name(""), kafka.name("")]));
}

#[test]
fn check_and_explain_fail_without_waiting_for_a_server() {
    let pipeline = Pipeline::new(1);
    pipeline.things.proxy.go_down();
    // The proxy is a socket of our own that is no broker.
    let inlay = pipeline.inlay().set("kafka/brokers", pipeline.things.proxy.address().to_string());
    inlay
        .execute(&["check"], "")
        .exits(1)
        .says("error: kafka.brokers")
        .says("error: elasticsearch");
    inlay.execute(&["explain", "{}"], "").exits(1);
    inlay.execute(&["check", "--offline"], "").exits(0);
}

#[test]
fn explain_tells_each_step_and_why_a_key_misses() {
    let search = Search::from_env();
    let fields = json!({"shop": {"type": "keyword"}, "sku": {"type": "keyword"}, "live": {"type": "boolean"}});
    search.create("prices", json!({"mappings": {"dynamic": false, "properties": fields}}));
    search.put(
        "prices",
        [
            ("1", r#"{"shop":"north","sku":"A","price":1.50,"live":true}"#),
            ("2", r#"{"shop":"south","sku":"B","price":2.00,"live":true}"#),
            ("3", r#"{"shop":"north","sku":"C","price":3.00,"live":false}"#),
        ],
    );
    let index = search.name("prices");
    let inlay = Inlay::new(json!({
        "elasticsearch": {"url": search.url},
        "lookups": [
            {
                "name": "price", "index": index, "each": "/items[*]", "filter": {"term": {"live": true}},
                "coordinates": ["/shop => shop", "./sku => sku"], "copy": "$.price => ./price", "on_miss": "unmatched",
            },
            {"name": "audit", "index": index, "when": "kafkaHeader('audit') = 'yes'", "coordinates": "kafkaKey() => _id", "outcome": "/audit"},
        ],
    }));
    let prefix = [search.name("")];
    let record = r#"{"shop":"north","items":[{"sku":"A"},{"sku":"B"},{"sku":"C"},{"sku":"X"},{}]}"#;
    assert_snapshot!(
        "explain_misses",
        printed(&inlay.execute(&["explain", record], "").exits(0), &prefix)
    );
    let with_envelope = inlay
        .execute(&["explain", "--key", "2", "--header", "audit=yes"], "{\n \"items\": []\n}\n");
    assert_snapshot!("explain_envelope", printed(&with_envelope.exits(0), &prefix));
    let rejected = inlay.execute(&["explain", r#"{"shop":["north"],"items":[{"sku":"A"}]}"#], "");
    assert_snapshot!("explain_rejection", printed(&rejected.exits(0), &prefix));
}

#[test]
fn schema_and_completions_need_no_configuration() {
    let inlay = Inlay::new(json!({}));
    let schema = parse(&inlay.execute(&["schema"], "").exits(0).stdout);
    assert_eq!(schema["definitions"]["Lookup"]["required"], json!(["name", "index"]));
    assert_eq!(schema["definitions"]["Lookup"]["additionalProperties"], false);
    assert!(inlay.execute(&["completions", "bash"], "").exits(0).stdout.contains("--exit-at-end"));
}
