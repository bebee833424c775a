//! Moves records along: from an open batch, through the window and the producer, to a commit.
//!
//! Each file below adds the methods for one part of that to [`Pipeline`].

mod commit;
mod owned;
mod positions;
mod rebalance;
mod recovery;
mod send;

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use prometheus::IntCounter;
use tokio::time::Instant;

use super::group::{Committer, Membership};
use super::input::{Intake, SealedBatch};
use super::job::Job;
use super::output::{Connector, PendingAcks, RefusalBisector, SinkState, TopicWatcher, WriteError};
use super::partitions::{InputTopicId, Partition, TopicUuid};
use super::seam::{Consumer, Environment, PolledRecord};
use super::settings::Settings;
use super::topics::{WrittenTopics, is_any_compacted};
use super::window::Window;
use crate::budget::{Budget, Charge};
use crate::config::Delivery;
use crate::telemetry::{Metrics, Throttle};
use owned::{Awaited, LogPlace, OwnedPartition};

/// How long a partition that has made way for others stays away.
const MAKE_WAY_FOR: Duration = Duration::from_secs(1);

pub struct Pipeline {
    settings: Arc<Settings>,
    environment: Arc<dyn Environment>,
    waker: Waker,

    consumer: Arc<dyn Consumer>,
    membership: Membership,
    /// Idle under `exactly_once`, where the producer commits.
    pub committer: Committer,
    /// Since when the group has not been heard from, after it took this worker's partitions away.
    pub outside_group_since: Option<Instant>,
    owned: BTreeMap<Partition, OwnedPartition>,
    /// The id that each topic had when it was last seen. `None` for one that was missing.
    latest_uuids: BTreeMap<InputTopicId, Option<TopicUuid>>,
    last_skip: Instant,

    intake: Intake,
    window: Window<SealedBatch, PendingAcks>,
    max_bytes: usize,
    budget: Arc<Budget>,
    charge: Charge,

    output: SinkState,
    connector: Connector,
    bisector: RefusalBisector,
    pub topics: TopicWatcher,
    /// Since when a new producer has been there, and the consumer has failed to go back for it.
    pub rewind_failing_since: Option<Instant>,

    metrics: Arc<Metrics>,
    route_counters: Vec<IntCounter>,
    absence_logs: Throttle,
    repeat_logs: Throttle,
}

impl Pipeline {
    pub fn new(
        job: &Job,
        connector: Connector,
        consumer: Arc<dyn Consumer>,
        topics: WrittenTopics,
    ) -> Self {
        let Connector { settings, environment, .. } = connector.clone();
        let routes = job.settings.names.routes.iter();
        Self {
            waker: environment.waker(),
            membership: Membership::new(consumer.clone()),
            committer: Committer::new(consumer.clone(), &settings, &job.metrics),
            consumer,
            outside_group_since: None,
            owned: BTreeMap::new(),
            latest_uuids: BTreeMap::new(),
            last_skip: Instant::now(),
            intake: Intake::new(job),
            window: Window::new(),
            max_bytes: job.limits.in_flight.0,
            budget: job.budget.clone(),
            charge: job.budget.charge(0),
            output: connector.connect(topics.clone()),
            connector,
            bisector: RefusalBisector::default(),
            topics: TopicWatcher::new(settings.clone(), environment.clone(), topics),
            rewind_failing_since: None,
            metrics: job.metrics.clone(),
            route_counters: routes
                .map(|route| job.metrics.routed_by_topic.with_label_values(&[&route.written]))
                .collect(),
            absence_logs: Throttle::default(),
            repeat_logs: Throttle::default(),
            settings,
            environment,
        }
    }

    /// Puts the record into an open batch. Breaks if the pipeline has to advance before the next.
    pub fn accept(&mut self, record: PolledRecord<'_>, room: usize) -> ControlFlow<()> {
        const REPEATED: &str = "the consumer gave a record out of order, which is skipped";
        let PolledRecord { position, leader_epoch, .. } = record;
        let (partition, offset) = (position.partition, position.offset);
        // A record of a partition that was handed over is someone else's to write.
        let Some(owned) = self.owned.get_mut(&partition) else { return ControlFlow::Continue(()) };
        if owned.held.is_some() {
            // This lets the loop pause it.
            return ControlFlow::Break(());
        }
        if !owned.is_start_confirmed {
            self.confirm_start(position);
            return self.accept(record, room);
        }
        if owned.note_read(LogPlace { leader_epoch, offset }) {
            return self.intake.push(record, room);
        }
        if self.repeat_logs.allows(REPEATED) {
            let topic = self.settings.inputs.name(partition);
            tracing::info!(topic, partition = partition.number, offset, "{REPEATED}");
        }
        ControlFlow::Continue(())
    }

