//! Watches the input from a thread of its own: lag, topics that come and go, and the end of a backfill.
//!
//! The brokers are asked, because a paused consumer's own figures stand still just when lag matters.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;

use super::offsets::{bounds, committed};
use crate::kafka::client::Settings;
use crate::kafka::librdkafka::{self, Reset, TopicId};
use crate::kafka::partitions::{Offsets, Partition};
use crate::telemetry::{Health, Metrics, Throttle, Wait};

const TIMEOUT: Duration = Duration::from_secs(5);
const LAG_INTERVAL: Duration = Duration::from_secs(1);
const PATTERN_INTERVAL: Duration = Duration::from_secs(5);
const END_INTERVAL: Duration = Duration::from_millis(200);

/// News about the input, for the loop to act on.
pub enum Notice {
    Reset(Reset),
    /// The topics to read from now on.
    Inputs(Vec<String>),
    /// The partition holds no record before this offset that the group has yet to read.
    Passed(Partition, i64),
    /// `None` if the topic does not exist, or has no id.
    TopicId {
        topic: usize,
        id: Option<TopicId>,
        asked_at: Instant,
    },
}

pub struct Progress<C: ConsumerContext> {
    pub settings: Arc<Settings>,
    pub health: Arc<Health>,
    pub metrics: Arc<Metrics>,
    pub wait: Arc<Wait>,
    /// The thread ends with its consumer.
    pub consumer: Weak<BaseConsumer<C>>,
    /// With `--exit-at-end`, the offsets that the group has to pass.
    pub end: Option<Offsets>,
    pub notices: Sender<Notice>,
    /// Each rebalance starts the next turn at once. librdkafka pauses all partitions meanwhile, and then
    /// fetches again only when its thread for the broker wakes: after up to a second, or for a request.
    pub rebalances: Receiver<()>,
    /// The topics being read, and their partitions at start.
    pub topics: Vec<String>,
    pub partitions: Vec<Partition>,
}

impl<C: ConsumerContext> Progress<C> {
    pub fn watch(mut self) {
        let mut reported = BTreeSet::new();
        let (bootstraps, absences) = (Throttle::default(), Throttle::default());
        let (mut is_first_turn, mut last_matched) = (true, Instant::now());
        while !self.health.is_stopping()
            && let Some(consumer) = self.consumer.upgrade()
        {
            if !std::mem::take(&mut is_first_turn) {
                self.restore_brokers(&consumer, &bootstraps);
            }
            self.look_at_topics(&consumer, &absences);
            if self.settings.names.has_patterns() && last_matched.elapsed() >= PATTERN_INTERVAL {
                self.match_patterns(&consumer);
                last_matched = Instant::now();
            }
            let looked = self
                .log_backlog(&consumer)
                .and_then(|()| self.report_lag(&consumer, &mut reported))
                .and_then(|()| self.stop_at_end(&consumer));
            match looked {
                Ok(()) => self.wait.end(),
                Err(error) => {
                    let reason = error.to_string();
                    self.wait.note(&reason);
                    tracing::debug!(reason, "the group's progress could not be read");
                }
            }
            drop(consumer);
            let interval = if self.end.is_some() { END_INTERVAL } else { LAG_INTERVAL };
            let _ = self.rebalances.recv_timeout(interval);
        }
    }

    fn restore_brokers(&self, consumer: &BaseConsumer<C>, throttle: &Throttle) {
        const NONE_KNOWN: &str = "no broker is known; starting again from kafka.brokers";
        if !librdkafka::knows_a_broker(consumer.client()) && throttle.allows(NONE_KNOWN) {
            tracing::info!("{NONE_KNOWN}");
            librdkafka::add_brokers(consumer.client(), &self.settings.config.brokers);
        }
    }

    fn look_at_topics(&self, consumer: &BaseConsumer<C>, throttle: &Throttle) {
        let asked_at = Instant::now();
        let topics = Vec::from_iter(self.topics.iter().map(String::as_str));
        let Ok(described) = librdkafka::describe_topics(consumer.client(), &topics, TIMEOUT) else {
            return;
        };
        let partitions = described.values().flatten().map(|topic| i64::from(topic.partitions));
        self.metrics.input_partitions.set(partitions.sum());
        for (name, description) in described {
            if description.is_none() && throttle.allows(&name) {
                tracing::warn!(
                    topic = name,
                    "an input topic no longer exists; it is read from its start once it is back"
                );
            }
            if let Some(Partition { topic, .. }) = self.settings.inputs.partition(&name, 0) {
                let id = description.and_then(|description| description.id);
                let _ = self.notices.send(Notice::TopicId { topic, id, asked_at });
            }
        }
    }

