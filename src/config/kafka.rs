//! The `kafka` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OneOrMany, Problems, Properties};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// Bootstrap brokers, as `host:port`.
    pub brokers: OneOrMany<String>,
    /// The consumer group. Workers in one group share the input's partitions.
    pub group: String,
    /// Topics to read. A new group starts at the earliest offset.
    pub input: OneOrMany<String>,
    /// The topic for enriched records.
    pub output: String,
    /// The topic for rejected records. Without it the worker stops at the first one.
    pub dead_letter: Option<String>,
    /// The topic for records that a lookup with `on_miss: unmatched` missed.
    pub unmatched: Option<String>,
    /// This worker's name, by default the host's. It must differ per worker and should survive a restart.
    pub instance: Option<String>,
    /// `exactly_once` commits outputs and offsets in one transaction.
    #[serde(default)]
    pub delivery: Delivery,
    /// `key` places records as a Java producer would; `same` keeps the input's partition number.
    #[serde(default)]
    pub partitioning: Partitioning,
    /// librdkafka properties for both clients. One that would break a promise is refused.
    #[serde(default)]
    pub properties: Properties,
    /// librdkafka properties for the consumer only.
    #[serde(default)]
    pub consumer: Properties,
    /// librdkafka properties for the producer only.
    #[serde(default)]
    pub producer: Properties,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    #[default]
    AtLeastOnce,
    ExactlyOnce,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Partitioning {
    #[default]
    Key,
    Same,
}

impl Kafka {
    pub fn inputs(&self) -> Vec<&str> {
        let mut inputs: Vec<_> = self.input.split_at_commas().collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs
    }

    /// Each topic that the worker writes, with its key in the file.
    pub fn destinations(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let topics = [
            ("kafka.output", Some(&self.output)),
            ("kafka.unmatched", self.unmatched.as_ref()),
            ("kafka.dead_letter", self.dead_letter.as_ref()),
        ];
        topics.into_iter().filter_map(|(key, topic)| Some((key, topic?.as_str())))
    }

    pub fn instance(&self) -> String {
        self.instance
            .clone()
            .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned())
    }

    pub(super) fn validate(&self, problems: &mut Problems) {
        let inputs = self.inputs();
        let required = [
            ("kafka.brokers", self.brokers.split_at_commas().count()),
            ("kafka.group", self.group.trim().len()),
            ("kafka.input", inputs.len()),
        ];
        for (key, _) in required.into_iter().filter(|(_, length)| *length == 0) {
            problems.add(key, "is empty; give it a value");
        }
        if self.brokers.iter().any(|broker| broker.contains('@')) {
            problems.add("kafka.brokers", "holds credentials; give them as sasl.username and sasl.password in kafka.properties");
        }
        for (key, topic) in self.destinations().filter(|(_, topic)| inputs.contains(topic)) {
            problems.add(
                key,
                format!(
                    "`{topic}` is also in kafka.input, so records would loop; use another topic"
                ),
            );
        }
        if self.dead_letter.as_ref() == Some(&self.output) {
            let message = "is also kafka.output, whose readers will get rejected records among the enriched; use a topic of its own";
            problems.warn("kafka.dead_letter", message);
        }
        for (key, topic) in
            inputs.iter().map(|topic| ("kafka.input", *topic)).chain(self.destinations())
        {
            if topic.is_empty()
                || !topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            {
                problems.add(
                    key,
                    format!("{topic:?} is not a topic name; use letters, digits, `.`, `_` and `-`"),
                );
            }
        }
    }
}
