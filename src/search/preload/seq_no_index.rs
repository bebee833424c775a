//! Which versions of which documents a copy holds of one shard, and what a poll is about to change. No I/O.
//!
//! Neither a sequence number nor an id need be unique: `_shrink` puts the documents of several shards
//! into one as they are. So all the documents of an id are always replaced together.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::row::{DocumentVersion, Row, RowBuf};
use super::table::Table;
use super::tally::Tally;
use crate::telemetry::PreloadMetrics;

#[derive(Default)]
pub struct SeqNoIndex {
    /// In order.
    held: Vec<RowRef>,
    /// The slots again, by the hash of each row's id.
    by_id: HashTable<u32>,
    hasher: RandomState,
}

/// There is one for each row, so it has no padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(4))]
struct RowRef {
    seq_no: u64,
    /// The row's slot in the table. For a row that is yet to be added, any that tells it apart.
    slot: u32,
}

impl RowRef {
    fn of(row: Row<'_>, slot: u32) -> Self {
        Self { seq_no: row.version().seq_no, slot }
    }

    fn all_within(seq_nos: &Range<u64>) -> Range<Self> {
        Self { seq_no: seq_nos.start, slot: 0 }..Self { seq_no: seq_nos.end, slot: 0 }
    }
}

impl SeqNoIndex {
    /// One for each of the table's parts.
    pub fn of(table: &Table) -> Vec<Self> {
        let mut counts = vec![0; table.parts.len()];
        table.rows().for_each(|(_, row)| counts[row.part() as usize] += 1);
        let mut seq_no_indices = Vec::from_iter(counts.into_iter().map(|count| Self {
            held: Vec::with_capacity(count),
            by_id: HashTable::with_capacity(count),
            hasher: RandomState::default(),
        }));
        for (slot, row) in table.rows() {
            seq_no_indices[row.part() as usize].add(slot, table);
        }
        for seq_no_index in &mut seq_no_indices {
            seq_no_index.held.sort_unstable();
        }
        seq_no_indices
    }

    /// The sequence numbers of the rows in that range, in order.
    pub fn seq_nos(&self, range: &Range<u64>) -> impl ExactSizeIterator<Item = u64> + use<'_> {
        self.within(range).iter().map(|entry| entry.seq_no)
    }

    /// No row has a sequence number from here on.
    pub fn end(&self) -> u64 {
        self.held.last().map_or(0, |entry| entry.seq_no + 1)
    }

    /// That of the latest write, or 0 if there is no row.
    pub fn primary_term(&self, table: &Table) -> u64 {
        self.held.last().map_or(0, |entry| table.row(entry.slot).version().primary_term)
    }

    #[cfg(test)]
    pub fn holding(seq_nos: impl Iterator<Item = u64>) -> Self {
        let held = seq_nos.zip(0..).map(|(seq_no, slot)| RowRef { seq_no, slot }).collect();
        Self { held, ..Self::default() }
    }

    pub fn apply(&mut self, changes: ShardChanges, table: &mut Table, metrics: &PreloadMetrics) {
        let ShardChanges { added, added_by_id, dropped, .. } = changes;
        if added.is_empty() && dropped.is_empty() {
            return;
        }
        metrics.stored.inc_by(added.len() as u64);
        for &RowRef { slot, .. } in &dropped {
            let id = table.row(slot).id();
            metrics.removed.inc_by(u64::from(!added_by_id.contains_key(id)));
            if let Ok(entry) = self.by_id.find_entry(self.hasher.hash_one(id), |own| *own == slot) {
                entry.remove();
            }
            table.remove(slot);
        }
        let mut dropped = dropped.into_iter().peekable();
        self.held.retain(|entry| dropped.next_if_eq(entry).is_none());
        debug_assert!(dropped.peek().is_none(), "a poll drops only rows that are held");
        self.held.reserve_exact(added.len());
        for row in added.into_values() {
            self.add(table.insert(&row), table);
        }
        self.held.sort_unstable();
        if self.held.len() < self.held.capacity() / 2 {
            self.held.shrink_to_fit();
            self.by_id.shrink_to_fit(|slot| self.hasher.hash_one(table.row(*slot).id()));
        }
    }

    fn add(&mut self, slot: u32, table: &Table) {
        let hash = |slot: &u32| self.hasher.hash_one(table.row(*slot).id());
        self.by_id.insert_unique(hash(&slot), slot, hash);
        self.held.push(RowRef::of(table.row(slot), slot));
    }

    fn entries_of(&self, id: &str, table: &Table) -> SmallVec<[RowRef; 1]> {
        let slots = self.by_id.iter_hash(self.hasher.hash_one(id));
        let own = slots.filter(|slot| table.row(**slot).id() == id);
        own.map(|slot| RowRef::of(table.row(*slot), *slot)).collect()
    }

    fn within(&self, range: &Range<u64>) -> &[RowRef] {
        let position = |bound: u64| self.held.partition_point(|entry| entry.seq_no < bound);
        &self.held[position(range.start)..position(range.end)]
    }
}

