//! Commits offsets under `at_least_once`, and lets the worker write only while that works.
//!
//! The brokers take a commit only from a member of the group. So each one that succeeds proves that
//! no other worker can have this one's partitions for a session's length: that is its lease.
//!
//! One commit is under way at a time. On a slow network those of librdkafka's timer overlap, and
//! since it finishes a rebalance only between commits, the group then drops the worker.

use std::sync::Arc;
use std::time::Duration;

use prometheus::IntCounter;
use tokio::time::Instant;

use super::Membership;
use crate::kafka::partitions::GroupOffsets;
use crate::kafka::seam::{Code, Consumer, KafkaError, KafkaResult};
use crate::kafka::settings::Settings;
use crate::telemetry::{Metrics, Throttle};

const RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Committer {
    consumer: Arc<dyn Consumer>,
    interval: Duration,
    session_timeout: Duration,
    failures: IntCounter,
    failure_logs: Throttle,
    pending: Option<PendingCommit>,
    committed: GroupOffsets,
    last_sent: Option<Instant>,
    last_error: Option<KafkaError>,
    /// When the last commit that succeeded was sent.
    lease_began: Option<Instant>,
    /// Whether records are waiting for a lease.
    is_blocking: bool,
    /// Since when every commit has been refused as being of another generation.
    outdated_since: Option<Instant>,
    /// A commit that has timed out can still arrive, and undo a later one. So from then on
    /// offsets are committed even if they have not changed.
    has_timed_out: bool,
}

struct PendingCommit {
    offsets: GroupOffsets,
    sent: Instant,
}

impl Committer {
    pub fn new(consumer: Arc<dyn Consumer>, settings: &Settings, metrics: &Metrics) -> Self {
        Self {
            consumer,
            interval: settings.commit_interval(),
            session_timeout: settings.session_timeout(),
            failures: metrics.commit_failures.clone(),
            failure_logs: Throttle::default(),
            pending: None,
            committed: GroupOffsets::new(),
            last_sent: None,
            last_error: None,
            lease_began: None,
            is_blocking: false,
            outdated_since: None,
            has_timed_out: false,
        }
    }

    pub fn has_lease(&self) -> bool {
        self.lease_began.is_some_and(|began| began.elapsed() < self.session_timeout)
    }

    pub fn note_failure(&self, error: &KafkaError) {
        let reason = error.to_string();
        self.failures.inc();
        if self.failure_logs.allows(&reason) {
            tracing::warn!(
                reason,
                "offsets could not be committed; their records will be duplicated unless a later commit succeeds"
            );
        }
    }

    /// Whether a result is about to come that records are waiting for.
    pub fn is_awaited(&self) -> bool {
        self.pending.is_some() && self.is_blocking
    }

    /// Since when records have been held up by a consumer that does not catch up with its group.
    /// An outage of the brokers does not count, since a new consumer would do no better.
    pub fn stuck_since(&self) -> Option<Instant> {
        self.outdated_since.filter(|_| self.is_blocking)
    }

    /// Never blocks. Returns whether it is time to [commit](Self::commit).
    pub fn advance(&mut self, has_records: bool, membership: &mut Membership) -> bool {
        self.take_result(membership);
        self.is_blocking = has_records && !self.has_lease();
        let pause = if self.is_blocking { RETRY_DELAY } else { self.interval };
        self.pending.is_none() && self.last_sent.is_none_or(|sent| sent.elapsed() >= pause)
    }

    /// Never blocks. All records before the offsets in `done` are acknowledged.
    pub fn commit(&mut self, done: GroupOffsets, membership: &mut Membership) {
        let sends_all = self.is_blocking || self.has_timed_out;
        let offsets = if sends_all { done } else { self.uncommitted(done) };
        if offsets.is_empty() || !membership.check() {
            return;
        }
        let sent = Instant::now();
        self.last_sent = Some(sent);
        match self.consumer.start_commit(&offsets) {
            Ok(()) => self.pending = Some(PendingCommit { offsets, sent }),
            Err(error) => self.note_failure(&error),
        }
    }

    /// Has the next commits follow each other closely, since the worker is about to leave.
    pub fn hurry(&mut self) {
        self.interval = RETRY_DELAY;
        self.last_sent = None;
    }

    /// Fails with the reason if some of these offsets are not committed yet.
    pub fn confirm(&self, done: GroupOffsets) -> KafkaResult<()> {
        if self.uncommitted(done).is_empty() {
            return Ok(());
        }
        Err(self.last_error.clone().unwrap_or(KafkaError::ConsumerCommit(Code::OperationTimedOut)))
    }

    fn uncommitted(&self, mut done: GroupOffsets) -> GroupOffsets {
        done.retain(|partition, offset| self.committed.get(partition) != Some(offset));
        done
    }

    fn take_result(&mut self, membership: &mut Membership) {
        let result =
            self.pending.as_ref().and_then(|_| self.consumer.commit_result(Duration::ZERO));
        let Some(result) = result else { return };
        let PendingCommit { offsets, sent } = self.pending.take().expect("it gave the result");
        self.last_error = result.err();
        let outdated_since = self.outdated_since.take();
        let Some(error) = &self.last_error else {
            self.committed.extend(offsets);
            self.lease_began = Some(sent);
            return;
        };
        match error.rdkafka_error_code() {
            // The ordinary course of a rebalance. The next try has the new generation.
            Some(code) if is_of_another_generation(code) => {
                self.outdated_since = outdated_since.or(Some(sent));
            }
            Some(Code::UnknownMemberId) => {
                membership.note_unknown_member(sent);
                self.note_failure(error);
            }
            code => {
                self.has_timed_out |= matches!(
                    code,
                    Some(
                        Code::RequestTimedOut
                            | Code::OperationTimedOut
                            | Code::BrokerTransportFailure
                    )
                );
                self.note_failure(error);
            }
        }
    }
}

/// Whether a commit was refused because the group has moved on.
pub(super) fn is_of_another_generation(code: Code) -> bool {
    matches!(code, Code::RebalanceInProgress | Code::IllegalGeneration | Code::StaleMemberEpoch)
}
