//! Moves records along: from an open batch, through the window and the producer, to a commit.

mod recovery;
mod send;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::message::{BorrowedMessage, Message};

use super::client::WrittenTopics;
use super::input::{Awaited, Committer, Intake, Lease, Membership, Notice, Positions, Work};
use super::job::Job;
use super::output::{Caution, Connector, Output, Receipt, TopicWatcher, WriteError};
use super::partitions::{Inputs, Offsets, Partition, Position};
use super::window::Window;
use crate::budget::{Budget, Charge};
use crate::config::Delivery;
use crate::telemetry::{Metrics, Throttle};

/// How long a revoke or a shutdown waits for the broker to acknowledge what was sent.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(8);
/// How long a partition that has made way for others stays away.
const MAKE_WAY_FOR: Duration = Duration::from_secs(1);
const UNKNOWN_MEMBER: &str = "the group has dropped this worker";

pub struct Pipeline {
    inputs: Inputs,
    intake: Intake,
    window: Window<Work, Receipt>,
    output: Output,
    connector: Connector,
    caution: Caution,
    positions: Positions,
    membership: Membership,
    /// Since when a new producer has been there, and the consumer has failed to go back for it.
    rewind_failing_since: Option<Instant>,
    topics: TopicWatcher,
    absences: Throttle,
    max_bytes: usize,
    budget: Arc<Budget>,
    charge: Charge,
    metrics: Arc<Metrics>,
    route_counters: Vec<IntCounter>,
    waker: Waker,
}

impl Pipeline {
    pub fn new(job: &Job, topics: WrittenTopics, delivery: Delivery, waker: Waker) -> Self {
        let connector =
            Connector { settings: job.settings.clone(), delivery, waker: waker.clone() };
        let routes = job.settings.names.routes.iter();
        Self {
            inputs: job.settings.inputs.clone(),
            intake: Intake::new(
                job.settings.inputs.clone(),
                job.enricher.clone(),
                job.batching,
                job.parallel_batches,
                job.metrics.consumed.clone(),
            ),
            window: Window::new(),
            output: connector.connect(topics.clone()),
            connector,
            caution: Caution::default(),
            positions: Positions::new(
                job.settings.inputs.clone(),
                job.metrics.offsets_expired.clone(),
            ),
            membership: Membership::default(),
            rewind_failing_since: None,
            topics: TopicWatcher::new(job.settings.clone(), topics, job.runtime.clone()),
            absences: Throttle::default(),
            max_bytes: job.limits.in_flight.0,
            budget: job.budget.clone(),
            charge: job.budget.charge(0),
            metrics: job.metrics.clone(),
            route_counters: routes
                .map(|route| job.metrics.routed_by_topic.with_label_values(&[&route.written]))
                .collect(),
            waker,
        }
    }

    /// Returns whether to stop polling, and let the pipeline advance.
    pub fn accept<C: ConsumerContext>(
        &mut self,
        message: &BorrowedMessage<'_>,
        room: usize,
        consumer: &BaseConsumer<C>,
    ) -> bool {
        let partition = self.inputs.partition(message.topic(), message.partition());
        let partition = partition.expect("only the inputs are subscribed to");
        let position = Position { partition, offset: message.offset() };
        self.positions.confirm_start(position, consumer, &mut self.intake, &mut self.window);
        if self.positions.is_held(partition) {
            // Stopping lets the loop pause it.
            return true;
        }
        self.positions.is_new(partition, message) && self.intake.push(partition, message, room)
    }

    /// How many more bytes the window takes. An empty one takes a record of any size.
    pub fn room(&self) -> usize {
        if self.is_working() { self.max_bytes.saturating_sub(self.window.bytes()) } else { 0 }
    }

    /// Whether no more records can be taken in, except by pausing [`Self::held_up`].
    pub fn is_full(&self) -> bool {
        self.intake.is_full(&self.window, self.room())
    }

    /// The partitions that can take no more because a record waits for its document or its topic.
    pub fn held_up(&self) -> BTreeSet<Partition> {
        let mut held_up = self.intake.held_up(&self.window);
        held_up.extend(self.positions.held());
        held_up
    }

    pub fn what_holds_records_up(&self) -> Option<String> {
        if !self.is_working() {
            return Some("the producer is connecting".into());
        }
        if let Some((_, topic)) = self.positions.awaited_topics().next() {
            return Some(format!(
                "the topic `{topic}` does not exist, or this user may not see it"
            ));
        }
        let is_waiting = self.window.lanes().any(|(_, oldest, _)| oldest.enrichment.is_waiting());
        is_waiting.then(|| "a record waits for its document, under `wait_for`".into())
    }

    /// When the next open batch is due, unless all have to wait for others anyway.
    pub fn linger_left(&self) -> Option<Duration> {
        let seals_batches = self.is_working() && self.dropped_since().is_none();
        self.intake.linger_left(&self.window).filter(|_| seals_batches)
    }

