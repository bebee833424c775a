//! Preloaded copies whose documents or changes are heavy on memory.

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};
use serde_json::{Value, json};

use crate::fixture::{MIB, Pipeline, Things};
use crate::{CAP, Job, finish, padded, sized};

/// What the sizing formula adds for one copy.
const DEFAULT_MAX_SIZE: usize = 64 * MIB;

#[test]
fn a_copy_of_documents_with_arrays_of_200_values_in_two_coordinates() {
    let documents = 600;
    let values = |n: usize| Value::from_iter((0..200).map(|offset| 1_000_000 + 200 * n + offset));
    let job = Job::holding((0..documents).map(|n| json!({"k": values(n), "v": values(n)})));
    job.send((0..documents).map(|n| json!({"k": values(n)[7], "v": values(n)[123]})));
    let cap = CAP + 2 * DEFAULT_MAX_SIZE;
    let inlay = job.inlay().set("lookups/0/coordinates", ["/k => k", "/v => v"]);
    let inlay = inlay.set("lookups/0/copy", "_id => /id").set("lookups/0/preload", json!({}));
    let worker = job.run(&inlay.capped_at(cap));
    assert_eq!(worker.metric("inlay_lookups_total", &[("outcome", "hit")]), documents as f64);
    assert_eq!(worker.metric("inlay_preload_keys_total", &[("result", "asked")]), 0.0);
    finish(worker, cap);
}

#[test]
fn a_bulk_load_into_48_followed_shards() {
    let job = Job::holding([]);
    let Pipeline { things: Things { search, .. }, .. } = &job.pipeline;
    let mappings = json!({"dynamic": false, "properties": {"k": {"type": "keyword"}}});
    let settings = json!({"number_of_shards": 48, "refresh_interval": -1});
    search.create("sharded", json!({"mappings": mappings, "settings": settings}));
    let cap = CAP + DEFAULT_MAX_SIZE;
    let inlay = job.inlay().set("lookups/0/index", search.name("sharded"));
    // Copied four times, so that the server has less to store.
    let copies = ["a", "b", "c", "d"].map(|target| format!("$.pad => /{target}"));
    let inlay = inlay.set("lookups/0/copy", copies).set("lookups/0/preload/follow", "1s");
    let worker = inlay.capped_at(cap).start();

    // So that one poll meets all of it.
    worker.signal(SIGSTOP);
    search.bulk("sharded", padded(sized(9_600, 24_000), 1, 10_000));
    worker.signal(SIGCONT);
    worker.wait_until("an outgrown copy", || worker.log().contains("does not fit"));
    job.send_keys(100);
    job.pipeline.wait_for_outputs(&worker, 100);
    assert_eq!(worker.metric("inlay_lookups_total", &[("outcome", "hit")]), 100.0);
    finish(worker, cap);
}
