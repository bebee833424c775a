//! Moves records along: from an open batch, through the window and the producer, to a commit.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;
use rdkafka::message::{BorrowedMessage, Message};

use super::client::{Topics, Unready};
use super::input::{self, Incarnations, Intake, Notice, Work};
use super::librdkafka::Reset;
use super::output::{Addresser, Caution, Connector, Output, Receipt, Sink, WriteError};
use super::partitions::{Inputs, Offsets, Partition};
use super::window::{Lane, Window};
use super::worker::Job;
use crate::budget::Charge;
use crate::rules::Route;
use crate::telemetry::Metrics;

/// How long a revoke or a shutdown waits for the broker to acknowledge what was sent.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(8);
const SEEK_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the worker looks whether it has passed offsets that hold no record.
const SKIP_INTERVAL: Duration = Duration::from_millis(100);

pub struct Pipeline {
    inputs: Inputs,
    intake: Intake,
    window: Window<Work, Receipt>,
    output: Output,
    connector: Connector,
    caution: Caution,
    incarnations: Incarnations,
    /// Offsets before which a partition is known to hold nothing more to read.
    passed: Offsets,
    /// Partitions that have started over, while the group's offset may still be the old one.
    moved_back: BTreeSet<Partition>,
    last_skip: Instant,
    max_bytes: usize,
    charge: Charge,
    metrics: Arc<Metrics>,
    waker: Waker,
}

impl Pipeline {
    pub fn new(job: &Job, topics: Topics, waker: Waker) -> Self {
        let connector = Connector {
            settings: job.settings.clone(),
            runtime: job.runtime.clone(),
            waker: waker.clone(),
        };
        Self {
            inputs: job.settings.inputs.clone(),
            intake: Intake::new(
                job.settings.inputs.clone(),
                job.enricher.clone(),
                job.batching,
                job.parallel_batches,
            ),
            window: Window::new(),
            output: connector.connect(Some(topics)),
            connector,
            caution: Caution::default(),
            incarnations: Incarnations::default(),
            passed: Offsets::new(),
            moved_back: BTreeSet::new(),
            last_skip: Instant::now(),
            max_bytes: job.limits.in_flight.0,
            charge: job.budget.charge(0),
            metrics: job.metrics.clone(),
            waker,
        }
    }

    /// Returns whether to stop polling, and let the pipeline advance.
    pub fn accept(&mut self, message: &BorrowedMessage<'_>, room: usize) -> bool {
        let partition = self.inputs.partition(message.topic(), message.partition());
        self.intake.push(partition.expect("only the inputs are subscribed to"), message, room)
    }

    /// How many more bytes the window takes. An empty one takes a record of any size.
    pub fn room(&self) -> usize {
        if self.is_working() { self.max_bytes.saturating_sub(self.window.bytes()) } else { 0 }
    }

    /// Whether no more records can be taken in, except by pausing [`Self::held_up`].
    pub fn is_full(&self) -> bool {
        self.intake.is_full(&self.window, self.room())
    }

    /// The partitions that can take no more because one of their records waits for its document.
    pub fn held_up(&self) -> BTreeSet<Partition> {
        self.intake.held_up(&self.window)
    }

    /// When the next open batch is due, unless all have to wait for others anyway.
    pub fn linger_left(&self) -> Option<Duration> {
        self.intake.linger_left(&self.window)
    }

    pub fn is_working(&self) -> bool {
        matches!(self.output, Output::Working(_))
    }

    pub fn is_drained(&self) -> bool {
        self.intake.is_empty() && self.window.is_empty()
    }

