//! `preload.follow`: a copy that keeps up with its index.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use nix::sys::signal::Signal::SIGKILL;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, k_mapped_as, key, lines, numbered, parse, plain};
use crate::support::fault::Fault;
use crate::support::http::{self, Reply};
use crate::support::inlay::Inlay;
use crate::support::process::Process;
use crate::support::proxy::Proxy;
use crate::support::search::Search;
use crate::support::server::Server;

/// Documents with keys below this are only ever updated. The others come, go and move.
const STEADY: usize = 10;
const KEYS: usize = 60;
const WRITES: usize = 1_500;

/// Writes at random. Each version of a document has its own `v`.
struct Writer {
    url: String,
    rng: Rng,
    written: usize,
}

impl Writer {
    fn write(&mut self, count: usize, refresh: bool) {
        let mut actions = Vec::new();
        for _ in 0..count {
            self.written += 1;
            // One id under several routing values lies in several shards.
            let place = json!({"_id": self.rng.u8(..150).to_string(), "routing": self.rng.u8(..3).to_string()});
            let moving = json!({"k": key(self.rng.usize(STEADY..KEYS)), "v": self.written, "active": self.rng.u8(..5) > 0});
            match self.rng.u8(..4) {
                0 => actions.push(json!({"delete": place})),
                1 => actions.extend(steady(self.rng.usize(..STEADY), self.written)),
                _ => actions.extend([json!({"index": place}), moving]),
            }
        }
        self.send(&actions, refresh);
    }

    fn send(&self, actions: &[Value], refresh: bool) {
        let request = http::client().post(format!("{}/_bulk?refresh={refresh}", self.url));
        let body = lines(actions.iter().map(Value::to_string));
        let reply: Value = request
            .header("content-type", "application/x-ndjson")
            .body(body)
            .send()
            .unwrap()
            .json()
            .unwrap();
        assert_eq!(reply["errors"], false, "{reply}");
    }
}

fn steady(n: usize, version: usize) -> [Value; 2] {
    [
        json!({"index": {"_id": format!("steady-{n}")}}),
        json!({"k": key(n), "v": version, "active": true}),
    ]
}

struct Model {
    pipeline: Pipeline,
    worker: Process,
    writer: Arc<Mutex<Writer>>,
}

impl Model {
    fn start(search: Search, settings: Value, seed: u64) -> Self {
        let fields =
            json!({"k": {"type": "keyword"}, "v": {"type": "long"}, "active": {"type": "boolean"}});
        search.create("things", json!({"mappings": {"properties": fields}, "settings": settings}));
        let url = format!("{}/{}", search.url, search.name("things"));
        let mut writer = Writer { url, rng: Rng::with_seed(seed), written: 0 };
        writer.send(&Vec::from_iter((0..STEADY).flat_map(|n| steady(n, 0))), true);
        // Enough for the first histogram to need a second.
        writer.write(WRITES, true);
        let pipeline = Pipeline::with(Things { proxy: Proxy::new(&search.url), search }, 1, 1);
        let preload = json!({"follow": "20ms", "max_age": "1h"});
        let worker = Self::job(&pipeline).set("lookups/0/preload", preload).start();
        Self { pipeline, worker, writer: Arc::new(writer.into()) }
    }

    fn job(pipeline: &Pipeline) -> Inlay {
        let inlay = pipeline.inlay().set("lookups/0/filter", json!({"term": {"active": true}}));
        inlay.set("lookups/0/hits", "all").set("lookups/0/sort", "v:desc")
    }

