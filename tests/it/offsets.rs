//! No committed offset is ahead of the output, or moves back over finished records.

use std::collections::BTreeSet;

use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};
use serde_json::json;

use crate::fixture::{Pipeline, assert_all_below, numbered};
use crate::group::Hang;
use crate::support::wait_until;

const DELIVERIES: [&str; 2] = ["at_least_once", "exactly_once"];

#[test]
fn an_offset_past_the_end_is_moved_back_before_a_crash_can_lose_records() {
    for (delivery, at_first) in
        [("at_least_once", 300), ("exactly_once", 300), ("at_least_once", 0)]
    {
        let pipeline = Pipeline::new(1);
        pipeline.send_numbered(0..at_first);
        pipeline.kafka.commit("group", &pipeline.input, 1000);
        // A static member takes its own place again at once.
        let inlay = pipeline
            .inlay()
            .set("kafka/delivery", delivery)
            .set("kafka/consumer/group.instance.id", "only");
        let worker = inlay.start();
        worker.wait_until("the offset to move back", || pipeline.committed() == at_first);
        worker.stop(SIGKILL).says("past the end");

        pipeline.send_numbered(at_first..1200);
        inlay.run_to_end().exits(0);
        wait_until("the last transaction", || pipeline.outputs().len() >= 1200);
        pipeline.assert_each_delivered_once(1200);
    }
}

#[test]
fn exit_at_end_does_not_take_an_offset_past_the_end_for_done() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..300);
    pipeline.kafka.commit("group", &pipeline.input, 1000);
    pipeline.inlay().run_to_end().exits(0);
    pipeline.assert_each_delivered_once(300);
    assert_eq!(pipeline.committed(), 300);
}

#[test]
fn an_input_that_was_made_again_is_read_from_its_start() {
    for delivery in DELIVERIES {
        let pipeline = Pipeline::new(1);
        let worker = pipeline.inlay().set("kafka/delivery", delivery).start();
        pipeline.send_numbered(0..1000);
        worker.wait_until("a commit", || pipeline.committed() == 1000);

        worker.signal(SIGSTOP);
        pipeline.kafka.delete(&pipeline.input);
        let input = pipeline.kafka.create("input", 1);
        pipeline.kafka.producer(&[]).send(&input, (1000..4000).map(numbered));
        worker.signal(SIGCONT);
        let distinct = || {
            let mut delivered = pipeline.delivered();
            delivered.dedup();
            delivered
        };
        worker.wait_until("every record", || distinct().len() == 4000);
        assert_all_below(4000, &distinct());
    }
}

#[test]
fn an_input_that_was_made_again_while_no_worker_ran_is_read_from_its_start() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..10);
    pipeline.inlay().run_to_end().exits(0);
    pipeline.kafka.delete(&pipeline.input);
    let input = pipeline.kafka.create("input", 1);
    pipeline.kafka.producer(&[]).send(&input, (10..40).map(numbered));
    pipeline.inlay().run_to_end().exits(0);
    pipeline.assert_each_delivered_once(40);
}

/// A worker's last commit can arrive after the topic was created again, and the worker then crash.
#[test]
fn an_offset_that_was_committed_for_an_earlier_topic_skips_nothing() {
    for (delivery, count) in [("at_least_once", 40), ("exactly_once", 40), ("at_least_once", 10)] {
        let pipeline = Pipeline::new(1);
        let kafka = &pipeline.kafka;
        let inlay = pipeline.inlay().set("kafka/delivery", delivery);
        let worker = inlay.start();
        pipeline.send_numbered(0..10);
        worker.wait_until("a commit that names the topic", || {
            pipeline.committed() == 10
                && !kafka.offset_metadata("group", &pipeline.input).is_empty()
        });
        worker.stop(SIGTERM).exits(0);
        let metadata = kafka.offset_metadata("group", &pipeline.input);

        kafka.delete(&pipeline.input);
        let input = kafka.create("input", 1);
        kafka.producer(&[]).send(&input, (10..10 + count).map(numbered));
        kafka.commit_with_metadata("group", &input, 10, &metadata);
        let worker = inlay.start();
        let distinct = || BTreeSet::from_iter(pipeline.delivered());
        worker.wait_until("every record", || distinct() == (0..10 + count).collect());
    }
}

/// MirrorMaker copies offsets with their metadata, to topics that have other ids.
#[test]
fn an_offset_that_was_copied_from_another_cluster_is_trusted() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..20);
    pipeline.kafka.commit_with_metadata("group", &pipeline.input, 10, "inlay:another:1:2");
    pipeline.inlay().run_to_end().exits(0);
    assert_eq!(pipeline.delivered(), Vec::from_iter(10..20));
}

