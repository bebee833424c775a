//! `wait_for`, and the paths that read a record's Kafka envelope.
//!
//! A wait of an hour outlasts the tests' patience, so a worker that waits wrongly fails without any timing.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::fixture::{
    DOCUMENTS, Pipeline, Things, enriched, k_mapped_as, key, lines, number_of, numbered, plain,
};
use crate::support::record::Record;

const MISS: usize = DOCUMENTS;
const LONG_AGO: i64 = 1_700_000_000_123;

#[test]
fn a_late_document_is_found_and_later_records_wait_behind_it() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    // A batch each, so that the later records are ready first.
    let worker =
        pipeline.inlay().set("lookups/0/wait_for", "1h").set("batch/max_records", 1).start();
    pipeline.send([numbered(MISS), numbered(1), Record::default(), numbered(2)]);
    worker.wait_until("retries", || proxy.searches_for(&key(MISS)).len() >= 3);
    assert_eq!((pipeline.output_count(), pipeline.committed()), (0, 0));

    search.bulk("things", [json!({"k": key(MISS), "v": -1})]);
    pipeline.wait_for_outputs(&worker, 4);
    let outputs = pipeline.outputs();
    let values: Vec<_> = outputs
        .iter()
        .map(|record| record.value.as_ref().map(|_| record.text().to_owned()))
        .collect();
    let late = json!({"n": MISS, "k": key(MISS), "v": -1}).to_string();
    assert_eq!(values, [Some(late), Some(enriched(1)), None, Some(enriched(2))]);
}

#[test]
fn a_waiting_record_holds_up_only_its_own_partition() {
    const BEHIND: usize = 200;
    let pipeline = Pipeline::new(2);
    let Things { search, proxy } = &pipeline.things;
    let inlay = pipeline.inlay().set("lookups/0/wait_for", "1h").set("kafka/partitioning", "same");
    // Small batches, so that the records behind the waiting one fill all that its partition may hold.
    let worker = inlay.set("batch/max_records", 5).start();
    pipeline.send([numbered(MISS).on(0)]);
    pipeline.send((0..BEHIND).map(|n| numbered(n % DOCUMENTS).on(0)));
    worker.wait_until("retries", || proxy.searches_for(&key(MISS)).len() >= 3);
    pipeline.send((0..DOCUMENTS).map(|n| numbered(n).on(1)));
    let committed = || pipeline.kafka.committed_offsets("group", &pipeline.input);
    worker.wait_until("the other partition", || committed() == [0, DOCUMENTS as i64]);

    search.bulk("things", [json!({"k": key(MISS), "v": -1})]);
    worker.wait_until("the first partition", || committed()[0] == 1 + BEHIND as i64);
    let expected = [MISS].into_iter().chain((0..BEHIND).map(|n| n % DOCUMENTS)).chain(0..DOCUMENTS);
    assert_eq!(Vec::from_iter(pipeline.outputs().iter().map(number_of)), Vec::from_iter(expected));
}

#[test]
fn busy_partitions_that_wait_leave_room_for_one_that_does_not() {
    const WAITING: i32 = 12;
    const BEHIND: usize = 300;
    let pipeline = Pipeline::new(WAITING + 1);
    let inlay = pipeline.inlay().set("lookups/0/wait_for", "1h").set("kafka/partitioning", "same");
    let numbers = || [MISS].into_iter().chain((0..BEHIND).map(|n| n % DOCUMENTS));
    for partition in 0..WAITING {
        pipeline.send(numbers().map(|n| numbered(n).on(partition)));
    }
    // Those records would fill this twice.
    let worker = inlay.set("limits/in_flight", "256KiB").start();
    worker.wait_until("retries", || pipeline.things.proxy.searches_for(&key(MISS)).len() >= 20);
    pipeline.send((0..DOCUMENTS).map(|n| numbered(n).on(WAITING)));
    pipeline.wait_for_outputs(&worker, DOCUMENTS);

    pipeline.things.search.bulk("things", [json!({"k": key(MISS), "v": -1})]);
    let expected = Vec::from_iter((0..WAITING).flat_map(|_| numbers()).chain(0..DOCUMENTS));
    pipeline.wait_for_outputs(&worker, expected.len());
    assert!(pipeline.outputs().iter().map(number_of).eq(expected), "a record was lost or moved");
}

#[test]
fn a_record_waits_from_its_own_arrival_and_not_from_that_of_its_batch() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("lookups/0/wait_for", "8s");
    let worker = inlay.set("batch/linger", "1h").set("batch/max_records", 2).start();
    pipeline.send([numbered(1)]);
    worker.wait_until("an open batch", || worker.metric("inlay_in_flight_bytes", &[]) > 0.0);
    std::thread::sleep(Duration::from_secs(8));
    pipeline.send([numbered(MISS)]);
    worker.wait_until("a retry", || pipeline.things.proxy.searches_for(&key(MISS)).len() >= 2);
}

