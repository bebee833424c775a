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

use super::row::{Row, Version};
use super::table::Table;
use super::tally::Tally;

#[derive(Default)]
pub struct Ledger {
    /// In order.
    held: Vec<Entry>,
    /// The names again, by the hash of each row's id.
    by_id: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    seq_no: u64,
    /// The row's name in the table. For a row that is yet to be added, any that tells it apart.
    name: u32,
}

impl Entry {
    fn of(row: &Row, name: u32) -> Self {
        Self { seq_no: row.version().seq_no, name }
    }

    fn all_within(seq_nos: &Range<u64>) -> Range<Self> {
        Self { seq_no: seq_nos.start, name: 0 }..Self { seq_no: seq_nos.end, name: 0 }
    }
}

/// How many documents were stored, and how many removed.
#[derive(Default)]
pub struct Applied {
    pub stored: usize,
    pub removed: usize,
}

impl Ledger {
    /// One for each of the table's parts.
    pub fn of(table: &Table) -> Vec<Self> {
        let mut ledgers = Vec::from_iter(table.parts.iter().map(|_| Self::default()));
        for (name, row) in table.rows() {
            ledgers[row.part() as usize].add(name, table);
        }
        for ledger in &mut ledgers {
            ledger.held.sort_unstable();
        }
        ledgers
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
        self.held.last().map_or(0, |entry| table.row(entry.name).version().primary_term)
    }

    #[cfg(test)]
    pub fn holding(seq_nos: impl Iterator<Item = u64>) -> Self {
        let held = seq_nos.zip(0..).map(|(seq_no, name)| Entry { seq_no, name }).collect();
        Self { held, ..Self::default() }
    }

    /// Changes the table, and adds to the counts.
    pub fn apply(&mut self, changes: Changes, table: &mut Table, applied: &mut Applied) {
        let Changes { added, added_by_id, dropped, .. } = changes;
        if added.is_empty() && dropped.is_empty() {
            return;
        }
        applied.stored += added.len();
        for Entry { name, .. } in &dropped {
            let id = table.row(*name).id();
            applied.removed += usize::from(!added_by_id.contains_key(id));
            if let Ok(entry) = self.by_id.find_entry(self.hasher.hash_one(id), |own| own == name) {
                entry.remove();
            }
            table.remove(*name);
        }
        let mut dropped = dropped.into_iter().peekable();
        self.held.retain(|entry| dropped.next_if_eq(entry).is_none());
        for row in added.into_values() {
            self.add(table.insert(row), table);
        }
        self.held.sort_unstable();
    }

    fn add(&mut self, name: u32, table: &Table) {
        let hash = |name: &u32| self.hasher.hash_one(table.row(*name).id());
        self.by_id.insert_unique(hash(&name), name, hash);
        self.held.push(Entry::of(table.row(name), name));
    }

    fn entries_of(&self, id: &str, table: &Table) -> SmallVec<[Entry; 1]> {
        let names = self.by_id.iter_hash(self.hasher.hash_one(id));
        let own = names.filter(|name| table.row(**name).id() == id);
        own.map(|name| Entry::of(table.row(*name), *name)).collect()
    }

    fn within(&self, range: &Range<u64>) -> &[Entry] {
        let position = |bound: u64| self.held.partition_point(|entry| entry.seq_no < bound);
        &self.held[position(range.start)..position(range.end)]
    }
}

/// What a poll has found for one shard. It is applied in one step, once the poll is over.
#[derive(Default)]
pub struct Changes {
    added: BTreeMap<Entry, Row>,
    added_by_id: HashMap<String, SmallVec<[Entry; 1]>>,
    next_name: u32,
    /// The rows that are to leave the table.
    dropped: BTreeSet<Entry>,
}

/// A shard's copy as it will be once the changes are applied.
pub struct PendingShard<'a> {
    ledger: &'a Ledger,
    pub changes: Changes,
}

impl<'a> PendingShard<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, changes: Changes::default() }
    }

    /// No row has a sequence number from here on.
    pub fn end(&self) -> u64 {
        let last_added = self.changes.added.keys().next_back();
        self.ledger.end().max(last_added.map_or(0, |entry| entry.seq_no + 1))
    }

    pub fn tally(&self, range: &Range<u64>) -> Tally {
        let added = self.changes.added.range(Entry::all_within(range)).map(|(entry, _)| entry);
        let mut tally = Tally::default();
        for entry in self.ledger.within(range).iter().chain(added) {
            tally.count += 1;
            tally.sum += u128::from(entry.seq_no);
        }
        for entry in self.changes.dropped.range(Entry::all_within(range)) {
            tally.count -= 1;
            tally.sum -= u128::from(entry.seq_no);
        }
        tally
    }

    pub fn rows<'s>(&'s self, range: &Range<u64>, table: &'s Table) -> Vec<&'s Row> {
        let held = self.ledger.within(range).iter();
        let kept = held.filter(|entry| !self.changes.dropped.contains(entry));
        let added = self.changes.added.range(Entry::all_within(range)).map(|(_, row)| row);
        kept.map(|entry| table.row(entry.name)).chain(added).collect()
    }

    /// Those of the documents with this id, in order.
    pub fn versions_of(&self, id: &str, table: &Table) -> Vec<Version> {
        let mut versions = Vec::new();
        for entry in self.ledger.entries_of(id, table) {
            if !self.changes.dropped.contains(&entry) {
                versions.push(table.row(entry.name).version());
            }
        }
        for entry in self.changes.added_by_id.get(id).into_iter().flatten() {
            versions.push(self.changes.added[entry].version());
        }
        versions.sort_unstable();
        versions
    }

    /// The rows take the place of all that have this id.
    pub fn replace(&mut self, id: &str, rows: Vec<Row>, table: &Table) {
        let changes = &mut self.changes;
        changes.dropped.extend(self.ledger.entries_of(id, table));
        for entry in changes.added_by_id.remove(id).unwrap_or_default() {
            changes.added.remove(&entry);
        }
        for row in rows {
            let entry = Entry::of(&row, changes.next_name);
            changes.next_name += 1;
            changes.added_by_id.entry(id.to_owned()).or_default().push(entry);
            changes.added.insert(entry, row);
        }
    }
}
