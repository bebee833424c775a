//! `inlay refresh`, judged by a fresh run over the same input.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, UNIX_EPOCH};

use fastrand::Rng;
use nix::sys::signal::Signal::SIGTERM;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::bare::Bare;
use crate::fixture::{Pipeline, Things, k_mapped_as};
use crate::framed::{Framed, subject};
use crate::replay::{DELIVERIES, mend, mended, strict};
use crate::support::fault::Fault;
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::process::Finished;
use crate::support::record::Record;
use crate::table::{self, LATE, Table};

const COMPACTED: [(&str, &str); 1] = [("cleanup.policy", "compact")];

/// By key, the last record's value and headers.
pub type Rows = BTreeMap<Vec<u8>, Record>;

/// An empty index, whose documents have their `k` as their id.
pub fn no_things() -> Things {
    Things::holding(k_mapped_as(json!({"type": "keyword"})), [])
}

pub fn put(pipeline: &Pipeline, documents: impl IntoIterator<Item = (impl ToString, usize)>) {
    let documents = (documents.into_iter())
        .map(|(k, v)| (k.to_string(), json!({"k": k.to_string(), "v": v}).to_string()));
    pipeline.things.search.bulk_by_id("things", documents);
}

pub fn compact_output(pipeline: &Pipeline) {
    pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
}

fn table_job(partitions: i32) -> Pipeline {
    let pipeline = Pipeline::with(no_things(), partitions, partitions);
    compact_output(&pipeline);
    pipeline
}

fn row(key: &str, k: &str) -> Record {
    Record::new(json!({"k": k}).to_string()).with_key(key)
}

fn tombstone(key: &str) -> Record {
    Record::default().with_key(key)
}

pub fn records(pipeline: &Pipeline, topic: &Topic) -> Vec<Record> {
    pipeline.kafka.await_transactions(topic);
    pipeline.kafka.read(topic)
}

pub fn rows(pipeline: &Pipeline, topic: &Topic) -> Rows {
    let mut rows = Rows::new();
    for Record { key, value, headers, .. } in records(pipeline, topic) {
        match value {
            Some(value) => rows.insert(key.unwrap(), Record { headers, ..Record::new(value) }),
            None => rows.remove(&key.unwrap()),
        };
    }
    rows
}

/// The output's rows, each as `key=value`.
fn shown(pipeline: &Pipeline) -> Vec<String> {
    let rows = rows(pipeline, &pipeline.output).into_iter();
    rows.map(|(key, row)| format!("{}={}", str::from_utf8(&key).unwrap(), row.text())).collect()
}

#[track_caller]
pub fn refresh(inlay: &Inlay) -> Finished {
    inlay.execute(&["refresh"], "").exits(0)
}

#[track_caller]
pub fn dry_run(inlay: &Inlay) -> Finished {
    inlay.execute(&["refresh", "--dry-run"], "").exits(0).says("nothing was written")
}

/// The summary's keys, and how many are unchanged, added, changed, deleted and skipped.
pub fn counts(finished: &Finished, table: &Topic) -> Vec<usize> {
    let line =
        finished.stderr.lines().find_map(|line| line.strip_prefix(&format!("{} ", table.name)));
    line.unwrap().split_whitespace().map(|count| count.parse().unwrap()).collect()
}

