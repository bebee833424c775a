//! The `kafka` section of the configuration, checked and completed.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use super::adapter::{ClientProperties, Clients};
use super::partitions::Inputs;
use crate::config::{Delivery, Kafka, Output, Problems, Timestamp, TopicNames};

/// Under the `consumer` protocol only the brokers know the session's length. They allow none this short by default.
const ASSUMED_SESSION: Duration = Duration::from_secs(10);

/// Has no `Debug`: the clients' properties hold secrets.
pub struct Settings {
    pub config: Kafka,
    pub names: TopicNames,
    /// Whether `output` gives records another key.
    pub(super) sets_key: bool,
    pub(super) timestamp: Timestamp,
    pub(super) has_registry: bool,
    pub(super) transactional_id: String,
    /// Such as `replay`. `None` for a worker.
    pub(super) command: Option<&'static str>,
    pub(super) inputs: Inputs,
    pub(super) consumer: ClientProperties,
    pub(super) producer: ClientProperties,
    pub(super) output_reader: ClientProperties,
}

impl Settings {
    pub fn new(
        config: Kafka,
        output: &Output,
        has_registry: bool,
        problems: &mut Problems,
    ) -> Option<Self> {
        let names = TopicNames::new(&config, &output.routes, problems);
        let Clients { consumer, producer, output_reader } = Clients::new(&config, problems)?;
        (problems.is_sound("kafka") && problems.is_sound("output.routes")).then(|| Self {
            transactional_id: transactional_id(&config),
            command: None,
            config,
            names,
            sets_key: output.key.is_some(),
            has_registry,
            timestamp: output.timestamp,
            inputs: Inputs::default(),
            consumer,
            producer,
            output_reader,
        })
    }

    /// For a command that writes beside the group. Each of its runs fences the one before.
    pub fn for_command(self, command: &'static str) -> Self {
        let transactional_id = format!("{}-{command}", self.config.group);
        Self { transactional_id, command: Some(command), ..self }
    }

    /// In a compacted topic a late repeat would stay as its key's last value, so those get transactions.
    pub(super) fn delivery(&self, writes_compacted_topic: bool) -> Delivery {
        let fitting =
            if writes_compacted_topic { Delivery::ExactlyOnce } else { Delivery::AtLeastOnce };
        self.config.delivery.unwrap_or(fitting)
    }

    pub(super) fn commit_interval(&self) -> Duration {
        self.consumer.duration("auto.commit.interval.ms").unwrap_or(Duration::from_millis(500))
    }

    /// The least time that the group waits for a silent member.
    pub(super) fn session_timeout(&self) -> Duration {
        if !self.consumer.is_classic() {
            return ASSUMED_SESSION;
        }
        self.consumer.duration("session.timeout.ms").unwrap_or(Duration::from_secs(45))
    }
}

/// Workers that were not asked for transactions may share a host's name, and must not fence each other.
fn transactional_id(kafka: &Kafka) -> String {
    let id = format!("{}-{}", kafka.group, kafka.instance());
    let is_named = kafka.delivery.is_some() || kafka.instance.is_some();
    if is_named { id } else { format!("{id}-{:016x}", RandomState::new().hash_one(&id)) }
}
