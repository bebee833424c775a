//! Against librdkafka's mock cluster, for refusals that a real broker cannot be made to give.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::thread;
use std::time::Duration;

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::json;

use super::RdKafka;
use crate::config::{Delivery, Output, Problems};
use crate::kafka::output::WriteError;
use crate::kafka::seam::{Environment, ProducedRecord};
use crate::kafka::settings::Settings;

#[tokio::test]
async fn a_broker_that_refuses_the_compression_stops_the_worker_with_the_fix() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("out", 1, 1).unwrap();
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
    cluster.request_errors(RDKafkaApiKey::Produce, &[refusal]);
    let brokers = cluster.bootstrap_servers();
    let config = json!({"brokers": brokers, "group": "g", "input": "in", "output": "out"});
    let config = serde_json::from_value(config).unwrap();
    let settings = Settings::new(config, &Output::default(), false, &mut Problems::default());
    let environment = RdKafka::new(&settings.unwrap(), &tokio::runtime::Handle::current());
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