    /// Does all that can be done without waiting. Returns an error if the worker has to stop.
    pub fn advance(&mut self, is_stopping: bool) -> anyhow::Result<()> {
        self.membership.check_if_due();
        self.advance_committer();
        let stepped = if self.is_working() { self.step(is_stopping) } else { self.recover() };
        let bytes = self.window.bytes() + self.intake.bytes();
        self.metrics.in_flight_bytes.set(bytes as i64);
        self.charge.set(bytes);
        stepped.or_else(|error| self.handle(error))
    }

    fn step(&mut self, is_stopping: bool) -> Result<(), WriteError> {
        self.retire()?;
        if self.dropped_since().is_some() {
            return Ok(());
        }
        self.skip_gaps();
        self.watch_topics()?;
        self.make_way();
        if let Err(error) = self.release_held() {
            tracing::warn!(reason = error.to_string(), "waiting for Kafka");
        }
        self.commit(self.bisector.awaits_commit())?;
        if !self.needs_transactions() {
            for lane in Vec::from_iter(self.window.lanes().map(|queue| queue.lane)) {
                // Asked for each chunk, since the process may have been frozen since the last.
                while self.may_write() && self.send(lane)? {}
            }
        }
        let hurries = is_stopping || self.intake.bytes() >= self.room();
        while let Some(lane) = self.intake.due(&self.window, hurries) {
            self.intake.seal(lane, &mut self.window);
            self.waker.wake_by_ref();
        }
        Ok(())
    }

    fn watch_topics(&mut self) -> Result<(), WriteError> {
        let (SinkState::Working(sink), Some(looked)) = (&mut self.output, self.topics.poll())
        else {
            return Ok(());
        };
        if !sink.adopt(self.topics.known()) {
            return Err(self.restart_for_changed_topics());
        }
        let reason = looked.err().map(|error| error.to_string());
        for (partition, topic) in self.awaited_topics() {
            if !self.topics.known().contains_key(topic) && self.absence_logs.allows(topic) {
                tracing::warn!(
                    topic,
                    input = self.settings.inputs.name(partition),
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
        let waiting = self.window.lanes().filter(|queue| queue.oldest.enrichment.is_waiting());
        let waiting = Vec::from_iter(waiting);
        if waiting.len() > 1
            && (self.budget.is_half_used() || self.window.bytes() > self.max_bytes / 2)
            && let Some(latest) = waiting.iter().max_by_key(|queue| queue.oldest.records.opened)
            && let Some(position) = self.window.next_unsent(latest.lane)
        {
            self.hold(position, Awaited::Turn(Instant::now() + MAKE_WAY_FOR));
        }
    }

    /// How many more bytes the window takes. An empty one takes a record of any size.
    pub fn room(&self) -> usize {
        if self.is_working() { self.max_bytes.saturating_sub(self.window.bytes()) } else { 0 }
    }

    /// Whether no more records can be taken in, except by pausing the partitions that are held up.
    pub fn is_full(&self) -> bool {
        self.intake.is_full(&self.window, self.room())
    }

    pub fn is_drained(&self) -> bool {
        self.intake.is_empty() && self.window.is_empty()
    }

    pub fn is_working(&self) -> bool {
        matches!(self.output, SinkState::Working(_))
    }

    fn is_transactional(&self) -> bool {
        self.connector.delivery == Delivery::ExactlyOnce
    }

    /// Whether a topic has turned out to be compacted since the delivery was chosen.
    pub fn needs_transactions(&self) -> bool {
        !self.is_transactional()
            && self.settings.delivery(is_any_compacted(self.topics.known()))
                == Delivery::ExactlyOnce
    }

    /// Since when this worker has known that it holds partitions which the group has taken from it.
    pub fn dropped_since(&self) -> Option<Instant> {
        self.membership.dropped_since()
    }

    /// When the next open batch is due, unless all have to wait for others anyway.
    pub fn linger_left(&self) -> Option<Duration> {
        let seals_batches = self.is_working() && self.dropped_since().is_none();
        self.intake.linger_left(&self.window).filter(|_| seals_batches)
    }

    pub fn what_holds_records_up(&self) -> Option<String> {
        if !self.is_working() {
            return Some("the producer is connecting".into());
        }
        if let Some((_, topic)) = self.awaited_topics().next() {
            return Some(format!(
                "the topic `{topic}` does not exist, or this user may not see it"
            ));
        }
        let is_waiting = self.window.lanes().any(|queue| queue.oldest.enrichment.is_waiting());
        is_waiting.then(|| "a record waits for its document, under `wait_for`".into())
    }
}
