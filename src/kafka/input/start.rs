//! Gives a group that has no offsets its first ones, before the worker joins it.
//!
//! The brokers refuse such a commit once the group has a member. So of workers that start together,
//! all read what the last one before that committed.

use std::time::Duration;

use prometheus::IntCounter;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::offsets::{bounds, committed};
use crate::config::Start;
use crate::kafka::client::Observer;
use crate::kafka::librdkafka::Commit;
use crate::kafka::partitions::{Inputs, Offsets, Partition};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Applies `kafka.start`, and counts the offsets that this passes over in `skipped`.
pub fn commit_start(
    start: Start,
    observer: &Observer,
    inputs: &Inputs,
    partitions: &[Partition],
    skipped: &IntCounter,
) -> KafkaResult<()> {
    if start == Start::Earliest {
        return Ok(());
    }
    let offsets_at = |which| bounds(observer, inputs, partitions.iter().copied(), which);
    // Read first, so that no offset lies past a record that came after another worker had started.
    let mut offsets = offsets_at(Offset::End)?;
    if start != Start::Latest {
        offsets.extend(offsets_at(Offset::Offset(start.millis()))?);
    }
    let has_offsets = !committed(observer, inputs, partitions.iter().copied())?.is_empty();
    if has_offsets || has_any_offset(observer)? {
        return Ok(());
    }
    let mut passed = 0;
    for (partition, first) in offsets_at(Offset::Beginning)? {
        passed += offsets.get(&partition).map_or(0, |offset| (offset - first).max(0) as u64);
    }
    if !commit_unless_joined(observer, inputs, &offsets)? {
        tracing::info!("the group already has a member, which has settled where it begins");
    } else if passed == 0 {
        tracing::info!("the group had no offsets, and begins where kafka.start says");
    } else {
        skipped.inc_by(passed);
        tracing::warn!(
            skipped = passed,
            "the group had no offsets, and begins where kafka.start says, which skips records; if it is not a new group, its offsets have expired or its input was deleted, and a run with `start: earliest` in another group reads them"
        );
    }
    Ok(())
}

/// Gives each partition that has no offset its first. Only a group with an offset can notice that
/// retention has removed records before it.
pub fn commit_first_offsets(
    observer: &Observer,
    inputs: &Inputs,
    partitions: &[Partition],
) -> KafkaResult<()> {
    let mut firsts = bounds(observer, inputs, partitions.iter().copied(), Offset::Beginning)?;
    let known = committed(observer, inputs, partitions.iter().copied())?;
    firsts.retain(|partition, _| !known.contains_key(partition));
    commit_unless_joined(observer, inputs, &firsts).map(drop)
}

/// Returns false if the group has a member.
fn commit_unless_joined(
    observer: &Observer,
    inputs: &Inputs,
    offsets: &Offsets,
) -> KafkaResult<bool> {
    if offsets.is_empty() {
        return Ok(true);
    }
    match Commit::send(observer, &inputs.list_offsets(offsets))?.wait(TIMEOUT) {
        Some(Ok(())) => Ok(true),
        Some(Err(KafkaError::ConsumerCommit(
            Code::UnknownMemberId
            | Code::IllegalGeneration
            | Code::RebalanceInProgress
            | Code::StaleMemberEpoch,
        ))) => Ok(false),
        Some(Err(error)) => Err(error),
        None => Err(KafkaError::ConsumerCommit(Code::OperationTimedOut)),
    }
}

/// In any topic: if the group has read others before, today's inputs have appeared later.
fn has_any_offset(observer: &Observer) -> KafkaResult<bool> {
    let mut all = TopicPartitionList::new();
    for topic in observer.fetch_metadata(None, TIMEOUT)?.topics() {
        for partition in topic.partitions() {
            all.add_partition(topic.name(), partition.id());
        }
    }
    if all.count() == 0 {
        return Ok(false);
    }
    let found = observer.committed_offsets(all, TIMEOUT)?;
    Ok(found.elements().iter().any(|entry| matches!(entry.offset(), Offset::Offset(_))))
}