    fn match_patterns(&mut self, consumer: &BaseConsumer<C>) {
        let Ok(metadata) = consumer.fetch_metadata(None, TIMEOUT) else { return };
        let topics =
            self.settings.names.inputs_among(metadata.topics().iter().map(|topic| topic.name()));
        if topics != self.topics {
            for topic in topics.iter().filter(|topic| !self.topics.contains(topic)) {
                tracing::info!(topic, "a new topic fits kafka.input");
            }
            let _ = self.notices.send(Notice::Inputs(topics.clone()));
            self.topics = topics;
        }
    }

    /// Tried once, since the figure is of no use later.
    fn log_backlog(&mut self, consumer: &BaseConsumer<C>) -> KafkaResult<()> {
        let partitions = std::mem::take(&mut self.partitions);
        if partitions.is_empty() {
            return Ok(());
        }
        let (done, _) = self.done_until(consumer, &partitions)?;
        let ends = bounds(consumer, &self.settings.inputs, partitions, Offset::End)?;
        let ahead =
            ends.iter().map(|(partition, end)| (end - done.get(partition).unwrap_or(end)).max(0));
        tracing::info!(records = ahead.sum::<i64>(), "ahead of the group in the input");
        Ok(())
    }

    fn report_lag(
        &self,
        consumer: &BaseConsumer<C>,
        reported: &mut BTreeSet<Partition>,
    ) -> KafkaResult<()> {
        let inputs = &self.settings.inputs;
        let labels = |partition: Partition| {
            [inputs.name(partition).to_owned(), partition.number.to_string()]
        };
        let assigned = inputs.partitions(&consumer.assignment()?);
        for gone in reported.extract_if(.., |partition| !assigned.contains(partition)) {
            let _ = self.metrics.consumer_lag.remove_label_values(&labels(gone));
        }
        let ends = bounds(consumer, inputs, assigned.iter().copied(), Offset::End)?;
        let (done, uncommitted) = self.done_until(consumer, &assigned)?;
        for (partition, end) in ends {
            let done = done.get(&partition).copied().unwrap_or(0);
            self.metrics
                .consumer_lag
                .with_label_values(&labels(partition))
                .set((end - done).max(0));
            reported.insert(partition);
            // An autoscaler takes a partition without an offset for lag, even if retention emptied it.
            if uncommitted.contains(&partition) && done == end && end > 0 {
                let _ = self.notices.send(Notice::Passed(partition, end));
            }
        }
        Ok(())
    }

    fn stop_at_end(&self, consumer: &BaseConsumer<C>) -> KafkaResult<()> {
        let Some(goals) = &self.end else { return Ok(()) };
        let partitions: Vec<_> = goals.keys().copied().collect();
        let (done, _) = self.done_until(consumer, &partitions)?;
        if goals.iter().any(|(partition, goal)| done.get(partition) < Some(goal)) {
            return Ok(());
        }
        // An offset past the end is one of an earlier topic, and says nothing of this one's records.
        let ends = bounds(consumer, &self.settings.inputs, partitions, Offset::End)?;
        if done.iter().all(|(partition, done)| Some(done) <= ends.get(partition)) {
            tracing::info!("the group has reached the end");
            self.health.begin_shutdown();
        }
        Ok(())
    }

    /// The group's offsets, or the first offset where it has none; and which partitions those are.
    /// A group that retention has overtaken is not done until it has noticed.
    fn done_until(
        &self,
        consumer: &BaseConsumer<C>,
        partitions: &[Partition],
    ) -> KafkaResult<(Offsets, Vec<Partition>)> {
        let inputs = &self.settings.inputs;
        let mut done = committed(consumer, inputs, partitions.iter().copied())?;
        let uncommitted: Vec<_> =
            partitions.iter().copied().filter(|partition| !done.contains_key(partition)).collect();
        done.extend(bounds(consumer, inputs, uncommitted.iter().copied(), Offset::Beginning)?);
        Ok((done, uncommitted))
    }
}
