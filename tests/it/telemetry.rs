//! Metrics, probes and logs.

use nix::sys::signal::Signal::SIGTERM;

use crate::fixture::{DOCUMENTS, KEYS, Pipeline, parse};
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
        "inlay_search_requests_total{result=",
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
