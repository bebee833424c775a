//! The loop. One thread turns it: act on news, advance the pipeline, poll.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Context, bail};
use tokio::time::Instant;

use super::iam;
use super::input::{LagMonitor, Notice};
use super::job::Job;
use super::output::Connector;
use super::overwrites;
use super::pipeline::Pipeline;
use super::seam::{Code, Consumer, Environment, Event, KafkaError};
use super::startup::{InputAtStart, forbidden, wait_for_kafka};
use super::task::Task;
use super::topics::{self, Inspection, WrittenTopics, WrittenTopicsAre, is_any_compacted};
use crate::config::{Delivery, Problems};
use crate::telemetry::{Throttle, Wait};

/// A full window just stops polling. Only after this long does it pause, which discards the prefetch.
const PAUSE_AFTER: Duration = Duration::from_secs(2);
/// How long a shutdown lets lookups that are under way finish.
const GRACE: Duration = Duration::from_secs(5);
const COMMIT_TIMEOUT: Duration = Duration::from_secs(4);
const LONGEST_PARK: Duration = Duration::from_millis(20);
/// A commit's result does not wake the loop.
const PARK_FOR_COMMIT: Duration = Duration::from_millis(1);
/// A consumer that the group has dropped gets this long to give up its partitions by itself.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(2);
/// After losing its partitions, a consumer gets this long to rejoin, and each successor twice as long.
const REJOIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A successor that is stuck too is kept this long, since each new consumer makes the group rebalance.
const KEEP_SUCCESSOR: Duration = Duration::from_secs(10);

pub fn run(job: &Job, environment: Arc<dyn Environment>) -> anyhow::Result<()> {
    // Both are tried again together, since an input can be deleted between them.
    let prepare = || {
        let inspection = topics::inspect(&job.settings, WrittenTopicsAre::Needed, &*environment)?;
        overwrites::refuse_backfill(job, &*environment, &inspection.topics)?;
        let input = InputAtStart::settle(job, &*environment, &inspection.topics.inputs)?;
        Ok((inspection, input))
    };
    let Some((inspection, input)) = wait_for_kafka(job, &*environment, prepare)? else {
        return Ok(());
    };
    let Inspection { topics, warnings, awaited } = inspection;
    for warning in warnings.iter().chain(&awaited) {
        warning.log_as_warning();
    }
    let mut worker = Worker::start(job, environment, &input, topics.written)?;
    let group = &job.settings.config.group;
    tracing::info!(group, version = env!("CARGO_PKG_VERSION"), "started");

    let mut worked = Ok(());
    while worked.is_ok() && !job.health.is_stopping() {
        match worker.reason_to_replace() {
            Some(reason) => worker = worker.replace(reason, &input)?,
            None => worked = worker.turn(),
        }
    }
    job.health.begin_shutdown();
    let worked = worked.and_then(|()| worker.drain());
    let left = worker.leave();
    tracing::info!("stopped");
    worked.and(left)
}

/// All that lasts as long as one consumer.
struct Worker<'j> {
    job: &'j Job,
    environment: Arc<dyn Environment>,
    consumer: Arc<dyn Consumer>,
    pipeline: Pipeline,
    /// The topics to read, until the worker has joined its group.
    first_inputs: Option<Vec<String>>,
    /// `None` while it takes a turn, in `monitor_turn`.
    monitor: Option<LagMonitor>,
    monitor_turn: Option<Task<LagMonitor>>,
    /// `None` if the next turn is due at once.
    last_monitored: Option<Instant>,
    notices: mpsc::Receiver<Notice>,
    /// Those that have yet to be acted on.
    open_notices: VecDeque<Notice>,
    full_since: Option<Instant>,
    is_paused: bool,
    /// Why the consumer has said that it is stuck, if it has.
    stuck_because: Option<&'static str>,
    /// Until then, being stuck is no reason to replace the consumer.
    kept_until: Instant,
    rejoin_timeout: Duration,
    wait: Arc<Wait>,
    refusal_logs: Throttle,
}

impl<'j> Worker<'j> {
    fn start(
        job: &'j Job,
        environment: Arc<dyn Environment>,
        input: &InputAtStart,
        topics: WrittenTopics,
    ) -> anyhow::Result<Self> {
        let settings = job.settings.clone();
        let delivery = settings.delivery(is_any_compacted(&topics));
        if settings.config.delivery.is_none() && delivery == Delivery::ExactlyOnce {
            tracing::info!(
                "a topic that this worker writes is compacted, so it delivers exactly once"
            );
        }
        let consumer = environment.member(delivery)?;
        let connector = Connector { settings, environment: environment.clone(), delivery };
        let (notice_sender, notices) = mpsc::channel();
        Ok(Self {
            job,
            environment,
            pipeline: Pipeline::new(job, connector, consumer.clone(), topics),
            first_inputs: Some(input.topics.clone()),
            monitor: Some(LagMonitor::new(job, input.clone(), consumer.clone(), notice_sender)),
            consumer,
            monitor_turn: None,
            last_monitored: None,
            notices,
            open_notices: VecDeque::new(),
            full_since: None,
            is_paused: false,
            stuck_because: None,
            kept_until: Instant::now(),
            rejoin_timeout: REJOIN_TIMEOUT,
            wait: job.metrics.waits.add("records to get through"),
            refusal_logs: Throttle::default(),
        })
    }