#[test]
fn an_input_goes_on_when_another_is_deleted_and_the_producer_is_replaced() {
    let pipeline = Pipeline::new(1);
    let other = pipeline.kafka.create("other", 1);
    let worker = pipeline.inlay().set("kafka/input", [&*pipeline.input.name, &other.name]).start();
    pipeline.send_numbered(0..10);
    pipeline.wait_for_outputs(&worker, 10);
    pipeline.kafka.delete(&other);
    pipeline.kafka.configure(&pipeline.output, "max.message.bytes", "5000");
    worker.wait_until("a new producer", || worker.log().contains("the topics have changed"));
    pipeline.send_numbered(10..20);
    pipeline.wait_for_outputs(&worker, 20);
    pipeline.assert_each_delivered_once(20);
}

#[test]
fn exit_at_end_ends_and_says_so_when_records_of_two_topics_are_deleted_under_it() {
    let pipeline = Pipeline::new(1);
    let other = pipeline.kafka.create("other", 1);
    pipeline.send_numbered(0..500);
    pipeline.kafka.producer(&[]).send(&other, (500..1000).map(numbered));
    let hang = Hang::of_searches(&pipeline);
    let inlay = pipeline.inlay().set("kafka/input", [&*pipeline.input.name, &other.name]);
    let worker = inlay.set("limits/in_flight", "10KiB").spawn(&["run", "--exit-at-end"]);
    worker.wait_until("a pause", || worker.log().contains("partitions paused"));
    for topic in [&pipeline.input, &other] {
        pipeline.kafka.delete_before(topic, 500);
    }
    drop(hang);

    let log = worker.finish().exits(0).stderr.clone();
    let expired = log
        .split("expired=")
        .skip(1)
        .map(|rest| rest.split(char::is_whitespace).next().unwrap().parse::<usize>().unwrap());
    assert_eq!(expired.sum::<usize>() + pipeline.output_count(), 1000);
}

#[test]
fn a_deleted_input_is_logged() {
    let pipeline = Pipeline::new(1);
    let worker = pipeline.inlay().start();
    pipeline.kafka.delete(&pipeline.input);
    worker.wait_until("a log line", || worker.log().contains("an input topic no longer exists"));
}

/// The backfill notes the end, and cannot finish while a record of another partition waits.
#[test]
fn exit_at_end_never_commits_less_than_another_worker_has() {
    let pipeline = Pipeline::new(2);
    let inlay = |instance: &str| {
        let inlay =
            pipeline.inlay().set("kafka/delivery", "exactly_once").set("kafka/instance", instance);
        inlay.set("lookups/0/wait_for", "1h")
    };
    let committed = || pipeline.kafka.committed_offsets("group", &pipeline.input);
    pipeline.send((0..10).map(|n| numbered(n).on(0)).chain([numbered(100).on(1)]));
    let frozen = inlay("backfill").spawn(&["run", "--exit-at-end"]);
    frozen.wait_until("its first commit", || committed() == [10, 0]);

    // The other worker needs no document, and takes the first partition past the noted end.
    let other = inlay("other").set("kafka/consumer", json!({"heartbeat.interval.ms": 300})).start();
    other.wait_until("a partition", || other.log().contains("partitions assigned"));
    pipeline.send((10..20).map(|n| numbered(n).on(0)));
    other.wait_until("its commit", || committed() == [20, 0]);
    other.stop(SIGTERM).exits(0);

    frozen.wait_until("the partition's return", || {
        frozen.log().matches("partitions assigned").count() >= 2
    });
    for _ in 0..20 {
        assert_eq!(committed(), [20, 0]);
    }
    pipeline.things.search.bulk("things", [json!({"k": "key-100", "v": 100})]);
    frozen.finish().exits(0);
    assert_eq!(committed(), [20, 1]);
}

#[test]
fn a_partition_that_retention_has_emptied_gets_a_commit() {
    for had_offset in [false, true] {
        let pipeline = Pipeline::new(1);
        pipeline.send_numbered(0..10);
        if had_offset {
            pipeline.kafka.commit("group", &pipeline.input, 3);
        }
        pipeline.kafka.delete_before(&pipeline.input, 10);
        let worker = pipeline.inlay().start();
        worker.wait_until("a commit", || pipeline.committed() == 10);
    }
}
