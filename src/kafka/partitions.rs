//! Names for places in the input.

use std::collections::BTreeMap;
use std::sync::Arc;

use rdkafka::topic_partition_list::TopicPartitionListElem;
use rdkafka::{Offset, TopicPartitionList};

/// A partition of one of the input topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    /// The topic's position in [`Inputs`].
    pub topic: usize,
    pub number: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub partition: Partition,
    pub offset: i64,
}

pub type Offsets = BTreeMap<Partition, i64>;

/// The names of the input topics, to translate between librdkafka's partition lists and ours.
#[derive(Clone)]
pub struct Inputs(pub Arc<[String]>);

impl Inputs {
    pub fn name(&self, partition: Partition) -> &str {
        &self.0[partition.topic]
    }

    pub fn partition(&self, topic: &str, number: i32) -> Option<Partition> {
        Some(Partition { topic: self.0.iter().position(|name| name == topic)?, number })
    }

    pub fn partition_of(&self, entry: &TopicPartitionListElem<'_>) -> Option<Partition> {
        self.partition(entry.topic(), entry.partition())
    }

    pub fn partitions(&self, list: &TopicPartitionList) -> Vec<Partition> {
        list.elements().iter().filter_map(|entry| self.partition_of(entry)).collect()
    }

    /// The entries that hold a real offset.
    pub fn offsets(&self, list: &TopicPartitionList) -> Offsets {
        let offset = |entry: &TopicPartitionListElem<'_>| match (entry.offset(), entry.error()) {
            (Offset::Offset(offset), Ok(())) => Some((self.partition_of(entry)?, offset)),
            _ => None,
        };
        list.elements().iter().filter_map(offset).collect()
    }

    pub fn list(
        &self,
        entries: impl IntoIterator<Item = (Partition, Offset)>,
    ) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in entries {
            list.add_partition_offset(self.name(partition), partition.number, offset)
                .expect("offsets are not negative");
        }
        list
    }

    pub fn list_offsets(&self, offsets: &Offsets) -> TopicPartitionList {
        self.list(offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))
    }
}
