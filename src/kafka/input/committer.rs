//! Commits offsets under `at_least_once`, and lets the worker write only while that works.
//!
//! The brokers take a commit only from a member of the group. So each one that succeeds proves that
//! no other worker can have this one's partitions for a session's length: that is its lease.
//!
//! One commit is under way at a time. On a slow network those of librdkafka's timer overlap, and
//! since it finishes a rebalance only between commits, the group then drops the worker.

use std::sync::Arc;
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

use super::Membership;
use crate::kafka::client::Settings;
use crate::kafka::librdkafka::Commit;
use crate::kafka::partitions::{Inputs, Offsets};
use crate::telemetry::Throttle;

const RETRY_DELAY: Duration = Duration::from_millis(100);

/// For how long the worker may write.
#[derive(Clone, Copy)]
pub enum Lease {
    None,
    Until(Instant),
    /// Under `exactly_once` the brokers abort what a worker writes without being a member.
    Unlimited,
}

impl Lease {
    pub fn is_valid(self) -> bool {
        match self {
            Self::None => false,
            Self::Until(end) => Instant::now() < end,
            Self::Unlimited => true,
        }
    }
}

/// Logs and counts the commits that fail.
pub struct CommitFailures {
    count: IntCounter,
    logs: Throttle,
}

impl CommitFailures {
    pub fn new(count: IntCounter) -> Self {
        Self { count, logs: Throttle::default() }
    }

    pub fn note(&self, error: &KafkaError) {
        let reason = error.to_string();
        self.count.inc();
        if self.logs.allows(&reason) {
            tracing::warn!(
                reason,
                "offsets could not be committed; their records are repeated unless a later commit succeeds"
            );
        }
    }
}

pub struct Committer<C: ConsumerContext> {
    consumer: Arc<BaseConsumer<C>>,
    inputs: Inputs,
    interval: Duration,
    session_timeout: Duration,
    failures: CommitFailures,
    pending: Option<PendingCommit<C>>,
    committed: Offsets,
    last_sent: Option<Instant>,
    last_error: Option<KafkaError>,
    /// When the last commit that succeeded was sent.
    lease_began: Option<Instant>,
    /// Whether records are waiting for a lease.
    is_blocking: bool,
    /// Since when every commit has been refused as being of another generation.
    outdated_since: Option<Instant>,
}

struct PendingCommit<C: ConsumerContext> {
    commit: Commit<C>,
    offsets: Offsets,
    sent: Instant,
}

impl<C: ConsumerContext> Committer<C> {
    pub fn new(consumer: Arc<BaseConsumer<C>>, settings: &Settings, failures: IntCounter) -> Self {
        Self {
            consumer,
            inputs: settings.inputs.clone(),
            interval: settings.commit_interval(),
            session_timeout: settings.session_timeout(),
            failures: CommitFailures::new(failures),
            pending: None,
            committed: Offsets::new(),
            last_sent: None,
            last_error: None,
            lease_began: None,
            is_blocking: false,
            outdated_since: None,
        }
    }

