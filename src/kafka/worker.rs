//! The loop. One thread turns it, and the rebalance callback runs inside its `poll`.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, Offset};
use tokio::runtime::Handle;

use super::client::{self, Inspection, Settings, TokenFeed, Topics, Unready, refused_properties};
use super::input::{self, Member, Notice, Progress};
use super::librdkafka::BlockingCalls;
use super::partitions::{Offsets, Partition};
use super::pipeline::Pipeline;
use crate::budget::Budget;
use crate::config::{self, Delivery, Problem, Problems};
use crate::enrich::Enricher;
use crate::telemetry::{Health, Metrics, Wait};

/// A full window just stops polling. Only after this long does it pause, which discards the prefetch.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// How long a shutdown lets lookups that are under way finish.
const GRACE: Duration = Duration::from_secs(5);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_NAP: Duration = Duration::from_millis(20);
/// After losing its partitions, a consumer gets this long to rejoin, and each successor twice as long.
const REJOIN_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Job {
    pub settings: Arc<Settings>,
    pub enricher: Arc<Enricher>,
    pub budget: Arc<Budget>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    pub runtime: Handle,
    pub exit_at_end: bool,
}

/// Works until [`Health::begin_shutdown`], or until something happens that no retry will mend.
pub fn run(job: Job) -> anyhow::Result<()> {
    let inspect = || client::inspect(&job.settings, &BTreeSet::new(), &job.runtime);
    let Some(Inspection { topics, warnings, awaited }) = wait_for_kafka(&job, inspect)? else {
        return Ok(());
    };
    for warning in warnings.iter().chain(&awaited) {
        warning.log_as_warning();
    }
    let Some(mut worker) = Worker::start(&job, topics.clone(), None)? else {
        return Ok(());
    };
    tracing::info!(
        group = job.settings.config.group,
        version = env!("CARGO_PKG_VERSION"),
        "started"
    );
    let mut worked = worker.work();
    while worked.is_ok() && !job.health.is_stopping() {
        worker = worker.replace(topics.clone())?;
        worked = worker.work();
    }
    job.health.begin_shutdown();
    let left = worker.leave();
    tracing::info!("stopped");
    // Dropping a consumer can block for ever, and the process is about to end.
    std::mem::forget(worker);
    worked.and(left)
}

/// Gives `None` if a shutdown comes first.
fn wait_for_kafka<T>(
    job: &Job,
    attempt: impl Fn() -> Result<T, Unready>,
) -> anyhow::Result<Option<T>> {
    let wait = job.metrics.waits.add("Kafka");
    while !job.health.is_stopping() {
        match attempt() {
            Ok(found) => return Ok(Some(found)),
            Err(Unready::Misconfigured(problems)) => return Err(problems.into()),
            Err(unreachable) => {
                let reason = unreachable.to_string();
                wait.note(&reason);
                tracing::warn!(reason, "waiting for Kafka");
            }
        }
        thread::sleep(Duration::from_millis(500));
    }
    Ok(None)
}

struct Worker<'j> {
    job: &'j Job,
    consumer: Arc<BaseConsumer<Member>>,
    tokens: TokenFeed,
    calls: BlockingCalls,
    notices: mpsc::Receiver<Notice>,
    /// Those that could not be acted on yet.
    open_notices: VecDeque<Notice>,
    /// With `--exit-at-end`, the offsets that the group has to pass.
    end: Option<Offsets>,
    full_since: Option<Instant>,
    is_paused: bool,
    wait: Arc<Wait>,
    rejoin_timeout: Duration,
}

