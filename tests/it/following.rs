//! `preload.follow`: a copy that keeps up with its index.

mod halves;
mod history;
mod model;
mod time;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, k_mapped_as, key, lines, parse, plain};
use crate::support::fault::Fault;
use crate::support::http::{self, Reply};
use crate::support::inlay::Inlay;
use crate::support::process::Process;

fn wait_for_a_whole_poll(worker: &Process) {
    let since = Instant::now();
    worker.wait_until("a poll", || {
        let waited = since.elapsed();
        Duration::from_secs_f64(worker.metric("inlay_preload_age_seconds", &[])) < waited
    });
}

fn outputs_for(pipeline: &Pipeline, worker: &Process, numbers: std::ops::Range<usize>) -> String {
    let before = pipeline.output_count();
    pipeline.send_numbered(numbers.clone());
    pipeline.wait_for_outputs(worker, before + numbers.len());
    lines(pipeline.outputs()[before..].iter().map(|record| record.text()))
}

fn value_for(pipeline: &Pipeline, worker: &Process, n: usize) -> Value {
    parse(&outputs_for(pipeline, worker, n..n + 1))["v"].take()
}

fn asked(worker: &Process) -> f64 {
    worker.metric("inlay_preload_keys_total", &[("result", "asked")])
}

/// Once the copy has caught up, and from the copy.
fn remembered(pipeline: &Pipeline, worker: &Process, n: usize) -> Value {
    wait_for_a_whole_poll(worker);
    let before = asked(worker);
    let value = value_for(pipeline, worker, n);
    assert_eq!(asked(worker), before);
    value
}

fn following(pipeline: &Pipeline) -> Inlay {
    pipeline.inlay().set("lookups/0/preload/follow", "50ms")
}

fn keyword() -> Value {
    k_mapped_as(json!({"type": "keyword"}))
}

fn repairs(worker: &Process) -> f64 {
    worker.metric("inlay_preload_repairs_total", &[])
}

fn loads(worker: &Process) -> usize {
    worker.log().matches("preloaded lookup=").count()
}

#[test]
fn an_alias_that_moves_a_new_index_and_one_that_is_made_again_are_followed() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let make = |index, n, v: i32| {
        search.create(index, keyword());
        search.bulk(index, [json!({"k": key(n), "v": v})]);
    };
    make("more-1", 110, -1);
    search.add_alias("current", "things");
    let worker = following(&pipeline).set("lookups/0/index", search.name("current,more-*")).start();
    assert_eq!(remembered(&pipeline, &worker, 1), 1);

    make("next", 1, -2);
    search.move_alias("current", "things", "next");
    assert_eq!(remembered(&pipeline, &worker, 1), -2);
    assert_eq!(remembered(&pipeline, &worker, 2), Value::Null);
    make("more-2", 111, -3);
    assert_eq!(remembered(&pipeline, &worker, 111), -3);

    // Unseen, and with the very sequence numbers that it had.
    pipeline.things.proxy.go_down();
    search.delete("more-1");
    make("more-1", 110, -4);
    pipeline.things.proxy.heal();
    assert_eq!(remembered(&pipeline, &worker, 110), -4);
}

#[test]
fn a_copy_that_is_too_old_leaves_its_keys_to_the_server() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    let worker = following(&pipeline).set("lookups/0/preload/max_age", "2s").start();
    proxy.intercept(
        |request, reply| if request.body.contains("_seq_no") { Reply::html(503) } else { reply },
    );
    worker.wait_until("a failed poll", || worker.log().contains("following the index failed"));
    search.bulk("things", [json!({"k": key(110), "v": -1})]);
    worker.wait_until("an old copy", || worker.metric("inlay_preload_age_seconds", &[]) > 2.0);
    assert_eq!((value_for(&pipeline, &worker, 110), asked(&worker)), (json!(-1), 1.0));
}

