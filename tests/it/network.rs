//! A broker behind a line that is slow, dead or deceitful.

use std::time::Duration;

use jiff::Timestamp;
use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{Pipeline, Things, parse};
use crate::group::Bystander;
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::relay::Relay;
use crate::support::server::{Server, free_port};

/// The test's own clients reach the broker directly, and the worker through the relay.
struct Line {
    pipeline: Pipeline,
    relay: Relay,
    _broker: Server,
}

impl Line {
    fn new() -> Self {
        let (port, relayed_port, controller_port) = (free_port(), free_port(), free_port());
        let relay = Relay::new(relayed_port);
        let properties = format!(
            "listeners=PLAINTEXT://127.0.0.1:{port},RELAYED://127.0.0.1:{relayed_port},CONTROLLER://127.0.0.1:{controller_port}
            advertised.listeners=PLAINTEXT://127.0.0.1:{port},RELAYED://{}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT\n",
            relay.address()
        );
        let mut broker = Server::kafka(port, controller_port, &properties);
        broker.wait_until_ready();
        Self {
            pipeline: Pipeline::on(Kafka::new(&broker.address()), Things::new(), 2, 1),
            relay,
            _broker: broker,
        }
    }

    fn inlay(&self) -> Inlay {
        self.pipeline.inlay().set("kafka/brokers", self.relay.address())
    }
}

#[test]
fn a_worker_finds_its_brokers_again_after_being_told_that_there_are_none() {
    let line = Line::new();
    let pipeline = &line.pipeline;
    let worker = (line.inlay())
        .set("kafka/consumer/topic.metadata.refresh.interval.ms", 500)
        // librdkafka's own way back depends on a race, which it wins with a single broker.
        .set("kafka/consumer/metadata.recovery.strategy", "none")
        .start();
    pipeline.send_numbered(0..3);
    worker.wait_until("a commit", || pipeline.committed() == 3);

    // Not every request for metadata is one that the client takes its brokers from.
    worker.wait_until("the list to be taken in", || {
        line.relay.empty_the_next_broker_list();
        std::thread::sleep(Duration::from_secs(2));
        worker.log().contains("starting again from kafka.brokers")
    });
    pipeline.send_numbered(3..6);
    worker.wait_until("another commit", || pipeline.committed() == 6);
    worker.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(6);
}

#[test]
fn a_worker_starts_and_delivers_with_a_round_trip_of_a_second() {
    let line = Line::new();
    line.relay.set_round_trip(Duration::from_secs(1));
    line.pipeline.send_numbered(0..3);
    let worker = line.inlay().set("kafka/delivery", "exactly_once").start();
    worker.wait_until("a commit", || line.pipeline.committed() == 3);
    worker.wait_until("the transaction's end", || line.pipeline.outputs().len() == 3);
    line.pipeline.assert_each_delivered_once(3);
}

#[test]
fn a_worker_that_stays_outside_its_group_says_so_and_makes_a_new_consumer() {
    let line = Line::new();
    let pipeline = &line.pipeline;
    let consumer = json!({"session.timeout.ms": 2000, "heartbeat.interval.ms": 300});
    let worker = line.inlay().set("kafka/consumer", consumer).start();
    pipeline.send_numbered(0..3);
    worker.wait_until("a commit", || pipeline.committed() == 3);

    line.relay.drop_one_in(1);
    worker.wait_until("a new consumer", || worker.log().contains("restarts its consumer"));
    line.relay.heal();
    pipeline.send_numbered(3..6);
    worker.wait_until("another commit", || pipeline.committed() == 6);
    worker.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(6);
}

#[test]
fn a_worker_that_is_refused_its_offsets_makes_new_consumers_slowly_until_it_gets_them() {
    let line = Line::new();
    let pipeline = &line.pipeline;
    let worker = line.inlay().set("log/format", "json").start();
    pipeline.send_numbered(0..3);
    worker.wait_until("a commit", || pipeline.committed() == 3);
    let bystander = Bystander::join(pipeline, &[]);
    worker.wait_until("a partition for the other member", || bystander.partitions() == 1);

    line.relay.refuse_offsets();
    bystander.leave();
    let restarts = || -> Vec<Timestamp> {
        let log = worker.log();
        let lines = log.lines().filter(|line| line.contains("its new partitions' offsets"));
        lines.map(|line| parse(line)["timestamp"].as_str().unwrap().parse().unwrap()).collect()
    };
    worker.wait_until("two new consumers", || restarts().len() >= 2);
    let times = restarts();
    assert!(times[1] >= times[0] + Duration::from_secs(10), "the group rebalances at {times:?}");

    line.relay.heal();
    pipeline.send_numbered(3..6);
    worker.wait_until("another commit", || pipeline.committed() == 6);
    worker.stop(SIGTERM).exits(0).never_says("ERROR");
    pipeline.assert_each_delivered_once(6);
}

#[test]
fn a_busy_worker_hands_a_partition_over_although_commits_take_longer_than_their_interval() {
    let line = Line::new();
    let worker = line.inlay().set("kafka/consumer/auto.commit.interval.ms", 50).start();
    line.pipeline.while_sending(|| {
        worker.wait_for_more_output();
        line.relay.set_round_trip(Duration::from_millis(400));
        let bystander = Bystander::join(&line.pipeline, &[]);
        worker.wait_until("a partition for the other member", || bystander.partitions() == 1);
    });
    assert!(!worker.log().contains("lost=true"));
}
