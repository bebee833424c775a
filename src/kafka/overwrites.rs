//! Refuses the runs that would write older values over newer ones in a compacted topic.

use anyhow::anyhow;

use super::input::ConsumedRecord;
use super::job::Job;
use super::output::WriteError;
use super::partitions::Partition;
use super::seam::{Bound, Code, Environment, KafkaError, Side, unreachable};
use super::settings::Settings;
use super::startup;
use super::topics::{Topic, Topics, WrittenTopics, reached_from};
use crate::config::{Problem, Problems};
use crate::failure::Failure;

/// A new group that reads to the end is a backfill, or a replay of dead letters.
pub fn refuse_backfill(
    job: &Job,
    environment: &dyn Environment,
    topics: &Topics,
) -> Result<(), Failure> {
    if !job.exit_at_end {
        return Ok(());
    }
    let settings = &job.settings;
    let inputs = topics.inputs.iter();
    let reached =
        inputs.flat_map(|input| reached_from(&topics.written, &input.name, &settings.names));
    let tables = partitions_of(settings, reached.filter(|topic| topic.is_compacted));
    if tables.is_empty() {
        return Ok(());
    }
    let group = &settings.config.group;
    let (observer, inputs) =
        (environment.observer()?, partitions_of(settings, topics.inputs.iter()));
    let is_new = || match observer.committed(&inputs) {
        Ok(offsets) => Ok(offsets.is_empty()),
        Err(error) => Err(startup::classify(&settings.config.brokers, error)),
    };
    if !is_new()? {
        return Ok(());
    }
    let reader = environment.reader(Side::Producer, group)?;
    let bounds = |bound| reader.bounds(&tables, bound).map_err(|error| classify(settings, error));
    let (ends, firsts) = (bounds(Bound::End)?, bounds(Bound::First)?);
    let filled = tables.iter().find(|partition| firsts.get(*partition) < ends.get(*partition));
    // Asked again, since the records may be those of a worker that has started with this one.
    match filled {
        Some(table) if is_new()? => Err(Failure::needs_fix(
            "kafka.group",
            format!(
                "`{group}` is a new group, and `{}` is compacted and has records, so --exit-at-end would write older values over newer ones; with the live group's configuration, use `inlay refresh` to enrich the table again, or `inlay replay` for dead letters, or else write to an empty topic",
                settings.inputs.name(*table)
            ),
        )),
        _ => Ok(()),
    }
}

/// A dead letter that somebody has sent to its source again is that topic's newest, like any record.
#[inline]
pub fn refuse_dead_letter(
    settings: &Settings,
    written: &WrittenTopics,
    record: &ConsumedRecord<'_>,
) -> Result<(), WriteError> {
    if !record.is_replayed {
        return Ok(());
    }
    let (input, source) = (settings.inputs.name(record.position.partition), record.origin.topic);
    let mut reached = reached_from(written, source, &settings.names);
    match reached.find(|topic| topic.is_compacted) {
        Some(table) if input != source => {
            let message = format!(
                "`{input}` holds dead letters, and `{}` is compacted, so they would overwrite newer values; use `inlay replay` with the configuration of the job that wrote them",
                table.name
            );
            Err(WriteError::Stop(anyhow!(Problems::from(Problem::new("kafka.input", message)))))
        }
        _ => Ok(()),
    }
}

fn partitions_of<'t>(
    settings: &Settings,
    topics: impl Iterator<Item = &'t Topic>,
) -> Vec<Partition> {
    let mut partitions = Vec::new();
    for Topic { name, partitions: count, .. } in topics {
        let topic = settings.inputs.add(name);
        partitions.extend((0..*count).map(|number| Partition { topic, number }));
    }
    partitions.sort_unstable();
    partitions.dedup();
    partitions
}

fn classify(settings: &Settings, error: KafkaError) -> Failure {
    if error.rdkafka_error_code() == Some(Code::TopicAuthorizationFailed) {
        let message = "is compacted, so a new group's --exit-at-end has to see whether it is empty; grant the consumer's user Describe on it";
        return Failure::needs_fix("kafka.output", message);
    }
    let cluster = settings.config.cluster_to_write();
    unreachable(cluster.section, &cluster.brokers.join(","), error)
}
