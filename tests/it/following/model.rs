//! Random writes and faults, after which the copy has to answer as the server does.

use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use nix::sys::signal::Signal::SIGKILL;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{asked, loads, outputs_for, repairs, wait_for_a_whole_poll};
use crate::fixture::{Pipeline, Things, key, lines, numbered, parse, plain};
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
const PAST: i64 = 1_000_000_000_000;
const FUTURE: i64 = 8_000_000_000_000;

/// Writes at random. Each version of a document has its own `v`.
struct Writer {
    url: String,
    rng: Rng,
    written: usize,
    /// When some documents come into force and others expire, in milliseconds since 1970.
    turn: i64,
}

impl Writer {
    /// Makes the index, and fills it.
    fn of_new(search: &Search, index: &str, settings: Value, seed: u64) -> Self {
        let fields = json!({
            "k": {"type": "keyword"},
            "v": {"type": "long"},
            "active": {"type": "boolean"},
            "side": {"type": "keyword"},
            "from": {"type": "date"},
            "until": {"type": "date"},
        });
        search.create(index, json!({"mappings": {"properties": fields}, "settings": settings}));
        let url = format!("{}/{}", search.url, search.name(index));
        let mut writer = Self { url, rng: Rng::with_seed(seed), written: 0, turn: PAST };
        writer.send(&Vec::from_iter((0..STEADY).flat_map(|n| steady(n, 0))), true);
        writer.write(WRITES, true);
        writer
    }

    fn write(&mut self, count: usize, refresh: bool) {
        let mut actions = Vec::new();
        for _ in 0..count {
            self.written += 1;
            // One id under several routing values lies in several shards.
            let place = json!({"_id": self.rng.u8(..150).to_string(), "routing": self.rng.u8(..3).to_string()});
            let moving = json!({
                "k": key(self.rng.usize(STEADY..KEYS)),
                "v": self.written,
                "active": self.rng.u8(..5) > 0,
                "side": self.rng.choice(["a", "b"]),
                "from": self.rng.choice([PAST, PAST, self.turn, FUTURE]),
                "until": self.rng.choice([None, Some(PAST), Some(self.turn), Some(FUTURE)]),
            });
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
        json!({"k": key(n), "v": version, "active": true, "side": ["a", "b"], "from": PAST}),
    ]
}

struct Model {
    pipeline: Pipeline,
    worker: Process,
    writer: Arc<Mutex<Writer>>,
}

impl Model {
    /// Follows the index `things`, through the alias `view`.
    fn start(search: Search, mut writer: Writer) -> Self {
        writer.url = format!("{}/{}", search.url, search.name("things"));
        search.add_alias("view", "things");
        let pipeline = Pipeline::with(Things { proxy: Proxy::new(&search.url), search }, 1, 1);
        let preload = json!({"follow": "20ms", "max_age": "1h"});
        let worker = Self::job(&pipeline).set("lookups/0/preload", preload).start();
        Self { pipeline, worker, writer: Arc::new(writer.into()) }
    }

    fn job(pipeline: &Pipeline) -> Inlay {
        let filter = json!([
            {"term": {"active": true}},
            {"range": {"from": {"lte": "now"}}},
            {"bool": {"must_not": {"range": {"until": {"lte": "now"}}}}},
        ]);
        pipeline
            .inlay()
            .set("lookups/0/index", pipeline.things.search.name("view"))
            .set("lookups/0/filter", filter)
            .set("lookups/0/hits", "all")
            .set("lookups/0/sort", "v:desc")
    }

