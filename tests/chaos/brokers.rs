//! Three brokers, and a controller apart from them, so that two can die and leave it a quorum.

use std::thread;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::metadata::{Metadata, MetadataTopic};
use rdkafka::producer::{BaseProducer, Producer};

use crate::support::relay::Relay;
use crate::support::server::{MARKER_SKIPPED, Server, free_port};
use crate::support::{wait_for, wait_until};

pub const COUNT: usize = 3;
/// Of a group's members, under either protocol.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(8);
const CONTROLLER_ID: usize = 9;

pub struct Brokers {
    /// Each one's id is its position.
    pub nodes: Vec<Server>,
    /// The workers reach each broker through one of these, and all others directly.
    pub relays: Vec<Relay>,
    controller: Server,
}

impl Brokers {
    pub fn start() -> Self {
        let controller_port = free_port();
        let common = format!(
            "controller.quorum.voters={CONTROLLER_ID}@127.0.0.1:{controller_port}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT
            offsets.topic.replication.factor=3
            transaction.state.log.replication.factor=3
            transaction.state.log.min.isr=2
            min.insync.replicas=2
            broker.heartbeat.interval.ms=500
            broker.session.timeout.ms=4000
            replica.lag.time.max.ms=6000
            log.cleaner.backoff.ms=500
            log.cleaner.dedupe.buffer.size=8388608
            group.consumer.session.timeout.ms={}\n",
            SESSION_TIMEOUT.as_millis()
        );
        let node = |id, role, port, listeners: &str, advertised: &str| {
            let own = format!(
                "node.id={id}\nprocess.roles={role}\nlisteners={listeners}\nadvertised.listeners={advertised}\n"
            );
            Server::kafka(port, controller_port, &(own + &common))
        };
        let listener = format!("CONTROLLER://127.0.0.1:{controller_port}");
        let controller = node(CONTROLLER_ID, "controller", controller_port, &listener, &listener);
        let (mut nodes, mut relays) = (Vec::new(), Vec::new());
        for id in 0..COUNT {
            let (port, relayed_port) = (free_port(), free_port());
            let (direct, relay) =
                (format!("PLAINTEXT://127.0.0.1:{port}"), Relay::new(relayed_port));
            let listeners = format!("{direct},RELAYED://127.0.0.1:{relayed_port}");
            nodes.push(node(
                id,
                "broker",
                port,
                &listeners,
                &format!("{direct},RELAYED://{}", relay.address()),
            ));
            relays.push(relay);
        }
        nodes.iter_mut().for_each(Server::wait_until_ready);
        Self { nodes, relays, controller }
    }

    pub fn list(&self) -> String {
        self.nodes.iter().map(Server::address).collect::<Vec<_>>().join(",")
    }

    pub fn relayed_list(&self) -> String {
        self.relays.iter().map(Relay::address).collect::<Vec<_>>().join(",")
    }

    pub fn leader(&self, topic: &str, partition: usize) -> usize {
        wait_for("a leader", || {
            let metadata = self.metadata()?;
            let found = metadata.topics().iter().find(|found| found.name() == topic)?;
            let id = (partition % found.partitions().len()) as i32;
            found.partitions().iter().find(|found| found.id() == id)?.leader().try_into().ok()
        })
    }

    /// The broker in charge of a group or a transactional id, whose state is in `topic`.
    pub fn coordinator(&self, topic: &str, name: &str) -> usize {
        let step = |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(i32::from(unit));
        let java_hash = name.encode_utf16().fold(0, step);
        self.leader(topic, java_hash.unsigned_abs() as usize)
    }

    pub fn wait_for_replicas_in_sync(&self, count: usize) {
        wait_until(&format!("{count} replicas in sync"), || {
            self.metadata().is_some_and(|metadata| {
                let mut partitions = metadata.topics().iter().flat_map(MetadataTopic::partitions);
                partitions.all(|partition| partition.isr().len() == count)
            })
        });
    }

    /// Asks with a new client, since one that has lived through an outage can stay cut off.
    fn metadata(&self) -> Option<Metadata> {
        let mut config = ClientConfig::new();
        let asker: BaseProducer = config.set("bootstrap.servers", self.list()).create().unwrap();
        asker.client().fetch_metadata(None, Duration::from_secs(2)).ok()
    }
}

impl Drop for Brokers {
    /// Only the segments show whether a worker, a broker or the reader broke a transaction.
    fn drop(&mut self) {
        let skipped: usize =
            self.nodes.iter().map(|node| node.log().matches(MARKER_SKIPPED).count()).sum();
        if skipped > 0 {
            println!(
                "The brokers skipped markers of transactions {skipped} times, which can break `exactly_once` (KAFKA-20734). KAFKA_VERSION=4.2.2 does not have this bug."
            );
        }
        if thread::panicking() {
            for node in self.nodes.iter_mut().chain([&mut self.controller]) {
                println!(
                    "A Kafka node's data and logs stay in {}",
                    node.keep_directory().display()
                );
            }
        }
    }
}