/// What the first consumer found out before it joined.
struct Inheritance {
    end: Option<Offsets>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<'j> Worker<'j> {
    /// `None` if a shutdown comes first, which only the first consumer waits for.
    fn start(
        job: &'j Job,
        topics: Topics,
        earlier: Option<Inheritance>,
    ) -> anyhow::Result<Option<Self>> {
        let settings = &job.settings;
        let (mut names, mut partitions) = (Vec::new(), Vec::new());
        for input in &topics.inputs {
            let topic = settings.inputs.add(&input.name);
            partitions.extend((0..input.partitions).map(|number| Partition { topic, number }));
            names.push(input.name.clone());
        }
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let (notice_sender, notices) = mpsc::channel();
        let (rebalance_sender, rebalances) = mpsc::sync_channel(1);
        let pipeline = Pipeline::new(job, topics, waker.clone());
        let member = Member::new(
            settings.inputs.clone(),
            pipeline,
            notice_sender.clone(),
            rebalance_sender,
            waker.clone(),
        );
        let mut config = settings.consumer.config.clone();
        config.set("enable.partition.eof", job.exit_at_end.to_string());
        let mut consumer: BaseConsumer<Member> =
            config.create_with_context(member).map_err(refused_properties)?;
        consumer.set_nonempty_callback(move || waker.wake_by_ref());
        let mut tokens = settings.consumer.token_feed();
        tokens.supply(consumer.client());

        let consumer = Arc::new(consumer);
        let begin = || {
            let end = job.exit_at_end.then(|| {
                input::bounds(&consumer, &settings.inputs, partitions.iter().copied(), Offset::End)
            });
            let end = end.transpose().map_err(|error| unready(&config, error))?;
            input::commit_start(settings.config.start, &consumer, &settings.inputs, &partitions)
                .map_err(|error| unready(&config, error))?;
            Ok(Inheritance { end })
        };
        let Some(Inheritance { end }) =
            earlier.map_or_else(|| wait_for_kafka(job, begin), |earlier| Ok(Some(earlier)))?
        else {
            return Ok(None);
        };
        consumer
            .context()
            .pipeline
            .lock()
            .take_notice(&Notice::Inputs(names.clone()), &consumer)?;
        let progress = Progress {
            settings: settings.clone(),
            health: job.health.clone(),
            lag: job.metrics.consumer_lag.clone(),
            wait: job.metrics.waits.add("Kafka"),
            consumer: Arc::downgrade(&consumer),
            end: end.clone(),
            notices: notice_sender,
            rebalances,
            topics: names,
            partitions,
        };
        thread::Builder::new().name("progress".into()).spawn(move || progress.watch())?;
        Ok(Some(Self {
            job,
            consumer,
            tokens,
            calls: BlockingCalls::default(),
            notices,
            open_notices: VecDeque::new(),
            end,
            full_since: None,
            is_paused: false,
            wait: job.metrics.waits.add("records to get through"),
            rejoin_timeout: REJOIN_TIMEOUT,
        }))
    }

    /// Once it has lost its partitions under the `consumer` protocol, librdkafka 2.16 can stay
    /// outside the group for good, or never again get its offsets. A new consumer starts afresh.
    fn replace(self, topics: Topics) -> anyhow::Result<Self> {
        tracing::warn!(
            "this worker has stayed outside its group since it lost its partitions, or cannot read its offsets, so it makes a new consumer"
        );
        self.consumer.context().pipeline.lock().abandon_connecting();
        // With no partitions or no producer there is nothing to commit, and so nothing to report.
        let _ = self.leave();
        let Self { job, consumer, end, rejoin_timeout, .. } = self;
        // Dropping a consumer can block for ever.
        thread::spawn(move || drop(consumer));
        job.metrics.consumer_lag.reset();
        let mut worker = Self::start(job, topics, Some(Inheritance { end }))?
            .expect("a successor waits for nothing");
        worker.rejoin_timeout = rejoin_timeout.saturating_mul(2);
        *worker.consumer.context().outside_since.lock() = Some(Instant::now());
        Ok(worker)
    }

    /// Returns at a shutdown, or when the consumer has to be replaced.
    fn work(&mut self) -> anyhow::Result<()> {
        let consumer = self.consumer.clone();
        let Member { pipeline, outside_since, .. } = &**consumer.context();
        while !self.job.health.is_stopping() {
            let outside_since = *outside_since.lock();
            let stuck_since = outside_since.or(pipeline.lock().rewind_failing_since());
            match stuck_since {
                Some(since) if since.elapsed() > self.rejoin_timeout => return Ok(()),
                Some(_) => {}
                None => self.rejoin_timeout = REJOIN_TIMEOUT,
            }
            self.tokens.supply(consumer.client());
            self.take_notices();
            pipeline.lock().advance(&consumer, false)?;
            self.move_offsets_back();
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
                thread::park_timeout(linger_left.map_or(LONGEST_NAP, |left| left.min(LONGEST_NAP)));
            }
        }
        self.take_notices();
        let (mut pipeline, stopping_since) = (pipeline.lock(), Instant::now());
        while pipeline.is_working() && !pipeline.is_drained() && stopping_since.elapsed() < GRACE {
            pipeline.advance(&consumer, true)?;
            thread::park_timeout(LONGEST_NAP);
        }
        Ok(())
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

    fn move_offsets_back(&mut self) {
        let mut pipeline = self.consumer.context().pipeline.lock();
        let offsets = pipeline.offsets_to_move_back();
        if offsets.is_empty() || self.job.settings.config.delivery == Delivery::ExactlyOnce {
            return;
        }
        match self.calls.commit(
            &self.consumer,
            Some(self.job.settings.inputs.list_offsets(&offsets)),
            COMMIT_TIMEOUT,
        ) {
            Ok(()) => pipeline.note_moved_back(&offsets),
            Err(error) => {
                tracing::debug!(reason = error.to_string(), "an offset could not be moved back yet")
            }
        }
    }

    /// Polls into the open batches while there is room. Returns whether any record came.
    fn take_in(&mut self) -> anyhow::Result<bool> {
        let member = self.consumer.context();
        let (room, is_full, held_up) = {
            let pipeline = member.pipeline.lock();
            (
                pipeline.room(),
                pipeline.is_full() || !self.open_notices.is_empty(),
                pipeline.held_up(),
            )
        };
        self.full_since = is_full.then(|| self.full_since.unwrap_or_else(Instant::now));
        let pause = self.full_since.is_some_and(|since| since.elapsed() >= PAUSE_AFTER);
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
        while let Some(polled) = self.consumer.poll(Duration::ZERO) {
            match polled {
                Ok(message) => {
                    any_record = true;
                    if member.pipeline.lock().accept(&message, room) {
                        break;
                    }
                }
                Err(KafkaError::PartitionEOF(number)) => {
                    self.open_notices.extend(self.passed_end(number))
                }
                Err(error) => judge(error)?,
            }
        }
        member.failure.lock().take().map_or(Ok(any_record), Err)
    }

    /// Covers a partition whose last offsets were deleted or compacted away, so that nothing is read there.
    fn passed_end(&self, number: i32) -> Option<Notice> {
        let mut assigned = self.consumer.context().assigned();
        assigned.retain(|partition| partition.number == number);
        // The event does not name its topic.
        let partition = assigned.pop_first().filter(|_| assigned.is_empty())?;
        Some(Notice::Passed(partition, *self.end.as_ref()?.get(&partition)?))
    }

    fn leave(&self) -> anyhow::Result<()> {
        let finished = self.consumer.context().pipeline.lock().finish(&self.consumer);
        let committed = match self.job.settings.config.delivery {
            Delivery::AtLeastOnce => self.commit_stored_offsets(),
            Delivery::ExactlyOnce => Ok(()),
        };
        let started = Instant::now();
        self.consumer.close_queue()?;
        while !self.consumer.closed() && started.elapsed() < COMMIT_TIMEOUT {
            self.consumer.poll(Duration::from_millis(10));
        }
        finished.and(committed)
    }

    /// A commit is refused while the group rebalances.
    fn commit_stored_offsets(&self) -> anyhow::Result<()> {
        const NOT_COMMITTED: &str =
            "the last offsets were not committed, so their records will be repeated";
        let started = Instant::now();
        loop {
            match self.calls.commit(&self.consumer, None, COMMIT_TIMEOUT) {
                Ok(()) | Err(KafkaError::ConsumerCommit(Code::NoOffset)) => return Ok(()),
                Err(error) if started.elapsed() >= COMMIT_TIMEOUT => {
                    return Err(error).context(NOT_COMMITTED);
                }
                Err(_) => drop(self.consumer.poll(Duration::from_millis(50))),
            }
        }
    }
}

fn unready(config: &ClientConfig, error: KafkaError) -> Unready {
    match error.rdkafka_error_code().and_then(forbidden) {
        Some(problem) => Problems::from(problem).into(),
        None => client::unreachable(config, error.to_string()),
    }
}

fn forbidden(code: Code) -> Option<Problem> {
    match code {
        Code::GroupAuthorizationFailed => {
            Some(Problem::new("kafka.group", "this user may not join the group; grant Read on it"))
        }
        Code::TopicAuthorizationFailed => {
            Some(Problem::new("kafka.input", "this user may not read the topic; grant Read on it"))
        }
        _ => None,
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
