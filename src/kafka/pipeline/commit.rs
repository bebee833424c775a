//! Turns the brokers' acknowledgements into committed offsets.

use std::time::Duration;

use tokio::time::Instant;

use super::Pipeline;
use crate::kafka::output::{PendingAcks, SinkState, WriteError};
use crate::kafka::partitions::{GroupOffset, GroupOffsets, Offsets};
use crate::kafka::seam::KafkaResult;

/// How long a revoke or a shutdown waits for the broker to acknowledge what was sent.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(8);

impl Pipeline {
    pub(super) fn retire(&mut self) -> Result<(), WriteError> {
        while let Some(acks) = self.window.retire(PendingAcks::is_complete) {
            acks.count_into(&self.metrics, &self.route_counters);
        }
        let SinkState::Working(sink) = &mut self.output else { return Ok(()) };
        sink.check_deliveries(self.window.oldest_acks())
    }

    /// Commits what is acknowledged. A transaction waits for its time, unless `at_once`.
    /// Under `at_least_once` this only leaves the offsets to the committer.
    pub(super) fn commit(&mut self, at_once: bool) -> Result<(), WriteError> {
        let is_transactional = self.is_transactional();
        let SinkState::Working(sink) = &self.output else { return Ok(()) };
        let is_settled = !self.window.awaits_acknowledgement();
        debug_assert!(
            is_settled || sink.has_transaction() == is_transactional,
            "under `exactly_once`, and only then, records are sent within a transaction"
        );
        let is_due = if sink.has_transaction() {
            is_settled && (at_once || sink.is_commit_due())
        } else {
            !self.window.committable().is_empty()
        };
        let is_all_committed = is_settled && (is_due || !sink.has_transaction());
        if is_due && is_transactional {
            self.commit_transaction()?;
        }
        if is_due {
            self.window.mark_committed();
        }
        if is_all_committed {
            self.bisector.note_all_committed();
        }
        Ok(())
    }

    fn commit_transaction(&mut self) -> Result<(), WriteError> {
        let offsets = self.group_offsets(self.window.committable());
        // In this order: a consumer that was thrown out gives metadata that the broker does not check.
        let group = self.consumer.group_metadata().filter(|_| self.membership.check());
        let group = group.ok_or_else(|| {
            WriteError::Restart("this worker is no longer a member of the group".into())
        })?;
        let SinkState::Working(sink) = &mut self.output else { unreachable!("it was due") };
        let committed = sink.commit_transaction(&offsets, group);
        committed.inspect_err(|_| self.metrics.commit_failures.inc())?;
        for partition in offsets.keys() {
            self.owned.entry(*partition).and_modify(|owned| owned.has_started_over = false);
        }
        Ok(())
    }

    /// Adds to each offset which topic it is of.
    pub(super) fn group_offsets(&self, offsets: &Offsets) -> GroupOffsets {
        let mut group_offsets = GroupOffsets::new();
        for (&partition, &offset) in offsets {
            let uuid = self.owned[&partition].topic.uuid();
            group_offsets.insert(partition, GroupOffset { offset, uuid });
        }
        group_offsets
    }

    /// Waits for what the producer already has, and commits it. Never waits for a lookup.
    pub(super) fn settle(&mut self) -> Result<(), WriteError> {
        let started = Instant::now();
        while self.is_working() && self.window.awaits_acknowledgement() {
            if started.elapsed() > SETTLE_TIMEOUT {
                return Err(WriteError::Restart("the brokers did not acknowledge in time".into()));
            }
            self.environment.sleep(Duration::from_millis(1));
            self.retire()?;
        }
        self.commit(true)
    }

    pub fn advance_committer(&mut self) {
        let has_records = self.window.lanes().next().is_some();
        if !self.is_transactional() && self.committer.advance(has_records, &mut self.membership) {
            let done = self.group_offsets(self.window.restart_at());
            self.committer.commit(done, &mut self.membership);
        }
    }

    /// Fails with the reason while the committer has yet to commit some acknowledged records.
    pub fn confirm_committed(&self) -> KafkaResult<()> {
        if self.is_transactional() {
            return Ok(());
        }
        self.committer.confirm(self.group_offsets(self.window.restart_at()))
    }

    /// Under `exactly_once` the brokers abort what a worker writes without being a member.
    pub(super) fn may_write(&self) -> bool {
        self.is_transactional() || self.committer.has_lease()
    }

    /// Whether the producer has an open transaction, or records that are not yet acknowledged.
    pub(super) fn is_writing(&self) -> bool {
        let SinkState::Working(sink) = &self.output else { return false };
        sink.has_transaction() || self.window.awaits_acknowledgement()
    }

    /// Commits what can be, and abandons the rest to the next owner.
    pub fn finish(&mut self) -> anyhow::Result<()> {
        let settled = match self.dropped_since() {
            None => self.settle(),
            Some(_) if self.is_writing() => Err(WriteError::UnknownMember),
            Some(_) => Ok(()),
        };
        self.intake.clear();
        self.window.rewind();
        self.charge.set(0);
        self.output = SinkState::Closed;
        match settled {
            Ok(()) => Ok(()),
            Err(WriteError::StaleTopics(error) | WriteError::Stop(error)) => Err(error),
            Err(reason) => anyhow::bail!(
                "the last records were not committed, and will be read again: {reason}"
            ),
        }
    }
}
