//! The `kafka` section.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

use super::scalars::define_schema;
use super::{Aws, OneOrMany, Problems, Properties};

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// inlay connects to these bootstrap brokers, each given as `host:port`.
    pub brokers: OneOrMany<String>,
    /// inlay authenticates to Amazon MSK by IAM.
    /// See `docs/guides/aws.md#amazon-msk`.
    pub aws: Option<Aws>,
    /// Workers in this consumer group share the input's partitions.
    /// See `docs/operations.md#scaling`.
    pub group: String,
    /// inlay reads these topics. An entry that starts with `^` is a regular expression.
    /// See `docs/output.md#topics-by-pattern`.
    pub input: OneOrMany<String>,
    /// A group without offsets starts at `earliest`, `latest`, a time such as
    /// `2026-03-01T00:00:00Z`, or `24h ago`.
    /// See `docs/output.md#where-a-new-group-starts`.
    #[serde(default)]
    #[schemars(extend("default" = "earliest"))]
    pub start: Start,
    /// Enriched records go to this topic. In any topic to write, `{input}` stands for the record's
    /// input topic.
    /// See `docs/output.md#topics-by-pattern`.
    pub output: String,
    /// Rejected records go to this topic. Without it, the worker stops at the first rejected
    /// record.
    /// See `docs/delivery.md#dead-letters`.
    pub dead_letter: Option<String>,
    /// Records that miss under `on_miss: unmatched` go to this topic.
    /// See `docs/lookups.md#outcomes-and-routes`.
    pub unmatched: Option<String>,
    /// Give each worker its own name, and keep it across restarts. The default is the host name.
    /// See `docs/delivery.md#exactly-once`.
    pub instance: Option<String>,
    /// `exactly_once` uses transactions. It is the default if the worker writes a compacted topic,
    /// and `at_least_once` is the default otherwise.
    /// See `docs/delivery.md#guarantees`.
    pub delivery: Option<Delivery>,
    /// `key` partitions by Kafka key, as a Java producer does. `same` keeps the input's partition
    /// number.
    /// See `docs/output.md#key-and-headers`.
    #[serde(default)]
    pub partitioning: Partitioning,
    /// These librdkafka properties apply to every client of `brokers`. inlay refuses any that would
    /// break its delivery guarantees.
    /// See `docs/security.md#kafka`.
    #[serde(default)]
    pub properties: Properties,
    /// These librdkafka properties apply only to the consumer.
    /// See `docs/security.md#kafka`.
    #[serde(default)]
    pub consumer: Properties,
    /// These librdkafka properties apply only to the producer.
    /// See `docs/security.md#kafka`.
    #[serde(default)]
    pub producer: Properties,
    /// The worker writes everything to this other Kafka cluster, dead letters included.
    /// See `docs/output.md#writing-to-another-cluster`.
    pub output_cluster: Option<OutputCluster>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OutputCluster {
    /// inlay writes to these bootstrap brokers, each given as `host:port`.
    /// See `docs/output.md#writing-to-another-cluster`.
    pub brokers: OneOrMany<String>,
    /// inlay authenticates to these brokers by IAM. `kafka.aws` is not inherited.
    /// See `docs/guides/aws.md#amazon-msk`.
    pub aws: Option<Aws>,
    /// These librdkafka properties apply to every client of these brokers. `kafka.properties` is
    /// not inherited.
    /// See `docs/security.md#kafka`.
    #[serde(default)]
    pub properties: Properties,
}

/// The settings by which a cluster is reached, whichever section they stand in.
#[derive(Clone, Copy)]
pub struct KafkaCluster<'c> {
    pub section: &'static str,
    pub brokers: &'c OneOrMany<String>,
    pub aws: Option<&'c Aws>,
    pub properties: &'c Properties,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Start {
    #[default]
    Earliest,
    Latest,
    At(SystemTime),
    Ago(Duration),
}

