//! Framed records from topic to topic: evolution, types, keys, routes and bad bytes.

use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};

use crate::fixture::{Things, k_mapped_as};
use crate::framed::{Framed, schema_with, subject};
use crate::support::record::Record;
use crate::support::registry::{framed, id_of, record_of};

#[test]
fn a_topic_may_mix_versions_and_plain_json_and_older_versions_are_registered_first() {
    let job = Framed::new();
    let (old, new) = (job.version(&[("n", json!("int"))]), job.version(&[("n", json!("long"))]));
    let output = subject(&job.pipeline.output);
    job.send([new.frame(&json!({"k": "key-1", "n": 1})), br#"{"k":"key-2"}"#.to_vec()]);
    let worker = job.inlay().start();
    worker.wait_until("output", || job.outputs().len() == 2);

    let newest = job.version(&[("n", json!("double"))]);
    job.send([
        old.frame(&json!({"k": "none", "n": 3})),
        newest.frame(&json!({"k": "key-4", "n": 0.5})),
    ]);
    worker.wait_until("output", || job.outputs().len() == 4);
    worker.stop(SIGTERM).exits(0);
    let expected = [
        json!({"k": "key-1", "n": 1, "v": 1}),
        json!({"k": "key-2", "v": 2}),
        json!({"k": "none", "n": 3, "v": null}),
        json!({"k": "key-4", "n": 0.5, "v": 4}),
    ];
    assert_eq!(job.outputs(), expected);

    // Another worker derives the same three.
    job.inlay().set("kafka/group", job.pipeline.kafka.name("again")).run_to_end().exits(0);
    let values: Vec<_> = job.pipeline.outputs().into_iter().map(|record| record.value).collect();
    assert_eq!((&values[..4], job.registry.versions(&output).len()), (&values[4..], 3));
}

#[test]
fn a_new_field_takes_its_type_from_the_mapping() {
    let properties = json!({"k": {"type": "keyword"}, "at": {"type": "date"}, "ok": {"type": "boolean"}, "tags": {"type": "keyword"},
        "firm": {"properties": {"size": {"type": "short"}, "share": {"type": "float"}}}, "place": {"type": "geo_point"}});
    let document = json!({"k": "a", "at": "1970-01-01T00:00:01Z", "ok": true, "tags": ["x", "y"], "firm": {"size": "12", "share": 0.1}, "place": [1, 2]});
    let job =
        Framed::with(Things::holding(json!({"mappings": {"properties": properties}}), [document]));
    job.send([job.version(&[]).frame(&json!({"k": "a"}))]);
    let copy = json!([
        "$.at => /at",
        "$.ok => /ok",
        "$.tags[*] => /tags",
        "$.firm => /",
        "$.place => /place",
        "$.tags.length() => /n"
    ]);
    job.inlay()
        .set("lookups/0/copy", copy)
        .set("lookups/0/outcome", "/outcome")
        .run_to_end()
        .exits(0);
    let expected = json!({"k": "a", "at": 1000, "ok": true, "tags": ["x", "y"], "share": 0.1, "size": 12, "place": "[1,2]", "n": 2, "outcome": "hit"});
    assert_eq!(job.outputs(), [expected]);
}

#[test]
fn a_whole_document_becomes_a_record() {
    let job = Framed::new();
    job.send([job.version(&[]).frame(&json!({"k": "key-3"}))]);
    job.inlay().set("lookups/0/copy", "$ => /thing").run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "key-3", "thing": {"k": "key-3", "v": 3}})]);
}

#[test]
fn start_up_asks_for_a_type_that_nothing_gives() {
    let job = Framed::new();
    job.version(&[]);
    let inlay = job.inlay().set("lookups/0/copy", "$.unmapped => /v");
    inlay.run_to_end().exits(2).says("lookups[0].copy[0]: the new field `v` needs a type");
    let typed = |name: &str| json!({"from": "$.unmapped", "to": "/v", "type": name});
    inlay.set("lookups/0/copy", typed("array<decimal(9,2)>")).run_to_end().exits(0);
    job.inlay()
        .set("lookups/0/copy", typed("int"))
        .execute(&["check", "--offline"], "")
        .exits(2)
        .says("`int` is not one of");
}