#[test]
fn only_rows_that_differ_are_written_and_tombstones_stay() {
    for delivery in ["at_least_once", "exactly_once"] {
        let pipeline = table_job(2);
        let (output, inlay) = (&pipeline.output, pipeline.inlay().set("kafka/delivery", delivery));
        put(&pipeline, [("a", 1), ("b", 1), ("old", 1)]);
        pipeline
            .send([row("changed", "old"), row("changed", "a").at(7).with_header("trace", None)]);
        pipeline.send([row("same", "b"), row("deleted", "a"), tombstone("deleted")]);
        inlay.run_to_end().exits(0);
        pipeline.send([row("unread", "b"), Record::new("{}")]);
        pipeline.kafka.producer(&[]).send(output, [row("foreign", "a").on(0)]);
        put(&pipeline, [("a", 2)]);
        let before = records(&pipeline, output).len();
        let searches_for_old = pipeline.things.proxy.searches_for("old").len();

        assert_eq!(counts(&dry_run(&inlay), output), [4, 2, 1, 1, 0, 0]);
        assert_eq!(records(&pipeline, output).len(), before);
        let first = refresh(&inlay).says("input lacks: 1").says("without a key: 1");
        let first = first.says(r#"reading the input total=7 unit="offsets""#);
        assert_eq!(counts(&first, output), [4, 2, 1, 1, 0, 0]);
        assert_eq!(counts(&refresh(&inlay), output), [4, 4, 0, 0, 0, 0]);

        let expected = [
            r#"changed={"k":"a","v":2}"#,
            r#"foreign={"k":"a"}"#,
            r#"same={"k":"b","v":1}"#,
            r#"unread={"k":"b","v":1}"#,
        ];
        assert_eq!(shown(&pipeline), expected);
        assert_eq!(rows(&pipeline, output)[&b"changed"[..]].headers, [("trace".into(), None)]);
        assert_eq!(records(&pipeline, output).len(), before + 2);
        assert_eq!(pipeline.things.proxy.searches_for("old").len(), searches_for_old);
    }
}

#[test]
fn after_any_change_of_documents_the_tables_equal_those_of_a_fresh_run() {
    const DOCUMENTS: usize = 12;
    for (seed, on_miss) in [(1, "drop"), (2, "dead_letter"), (3, "unmatched")] {
        let mut rng = Rng::with_seed(seed);
        let pipeline = Pipeline::with(no_things(), 3, 1);
        let kafka = &pipeline.kafka;
        let (dead, alerts) = (kafka.create("dead", 1), kafka.create("alerts", 1));
        let job = |name: &str| {
            let tables = ["main", "gold", "copies", "unmatched"]
                .map(|part| kafka.create_with(&format!("{name}-{part}"), 2, &COMPACTED));
            let routes = json!([
                {"topic": alerts.name, "also": true},
                {"topic": tables[2].name, "when": "/v = 1", "also": true},
                {"topic": tables[1].name, "when": "/v = 2"},
            ]);
            let inlay = (pipeline.inlay().set("kafka/group", kafka.name(name)))
                .set("kafka/output", &*tables[0].name)
                .set("kafka/unmatched", &*tables[3].name)
                .set("kafka/dead_letter", &*dead.name)
                .set("batch/max_records", 7)
                .set("lookups/0/on_miss", on_miss)
                .set("output", json!({"routes": routes, "headers": {"v": "/v"}, "remove": "/v"}));
            (inlay, tables)
        };
        let ((live, tables), (fresh, fresh_tables)) = (job("live"), job("fresh"));
        put(&pipeline, (3..DOCUMENTS).map(|k| (k, rng.usize(..4))));
        let mut deleted = BTreeMap::new();
        pipeline.send((0..200).map(|n| {
            let (key, is_tombstone) = (rng.usize(..70).to_string(), rng.usize(..6) == 0);
            deleted.insert(key.clone().into_bytes(), is_tombstone);
            let value = json!({"n": n, "k": rng.usize(..DOCUMENTS).to_string()});
            Record { value: (!is_tombstone).then(|| value.to_string().into()), ..tombstone(&key) }
        }));
        live.run_to_end().exits(0);
        put(&pipeline, (0..DOCUMENTS).step_by(2).map(|k| (k, rng.usize(..4))));
        ["3", "5", "7"].iter().for_each(|k| pipeline.things.search.delete_document("things", k));
        let before = tables.each_ref().map(|table| rows(&pipeline, table));
        let lengths = tables.each_ref().map(|table| records(&pipeline, table).len());
        let alerted = records(&pipeline, &alerts).len();

        refresh(&live);
        assert_eq!(records(&pipeline, &alerts).len(), alerted);
        fresh.run_to_end().exits(0);
        let mut all_differences = 0;
        for (position, before) in before.iter().enumerate() {
            let mut expected = rows(&pipeline, &fresh_tables[position]);
            // Unlike a fresh run, a refresh makes no new row for a key that has been deleted.
            expected.retain(|key, _| !deleted[key] || before.contains_key(key));
            assert_eq!(rows(&pipeline, &tables[position]), expected, "{on_miss}, table {position}");
            let differences =
                deleted.keys().filter(|key| before.get(*key) != expected.get(*key)).count();
            let written = records(&pipeline, &tables[position]).len() - lengths[position];
            assert_eq!(written, differences, "{on_miss}, table {position}");
            all_differences += differences;
        }
        assert!(all_differences > 20);
    }
}

#[test]
fn a_row_whose_record_is_now_rejected_is_deleted_and_leaves_one_dead_letter() {
    let pipeline = table_job(2);
    let dead = pipeline.kafka.create("dead", 1);
    let strict = || {
        pipeline.inlay().set("lookups/0/on_miss", "dead_letter").set("kafka/partitioning", "same")
    };
    let inlay = strict().set("kafka/dead_letter", &*dead.name);
    put(&pipeline, [("a", 1)]);
    let record =
        row("row", "a").with_header("trace", None).with_header("__key_schema_id", Some(b"7"));
    pipeline.send([record.on(1), row("never", "b").on(0)]);
    inlay.run_to_end().exits(0);
    pipeline.things.search.delete_document("things", "a");

    strict().execute(&["refresh"], "").exits(1).says("set kafka.dead_letter");
    assert_eq!(shown(&pipeline).len(), 1);
    let first = refresh(&inlay).says("rejected: 2").says("dead letters written: 1");
    assert_eq!(counts(&first, &pipeline.output), [2, 1, 0, 0, 1, 0]);
    refresh(&inlay).never_says("dead letters written");

    let deletion =
        Record { timestamp: None, ..records(&pipeline, &pipeline.output).pop().unwrap() };
    assert_eq!(deletion, tombstone("row").with_header("__key_schema_id", Some(b"7")).on(1));
    let keys = records(&pipeline, &dead).into_iter().map(|letter| letter.key.unwrap());
    assert_eq!(Vec::from_iter(keys), [&b"never"[..], b"row"]);
}

#[test]
fn the_time_at_which_a_row_was_written_is_no_difference() {
    let pipeline = Pipeline::with(no_things(), 1, 1);
    let settings = [("cleanup.policy", "compact,delete"), ("retention.ms", "3600000")];
    let table = pipeline.kafka.create_with("table", 1, &settings);
    let stamping =
        |how: &str| pipeline.inlay().set("kafka/output", &*table.name).set("output/timestamp", how);
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    pipeline.send([row("old", "a").at(1000), row("new", "b").at(now)]);
    stamping("auto").run_to_end().exits(0);
    assert_eq!(records(&pipeline, &table)[0].header("inlay.timestamp"), Some("1000"));

    assert_eq!(counts(&refresh(&stamping("now")), &table), [2, 2, 0, 0, 0, 0]);
    put(&pipeline, [("b", 1)]);
    assert_eq!(counts(&refresh(&stamping("auto")), &table), [2, 1, 0, 1, 0, 0]);
    assert_eq!(records(&pipeline, &table)[2].timestamp, Some(now));

    let dated = dry_run(&stamping("auto").set("output/set", "now() => /at")).says("now() gives");
    assert_eq!(counts(&dated, &table), [2, 0, 0, 2, 0, 0]);
}

#[test]
fn a_key_in_several_partitions_or_inputs_goes_by_its_timestamps() {
    let pipeline = table_job(2);
    let other = pipeline.kafka.create("other", 1);
    let inlay = pipeline.inlay().set("kafka/input", json!([pipeline.input.name, other.name]));
    pipeline.send([row("moved", "new").on(0).at(2), row("moved", "old").on(1).at(1)]);
    pipeline.send([row("tied", "a").on(0).at(1), row("tied", "b").on(1).at(1)]);
    pipeline.send([row("shared", "old").at(1)]);
    pipeline.kafka.producer(&[]).send(&other, [row("shared", "new").at(2)]);

    assert_eq!(counts(&refresh(&inlay), &pipeline.output), [3, 0, 2, 0, 0, 1]);
    assert_eq!(shown(&pipeline), [r#"moved={"k":"new"}"#, r#"shared={"k":"new"}"#]);
}

#[test]
fn each_input_is_compared_with_its_own_table() {
    let pipeline = Pipeline::with(no_things(), 1, 1);
    let (kafka, other) = (&pipeline.kafka, pipeline.kafka.create("other", 1));
    let tables = ["input.table", "other.table"].map(|name| kafka.create_with(name, 1, &COMPACTED));
    let inlay = pipeline.inlay().set("kafka/input", json!([pipeline.input.name, other.name]));
    let inlay = inlay.set("kafka/output", "{input}.table");
    pipeline.send([row("row", "a")]);
    kafka.producer(&[]).send(&other, [row("row", "b")]);
    inlay.run_to_end().exits(0);
    put(&pipeline, [("b", 1)]);

    let finished = refresh(&inlay);
    assert_eq!(counts(&finished, &tables[0]), [1, 1, 0, 0, 0, 0]);
    assert_eq!(counts(&finished, &tables[1]), [1, 0, 0, 1, 0, 0]);
}

#[test]
fn avro_rows_are_compared_with_their_schema_s_id_and_a_dry_run_registers_none() {
    let job = Framed::with(no_things());
    let (pipeline, output) = (&job.pipeline, &job.pipeline.output);
    compact_output(pipeline);
    put(pipeline, [("a", 1), ("b", 1)]);
    let version = job.version(&[]);
    pipeline.send(["a", "b"].map(|k| Record::new(version.frame(&json!({"k": k}))).with_key(k)));
    job.inlay().run_to_end().exits(0);
    put(pipeline, [("a", 2)]);
    assert_eq!(counts(&dry_run(&job.inlay()), output), [2, 1, 0, 1, 0, 0]);
    assert_eq!(counts(&refresh(&job.inlay()), output), [2, 1, 0, 1, 0, 0]);

    let wider = job.inlay().set("lookups/0/copy", json!(["$.v => /v", "$.v => /w"]));
    assert_eq!(counts(&dry_run(&wider), output), [2, 0, 0, 2, 0, 0]);
    assert_eq!(job.registry.versions(&subject(output)).len(), 1);
    assert_eq!(counts(&refresh(&wider), output), [2, 0, 0, 2, 0, 0]);
    assert_eq!(counts(&refresh(&wider), output), [2, 2, 0, 0, 0, 0]);
    let values =
        rows(pipeline, output).into_values().map(|row| job.registry.read(&row.value.unwrap()));
    let expected = json!([{"k": "a", "v": 2, "w": 2}, {"k": "b", "v": 1, "w": 1}]);
    assert_eq!(Value::from_iter(values), expected);
}

#[test]
fn protobuf_without_a_registry_is_refreshed_too() {
    let schema = r#"syntax = "proto3"; message Row { string k = 1; }"#;
    let job = Bare::with(no_things(), &[("row.proto", schema)]);
    let (pipeline, output) = (&job.pipeline, &job.pipeline.output);
    compact_output(pipeline);
    let inlay = job.inlay().set("lookups/0/copy", json!({"from": "$.v", "to": "/v", "number": 3}));
    put(pipeline, [("a", 1), ("b", 1)]);
    pipeline.send(["a", "b"].map(|k| Record::new(format!("\x0a\x01{k}")).with_key(k)));
    inlay.run_to_end().exits(0);
    put(pipeline, [("a", 2)]);

    assert_eq!(counts(&dry_run(&inlay), output), [2, 1, 0, 1, 0, 0]);
    assert_eq!(counts(&refresh(&inlay), output), [2, 1, 0, 1, 0, 0]);
    assert_eq!(shown(pipeline), ["a=\x0a\x01a\x18\x02", "b=\x0a\x01b\x18\x01"]);
}

#[test]
fn a_record_that_comes_meanwhile_keeps_its_row_unless_the_job_drops_it() {
    let pipeline = table_job(1);
    let inlay = pipeline.inlay().set("lookups/0/on_miss", "drop");
    put(&pipeline, [("wanted", 1), ("newer", 1)]);
    pipeline.send(["deleted", "dropped", "updated"].map(|key| row(key, "wanted")));
    inlay.run_to_end().exits(0);
    put(&pipeline, [("wanted", 2)]);
    let newer =
        Mutex::new(vec![tombstone("deleted"), row("dropped", "x"), row("updated", "newer")]);
    let (producer, input) = (pipeline.kafka.producer(&[]), pipeline.input.clone());
    pipeline.things.proxy.intercept(move |request, reply| {
        if request.items().iter().any(|item| item.asks_for("wanted")) {
            producer.send(&input, newer.lock().drain(..));
        }
        reply
    });

    assert_eq!(counts(&refresh(&inlay), &pipeline.output), [3, 0, 0, 1, 0, 2]);
    inlay.run_to_end().exits(0);
    let expected = [r#"dropped={"k":"wanted","v":2}"#, r#"updated={"k":"newer","v":1}"#];
    assert_eq!(shown(&pipeline), expected);
}

#[test]
fn kills_beside_a_group_that_writes_the_same_keys_leave_the_table_of_a_fresh_run() {
    const ROWS: usize = 312;
    /// A write takes four batches.
    const BATCH: usize = 13;
    for delivery in DELIVERIES {
        let table = Table::new(3);
        let (pipeline, kafka) = (&table.pipeline, &table.pipeline.kafka);
        let inlay = || table.inlay(delivery).set("lookups/0/on_miss", "keep");
        let worker = inlay().start();
        pipeline.send((0..ROWS).map(|number| table::row(&format!("row-{number}"), LATE)));
        worker.wait_until("the rows", || pipeline.committed() == ROWS);
        mend(pipeline, LATE);

        // The refresh writes in this order, and its lingering gives the group time to overtake it.
        let name = |record: Record| String::from_utf8(record.key.unwrap()).unwrap();
        let names = Vec::from_iter(kafka.read(&pipeline.input).into_iter().map(name));
        let lingering =
            inlay().set("batch/max_records", BATCH).set("kafka/producer/linger.ms", 500);
        let batch_end = |log: &str| {
            log.contains("writing total=").then(|| {
                let mut outputs = pipeline.outputs();
                outputs.retain(|record| record.value == Some(mended(LATE).into()));
                let written = Vec::from_iter(outputs.into_iter().map(name));
                let last = names.iter().rposition(|name| written.contains(name));
                (last.map_or(0, |last| last + 1) + 4 * BATCH).min(ROWS)
            })
        };
        table.race_and_kill(worker, &names, || lingering.spawn(&["refresh"]), batch_end);

        let fresh = kafka.create_with("fresh", 1, &COMPACTED);
        let again = inlay().set("kafka/group", kafka.name("fresh"));
        again.set("kafka/output", &*fresh.name).run_to_end().exits(0);
        assert_eq!(rows(pipeline, &pipeline.output), rows(pipeline, &fresh));
    }
}

#[test]
fn both_commands_obey_the_ceiling_on_lookups_and_stop_at_a_signal() {
    const ROWS: usize = 200;
    for command in ["replay", "refresh"] {
        let pipeline = table_job(1);
        let dead = pipeline.kafka.create("dead", 1);
        let limited = |per_second: usize| {
            strict(&pipeline, &dead).set("elasticsearch/max_lookups_per_second", per_second)
        };
        let keys = Vec::from_iter((0..ROWS).map(|number| format!("k{number}")));
        pipeline.send(keys.iter().map(|k| row(k, k)));
        strict(&pipeline, &dead).run_to_end().exits(0);
        pipeline.kafka.await_transactions(&dead);
        put(&pipeline, keys.iter().map(|k| (k, 1)));

        let searches = || pipeline.things.proxy.searches_for("k0").len();
        let before = searches();
        let slow = limited(10).set("batch/max_records", 1).spawn(&[command]);
        slow.wait_until("its first lookup", || searches() > before);
        slow.stop(SIGTERM).exits(1).says("run it again").says("stopped by a signal");

        let left = ROWS - shown(&pipeline).len();
        let started = Instant::now();
        limited(200).execute(&[command], "").exits(0);
        // The first 20 go at once.
        assert!(started.elapsed() >= Duration::from_millis(5 * left.saturating_sub(20) as u64));
        assert_eq!(
            (shown(&pipeline).len(), records(&pipeline, &pipeline.output).len()),
            (ROWS, ROWS)
        );
    }
}

#[test]
fn an_outage_of_the_search_cluster_changes_no_row() {
    let pipeline = table_job(1);
    let inlay = pipeline.inlay().set("elasticsearch/give_up_after", "1ms");
    let inlay = inlay.set("lookups/0/on_error", "keep");
    put(&pipeline, [("wanted", 1)]);
    pipeline.send([row("row", "wanted")]);
    inlay.run_to_end().exits(0);

    pipeline.things.proxy.inject(Fault::Html(503), "wanted", 3);
    assert_eq!(counts(&refresh(&inlay), &pipeline.output), [1, 1, 0, 0, 0, 0]);
    assert_eq!(pipeline.things.proxy.spoiled(), 3);
}

#[test]
fn a_job_that_has_no_table_or_no_room_is_refused_before_it_writes() {
    let pipeline = Pipeline::with(no_things(), 1, 1);
    pipeline.send([row("row", "a")]);
    pipeline.inlay().execute(&["refresh"], "").exits(2).says("kafka.output: neither this topic");
    compact_output(&pipeline);
    let keyed = pipeline.inlay().set("output/key", "/k");
    keyed.execute(&["refresh"], "").exits(2).says("output.key: gives records other Kafka keys");
    let nowhere = pipeline.inlay().execute(&["refresh", "--spill-directory", "absent"], "");
    nowhere.exits(2).says("--spill-directory: cannot make a file in `absent`");
    assert_eq!(pipeline.output_count(), 0);
}
