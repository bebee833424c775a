//! Metrics, probes and logs.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{DOCUMENTS, KEYS, MIB, Pipeline, key, numbered, parse};
use crate::support::http::Reply;
use crate::support::process::Process;
use crate::support::record::Record;

#[test]
fn metrics_account_for_every_record() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    pipeline.send_numbered(0..KEYS);
    pipeline.send(["{}", "oops", r#"{"k":[]}"#].map(Record::new));
    let worker = pipeline
        .inlay()
        .set("kafka/dead_letter", dead.name)
        .set("lookups/0/on_miss", "drop")
        .start();

    let misses = KEYS - DOCUMENTS;
    let outcome = |outcome| vec![("lookup", "thing"), ("outcome", outcome)];
    for (name, labels, expected) in [
        ("inlay_records_consumed_total", vec![], KEYS + 3),
        ("inlay_records_total", vec![("route", "output")], DOCUMENTS),
        ("inlay_records_total", vec![("route", "dropped")], misses + 1),
        ("inlay_records_total", vec![("route", "dead_letter")], 2),
        ("inlay_lookups_total", outcome("hit"), DOCUMENTS),
        ("inlay_lookups_total", outcome("miss"), misses),
        ("inlay_lookups_total", outcome("no_key"), 1),
        ("inlay_lookups_total", outcome("error"), 1),
        ("inlay_rejected_total", vec![("kind", "invalid_json")], 1),
        ("inlay_rejected_total", vec![("kind", "bad_key")], 1),
        ("inlay_build_info", vec![], 1),
    ] {
        let what = format!("{name} {labels:?} to be {expected}");
        worker.wait_until(&what, || worker.metric(name, &labels) == expected as f64);
    }

    let lag = format!(r#"inlay_consumer_lag{{partition="0",topic="{}"}} 0"#, pipeline.input.name);
    for series in [
        r#"inlay_search_requests_total{lookup="thing",result="#,
        "inlay_search_duration_seconds_bucket",
        "inlay_record_duration_seconds_bucket",
        "inlay_offsets_expired_total 0",
        "inlay_in_flight_bytes 0",
        &lag,
        #[cfg(target_os = "linux")]
        "process_resident_memory_bytes",
    ] {
        worker.wait_until(series, || worker.metrics().lines().any(|line| line.starts_with(series)));
    }
}

#[test]
fn searches_count_for_the_lookups_that_have_a_part_in_them() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay();
    let lookup = |name: &str, path: &str| {
        let mut lookup = inlay.config()["lookups"][0].clone();
        lookup["name"] = json!(name);
        lookup["coordinates"] = json!(format!("{path} => k"));
        lookup["copy"] = json!(format!("$.v => /{name}"));
        lookup
    };
    let lookups = [lookup("a", "/k"), lookup("b", "/k"), lookup("unused", "/absent")];
    let worker = inlay.set("lookups", lookups).start();
    let counts =
        |name| ["a", "b", "unused"].map(|lookup| worker.metric(name, &[("lookup", lookup)]));
    let names = ["inlay_search_requests_total", "inlay_search_duration_seconds_count"];
    let before = names.map(counts);
    pipeline.send([numbered(1)]);
    pipeline.wait_for_outputs(&worker, 1);
    assert_eq!(names.map(counts), before.map(|[a, b, unused]| [a + 1.0, b + 1.0, unused]));
}

fn lag_seconds(worker: &Process, partition: &str) -> f64 {
    worker.metric("inlay_consumer_lag_seconds", &[("partition", partition)])
}

#[test]
fn the_lag_in_seconds_is_the_time_waited_while_paused_and_whatever_the_timestamps() {
    let pipeline = Pipeline::new(4);
    let worker = pipeline.inlay().set("limits/in_flight", "1MiB").start();
    worker.wait_until("its partitions", || worker.metrics().contains("inlay_consumer_lag_seconds"));
    pipeline.things.proxy.intercept(|_, _| Reply::html(503));
    let sent = Instant::now();
    let large = json!({"k": key(1), "padding": "x".repeat(MIB / 2)}).to_string();
    pipeline.send((0..4).map(|_| Record::new(large.clone()).on(0)));
    worker.wait_until("a pause", || worker.log().contains("partitions paused"));
    pipeline.send([numbered(2).on(1).at(1000), numbered(3).on(2).at(-1)]);
    for partition in ["0", "1", "2"] {
        worker.wait_until("the lag to rise", || lag_seconds(&worker, partition) >= 1.0);
        assert!(lag_seconds(&worker, partition) <= sent.elapsed().as_secs_f64());
    }
    assert_eq!(lag_seconds(&worker, "3"), 0.0);
    pipeline.things.proxy.intercept(|_, reply| reply);
    worker.wait_until("no lag", || worker.metric("inlay_consumer_lag_seconds", &[]) == 0.0);
}

#[test]
fn a_backlog_from_before_the_worker_has_its_age_unless_all_its_timestamps_are_old() {
    let pipeline = Pipeline::new(2);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    pipeline.send([3600, 1800, 0].map(|age| numbered(101).on(0).at(now - age * 1000)));
    pipeline.send([numbered(101).on(1).at(1000)]);
    pipeline.things.proxy.intercept(|request, reply| {
        if request.items().iter().any(|item| item.asks_for(&key(101))) {
            Reply::html(503)
        } else {
            reply
        }
    });
    let worker = pipeline.inlay().start();
    worker.wait_until("the backlog's age", || lag_seconds(&worker, "0") >= 2880.0);
    assert!(lag_seconds(&worker, "0") < 4000.0 && lag_seconds(&worker, "1") < 400.0);
}

#[test]
fn a_worker_waits_for_its_search_server_healthy_but_not_ready() {
    let pipeline = Pipeline::new(1);
    let proxy = &pipeline.things.proxy;
    proxy.go_down();
    let worker = pipeline.inlay().spawn(&["run"]);
    worker.wait_until("a second attempt", || proxy.spoiled() >= 2);
    worker.wait_until("a log line that says why", || worker.log().contains("503"));
    assert_eq!(worker.status_of("/healthz"), 200);
    assert_eq!(worker.status_of("/readyz"), 503);

    proxy.heal();
    worker.wait_until("readiness", || worker.status_of("/readyz") == 200);
    pipeline.send_numbered(0..1);
    pipeline.wait_for_outputs(&worker, 1);
}

#[test]
fn a_worker_that_is_still_waiting_can_be_stopped() {
    let pipeline = Pipeline::new(1);
    pipeline.things.proxy.go_down();
    let worker = pipeline.inlay().spawn(&["run"]);
    worker.wait_until("an attempt", || pipeline.things.proxy.spoiled() > 0);
    worker.stop(SIGTERM).exits(0);
}

#[test]
fn a_spare_worker_with_no_partition_is_ready() {
    let pipeline = Pipeline::new(1);
    let workers =
        ["first", "second"].map(|name| pipeline.inlay().set("kafka/instance", name).start());
    pipeline.send_numbered(0..1);
    pipeline.wait_for_outputs(&workers[0], 1);
    assert_eq!(workers.each_ref().map(|worker| worker.status_of("/readyz")), [200, 200]);
}

#[test]
fn json_logs_are_an_object_per_line_and_hold_no_record_contents() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    pipeline.send(
        [r#"{"k":["confidential"]}"#, "confidential", r#"{"k":"confidential"}"#].map(Record::new),
    );
    let worker = pipeline
        .inlay()
        .set("kafka/dead_letter", dead.name)
        .set("log/format", "json")
        .set("log/level", "debug")
        .start();
    pipeline.wait_for_outputs(&worker, 1);

    let finished = worker.stop(SIGTERM).exits(0).prints("").never_says("confidential");
    for line in finished.stderr.lines() {
        let entry = parse(line);
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "{line}");
    }
}
