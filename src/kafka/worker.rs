//! The loop. One thread turns it, and the rebalance callback runs inside its `poll`.

use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::member::Member;
use super::progress::{self, Progress};
use super::topics::{self, Topics, Unready, refused_properties};
use super::{Offsets, Partition, Settings, bounded};
use crate::config::{self, Delivery, Problem, Problems};
use crate::enrich::Enricher;
use crate::telemetry::Health;

/// A full window just stops polling. Only after this long does it pause, which discards the prefetch.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// How long a shutdown lets lookups that are under way finish.
const GRACE: Duration = Duration::from_secs(5);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_NAP: Duration = Duration::from_millis(20);

pub struct Job {
    pub settings: Arc<Settings>,
    pub enricher: Arc<Enricher>,
    pub health: Arc<Health>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    pub exit_at_end: bool,
}

/// Works until [`Health::begin_shutdown`], or until something happens that no retry will mend.
pub fn run(job: Job) -> anyhow::Result<()> {
    let job = Arc::new(job);
    let Some(topics) =
        wait_for_kafka(&job, || topics::inspect(&job.settings, &job.enricher.runtime))?
    else {
        return Ok(());
    };
    let (topics, warnings) = topics;
    warnings.iter().for_each(Problem::log_as_warning);
    let Some(mut worker) = Worker::start(&job, topics)? else {
        return Ok(());
    };
    let worked = worker.work();
    job.health.begin_shutdown();
    let left = worker.leave();
    // Dropping a consumer can block for ever, and the process is about to end.
    std::mem::forget(worker);
    worked.and(left)
}

/// Gives `None` if a shutdown comes first.
fn wait_for_kafka<T>(
    job: &Job,
    attempt: impl Fn() -> Result<T, Unready>,
) -> anyhow::Result<Option<T>> {
    while !job.health.is_stopping() {
        match attempt() {
            Ok(found) => return Ok(Some(found)),
            Err(Unready::Misconfigured(problems)) => return Err(problems.into()),
            Err(unreachable) => {
                tracing::warn!(reason = unreachable.to_string(), "waiting for Kafka")
            }
        }
        thread::sleep(Duration::from_millis(500));
    }
    Ok(None)
}