#[test]
fn a_value_that_does_not_fit_is_its_lookup_s_error() {
    let mut mapping = k_mapped_as(json!({"type": "keyword"}));
    mapping["mappings"]["properties"]["v"] = json!({"type": "long"});
    let documents =
        [json!({"k": "a", "v": 1.5}), json!({"k": "b", "v": [1, 2]}), json!({"k": "c", "v": 3})];
    let job = Framed::with(Things::holding(mapping, documents));
    let version = job.version(&[]);
    job.send(["a", "b", "c"].map(|k| version.frame(&json!({"k": k}))));
    job.inlay().run_to_end().exits(0).counts("thing", [1, 0, 0, 0, 2]);
    assert_eq!(job.rejections(), ["wrong_type"; 2]);
    let letter = &job.dead_letters()[1];
    assert_eq!(letter.header("inlay.error.lookup"), Some("thing"));
    assert!(letter.header("inlay.error.message").unwrap().contains("`type: array<…>`"));

    job.inlay()
        .set("lookups/0/on_error", "keep")
        .set("kafka/group", job.pipeline.kafka.name("keeps"))
        .run_to_end()
        .exits(0);
    let values: Vec<_> = job.outputs().iter().map(|record| record["v"].clone()).collect();
    assert_eq!(values, [json!(3), Value::Null, Value::Null, json!(3)]);
}

#[test]
fn bad_bytes_are_dead_letters_as_they_came_and_tombstones_pass() {
    let job = Framed::new();
    let version = job.version(&[]);
    let not_a_record =
        job.registry.register(&job.pipeline.kafka.name("text"), "AVRO", r#""string""#);
    let bad = [
        Record::new(framed(version.id, b"\x7f")).with_header("trace", Some(b"1")),
        Record::new(b"\0\0".to_vec()),
        Record::new(b"x".to_vec()).with_header("__value_schema_id", Some(b"?")),
        Record::new(framed(0x7fff_0000, b"")),
        Record::new(framed(u32::MAX, b"")),
        Record::new(framed(not_a_record, b"\x02a")),
    ];
    job.pipeline.send(bad.iter().cloned().chain([Record::default().with_key("gone")]));
    job.inlay().run_to_end().exits(0);
    let kinds = [
        "invalid_record",
        "invalid_record",
        "invalid_record",
        "unknown_schema",
        "unknown_schema",
        "not_an_object",
    ];
    assert_eq!(job.rejections(), kinds);
    for (letter, original) in job.dead_letters().iter().zip(&bad) {
        assert!(letter.value == original.value && letter.headers.starts_with(&original.headers));
    }
    assert_eq!(job.pipeline.outputs()[0].value, None);
    assert_eq!(
        job.registry.versions(&subject(&job.pipeline.output)),
        [""; 0],
        "no record has proved a schema"
    );
}

#[test]
fn a_framed_key_is_read_and_keeps_its_bytes() {
    let job = Framed::new();
    let keys = format!("{}-key", job.pipeline.input.name);
    let key = job
        .registry
        .register_avro(&keys, &record_of("Key", &[("id", json!("string"))]))
        .frame(&json!({"id": "key-5"}));
    let value = job.version(&[]).frame(&json!({"k": "other"}));
    job.pipeline
        .send([key.clone(), key[..6].to_vec()].map(|key| Record::new(value.clone()).with_key(key)));
    job.inlay().set("lookups/0/coordinates", "kafkaKey('/id') => k").run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "other", "v": 5})]);
    assert_eq!(
        (job.pipeline.outputs()[0].key.clone(), job.rejections()),
        (Some(key), vec!["invalid_record".into()])
    );
}

#[test]
fn a_key_that_only_looks_framed_stops_nothing() {
    let job = Framed::new();
    let value = job.version(&[]).frame(&json!({"k": "other"}));
    job.pipeline
        .send([&b"\0\x7f\0\0\0"[..], b"key-5"].map(|key| Record::new(value.clone()).with_key(key)));
    job.inlay().set("lookups/0/coordinates", "kafkaKey() => k").run_to_end().exits(0);
    assert_eq!(
        (job.outputs(), job.rejections()),
        (vec![json!({"k": "other", "v": 5})], vec!["unknown_schema".into()])
    );
}