    pub fn lease(&self) -> Lease {
        self.lease_began.map_or(Lease::None, |began| Lease::Until(began + self.session_timeout))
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

    /// Never blocks. All records before the offsets in `done` are acknowledged.
    pub fn advance(&mut self, done: &Offsets, has_records: bool, membership: &mut Membership) {
        self.take_result(membership);
        self.is_blocking = has_records && !self.lease().is_valid();
        let pause = if self.is_blocking { RETRY_DELAY } else { self.interval };
        if self.pending.is_none() && self.last_sent.is_none_or(|sent| sent.elapsed() >= pause) {
            let offsets = if self.is_blocking { done.clone() } else { self.uncommitted(done) };
            self.send(offsets, membership);
        }
    }

    /// Has the next commits follow each other closely, since the worker is about to leave.
    pub fn hurry(&mut self) {
        self.interval = RETRY_DELAY;
        self.last_sent = None;
    }

    /// Fails with the reason if some of these offsets are not committed yet.
    pub fn confirm(&self, done: &Offsets) -> KafkaResult<()> {
        if self.uncommitted(done).is_empty() {
            return Ok(());
        }
        Err(self.last_error.clone().unwrap_or(KafkaError::ConsumerCommit(Code::OperationTimedOut)))
    }

    fn uncommitted(&self, done: &Offsets) -> Offsets {
        let mut offsets = done.clone();
        offsets.retain(|partition, offset| self.committed.get(partition) != Some(offset));
        offsets
    }

    fn send(&mut self, offsets: Offsets, membership: &mut Membership) {
        if offsets.is_empty() || !membership.check(&self.consumer) {
            return;
        }
        let sent = Instant::now();
        self.last_sent = Some(sent);
        match Commit::send(&self.consumer, &self.inputs.list_offsets(&offsets)) {
            Ok(commit) => self.pending = Some(PendingCommit { commit, offsets, sent }),
            Err(error) => self.failures.note(&error),
        }
    }

    fn take_result(&mut self, membership: &mut Membership) {
        let result = self.pending.as_ref().and_then(|pending| pending.commit.wait(Duration::ZERO));
        let Some(result) = result else { return };
        let PendingCommit { offsets, sent, .. } = self.pending.take().expect("it gave the result");
        self.last_error = result.err();
        let outdated_since = self.outdated_since.take();
        let Some(error) = &self.last_error else {
            self.committed.extend(offsets);
            self.lease_began = Some(sent);
            return;
        };
        match error.rdkafka_error_code() {
            // The ordinary course of a rebalance. The next try has the new generation.
            Some(Code::RebalanceInProgress | Code::IllegalGeneration | Code::StaleMemberEpoch) => {
                self.outdated_since = outdated_since.or(Some(sent));
            }
            Some(Code::UnknownMemberId) => {
                membership.note_unknown_member(sent);
                self.failures.note(error);
            }
            _ => self.failures.note(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::ClientConfig;
    use rdkafka::consumer::Consumer;
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
    use serde_json::json;

    use super::*;
    use crate::config::{Output, Problems};
    use crate::kafka::partitions::Partition;

    #[test]
    fn only_a_commit_that_succeeds_gives_a_lease_and_the_others_are_counted() {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("in", 1, 1).unwrap();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers()).set("group.id", "g");
        let consumer: BaseConsumer = config.set("group.protocol", "consumer").create().unwrap();
        consumer.subscribe(&["in"]).unwrap();
        while consumer.assignment().unwrap().count() == 0 {
            consumer.poll(Duration::from_millis(10));
        }
        let kafka = json!({"brokers": "b", "group": "g", "input": "in", "output": "out"});
        let kafka = serde_json::from_value(kafka).unwrap();
        let settings = Settings::new(kafka, &Output::default(), false, &mut Problems::default());
        let settings = settings.unwrap();
        let partition = Partition { topic: settings.inputs.add("in"), number: 0 };
        let mut membership = Membership::default();
        membership.note_assigned(&consumer);
        let failures = IntCounter::new("failures", "Of commits.").unwrap();
        let mut committer = Committer::new(Arc::new(consumer), &settings, failures.clone());
        let mut commit = |offset, answer: &[RDKafkaRespErr]| {
            cluster.request_errors(RDKafkaApiKey::OffsetCommit, answer);
            committer.send([(partition, offset)].into(), &mut membership);
            while committer.pending.is_some() {
                committer.take_result(&mut membership);
            }
            (committer.lease().is_valid(), failures.get(), membership.dropped_since().is_some())
        };

        let refused = RDKafkaRespErr::RD_KAFKA_RESP_ERR_INVALID_COMMIT_OFFSET_SIZE;
        assert_eq!(commit(1, &[refused]), (false, 1, false));
        assert_eq!(commit(2, &[]), (true, 1, false));
        let unknown = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
        assert_eq!(commit(3, &[unknown]), (true, 2, true));
    }
}
