//! Reads a topic's newest records, without joining the group or committing.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{ErrorCollector, Settings, Topic};
use super::librdkafka::Headers;
use crate::codec::VALUE_HEADER;
use crate::record::Headers as _;
use crate::registry::Sampled;

const PER_PARTITION: i64 = 5;
const MOST_RECORDS: usize = 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Tombstones are left out.
pub fn newest_values(settings: &Settings, topic: &Topic) -> anyhow::Result<Vec<Sampled>> {
    let mut config = settings.consumer.config.clone();
    config.set("enable.auto.commit", "false").set("enable.partition.eof", "true");
    let consumer: BaseConsumer<_> = config.create_with_context(ErrorCollector::default())?;
    let mut partitions = TopicPartitionList::new();
    for number in 0..topic.partitions {
        partitions.add_partition_offset(&topic.name, number, Offset::OffsetTail(PER_PARTITION))?;
    }
    consumer.assign(&partitions)?;
    let (mut tokens, started) = (settings.consumer.token_feed(), Instant::now());
    let (mut values, mut ended) = (Vec::new(), 0);
    while values.len() < MOST_RECORDS && ended < topic.partitions && started.elapsed() < TIMEOUT {
        tokens.supply(consumer.client());
        match consumer.poll(Duration::from_millis(100)) {
            Some(Ok(message)) => {
                let headers = message.headers().map(Headers::copy_of);
                let header = headers.and_then(|headers| headers.last(VALUE_HEADER).map(Vec::from));
                values.extend(
                    message.payload().map(|value| Sampled { value: value.to_vec(), header }),
                );
            }
            Some(Err(KafkaError::PartitionEOF(_))) => ended += 1,
            Some(Err(_)) | None => {}
        }
    }
    // Dropping a consumer can block for ever.
    std::thread::spawn(move || drop(consumer));
    Ok(values)
}
