//! Moves records along: from the open batch, through the window and the producer, to a commit.

mod recovery;

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::message::{BorrowedMessage, Message};

use super::batch::Batch;
use super::receipt::Receipt;
use super::sink::{Sink, Trouble};
use super::topics::Topics;
use super::window::Window;
use super::{Job, Offsets, Partition};
use crate::enrich::Enrichment;
use recovery::Recovery;

/// How long a revoke or a shutdown waits for the broker to acknowledge what was sent.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(8);
/// How often an idle worker looks whether it has passed offsets that hold no record.
const SKIP_INTERVAL: Duration = Duration::from_millis(100);

struct Work {
    batch: Arc<Batch>,
    enrichment: Enrichment,
}

enum Output {
    Working(Box<Sink>),
    Broken(Recovery),
}

pub(super) struct Pipeline {
    job: Arc<Job>,
    open: Option<Batch>,
    window: Window<Work, Receipt>,
    output: Output,
    /// Offsets known to be passed because the consumer met the partition's end.
    reached: Offsets,
    last_skip: Instant,
    waker: Waker,
}

impl Pipeline {
    /// The producer connects on the first turn, as it does after any failure.
    pub fn new(job: Arc<Job>, topics: Topics, waker: Waker) -> Self {
        let output = Output::Broken(Recovery::first(topics));
        Self {
            job,
            open: None,
            window: Window::new(),
            output,
            reached: Offsets::new(),
            last_skip: Instant::now(),
            waker,
        }
    }

    pub fn accept(&mut self, message: &BorrowedMessage<'_>) {
        let inputs = &self.job.settings.inputs;
        let partition = inputs
            .partition(message.topic(), message.partition())
            .expect("only the inputs are subscribed to");
        self.open.get_or_insert_with(|| Batch::new(inputs.clone())).push(partition, message);
    }

    pub fn note_end(&mut self, partition: Partition, offset: i64) {
        self.reached.insert(partition, offset);
    }

    /// How many more bytes the window takes. An empty one takes a record of any size.
    pub fn room(&self) -> usize {
        match self.output {
            Output::Working(_) => self.job.limits.in_flight.0.saturating_sub(self.window.bytes()),
            Output::Broken(_) => 0,
        }
    }

    pub fn open_batch_is_full(&self, room: usize) -> bool {
        let limits = &self.job.batching;
        let (records, size) =
            self.open.as_ref().map_or((0, 0), |open| (open.records(), open.size()));
        records >= limits.max_records.0 || size >= limits.max_size.0.min(room)
    }

    pub fn is_working(&self) -> bool {
        matches!(self.output, Output::Working(_))
    }

    pub fn is_drained(&self) -> bool {
        self.open.is_none() && self.window.is_empty()
    }

    /// When the open batch is due, unless it has to wait for others anyway.
    pub fn linger_left(&self) -> Option<Duration> {
        let open = self
            .open
            .as_ref()
            .filter(|_| self.window.unsent_batches() < self.job.enricher.parallel_batches)?;
        Some(self.job.batching.linger.0.saturating_sub(open.opened.elapsed()))
    }

