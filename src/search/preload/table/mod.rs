//! The documents of a copy, and the answer that they give to a key. No I/O.

mod plain_keys;

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::buckets::{Bucket, Buckets, Slots};
use super::map::size_per_entry;
use super::part::IndexPart;
use super::row::{Row, RowBuf};
use super::rows::Rows;
use super::terms::{self, Terms};
use crate::rules::{Answer, Key, Term};
use crate::search::plan::{MatchResult, Plan, PointLimits, Probe};

/// What a follower keeps for each row: its sequence number with its slot, and its slot by its id.
const SIZE_OF_FOLLOWING: usize = size_of::<u64>() + size_of::<u32>() + size_per_entry::<u32>();
/// A key with more tied documents than it needs, by so many, is left to the server.
const MOST_TIES: usize = 16;

pub struct Table {
    pub plan: Arc<Plan>,
    pub parts: Vec<IndexPart>,
    /// Within a part, those of a table that never changes have slots in the order that they were added.
    rows: Rows,
    /// By a hash of the group and the term.
    buckets: Buckets,
    /// Each [`Terms::sole_coordinate`] that a row has had.
    sole_coordinates: Vec<usize>,
    /// Whether a row has had ranges of several widths. Its rank is then only the best that it can have.
    do_ranks_depend_on_key: bool,
    hasher: RandomState,
    is_followed: bool,
}

/// A row that has passed a key. These sort best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RankedRow<'t> {
    rank: Cow<'t, [u8]>,
    slot: u32,
}

impl Table {
    pub fn new(plan: Arc<Plan>, parts: Vec<IndexPart>) -> Self {
        Self {
            plan,
            parts,
            rows: Rows::default(),
            buckets: Buckets::default(),
            sole_coordinates: Vec::new(),
            do_ranks_depend_on_key: false,
            hasher: RandomState::default(),
            is_followed: false,
        }
    }

    /// `None` if only the server can answer the key.
    pub fn get(&self, key: Key<'_>) -> Option<Answer> {
        self.get_among(key, |_| Some(true))
    }

