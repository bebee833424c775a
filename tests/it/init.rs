//! `inlay init`.

mod joins;

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, lines, parse};
use crate::flights::{FLIGHTS, Flights};
use crate::framed::Framed;
use crate::support::inlay::Inlay;
use crate::support::process::Finished;
use crate::support::registry::Registry;
use crate::support::search::Search;

fn init(search: &Search, index: &str, more: &[&str], file: &str) -> Finished {
    let arguments = ["init", "--url", &search.url, "--index", &search.name(index)];
    let inlay = Inlay::new(json!({})).env("INLAY__KAFKA__PROPERTIES__CLIENT_RACK", "a");
    inlay.file("in", file).execute(&[&arguments, more].concat(), "")
}

/// Gives its lookup.
#[track_caller]
fn assert_passes_check(printed: Finished, file: &str) -> Value {
    let config = printed.exits(0).stdout.clone();
    let source: &[&str] = if file.is_empty() { &[] } else { &["--file", "in"] };
    let arguments = [&["check", "-c", "mine.yaml", "--sample", "1000"], source].concat();
    let checked = Inlay::new(json!({}))
        .file("mine.yaml", &config)
        .file("in", file)
        .execute(&arguments, "")
        .exits(0);
    assert!(checked.stdout.ends_with("a sample: 0 errors, 0 warnings.\n"), "{config}");
    serde_yaml_ng::from_str::<Value>(&config).unwrap()["lookups"][0].clone()
}

#[test]
fn it_finds_the_key_of_each_index_of_the_flights() {
    let Flights { search, kafka, input } = &Flights::load();
    let printed =
        init(search, "planes", &["--topic", &input.name, "--brokers", &kafka.brokers], "");
    assert!(printed.stdout.contains("# 696 of 842 values hit (82%)"), "{}", printed.stdout);
    assert_eq!(assert_passes_check(printed, "")["coordinates"], json!(["/tailnum => tailnum"]));
    for (index, coordinate) in [("airlines", "/carrier => carrier"), ("airports", "/dest => faa")] {
        let printed = init(search, index, &["--file", "in"], FLIGHTS);
        let warning = "warning: unsure of the join /dest => faa: /origin => faa is likely too, and does not find the same documents\n";
        assert_eq!(printed.stderr, if index == "airports" { warning } else { "" });
        assert_eq!(assert_passes_check(printed, FLIGHTS)["coordinates"], json!([coordinate]));
    }
}

#[test]
fn it_finds_a_key_in_an_array_under_an_odd_name_and_beyond_the_documents_that_it_reads() {
    let unsearchable = json!({"type": "keyword", "index": false, "doc_values": false});
    let documents = (0..3000).map(|n| json!({"code": format!("P-{n}"), "weight": n % 7}));
    let things =
        Things::holding(json!({"mappings": {"properties": {"what": unsearchable}}}), documents);
    let order = |n| json!({"count": 3, "line: #'s": [{"what": format!("P-{n}")}]}).to_string();
    let list = |n| json!({"parts": [format!("P-{n}")]}).to_string();
    for (file, each, coordinate) in [
        (lines((2900..2920).map(order)), r"/'line: #\'s'[*]", "./what => code"),
        (lines((2900..2920).map(list)), "/parts[*]", ". => code"),
    ] {
        let lookup =
            assert_passes_check(init(&things.search, "things", &["--file", "in"], &file), &file);
        assert_eq!(
            (&lookup["each"], &lookup["coordinates"][0]),
            (&json!(each), &json!(coordinate))
        );
    }
}

#[test]
fn it_reads_avro_through_the_registry_and_asks_for_that_if_it_is_not_named() {
    let job = Framed::new();
    let Pipeline { things, kafka, input, .. } = &job.pipeline;
    let schema = job.version(&[]);
    job.send((0..20).map(|n| schema.frame(&json!({"k": format!("key-{n}")}))));
    let topic = ["--topic", &input.name, "--brokers", &kafka.brokers];
    init(&things.search, "things", &topic, "").exits(1).says("--registry");

    let with_password = job.registry.url.replace("://", "://me:hunter2@");
    let arguments = [&topic[..], &["--registry", &with_password]].concat();
    let printed =
        init(&things.search, "things", &arguments, "").says("input.enriched` does not exist");
    assert!(!printed.stdout.contains("hunter2") && printed.stderr.contains("were not printed"));
    kafka.create("input.enriched", 1);
    assert_eq!(assert_passes_check(printed, "")["coordinates"], json!(["/k => k"]));
}

