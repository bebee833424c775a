//! Entries that are sorted by row, and what a row's entries come to. No I/O but the sorter's.

use bytes::{Buf, BufMut};

use super::fingerprint::Fingerprint;
use super::snapshot::SnapshotPlace;
use super::spill::{Sorted, SpillEntry};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowId {
    /// An index into the tables of the refresh.
    pub table: u32,
    /// The key's fingerprint.
    pub key: u128,
}

/// A record that bears on a row. Those of the table come first, and in each partition the newest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowRecord {
    pub row: RowId,
    pub is_input: bool,
    pub place: SnapshotPlace,
    pub timestamp: i64,
    /// For a record of the input, that of its result. Until it is enriched, only a tombstone's is known.
    pub content: Fingerprint,
}

impl SpillEntry for RowRecord {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.put_u128(self.row.key);
        bytes.put_u32(self.row.table);
        bytes.put_u8(self.is_input.into());
        counted_backwards(self.place).encode(bytes);
        bytes.put_i64(self.timestamp);
        self.content.encode(bytes);
    }

    fn decode(mut bytes: &[u8]) -> Self {
        Self {
            row: RowId { key: bytes.get_u128(), table: bytes.get_u32() },
            is_input: bytes.get_u8() != 0,
            place: counted_backwards(SnapshotPlace::decode(&mut bytes)),
            timestamp: bytes.get_i64(),
            content: Fingerprint::decode(&mut bytes),
        }
    }
}

fn counted_backwards(place: SnapshotPlace) -> SnapshotPlace {
    SnapshotPlace { offset: i64::MAX - place.offset, ..place }
}

/// The newest of some records of one key. A key moves when its topic gains partitions, and between
/// partitions only the timestamps give an order.
#[derive(Default)]
pub struct NewestRecord {
    pub record: Option<RowRecord>,
    /// Whether another partition's last record has the same timestamp.
    pub is_tied: bool,
    pub has_older: bool,
    last_partition: Option<u32>,
}

impl NewestRecord {
    /// To be called in sorted order. Gives back the record that has proved to be older.
    fn offer(&mut self, record: RowRecord) -> Option<RowRecord> {
        let partition = Some(record.place.partition);
        let is_partitions_last =
            std::mem::replace(&mut self.last_partition, partition) != partition;
        let Some(newest) = &mut self.record else {
            self.record = Some(record);
            return None;
        };
        self.has_older = true;
        if is_partitions_last && record.timestamp > newest.timestamp {
            self.is_tied = false;
            return Some(std::mem::replace(newest, record));
        }
        self.is_tied |= is_partitions_last && record.timestamp == newest.timestamp;
        Some(record)
    }
}

pub struct RowHistory {
    pub row: RowId,
    pub in_table: NewestRecord,
    pub in_input: NewestRecord,
}

impl RowHistory {
    /// Takes all records of the next row, and gives those of the input but the newest to `take_older`.
    pub fn pop(
        records: &mut Sorted<RowRecord>,
        mut take_older: impl FnMut(RowRecord) -> anyhow::Result<()>,
    ) -> anyhow::Result<Option<Self>> {
        let Some(&RowRecord { row, .. }) = records.peek() else { return Ok(None) };
        let (mut in_table, mut in_input) = (NewestRecord::default(), NewestRecord::default());
        while let Some(record) = records.pop_if(|record| record.row == row)? {
            if !record.is_input {
                in_table.offer(record);
            } else if let Some(older) = in_input.offer(record) {
                take_older(older)?;
            }
        }
        Ok(Some(Self { row, in_table, in_input }))
    }

    /// What the table has under the key.
    pub fn held(&self) -> Fingerprint {
        match self.in_table.record {
            None => Fingerprint::ABSENT,
            Some(_) if self.in_table.is_tied => Fingerprint::UNKNOWN,
            Some(last) => last.content,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::refresh::spill::SpillDirectory;

    /// Each record is its partition, its offset and its timestamp. Gives the newest one's offset.
    fn newest_of(records: &[(u32, i64, i64)]) -> Option<i64> {
        let mut sorter = SpillDirectory::open(&std::env::temp_dir()).unwrap().sorter();
        for &(partition, offset, timestamp) in records {
            let (row, place) = (RowId { table: 1, key: 7 }, SnapshotPlace { partition, offset });
            let content = Fingerprint::UNKNOWN;
            sorter.push(&RowRecord { row, is_input: true, place, timestamp, content }).unwrap();
        }
        let mut older = 0;
        let count = |_| {
            older += 1;
            Ok(())
        };
        let newest = RowHistory::pop(&mut sorter.sort().unwrap(), count).unwrap().unwrap().in_input;
        assert_eq!((older, newest.has_older), (records.len() - 1, records.len() > 1));
        newest.record.filter(|_| !newest.is_tied).map(|record| record.place.offset)
    }

    #[test]
    fn offsets_decide_within_a_partition_and_timestamps_between_partitions() {
        assert_eq!(newest_of(&[(0, 0, 5)]), Some(0));
        assert_eq!(newest_of(&[(0, 255, 9), (0, 256, 1), (0, 3, 1)]), Some(256));
        assert_eq!(newest_of(&[(0, 8, 1), (1, 2, 5), (2, 9, 3)]), Some(2));
        assert_eq!(newest_of(&[(0, 8, 4), (1, 2, 9), (1, 3, 3)]), Some(8));
        assert_eq!(newest_of(&[(0, 8, 4), (1, 2, 4)]), None);
        assert_eq!(newest_of(&[(0, 8, 4), (1, 2, 4), (2, 1, 5)]), Some(1));
    }
}