impl<'de> Deserialize<'de> for Start {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = super::scalars::spelling(deserializer)?;
        let start = match (text.trim(), text.trim().strip_suffix("ago")) {
            ("earliest", _) => Some(Self::Earliest),
            ("latest", _) => Some(Self::Latest),
            (_, Some(period)) => humantime::parse_duration(period.trim()).ok().map(Self::Ago),
            (time, None) => time
                .parse::<jiff::Timestamp>()
                .ok()
                .and_then(|time| time.try_into().ok())
                .map(Self::At),
        };
        start.ok_or_else(|| {
            D::Error::custom(format!(
                "`{text}` is not `earliest`, `latest`, a time such as `2026-03-01T00:00:00Z`, or a period such as `24h ago`"
            ))
        })
    }
}

impl Start {
    /// Milliseconds since the epoch, and 0 for any time before it.
    pub fn millis(self) -> i64 {
        let time = match self {
            Self::Earliest => UNIX_EPOCH,
            Self::Latest => SystemTime::now(),
            Self::At(time) => time,
            Self::Ago(period) => SystemTime::now().checked_sub(period).unwrap_or(UNIX_EPOCH),
        };
        time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
    }
}

/// A record's timestamp, as a user writes it.
pub fn timestamp(text: &str) -> Result<i64, &'static str> {
    let as_time = |_| text.parse::<jiff::Timestamp>().map(jiff::Timestamp::as_millisecond);
    text.parse()
        .or_else(as_time)
        .map_err(|_| "write milliseconds since 1970, or a time such as 2026-03-01T00:00:00Z")
}

define_schema!(Start, "Start", {"type": "string"});

impl Kafka {
    pub fn instance(&self) -> String {
        self.instance
            .clone()
            .unwrap_or_else(|| gethostname::gethostname().to_string_lossy().into_owned())
    }

    pub fn cluster_to_read(&self) -> KafkaCluster<'_> {
        let Self { brokers, aws, properties, .. } = self;
        KafkaCluster { section: "kafka", brokers, aws: aws.as_ref(), properties }
    }

    pub fn cluster_to_write(&self) -> KafkaCluster<'_> {
        match &self.output_cluster {
            Some(OutputCluster { brokers, aws, properties }) => KafkaCluster {
                section: "kafka.output_cluster",
                brokers,
                aws: aws.as_ref(),
                properties,
            },
            None => self.cluster_to_read(),
        }
    }

    pub(super) fn validate(&self, problems: &mut Problems) {
        self.cluster_to_read().validate(problems);
        let required = [
            ("kafka.group", self.group.trim().len()),
            ("kafka.input", self.input.split_at_commas().count()),
        ];
        for (key, _) in required.into_iter().filter(|(_, length)| *length == 0) {
            problems.add(key, "is empty; give it a value");
        }
        if self.output_cluster.is_some() {
            self.cluster_to_write().validate(problems);
            if self.delivery == Some(Delivery::ExactlyOnce) {
                let message = "`exactly_once` needs a transaction, which cannot span two clusters; use `at_least_once`, or remove kafka.output_cluster";
                problems.add("kafka.delivery", message);
            }
        }
        if self.dead_letter.as_ref() == Some(&self.output) {
            let message = "is also kafka.output, whose readers will get rejected records among the enriched ones; use a separate topic for dead letters";
            problems.warn("kafka.dead_letter", message);
        }
    }
}

impl KafkaCluster<'_> {
    /// The key of one of its settings.
    pub fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.section)
    }

    fn validate(&self, problems: &mut Problems) {
        if self.brokers.split_at_commas().next().is_none() {
            problems.add(self.key("brokers"), "is empty; give it a value");
        }
        if self.brokers.iter().any(|broker| broker.contains('@')) {
            let message = format!(
                "holds credentials; give them as sasl.username and sasl.password in {}",
                self.key("properties")
            );
            problems.add(self.key("brokers"), message);
        }
        if let Some(aws) = self.aws {
            let hosts = self
                .brokers
                .split_at_commas()
                .map(|broker| broker.rsplit_once(':').map_or(broker, |(host, _)| host));
            aws.validate(&self.key("aws"), &Vec::from_iter(hosts), problems);
        }
    }
}
