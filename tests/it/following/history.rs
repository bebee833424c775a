//! Changes that leave the count and the sum of the sequence numbers as they were.

use serde_json::{Value, json};

use super::{following, keyword, loads, remembered, repairs};
use crate::fixture::{Pipeline, Things, key};
use crate::support::http::Reply;
use crate::support::process::Process;

/// The alias `view` shows the sequence numbers 0 and 3. The others, 1 and 2, have the same sum.
fn following_a_filtered_alias() -> (Pipeline, Process) {
    let documents = (0..4).map(|n| json!({"k": key(n), "v": n}));
    let pipeline = Pipeline::with(Things::holding(keyword(), documents), 1, 1);
    let Things { search, proxy } = &pipeline.things;
    search.filter_alias("view", "things", json!({"terms": {"v": [0, 3]}}));
    // The worker is never told of the filter, and so meets a change that it has no other way to see.
    proxy.intercept(|request, reply| {
        if request.path.contains("_search_shards") { Reply::json(200, "{}") } else { reply }
    });
    let worker = following(&pipeline).set("lookups/0/index", search.name("view")).start();
    (pipeline, worker)
}

#[test]
fn the_audit_repairs_a_difference_that_nothing_else_shows() {
    let (pipeline, worker) = following_a_filtered_alias();
    let values = || [0, 1, 2, 3].map(|n| remembered(&pipeline, &worker, n));
    assert_eq!(json!(values()), json!([0, null, null, 3]));
    assert_eq!(repairs(&worker), 0.0);
    pipeline.things.search.filter_alias("view", "things", json!({"terms": {"v": [1, 2]}}));
    worker.wait_until("the repairs", || repairs(&worker) > 0.0);
    assert_eq!(json!(values()), json!([null, 1, 2, null]));
    assert_eq!((repairs(&worker), loads(&worker)), (4.0, 1));
}

#[test]
fn a_new_primary_that_reuses_the_number_of_a_lost_write_is_noticed() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    let worker = following(&pipeline).start();
    // A restore loses writes as a failed primary does, if the worker sees nothing else of it.
    search.undo("things", || {
        search.put("things", [("lost", json!({"k": key(110), "v": -1}))]);
        assert_eq!(remembered(&pipeline, &worker, 110), -1);
        proxy.go_down();
    });
    search.put("things", [("next", json!({"k": key(111), "v": -2}))]);
    proxy.intercept(|_, mut reply| {
        if reply.body.contains("index.verified_before_close") {
            return Reply::html(503);
        }
        reply.body = reply.body.replace("index.history.uuid", "hidden");
        reply
    });
    assert_eq!([110, 111].map(|n| remembered(&pipeline, &worker, n)), [Value::Null, json!(-2)]);
    assert_eq!((repairs(&worker), loads(&worker)), (0.0, 1));
}

#[test]
fn a_restore_is_noticed_even_if_the_index_was_never_seen_closed() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    search.put("things", [("changing", json!({"k": key(110), "v": -1}))]);
    let worker = following(&pipeline).start();
    search.undo("things", || {
        search.put("things", [("changing", json!({"k": key(110), "v": -2}))]);
        assert_eq!(remembered(&pipeline, &worker, 110), -2);
        proxy.go_down();
    });
    proxy.heal();
    assert_eq!((remembered(&pipeline, &worker, 110), loads(&worker)), (json!(-1), 2));
}

#[test]
fn an_index_that_was_closed_is_loaded_anew() {
    let pipeline = Pipeline::new(1);
    let worker = following(&pipeline).start();
    pipeline.things.search.close("things");
    worker.wait_until("a failed poll", || worker.log().contains("is closed"));
    pipeline.things.search.open("things");
    assert_eq!((remembered(&pipeline, &worker, 1), loads(&worker)), (json!(1), 2));
}

#[test]
fn an_alias_whose_filter_cannot_be_followed_or_read_is_refused() {
    let things = Things::new();
    let Things { search, proxy } = &things;
    let enrich = |index| {
        let inlay = things.inlay().set("lookups/0/preload/follow", "1s");
        inlay.set("lookups/0/index", search.name(index)).enrich("")
    };
    search.filter_alias("view", "things", json!({"range": {"at": {"gte": "now-1d"}}}));
    enrich("view").exits(2).says("its alias filters by `now`");
    proxy.intercept(|request, reply| {
        if request.path.contains("_search_shards") { Reply::json(403, "{}") } else { reply }
    });
    enrich("view").exits(2).says("indices:admin/shards/search_shards");
    enrich("thing*").exits(0);
}
