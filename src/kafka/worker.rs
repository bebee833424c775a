//! The loop. One thread turns it, and the rebalance callback runs inside its `poll`.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::client::{self, Inspection, TokenFeed, WrittenTopics, refused_properties};
use super::input::{Committer, FetchSizer, Member, Notice, Progress};
use super::job::Job;
use super::pipeline::Pipeline;
use super::startup::{InputAtStart, forbidden, wait_for_kafka};
use crate::config::{Delivery, Problems};
use crate::telemetry::Wait;

/// A full window just stops polling. Only after this long does it pause, which discards the prefetch.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// How long a shutdown lets lookups that are under way finish.
const GRACE: Duration = Duration::from_secs(5);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// A commit's result does not wake the loop.
const NAP_FOR_COMMIT: Duration = Duration::from_millis(1);
/// A turn serves at most so many log lines, of which a consumer with `debug` set has no end.
const EVENTS_PER_TURN: usize = 1000;
/// A consumer that the group has dropped gets this long to give up its partitions by itself.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(2);
/// After losing its partitions, a consumer gets this long to rejoin, and each successor twice as long.
const REJOIN_TIMEOUT: Duration = Duration::from_secs(20);

/// Works until a shutdown, or until something happens that no retry will mend.
pub fn run(job: Job) -> anyhow::Result<()> {
    let inspect = || client::inspect(&job.settings, &job.runtime);
    let Some(Inspection { topics, warnings, awaited }) = wait_for_kafka(&job, inspect)? else {
        return Ok(());
    };
    for warning in warnings.iter().chain(&awaited) {
        warning.log_as_warning();
    }
    let Some(input) = wait_for_kafka(&job, || InputAtStart::settle(&job, &topics.inputs))? else {
        return Ok(());
    };
    let mut worker = Worker::start(&job, &input, topics.written)?;
    tracing::info!(
        group = job.settings.config.group,
        version = env!("CARGO_PKG_VERSION"),
        "started"
    );
    let worked = loop {
        match worker.work() {
            Ok(Some(reason)) => worker = worker.replace(reason, &input)?,
            ended => break ended.map(drop),
        }
    };
    job.health.begin_shutdown();
    let left = worker.leave();
    tracing::info!("stopped");
    // Dropping a consumer can block for ever, and the process is about to end.
    std::mem::forget(worker);
    worked.and(left)
}

