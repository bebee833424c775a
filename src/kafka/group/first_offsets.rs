//! Gives a group that has no offsets its first ones, before the worker joins it.
//!
//! The brokers refuse such a commit once the group has a member. So of workers that start together,
//! all read what the last one before that committed.

use std::time::Duration;

use prometheus::IntCounter;

use super::committer::is_of_another_generation;
use crate::config::Start;
use crate::kafka::partitions::{Offsets, Partition, without_uuids};
use crate::kafka::seam::{Bound, Code, Consumer, KafkaError, KafkaResult};

const TIMEOUT: Duration = Duration::from_secs(10);

/// Applies `kafka.start`, and counts the offsets that this passes over in `skipped`.
pub fn commit_start(
    start: Start,
    observer: &dyn Consumer,
    partitions: &[Partition],
    skipped: &IntCounter,
) -> KafkaResult<()> {
    if start == Start::Earliest {
        return Ok(());
    }
    // Read first, so that no offset lies past a record that came after another worker had started.
    let mut offsets = observer.bounds(partitions, Bound::End)?;
    if start != Start::Latest {
        offsets.extend(observer.bounds(partitions, Bound::Since(start.millis()))?);
    }
    // If the group has read other topics before, today's inputs have appeared later.
    if !observer.committed(partitions)?.is_empty() || observer.has_any_offset()? {
        return Ok(());
    }
    let mut passed = 0;
    for (partition, first) in observer.bounds(partitions, Bound::First)? {
        passed += offsets.get(&partition).map_or(0, |offset| (offset - first).max(0) as u64);
    }
    if !commit_unless_joined(observer, &offsets)? {
        tracing::info!("the group already has a member, which has decided where the group begins");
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
pub fn commit_first_offsets(observer: &dyn Consumer, partitions: &[Partition]) -> KafkaResult<()> {
    let mut firsts = observer.bounds(partitions, Bound::First)?;
    let known = observer.committed(partitions)?;
    firsts.retain(|partition, _| !known.contains_key(partition));
    commit_unless_joined(observer, &firsts).map(drop)
}

/// Returns false if the group has a member.
fn commit_unless_joined(observer: &dyn Consumer, offsets: &Offsets) -> KafkaResult<bool> {
    if offsets.is_empty() {
        return Ok(true);
    }
    observer.start_commit(&without_uuids(offsets))?;
    match observer.commit_result(TIMEOUT) {
        Some(Ok(())) => Ok(true),
        Some(Err(KafkaError::ConsumerCommit(code)))
            if code == Code::UnknownMemberId || is_of_another_generation(code) =>
        {
            Ok(false)
        }
        Some(Err(error)) => Err(error),
        None => Err(KafkaError::ConsumerCommit(Code::OperationTimedOut)),
    }
}
