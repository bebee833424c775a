//! Names for places in the input.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// One of the topics in [`Inputs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct InputTopicId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: InputTopicId,
    pub number: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub partition: Partition,
    pub offset: i64,
}

pub type Offsets = BTreeMap<Partition, i64>;

/// A topic that is deleted and created again gets another.
pub type TopicUuid = [i64; 2];

/// What a group keeps for a partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GroupOffset {
    pub offset: i64,
    /// The topic that was read, if known. The brokers go by the name alone, so a commit can reach
    /// a topic that has been created again since.
    pub uuid: Option<TopicUuid>,
}

pub type GroupOffsets = BTreeMap<Partition, GroupOffset>;

pub fn without_uuids(offsets: &Offsets) -> GroupOffsets {
    let without_uuid = |(&partition, &offset)| (partition, GroupOffset { offset, uuid: None });
    offsets.iter().map(without_uuid).collect()
}

/// The names of the input topics. It grows as a pattern takes more topics, and each keeps its id.
#[derive(Clone, Default)]
pub struct Inputs(Arc<InputNames>);

#[derive(Default)]
struct InputNames {
    all: boxcar::Vec<String>,
    /// Records come in runs from one topic.
    last_found: AtomicUsize,
}

impl Inputs {
    /// To be called from the loop only.
    pub fn add(&self, topic: &str) -> InputTopicId {
        self.id(topic).unwrap_or_else(|| InputTopicId(self.0.all.push(topic.to_owned())))
    }

    pub fn name(&self, partition: Partition) -> &str {
        &self.0.all[partition.topic.0]
    }

    pub fn partition(&self, topic: &str, number: i32) -> Option<Partition> {
        Some(Partition { topic: self.id(topic)?, number })
    }

    pub fn id(&self, topic: &str) -> Option<InputTopicId> {
        let last = self.0.last_found.load(Ordering::Relaxed);
        if self.0.all.get(last).is_some_and(|name| name == topic) {
            return Some(InputTopicId(last));
        }
        let (position, _) = self.0.all.iter().find(|(_, name)| *name == topic)?;
        self.0.last_found.store(position, Ordering::Relaxed);
        Some(InputTopicId(position))
    }
}
