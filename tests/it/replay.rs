//! `inlay replay`: which dead letters it takes, where they go, and which stay open.

use serde_json::json;

use crate::fixture::{DOCUMENTS, MIB, Pipeline, Things, key, numbered, parse, plain};
use crate::framed::Framed;
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::process::Finished;
use crate::support::record::Record;
use crate::support::wait_until;

pub const DELIVERIES: [&str; 2] = ["at_least_once", "exactly_once"];
const TIMESTAMP: i64 = 1_700_000_000_123;

/// A job in which a miss is a dead letter.
pub fn strict(pipeline: &Pipeline, dead: &Topic) -> Inlay {
    let inlay = pipeline.inlay().set("kafka/dead_letter", &*dead.name);
    inlay.set("lookups/0/on_miss", "dead_letter")
}

/// Gives the record of this number, which had no document, one with the value 7.
pub fn mend(pipeline: &Pipeline, n: usize) {
    pipeline.things.search.bulk("things", [json!({"k": key(n), "v": 7})]);
}

pub fn mended(n: usize) -> String {
    plain(n).replace('}', r#","v":7}"#)
}

pub fn replay(inlay: &Inlay, more: &[&str]) -> Finished {
    inlay.execute(&[&["replay"], more].concat(), "").exits(0)
}

/// Waits until `dead-letters` lists just these kinds, as it does once all transactions have ended.
#[track_caller]
pub fn await_open(inlay: &Inlay, sorted_kinds: &[&str]) {
    wait_until("the open dead letters", || {
        let listed = inlay.execute(&["dead-letters", "--list"], "").exits(0);
        let kind = |line| parse(line)["kind"].as_str().unwrap().to_owned();
        let mut kinds = Vec::from_iter(listed.stdout.lines().map(kind));
        kinds.sort();
        kinds == sorted_kinds
    });
}

#[test]
fn each_chosen_letter_is_replayed_once_and_the_others_stay_open() {
    for delivery in DELIVERIES {
        let pipeline = Pipeline::new(3);
        let dead = pipeline.kafka.create("dead", 1);
        let late = numbered(DOCUMENTS).with_header("trace", Some(b"1")).at(TIMESTAMP).on(2);
        pipeline.send([Record::new("oops").on(2), late.clone(), numbered(DOCUMENTS + 1).on(2)]);
        let inlay = strict(&pipeline, &dead).set("kafka/delivery", delivery);
        let inlay = inlay.set("kafka/partitioning", "same");
        inlay.run_to_end().exits(0);
        await_open(&inlay, &["invalid_json", "miss", "miss"]);
        mend(&pipeline, DOCUMENTS);

        replay(&inlay, &["--dry-run"])
            .says("3 (1 replayed, 0 dropped for a later record, 2 failed");
        replay(&inlay, &["--lookup", "other"]).says("dead letters: 0").says("still open: 3");
        replay(&inlay, &["--since", "2999-01-01T00:00:00Z"]).says("not chosen: 3");
        let before = pipeline.kafka.read(&dead);
        assert_eq!((pipeline.outputs().len(), before.len()), (0, 3));

        replay(&inlay, &["--kind", "miss", "--lookup", "thing", "--since", "1h"])
            .says("2 (1 replayed, 0 dropped for a later record, 1 failed again, 0 held back)")
            .says("still open: 2");
        await_open(&inlay, &["invalid_json", "miss"]);
        // One that was passed over keeps even its time, and one that failed again its source.
        let after = pipeline.kafka.read(&dead);
        assert_eq!((&after[3], &after[4].headers), (&before[0], &before[2].headers));

        replay(&inlay, &[]).says("2 (0 replayed");
        await_open(&inlay, &["invalid_json", "miss"]);
        assert_eq!(pipeline.outputs(), [Record { value: Some(mended(DOCUMENTS).into()), ..late }]);
    }
}

#[test]
fn framed_letters_take_their_routes_and_another_job_s_are_left_to_it() {
    let job = Framed::new();
    let pipeline = &job.pipeline;
    let [copies, other_input] = ["copies", "other"].map(|name| pipeline.kafka.create(name, 1));
    let version = job.version(&[]);
    job.send([version.frame(&json!({"k": key(DOCUMENTS)}))]);
    pipeline.kafka.producer(&[]).send(&other_input, [numbered(DOCUMENTS)]);
    let inlay = (job.inlay().set("lookups/0/on_miss", "dead_letter"))
        .set("output/routes", json!([{"topic": copies.name, "also": true}]));
    let other = strict(pipeline, &job.dead).set("kafka/input", &*other_input.name);
    let other = other.set("kafka/group", pipeline.kafka.name("others"));
    other.run_to_end().exits(0);
    inlay.run_to_end().exits(0);
    mend(pipeline, DOCUMENTS);

    replay(&inlay, &["--dry-run"]).says("1 (1 replayed");
    replay(&inlay, &[]).says("1 (1 replayed").says("left to other jobs").says("still open: 0");
    let expected = [json!({"k": key(DOCUMENTS), "v": 7})];
    assert_eq!((job.outputs(), job.read(&copies)), (expected.to_vec(), expected.to_vec()));
    assert!(inlay.execute(&["dead-letters"], "").stdout.contains("no open dead letters"));
    replay(&other, &[]).says("1 (1 replayed");
    assert_eq!(pipeline.outputs()[1].text(), mended(DOCUMENTS));
}

#[test]
fn a_letter_that_only_the_broker_refuses_stays_open_and_holds_up_no_other() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..MIB + MIB / 2).map(|_| rng.alphanumeric()).collect();
    for delivery in DELIVERIES {
        let mappings = json!({"dynamic": false, "properties": {"k": {"type": "keyword"}}});
        let things = Things::holding(json!({"mappings": mappings}), [json!({"k": "a", "v": "a"})]);
        let pipeline = Pipeline::with(things, 1, 1);
        let dead = pipeline.kafka.create("dead", 1);
        pipeline.send_numbered(0..2);
        // inlay cannot tell beforehand how small gzip makes a record.
        let inlay = strict(&pipeline, &dead).set("kafka/producer/compression.type", "gzip");
        let inlay = inlay.set("kafka/delivery", delivery);
        inlay.run_to_end().exits(0);
        await_open(&inlay, &["miss", "miss"]);
        pipeline.things.search.bulk("things", [json!({"k": key(0), "v": noise})]);
        mend(&pipeline, 1);

        replay(&inlay, &[]).says("2 (1 replayed, 0 dropped for a later record, 1 failed again");
        await_open(&inlay, &["miss"]);
        wait_until("the output", || !pipeline.outputs().is_empty());
        assert!(pipeline.outputs().iter().all(|record| record.text() == mended(1)));
    }
}

#[test]
fn a_job_whose_letters_cannot_be_replayed_safely_is_refused() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    let compacted = pipeline.kafka.create_with("compacted", 1, &[("cleanup.policy", "compact")]);
    let refuses = |inlay: Inlay, reason| inlay.execute(&["replay"], "").exits(2).says(reason);
    refuses(pipeline.inlay(), "kafka.dead_letter: is not set");
    refuses(strict(&pipeline, &compacted), "could replace a newer one");
    refuses(strict(&pipeline, &dead).set("kafka/output", "{input}.out"), "does not exist");
    let with_new_keys = || strict(&pipeline, &dead).set("output/key", "/k");
    refuses(with_new_keys().set("kafka/output", &*compacted.name), "with new Kafka keys");
    replay(&with_new_keys(), &[]).says("dead letters: 0");
}
