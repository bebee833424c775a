//! Asks the brokers where partitions begin and end, and how far the group has come.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::partitions::{Inputs, Offsets, Partition};

const TIMEOUT: Duration = Duration::from_secs(6);

/// The first offsets for `Offset::Beginning`, and the last stable ones for `Offset::End`.
/// `Offset::Offset` is a time: it gives the first record from then on, for partitions that have one.
pub fn bounds<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    inputs: &Inputs,
    partitions: impl IntoIterator<Item = Partition>,
    which: Offset,
) -> KafkaResult<Offsets> {
    ask(inputs, partitions, which, |list| consumer.offsets_for_times(list, TIMEOUT))
}

/// Leaves out the partitions for which the group has no offset.
pub fn committed<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    inputs: &Inputs,
    partitions: impl IntoIterator<Item = Partition>,
) -> KafkaResult<Offsets> {
    ask(inputs, partitions, Offset::Invalid, |list| consumer.committed_offsets(list, TIMEOUT))
}

fn ask(
    inputs: &Inputs,
    partitions: impl IntoIterator<Item = Partition>,
    offset: Offset,
    request: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
) -> KafkaResult<Offsets> {
    let list = inputs.list(partitions.into_iter().map(|partition| (partition, offset)));
    if list.count() == 0 {
        return Ok(Offsets::new());
    }
    let found = request(list)?;
    for entry in found.elements() {
        entry.error()?;
    }
    Ok(inputs.offsets(&found))
}
