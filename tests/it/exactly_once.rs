//! `kafka.delivery: exactly_once`. The fault suite covers failing brokers and frozen workers.

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::json;

use crate::fixture::{DOCUMENTS, MIB, Pipeline, numbered};
use crate::support::inlay::Inlay;
use crate::support::kafka::newest_group_protocol;
use crate::support::record::Record;
use crate::support::{wait_for, wait_until};

#[test]
fn outputs_dead_letters_unmatched_records_and_offsets_are_all_committed() {
    let pipeline = Pipeline::new(1);
    let [dead, unmatched] = ["dead", "unmatched"].map(|name| pipeline.kafka.create(name, 1));
    pipeline.send([numbered(0), Record::new("oops"), numbered(DOCUMENTS), numbered(1)]);

    let inlay = exactly_once(&pipeline)
        .set("kafka/dead_letter", &*dead.name)
        .set("kafka/unmatched", &*unmatched.name)
        .set("lookups/0/on_miss", "unmatched");
    inlay.run_to_end().exits(0);
    assert_eq!(pipeline.committed(), 4);
    for topic in [&dead, &unmatched] {
        // The record, and the marker that shows it to be part of a transaction.
        wait_until("a marker", || pipeline.kafka.end_offsets(topic) == [2]);
        assert_eq!(pipeline.kafka.read(topic).len(), 1);
    }
    assert_each_delivered_once(&pipeline, 2);
}

#[test]
fn a_worker_that_is_killed_again_and_again_repeats_nothing() {
    let pipeline = Pipeline::new(2);
    // A static member takes its own place again at once.
    let inlay = exactly_once(&pipeline).set("kafka/consumer/group.instance.id", "only");
    let sent = pipeline.while_sending(|| {
        for _ in 0..3 {
            let worker = inlay.start();
            worker.wait_for_more_output();
            worker.stop(SIGKILL);
        }
    });
    inlay.run_to_end().exits(0);
    assert_each_delivered_once(&pipeline, sent);
}

#[test]
fn a_worker_fenced_by_a_namesake_exits_and_says_so() {
    let pipeline = Pipeline::new(2);
    let inlay = exactly_once(&pipeline).set("kafka/instance", "twin");
    let sent = pipeline.while_sending(|| {
        let first = inlay.start();
        first.wait_for_more_output();
        let second = inlay.start();
        // It is the second if the rebalance makes the first start a new producer.
        let mut workers = [first, second];
        let fenced = wait_for("an exit", || {
            workers.iter().position(|worker| worker.log().contains("fenced by another"))
        });
        workers.swap(0, fenced);
        let [fenced, survivor] = workers;
        fenced.finish().exits(1).says("kafka.instance");
        survivor.wait_for_more_output();
        survivor.stop(SIGTERM).exits(0);
    });
    inlay.run_to_end().exits(0);
    assert_each_delivered_once(&pipeline, sent);
}

#[test]
fn a_worker_that_cannot_read_its_offsets_makes_a_new_consumer_and_does_not_fence_itself() {
    let pipeline = Pipeline::new(1);
    let kafka = &pipeline.kafka;
    let worker = exactly_once(&pipeline).start();
    pipeline.send_numbered(0..10);
    pipeline.wait_for_outputs(&worker, 10);
    let stranger =
        kafka.transactional_producer("stranger", &[("transaction.timeout.ms", "300000")]);
    stranger.while_offset_is_pending(&kafka.consumer_config("group"), &pipeline.input, || {
        // Only the broker can tell that this is too large, which costs the worker its producer.
        let mut rng = fastrand::Rng::with_seed(1);
        let noise: String = (0..MIB + MIB / 30).map(|_| rng.alphanumeric()).collect();
        let input =
            kafka.producer(&[("compression.type", "zstd"), ("message.max.bytes", "9000000")]);
        input.send(&pipeline.input, [Record::new(json!({"noise": noise}).to_string())]);
        worker.wait_until("a new consumer", || worker.log().contains("restarts its consumer"));
    });
    // It reads the record again, and has nowhere to put it.
    worker.finish().exits(1).says("too_large").never_says("fenced");
    pipeline.assert_each_delivered_once(10);
}

#[test]
fn a_rejected_record_with_nowhere_to_go_commits_those_before_it_once() {
    let pipeline = Pipeline::new(1);
    pipeline.send([numbered(0), numbered(1), Record::new("oops"), numbered(2)]);
    for _ in 0..2 {
        exactly_once(&pipeline).run_to_end().exits(1).says("kafka.dead_letter");
        assert_eq!(pipeline.committed(), 2);
        assert_each_delivered_once(&pipeline, 2);
    }
}

#[test]
fn the_newest_group_protocol_hands_partitions_over_without_a_repeat() {
    let pipeline = Pipeline::new(4);
    let inlay = |instance: &str| {
        let consumer = json!({"group.protocol": newest_group_protocol()});
        exactly_once(&pipeline).set("kafka/consumer", consumer).set("kafka/instance", instance)
    };
    let sent = pipeline.while_sending(|| {
        let first = inlay("first").start();
        first.wait_for_more_output();
        let second = inlay("second").start();
        second.wait_for_more_output();
        let assignments = || second.log().matches("partitions assigned").count();
        let before = assignments();
        first.stop(SIGTERM).exits(0);
        // A worker that is stopped within a rebalance cannot commit, and says so with its exit code.
        second.wait_until("the other's partitions", || assignments() > before);
        second.stop(SIGTERM).exits(0);
    });
    inlay("first").run_to_end().exits(0);
    assert_each_delivered_once(&pipeline, sent);
}

fn exactly_once(pipeline: &Pipeline) -> Inlay {
    pipeline.inlay().set("kafka/delivery", "exactly_once")
}

/// The broker shows a transaction's records a moment after it has answered the commit.
fn assert_each_delivered_once(pipeline: &Pipeline, count: usize) {
    wait_until("the last transaction", || pipeline.outputs().len() >= count);
    pipeline.assert_each_delivered_once(count);
}
