//! Which versions of which documents a copy holds of one shard, and what a poll is about to change. No I/O.
//!
//! Every write gives its document a new sequence number, so the set of numbers is the shard's state.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::row::Row;
use super::table::Table;

#[derive(Default)]
pub struct Ledger {
    /// Each row's number and its name in the table, in the order of the numbers.
    held: Vec<(u64, u32)>,
    /// The names again, by the hash of each row's id.
    by_id: HashTable<u32>,
    hasher: RandomState,
    /// No number from here on has been seen.
    end: u64,
}

/// How many numbers some range has, and their sum.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub sum: u128,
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

    /// Changes the table. Gives how many documents were stored, and how many removed.
    pub fn apply(&mut self, changes: Changes, table: &mut Table) -> (usize, usize) {
        let Changes { added, dropped, end, .. } = changes;
        let replaced = added.values().filter(|row| self.find(row.id(), table).is_some()).count();
        let counts = (added.len(), dropped.len() - replaced);
        for number in &dropped {
            let Some(name) = self.name_of(*number) else { continue };
            let hash = self.hasher.hash_one(table.row(name).id());
            let _ = self.by_id.find_entry(hash, |other| *other == name).map(|entry| entry.remove());
            table.remove(name);
        }
        let mut dropped = dropped.into_iter().peekable();
        self.held.retain(|(number, _)| dropped.next_if_eq(number).is_none());
        for row in added.into_values() {
            self.add(table.insert(row), table);
        }
        self.held.sort_unstable();
        self.end = self.end.max(end);
        counts
    }

    fn add(&mut self, name: u32, table: &Table) {
        let hash = |name: &u32| self.hasher.hash_one(table.row(*name).id());
        self.by_id.insert_unique(hash(&name), name, hash);
        self.held.push((table.row(name).number(), name));
        self.end = self.end.max(table.row(name).number() + 1);
    }

    fn find<'t>(&self, id: &str, table: &'t Table) -> Option<&'t Row> {
        let name = self.by_id.find(self.hasher.hash_one(id), |name| table.row(*name).id() == id)?;
        Some(table.row(*name))
    }

    fn name_of(&self, number: u64) -> Option<u32> {
        self.within(&(number..number + 1)).first().map(|(_, name)| *name)
    }

    fn within(&self, range: &Range<u64>) -> &[(u64, u32)] {
        let position = |bound: u64| self.held.partition_point(|(number, _)| *number < bound);
        &self.held[position(range.start)..position(range.end)]
    }
}

/// What a poll has found for one shard. It is applied in one step, once the poll is over.
#[derive(Default)]
pub struct Changes {
    added: BTreeMap<u64, Row>,
    added_ids: HashMap<String, u64>,
    /// The numbers of the rows that are to leave the table.
    dropped: BTreeSet<u64>,
    end: u64,
    /// What the added rows take, and the dropped ones.
    added_size: usize,
    dropped_size: usize,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.dropped.is_empty()
    }

    pub fn size(&self) -> usize {
        self.added_size
    }

    pub fn growth(&self) -> isize {
        self.added_size as isize - self.dropped_size as isize
    }
}

/// A shard's copy as it will be once the changes are applied.
pub struct Outlook<'a> {
    ledger: &'a Ledger,
    pub changes: Changes,
}

impl<'a> Outlook<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, changes: Changes { end: ledger.end, ..Changes::default() } }
    }

    pub fn end(&self) -> u64 {
        self.changes.end
    }

    pub fn numbers(&self, range: Range<u64>) -> impl Iterator<Item = u64> {
        let held = self.ledger.within(&range).iter().map(|(number, _)| *number);
        let kept = held.filter(|number| !self.changes.dropped.contains(number));
        kept.chain(self.changes.added.range(range).map(|(number, _)| *number))
    }

    pub fn tally(&self, range: Range<u64>) -> Tally {
        let held = self.ledger.within(&range).iter().map(|(number, _)| number);
        let added = self.changes.added.range(range.clone()).map(|(number, _)| number);
        let mut tally = Tally::default();
        for number in held.chain(added) {
            tally = Tally { count: tally.count + 1, sum: tally.sum + u128::from(*number) };
        }
        for number in self.changes.dropped.range(range) {
            tally = Tally { count: tally.count - 1, sum: tally.sum - u128::from(*number) };
        }
        tally
    }

    pub fn id_of(&self, number: u64, table: &Table) -> Option<String> {
        let held =
            || self.ledger.name_of(number).filter(|_| !self.changes.dropped.contains(&number));
        let row = self.changes.added.get(&number).or_else(|| held().map(|name| table.row(name)))?;
        Some(row.id().to_owned())
    }

    /// The number of the document's version.
    pub fn number_of(&self, id: &str, table: &Table) -> Option<u64> {
        let held = || self.ledger.find(id, table).map(Row::number);
        self.changes
            .added_ids
            .get(id)
            .copied()
            .or_else(|| held().filter(|number| !self.changes.dropped.contains(number)))
    }

    /// Takes the place of any other version of its document, and of any other row of its number.
    pub fn put(&mut self, row: Row, table: &Table) {
        for number in self.number_of(row.id(), table).into_iter().chain([row.number()]) {
            self.remove(number, table);
        }
        self.changes.end = self.changes.end.max(row.number() + 1);
        self.changes.added_size += Table::size_of(&row);
        self.changes.added_ids.insert(row.id().to_owned(), row.number());
        self.changes.added.insert(row.number(), row);
    }

    pub fn remove(&mut self, number: u64, table: &Table) {
        if let Some(row) = self.changes.added.remove(&number) {
            self.changes.added_size -= Table::size_of(&row);
            self.changes.added_ids.remove(row.id());
        } else if let Some(name) = self.ledger.name_of(number)
            && self.changes.dropped.insert(number)
        {
            self.changes.dropped_size += Table::size_of(table.row(name));
        }
    }
}
