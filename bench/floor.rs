//! The floor: what it costs to move records with rdkafka, without looking into them.

#[path = "../src/kafka/adapter/defaults.rs"]
mod defaults;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode::QueueFull;
use rdkafka::producer::{BaseProducer, BaseRecord};
use rdkafka::{ClientConfig, Message};
use serde_json::Value;

use defaults::{CLASSIC_DEFAULTS, CONSUMER_DEFAULTS, FETCH_SIZE, PRODUCER_DEFAULTS};

/// With this, the driver's executable is the floor.
pub const ARGUMENT: &str = "--floor";

/// Asking for acknowledgements after every record would raise the floor.
const RECORDS_PER_POLL: usize = 100;

/// As often as inlay commits.
const COMMIT_INTERVAL: Duration = Duration::from_millis(500);
/// In place of the share of `limits.in_flight` that inlay lets wait for the brokers.
const QUEUED_KIB: usize = 16 << 10;

pub fn command() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.arg(ARGUMENT);
    command
}

pub fn run() -> ! {
    let job: Value = serde_json::from_slice(&fs::read("job.json").unwrap()).unwrap();
    let [brokers, group, input, output] =
        ["brokers", "group", "input", "output"].map(|key| job[key].as_str().unwrap());
    let consumer: BaseConsumer =
        config(brokers, &[CONSUMER_DEFAULTS.as_slice(), &CLASSIC_DEFAULTS].concat())
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("fetch.max.bytes", FETCH_SIZE.to_string())
            .set("message.max.bytes", FETCH_SIZE.to_string())
            .create()
            .unwrap();
    let producer: BaseProducer = config(brokers, &PRODUCER_DEFAULTS)
        .set("message.timeout.ms", "0")
        .set("enable.gapless.guarantee", "true")
        .set("queue.buffering.max.kbytes", QUEUED_KIB.to_string())
        .create()
        .unwrap();
    consumer.subscribe(&[input]).unwrap();
    let mut committed = Instant::now();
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
        if committed.elapsed() >= COMMIT_INTERVAL {
            committed = Instant::now();
            // It fails while there is no offset yet.
            let _ = consumer.commit(&consumer.position().unwrap(), CommitMode::Async);
        }
    }
}

fn config(brokers: &str, settings: &[(&str, &str)]) -> ClientConfig {
    let all = [("bootstrap.servers", brokers)].into_iter().chain(settings.iter().copied());
    all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}
