//! What users have stored with a release opens in every later one.
//!
//! `released/` holds, for each release's commit, files that it wrote or accepted. They never change.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fixture::{DOCUMENTS, Pipeline, Things, key, parse, plain};
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::support::wait_until;

const RELEASES: [&str; 2] = ["0681434", "87c1e58"];

fn released(release: &str, file: &str) -> String {
    let path = format!("{}/tests/it/released/{release}/{file}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn its_configurations_are_accepted_without_a_warning() {
    for file in ["settings.yaml", "flights.yaml", "orders.yaml", "security.yaml", "changes.yaml"] {
        let inlay = Inlay::new(json!({})).file(file, released(RELEASES[0], file));
        inlay.execute(&["check", "--offline", "-c", file], "").exits(0).never_says("warning");
    }
}

/// Each line names a section and one of its keys, or a choice and one of its values.
#[test]
fn each_of_its_settings_still_exists() {
    let schema = parse(&Inlay::new(json!({})).execute(&["schema"], "").exits(0).stdout);
    let settings = RELEASES.map(|release| released(release, "schema.txt")).concat();
    for (name, member) in settings.lines().filter_map(|line| line.split_once(' ')) {
        let definition = &schema["definitions"][name];
        let is_choice =
            definition["enum"].as_array().is_some_and(|values| values.contains(&json!(member)));
        assert!(
            is_choice || definition["properties"][member].is_object(),
            "{name} has lost {member}"
        );
    }
}

fn dead_letter(line: &str) -> Record {
    let stored = parse(line);
    let bytes = |value: &Value| value.as_str().map(|text| BASE64_STANDARD.decode(text).unwrap());
    let mut record =
        Record { key: bytes(&stored["key"]), value: bytes(&stored["value"]), ..Record::default() };
    for header in stored["headers"].as_array().unwrap() {
        record =
            record.with_header(header[0].as_str().unwrap(), header[1].as_str().map(str::as_bytes));
    }
    record
}

#[test]
fn its_dead_letters_are_replayed_and_written_alike() {
    for release in RELEASES {
        for is_by_worker in [false, true] {
            replay(&released(release, "dead_letters.jsonl"), is_by_worker);
        }
    }
}

/// The first is a miss from partition 2, and the second is not JSON. Both releases advised
/// to replay them with a worker that has them as its input.
fn replay(dead_letters: &str, is_by_worker: bool) {
    let pipeline = Pipeline::with(Things::new(), 1, 3);
    let letters = Vec::from_iter(dead_letters.lines().map(dead_letter));
    pipeline.things.search.bulk("things", [json!({"k": key(DOCUMENTS), "v": 7})]);
    let dead = pipeline.kafka.create("dead", 1);
    let inlay = pipeline.inlay().set("kafka/partitioning", "same");
    let inlay = inlay.set("kafka/dead_letter", &*dead.name);
    if is_by_worker {
        pipeline.send(letters.clone());
        inlay.run_to_end().exits(0);
    } else {
        pipeline.kafka.producer(&[]).send(&dead, letters.clone());
        inlay.execute(&["replay"], "").exits(0).says("2 (1 replayed").says("still open: 1");
    }

    let value = plain(DOCUMENTS).replace('}', r#","v":7}"#);
    let replayed = Record::new(value)
        .with_key(b"\xffkey")
        .with_header("trace", Some(b"1"))
        .at(1_700_000_000_123)
        .on(2);
    assert_eq!(pipeline.outputs(), [replayed]);
    let earlier = if is_by_worker { 0 } else { letters.len() };
    let [again] = pipeline.kafka.read(&dead).split_off(earlier).try_into().unwrap();
    assert_eq!((&again.value, &again.headers), (&letters[1].value, &letters[1].headers));
}

/// Both releases committed the next offset to read, with no metadata, under the id `<group>-<instance>`.
#[test]
fn its_offsets_are_taken_up_and_its_open_transaction_is_ended() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..5);
    pipeline.kafka.commit("group", &pipeline.input, 3);
    // Longer than the test's patience, so that only a successor can end it.
    let timeout = ("transaction.timeout.ms", "600000");
    let predecessor = pipeline.kafka.transactional_producer("group-first", &[timeout]);
    predecessor.begin_and_send(&pipeline.output, [Record::new("unfinished")]);

    pipeline
        .inlay()
        .set("kafka/delivery", "exactly_once")
        .set("kafka/instance", "first")
        .run_to_end()
        .exits(0);
    wait_until("the transaction's end", || pipeline.outputs().len() >= 2);
    assert_eq!(pipeline.delivered(), [3, 4]);
}
