//! What happens before the worker joins its group.

use std::thread;
use std::time::Duration;

use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientConfig, Offset};

use super::client::{self, Observer, Settings, Topic, Unready};
use super::input;
use super::job::Job;
use super::partitions::{Offsets, Partition};
use crate::config::{Problem, Problems, Start};

/// Gives `None` if a shutdown comes first.
pub fn wait_for_kafka<T>(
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

/// What is found out once, before the first consumer joins the group.
pub struct InputAtStart {
    pub topics: Vec<String>,
    pub partitions: Vec<Partition>,
    /// With `--exit-at-end`, the offsets that the group has to pass.
    pub end: Option<Offsets>,
}

impl InputAtStart {
    /// Also gives a new group its first offsets.
    pub fn settle(job: &Job, topics: &[Topic]) -> Result<Self, Unready> {
        let mut input = Self { topics: Vec::new(), partitions: Vec::new(), end: None };
        for Topic { name, partitions, .. } in topics {
            let topic = job.settings.inputs.add(name);
            input.partitions.extend((0..*partitions).map(|number| Partition { topic, number }));
            input.topics.push(name.clone());
        }
        if job.exit_at_end || job.settings.config.start != Start::Earliest {
            let observer = Observer::connect(&job.settings)?;
            let settled = input.settle_offsets(job, &observer);
            settled.map_err(|error| unready(&job.settings.consumer.config, error))?;
        }
        Ok(input)
    }

    fn settle_offsets(&mut self, job: &Job, observer: &Observer) -> KafkaResult<()> {
        let Settings { config, inputs, .. } = &*job.settings;
        let partitions = &self.partitions;
        input::commit_start(
            config.start,
            observer,
            inputs,
            partitions,
            &job.metrics.offsets_skipped,
        )?;
        if job.exit_at_end {
            input::commit_first_offsets(observer, inputs, partitions)?;
            self.end = Some(input::bounds(observer, inputs, partitions.clone(), Offset::End)?);
        }
        Ok(())
    }
}

fn unready(config: &ClientConfig, error: KafkaError) -> Unready {
    match error.rdkafka_error_code().and_then(forbidden) {
        Some(problem) => Problems::from(problem).into(),
        None => client::unreachable(config, error.to_string()),
    }
}

pub fn forbidden(code: Code) -> Option<Problem> {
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