    fn changes(&self, change: &str) -> f64 {
        self.worker.metric("inlay_preload_changes_total", &[("change", change)])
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

    /// The copy has been loaded so many times, and the polls alone have kept it equal.
    fn assert_copy_equals_index(&self, expected_loads: usize) {
        let Self { pipeline, worker, .. } = self;
        // The lock waits for a write that is under way.
        drop(self.writer.lock());
        pipeline.things.search.refresh("things");
        wait_for_a_whole_poll(worker);
        let asked_before = asked(worker);
        let live = Self::job(pipeline)
            .set("elasticsearch/fold", false)
            .enrich(lines((0..KEYS).map(plain)));
        assert_eq!(outputs_for(pipeline, worker, 0..KEYS), live.exits(0).stdout);
        assert_eq!(asked(worker), if expected_loads == 1 { 0.0 } else { asked_before });
        assert_eq!((loads(worker), repairs(worker)), (expected_loads, 0.0));
    }
}

fn check_changes_without_a_write(search: Search, seed: u64) {
    let writer = Writer::of_new(&search, "things", json!({"number_of_shards": 3}), seed);
    let model = Model::start(search, writer);
    let search = &model.pipeline.things.search;

    let turn = Timestamp::now().as_millisecond() + 1_500;
    model.writer.lock().turn = turn;
    model.churn(150, true);
    model.worker.wait_until("the turn", || Timestamp::now().as_millisecond() > turn);
    model.assert_copy_equals_index(1);

    for (side, loads) in [("a", 2), ("b", 3)] {
        search.filter_alias("view", "things", json!({"term": {"side": side}}));
        model.assert_copy_equals_index(loads);
    }

    search.undo("things", || {
        model.churn(50, true);
        model.assert_copy_equals_index(3);
    });
    model.assert_copy_equals_index(4);
    model.churn(100, true);
    model.assert_copy_equals_index(4);
    assert!(model.pipeline.things.proxy.spoiled() > 0);
    assert!(model.changes("stored") > 0.0 && model.changes("removed") > 0.0);
}

/// A shrink leaves documents that share a sequence number, and some that share an id.
fn check_resized(search: fn() -> Search, seed: u64) {
    for (how, shards_before, shards) in [("_shrink", 4, 1), ("_split", 1, 2)] {
        let search = search();
        let writer =
            Writer::of_new(&search, "source", json!({"number_of_shards": shards_before}), seed);
        search.resize("source", how, "things", shards);
        let model = Model::start(search, writer);
        for requests in [20, 80] {
            model.churn(requests, true);
            model.assert_copy_equals_index(1);
        }
    }
}

#[test]
fn the_copy_equals_its_index_as_time_passes_an_alias_changes_and_a_snapshot_is_restored() {
    check_changes_without_a_write(Search::from_env(), 1);
}

#[test]
fn the_copy_equals_its_index_as_time_passes_an_alias_changes_and_a_snapshot_is_restored_on_opensearch()
 {
    check_changes_without_a_write(Search::opensearch(), 2);
}

#[test]
fn the_copy_equals_a_shrunk_or_a_split_index() {
    check_resized(Search::from_env, 4);
}

#[test]
fn the_copy_equals_a_shrunk_or_a_split_index_on_opensearch() {
    check_resized(Search::opensearch, 5);
}

#[test]
fn on_two_nodes_the_copy_follows_replicas_that_refresh_apart_and_the_loss_of_one() {
    let [first, mut second] = Server::search_pair();
    let search = Search::new(&format!("http://{}", first.address()));
    let settings =
        json!({"number_of_shards": 2, "number_of_replicas": 1, "refresh_interval": "300ms"});
    let writer = Writer::of_new(&search, "things", settings, 3);
    search.wait_for_health("wait_for_status=green");
    search.refresh("things");
    let model = Model::start(search, writer);

    assert_new_documents_stay(&model);
    model.churn(300, false);
    model.assert_copy_equals_index(1);
    second.stop(SIGKILL);
    model.pipeline.things.search.wait_for_health("wait_for_nodes=1&wait_for_status=yellow");
    model.churn(100, false);
    model.assert_copy_equals_index(1);
}

/// Each new document is searchable on only one of the two nodes, which the cluster asks in turn.
fn assert_new_documents_stay(model: &Model) {
    let put = |url: String, body: Value| {
        http::client().put(url).json(&body).send().unwrap().error_for_status().unwrap();
    };
    let (search, index) = (&model.pipeline.things.search, model.writer.lock().url.clone());
    let in_turn = json!({"persistent": {"cluster.routing.use_adaptive_replica_selection": false}});
    put(format!("{}/_cluster/settings", search.url), in_turn);
    search.configure("things", json!({"refresh_interval": -1}));
    for (n, node) in ["first", "second"].repeat(4).into_iter().enumerate() {
        let document = format!("{index}/_doc/new-{n}");
        put(document.clone(), json!({"k": "new", "v": n, "active": true, "from": PAST}));
        let refresh =
            format!("{document}?realtime=false&refresh=true&preference=_only_nodes:{node}");
        http::client().get(refresh).send().unwrap().error_for_status().unwrap();
        for _ in 0..3 {
            wait_for_a_whole_poll(&model.worker);
        }
    }
    assert!(model.changes("stored") > 0.0);
    assert_eq!(model.changes("removed"), 0.0);
    search.configure("things", json!({"refresh_interval": "300ms"}));
}