    /// The same among the rows that `admits`, which gives `None` where only the server can tell.
    pub fn get_among(
        &self,
        key: Key<'_>,
        admits: impl Fn(Row<'_>) -> Option<bool>,
    ) -> Option<Answer> {
        let address = self.plan.address(key);
        // An index that the copy does not know may be an alias, or newer than the copy.
        if address.index.is_some_and(|index| !self.plan.indices.open.contains_key(index)) {
            return None;
        }
        let mut found = Slots::new();
        for group in self.plan.groups_at(address) {
            let matcher = self.plan.matcher(group);
            let soles =
                self.sole_coordinates.iter().filter(|sole| matcher.with_terms.contains(sole));
            for probe in &matcher.probes(key)? {
                self.gather(group, probe, None, &admits, &mut found)?;
                for sole in soles.clone() {
                    self.gather(group, probe, Some(*sole), &admits, &mut found)?;
                }
            }
        }
        self.choose(key, &found)
    }

    /// Adds the rows that pass the probe, or of many at least the best and all that tie with those.
    fn gather(
        &self,
        group: usize,
        probe: &Probe<'_>,
        sole_coordinate: Option<usize>,
        admits: impl Fn(Row<'_>) -> Option<bool>,
        found: &mut Slots,
    ) -> Option<()> {
        let matcher = self.plan.matcher(group);
        let term = matcher.term(probe, terms::coordinates(matcher, &sole_coordinate));
        let hash = self.hash(group, &term);
        let passes = |row: u32| {
            let row = self.row(row);
            let is_own = self.group_of(row) == group;
            let verdict = if is_own { matcher.judge(probe, row.cells()) } else { MatchResult::No };
            match verdict {
                MatchResult::No => Some(false),
                MatchResult::OnlyTheServerKnows => None,
                MatchResult::Yes => admits(row),
            }
        };
        match self.buckets.get(hash) {
            Bucket::Few(rows) => {
                for &row in rows {
                    found.extend(passes(row)?.then_some(row));
                }
                Some(())
            }
            Bucket::Many(tree) => {
                let best_first =
                    tree.best_first(matcher.limits_of_probe(probe), |row| order(&self.rows, row));
                self.gather_best(best_first, passes, found)
            }
        }
    }

    fn gather_best(
        &self,
        best_first: impl Iterator<Item = u32>,
        passes: impl Fn(u32) -> Option<bool>,
        found: &mut Slots,
    ) -> Option<()> {
        let needed = found.len() + self.plan.lookup.hits.page_size();
        let needs_order = self.plan.lookup.needs_order();
        let needs_all = needs_order && self.do_ranks_depend_on_key;
        let may_tie = needs_order && !matches!(&self.parts[..], [only] if only.is_in_order);
        for row in best_first {
            if found.len() >= needed
                && !needs_all
                && !(may_tie && self.row(row).rank() == self.row(found[needed - 1]).rank())
            {
                break;
            }
            found.extend(passes(row)?.then_some(row));
            (found.len() <= needed + MOST_TIES).then_some(())?;
            if found.len() == needed && !may_tie && !needs_all {
                break;
            }
        }
        Some(())
    }

    fn choose(&self, key: Key<'_>, found: &[u32]) -> Option<Answer> {
        let lookup = &*self.plan.lookup;
        match *found {
            [] => return Some(Answer::Miss(None)),
            [only] if !lookup.hits.gives_array() => {
                return self.rows.answer(only).map(Answer::from);
            }
            _ => {}
        }
        let mut ranked = SmallVec::<[RankedRow<'_>; 4]>::new();
        for &slot in found {
            ranked.push(RankedRow { rank: self.rank_for(key, self.row(slot))?, slot });
        }
        ranked.sort_unstable();
        ranked.dedup();
        let needed = lookup.hits.page_size();
        let mut start = 0;
        for tied in ranked.chunk_by(|a, b| a.rank == b.rank) {
            if start < needed && lookup.needs_order() && !self.is_settled(tied) {
                return None;
            }
            start += tied.len();
        }
        let mut hits = Vec::new();
        for row in ranked.iter().take(needed) {
            hits.push(match self.rows.answer(row.slot)?.into() {
                Answer::Hit(copied) => Ok(copied),
                Answer::Error(rejection) => Err((*rejection).clone()),
                Answer::Miss(_) => return None,
            });
        }
        Some(lookup.answer(hits.into_iter()))
    }

    fn rank_for<'r>(&self, key: Key<'_>, row: Row<'r>) -> Option<Cow<'r, [u8]>> {
        let ranking = &self.plan.ranking;
        let mut rank = Cow::Borrowed(row.rank());
        if let Some(narrowest) = ranking.narrowest.as_ref().filter(|_| self.do_ranks_depend_on_key)
        {
            let width = narrowest.width_for(self.group_of(row), row.cells(), key).ok()?;
            ranking.replace_width(rank.to_mut(), width);
        }
        Some(rank)
    }

    /// Whether the order of rows that tie is the server's, or makes no difference.
    fn is_settled(&self, tied: &[RankedRow<'_>]) -> bool {
        let part = self.row(tied[0].slot).part();
        let answer = self.rows.answer(tied[0].slot);
        (self.parts[part as usize].is_in_order
            && tied.iter().all(|row| self.row(row.slot).part() == part))
            || tied.iter().all(|row| self.rows.answer(row.slot) == answer)
    }

    /// Gives the row's slot. It has to be one that a [`super::read::PartReader`] made.
    pub fn insert(&mut self, new: &RowBuf) -> u32 {
        let row = new.as_row();
        self.is_followed = row.is_followed();
        if let Some(narrowest) = &self.plan.ranking.narrowest {
            self.do_ranks_depend_on_key |=
                narrowest.has_several_widths(self.group_of(row), row.cells());
        }
        let terms = self.terms_of(row);
        if let Some(sole) = terms.sole_coordinate
            && !self.sole_coordinates.contains(&sole)
        {
            self.sole_coordinates.push(sole);
        }
        let slot = self.rows.insert(new);
        for hash in self.hashes(row, &terms) {
            let limits = |slot| limits_of(&self.plan, &self.parts, self.rows.get(slot));
            self.buckets.insert(hash, slot, limits, |slot| order(&self.rows, slot));
        }
        slot
    }

    pub fn remove(&mut self, slot: u32) {
        let row = self.row(slot);
        let limits = limits_of(&self.plan, &self.parts, row);
        for hash in self.hashes(row, &self.terms_of(row)) {
            self.buckets.remove(hash, slot, limits, |slot| order(&self.rows, slot));
        }
        self.rows.remove(slot);
    }

    pub fn row(&self, slot: u32) -> Row<'_> {
        self.rows.get(slot)
    }

    pub fn rows(&self) -> impl Iterator<Item = (u32, Row<'_>)> {
        self.rows.iter()
    }

    pub fn documents(&self) -> usize {
        self.rows.len()
    }

    /// What counts against `max_size`.
    pub fn size(&self) -> usize {
        let following = if self.is_followed { SIZE_OF_FOLLOWING * self.documents() } else { 0 };
        self.rows.size() + self.buckets.size() + following
    }

    /// Roughly the most that the row takes, before it is added or after.
    pub fn size_of(&self, row: &RowBuf) -> usize {
        row.size() + self.terms_of(row.as_row()).terms.len() * Buckets::SIZE_PER_TERM
    }

    fn terms_of(&self, row: Row<'_>) -> Terms {
        Terms::of(self.plan.matcher(self.group_of(row)), row.cells()).unwrap_or_default()
    }

    fn group_of(&self, row: Row<'_>) -> usize {
        self.parts[row.part() as usize].group
    }

    fn hashes(&self, row: Row<'_>, terms: &Terms) -> SmallVec<[u32; 2]> {
        let group = self.group_of(row);
        let mut hashes: SmallVec<_> =
            terms.terms.iter().map(|term| self.hash(group, term)).collect();
        hashes.sort_unstable();
        hashes.dedup();
        hashes
    }

    fn hash(&self, group: usize, term: &Term) -> u32 {
        self.hasher.hash_one((group, term)) as u32
    }
}

fn order(rows: &Rows, slot: u32) -> (&[u8], u32) {
    (rows.get(slot).rank(), slot)
}

fn limits_of(plan: &Plan, parts: &[IndexPart], row: Row<'_>) -> PointLimits {
    plan.matcher(parts[row.part() as usize].group).limits_of_document(row.cells())
}
