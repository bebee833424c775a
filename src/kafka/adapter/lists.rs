//! Translates between librdkafka's lists of partitions and ours.

use rdkafka::{Offset, TopicPartitionList};

use crate::kafka::partitions::{Inputs, Offsets, Partition};

pub fn list_of(inputs: &Inputs, partitions: &[Partition], offset: Offset) -> TopicPartitionList {
    list(inputs, partitions.iter().map(|partition| (*partition, offset)))
}

pub fn offset_list(inputs: &Inputs, offsets: &Offsets) -> TopicPartitionList {
    list(inputs, offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))
}

fn list(inputs: &Inputs, entries: impl Iterator<Item = (Partition, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in entries {
        list.add_partition_offset(inputs.name(partition), partition.number, offset)
            .expect("offsets are not negative");
    }
    list
}

pub fn partitions_in(inputs: &Inputs, list: &TopicPartitionList) -> Vec<Partition> {
    let entries = list.elements();
    entries.iter().filter_map(|entry| inputs.partition(entry.topic(), entry.partition())).collect()
}

/// The entries that hold a real offset.
pub fn offsets_in(inputs: &Inputs, list: &TopicPartitionList) -> Offsets {
    let mut offsets = Offsets::new();
    for entry in list.elements() {
        if let (Offset::Offset(offset), Ok(())) = (entry.offset(), entry.error())
            && let Some(partition) = inputs.partition(entry.topic(), entry.partition())
        {
            offsets.insert(partition, offset);
        }
    }
    offsets
}