    fn turn(&mut self) -> anyhow::Result<()> {
        self.consumer.renew_credentials();
        self.run_monitor();
        self.take_notices();
        self.pipeline.advance(false)?;
        topics::check_delivery(&self.job.settings, self.pipeline.topics.known())
            .map_err(Problems::from)?;
        // Joining first would fail the commit of an older worker with the same transactional id,
        // whose next producer could then fence this one's.
        if let Some(topics) = self.first_inputs.take_if(|_| self.pipeline.is_working()) {
            self.consumer.subscribe(&topics)?;
        }
        self.job.health.note_turn();
        let paused =
            self.is_paused.then(|| "limits.in_flight is full, so the partitions are paused".into());
        // Nothing else would tell that only the output's cluster is down.
        let outage = self.pipeline.topics.last_failure().filter(|_| !self.pipeline.is_drained());
        let outage = outage.map(ToString::to_string);
        match outage.or(self.pipeline.what_holds_records_up()).or(paused) {
            Some(reason) => self.wait.note(&reason),
            None => self.wait.end(),
        }
        let had_event = self.apply_backpressure() && self.poll()?;
        if !had_event {
            let linger_left = self.pipeline.linger_left().unwrap_or(LONGEST_PARK);
            self.environment.park(linger_left.min(self.longest_park()));
        }
        Ok(())
    }

    fn run_monitor(&mut self) {
        if let Some(monitor) = self.monitor_turn.as_ref().and_then(Task::try_result) {
            self.monitor = Some(monitor);
            self.last_monitored = self.last_monitored.map(|_| Instant::now());
        }
        let last = self.last_monitored;
        let is_due =
            |monitor: &mut LagMonitor| last.is_none_or(|last| last.elapsed() >= monitor.interval());
        if let Some(mut monitor) = self.monitor.take_if(is_due) {
            let assigned = self.pipeline.assigned();
            self.last_monitored = Some(Instant::now());
            self.monitor_turn = Some(Task::start(&*self.environment, move || {
                monitor.turn(assigned);
                monitor
            }));
        }
    }

    fn take_notices(&mut self) {
        self.open_notices.extend(self.notices.try_iter());
        while let Some(notice) = self.open_notices.pop_front() {
            if let Err(error) = self.pipeline.take_notice(&notice) {
                tracing::warn!(reason = error.to_string(), "waiting for Kafka");
                // The others are told again anyway.
                if matches!(notice, Notice::OutOfRange(_) | Notice::Inputs(_)) {
                    self.open_notices.push_front(notice);
                }
                return;
            }
        }
    }

    /// Pauses the partitions that can take no more. Returns whether to poll.
    fn apply_backpressure(&mut self) -> bool {
        let is_full = self.pipeline.is_full() || !self.open_notices.is_empty();
        self.full_since = is_full.then(|| self.full_since.unwrap_or_else(Instant::now));
        // A dropped worker takes no records, and has to poll at once for the revoke.
        let pause = self.pipeline.dropped_since().is_some()
            || self.full_since.is_some_and(|since| since.elapsed() >= PAUSE_AFTER);
        match (std::mem::replace(&mut self.is_paused, pause), pause) {
            (false, true) => {
                tracing::info!("partitions paused until the records in flight get through")
            }
            (true, false) => tracing::info!("partitions resumed"),
            _ => {}
        }
        self.pipeline.pause(pause);
        pause || !is_full
    }

    /// Takes records into the open batches while there is room, or else one other event.
    /// Returns whether there was any.
    fn poll(&mut self) -> anyhow::Result<bool> {
        let room = self.pipeline.room();
        let mut polled = Ok(false);
        self.consumer.clone().poll(&mut |event| {
            polled = Ok(true);
            match event {
                Event::Record(record) => return self.pipeline.accept(record, room),
                other => polled = self.handle(other).map(|()| true),
            }
            ControlFlow::Break(())
        });
        polled
    }

