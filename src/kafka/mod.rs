//! The worker: consume, enrich, produce in order, and commit only what the broker acknowledged.

mod batch;
mod bootstrap;
mod bounded;
mod client_log;
mod dead_letter;
mod headers;
mod member;
mod pipeline;
mod progress;
mod receipt;
mod refusal;
mod settings;
mod sink;
mod topics;
mod window;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};

pub use settings::Settings;
pub use topics::{Unready, inspect};
pub use worker::{Job, run};

/// A partition of one of the input topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Partition {
    /// The topic's position in [`Inputs`].
    topic: usize,
    number: i32,
}

type Offsets = BTreeMap<Partition, i64>;

/// The names of the input topics, to translate between librdkafka's partition lists and ours.
#[derive(Clone)]
struct Inputs(Arc<[String]>);

impl Inputs {
    fn name(&self, partition: Partition) -> &str {
        &self.0[partition.topic]
    }

    fn partition(&self, topic: &str, number: i32) -> Option<Partition> {
        Some(Partition { topic: self.0.iter().position(|name| name == topic)?, number })
    }

    fn partition_of(&self, entry: &TopicPartitionListElem<'_>) -> Option<Partition> {
        self.partition(entry.topic(), entry.partition())
    }

    fn partitions(&self, list: &TopicPartitionList) -> Vec<Partition> {
        list.elements().iter().filter_map(|entry| self.partition_of(entry)).collect()
    }

    /// The entries that hold a real offset.
    fn offsets(&self, list: &TopicPartitionList) -> Offsets {
        let offset = |entry: &TopicPartitionListElem<'_>| match (entry.offset(), entry.error()) {
            (Offset::Offset(offset), Ok(())) => Some((self.partition_of(entry)?, offset)),
            _ => None,
        };
        list.elements().iter().filter_map(offset).collect()
    }

    fn list(&self, entries: impl IntoIterator<Item = (Partition, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in entries {
            list.add_partition_offset(self.name(partition), partition.number, offset)
                .expect("offsets are not negative");
        }
        list
    }

    fn list_offsets(&self, offsets: &Offsets) -> TopicPartitionList {
        self.list(offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))
    }
}
