//! Watches the input beside the loop: lag, topics that come and go, and the end of a backfill.
//!
//! The brokers are asked, because a paused consumer's own figures stand still just when lag matters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

use super::arrivals::Arrivals;
use crate::kafka::job::Job;
use crate::kafka::partitions::{GroupOffset, InputTopicId, Offsets};
use crate::kafka::partitions::{Partition, Position, TopicUuid};
use crate::kafka::seam::{Bound, Consumer, KafkaResult};
use crate::kafka::settings::Settings;
use crate::kafka::startup::InputAtStart;
use crate::telemetry::{Health, Lag, Metrics, Throttle, Wait};

const LAG_INTERVAL: Duration = Duration::from_secs(1);
const PATTERN_INTERVAL: Duration = Duration::from_secs(5);
const END_INTERVAL: Duration = Duration::from_millis(200);

/// News about the input, for the loop to act on.
pub enum Notice {
    /// The broker did not have this offset.
    OutOfRange(Position),
    /// The topics to read from now on.
    Inputs(Vec<String>),
    /// The partition holds no record before this offset that the group has yet to read.
    Passed(Position),
    /// `uuid` is `None` if the topic does not exist, or has none.
    TopicUuid { topic: InputTopicId, uuid: Option<TopicUuid>, asked_at: Instant },
    /// The group's offset is of the topic with this id, which no longer has the name.
    OffsetOfEarlierTopic { partition: Partition, uuid: TopicUuid },
}

pub struct LagMonitor {
    settings: Arc<Settings>,
    health: Arc<Health>,
    metrics: Arc<Metrics>,
    wait: Arc<Wait>,
    consumer: Arc<dyn Consumer>,
    notices: Sender<Notice>,
    input: InputAtStart,
    /// The partitions that the metrics show a lag for.
    reported: Vec<Partition>,
    arrivals: Arrivals,
    /// Of the topics that had one when they were last seen.
    uuids: BTreeMap<InputTopicId, TopicUuid>,
    last_matched: Instant,
    absence_logs: Throttle,
}

/// How far the group has come.
struct GroupProgress {
    /// Its offsets, or the first offset where it has none. A group that retention has overtaken
    /// is not done until it has noticed.
    done: Offsets,
    without_offset: Vec<Partition>,
}

impl LagMonitor {
    pub fn new(
        job: &Job,
        input: InputAtStart,
        consumer: Arc<dyn Consumer>,
        notices: Sender<Notice>,
    ) -> Self {
        Self {
            settings: job.settings.clone(),
            health: job.health.clone(),
            metrics: job.metrics.clone(),
            wait: job.metrics.waits.add("Kafka"),
            consumer,
            notices,
            input,
            reported: Vec::new(),
            arrivals: Arrivals::default(),
            uuids: BTreeMap::new(),
            last_matched: Instant::now(),
            absence_logs: Throttle::default(),
        }
    }

    /// Between two turns.
    pub fn interval(&self) -> Duration {
        if self.input.end.is_some() { END_INTERVAL } else { LAG_INTERVAL }
    }

    /// Blocks for a bounded time.
    pub fn turn(&mut self, assigned: Vec<Partition>) {
        self.describe_topics();
        if self.settings.names.has_patterns() && self.last_matched.elapsed() >= PATTERN_INTERVAL {
            self.match_patterns();
            self.last_matched = Instant::now();
        }
        let looked = self.log_backlog().and_then(|()| self.report_lag(assigned));
        match looked.and_then(|()| self.stop_at_end()) {
            Ok(()) => self.wait.end(),
            Err(error) => {
                let reason = error.to_string();
                self.wait.note(&reason);
                tracing::debug!(reason, "the group's progress could not be read");
            }
        }
    }

    fn describe_topics(&mut self) {
        let asked_at = Instant::now();
        let Ok(described) = self.consumer.describe_topics(&self.input.topics) else { return };
        let partitions = described.values().flatten().map(|topic| i64::from(topic.partitions));
        self.metrics.input_partitions.set(partitions.sum());
        for (name, description) in described {
            if description.is_none() && self.absence_logs.allows(&name) {
                tracing::warn!(
                    topic = name,
                    "an input topic no longer exists; it is read from its start once it is back"
                );
            }
            if let Some(topic) = self.settings.inputs.id(&name) {
                let uuid = description.and_then(|description| description.id);
                self.uuids.extend(uuid.map(|uuid| (topic, uuid)));
                let _ = self.notices.send(Notice::TopicUuid { topic, uuid, asked_at });
            }
        }
    }