    fn handle(&mut self, event: Event<'_>) -> anyhow::Result<()> {
        // After a rebalance librdkafka fetches again only when its thread for the broker wakes:
        // after up to a second, or for a request such as the monitor's.
        if matches!(event, Event::Assigned(_) | Event::Revoked(_)) {
            self.last_monitored = None;
        }
        match event {
            // Only a worker that is leaving comes here with one, and the next owner reads it again.
            Event::Record(_) => {}
            Event::Assigned(partitions) => self.pipeline.assign(&partitions),
            Event::Revoked(partitions) => self.pipeline.revoke(&partitions)?,
            Event::OutOfRange(wanted) => self.open_notices.push_back(Notice::OutOfRange(wanted)),
            Event::CommitFailed(error) => self.pipeline.committer.note_failure(&error),
            Event::Stuck(reason) => self.stuck_because = Some(reason),
            Event::Error(KafkaError::MessageConsumption(code))
                if self.job.settings.config.aws.is_some()
                    && let Some(fix) = iam::fix_for_reading(code) =>
            {
                if self.refusal_logs.allows(fix) {
                    tracing::warn!(
                        reason = format!("MSK forbids a read: {code}; {fix}"),
                        "waiting for Kafka"
                    );
                }
            }
            Event::Error(error) => stop_if_fatal(error)?,
        }
        Ok(())
    }

    fn longest_park(&self) -> Duration {
        if self.pipeline.committer.is_awaited() { PARK_FOR_COMMIT } else { LONGEST_PARK }
    }

    /// librdkafka 2.16 has states that it never leaves, and a new consumer is the only way out.
    fn reason_to_replace(&mut self) -> Option<&'static str> {
        let pipeline = &self.pipeline;
        if pipeline.needs_transactions() {
            return Some("a topic that it writes has turned out to be compacted");
        }
        if self.stuck_because.is_some() && Instant::now() >= self.kept_until {
            return self.stuck_because;
        }
        if pipeline.dropped_since().is_some_and(|since| since.elapsed() > REVOKE_TIMEOUT) {
            return Some("the group has dropped it, and it still holds its partitions");
        }
        let stalls = [
            ("it has stayed outside its group", pipeline.outside_group_since),
            ("it cannot read its offsets", pipeline.rewind_failing_since),
            ("the group refuses its commits", pipeline.committer.stuck_since()),
        ];
        if stalls.iter().all(|(_, since)| since.is_none()) {
            self.rejoin_timeout = REJOIN_TIMEOUT;
        }
        let is_overdue = |since: Instant| since.elapsed() > self.rejoin_timeout;
        let overdue = stalls.into_iter().find(|(_, since)| since.is_some_and(is_overdue));
        overdue.map(|(reason, _)| reason)
    }

    /// Leaves the group as cleanly as it can, and joins it again with a new consumer.
    fn replace(mut self, reason: &str, input: &InputAtStart) -> anyhow::Result<Self> {
        tracing::warn!(reason, "this worker restarts its consumer");
        self.pipeline.abandon_connecting();
        // What it cannot commit is read again, which is no reason to stop.
        let _ = self.leave();
        self.job.metrics.lag.clear();
        let topics = self.pipeline.topics.known().clone();
        let mut worker = Self::start(self.job, self.environment, input, topics)?;
        worker.kept_until = Instant::now() + KEEP_SUCCESSOR;
        worker.rejoin_timeout = self.rejoin_timeout.saturating_mul(2);
        worker.pipeline.outside_group_since = Some(Instant::now());
        Ok(worker)
    }

    /// Gives the records in flight some time to get through.
    fn drain(&mut self) -> anyhow::Result<()> {
        self.take_notices();
        let deadline = Instant::now() + GRACE;
        while self.pipeline.is_working() && !self.pipeline.is_drained() && Instant::now() < deadline
        {
            self.pipeline.advance(true)?;
            self.environment.park(self.longest_park());
        }
        Ok(())
    }

    fn leave(&mut self) -> anyhow::Result<()> {
        let finished = self.pipeline.finish();
        self.pipeline.committer.hurry();
        // A commit is refused while the group rebalances, so the worker has to poll between tries.
        self.poll_until(|worker| {
            worker.pipeline.advance_committer();
            worker.pipeline.confirm_committed().is_ok() || worker.pipeline.dropped_since().is_some()
        });
        let committed = self.pipeline.confirm_committed();
        self.consumer.close()?;
        self.poll_until(|worker| worker.consumer.is_closed());
        finished?;
        committed
            .context("the last offsets were not committed, so their records will be duplicated")
    }

    /// For a worker that is leaving, and so takes no records and heeds no errors.
    fn poll_until(&mut self, is_done: impl Fn(&mut Self) -> bool) {
        let deadline = Instant::now() + COMMIT_TIMEOUT;
        while !is_done(self) && Instant::now() < deadline {
            self.consumer.clone().poll(&mut |event| {
                let _ = self.handle(event);
                ControlFlow::Break(())
            });
            self.environment.sleep(PARK_FOR_COMMIT);
        }
    }
}

/// Most of the consumer's errors are news of a retry, and were already logged.
fn stop_if_fatal(error: KafkaError) -> anyhow::Result<()> {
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
