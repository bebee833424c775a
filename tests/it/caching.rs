//! `cache`. A lifetime is an hour or a millisecond, so that no test depends on the machine's speed.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use crate::fixture::{DOCUMENTS, KEYS, Pipeline, Things, enriched, key, lines, numbered, plain};
use crate::support::fault::Fault;
use crate::support::process::Process;

const HIT: usize = 1;
const MISS: usize = DOCUMENTS;

#[test]
fn a_repeated_key_is_asked_once() {
    let things = Things::new();
    let inlay = things.inlay().set("lookups/0/cache/ttl", "1h").set("batch/max_records", 40);
    let numbers = 0..KEYS * 8;
    inlay.enrich(lines(numbers.clone().map(plain))).exits(0).prints(&lines(numbers.map(enriched)));
    for n in 0..KEYS {
        assert_eq!(things.proxy.searches_for(&key(n)).len(), 1, "{}", key(n));
    }
}

#[test]
fn batches_that_want_a_key_at_once_share_one_request() {
    let pipeline = Pipeline::new(1);
    let gate = Arc::new(Mutex::new(()));
    let inlay = pipeline.inlay().set("lookups/0/cache/ttl", "1h");
    let worker = inlay.set("batch/max_records", 1).start();
    let (closed, behind) = (gate.lock(), gate.clone());
    pipeline.things.proxy.intercept(move |_, reply| {
        drop(behind.lock());
        reply
    });
    pipeline.send([HIT; 5].map(numbered));
    worker.wait_until("several batches to want the key", || cache_requests(&worker, "miss") >= 2.0);
    drop(closed);
    pipeline.wait_for_outputs(&worker, 5);
    assert_eq!(pipeline.output_lines(), lines([HIT; 5].map(enriched)));
    assert_eq!(searches(&pipeline, HIT), 1);
}

#[test]
fn hits_and_misses_have_lifetimes_of_their_own() {
    for (ttl, miss_ttl, expected) in [("1h", "1ms", [1, 2]), ("1ms", "1h", [2, 1])] {
        let pipeline = Pipeline::new(1);
        let cache = json!({"ttl": ttl, "miss_ttl": miss_ttl});
        let worker = pipeline.inlay().set("lookups/0/cache", cache).start();
        for n in [HIT, MISS, HIT, MISS] {
            pass(&pipeline, &worker, n);
            thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(pipeline.output_lines(), lines([HIT, MISS, HIT, MISS].map(enriched)));
        assert_eq!([HIT, MISS].map(|n| searches(&pipeline, n)), expected);
    }
}

#[test]
fn an_error_is_not_cached() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("lookups/0/cache/ttl", "1h");
    let worker = inlay.set("lookups/0/on_error", "keep").start();
    pipeline.things.proxy.inject(Fault::BadRequest, &key(HIT), usize::MAX);
    pass(&pipeline, &worker, HIT);
    pipeline.things.proxy.heal();
    pass(&pipeline, &worker, HIT);
    assert_eq!(pipeline.output_lines(), lines([plain(HIT), enriched(HIT)]));
}

#[test]
fn wait_for_looks_past_a_cached_miss() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("lookups/0/cache/ttl", "1h");
    let worker = inlay.set("lookups/0/wait_for", "1h").start();
    // Too old to wait, so it leaves its miss in the cache.
    pipeline.send([numbered(MISS).at(1_700_000_000_000)]);
    pipeline.wait_for_outputs(&worker, 1);
    pipeline.things.search.bulk("things", [json!({"k": key(MISS), "v": -1})]);
    pass(&pipeline, &worker, MISS);
    let late = json!({"n": MISS, "k": key(MISS), "v": -1}).to_string();
    assert_eq!(pipeline.output_lines(), lines([plain(MISS), late]));
}

#[test]
fn the_metric_counts_what_the_cache_knew_and_what_it_did_not() {
    let pipeline = Pipeline::new(1);
    let worker = pipeline.inlay().set("lookups/0/cache/ttl", "1h").start();
    for n in [HIT, MISS, HIT, MISS, HIT] {
        pass(&pipeline, &worker, n);
    }
    assert_eq!(["hit", "miss"].map(|result| cache_requests(&worker, result)), [3.0, 2.0]);
}

/// Takes one record all the way through, so that it is a batch of its own.
fn pass(pipeline: &Pipeline, worker: &Process, n: usize) {
    let before = pipeline.output_count();
    pipeline.send([numbered(n)]);
    pipeline.wait_for_outputs(worker, before + 1);
}

fn searches(pipeline: &Pipeline, n: usize) -> usize {
    pipeline.things.proxy.searches_for(&key(n)).len()
}

fn cache_requests(worker: &Process, result: &str) -> f64 {
    worker.metric("inlay_cache_requests_total", &[("lookup", "thing"), ("result", result)])
}