struct Worker<'j> {
    job: &'j Job,
    consumer: Arc<BaseConsumer<Member>>,
    /// `None` under `exactly_once`.
    committer: Option<Committer<Member>>,
    fetch_sizer: FetchSizer,
    tokens: TokenFeed,
    /// The topics to read, until the worker has joined its group.
    first_inputs: Option<Vec<String>>,
    notices: mpsc::Receiver<Notice>,
    /// Those that could not be acted on yet.
    open_notices: VecDeque<Notice>,
    full_since: Option<Instant>,
    is_paused: bool,
    wait: Arc<Wait>,
    rejoin_timeout: Duration,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<'j> Worker<'j> {
    fn start(job: &'j Job, input: &InputAtStart, topics: WrittenTopics) -> anyhow::Result<Self> {
        let settings = &job.settings;
        let delivery = settings.delivery(&topics);
        if settings.config.delivery.is_none() && delivery == Delivery::ExactlyOnce {
            tracing::info!(
                "a topic that this worker writes is compacted, so it delivers exactly once"
            );
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let (notice_sender, notices) = mpsc::channel();
        let (rebalance_sender, rebalances) = mpsc::sync_channel(1);
        let member = Member::new(
            settings,
            &job.metrics,
            Pipeline::new(job, topics, delivery, waker.clone()),
            notice_sender.clone(),
            rebalance_sender,
            waker.clone(),
        );
        let mut consumer: BaseConsumer<Member> = settings
            .member_config(delivery)
            .create_with_context(member)
            .map_err(refused_properties)?;
        consumer.set_nonempty_callback(move || waker.wake_by_ref());
        let mut tokens = settings.consumer.token_feed();
        tokens.supply(consumer.client());
        let fetch_sizer = FetchSizer::new(consumer.client(), settings.largest_fetch());

        let consumer = Arc::new(consumer);
        let progress = Progress {
            settings: settings.clone(),
            health: job.health.clone(),
            metrics: job.metrics.clone(),
            wait: job.metrics.waits.add("Kafka"),
            consumer: Arc::downgrade(&consumer),
            end: input.end.clone(),
            notices: notice_sender,
            rebalances,
            topics: input.topics.clone(),
            partitions: input.partitions.clone(),
        };
        thread::Builder::new().name("progress".into()).spawn(move || progress.watch())?;
        let committer = (delivery == Delivery::AtLeastOnce).then(|| {
            Committer::new(consumer.clone(), settings, job.metrics.commit_failures.clone())
        });
        Ok(Self {
            job,
            consumer,
            committer,
            fetch_sizer,
            tokens,
            first_inputs: Some(input.topics.clone()),
            notices,
            open_notices: VecDeque::new(),
            full_since: None,
            is_paused: false,
            wait: job.metrics.waits.add("records to get through"),
            rejoin_timeout: REJOIN_TIMEOUT,
        })
    }

    /// Leaves the group as cleanly as it can, and joins it again with a new consumer.
    fn replace(mut self, reason: &str, input: &InputAtStart) -> anyhow::Result<Self> {
        tracing::warn!(reason, "this worker makes a new consumer");
        self.consumer.context().pipeline.lock().abandon_connecting();
        // What it cannot commit is read again, which is no reason to stop.
        let _ = self.leave();
        let topics = self.consumer.context().pipeline.lock().topics().clone();
        let Self { job, consumer, committer, rejoin_timeout, .. } = self;
        drop(committer);
        // Dropping a consumer can block for ever.
        thread::spawn(move || drop(consumer));
        job.metrics.consumer_lag.reset();
        let mut worker = Self::start(job, input, topics)?;
        worker.rejoin_timeout = rejoin_timeout.saturating_mul(2);
        *worker.consumer.context().outside_since.lock() = Some(Instant::now());
        Ok(worker)
    }

    /// Returns `None` at a shutdown, or else the reason why the consumer has to be replaced.
    fn work(&mut self) -> anyhow::Result<Option<&'static str>> {
        let consumer = self.consumer.clone();
        let pipeline = &consumer.context().pipeline;
        while !self.job.health.is_stopping() {
            if let Some(reason) = self.reason_to_replace() {
                return Ok(Some(reason));
            }
            self.tokens.supply(consumer.client());
            self.take_notices();
            pipeline.lock().advance(&consumer, self.committer.as_mut(), false)?;
            self.join_once_connected()?;
            self.job.health.note_turn();
            let paused = self
                .is_paused
                .then(|| "limits.in_flight is full, so the partitions are paused".into());
            match pipeline.lock().what_holds_records_up().or(paused) {
                Some(reason) => self.wait.note(&reason),
                None => self.wait.end(),
            }
            if !self.take_in()? {
                let linger_left = pipeline.lock().linger_left();
                thread::park_timeout(linger_left.unwrap_or(LONGEST_NAP).min(self.longest_nap()));
            }
        }
        self.take_notices();
        let (mut pipeline, stopping_since) = (pipeline.lock(), Instant::now());
        while pipeline.is_working() && !pipeline.is_drained() && stopping_since.elapsed() < GRACE {
            pipeline.advance(&consumer, self.committer.as_mut(), true)?;
            thread::park_timeout(self.longest_nap());
        }
        Ok(None)
    }

    /// Joining first would fail the commit of an older worker with the same transactional id, whose
    /// next producer could then fence this one's.
    fn join_once_connected(&mut self) -> anyhow::Result<()> {
        let mut pipeline = self.consumer.context().pipeline.lock();
        if let Some(topics) = self.first_inputs.take_if(|_| pipeline.is_working()) {
            pipeline.take_notice(&Notice::Inputs(topics), &self.consumer)?;
        }
        Ok(())
    }

    fn longest_nap(&self) -> Duration {
        let awaits_commit = self.committer.as_ref().is_some_and(Committer::is_awaited);
        if awaits_commit { NAP_FOR_COMMIT } else { LONGEST_NAP }
    }

    /// librdkafka 2.16 has states that it never leaves, and a new consumer is the only way out.
    fn reason_to_replace(&mut self) -> Option<&'static str> {
        let member = self.consumer.context();
        let pipeline = member.pipeline.lock();
        if pipeline.needs_transactions() {
            return Some("a topic that it writes has turned out to be compacted");
        }
        if member.ignores_rebalances.load(Ordering::Relaxed) {
            return Some("an input changed in the middle of a rebalance");
        }
        if pipeline.dropped_since().is_some_and(|since| since.elapsed() > REVOKE_TIMEOUT) {
            return Some("the group has dropped it, and it still holds its partitions");
        }
        let stalls = [
            (*member.outside_since.lock(), "it has stayed outside its group"),
            (pipeline.rewind_failing_since(), "it cannot read its offsets"),
            (
                self.committer.as_ref().and_then(Committer::stuck_since),
                "the group refuses its commits",
            ),
        ];
        if stalls.iter().all(|(since, _)| since.is_none()) {
            self.rejoin_timeout = REJOIN_TIMEOUT;
        }
        let is_overdue = |since: Instant| since.elapsed() > self.rejoin_timeout;
        stalls
            .into_iter()
            .find(|(since, _)| since.is_some_and(is_overdue))
            .map(|(_, reason)| reason)
    }

    fn take_notices(&mut self) {
        self.open_notices.extend(self.notices.try_iter());
        while let Some(notice) = self.open_notices.pop_front() {
            if let Err(error) =
                self.consumer.context().pipeline.lock().take_notice(&notice, &self.consumer)
            {
                tracing::warn!(reason = error.to_string(), "waiting for Kafka");
                // The others are told again anyway.
                if matches!(notice, Notice::Reset(_) | Notice::Inputs(_)) {
                    self.open_notices.push_front(notice);
                }
                return;
            }
        }
    }

    /// Polls into the open batches while there is room. Returns whether more may be waiting.
    fn take_in(&mut self) -> anyhow::Result<bool> {
        let member = self.consumer.context();
        let pipeline = member.pipeline.lock();
        let (room, held_up) = (pipeline.room(), pipeline.held_up());
        let is_full = pipeline.is_full() || !self.open_notices.is_empty();
        // A dropped worker takes no records, and has to poll at once for the revoke.
        let is_dropped = pipeline.dropped_since().is_some();
        drop(pipeline);
        self.full_since = is_full.then(|| self.full_since.unwrap_or_else(Instant::now));
        let pause =
            is_dropped || self.full_since.is_some_and(|since| since.elapsed() >= PAUSE_AFTER);
        match (std::mem::replace(&mut self.is_paused, pause), pause) {
            (false, true) => {
                tracing::info!("partitions paused until the records in flight get through")
            }
            (true, false) => tracing::info!("partitions resumed"),
            _ => {}
        }
        member.pause_only(if pause { member.assigned() } else { held_up }, &self.consumer);
        if is_full && !pause {
            return Ok(false);
        }
        let mut any_record = false;
        let mut events = 0;
        while events < EVENTS_PER_TURN {
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(message)) => {
                    any_record = true;
                    self.fetch_sizer.note(&message, self.consumer.client());
                    if member.pipeline.lock().accept(&message, room, &self.consumer) {
                        break;
                    }
                }
                Some(Err(error)) => judge(error)?,
                // These go before a rebalance in the queue, so one a turn could keep it waiting.
                None if member.has_served_event.swap(false, Ordering::Relaxed) => events += 1,
                None => break,
            }
        }
        let is_busy = any_record || events == EVENTS_PER_TURN;
        member.failure.lock().take().map_or(Ok(is_busy), Err)
    }

    fn leave(&mut self) -> anyhow::Result<()> {
        let finished = self.consumer.context().pipeline.lock().finish(&self.consumer);
        let committed = self.commit_last_offsets();
        let started = Instant::now();
        self.consumer.close_queue()?;
        while !self.consumer.closed() && started.elapsed() < COMMIT_TIMEOUT {
            self.consumer.poll(Duration::from_millis(10));
        }
        finished.and(committed)
    }

    /// A commit is refused while the group rebalances, so this polls between its tries.
    fn commit_last_offsets(&mut self) -> anyhow::Result<()> {
        let Some(committer) = &mut self.committer else { return Ok(()) };
        committer.hurry();
        let started = Instant::now();
        loop {
            let mut pipeline = self.consumer.context().pipeline.lock();
            pipeline.commit_through(committer);
            let committed = committer.confirm(pipeline.done());
            let is_hopeless =
                pipeline.dropped_since().is_some() || started.elapsed() >= COMMIT_TIMEOUT;
            if committed.is_ok() || is_hopeless {
                return committed.context(
                    "the last offsets were not committed, so their records will be repeated",
                );
            }
            drop(pipeline);
            self.consumer.poll(NAP_FOR_COMMIT);
        }
    }
}

/// Most of the consumer's errors are news of a retry, and were already logged.
fn judge(error: KafkaError) -> anyhow::Result<()> {
    match error {
        KafkaError::MessageConsumptionFatal(_) => bail!("the consumer cannot go on: {error}"),
        // librdkafka would skip these records.
        KafkaError::MessageConsumption(
            Code::BadCompression | Code::BadMessage | Code::NotImplemented,
        ) => {
            bail!(
                "records in kafka.input cannot be read: {error}; move the group's offset past them to go on without them"
            )
        }
        KafkaError::MessageConsumption(code) if let Some(problem) = forbidden(code) => {
            bail!(Problems::from(problem))
        }
        _ => Ok(()),
    }
}