    /// Writes and fails between the worker's requests, while records look up the steady documents.
    fn churn(&self, requests: usize, refresh: bool) {
        let (Self { pipeline, worker, .. }, writer) = (self, self.writer.clone());
        let proxy = &pipeline.things.proxy;
        proxy.intercept(move |request, reply| {
            let mut writer = writer.lock();
            let (count, fault) = (writer.rng.usize(..8), writer.rng.usize(..100));
            if count > 3 {
                writer.write(count, refresh);
            }
            let faults =
                [Fault::MissingShard, Fault::TimedOut, Fault::CutOff, Fault::TooManyRequests];
            match faults.get(fault) {
                Some(fault) if reply.status == 200 && !request.items().is_empty() => {
                    fault.apply(reply, 0)
                }
                Some(_) => Reply::html(503),
                None => reply,
            }
        });
        let (first, end) = (pipeline.output_count(), proxy.requests().len() + requests);
        let mut sent = first;
        worker.wait_until("the churn", || {
            pipeline.send((0..STEADY).map(numbered));
            sent += STEADY;
            proxy.requests().len() >= end
        });
        proxy.heal();
        pipeline.wait_for_outputs(worker, sent);
        for record in &pipeline.outputs()[first..] {
            assert_eq!(
                parse(record.text())["v"].as_array().map(Vec::len),
                Some(1),
                "{}",
                record.text()
            );
        }
    }

    fn assert_copy_equals_index(&self) {
        let Self { pipeline, worker, .. } = self;
        // The lock waits for a write that is under way.
        drop(self.writer.lock());
        pipeline.things.search.refresh("things");
        wait_for_a_whole_poll(worker);
        let live = Self::job(pipeline)
            .set("elasticsearch/fold", false)
            .enrich(lines((0..KEYS).map(plain)));
        assert_eq!(outputs_for(pipeline, worker, 0..KEYS), live.exits(0).stdout);
        assert_eq!(asked(worker), 0.0);
        assert_eq!(worker.log().matches("preloaded").count(), 1);
    }
}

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

fn check_model(search: Search, seed: u64) {
    let model = Model::start(search, json!({"number_of_shards": 3}), seed);
    for _ in 0..2 {
        model.churn(150, true);
        model.assert_copy_equals_index();
    }
    let changes =
        |change| model.worker.metric("inlay_preload_changes_total", &[("change", change)]);
    assert!(
        model.pipeline.things.proxy.spoiled() > 0
            && changes("stored") > 0.0
            && changes("removed") > 0.0
    );
}

#[test]
fn through_random_writes_and_faults_the_copy_comes_to_equal_its_index() {
    check_model(Search::from_env(), 1);
}

#[test]
fn through_random_writes_and_faults_the_copy_comes_to_equal_its_index_on_opensearch() {
    check_model(Search::opensearch(), 2);
}

#[test]
fn on_two_nodes_the_copy_follows_replicas_that_refresh_apart_and_the_loss_of_one() {
    let [first, mut second] = Server::search_pair();
    let settings =
        json!({"number_of_shards": 2, "number_of_replicas": 1, "refresh_interval": "300ms"});
    let model = Model::start(Search::new(&format!("http://{}", first.address())), settings, 3);
    model.pipeline.things.search.wait_for_health("wait_for_status=green");
    model.churn(300, false);
    model.assert_copy_equals_index();
    second.stop(SIGKILL);
    model.pipeline.things.search.wait_for_health("wait_for_nodes=1&wait_for_status=yellow");
    model.churn(100, false);
    model.assert_copy_equals_index();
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
fn an_index_that_outgrows_its_copy_keeps_the_old_one_or_is_asked() {
    for (on_overflow, expected) in [("fail", Value::Null), ("live", json!(-1))] {
        let pipeline = Pipeline::new(1);
        let preload = json!({"follow": "50ms", "max_age": "1h", "max_size": "64KiB", "on_overflow": on_overflow});
        let inlay = pipeline.inlay().set("lookups/0/preload", preload);
        let worker = inlay.start();
        let large = json!({"k": "large", "v": 1, "more": "x"});
        let more = std::iter::repeat_n(large, 1_000).chain([json!({"k": key(110), "v": -1})]);
        pipeline.things.search.bulk("things", more);
        worker.wait_until("a warning", || worker.log().contains("does not fit in 64"));
        assert_eq!(value_for(&pipeline, &worker, 110), expected);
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
