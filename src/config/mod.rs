//! The configuration file's schema. The doc comments here become the JSON Schema and the reference.

mod access;
mod aws;
mod elasticsearch;
mod kafka;
mod layers;
mod load;
mod lookup;
mod output;
mod problems;
#[cfg(test)]
mod reference;
mod scalars;
mod schema_files;
mod schema_registry;
mod source;
mod topics;
mod variables;
pub mod yaml;

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::elasticsearch::Elasticsearch;
pub use access::Access;
pub use aws::{Aws, AwsService, SearchAws};
pub use kafka::{Delivery, Kafka, KafkaCluster, Partitioning, Start, timestamp};
pub use layers::ConfigFiles;
pub use load::{FileSettings, load, load_text, read_text, shown_path};
pub use lookup::*;
pub use output::{Output, OutputFormat, RouteEntry, SetEntry, Timestamp};
pub use problems::{Problem, Problems};
pub use scalars::{
    Count, ExpressionText, Flag, OneOrMany, Period, Properties, Secret, ShortOrLong, Size,
};
pub use schema_files::SchemaFiles;
pub use schema_registry::{RegistryFraming, SchemaRegistry, SubjectNaming};
pub use topics::{Destination, RouteId, TopicNames, is_topic_name};

pub fn schema() -> serde_json::Value {
    // Draft 7 is the newest that editors' YAML support reads in full.
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<Config>()
        .into()
}

/// This file configures inlay, which enriches Kafka records from Elasticsearch or OpenSearch.
#[derive(JsonSchema)]
#[schemars(title = "inlay", deny_unknown_fields)]
pub struct Config {
    /// The same for workers that do the same job.
    #[schemars(skip)]
    pub hash: String,
    /// This section names the brokers and topics. `enrich` and `test` do not need it.
    /// See `docs/configuration.md#kafka`.
    pub kafka: Option<Kafka>,
    /// inlay reads and registers schemas in this Schema Registry.
    /// See `docs/configuration.md#schema_registry`.
    pub schema_registry: Option<SchemaRegistry>,
    /// This section names the schema of Protobuf or Avro records without a registry.
    /// See `docs/configuration.md#schema`.
    pub schema: Option<SchemaFiles>,
    /// Lookups search this Elasticsearch or OpenSearch cluster.
    /// See `docs/configuration.md#elasticsearch`.
    #[schemars(with = "Option<Elasticsearch>")]
    pub elasticsearch: Elasticsearch,
    /// The lookups run in this order, and each sees what earlier ones wrote.
    /// See `docs/configuration.md#lookups`.
    #[schemars(with = "Option<OneOrMany<Lookup>>")]
    pub lookups: Vec<(String, Lookup)>,
    /// This section shapes and routes each record after the lookups.
    /// See `docs/configuration.md#output`.
    pub output: Option<Output>,
    /// With `exact`, the path `/a/b` finds only a nested field. With `either`, it also finds a
    /// field named `a.b`.
    /// See `docs/paths.md#dotted-names`.
    #[schemars(default)]
    pub dotted_names: DottedNames,
    /// inlay looks records up in batches of this size.
    /// See `docs/configuration.md#batch`.
    #[schemars(default)]
    pub batch: Batch,
    /// These limits bound the worker's memory.
    /// See `docs/configuration.md#limits`.
    #[schemars(default)]
    pub limits: Limits,
    /// The worker serves its status page, metrics and probes here.
    /// See `docs/configuration.md#http`.
    #[schemars(default)]
    pub http: Http,
    /// Logs go to stderr, and never hold record contents or secrets.
    /// See `docs/configuration.md#log`.
    #[schemars(default)]
    pub log: Log,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DottedNames {
    #[default]
    Exact,
    Either,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Batch {
    /// A batch holds at most this many records.
    pub max_records: Count,
    /// A batch holds at most this many bytes, unless a single record is larger.
    pub max_size: Size,
    /// A batch that is not full waits this long for more records.
    pub linger: Period,
}

impl Default for Batch {
    fn default() -> Self {
        Self { max_records: Count(2000), max_size: Size::mib(1), linger: Period::millis(5) }
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Unacknowledged records and their search results may take this much memory.
    /// See `docs/caching.md#sizing`.
    pub in_flight: Size,
    /// inlay rejects a record that is larger than this, before or after enrichment.
    /// See `docs/caching.md#sizing`.
    pub record_size: Size,
}

impl Limits {
    /// The budget for records in flight, and for their opened values, keys, replies and answers.
    pub fn memory(self) -> usize {
        self.in_flight.0.max(Size::mib(32).0)
    }

    /// What the opened values, keys and answers of a single record may take.
    pub fn memory_per_record(self) -> usize {
        Size::mib(96).0.max(6 * self.record_size.0)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { in_flight: Size::mib(64), record_size: Size::mib(16) }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// This address serves the status page, `/status`, `/metrics`, `/healthz` and `/readyz`.
    /// See `docs/operations.md#the-status-page`.
    #[serde(deserialize_with = "scalars::socket_address")]
    pub listen: SocketAddr,
    /// The status page shows the most missed lookup keys, to anyone who can reach it.
    /// See `docs/operations.md#the-status-page`.
    pub show_keys: Flag,
}

impl Default for Http {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 9464).into(), show_keys: Flag(false) }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    /// inlay logs messages of this level and above.
    pub level: LogLevel,
    /// `text` is for people, and `json` writes one object per line.
    pub format: LogFormat,
}

#[derive(Clone, Copy, Default, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
    Trace,
}

#[derive(Clone, Copy, Default, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}
