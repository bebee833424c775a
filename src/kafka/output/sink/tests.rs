use std::task::Waker;

use rdkafka::ClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::json;

use super::*;
use crate::config::{Output, Problems};
use crate::kafka::dead_letter::Origin;
use crate::kafka::input::Record;
use crate::kafka::partitions::{Partition, Position};

fn topic(partitions: i32) -> Topic {
    Topic { name: "out".into(), partitions, max_message_bytes: 1000, ..Topic::default() }
}

fn connect(brokers: &str, delivery: Delivery) -> Sink {
    let config = json!({"brokers": brokers, "group": "g", "input": "in", "output": "out"});
    let config = serde_json::from_value(config).unwrap();
    let settings = Settings::new(config, &Output::default(), false, &mut Problems::default());
    let connector =
        Connector { settings: settings.unwrap().into(), delivery, waker: Waker::noop().clone() };
    let Ok(sink) = Sink::connect(&connector, &[("out".into(), topic(1))].into()) else {
        panic!("no producer")
    };
    sink
}

/// Sends a record from the second input partition.
fn produce(sink: &mut Sink, topic: &Topic, receipt: &mut Receipt) -> Result<(), WriteError> {
    let record = Record {
        position: Position { partition: Partition { topic: 0, number: 1 }, offset: 0 },
        origin: Origin { topic: "in", partition: 1, offset: 0, timestamp: None },
        key: None,
        value: Some(b"x"),
        headers: None,
    };
    let outgoing = Outgoing {
        topic,
        route: None,
        by_route: None,
        record: &record,
        key: None,
        value: record.value,
        replacing: &[],
        added: Vec::new(),
        stale: [None; 2],
        timestamp: None,
        keeps_partition: true,
        rejected_as: None,
        size: 1,
    };
    sink.produce(&outgoing, 0, receipt)
}

#[test]
fn a_broker_that_refuses_the_compression_stops_the_worker_with_the_fix() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("out", 1, 1).unwrap();
    let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
    cluster.request_errors(RDKafkaApiKey::Produce, &[refusal]);
    let mut sink = connect(&cluster.bootstrap_servers(), Delivery::AtLeastOnce);

    assert!(produce(&mut sink, &topic(1), &mut Receipt::new(Instant::now())).is_ok());
    sink.producer.context().wait_for_cause(Duration::from_secs(60));
    let Err(WriteError::Stop(error)) = sink.check_deliveries(None) else {
        panic!("the worker goes on")
    };
    assert!(error.to_string().contains("kafka.producer.compression.type"), "{error}");
}

#[test]
fn the_first_copy_of_a_record_is_not_committed_if_the_second_cannot_be_sent() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("out", 1, 1).unwrap();
    let mut sink = connect(&cluster.bootstrap_servers(), Delivery::ExactlyOnce);
    let mut receipt = Receipt::new(Instant::now());
    assert!(sink.ensure_transaction().is_ok());
    assert!(produce(&mut sink, &topic(1), &mut receipt).is_ok());
    sink.producer.flush(Duration::from_secs(60)).unwrap();
    // By now the producer knows that there is no second partition, and says so at once.
    assert!(produce(&mut sink, &topic(2), &mut receipt).is_err());

    let consumer: BaseConsumer = ClientConfig::new().set("group.id", "g").create().unwrap();
    let group = consumer.group_metadata().unwrap();
    assert!(sink.commit_transaction(TopicPartitionList::new(), group).is_err());
}
