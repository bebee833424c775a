//! A search cluster that loses a node, an index or its patience while the worker runs.

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{Pipeline, Things, enriched, k_mapped_as, key, lines, numbered, plain};
use crate::support::proxy::Proxy;
use crate::support::server::free_port;

#[test]
fn a_node_that_refuses_connections_is_passed_over() {
    let things = Things::new();
    let urls = [format!("http://127.0.0.1:{}", free_port()), things.proxy.url()];
    let inlay = things.inlay().set("elasticsearch/url", urls.to_vec());
    inlay
        .enrich(lines([plain(1)]))
        .exits(0)
        .prints(&lines([enriched(1)]))
        .says("skipped for a while");
}

#[test]
fn a_failing_node_is_sidelined_and_tried_again() {
    let pipeline = Pipeline::new(1);
    let other = Proxy::new(&pipeline.things.search.url);
    let urls = vec![pipeline.things.proxy.url(), other.url()];
    let worker = pipeline.inlay().set("elasticsearch/url", urls).start();
    let sent = pipeline.while_sending(|| {
        other.go_down();
        worker.wait_until("the node is sidelined", || worker.log().contains("skipped for a while"));
        let requests = || pipeline.things.proxy.requests().len();
        let (failed, served) = (other.spoiled(), requests());
        worker.wait_until("more searches", || requests() >= served + 40);
        assert!(other.spoiled() < failed + 10, "the failing node still gets its turn");
        other.heal();
        worker.wait_until("the node is back", || worker.log().contains("search node is back"));
    });
    pipeline.wait_for_outputs(&worker, sent);
    worker.stop(SIGTERM).exits(0).never_says("waiting for the search cluster");
    pipeline.assert_each_delivered_once(sent);
}

#[test]
fn after_give_up_after_records_are_unavailable_until_the_cluster_answers() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    let inlay = pipeline.inlay().set("kafka/dead_letter", &*dead.name);
    let worker = inlay.set("elasticsearch/give_up_after", "1s").start();
    pipeline.things.proxy.go_down();
    pipeline.send([5, 6].map(numbered));
    worker.wait_until("dead letters", || pipeline.committed() == 2);
    let letters = pipeline.kafka.read(&dead);
    let kinds: Vec<_> = letters.iter().map(|letter| letter.header("inlay.error.kind")).collect();
    assert_eq!(kinds, [Some("unavailable"); 2]);

    pipeline.things.proxy.heal();
    worker.wait_until("recovery", || worker.log().contains("answers again"));
    pipeline.send_numbered(0..2);
    pipeline.wait_for_outputs(&worker, 2);
    pipeline.assert_each_delivered_once(2);
    assert_eq!(worker.metric("inlay_lookups_total", &[("outcome", "miss")]), 0.0);
}

#[test]
fn a_deleted_index_is_lag_even_with_allow_unmapped() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let worker = pipeline.inlay().set("lookups/0/allow_unmapped", true).start();
    search.delete("things");
    pipeline.send_numbered(0..2);
    worker.wait_until("a log line that says why", || worker.log().contains("does not exist"));
    worker.wait_until("lag", || worker.metric("inlay_consumer_lag", &[]) == 2.0);
    assert_eq!(pipeline.output_count(), 0);

    // Under an alias, so that the index is never seen empty.
    search.create("restored", k_mapped_as(json!({"type": "keyword"})));
    search.bulk("restored", (0..2).map(|n| json!({"k": key(n), "v": n})));
    search.add_alias("things", "restored");
    pipeline.wait_for_outputs(&worker, 2);
    pipeline.assert_each_delivered_once(2);
}

#[test]
fn an_alias_swap_is_followed_by_the_next_search() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    search.create("newer", k_mapped_as(json!({"type": "keyword"})));
    search.bulk("newer", [json!({"k": key(1), "v": "newer"})]);
    search.add_alias("current", "things");
    let worker = pipeline.inlay().set("lookups/0/index", search.name("current")).start();
    pipeline.send([numbered(1)]);
    pipeline.wait_for_outputs(&worker, 1);

    search.move_alias("current", "things", "newer");
    search.delete("things");
    pipeline.send([numbered(1)]);
    pipeline.wait_for_outputs(&worker, 2);
    let newer = json!({"n": 1, "k": key(1), "v": "newer"}).to_string();
    assert_eq!(pipeline.output_lines(), lines([enriched(1), newer]));
}
