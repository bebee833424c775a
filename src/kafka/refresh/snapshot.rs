//! Some topics, up to where they ended at one time.

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::report::StageMeter;
use crate::kafka::beside::{Command, LogReader};
use crate::kafka::partitions::{Offsets, Partition, Position};
use crate::kafka::seam::{Bound, PolledRecord, Side};

/// Where a record stands in a [`TopicSnapshot`].
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct SnapshotPlace {
    /// An index into its `partitions`.
    pub partition: u32,
    pub offset: i64,
}

impl SnapshotPlace {
    pub fn encode(self, bytes: &mut Vec<u8>) {
        bytes.put_u32(self.partition);
        bytes.put_i64(self.offset);
    }

    pub fn decode(bytes: &mut &[u8]) -> Self {
        Self { partition: bytes.get_u32(), offset: bytes.get_i64() }
    }
}

pub struct TopicSnapshot {
    reader: LogReader,
    /// Sorted.
    pub partitions: Vec<Partition>,
    pub ends: Offsets,
}

impl TopicSnapshot {
    pub fn take(command: &Command<'_>, side: Side, topics: &[String]) -> anyhow::Result<Self> {
        let reader = command.reader(side)?;
        let mut partitions = reader.partitions(topics)?;
        partitions.sort_unstable();
        let ends = reader.bounds(&partitions, Bound::End)?;
        Ok(Self { reader, partitions, ends })
    }

    pub fn read_all(
        &self,
        meter: &mut StageMeter<'_>,
        mut take: impl FnMut(SnapshotPlace, PolledRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let firsts = self.reader.bounds(&self.partitions, Bound::First)?;
        let length = |(partition, first): (&Partition, &i64)| (self.ends[partition] - first).max(0);
        // Compaction and the markers of transactions leave offsets that have no record.
        meter.set_total(firsts.iter().map(length).sum::<i64>() as u64, "offsets");
        let mut next = Vec::from_iter(self.partitions.iter().map(|partition| firsts[partition]));
        let mut done = 0;
        self.reader.read(&firsts, &self.ends, |record| {
            let Position { partition, offset } = record.position;
            let index = self.partitions.partition_point(|other| *other < partition);
            done += (offset + 1 - std::mem::replace(&mut next[index], offset + 1)) as u64;
            meter.reach(done)?;
            take(SnapshotPlace { partition: index as u32, offset }, record)
        })
    }

    /// Passes over what retention has deleted since the snapshot was taken.
    pub fn read_partition(
        &self,
        index: u32,
        offsets: Range<i64>,
        take: impl FnMut(PolledRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let partition = self.partitions[index as usize];
        let mut from = self.reader.bounds(&[partition], Bound::First)?;
        from.values_mut().for_each(|first| *first = offsets.start.max(*first));
        self.reader.read(&from, &Offsets::from([(partition, offsets.end)]), take)
    }
}
