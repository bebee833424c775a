//! `/status`. tests/deploy has the page, in a browser.

use serde_json::{Value, json};

use crate::fixture::{Pipeline, numbered};
use crate::support::http::{self, Reply};
use crate::support::process::Process;
use crate::support::record::Record;

fn status(worker: &Process) -> Value {
    http::client()
        .get(format!("http://{}/status", worker.address()))
        .send()
        .unwrap()
        .json()
        .unwrap()
}

#[test]
fn it_has_the_partitions_the_outcomes_and_on_request_the_most_missed_keys() {
    let pipeline = Pipeline::new(2);
    let worker =
        pipeline.inlay().set("http/show_keys", true).set("lookups/0/cache", json!({})).start();
    pipeline.send([1, 2, 101, 102, 102].map(numbered));
    let partitions =
        json!([0, 1].map(
            |partition| json!({"topic": pipeline.input.name, "partition": partition, "lag": 0, "lag_seconds": 0})
        ));
    worker.wait_until("all to be done", || {
        let status = status(&worker);
        status["records"]["output"] == 5
            && status["partitions"] == partitions
            && status["waiting"] == json!([])
    });
    let status = status(&worker);
    assert_eq!(
        (&status["state"], &status["version"]),
        (&json!("running"), &json!(env!("CARGO_PKG_VERSION")))
    );
    let lookup = &status["lookups"][0];
    assert_eq!(
        lookup["outcomes"],
        json!({"hit": 2, "miss": 3, "no_key": 0, "skipped": 0, "error": 0})
    );
    assert_eq!(
        lookup["missed_keys"],
        json!([{"key": "\"key-102\"", "at_least": 2}, {"key": "\"key-101\"", "at_least": 1}])
    );
    assert!(lookup["cache"]["misses"].as_u64() >= Some(4) && lookup["copy"].is_null());
}

#[test]
fn it_says_whether_the_worker_keeps_up_and_why_records_fail() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    let worker = pipeline.inlay().set("kafka/dead_letter", dead.name).start();
    pipeline.send(["x", r#"{"k":[]}"#, r#"{"k":[]}"#, "{}"].map(Record::new));
    let dead_letters = json!([
        {"kind": "bad_key", "count": 2, "last_minute": 2},
        {"kind": "invalid_json", "count": 1, "last_minute": 1},
    ]);
    worker.wait_until("a rate and the dead letters", || {
        let status = status(&worker);
        status["pace"] == "keeping_up"
            && status["records_per_second"].as_f64() > Some(0.0)
            && status["dead_letters"] == dead_letters
    });
    pipeline.things.proxy.intercept(|_, _| Reply::html(503));
    pipeline.send([numbered(1)]);
    worker.wait_until("a stall", || status(&worker)["pace"] == "stalled");
    let status = status(&worker);
    assert_eq!((&status["records_per_second"], &status["lag"]), (&json!(0.0), &json!(1)));
    assert!(status["lag_seconds"].as_u64() >= Some(10));
}

#[test]
fn it_says_what_the_worker_waits_for_and_by_default_shows_no_key() {
    let pipeline = Pipeline::new(1);
    let worker = pipeline.inlay().start();
    pipeline.things.proxy.intercept(|_, _| Reply::html(503));
    pipeline.send([numbered(101)]);
    let is_waiting = || {
        status(&worker)["waiting"].to_string().contains("the search cluster, in the lookup thing")
    };
    worker.wait_until("a wait", is_waiting);
    pipeline.things.proxy.intercept(|_, reply| reply);
    pipeline.wait_for_outputs(&worker, 1);
    worker.wait_until("its end", || !is_waiting());
    assert!(!status(&worker).to_string().contains("key-101"));
}

#[test]
fn the_hash_changes_with_the_job_and_not_with_a_secret_or_the_workers_name() {
    let pipeline = Pipeline::new(1);
    let hash = |key: &str, value: &str| {
        status(&pipeline.inlay().set(key, value).start())["config_hash"].clone()
    };
    assert_eq!(hash("kafka/instance", "a"), hash("elasticsearch/bearer_token", "hunter2"));
    assert_ne!(hash("kafka/instance", "a"), hash("lookups/0/on_miss", "drop"));
    let writing_with = |password: &str| {
        let cluster =
            json!({"brokers": pipeline.kafka.brokers, "properties": {"sasl.password": password}});
        status(&pipeline.inlay().set("kafka/output_cluster", cluster).start())["config_hash"]
            .clone()
    };
    assert_eq!(writing_with("one"), writing_with("another"));
}
