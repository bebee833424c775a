//! What happens before the worker joins its group.

use std::time::Duration;

use super::group::{commit_first_offsets, commit_start};
use super::job::Job;
use super::partitions::{Offsets, Partition};
use super::seam::{Bound, Code, Consumer, Environment, KafkaError, KafkaResult, unreachable};
use super::topics::Topic;
use crate::config::{Problem, Start};
use crate::failure::Failure;

/// Gives `None` if a shutdown comes first.
pub fn wait_for_kafka<T>(
    job: &Job,
    environment: &dyn Environment,
    attempt: impl Fn() -> Result<T, Failure>,
) -> anyhow::Result<Option<T>> {
    let wait = job.metrics.waits.add("Kafka");
    while !job.health.is_stopping() {
        match attempt() {
            Ok(found) => return Ok(Some(found)),
            Err(Failure::Transient(reason)) => {
                wait.note(&reason);
                tracing::warn!(reason, "waiting for Kafka");
            }
            Err(failure) => return Err(failure.into()),
        }
        environment.sleep(Duration::from_millis(500));
    }
    Ok(None)
}

/// What is found out once, before the first consumer joins the group.
#[derive(Clone)]
pub struct InputAtStart {
    pub topics: Vec<String>,
    pub partitions: Vec<Partition>,
    /// With `--exit-at-end`, the offsets that the group has to pass.
    pub end: Option<Offsets>,
}

impl InputAtStart {
    /// Also gives a new group its first offsets.
    pub fn settle(
        job: &Job,
        environment: &dyn Environment,
        topics: &[Topic],
    ) -> Result<Self, Failure> {
        let mut input = Self { topics: Vec::new(), partitions: Vec::new(), end: None };
        for Topic { name, partitions, .. } in topics {
            let topic = job.settings.inputs.add(name);
            input.partitions.extend((0..*partitions).map(|number| Partition { topic, number }));
            input.topics.push(name.clone());
        }
        if job.exit_at_end || job.settings.config.start != Start::Earliest {
            let settled = input.settle_offsets(job, &*environment.observer()?);
            settled.map_err(|error| classify(&job.settings.config.brokers, error))?;
        }
        Ok(input)
    }

    fn settle_offsets(&mut self, job: &Job, observer: &dyn Consumer) -> KafkaResult<()> {
        let start = job.settings.config.start;
        commit_start(start, observer, &self.partitions, &job.metrics.offsets_skipped)?;
        if job.exit_at_end {
            commit_first_offsets(observer, &self.partitions)?;
            self.end = Some(observer.bounds(&self.partitions, Bound::End)?);
        }
        Ok(())
    }
}

pub fn classify(brokers: &[String], error: KafkaError) -> Failure {
    let problem = error.rdkafka_error_code().and_then(forbidden);
    problem.map_or_else(|| unreachable("kafka", &brokers.join(","), error), Failure::from)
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
