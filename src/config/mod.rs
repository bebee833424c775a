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

/// Configuration of inlay, which enriches Kafka records from Elasticsearch.
#[derive(JsonSchema)]
#[schemars(title = "inlay", deny_unknown_fields)]
pub struct Config {
    /// The same for workers that do the same job.
    #[schemars(skip)]
    pub hash: String,
    /// Where records come from and go to. Only `inlay run` needs it.
    pub kafka: Option<Kafka>,
    /// Where the schemas of Avro, Protobuf and JSON Schema records are kept.
    pub schema_registry: Option<SchemaRegistry>,
    /// The schema of Protobuf or Avro records that have no registry and no frame.
    pub schema: Option<SchemaFiles>,
    /// The search cluster that holds the reference data. Only lookups need it.
    #[schemars(with = "Option<Elasticsearch>")]
    pub elasticsearch: Elasticsearch,
    /// Applied in this order; each sees what earlier ones wrote.
    #[schemars(with = "Option<OneOrMany<Lookup>>")]
    pub lookups: Vec<(String, Lookup)>,
    /// Shapes and routes each record after the lookups.
    pub output: Option<Output>,
    /// With `either`, the path `/a/b` also finds a member named `a.b`, in records and documents.
    #[schemars(default)]
    pub dotted_names: DottedNames,
    /// When a batch of records is sealed and looked up.
    #[schemars(default)]
    pub batch: Batch,
    /// Bounds on memory.
    #[schemars(default)]
    pub limits: Limits,
    /// The worker's own endpoints.
    #[schemars(default)]
    pub http: Http,
    /// Logs go to stderr, and never hold record contents or secrets.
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
    /// The most records in a batch.
    pub max_records: Count,
    /// The most bytes in a batch; one larger record still makes a batch.
    pub max_size: Size,
    /// How long a batch waits for more records.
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
    /// The memory for records between consuming and acknowledgement, with their keys, replies and answers.
    pub in_flight: Size,
    /// The largest record, before and after enrichment. Above 16MiB it also raises the memory that one record may take.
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
    /// The address that serves the status page, `/status`, `/metrics`, `/healthz` and `/readyz`.
    #[serde(deserialize_with = "scalars::socket_address")]
    pub listen: SocketAddr,
    /// Show each lookup's most missed keys on the status page, to anyone who can reach it.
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
    /// The least severe messages to write.
    pub level: LogLevel,
    /// `json` writes one object per line.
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
