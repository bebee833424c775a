//! Replaying dead letters, and records that a topic has no room for.

use serde_json::json;

use crate::fixture::{DOCUMENTS, Pipeline, key, numbered};
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::record::Record;

const TIMESTAMP: i64 = 1_700_000_000_123;
const LIMIT: usize = 2_000;
/// What the broker adds to a lone value of about `LIMIT` bytes.
const FRAMING: usize = 70;

#[test]
fn a_replay_restores_partition_and_timestamp_and_drops_the_added_headers() {
    let pipeline = Pipeline::new(3);
    let [dead, dead_again] = ["dead", "dead-again"].map(|name| pipeline.kafka.create(name, 1));
    let late = numbered(DOCUMENTS).with_header("trace", Some(b"1")).at(TIMESTAMP).on(2);
    pipeline.send([late.clone(), numbered(DOCUMENTS + 1).on(2)]);
    let inlay = |dead: &Topic| {
        with_dead_letters(&pipeline, dead)
            .set("kafka/partitioning", "same")
            .set("lookups/0/on_miss", "dead_letter")
    };
    inlay(&dead).run_to_end().exits(0);

    pipeline.things.search.bulk("things", [json!({"k": key(DOCUMENTS), "v": 7})]);
    let replay = inlay(&dead_again).set("kafka/input", &*dead.name);
    replay.set("kafka/group", pipeline.kafka.name("replay")).run_to_end().exits(0);

    let value = json!({"n": DOCUMENTS, "k": key(DOCUMENTS), "v": 7}).to_string();
    assert_eq!(pipeline.outputs(), [Record { value: Some(value.into()), ..late }]);
    // What fails again still names its first source, once.
    let [again] = pipeline.kafka.read(&dead_again).try_into().unwrap();
    assert_eq!(again.headers, pipeline.kafka.read(&dead)[1].headers);
}

#[test]
fn another_jobs_input_is_neither_suggested_nor_taken_quietly_as_the_dead_letter_topic() {
    let pipeline = Pipeline::new(1);
    let live = pipeline.kafka.create("live", 1);
    let missing = pipeline.inlay().set("kafka/dead_letter", format!("{}.dead", live.name));
    for command in ["check", "dead-letters"] {
        missing.execute(&[command], "").exits(2).never_says(&format!("`{}`", live.name));
    }
    with_dead_letters(&pipeline, &live).execute(&["check"], "").exits(0).never_says("warning");
    pipeline.kafka.producer(&[]).send(&live, [numbered(0)]);
    with_dead_letters(&pipeline, &live).execute(&["check"], "").says("is not a dead letter");
}

#[test]
fn the_output_takes_a_record_of_exactly_its_limit_and_no_byte_more() {
    let pipeline = Pipeline::new(1);
    let (small, dead) = (limited(&pipeline, "small"), pipeline.kafka.create("dead", 1));
    let [fits, too_large] = [0, 1].map(|excess| padded(LIMIT - FRAMING + excess));
    pipeline.send([fits.clone(), too_large.clone(), fits.clone()]);

    let inlay = with_dead_letters(&pipeline, &dead).set("kafka/output", &*small.name);
    inlay.set("kafka/producer/compression.type", "none").run_to_end().exits(0);
    let values = pipeline.kafka.read(&small).into_iter().map(|record| record.value);
    assert_eq!(Vec::from_iter(values), [fits.value.clone(), fits.value]);
    let [letter] = pipeline.kafka.read(&dead).try_into().unwrap();
    assert_eq!(letter.value, too_large.value);
    assert_eq!(letter.header("inlay.error.kind"), Some("too_large"));
    assert!(letter.header("inlay.error.message").unwrap().contains("max.message.bytes"));
}

/// Compressing random bytes makes them longer, and the broker measures what it is sent.
#[test]
fn a_record_that_compression_would_push_over_the_limit_does_not_stop_the_worker() {
    let pipeline = Pipeline::new(1);
    let (small, dead) = (limited(&pipeline, "small"), pipeline.kafka.create("dead", 1));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tombstone =
        |size| Record::default().with_key(Vec::from_iter((0..size).map(|_| rng.u8(..))));
    pipeline.send((LIMIT - FRAMING - 40..LIMIT - FRAMING + 10).map(&mut tombstone));

    with_dead_letters(&pipeline, &dead).set("kafka/output", &*small.name).run_to_end().exits(0);
    assert_eq!(pipeline.kafka.read(&small).len() + pipeline.kafka.read(&dead).len(), 50);
}

#[test]
fn headers_are_shortened_down_to_none_and_then_the_worker_stops() {
    let pipeline = Pipeline::new(1);
    let dead = limited(&pipeline, "dead");
    let invalid = |spare: isize| {
        Record::new("x".repeat((LIMIT - FRAMING).checked_add_signed(-spare).unwrap()))
    };
    pipeline.send([500, 190, 40, 0, -1].map(invalid));

    let inlay = with_dead_letters(&pipeline, &dead).set("kafka/producer/compression.type", "none");
    inlay.run_to_end().exits(1).says("offset 4").says("max.message.bytes");
    let header_counts = pipeline.kafka.read(&dead).into_iter().map(|letter| letter.headers.len());
    assert_eq!(Vec::from_iter(header_counts), [6, 5, 1, 0]);
    assert_eq!(pipeline.committed(), 4);
}

fn with_dead_letters(pipeline: &Pipeline, topic: &Topic) -> Inlay {
    pipeline.inlay().set("kafka/dead_letter", &*topic.name)
}

fn limited(pipeline: &Pipeline, name: &str) -> Topic {
    pipeline.kafka.create_with(name, 1, &[("max.message.bytes", &LIMIT.to_string())])
}

fn padded(size: usize) -> Record {
    Record::new(format!(r#"{{"pad":"{}"}}"#, "x".repeat(size - r#"{"pad":""}"#.len())))
}
