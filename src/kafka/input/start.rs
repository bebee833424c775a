//! `kafka.start`: gives a group that has no offsets its first ones.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::offsets::{bounds, committed};
use crate::config::Start;
use crate::kafka::librdkafka::BlockingCalls;
use crate::kafka::partitions::{Inputs, Partition};

const TIMEOUT: Duration = Duration::from_secs(10);

/// To be called before joining the group. The brokers refuse this commit once the group has a
/// member, so of workers that start together, all read what the last one before that committed.
pub fn commit_start<C: ConsumerContext + 'static>(
    start: Start,
    consumer: &Arc<BaseConsumer<C>>,
    inputs: &Inputs,
    partitions: &[Partition],
) -> KafkaResult<()> {
    if start == Start::Earliest {
        return Ok(());
    }
    // Read first, so that no offset lies past a record that came after another worker had started.
    let mut offsets = bounds(consumer, inputs, partitions.iter().copied(), Offset::End)?;
    if start != Start::Latest {
        let millis = start.millis();
        offsets.extend(bounds(
            consumer,
            inputs,
            partitions.iter().copied(),
            Offset::Offset(millis),
        )?);
    }
    let has_offsets = !committed(consumer, inputs, partitions.iter().copied())?.is_empty();
    if offsets.is_empty() || has_offsets || has_any_offset(consumer)? {
        return Ok(());
    }
    match BlockingCalls::default().commit(consumer, Some(inputs.list_offsets(&offsets)), TIMEOUT) {
        Ok(()) => tracing::info!("the group had no offsets, and begins where kafka.start says"),
        Err(KafkaError::ConsumerCommit(
            Code::UnknownMemberId
            | Code::IllegalGeneration
            | Code::RebalanceInProgress
            | Code::StaleMemberEpoch,
        )) => tracing::info!("the group already has a member, which has settled where it begins"),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// In any topic: if the group has read others before, today's inputs have appeared later.
fn has_any_offset<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> KafkaResult<bool> {
    let mut all = TopicPartitionList::new();
    for topic in consumer.fetch_metadata(None, TIMEOUT)?.topics() {
        for partition in topic.partitions() {
            all.add_partition(topic.name(), partition.id());
        }
    }
    let found = consumer.committed_offsets(all, TIMEOUT)?;
    Ok(found.elements().iter().any(|entry| matches!(entry.offset(), Offset::Offset(_))))
}