    /// Does all that can be done without waiting for lookups or acknowledgements.
    pub fn advance<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        if !self.is_working() {
            return self.recover(consumer);
        }
        let stepped = self.step(consumer);
        let open_bytes = self.open.as_ref().map_or(0, Batch::size);
        self.job.enricher.metrics.in_flight_bytes.set((self.window.bytes() + open_bytes) as i64);
        stepped.or_else(|trouble| self.handle(trouble, consumer))
    }

    fn step<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> Result<(), Trouble> {
        self.retire()?;
        if self.is_drained() && self.last_skip.elapsed() >= SKIP_INTERVAL {
            self.skip_gaps(consumer);
        }
        self.commit(consumer, false)?;
        while self.send_chunk()? {}
        // While other batches occupy the cluster, this one grows instead of queueing.
        if self.linger_left().is_some_and(|left| {
            left.is_zero() || self.open_batch_is_full(self.room()) || self.job.health.is_stopping()
        }) {
            self.seal();
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    fn seal(&mut self) {
        let Some(batch) = self.open.take().map(Arc::new) else { return };
        self.job.enricher.metrics.consumed.inc_by(batch.records() as u64);
        let (positions, bytes) = (batch.positions(), batch.size());
        self.window.admit(
            Work { enrichment: self.job.enricher.start(batch.clone()), batch },
            positions,
            bytes,
        );
    }

    /// Sends the next chunk of the oldest batch if it is ready. Returns whether it did.
    fn send_chunk(&mut self) -> Result<bool, Trouble> {
        let Output::Working(sink) = &mut self.output else { return Ok(false) };
        let may_send =
            self.window.sent_bytes() < self.job.limits.in_flight.0 && !sink.is_commit_due();
        let Some(unsent) = self.window.oldest_unsent().filter(|_| may_send) else {
            return Ok(false);
        };
        let Poll::Ready(chunk) =
            unsent.batch.enrichment.poll_chunk(&mut Context::from_waker(&self.waker))
        else {
            return Ok(false);
        };
        let chunk = chunk.map_err(Trouble::Stop)?;
        sink.ensure_transaction()?;
        let batch = &unsent.batch.batch;
        let mut receipt = Receipt::new(batch.opened);
        let mut count = 0;
        let result = chunk.fates().zip(unsent.remaining()).try_for_each(|(fate, record)| {
            record.map_or(Ok(()), |index| sink.send(&batch.record(index), fate, &mut receipt))?;
            count += 1;
            Ok(())
        });
        let bytes = receipt.bytes;
        self.window.mark_sent(count, receipt, bytes);
        self.waker.wake_by_ref();
        result.map(|()| true)
    }

    fn retire(&mut self) -> Result<(), Trouble> {
        while let Some(receipt) = self.window.retire(Receipt::is_acknowledged) {
            receipt.count_into(&self.job.enricher.metrics);
        }
        match &self.output {
            Output::Working(sink) => sink.check_deliveries(self.window.oldest_receipt()),
            Output::Broken(_) => Ok(()),
        }
    }

    /// Without this, a transaction marker at the end of a partition would show as lag for ever.
    fn skip_gaps<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) {
        self.last_skip = Instant::now();
        self.window.skip_to(std::mem::take(&mut self.reached));
        if let Ok(positions) = consumer.position() {
            self.window.skip_to(self.job.settings.inputs.offsets(&positions));
        }
    }

    /// Commits what is acknowledged. A transaction waits for its time, unless `at_once`.
    fn commit<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        at_once: bool,
    ) -> Result<(), Trouble> {
        let Output::Working(sink) = &mut self.output else { return Ok(()) };
        let is_due = match sink.has_transaction() {
            true => (at_once || sink.is_commit_due()) && !self.window.awaits_acknowledgement(),
            false => !self.window.committable().is_empty(),
        };
        if !is_due {
            return Ok(());
        }
        let offsets = self.job.settings.inputs.list_offsets(self.window.committable());
        if sink.is_transactional() {
            // In this order: a consumer that was thrown out gives metadata that the broker does not check.
            let group = consumer.group_metadata().filter(|_| !consumer.assignment_lost());
            sink.commit_transaction(
                offsets,
                group.ok_or_else(|| Trouble::Restart("the group has moved on".into()))?,
            )?;
        } else if let Err(error) = consumer.store_offsets(&offsets) {
            tracing::warn!(
                reason = error.to_string(),
                "offsets could not be stored; their records may be repeated"
            );
        }
        self.window.mark_committed();
        Ok(())
    }

    /// Waits for what the producer already has, and commits it. Never waits for a lookup.
    fn settle<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> Result<(), Trouble> {
        let started = Instant::now();
        while self.is_working() && self.window.awaits_acknowledgement() {
            if started.elapsed() > SETTLE_TIMEOUT {
                return Err(Trouble::Restart("the brokers did not acknowledge in time".into()));
            }
            std::thread::sleep(Duration::from_millis(1));
            self.retire()?;
        }
        self.commit(consumer, true)
    }

    /// Hands these partitions over, and only these: the others' batches go on.
    pub fn revoke<C: ConsumerContext>(
        &mut self,
        partitions: &[Partition],
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        self.seal();
        let settled = match &self.output {
            // Others own them by now, so what is not yet delivered had better not be.
            Output::Working(sink)
                if consumer.assignment_lost()
                    && (sink.has_transaction() || self.window.awaits_acknowledgement()) =>
            {
                Err(Trouble::Restart("the partitions were lost".into()))
            }
            _ if consumer.assignment_lost() => Ok(()),
            _ => self.settle(consumer),
        };
        self.window.revoke(partitions);
        self.reached.retain(|partition, _| !partitions.contains(partition));
        settled.or_else(|trouble| self.break_off(trouble))
    }

    /// Commits what can be, and abandons the rest to the next owner.
    pub fn finish<C: ConsumerContext>(&mut self, consumer: &BaseConsumer<C>) -> anyhow::Result<()> {
        let settled = self.settle(consumer);
        self.open = None;
        self.window.rewind();
        self.output = Output::Broken(Recovery::never());
        settled.map_err(|trouble| match trouble {
            Trouble::Restart(reason) => anyhow::anyhow!(
                "the last records were not committed, and will be read again: {reason}"
            ),
            Trouble::StaleTopics(error) | Trouble::Stop(error) => error,
        })
    }
}