    /// Does all that can be done without waiting. Returns an error if the worker has to stop.
    pub fn advance<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        is_stopping: bool,
    ) -> anyhow::Result<()> {
        let stepped = if self.is_working() {
            self.step(consumer, is_stopping)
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
        is_stopping: bool,
    ) -> Result<(), WriteError> {
        self.retire()?;
        if self.last_skip.elapsed() >= SKIP_INTERVAL {
            self.skip_gaps(consumer);
        }
        self.commit(consumer, self.caution.awaits_commit())?;
        let lanes: Vec<_> = self.window.lanes().map(|(lane, ..)| lane).collect();
        for lane in lanes {
            while self.send(lane)? {}
        }
        let hurries = is_stopping || self.intake.bytes() >= self.room();
        while let Some(lane) = self.intake.due(&self.window, hurries) {
            self.seal(lane);
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    fn seal(&mut self, lane: Lane) {
        self.metrics.consumed.inc_by(self.intake.seal(lane, &mut self.window) as u64);
    }

    fn seal_all(&mut self) {
        for lane in self.intake.lanes() {
            self.seal(lane);
        }
    }

    /// Sends what is ready of the lane's oldest batch. Returns whether there was any.
    fn send(&mut self, lane: Lane) -> Result<bool, WriteError> {
        let Output::Working(sink) = &mut self.output else { return Ok(false) };
        if self.window.sent_bytes() >= self.max_bytes
            || sink.is_commit_due()
            || self.caution.awaits_commit()
        {
            return Ok(false);
        }
        let Some(unsent) = self.window.oldest_unsent(lane) else { return Ok(false) };
        let (chunk, done) = match unsent.batch.chunk.take() {
            Some(begun) => begun,
            None => match unsent.batch.enrichment.poll_chunk(&mut Context::from_waker(&self.waker))
            {
                Poll::Ready(chunk) => (chunk.map_err(WriteError::Stop)?, 0),
                Poll::Pending => return Ok(false),
            },
        };
        sink.ensure_transaction()?;
        let (batch, addresser) =
            (unsent.batch.batch.clone(), Addresser::new(&self.connector.settings, &sink.topics));
        let mut receipt = Receipt::new(batch.opened);
        let (mut count, mut result) = (0, Ok(true));
        for (position, index) in (done..chunk.records()).zip(unsent.remaining()) {
            if let Some(index) = index {
                let record = batch.record(index);
                result = send_one(
                    sink,
                    &addresser,
                    &mut self.caution,
                    &record,
                    chunk.fate(position),
                    &mut receipt,
                );
            }
            if !matches!(result, Ok(true)) {
                break;
            }
            count += 1;
        }
        if done + count < chunk.records() {
            unsent.batch.chunk = Some((chunk, done + count));
        }
        let bytes = receipt.bytes;
        self.window.mark_sent(lane, count, receipt, bytes);
        self.waker.wake_by_ref();
        result
    }

    fn retire(&mut self) -> Result<(), WriteError> {
        while let Some(receipt) = self.window.retire(Receipt::is_acknowledged) {
            receipt.count_into(&self.metrics);
        }
        let Output::Working(sink) = &mut self.output else { return Ok(()) };
        sink.renew_token();
        sink.check_deliveries(self.window.oldest_receipt())
    }

    /// Without this, a transaction marker at the end of a partition would show as lag for ever.
    fn skip_gaps<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) {
        self.last_skip = Instant::now();
        let mut goals =
            consumer.position().map(|list| self.inputs.offsets(&list)).unwrap_or_default();
        // The consumer's position may still be in the old topic.
        goals.retain(|partition, _| self.intake.has_read_since_start(*partition));
        for (partition, passed) in &self.passed {
            goals.entry(*partition).and_modify(|goal| *goal = *passed.max(goal)).or_insert(*passed);
        }
        goals.retain(|partition, _| {
            self.incarnations.owns(*partition) && !self.intake.holds(*partition)
        });
        // Another worker may have committed more, and an offset must not move back.
        let unknown = goals.keys().copied().filter(|partition| !self.window.knows(*partition));
        let Ok(committed) = input::committed(consumer, &self.inputs, unknown) else { return };
        for (partition, goal) in goals {
            let goal = committed.get(&partition).map_or(goal, |committed| goal.max(*committed));
            if self.window.skip_to(self.intake.lane_of(partition), partition, goal) {
                self.passed.remove(&partition);
            }
        }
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
                let group = consumer.group_metadata().filter(|_| !consumer.assignment_lost());
                let group =
                    group.ok_or_else(|| WriteError::Restart("the group has moved on".into()))?;
                sink.commit_transaction(offsets, group)?;
                self.moved_back
                    .retain(|partition| !self.window.committable().contains_key(partition));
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

    /// The stored offsets of partitions that have started over. librdkafka never commits an offset
    /// below the last by itself, so the worker has to, and then calls [`Self::note_moved_back`].
    pub fn offsets_to_move_back(&self) -> Offsets {
        let stored =
            |partition: &Partition| Some((*partition, *self.window.restart_at().get(partition)?));
        self.moved_back.iter().filter_map(stored).collect()
    }

    pub fn note_moved_back(&mut self) {
        self.moved_back.clear();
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

    pub fn assign(&mut self, partitions: &[Partition]) {
        for partition in partitions {
            self.incarnations.note_assigned(*partition);
        }
    }

    /// Hands these partitions over, and only these: the others' batches go on.
    pub fn revoke<C: ConsumerContext>(
        &mut self,
        partitions: &[Partition],
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        self.seal_all();
        let settled = match &self.output {
            _ if !consumer.assignment_lost() => self.settle(consumer),
            // Others own them by now, so what is not yet delivered had better not be.
            Output::Working(sink)
                if sink.has_transaction() || self.window.awaits_acknowledgement() =>
            {
                Err(WriteError::Restart("the partitions were lost".into()))
            }
            _ => Ok(()),
        };
        self.window.revoke(partitions);
        for partition in partitions {
            self.passed.remove(partition);
            self.moved_back.remove(partition);
            self.incarnations.note_revoked(*partition);
        }
        settled.or_else(|error| self.break_off(error))
    }

    /// Commits what can be, and abandons the rest to the next owner.
    pub fn finish<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> anyhow::Result<()> {
        let settled = self.settle(consumer);
        self.intake.clear();
        self.window.rewind();
        self.charge.set(0);
        self.output = Output::Closed;
        settled.map_err(|error| match error {
            WriteError::Restart(reason)
            | WriteError::Refused(super::output::Refusal { reason, .. }) => {
                anyhow::anyhow!(
                    "the last records were not committed, and will be read again: {reason}"
                )
            }
            WriteError::StaleTopics(error) | WriteError::Stop(error) => error,
        })
    }

    /// Acts on news about the input. After an error it has to be told again, before the next poll.
    pub fn take_notice<C: ConsumerContext>(
        &mut self,
        notice: &Notice,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        match notice {
            Notice::Passed(partition, offset) if self.incarnations.owns(*partition) => {
                self.passed.insert(*partition, *offset);
            }
            Notice::Passed(..) => {}
            Notice::Reset(reset) => self.take_reset(reset, consumer)?,
            Notice::TopicId { topic, id, asked_at } => {
                let outdated = self.incarnations.note_id(*topic, *id, *asked_at);
                for (partition, first) in
                    input::bounds(consumer, &self.inputs, outdated, Offset::Beginning)?
                {
                    let (topic, number) = (self.inputs.name(partition), partition.number);
                    tracing::error!(
                        topic,
                        partition = number,
                        "the topic was deleted and made again, so it is read from its start"
                    );
                    self.start_over(partition, first, consumer)?;
                }
            }
        }
        Ok(())
    }

    fn take_reset<C: ConsumerContext>(
        &mut self,
        reset: &Reset,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        let Reset { topic, partition: number, wanted } = reset;
        let partition = self
            .inputs
            .partition(topic, *number)
            .filter(|partition| self.incarnations.owns(*partition));
        for (partition, first) in
            input::bounds(consumer, &self.inputs, partition, Offset::Beginning)?
        {
            if first <= *wanted {
                const PAST_THE_END: &str = "the group's offset is past the end of the partition, so it starts again from the earliest";
                tracing::error!(topic, partition = number, wanted, "{PAST_THE_END}");
                self.start_over(partition, first, consumer)?;
            } else {
                const EXPIRED: &str = "retention removed records before they were read; keep them longer or add workers";
                tracing::error!(
                    topic,
                    partition = number,
                    wanted,
                    expired = first - wanted,
                    "{EXPIRED}"
                );
                self.metrics.offsets_expired.inc_by((first - wanted) as u64);
                self.passed.insert(partition, first);
            }
        }
        Ok(())
    }

    fn start_over<C: ConsumerContext>(
        &mut self,
        partition: Partition,
        first: i64,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        self.seek(&Offsets::from([(partition, first)]), consumer)?;
        self.seal_all();
        self.window.start_over(partition, first);
        self.intake.note_started_over(partition);
        self.passed.remove(&partition);
        self.moved_back.insert(partition);
        self.incarnations.note_started_over(partition);
        Ok(())
    }

    fn seek<C: ConsumerContext>(
        &self,
        offsets: &Offsets,
        consumer: &BaseConsumer<C>,
    ) -> KafkaResult<()> {
        if !offsets.is_empty() {
            for entry in consumer
                .seek_partitions(self.inputs.list_offsets(offsets), SEEK_TIMEOUT)?
                .elements()
            {
                entry.error()?;
            }
        }
        Ok(())
    }

    fn handle<C: ConsumerContext>(
        &mut self,
        error: WriteError,
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        let (WriteError::StaleTopics(_), Output::Working(sink)) = (&error, &self.output) else {
            return self.break_off(error);
        };
        match self.connector.inspect() {
            Ok(fresh) if fresh != sink.topics => {}
            Err(Unready::Unreachable { .. }) => {}
            _ => return self.break_off(error),
        }
        // Spares the records before this one a repeat; if it fails, they are sent again.
        let _ = self.settle(consumer);
        self.caution = Caution::default();
        self.break_off(WriteError::Restart("the topics have changed".into()))
    }

    /// Drops the producer, and with it all that it has not yet delivered.
    fn break_off(&mut self, error: WriteError) -> anyhow::Result<()> {
        match error {
            WriteError::Stop(error) | WriteError::StaleTopics(error) => return Err(error),
            WriteError::Restart(reason) => {
                tracing::warn!(
                    reason,
                    "starting again from the committed offsets, with a new producer"
                );
            }
            WriteError::Refused(refusal) => {
                tracing::warn!(
                    reason = refusal.reason,
                    "the brokers refuse a record, which is now singled out"
                );
                self.caution.note_refusal(refusal);
            }
        }
        self.metrics.producer_restarts.inc();
        self.caution.note_restart();
        // In two steps, so that the old producer is gone before the new one starts.
        self.output = Output::Closed;
        self.output = self.connector.connect(None);
        Ok(())
    }

    fn recover<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> Result<(), WriteError> {
        let Output::Connecting(connecting) = &self.output else { return Ok(()) };
        let Ok(connected) = connecting.try_recv() else { return Ok(()) };
        self.output = match connected {
            Ok(sink) => match self.rewind(consumer, sink.is_transactional()) {
                Ok(()) => Output::Working(sink.into()),
                Err(error) => self.connector.try_again(&error.to_string()),
            },
            Err(WriteError::Restart(reason)) => self.connector.try_again(&reason),
            Err(error) => return Err(error),
        };
        self.waker.wake_by_ref();
        Ok(())
    }

    fn rewind<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        is_transactional: bool,
    ) -> KafkaResult<()> {
        self.seal_all();
        self.passed.clear();
        self.window.rewind();
        // A commit whose result was unknown is decided now that the new producer has started.
        if is_transactional {
            let partitions = self.window.restart_at().keys().copied();
            let partitions = partitions.filter(|partition| !self.moved_back.contains(partition));
            self.window.note_committed(input::committed(consumer, &self.inputs, partitions)?);
        }
        self.seek(self.window.restart_at(), consumer)
    }
}

/// Returns false if the record has to wait until those before it are committed.
fn send_one(
    sink: &Sink,
    addresser: &Addresser<'_>,
    caution: &mut Caution,
    record: &input::Record<'_>,
    fate: crate::enrich::Fate<&str>,
    receipt: &mut Receipt,
) -> Result<bool, WriteError> {
    let Some(outgoing) = addresser.address(record, fate, caution.culprit(record.position))? else {
        receipt.routed[Route::Dropped as usize] += 1;
        return Ok(true);
    };
    if !caution.admits(record.position, outgoing.route == Route::DeadLetter, outgoing.is_doubtful())
    {
        return Ok(false);
    }
    sink.produce(&outgoing, addresser.now, receipt)?;
    Ok(true)
}