/// What a poll has found for one shard. It is applied in one step, once the poll is over.
#[derive(Default)]
pub struct ShardChanges {
    added: BTreeMap<RowRef, RowBuf>,
    added_by_id: HashMap<String, SmallVec<[RowRef; 1]>>,
    next_slot: u32,
    /// The rows that are to leave the table.
    dropped: BTreeSet<RowRef>,
}

/// A shard's copy as it will be once the changes are applied.
pub struct PendingShard<'a> {
    seq_no_index: &'a SeqNoIndex,
    pub changes: ShardChanges,
}

impl<'a> PendingShard<'a> {
    pub fn new(seq_no_index: &'a SeqNoIndex) -> Self {
        Self { seq_no_index, changes: ShardChanges::default() }
    }

    /// No row has a sequence number from here on.
    pub fn end(&self) -> u64 {
        let last_added = self.changes.added.keys().next_back();
        self.seq_no_index.end().max(last_added.map_or(0, |entry| entry.seq_no + 1))
    }

    pub fn tally(&self, range: &Range<u64>) -> Tally {
        let added = self.changes.added.range(RowRef::all_within(range)).map(|(entry, _)| entry);
        let mut count = 0;
        let mut sum = 0;
        for entry in self.seq_no_index.within(range).iter().chain(added) {
            count += 1;
            sum += u128::from(entry.seq_no);
        }
        for entry in self.changes.dropped.range(RowRef::all_within(range)) {
            count -= 1;
            sum -= u128::from(entry.seq_no);
        }
        Tally { count, sum: sum as f64 }
    }

    pub fn rows<'s>(&'s self, range: &Range<u64>, table: &'s Table) -> Vec<Row<'s>> {
        let held = self.seq_no_index.within(range).iter();
        let kept = held.filter(|entry| !self.changes.dropped.contains(entry));
        let added =
            self.changes.added.range(RowRef::all_within(range)).map(|(_, row)| row.as_row());
        kept.map(|entry| table.row(entry.slot)).chain(added).collect()
    }

    /// Those of the documents with this id, in order.
    pub fn versions_of(&self, id: &str, table: &Table) -> Vec<DocumentVersion> {
        let mut versions = Vec::new();
        for entry in self.seq_no_index.entries_of(id, table) {
            if !self.changes.dropped.contains(&entry) {
                versions.push(table.row(entry.slot).version());
            }
        }
        for entry in self.changes.added_by_id.get(id).into_iter().flatten() {
            versions.push(self.changes.added[entry].as_row().version());
        }
        versions.sort_unstable();
        versions
    }

    /// The rows take the place of all that have this id.
    pub fn replace(&mut self, id: &str, rows: Vec<RowBuf>, table: &Table) {
        let changes = &mut self.changes;
        changes.dropped.extend(self.seq_no_index.entries_of(id, table));
        for entry in changes.added_by_id.remove(id).unwrap_or_default() {
            changes.added.remove(&entry);
        }
        for row in rows {
            let entry = RowRef::of(row.as_row(), changes.next_slot);
            changes.next_slot += 1;
            changes.added_by_id.entry(id.to_owned()).or_default().push(entry);
            changes.added.insert(entry, row);
        }
    }
}
