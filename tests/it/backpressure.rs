//! Memory stays bounded when records come faster than they can leave.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{MIB, Pipeline, Things, key, numbered};

#[test]
fn a_search_outage_becomes_lag() {
    const LIMIT: f64 = 256.0 * 1024.0;
    const RECORDS: usize = 4_000;
    let pipeline = Pipeline::new(2);
    let worker =
        pipeline.inlay().set("limits/in_flight", "256KiB").set("batch/max_size", "32KiB").start();
    let in_flight = || worker.metric("inlay_in_flight_bytes", &[]);

    pipeline.things.proxy.go_down();
    // Sixteen times the limit.
    pipeline.send((0..RECORDS).map(|n| numbered(n).with_header("padding", Some(&[0; 1024]))));
    worker.wait_until("a full window", || in_flight() > LIMIT / 2.0);
    // Long enough for the worker to pause its partitions, so that resuming is tested too.
    let until = Instant::now() + Duration::from_secs(4);
    worker.wait_until("lag", || {
        assert!(in_flight() < 2.0 * LIMIT);
        assert_eq!(worker.status_of("/healthz"), 200);
        Instant::now() > until && worker.metric("inlay_consumer_lag", &[]) > RECORDS as f64 / 2.0
    });
    assert!(worker.metric("inlay_records_consumed_total", &[]) < RECORDS as f64 / 4.0);
    assert_eq!((pipeline.output_count(), pipeline.committed()), (0, 0));

    pipeline.things.proxy.heal();
    pipeline.wait_for_outputs(&worker, RECORDS);
    worker.wait_until("an empty window", || in_flight() == 0.0);
    worker.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(RECORDS);
}

#[test]
fn a_record_larger_than_the_window_still_passes() {
    let pipeline = Pipeline::new(1);
    pipeline.send((0..3).map(|n| numbered(n).with_header("padding", Some(&[0; 100_000]))));

    pipeline
        .inlay()
        .set("limits/in_flight", "64KiB")
        .set("batch/max_size", "32KiB")
        .run_to_end()
        .exits(0);
    pipeline.assert_each_delivered_once(3);
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_document_copied_into_every_record_is_not_held_once_for_each() {
    const RECORDS: usize = 1_000;
    let large = "x".repeat(MIB / 5);
    let things = Things::holding(json!({}), [json!({"k": key(1), "v": large})]);
    let pipeline = Pipeline::with(things, 1, 1);
    pipeline.send(vec![numbered(1); RECORDS]);

    let worker = pipeline
        .inlay()
        .set("batch/max_records", RECORDS)
        .set("limits/in_flight", "8MiB")
        .set("kafka/producer/compression.type", "lz4")
        .start();
    pipeline.wait_for_outputs(&worker, RECORDS);
    let peak = worker.peak_memory();
    assert!(peak < 128 * MIB, "{peak} bytes were resident, for 200 MiB of output");

    worker.stop(SIGTERM).exits(0);
    let expected = json!({"n": 1, "k": key(1), "v": large}).to_string();
    let outputs = pipeline.outputs();
    assert_eq!(outputs.len(), RECORDS);
    assert!(outputs.iter().all(|record| record.text() == expected));
}
