//! All that the loop knows of the world outside it. Calls block, for a bounded time, and fail with
//! librdkafka's own error codes. One that has timed out may still take effect.

mod consumer;
mod environment;
mod producer;

pub use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

pub use consumer::{Bound, Consumer, Event, GroupMetadata, PolledRecord};
pub use consumer::{TopicDescription, TopicDescriptions};
pub use environment::{Environment, Feature, PartitionCounts, Side, TopicSettings, unreachable};
pub use producer::{ProducedRecord, Producer, ProducerError};

pub use super::adapter::RecordHeaders;