    pub fn is_working(&self) -> bool {
        matches!(self.output, Output::Working(_))
    }

    /// Whether the producer has an open transaction, or records that are not yet acknowledged.
    fn is_writing(&self) -> bool {
        let Output::Working(sink) = &self.output else { return false };
        sink.has_transaction() || self.window.awaits_acknowledgement()
    }

    pub fn rewind_failing_since(&self) -> Option<Instant> {
        self.rewind_failing_since
    }

    pub fn is_drained(&self) -> bool {
        self.intake.is_empty() && self.window.is_empty()
    }

    pub fn topics(&self) -> &WrittenTopics {
        self.topics.known()
    }

    /// Whether a topic has turned out to be compacted since the delivery was chosen.
    pub fn needs_transactions(&self) -> bool {
        self.connector.delivery == Delivery::AtLeastOnce
            && self.connector.settings.delivery(self.topics.known()) == Delivery::ExactlyOnce
    }

    /// Since when this worker has known that it holds partitions which the group has taken from it.
    pub fn dropped_since(&self) -> Option<Instant> {
        self.membership.dropped_since()
    }

    /// Under `at_least_once`: for each partition, the offset before which all is acknowledged.
    pub fn done(&self) -> &Offsets {
        self.window.restart_at()
    }

    pub fn commit_through<C: ConsumerContext>(&mut self, committer: &mut Committer<C>) {
        let has_records = self.window.lanes().next().is_some();
        committer.advance(self.window.restart_at(), has_records, &mut self.membership);
    }