#[test]
fn a_miss_that_was_cached_before_the_deadline_is_not_used_after_it() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("lookups/0/wait_for", "1h");
    let worker = inlay.set("lookups/0/cache/ttl", "1h").start();
    pipeline.send([numbered(MISS).at(LONG_AGO)]);
    pipeline.wait_for_outputs(&worker, 1);
    pipeline.things.search.bulk("things", [json!({"k": key(MISS), "v": -1})]);
    let just_expired = UNIX_EPOCH.elapsed().unwrap() - Duration::from_hours(1);
    pipeline.send([numbered(MISS).at(just_expired.as_millis() as i64)]);
    pipeline.wait_for_outputs(&worker, 2);
    assert!(pipeline.output_lines().ends_with("\"v\":-1}\n"));
}

#[test]
fn a_backlog_of_old_misses_does_not_wait() {
    let pipeline = Pipeline::new(1);
    pipeline.send((0..1_000).map(|n| numbered(n).at(LONG_AGO)));
    pipeline.inlay().set("lookups/0/wait_for", "1h").run_to_end().exits(0);
    pipeline.assert_each_delivered_once(1_000);
}

#[test]
fn a_wait_ends_in_a_miss_even_if_the_timestamp_is_in_the_future() {
    let pipeline = Pipeline::new(1);
    // The broker refuses a timestamp more than an hour ahead.
    let ahead = UNIX_EPOCH.elapsed().unwrap() + Duration::from_mins(30);
    pipeline.send([numbered(MISS).at(ahead.as_millis() as i64)]);
    pipeline.inlay().set("lookups/0/wait_for", "300ms").run_to_end().exits(0);
    assert_eq!(pipeline.output_lines(), lines([plain(MISS)]));
}

#[test]
fn a_record_without_a_key_does_not_wait() {
    let pipeline = Pipeline::new(1);
    pipeline.send([Record::new("{}")]);
    pipeline.inlay().set("lookups/0/wait_for", "1h").run_to_end().exits(0);
    assert_eq!(pipeline.output_lines(), "{}\n");
}

#[test]
fn files_never_wait() {
    let things = Things::new();
    let inlay = things.inlay().set("lookups/0/wait_for", "1h");
    inlay.enrich(plain(MISS)).exits(0).prints(&lines([plain(MISS)]));
    assert_eq!(things.proxy.searches_for(&key(MISS)).len(), 1);
}

#[test]
fn the_key_headers_topic_and_timestamp_are_coordinates_but_null_in_a_file() {
    let things = Things::holding(k_mapped_as(json!({"type": "keyword"})), []);
    let pipeline = Pipeline::with(things, 1, 1);
    let search = &pipeline.things.search;
    let (kafka_key, timestamp) = (r#"{"payload":{"id":7}}"#, LONG_AGO.to_string());
    let sources = [
        ("text", "kafkaKey()", kafka_key),
        ("json", "kafkaKey('/payload/id')", "7"),
        ("header", "kafkaHeader('tenant')", "north"),
        ("topic", "kafkaTopic()", &pipeline.input.name),
        ("timestamp", "kafkaTimestamp()", &timestamp),
    ];
    search.bulk("things", sources.map(|(name, _, value)| json!({"k": value, "name": name})));
    let lookups = sources.map(|(name, path, _)| {
        json!({
            "name": name,
            "index": search.name("things"),
            "coordinates": format!("{path} => k"),
            "filter": {"match": {"name": name}},
            "on_error": "keep",
            "outcome": format!("/{name}"),
        })
    });
    let inlay = pipeline.inlay().set("lookups", lookups.to_vec());
    let record = || Record::new("{}").at(LONG_AGO);
    pipeline.send([
        record().with_key(kafka_key).with_header("tenant", Some(b"north")),
        record().with_header("tenant", None),
        record().with_key("not JSON").with_header("other", Some(b"north")),
        record().with_key(b"\xff").with_header("tenant", Some(b"\xff")),
    ]);
    inlay.run_to_end().exits(0);

    let outcomes = |[text, json, header, rest]: [&str; 4]| {
        json!({"text": text, "json": json, "header": header, "topic": rest, "timestamp": rest})
            .to_string()
    };
    let expected = [
        ["hit", "hit", "hit", "hit"],
        ["no_key", "no_key", "no_key", "hit"],
        ["miss", "error", "no_key", "hit"],
        ["error", "error", "error", "hit"],
    ];
    assert_eq!(pipeline.output_lines(), lines(expected.map(outcomes)));
    inlay.enrich("{}").exits(0).prints(&lines([outcomes(["no_key"; 4])]));
}
