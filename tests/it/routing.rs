//! Records that do not reach the output: dead letters, the unmatched and the dropped.

use serde_json::json;

use crate::fixture::{DOCUMENTS, Pipeline, Things, enriched, key, lines, numbered, plain};
use crate::support::inlay::Inlay;
use crate::support::record::Record;

const MISS: usize = DOCUMENTS;
const TIMESTAMP: i64 = 1_700_000_000_123;

#[test]
fn a_dead_letter_is_the_original_with_its_reason_and_source() {
    let pipeline = Pipeline::new(2);
    let bad = Record::new(r#"{ "k": [1.0] }"#)
        .with_key(b"\xff")
        .with_header("trace", Some(b"\x00"))
        .at(TIMESTAMP);
    pipeline.send([numbered(0), numbered(1), bad.clone(), numbered(2)].map(|record| record.on(1)));

    let [letter] = dead_letters(&pipeline, pipeline.inlay()).try_into().unwrap();
    assert_eq!((&letter.key, &letter.value), (&bad.key, &bad.value));
    assert!(letter.headers.starts_with(&bad.headers));
    assert!(letter.timestamp > bad.timestamp, "retention would take it at once");
    assert!(letter.header("inlay.error.message").is_some_and(|text| !text.is_empty()));
    for (name, value) in [
        ("inlay.error.kind", "bad_key"),
        ("inlay.error.lookup", "thing"),
        ("inlay.source.topic", &pipeline.input.name),
        ("inlay.source.partition", "1"),
        ("inlay.source.offset", "2"),
        ("inlay.source.timestamp", &TIMESTAMP.to_string()),
    ] {
        assert_eq!(letter.header(name), Some(value), "{name}");
    }
    pipeline.assert_each_delivered_once(3);
    assert_eq!(pipeline.committed(), 4);
}

#[test]
fn each_bad_record_is_rejected_alone_with_its_kind_and_bytes() {
    let large = "x".repeat(2_000);
    let documents = [json!({"k": key(1), "v": 1}), json!({"k": "large", "v": large})];
    let only_k = json!({"mappings": {"dynamic": false, "properties": {"k": {"type": "keyword"}}}});
    let pipeline = Pipeline::with(Things::holding(only_k, documents), 1, 1);
    let bad = [
        ("invalid_json", Record::new("")),
        ("invalid_json", Record::new(b"{\"k\":\"\xff\"}")),
        ("not_an_object", Record::new("[]")),
        ("too_large", Record::new(json!({"pad": large}).to_string())),
        ("too_large", Record::new(r#"{"k":"large"}"#)),
        ("miss", Record::new(plain(MISS))),
    ];
    pipeline.send(bad.iter().flat_map(|(_, record)| [record.clone(), numbered(1)]));

    let inlay =
        pipeline.inlay().set("limits/record_size", "1KiB").set("lookups/0/on_miss", "dead_letter");
    let letters = dead_letters(&pipeline, inlay);
    let found: Vec<_> =
        letters.iter().map(|letter| (letter.header("inlay.error.kind"), &letter.value)).collect();
    assert_eq!(found, bad.each_ref().map(|(kind, record)| (Some(*kind), &record.value)));
    assert_eq!(pipeline.delivered(), [1; 6]);
}

#[test]
fn schema_registry_framing_is_recognised() {
    let pipeline = Pipeline::new(1);
    pipeline.send([Record::new(b"\x00\x00\x00\x00\x07\x06foo")]);

    let [letter] = dead_letters(&pipeline, pipeline.inlay()).try_into().unwrap();
    assert_eq!(letter.header("inlay.error.kind"), Some("invalid_json"));
    assert!(letter.header("inlay.error.message").unwrap().contains("Confluent's wire format"));
}

#[test]
fn without_a_dead_letter_topic_the_worker_stops_at_the_bad_record() {
    let pipeline = Pipeline::new(1);
    pipeline.send([numbered(0), numbered(1), Record::new("oops"), numbered(2)]);

    // A restart must meet the same record, and not repeat those before it.
    for _ in 0..2 {
        pipeline.inlay().run_to_end().exits(1).says("invalid_json").says("kafka.dead_letter");
        pipeline.assert_each_delivered_once(2);
        assert_eq!(pipeline.committed(), 2);
    }
}

#[test]
fn a_miss_can_go_to_the_unmatched_topic() {
    let pipeline = Pipeline::new(1);
    let unmatched = pipeline.kafka.create("unmatched", 1);
    let miss = numbered(MISS).with_header("trace", Some(b"1")).at(TIMESTAMP).on(0);
    pipeline.send([numbered(0), miss.clone(), numbered(1)]);

    let inlay = pipeline
        .inlay()
        .set("kafka/unmatched", &*unmatched.name)
        .set("lookups/0/on_miss", "unmatched");
    inlay.run_to_end().exits(0);
    assert_eq!(pipeline.kafka.read(&unmatched), [miss]);
    pipeline.assert_each_delivered_once(2);
}

#[test]
fn dropped_records_are_committed_even_if_a_batch_holds_nothing_else() {
    let pipeline = Pipeline::new(1);
    pipeline.send([0, MISS, MISS, MISS].map(numbered));

    pipeline
        .inlay()
        .set("lookups/0/on_miss", "drop")
        .set("batch/max_records", 2)
        .run_to_end()
        .exits(0);
    assert_eq!(pipeline.output_lines(), lines([enriched(0)]));
    assert_eq!(pipeline.committed(), 4);
}

/// Runs to the end with a dead-letter topic, and reads it.
fn dead_letters(pipeline: &Pipeline, inlay: Inlay) -> Vec<Record> {
    let topic = pipeline.kafka.create("dead", 1);
    inlay.set("kafka/dead_letter", &*topic.name).run_to_end().exits(0);
    pipeline.kafka.read(&topic)
}