#[test]
fn it_says_why_it_is_unsure_in_the_file_and_on_stderr() {
    let documents = (0..20).map(|n| json!({"id": n, "group": format!("G-{}", n % 5), "v": "x"}));
    let Things { search, .. } = &Things::holding(json!({}), documents);
    for (records, coordinate, reason) in [
        (r#"{"id":1,"thing_id":99}"#, "/thing_id => id", "only 0 of 1 values hit"),
        (r#"{"group":"G-1"}"#, "/group => group", "1 of the 1 keys that hit have several"),
        ("{\"thing_id\":1}\n{\"thing_id\":\"none\"}", "/thing_id => id", "would be rejected"),
    ] {
        let printed = init(search, "things", &["--file", "in"], records).exits(0).says(reason);
        assert!(printed.stdout.contains(reason), "{}", printed.stdout);
        printed.says(&format!("warning: unsure of the join {coordinate}: "));
    }
}

#[test]
fn change_events_with_no_row_go_on_as_they_came_whatever_becomes_of_a_miss() {
    let Things { search, .. } = &Things::holding(json!({}), [json!({"k": "a", "v": 1})]);
    let row = json!({"type": "struct", "optional": true, "field": "after", "fields": [{"type": "string", "field": "k"}]});
    let schema = json!({"type": "struct", "fields": [row, {"type": "string", "field": "op"}]});
    for (op, is_in_envelope) in [("op", false), ("op_type", false), ("op", true)] {
        let events = [
            json!({op: "c", "after": {"k": "a"}}),
            json!({op: "u", "after": {"k": "missed"}}),
            json!({op: "d", "before": {"k": "a"}, "after": null}),
            json!({op: "D", "before": {"k": "a"}}),
            json!({op: "t", "before": null, "after": null}),
        ];
        let records = events.clone().map(|event| match is_in_envelope {
            true => json!({"schema": schema, "payload": event}).to_string(),
            false => event.to_string(),
        });
        let input = lines(records);
        let printed = init(search, "things", &["--file", "in"], &input).exits(0);
        let job = Inlay::new(serde_yaml_ng::from_str(&printed.stdout).unwrap());
        let ran = job.set("lookups/0/on_miss", "drop").enrich(&input).exits(0);
        let outputs = Vec::from_iter(ran.stdout.lines());
        assert!(outputs[0].contains("things_v\":1"), "{}", ran.stdout);
        // An envelope's schema gains the new column on every record.
        let event = |line: &&str| {
            let record = parse(line);
            record.get("payload").unwrap_or(&record).clone()
        };
        assert_eq!(Vec::from_iter(outputs[1..].iter().map(event)), events[2..]);
    }
}

#[test]
fn it_warns_that_a_pattern_joins_across_indices() {
    let Things { search, .. } = &Things::holding(json!({}), [json!({"k": "a", "v": 1})]);
    search.create("things-too", json!({}));
    let proposed = |index| init(search, index, &["--file", "in"], r#"{"k":"a"}"#).exits(0);
    proposed("things*").says("stands for 2 indices");
    proposed("things").never_says("warning");
}

#[test]
fn with_nothing_to_go_on_it_says_so_in_a_sentence() {
    let Pipeline { things, kafka, input, .. } = &Pipeline::new(1);
    things.search.create("empty", json!({}));
    let (topic, file) = (["--topic", &input.name, "--brokers", &kafka.brokers], ["--file", "in"]);
    let registry = Registry::from_env();
    let with_schema = [&topic[..], &["--registry", &registry.url]].concat();
    for (index, source, records, code, sentence) in [
        ("things", &with_schema[..], "", 1, "there are no records in the topic"),
        ("things", &file, "", 1, "there are no records in in"),
        ("things", &file, "a,b\n", 1, "no record of in is a JSON object"),
        ("things", &file, r#"{"k":"other"}"#, 1, "no value of the 1 records"),
        ("empty", &file, r#"{"k":"key-1"}"#, 1, "has no documents"),
        ("absent", &file, r#"{"k":"key-1"}"#, 2, "does not exist"),
    ] {
        init(&things.search, index, source, records).exits(code).says(sentence).prints("");
    }
}
