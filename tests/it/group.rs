//! A worker's place in its group: it keeps it through rebalances, and writes nothing once it has lost it.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};
use rdkafka::ClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use serde_json::json;

use crate::fixture::{Pipeline, numbered};
use crate::support::wait_until;

/// Searches for the fixture's keys get no reply until this is dropped.
pub struct Hang(Arc<AtomicBool>);

impl Hang {
    pub fn of_searches(pipeline: &Pipeline) -> Self {
        let is_over = Arc::new(AtomicBool::new(false));
        let shared = is_over.clone();
        pipeline.things.proxy.intercept(move |request, reply| {
            wait_until("the end of the hang", || {
                !request.body.contains("key-") || shared.load(SeqCst)
            });
            reply
        });
        Self(is_over)
    }
}

impl Drop for Hang {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Another member of the worker's group, which commits nothing. It is never dropped, as that can block.
pub struct Bystander(ManuallyDrop<BaseConsumer<HasRebalanced>>);

#[derive(Default)]
pub struct HasRebalanced(AtomicBool);

impl ClientContext for HasRebalanced {}

impl ConsumerContext for HasRebalanced {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, _: &Rebalance<'_>) {
        self.0.store(true, SeqCst);
    }
}

impl Bystander {
    /// Returns after its first rebalance, in which others only give up the partitions that it is to get.
    pub fn join(pipeline: &Pipeline, properties: &[(&str, &str)]) -> Self {
        let mut config = pipeline.kafka.consumer_config("group");
        config.set("partition.assignment.strategy", "cooperative-sticky");
        config.set("heartbeat.interval.ms", "100");
        for (name, value) in properties {
            config.set(*name, *value);
        }
        let consumer: BaseConsumer<_> =
            config.create_with_context(HasRebalanced::default()).unwrap();
        consumer.subscribe(&[&pipeline.input.name]).unwrap();
        let bystander = Self(ManuallyDrop::new(consumer));
        wait_until("a rebalance", || {
            bystander.partitions();
            bystander.0.context().0.load(SeqCst)
        });
        bystander
    }

    pub fn partitions(&self) -> usize {
        while self.0.poll(Duration::ZERO).is_some() {}
        self.0.assignment().unwrap().count()
    }

    pub fn leave(self) {
        self.0.close_queue().unwrap();
        wait_until("the member to leave", || {
            self.0.poll(Duration::ZERO);
            self.0.closed()
        });
    }
}

#[test]
fn a_worker_keeps_its_place_when_a_partition_is_added_while_it_gives_one_up() {
    // A worker with a full window lets a revoke wait for two seconds, which a busy machine can miss.
    wait_until("a partition to be added at the right moment", || {
        let mut pipeline = Pipeline::new(2);
        let inlay = pipeline.inlay().set("limits/in_flight", "1KiB");
        let worker = inlay.set("kafka/consumer/topic.metadata.refresh.interval.ms", 50).start();
        worker.wait_until("its partitions", || worker.log().contains("partitions assigned"));
        let hang = Hang::of_searches(&pipeline);
        pipeline.send_numbered(0..50);
        worker.wait_until("a full window", || worker.metric("inlay_in_flight_bytes", &[]) > 1000.0);
        let bystander = Bystander::join(&pipeline, &[]);
        pipeline.input = pipeline.kafka.add_partition(&pipeline.input);
        worker.wait_until("a partition for the other member", || bystander.partitions() > 0);
        drop(hang);

        bystander.leave();
        worker.wait_until("every record", || pipeline.committed() == 50);
        pipeline.assert_each_delivered_once(50);
        worker
            .stop(SIGTERM)
            .exits(0)
            .never_says("lost=true")
            .stderr
            .contains("in the middle of a rebalance")
    });
}

