//! Keeps the id of an offset's topic in the offset's metadata, as `inlay:CLUSTER:HIGH:LOW`.
//!
//! The cluster is named because MirrorMaker copies offsets with their metadata to another one.
//! There they are right, although the topic has another id.

use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::partitions::{GroupOffset, GroupOffsets, Inputs, TopicUuid};

pub fn commit_list(
    inputs: &Inputs,
    offsets: &GroupOffsets,
    cluster_id: Option<&str>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, GroupOffset { offset, uuid }) in offsets {
        let mut entry = list.add_partition(inputs.name(*partition), partition.number);
        entry.set_offset(Offset::Offset(*offset)).expect("offsets are not negative");
        if let (Some(cluster_id), Some([high, low])) = (cluster_id, uuid) {
            entry.set_metadata(format!("inlay:{cluster_id}:{high}:{low}"));
        }
    }
    list
}

/// The entries that hold a real offset.
pub fn group_offsets_in(
    inputs: &Inputs,
    list: &TopicPartitionList,
    cluster_id: Option<&str>,
) -> GroupOffsets {
    let mut offsets = GroupOffsets::new();
    for entry in list.elements() {
        if let Offset::Offset(offset) = entry.offset()
            && let Some(partition) = inputs.partition(entry.topic(), entry.partition())
        {
            let uuid = cluster_id.and_then(|cluster_id| uuid_in(entry.metadata(), cluster_id));
            offsets.insert(partition, GroupOffset { offset, uuid });
        }
    }
    offsets
}

fn uuid_in(metadata: &str, cluster_id: &str) -> Option<TopicUuid> {
    let (high, low) = metadata.strip_prefix(&format!("inlay:{cluster_id}:"))?.split_once(':')?;
    Some([high.parse().ok()?, low.parse().ok()?])
}