#[test]
fn shaping_and_routes_work_and_each_topic_gets_its_subject() {
    let job = Framed::new();
    let alerts = job.pipeline.kafka.create("alerts", 1);
    let version = job.version(&[("card", json!("string")), ("n", json!("int"))]);
    job.send(["key-1", "none"].map(|k| version.frame(&json!({"k": k, "card": "4111", "n": 1}))));
    let output = json!({
        "set": ["/k => /renamed", "add(/n, 1) => /n"],
        "remove": ["/card", "/k"],
        "key": "/card",
        "routes": {"when": "outcome('thing') = 'hit'", "topic": alerts.name, "also": true},
    });
    job.inlay().set("output", output).set("kafka/delivery", "exactly_once").run_to_end().exits(0);
    let hit = json!({"n": 2, "v": 1, "renamed": "key-1"});
    assert_eq!(job.outputs(), [hit.clone(), json!({"n": 2, "v": null, "renamed": "none"})]);
    assert_eq!(
        (job.read(&alerts), job.pipeline.outputs()[0].key.clone()),
        (vec![hit], Some(b"4111".to_vec()))
    );
    assert_eq!(
        job.registry.versions(&subject(&alerts)),
        job.registry.versions(&subject(&job.pipeline.output))
    );
}

#[test]
fn any_input_can_be_written_under_the_user_s_own_schema() {
    let job = Framed::new();
    let own = job.pipeline.kafka.name("own");
    let id = job.registry.register_avro(&own, &schema_with(&[("v", json!(["null", "double"]))])).id;
    let text = r#"syntax = "proto3"; message Event { string k = 1; }"#;
    let protobuf = job.registry.register(&subject(&job.pipeline.input), "PROTOBUF", text);
    job.send([
        framed(protobuf, b"\0\x0a\x05key-1"),
        br#"{"k":"none"}"#.to_vec(),
        br#"{"k":"none","stray":1}"#.to_vec(),
    ]);
    job.inlay().set("output/format", json!({"subject": own, "version": 1})).run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "key-1", "v": 1.0}), json!({"k": "none", "v": null})]);
    assert_eq!(
        (id_of(job.pipeline.outputs()[0].value.as_ref().unwrap()), job.rejections()),
        (id, vec!["wrong_type".into()])
    );
    job.inlay()
        .set("output/format", json!({"subject": own, "version": 2}))
        .run_to_end()
        .exits(2)
        .says("no such version");
}

#[test]
fn a_message_of_a_referenced_file_gains_a_field() {
    let job = Framed::new();
    let (rows, input) = (job.pipeline.kafka.name("rows"), subject(&job.pipeline.input));
    job.registry.register(
        &rows,
        "PROTOBUF",
        r#"syntax = "proto3"; package db; message Row { string k = 1; }"#,
    );
    let text = r#"syntax = "proto3"; import "row.proto"; message Change { db.Row after = 1; }"#;
    let body = json!({"schema": text, "schemaType": "PROTOBUF", "references": [{"name": "row.proto", "subject": rows, "version": 1}]});
    let id = job.registry.register_as(&input, body);
    job.send([framed(id, b"\0\x0a\x07\x0a\x05key-9")]);
    let copy = json!({"from": "$.v", "to": "/after/v", "number": 2});
    job.inlay()
        .set("lookups/0/coordinates", "/after/k => k")
        .set("lookups/0/copy", copy)
        .run_to_end()
        .exits(0);
    assert_eq!(
        &job.pipeline.outputs()[0].value.as_ref().unwrap()[5..],
        b"\0\x0a\x09\x0a\x05key-9\x10\x09"
    );
    let derived = job.registry.versions(&format!("{}-row.proto", subject(&job.pipeline.output)));
    assert!(derived[0].contains("optional int64 v = 2;"), "{derived:?}");
}