#[test]
fn a_static_member_that_was_killed_while_giving_up_partitions_leaves_none_without_an_owner() {
    let pipeline = Pipeline::new(4);
    let predecessor = Bystander::join(&pipeline, &[("group.instance.id", "first")]);
    assert_eq!(predecessor.partitions(), 4);
    // The predecessor is not polled again, so it never asks for the round that would hand them over.
    let other = Bystander::join(&pipeline, &[]);
    assert_eq!(other.partitions(), 0);

    let worker = pipeline.inlay().set("kafka/consumer/group.instance.id", "first").start();
    worker.wait_until("an owner for each partition", || other.partitions() == 2);
    worker.wait_until("their number", || worker.metric("inlay_input_partitions", &[]) == 4.0);
}

#[test]
fn a_worker_that_wakes_from_a_freeze_writes_none_of_the_records_that_it_held() {
    for policy in ["delete", "compact"] {
        let pipeline = Pipeline::new(1);
        pipeline.kafka.configure(&pipeline.output, "cleanup.policy", policy);
        let consumer = json!({"session.timeout.ms": 3000, "heartbeat.interval.ms": 300});
        let inlay = pipeline.inlay().set("kafka/consumer", consumer);
        let sleeper = inlay.start();
        let hang = Hang::of_searches(&pipeline);
        pipeline.send_numbered(0..100);
        sleeper.wait_until("a search", || !pipeline.things.proxy.searches_for("key-0").is_empty());
        sleeper.signal(SIGSTOP);
        drop(hang);
        // On the same host, and with no name of its own.
        inlay.run_to_end().exits(0);

        sleeper.signal(SIGCONT);
        pipeline.send([numbered(100)]);
        sleeper.wait_until("the new record", || pipeline.committed() == 101);
        sleeper.stop(SIGTERM).exits(0);
        wait_until("the last transaction", || pipeline.outputs().len() >= 101);
        pipeline.assert_each_delivered_once(101);
        // Each transaction ends with a marker, which takes an offset.
        assert_eq!(pipeline.output_count() > 101, policy == "compact");
    }
}

#[test]
fn an_output_that_becomes_compacted_gets_transactions() {
    let pipeline = Pipeline::new(1);
    let worker = pipeline.inlay().start();
    pipeline.send_numbered(0..10);
    pipeline.wait_for_outputs(&worker, 10);
    pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
    worker.wait_until("the change", || worker.log().contains("delivers exactly once"));
    pipeline.send_numbered(10..20);
    worker.wait_until("a transaction", || pipeline.outputs().len() == 20);
    assert!(pipeline.output_count() > 20);
    pipeline.assert_each_delivered_once(20);
}

#[test]
fn a_rebalance_while_a_transaction_withholds_the_offsets_repeats_nothing() {
    let pipeline = Pipeline::new(2);
    let kafka = &pipeline.kafka;
    let inlay = pipeline.inlay().set("kafka/delivery", "exactly_once");
    let send = |numbers: Range<usize>| pipeline.send(numbers.map(|n| numbered(n).on(n as i32 % 2)));
    send(0..20);
    inlay.run_to_end().exits(0);

    let stranger =
        kafka.transactional_producer("stranger", &[("transaction.timeout.ms", "300000")]);
    let mut members = None;
    stranger.while_offset_is_pending(&kafka.consumer_config("group"), &pipeline.input, || {
        let worker = inlay.start();
        worker.wait_until("its partitions", || worker.log().contains("partitions assigned"));
        let bystander = Bystander::join(&pipeline, &[]);
        worker.wait_until("a revoke", || worker.log().contains("partitions revoked"));
        // Time for the consumer to give up on the offset, and to read from the start.
        std::thread::sleep(Duration::from_secs(3));
        members = Some((worker, bystander));
    });
    let (worker, bystander) = members.unwrap();
    bystander.leave();
    send(20..40);
    worker.wait_until("the new records", || pipeline.committed() == 40);
    wait_until("the last transaction", || pipeline.outputs().len() >= 40);
    pipeline.assert_each_delivered_once(40);
}