#[test]
fn an_index_that_outgrows_its_copy_is_asked_and_not_read_again() {
    for on_overflow in ["fail", "live"] {
        let pipeline = Pipeline::new(1);
        let preload = json!({"follow": "50ms", "max_age": "1h", "max_size": "32KiB", "on_overflow": on_overflow});
        let inlay = pipeline.inlay().set("lookups/0/preload", preload);
        let worker = inlay.start();
        let large = json!({"k": "large", "v": 1, "more": "x"});
        let more = std::iter::repeat_n(large, 1_000).chain([json!({"k": key(110), "v": -1})]);
        pipeline.things.search.bulk("things", more);
        worker.wait_until("a warning", || worker.log().contains("does not fit in 32"));
        assert_eq!(value_for(&pipeline, &worker, 110), -1);
        let requests = pipeline.things.proxy.requests();
        assert_eq!(requests.iter().filter(|request| request.path.contains("?scroll=")).count(), 1);
        inlay.enrich(plain(1)).exits(if on_overflow == "fail" { 2 } else { 0 }).says("max_size");
    }
}

#[test]
fn a_document_that_cannot_be_read_stops_neither_the_others_nor_following() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let worker = following(&pipeline)
        .set("lookups/0/on_error", "keep")
        .set("lookups/0/outcome", "/o")
        .start();
    search.put(
        "things",
        [("odd", r#"{"k":"key-110", /**/ "v":7}"#), ("next", r#"{"k":"key-111","v":-1}"#)],
    );
    assert_eq!(remembered(&pipeline, &worker, 111), -1);
    assert_eq!(parse(&outputs_for(&pipeline, &worker, 110..111))["o"], "error");
}

#[test]
fn a_record_waits_for_a_document_that_the_copy_does_not_have_yet() {
    let pipeline = Pipeline::new(1);
    let worker = following(&pipeline).set("lookups/0/wait_for", "1m").start();
    pipeline.send_numbered(110..111);
    worker.wait_until("the record to wait", || asked(&worker) > 0.0);
    pipeline.things.search.bulk("things", [json!({"k": key(110), "v": -1})]);
    pipeline.wait_for_outputs(&worker, 1);
    assert_eq!(parse(&pipeline.output_lines())["v"], -1);
}

#[test]
fn an_index_that_cannot_be_followed_is_refused_with_the_reason() {
    let things = Things::new();
    let inlay = things.inlay().set("lookups/0/preload/follow", "1s");
    things.proxy.intercept(|request, reply| {
        if request.body.contains("_seq_no") { Fault::BadRequest.apply(reply, 0) } else { reply }
    });
    inlay.enrich("").exits(2).says("cannot search `_seq_no`").says("`refresh`");
    things.proxy.intercept(|request, reply| {
        if request.path.contains("_settings") { Reply::json(403, "{}") } else { reply }
    });
    inlay.enrich("").exits(2).says("indices:monitor/settings/get");
}

#[test]
fn a_new_field_below_a_copied_object_leaves_the_copy_in_use() {
    let pipeline =
        Pipeline::with(Things::holding(keyword(), [json!({"k": key(1), "v": {"a": 1}})]), 1, 1);
    let search = &pipeline.things.search;
    // While an index lacks the key's field, every poll reads the mappings.
    search.create("empty", json!({}));
    let worker = following(&pipeline).set("lookups/0/index", search.name("things,empty")).start();
    search.bulk("things", [json!({"k": key(2), "v": {"b": 2}})]);
    assert_eq!(remembered(&pipeline, &worker, 2), json!({"b": 2}));
    assert_eq!(loads(&worker), 1);
}

#[test]
fn an_alias_that_moves_during_every_load_leaves_its_keys_to_the_server() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    search.create("twin", keyword());
    search.bulk("twin", [json!({"k": key(1), "v": 1})]);
    search.add_alias("current", "things");
    let (url, alias) = (format!("{}/_aliases", search.url), search.name("current"));
    let indices = parking_lot::Mutex::new(["things", "twin"].map(|index| search.name(index)));
    proxy.intercept(move |request, reply| {
        if request.path.contains("?scroll=") {
            let mut indices = indices.lock();
            let [from, to] =
                indices.each_ref().map(|index| json!({"alias": alias, "index": index}));
            let actions = json!({"actions": [{"remove": from}, {"add": to}]});
            http::client().post(&url).json(&actions).send().unwrap().error_for_status().unwrap();
            indices.reverse();
        }
        reply
    });
    let worker = following(&pipeline).set("lookups/0/index", search.name("current")).start();
    assert_eq!((value_for(&pipeline, &worker, 1), loads(&worker)), (json!(1), 0));
    proxy.heal();
    assert_eq!(remembered(&pipeline, &worker, 1), 1);
}