    fn match_patterns(&mut self) {
        let Ok(existing) = self.consumer.topic_names() else { return };
        let topics = self.settings.names.inputs_among(existing.iter().map(String::as_str));
        if topics != self.input.topics {
            for topic in topics.iter().filter(|topic| !self.input.topics.contains(topic)) {
                tracing::info!(topic, "a new topic matches kafka.input");
            }
            let _ = self.notices.send(Notice::Inputs(topics.clone()));
            self.input.topics = topics;
        }
    }

    /// Tried once, since the figure is of no use later.
    fn log_backlog(&mut self) -> KafkaResult<()> {
        let partitions = std::mem::take(&mut self.input.partitions);
        if partitions.is_empty() {
            return Ok(());
        }
        let done = self.progress(&partitions)?.done;
        let ends = self.consumer.bounds(&partitions, Bound::End)?;
        let ahead =
            ends.iter().map(|(partition, end)| (end - done.get(partition).unwrap_or(end)).max(0));
        tracing::info!(
            records = ahead.sum::<i64>(),
            "the group has this many records left to read"
        );
        Ok(())
    }

    fn report_lag(&mut self, assigned: Vec<Partition>) -> KafkaResult<()> {
        let inputs = &self.settings.inputs;
        for gone in self.reported.iter().filter(|partition| !assigned.contains(partition)) {
            self.metrics.lag.remove(inputs.name(*gone), gone.number);
            self.arrivals.forget(*gone);
        }
        self.reported = assigned;
        let ends = self.consumer.bounds(&self.reported, Bound::End)?;
        let GroupProgress { done, without_offset } = self.progress(&self.reported)?;
        let now = Instant::now();
        for (partition, end) in ends {
            let done = done.get(&partition).copied().unwrap_or(0);
            self.arrivals.note(partition, done, end, now);
            let lag = Lag { records: (end - done).max(0), since: self.arrivals.oldest(partition) };
            self.metrics.lag.set(inputs.name(partition), partition.number, lag);
            // An autoscaler takes a partition without an offset for lag, even if retention emptied it.
            if without_offset.contains(&partition) && done == end && end > 0 {
                let _ = self.notices.send(Notice::Passed(Position { partition, offset: end }));
            }
        }
        self.arrivals.look_back(Instant::now(), |partitions, age| {
            let since = SystemTime::now().duration_since(UNIX_EPOCH + age).unwrap_or_default();
            self.consumer.bounds(partitions, Bound::Since(since.as_millis() as i64))
        });
        Ok(())
    }

    fn stop_at_end(&self) -> KafkaResult<()> {
        let Some(goals) = &self.input.end else { return Ok(()) };
        let partitions = Vec::from_iter(goals.keys().copied());
        let done = self.progress(&partitions)?.done;
        if goals.iter().any(|(partition, goal)| done.get(partition) < Some(goal)) {
            return Ok(());
        }
        // An offset past the end is one of an earlier topic, and says nothing of this one's records.
        let ends = self.consumer.bounds(&partitions, Bound::End)?;
        if done.iter().all(|(partition, done)| Some(done) <= ends.get(partition)) {
            tracing::info!("the group has reached the end");
            self.health.begin_shutdown();
        }
        Ok(())
    }

    fn progress(&self, partitions: &[Partition]) -> KafkaResult<GroupProgress> {
        let mut done = Offsets::new();
        for (partition, GroupOffset { offset, uuid }) in self.consumer.committed(partitions)? {
            match (uuid, self.uuids.get(&partition.topic)) {
                (Some(uuid), Some(present)) if uuid != *present => {
                    let _ = self.notices.send(Notice::OffsetOfEarlierTopic { partition, uuid });
                }
                _ => _ = done.insert(partition, offset),
            }
        }
        let mut without_offset = partitions.to_vec();
        without_offset.retain(|partition| !done.contains_key(partition));
        done.extend(self.consumer.bounds(&without_offset, Bound::First)?);
        Ok(GroupProgress { done, without_offset })
    }
}