struct Worker {
    job: Arc<Job>,
    consumer: Arc<BaseConsumer<Member>>,
    end: Option<Offsets>,
    full_since: Option<Instant>,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Worker {
    fn start(job: &Arc<Job>, topics: Topics) -> anyhow::Result<Option<Self>> {
        let partitions: Vec<_> = (topics.inputs.iter().enumerate())
            .flat_map(|(topic, input)| {
                (0..input.partitions).map(move |number| Partition { topic, number })
            })
            .collect();
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let (reset_sender, resets) = mpsc::channel();
        let member = Member::new(job, topics, reset_sender, waker.clone());
        let mut config = job.settings.consumer.clone();
        config.set("enable.partition.eof", job.exit_at_end.to_string());
        let mut consumer: BaseConsumer<Member> =
            config.create_with_context(member).map_err(refused_properties)?;
        consumer.set_nonempty_callback(move || waker.wake_by_ref());

        let mut end = None;
        if job.exit_at_end {
            let read_end =
                || progress::bounds(&consumer, &job.settings.inputs, &partitions, Offset::End);
            end = wait_for_kafka(job, || {
                read_end().map_err(|error| topics::unreachable(&config, error.to_string()))
            })?;
            if end.is_none() {
                return Ok(None);
            }
        }
        consumer.subscribe(&job.settings.config.inputs())?;
        let consumer = Arc::new(consumer);
        let progress =
            Progress { job: job.clone(), consumer: consumer.clone(), end: end.clone(), resets };
        thread::Builder::new().name("progress".into()).spawn(move || progress.watch())?;
        tracing::info!(
            group = job.settings.config.group,
            version = env!("CARGO_PKG_VERSION"),
            "started"
        );
        Ok(Some(Self { job: job.clone(), consumer, end, full_since: None }))
    }

    fn work(&mut self) -> anyhow::Result<()> {
        let consumer = self.consumer.clone();
        let pipeline = &consumer.context().pipeline;
        while !self.job.health.is_stopping() {
            pipeline.lock().advance(&consumer)?;
            self.job.health.note_turn();
            if !self.take_in()? {
                let nap =
                    pipeline.lock().linger_left().map_or(LONGEST_NAP, |left| left.min(LONGEST_NAP));
                thread::park_timeout(nap);
            }
        }
        let (mut pipeline, stopping_since) = (pipeline.lock(), Instant::now());
        while pipeline.is_working() && !pipeline.is_drained() && stopping_since.elapsed() < GRACE {
            pipeline.advance(&consumer)?;
            thread::park_timeout(LONGEST_NAP);
        }
        Ok(())
    }

    /// Polls into the open batch while there is room. Returns whether any record came.
    fn take_in(&mut self) -> anyhow::Result<bool> {
        let member = self.consumer.context();
        let room = member.pipeline.lock().room();
        let is_full = member.pipeline.lock().open_batch_is_full(room);
        self.full_since = is_full.then(|| self.full_since.unwrap_or_else(Instant::now));
        let pause = self.full_since.is_some_and(|since| since.elapsed() >= PAUSE_AFTER);
        member.set_paused(pause, &self.consumer);
        if is_full && !pause {
            return Ok(false);
        }
        let mut any_record = false;
        while let Some(polled) = self.consumer.poll(Duration::ZERO) {
            match polled {
                Ok(message) => {
                    any_record = true;
                    let mut pipeline = member.pipeline.lock();
                    pipeline.accept(&message);
                    if pipeline.open_batch_is_full(room) {
                        break;
                    }
                }
                Err(error) => self.judge(error)?,
            }
        }
        member.failure.lock().take().map_or(Ok(any_record), Err)
    }

    /// Most errors are news of a retry, and were already logged.
    fn judge(&self, error: KafkaError) -> anyhow::Result<()> {
        match error {
            KafkaError::PartitionEOF(number) => self.note_end(number),
            KafkaError::MessageConsumptionFatal(_) => bail!("the consumer cannot go on: {error}"),
            // librdkafka would skip these records.
            KafkaError::MessageConsumption(
                Code::BadCompression | Code::BadMessage | Code::NotImplemented,
            ) => {
                bail!(
                    "records in kafka.input cannot be read: {error}; move the group's offset past them to go on without them"
                )
            }
            KafkaError::MessageConsumption(Code::GroupAuthorizationFailed) => {
                bail!(Problems::from(Problem::new(
                    "kafka.group",
                    "this user may not join the group; grant Read on it"
                )))
            }
            KafkaError::MessageConsumption(Code::TopicAuthorizationFailed) => {
                bail!(Problems::from(Problem::new(
                    "kafka.input",
                    "this user may not read the topic; grant Read on it"
                )))
            }
            _ => {}
        }
        Ok(())
    }

    /// Covers a partition whose last offsets were deleted or compacted away, so that nothing is read there.
    fn note_end(&self, number: i32) {
        let assigned =
            self.consumer.assignment().map(|list| self.job.settings.inputs.partitions(&list));
        let candidates: Vec<_> =
            assigned.into_iter().flatten().filter(|partition| partition.number == number).collect();
        // The event does not name its topic.
        if let ([partition], Some(end)) = (&candidates[..], &self.end)
            && let Some(offset) = end.get(partition)
        {
            self.consumer.context().pipeline.lock().note_end(*partition, *offset);
        }
    }

    fn leave(&self) -> anyhow::Result<()> {
        let finished = self.consumer.context().pipeline.lock().finish(&self.consumer);
        let committed = match self.job.settings.config.delivery {
            Delivery::AtLeastOnce => self.commit_stored_offsets(),
            Delivery::ExactlyOnce => Ok(()),
        };
        let started = Instant::now();
        self.consumer.close_queue()?;
        while !self.consumer.closed() && started.elapsed() < LEAVE_TIMEOUT {
            self.consumer.poll(Duration::from_millis(10));
        }
        tracing::info!("stopped");
        finished.and(committed)
    }

    /// A commit is refused while the group rebalances.
    fn commit_stored_offsets(&self) -> anyhow::Result<()> {
        const NOT_COMMITTED: &str =
            "the last offsets were not committed, so their records will be repeated";
        let started = Instant::now();
        loop {
            match bounded::commit_stored_offsets(&self.consumer, LEAVE_TIMEOUT) {
                Ok(()) | Err(KafkaError::ConsumerCommit(Code::NoOffset)) => return Ok(()),
                Err(error) if started.elapsed() >= LEAVE_TIMEOUT => {
                    return Err(error).context(NOT_COMMITTED);
                }
                Err(_) => drop(self.consumer.poll(Duration::from_millis(50))),
            }
        }
    }
}
