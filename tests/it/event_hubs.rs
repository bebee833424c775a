//! Brokers that offer less than Kafka does today, as Azure Event Hubs is known to.

mod gateway;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{Pipeline, Things, numbered, parse};
use crate::support::inlay::Inlay;
use crate::support::kafka::{Kafka, broker_version};
use crate::support::record::Record;
use crate::support::wait_until;
use gateway::{Gateway, Limit, MAX_REQUEST_SIZE};
use gateway::{NO_SETTINGS, NO_TOPIC_IDS, NO_TRANSACTIONS, OLD_TRANSACTIONS};

/// The test's own clients reach the broker directly, and the worker through the gateway.
struct Hub {
    pipeline: Pipeline,
    gateway: Arc<Gateway>,
}

impl Hub {
    fn new(things: Things, limits: &[&[Limit]]) -> Self {
        let pipeline = Pipeline::on(Kafka::from_env(), things, 2, 2);
        Self { gateway: Gateway::new(&pipeline.kafka.brokers, limits), pipeline }
    }

    fn inlay(&self) -> Inlay {
        self.pipeline.inlay().set("kafka/brokers", self.gateway.address())
    }
}

#[test]
fn a_topic_whose_policy_cannot_be_read_is_written_as_if_it_were_compacted() {
    let hub = Hub::new(Things::new(), &[NO_SETTINGS, NO_TOPIC_IDS]);
    let pipeline = &hub.pipeline;
    pipeline.send_numbered(0..10);
    // A topic that is known to be compacted would not be sent this.
    pipeline.send([Record { key: None, ..numbered(10) }]);
    let checked = hub.inlay().execute(&["check", "--sample", "11"], "").exits(0);
    checked.says("do not tell the settings").says("no topic ids").never_says("grant");

    hub.inlay().run_to_end().exits(0).says("no topic ids").says("delivers exactly once");
    wait_until("the last transaction", || pipeline.outputs().len() >= 11);
    pipeline.assert_each_delivered_once(11);
    // Each transaction ends with a marker, which takes an offset.
    assert!(pipeline.output_count() > 11);
}

#[test]
fn without_sound_transactions_at_least_once_has_to_be_chosen() {
    for transactions in [NO_TRANSACTIONS, OLD_TRANSACTIONS] {
        let hub = Hub::new(Things::new(), &[NO_SETTINGS, NO_TOPIC_IDS, transactions]);
        hub.pipeline.send_numbered(0..10);
        let inlay = |delivery: &str| hub.inlay().set("kafka/delivery", delivery);
        hub.inlay().run_to_end().exits(2).says("may be compacted").says("`at_least_once`");
        inlay("exactly_once").execute(&["check"], "").exits(2).says("Kafka 2.5 or later");
        assert_eq!(hub.pipeline.output_count(), 0);

        inlay("at_least_once").run_to_end().exits(0);
        hub.pipeline.assert_each_delivered_once(10);
    }
}

#[test]
fn the_consumer_protocol_is_refused_at_start_by_brokers_that_lack_it() {
    const REFUSAL: &str = "kafka.consumer.group.protocol: `consumer` needs Kafka 4.0";
    let hub = Hub::new(Things::new(), &[NO_TOPIC_IDS]);
    let run = |inlay: Inlay| {
        inlay.set("kafka/consumer", json!({"group.protocol": "consumer"})).run_to_end()
    };
    run(hub.inlay()).exits(2).says(REFUSAL);

    let direct = run(hub.pipeline.inlay()).never_says("no topic ids");
    if broker_version() < [4, 0] {
        direct.exits(2).says(REFUSAL);
    } else {
        direct.exits(0);
    }
}

/// Event Hubs is known by its user. Brokers that tell no limit are taken to have the same.
#[test]
fn no_request_is_so_large_that_its_connection_is_closed() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise = String::from_iter((0..1_100_000).map(|_| rng.alphanumeric()));
    // The third is within Kafka's default limit, and the last nearly so once compressed.
    let sizes = [300_000, 1_045_000, 1_047_000, 1_100_000];
    for (limits, user) in [(NO_SETTINGS, "inlay"), (NO_TOPIC_IDS, "$ConnectionString")] {
        let mappings = json!({"dynamic": false, "properties": {"k": {"type": "long"}}});
        let documents = sizes.map(|size| json!({"k": size, "v": noise[..size]}));
        let hub = Hub::new(Things::holding(json!({"mappings": mappings}), documents), &[limits]);
        let pipeline = &hub.pipeline;
        let dead = pipeline.kafka.create("dead", 1);
        let asked = sizes.into_iter().rev().chain([sizes[0]; 9]);
        let record = |(size, n)| Record::new(json!({"k": size}).to_string()).on(n % 2);
        pipeline.send(asked.zip(0..).map(record));

        let inlay = hub.inlay().set("kafka/dead_letter", &*dead.name);
        let inlay = inlay.set("kafka/properties/sasl.username", user);
        inlay.set("kafka/delivery", "at_least_once").run_to_end().exits(0).never_says("raise");
        let largest = hub.gateway.largest_request.load(SeqCst);
        assert!((sizes[1]..=MAX_REQUEST_SIZE).contains(&largest), "{largest}");
        assert_eq!(pipeline.outputs().len(), 11);
        let mut rejected = Vec::new();
        for letter in pipeline.kafka.read(&dead) {
            assert_eq!(letter.header("inlay.error.kind"), Some("too_large"));
            rejected.push(parse(letter.text())["k"].as_u64().unwrap() as usize);
        }
        rejected.sort_unstable();
        assert_eq!(rejected, sizes[2..]);
    }
}

#[test]
fn a_write_on_a_connection_that_was_dropped_for_idleness_is_sent_again() {
    const IDLE_LIMIT: Duration = Duration::from_secs(1);
    let hub = Hub::new(Things::new(), &[NO_SETTINGS, NO_TOPIC_IDS, NO_TRANSACTIONS]);
    let pipeline = &hub.pipeline;
    let worker = hub.inlay().set("kafka/delivery", "at_least_once").start();
    *hub.gateway.idle_limit.lock() = IDLE_LIMIT;
    let mut sent = 0;
    worker.wait_until("a lost write", || {
        thread::sleep(2 * IDLE_LIMIT);
        pipeline.send_numbered(sent..sent + 5);
        sent += 5;
        worker.wait_until("a commit", || pipeline.committed() == sent);
        hub.gateway.lost_writes.load(SeqCst) > 0
    });
    worker.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(sent);
}
