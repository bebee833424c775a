//! The floor: what it costs to move records with rdkafka, without looking into them.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode::QueueFull;
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Message};
use serde_json::Value;

/// With this, the driver's executable is the floor.
pub const ARGUMENT: &str = "--floor";

/// Asking for acknowledgements after every record would raise the floor.
const RECORDS_PER_POLL: usize = 100;

// Keep these in step with src/kafka/client/settings.rs.
const CONSUMER: &[(&str, &str)] = &[
    ("auto.offset.reset", "earliest"),
    ("isolation.level", "read_committed"),
    ("auto.commit.interval.ms", "500"),
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "10000"),
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.max.bytes", "1048576"),
    ("partition.assignment.strategy", "cooperative-sticky"),
];
const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    ("linger.ms", "2"),
    // In place of inlay's `limits.in_flight`.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "65536"),
];

pub fn command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg(ARGUMENT);
    command
}

pub fn run() -> ! {
    let job: Value = serde_json::from_slice(&fs::read("job.json").unwrap()).unwrap();
    let [brokers, group, input, output] =
        ["brokers", "group", "input", "output"].map(|key| job[key].as_str().unwrap());
    let consumer: BaseConsumer = config(brokers, CONSUMER).set("group.id", group).create().unwrap();
    let producer: BaseProducer = config(brokers, PRODUCER).create().unwrap();
    consumer.subscribe(&[input]).unwrap();
    loop {
        for message in
            (0..RECORDS_PER_POLL).map_while(|_| consumer.poll(Duration::from_millis(100)))
        {
            let message = message.unwrap();
            let mut record = BaseRecord {
                key: message.key(),
                payload: message.payload(),
                timestamp: message.timestamp().to_millis(),
                ..BaseRecord::to(output)
            };
            while let Err((error, unsent)) = producer.send(record) {
                assert_eq!(error.rdkafka_error_code(), Some(QueueFull));
                producer.poll(Duration::from_millis(1));
                record = unsent;
            }
        }
        producer.poll(Duration::ZERO);
    }
}

fn config(brokers: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let all = [("bootstrap.servers", brokers)].into_iter().chain(settings.iter().copied());
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
