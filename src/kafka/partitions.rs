//! Names for places in the input.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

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
/// It grows as a pattern takes more topics, and a topic keeps its position.
#[derive(Clone, Default)]
pub struct Inputs(Arc<Names>);

#[derive(Default)]
struct Names {
    all: boxcar::Vec<String>,
    /// Records come in runs from one topic.
    last_found: AtomicUsize,
}

impl Inputs {
    /// Gives the topic's position. To be called from the loop only.
    pub fn add(&self, topic: &str) -> usize {
        self.position(topic).unwrap_or_else(|| self.0.all.push(topic.to_owned()))
    }

    pub fn name(&self, partition: Partition) -> &str {
        &self.0.all[partition.topic]
    }

    pub fn partition(&self, topic: &str, number: i32) -> Option<Partition> {
        Some(Partition { topic: self.position(topic)?, number })
    }

    fn position(&self, topic: &str) -> Option<usize> {
        let last = self.0.last_found.load(Ordering::Relaxed);
        if self.0.all.get(last).is_some_and(|name| name == topic) {
            return Some(last);
        }
        let (position, _) = self.0.all.iter().find(|(_, name)| *name == topic)?;
        self.0.last_found.store(position, Ordering::Relaxed);
        Some(position)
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
