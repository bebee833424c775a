//! Transactions that end while one of their partitions has no leader.

use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use crate::fixture::{Pipeline, Things};
use crate::support::kafka::{Kafka, Topic};
use crate::support::record::Record;
use crate::support::server::{MARKER_SKIPPED, Server, free_port};
use crate::support::wait_until;

/// The newest Kafka whose coordinator waits for a partition's leader to return.
const WITHOUT_THE_BUG: &str = "4.2.2";
/// The newest Kafka that is known to have it. Try each new release here.
const WITH_THE_BUG: &str = "4.4.0";

/// Two brokers without replication. The first is the controller, and coordinates everything.
struct Cluster {
    first: Server,
    second: Server,
}

impl Cluster {
    /// The topics that `prepare` creates lie on the first broker, and later ones on both.
    fn start<T>(version: &str, prepare: impl FnOnce(Kafka) -> T) -> (Self, T) {
        let [first_port, second_port, controller_port] = std::array::from_fn(|_| free_port());
        let variables = [("KAFKA_VERSION", version)];
        let mut first = Server::kafka_with(first_port, controller_port, "", &variables);
        first.wait_until_ready();
        let prepared = prepare(Kafka::new(&first.address()));
        let properties = format!(
            "node.id=2\nprocess.roles=broker\nlisteners=PLAINTEXT://127.0.0.1:{second_port}\n"
        );
        let mut second = Server::kafka_with(second_port, controller_port, &properties, &variables);
        second.wait_until_ready();
        (Self { first, second }, prepared)
    }

    /// `action` gets the first broker.
    fn while_second_is_down(&mut self, action: impl FnOnce(&Server)) {
        self.second.stop(SIGTERM);
        action(&self.first);
        self.second.launch();
        self.second.wait_until_ready();
    }
}

/// Brokers with the bug fail this test with duplicates.
#[test]
fn a_killed_worker_repeats_nothing_although_an_output_partition_goes_offline() {
    let (mut cluster, mut pipeline) = Cluster::start(WITHOUT_THE_BUG, |kafka| {
        // The first one creates the topic that holds the state of transactions.
        kafka.transactional_producer("first", &[]);
        let pipeline = Pipeline::on(kafka, Things::new(), 2, 1);
        // Asking for offsets creates the topic that holds them.
        assert_eq!(pipeline.committed(), 0);
        pipeline
    });
    pipeline.output = pipeline.kafka.create("on-both", 2);
    let inlay = pipeline
        .inlay()
        .set("kafka/delivery", "exactly_once")
        .set("kafka/producer/transaction.timeout.ms", 10_000)
        // A static member takes its own place again at once.
        .set("kafka/consumer/group.instance.id", "only");

    let sent = pipeline.while_sending(|| {
        wait_until("a kill within a transaction", || {
            let worker = inlay.start();
            worker.wait_for_more_output();
            worker.stop(SIGKILL);
            // A commit that was under way ends by itself.
            thread::sleep(Duration::from_secs(1));
            pipeline.kafka.partitions_in_a_transaction(&pipeline.output) == 2
        });
    });
    cluster.while_second_is_down(|first| {
        wait_until("its timeout", || first.log().contains("rollback of ongoing transaction"));
    });
    inlay.run_to_end().exits(0);
    pipeline.kafka.await_transactions(&pipeline.output);
    pipeline.assert_each_delivered_once(sent);
}

/// No worker takes part. When a new Kafka fails this test, the warning in docs/delivery.md can end there.
#[test]
fn newer_brokers_show_aborted_records_and_lose_committed_ones() {
    let (mut cluster, (kafka, [aborter, committer])) = Cluster::start(WITH_THE_BUG, |kafka| {
        let writers = ["aborter", "committer"].map(|id| kafka.transactional_producer(id, &[]));
        (kafka, writers)
    });
    let topic = kafka.create("on-both", 2);
    let on_both = |value: &str| [0, 1].map(|partition| Record::new(value).on(partition));

    aborter.begin_and_send(&topic, on_both("aborted while offline"));
    committer.begin_and_send(&topic, on_both("committed while offline"));
    cluster.while_second_is_down(|_| {
        aborter.abort();
        committer.commit();
    });
    assert_eq!(kafka.partitions_in_a_transaction(&topic), 1);
    aborter.send_and_commit(&topic, on_both("committed later"));
    committer.send_and_abort(&topic, on_both("aborted later"));

    let mut partitions = committed_values(&kafka, &topic);
    partitions.sort();
    assert_eq!(partitions[0], ["aborted while offline", "committed later"]);
    assert_eq!(partitions[1], ["committed while offline", "committed later"]);
    assert_eq!(cluster.first.log().matches(MARKER_SKIPPED).count(), 2);
}

/// By partition.
fn committed_values(kafka: &Kafka, topic: &Topic) -> [Vec<String>; 2] {
    kafka.await_transactions(topic);
    let mut partitions = [Vec::new(), Vec::new()];
    for record in kafka.read(topic) {
        partitions[record.partition.unwrap() as usize].push(record.text().to_owned());
    }
    partitions
}
