//! Watches the group's progress from a thread of its own: lag, expired offsets and the end of a backfill.
//!
//! The brokers are asked, because a paused consumer's own figures stand still just when lag matters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;

use super::{Inputs, Job, Offsets, Partition, bootstrap};
use crate::telemetry::Throttle;

const TIMEOUT: Duration = Duration::from_secs(5);
const LAG_INTERVAL: Duration = Duration::from_secs(1);
const END_INTERVAL: Duration = Duration::from_millis(200);

/// The consumer wanted this offset, and the broker no longer had it.
pub(super) struct Reset {
    partition: Partition,
    wanted: i64,
}

impl Reset {
    /// librdkafka tells of this only in its log: `topic [3]: offset reset (at offset 17 (leader…`.
    pub fn from_log(inputs: &Inputs, message: &str) -> Option<Self> {
        let (place, rest) = message.split_once("]: offset reset (at offset ")?;
        let (topic, number) = place.rsplit_once(" [")?;
        let topic = topic.rsplit(' ').next()?;
        let wanted = rest.split([' ', ',']).next()?.parse().ok()?;
        Some(Self { partition: inputs.partition(topic, number.parse().ok()?)?, wanted })
    }
}

/// The first offsets for `Offset::Beginning`, and the last stable ones for `Offset::End`.
pub(super) fn bounds<C: ConsumerContext>(
    consumer: &BaseConsumer<C>,
    inputs: &Inputs,
    partitions: &[Partition],
    which: Offset,
) -> KafkaResult<Offsets> {
    let found = consumer.offsets_for_times(
        inputs.list(partitions.iter().map(|partition| (*partition, which))),
        TIMEOUT,
    )?;
    found.elements().iter().try_for_each(|entry| entry.error())?;
    Ok(inputs.offsets(&found))
}

pub(super) struct Progress<C: ConsumerContext> {
    pub job: Arc<Job>,
    pub consumer: Arc<BaseConsumer<C>>,
    /// With `--exit-at-end`, the offsets that the group has to pass.
    pub end: Option<Offsets>,
    pub resets: Receiver<Reset>,
}

impl<C: ConsumerContext> Progress<C> {
    pub fn watch(self) {
        let (mut reported, bootstraps) = (BTreeSet::new(), Throttle::default());
        while !self.job.health.is_stopping() {
            self.resets.try_iter().for_each(|reset| self.report_reset(&reset));
            if let Err(error) = self.report_lag(&mut reported).and_then(|()| self.stop_at_end()) {
                tracing::debug!(
                    reason = error.to_string(),
                    "the group's progress could not be read"
                );
            }
            std::thread::sleep(if self.end.is_some() { END_INTERVAL } else { LAG_INTERVAL });
            self.restore_brokers(&bootstraps);
        }
    }

    fn restore_brokers(&self, throttle: &Throttle) {
        const NONE_KNOWN: &str = "no broker is known; starting again from kafka.brokers";
        if !bootstrap::knows_a_broker(self.consumer.client()) && throttle.allows(NONE_KNOWN) {
            tracing::info!("{NONE_KNOWN}");
            bootstrap::add_brokers(self.consumer.client(), &self.job.settings.config.brokers);
        }
    }

    fn report_lag(&self, reported: &mut BTreeSet<Partition>) -> KafkaResult<()> {
        let (inputs, gauges) = (&self.job.settings.inputs, &self.job.enricher.metrics.consumer_lag);
        let labels = |partition: Partition| {
            [inputs.name(partition).to_owned(), partition.number.to_string()]
        };
        let assigned = inputs.partitions(&self.consumer.assignment()?);
        for gone in reported.extract_if(.., |partition| !assigned.contains(partition)) {
            let _ = gauges.remove_label_values(&labels(gone));
        }
        if !assigned.is_empty() {
            for (partition, lag) in
                self.distance_to(&bounds(&self.consumer, inputs, &assigned, Offset::End)?)?
            {
                gauges.with_label_values(&labels(partition)).set(lag);
                reported.insert(partition);
            }
        }
        Ok(())
    }

    fn stop_at_end(&self) -> KafkaResult<()> {
        if let Some(end) = &self.end
            && self.distance_to(end)?.values().all(|left| *left == 0)
        {
            self.resets.try_iter().for_each(|reset| self.report_reset(&reset));
            tracing::info!("the group has reached the end");
            self.job.health.begin_shutdown();
        }
        Ok(())
    }

    /// How many offsets the group has yet to commit before each of these.
    fn distance_to(&self, goals: &Offsets) -> KafkaResult<Offsets> {
        let inputs = &self.job.settings.inputs;
        let partitions: Vec<_> = goals.keys().copied().collect();
        let committed = inputs.offsets(
            &self.consumer.committed_offsets(inputs.list_offsets(goals), TIMEOUT).and_then(
                |list| {
                    list.elements().iter().try_for_each(|entry| entry.error())?;
                    Ok(list)
                },
            )?,
        );
        // A group that retention has overtaken is not done until it has noticed.
        let first = if committed.len() < goals.len() {
            bounds(&self.consumer, inputs, &partitions, Offset::Beginning)?
        } else {
            Offsets::new()
        };
        let distance = |(partition, goal): (&Partition, &i64)| {
            (
                *partition,
                (goal - committed.get(partition).or(first.get(partition)).unwrap_or(&0)).max(0),
            )
        };
        Ok(goals.iter().map(distance).collect())
    }

    fn report_reset(&self, Reset { partition, wanted }: &Reset) {
        let topic = self.job.settings.inputs.name(*partition);
        let first = self
            .consumer
            .fetch_watermarks(topic, partition.number, TIMEOUT)
            .ok()
            .map(|(first, _)| first);
        let (partition, expired) = (partition.number, first.map(|first| first - wanted));
        if expired.is_some_and(|expired| expired <= 0) {
            return tracing::error!(
                topic,
                partition,
                wanted,
                "the group's offset is past the end of the partition, so it starts again from the earliest"
            );
        }
        // If the gap cannot be measured it still counts, so that an alert fires.
        self.job.enricher.metrics.offsets_expired.inc_by(expired.unwrap_or(1) as u64);
        tracing::error!(
            topic,
            partition,
            wanted,
            expired,
            "retention removed records before they were read; keep them longer or add workers"
        );
    }
}
