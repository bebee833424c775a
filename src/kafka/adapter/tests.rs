//! Against librdkafka's mock cluster, for refusals that a real broker cannot be made to give.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::json;

use super::RdKafka;
use crate::config::{Delivery, Output, Problems};
use crate::kafka::output::WriteError;
use crate::kafka::seam::{Environment, Event, ProducedRecord};
use crate::kafka::settings::Settings;

fn environment(brokers: &str, protocol: &str) -> RdKafka {
    let mut config = json!({"brokers": brokers, "group": "g", "input": "in", "output": "out"});
    config["consumer"] = json!({"group.protocol": protocol});
    let config = serde_json::from_value(config).unwrap();
    let settings = Settings::new(config, &Output::default(), false, &mut Problems::default());
    RdKafka::new(&settings.unwrap(), &tokio::runtime::Handle::current())
}

#[tokio::test]
async fn a_consumer_that_gives_up_on_the_offsets_of_new_partitions_says_that_it_is_stuck() {
    for protocol in ["classic", "consumer"] {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("in", 1, 1).unwrap();
        let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_COORDINATOR;
        cluster.request_errors(RDKafkaApiKey::OffsetFetch, &[refusal; 20]);
        let environment = environment(&cluster.bootstrap_servers(), protocol);
        let consumer = environment.member(Delivery::AtLeastOnce).unwrap();
        consumer.subscribe(&["in".to_owned()]).unwrap();

        let mut is_stuck = false;
        let deadline = Instant::now() + Duration::from_secs(60);
        while !is_stuck {
            assert!(Instant::now() < deadline, "under `{protocol}`, it does not say so");
            thread::sleep(Duration::from_millis(10));
            consumer.poll(&mut |event| {
                is_stuck |= matches!(event, Event::Stuck(_));
                ControlFlow::Continue(())
            });
        }
    }
}

#[tokio::test]
async fn a_broker_that_refuses_the_compression_stops_the_worker_with_the_fix() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("out", 1, 1).unwrap();
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
    cluster.request_errors(RDKafkaApiKey::Produce, &[refusal]);
    let environment = environment(&cluster.bootstrap_servers(), "classic");
    let mut producer = environment.producer(Delivery::AtLeastOnce, 1000).unwrap();

    let record = ProducedRecord {
        topic: "out",
        partition: None,
        timestamp: None,
        key: None,
        value: Some(b"x"),
        headers: None,
    };
    producer.send(record, Arc::new(AtomicUsize::new(1))).unwrap();
    let failure = (0..6000).find_map(|_| {
        thread::sleep(Duration::from_millis(10));
        producer.check_deliveries().err()
    });
    let WriteError::Stop(error) = WriteError::of(failure.unwrap(), "id", false) else {
        panic!("the worker goes on")
    };
    assert!(error.to_string().contains("kafka.producer.compression.type"), "{error}");
}