    /// Does all that can be done without waiting. Returns an error if the worker has to stop.
    /// `committer` is `None` under `exactly_once`.
    pub fn advance<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        committer: Option<&mut Committer<C>>,
        is_stopping: bool,
    ) -> anyhow::Result<()> {
        self.membership.check_if_due(consumer);
        let mut lease = Lease::Unlimited;
        if let Some(committer) = committer {
            self.commit_through(committer);
            lease = committer.lease();
        }
        let stepped = if self.is_working() {
            self.step(consumer, lease, is_stopping)
        } else {
            self.recover(consumer)
        };
        let bytes = self.window.bytes() + self.intake.bytes();
        self.metrics.in_flight_bytes.set(bytes as i64);
        self.charge.set(bytes);
        stepped.or_else(|error| self.handle(error, consumer))
    }

    fn step<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        lease: Lease,
        is_stopping: bool,
    ) -> Result<(), WriteError> {
        self.retire()?;
        if self.membership.dropped_since().is_some() {
            return Ok(());
        }
        self.positions.skip_gaps(consumer, &self.intake, &mut self.window);
        self.watch_topics(consumer)?;
        self.make_way();
        if let Err(error) = self.positions.release(self.topics.known(), consumer) {
            tracing::warn!(reason = error.to_string(), "waiting for Kafka");
        }
        self.commit(consumer, self.caution.awaits_commit())?;
        if !self.needs_transactions() {
            let lanes: Vec<_> = self.window.lanes().map(|(lane, ..)| lane).collect();
            for lane in lanes {
                // Asked for each chunk, since the process may have been frozen since the last.
                while lease.is_valid() && self.send(lane)? {}
            }
        }
        let hurries = is_stopping || self.intake.bytes() >= self.room();
        while let Some(lane) = self.intake.due(&self.window, hurries) {
            self.intake.seal(lane, &mut self.window);
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    fn watch_topics<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> Result<(), WriteError> {
        let (Output::Working(sink), Some(looked)) = (&mut self.output, self.topics.poll()) else {
            return Ok(());
        };
        if !sink.adopt(self.topics.known()) {
            return Err(self.restart_for_changed_topics(consumer));
        }
        let reason = looked.err().map(|error| error.to_string());
        for (partition, topic) in self.positions.awaited_topics() {
            if !self.topics.known().contains_key(topic) && self.absences.allows(topic) {
                let input = self.inputs.name(partition);
                tracing::warn!(
                    topic,
                    input,
                    reason,
                    "records wait for a topic that does not exist, or that this user may not see; create it or grant access"
                );
            }
        }
        Ok(())
    }

    /// Partitions that wait for documents must not take the memory of those that could go on. So
    /// when it runs short, the last to have begun waiting is let go, and read again a little later.
    fn make_way(&mut self) {
        let waiting = self.window.lanes().filter(|(_, oldest, _)| oldest.enrichment.is_waiting());
        let waiting = Vec::from_iter(waiting.map(|(lane, oldest, _)| (oldest.batch.opened, lane)));
        if waiting.len() > 1
            && (self.budget.is_half_used() || self.window.bytes() > self.max_bytes / 2)
            && let Some(&(_, lane)) = waiting.iter().max()
            && let Some(position) = self.window.next_unsent(lane)
        {
            let turn = Awaited::Turn(Instant::now() + MAKE_WAY_FOR);
            self.positions.hold(position, turn, &mut self.intake, &mut self.window);
        }
    }

    fn retire(&mut self) -> Result<(), WriteError> {
        while let Some(receipt) = self.window.retire(Receipt::is_acknowledged) {
            receipt.count_into(&self.metrics, &self.route_counters);
        }
        let Output::Working(sink) = &mut self.output else { return Ok(()) };
        sink.renew_token();
        sink.check_deliveries(self.window.oldest_receipt())
    }

    /// Commits what is acknowledged. A transaction waits for its time, unless `at_once`.
    fn commit<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        at_once: bool,
    ) -> Result<(), WriteError> {
        let Output::Working(sink) = &mut self.output else { return Ok(()) };
        let is_settled = !self.window.awaits_acknowledgement();
        let is_due = if sink.has_transaction() {
            is_settled && (at_once || sink.is_commit_due())
        } else {
            !self.window.committable().is_empty()
        };
        if is_due {
            let offsets = self.inputs.list_offsets(self.window.committable());
            if sink.is_transactional() {
                // In this order: a consumer that was thrown out gives metadata that the broker does not check.
                let group = consumer.group_metadata().filter(|_| self.membership.check(consumer));
                let group =
                    group.ok_or_else(|| WriteError::Restart("the group has moved on".into()))?;
                let committed = sink.commit_transaction(offsets, group);
                committed.inspect_err(|_| self.metrics.commit_failures.inc())?;
                self.positions.note_committed(self.window.committable());
            } else if let Err(error) = consumer.store_offsets(&offsets) {
                tracing::warn!(
                    reason = error.to_string(),
                    "offsets could not be stored; their records may be repeated"
                );
            }
            self.window.mark_committed();
        }
        if is_settled && !sink.has_transaction() {
            self.caution.note_all_committed();
        }
        Ok(())
    }

    /// Waits for what the producer already has, and commits it. Never waits for a lookup.
    fn settle<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> Result<(), WriteError> {
        let started = Instant::now();
        while self.is_working() && self.window.awaits_acknowledgement() {
            if started.elapsed() > SETTLE_TIMEOUT {
                return Err(WriteError::Restart("the brokers did not acknowledge in time".into()));
            }
            std::thread::sleep(Duration::from_millis(1));
            self.retire()?;
        }
        self.commit(consumer, true)
    }

    pub fn assign<C: ConsumerContext>(
        &mut self,
        partitions: &[Partition],
        consumer: &BaseConsumer<C>,
    ) {
        self.membership.note_assigned(consumer);
        for partition in partitions {
            self.positions.note_assigned(*partition, self.connector.delivery);
        }
    }

    /// Hands these partitions over, and only these: the others' batches go on.
    pub fn revoke<C: ConsumerContext>(
        &mut self,
        partitions: &[Partition],
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        self.intake.seal_all(&mut self.window);
        let is_member = self.membership.check(consumer);
        if !is_member {
            // librdkafka would commit them as it lets go, and might by then have joined under a new id.
            let forgotten = partitions.iter().map(|partition| (*partition, Offset::Invalid));
            let _ = consumer.store_offsets(&self.inputs.list(forgotten));
        }
        let settled = if is_member {
            self.settle(consumer)
        } else if self.is_writing() {
            // Others own them by now, so what is not yet delivered had better not be.
            Err(WriteError::Restart("the partitions were lost".into()))
        } else {
            Ok(())
        };
        self.window.revoke(partitions);
        for partition in partitions {
            self.positions.note_revoked(*partition);
        }
        if !self.positions.owns_any() {
            self.membership.note_all_revoked();
        }
        settled.or_else(|error| self.break_off(error))
    }

    /// Commits what can be, and abandons the rest to the next owner.
    pub fn finish<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> anyhow::Result<()> {
        let settled = match self.dropped_since() {
            None => self.settle(consumer),
            Some(_) if self.is_writing() => Err(WriteError::UnknownMember),
            Some(_) => Ok(()),
        };
        self.intake.clear();
        self.window.rewind();
        self.charge.set(0);
        self.output = Output::Closed;
        let reason = match settled {
            Ok(()) => return Ok(()),
            Err(WriteError::StaleTopics(error) | WriteError::Stop(error)) => return Err(error),
            Err(WriteError::Restart(reason)) => reason,
            Err(WriteError::Refused(refusal)) => refusal.reason,
            Err(WriteError::UnknownMember) => UNKNOWN_MEMBER.into(),
        };
        anyhow::bail!("the last records were not committed, and will be read again: {reason}")
    }

    /// Acts on news about the input. After an error it has to be told again, before the next poll.
    pub fn take_notice<C: ConsumerContext>(
        &mut self,
        notice: &Notice,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        self.positions.take_notice(notice, consumer, &mut self.intake, &mut self.window)
    }
}
