//! The documents of a copy, and the answer that they give to a key. No I/O.

use std::borrow::Cow;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::part::IndexPart;
use super::row::Row;
use super::terms::{self, Terms};
use super::tree::Tree;
use crate::rules::{Answer, Key, Term};
use crate::search::plan::{MatchResult, Plan, PointLimits, Probe};

/// What a row takes for each of its terms, in a table that has just doubled.
const SIZE_PER_TERM: usize = 32;
/// So many rows of one term are looked at one by one.
const FEW: usize = 16;
/// A key with more tied documents than it needs, by so many, is left to the server.
const MOST_TIES: usize = 16;

pub struct Table {
    pub plan: Arc<Plan>,
    pub parts: Vec<IndexPart>,
    /// A row's position here is its slot. Within a part they come in the order that they were added.
    rows: Vec<Row>,
    vacant: Vec<u32>,
    /// By a hash of the group and the term. Terms may share one, since each row is judged anyway.
    buckets: HashMap<u32, Bucket>,
    postings: HashMap<u32, Postings>,
    /// Each [`Terms::sole_coordinate`] that a row has had.
    sole_coordinates: Vec<usize>,
    /// Whether a row has had ranges of several widths. Its rank is then only the best that it can have.
    do_ranks_depend_on_key: bool,
    hasher: RandomState,
    size: usize,
}

#[derive(Clone, Copy)]
enum Bucket {
    One(u32),
    /// Its rows are in [`Table::postings`], which keeps this small.
    Several,
}

/// The rows of a term that has several.
enum Postings {
    Few(Slots),
    Many(Box<Tree>),
}

type Slots = SmallVec<[u32; 4]>;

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
            rows: Vec::new(),
            vacant: Vec::new(),
            buckets: HashMap::default(),
            postings: HashMap::default(),
            sole_coordinates: Vec::new(),
            do_ranks_depend_on_key: false,
            hasher: RandomState::default(),
            size: 0,
        }
    }

    /// `None` if only the server can answer the key.
    pub fn get(&self, key: Key<'_>) -> Option<Answer> {
        self.get_among(key, |_| Some(true))
    }

    /// The same among the rows that `admits`, which gives `None` where only the server can tell.
    pub fn get_among(&self, key: Key<'_>, admits: impl Fn(&Row) -> Option<bool>) -> Option<Answer> {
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
        admits: impl Fn(&Row) -> Option<bool>,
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
        let few = match self.buckets.get(&hash) {
            None => &[],
            Some(Bucket::One(row)) => std::slice::from_ref(row),
            Some(Bucket::Several) => match &self.postings[&hash] {
                Postings::Few(rows) => rows,
                Postings::Many(tree) => {
                    let best_first = tree
                        .best_first(matcher.limits_of_probe(probe), |row| order(&self.rows, row));
                    return self.gather_best(best_first, passes, found);
                }
            },
        };
        for &row in few {
            found.extend(passes(row)?.then_some(row));
        }
        Some(())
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
            [only] if !lookup.hits.gives_array() => return self.row(only).answer.clone(),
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
            hits.push(match self.row(row.slot).answer.as_ref()? {
                Answer::Hit(copied) => Ok(copied.clone()),
                Answer::Error(rejection) => Err((**rejection).clone()),
                Answer::Miss(_) => return None,
            });
        }
        Some(lookup.answer(hits.into_iter()))
    }

    fn rank_for<'r>(&self, key: Key<'_>, row: &'r Row) -> Option<Cow<'r, [u8]>> {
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
        let first = self.row(tied[0].slot);
        let rows = || tied.iter().map(|row| self.row(row.slot));
        (self.parts[first.part() as usize].is_in_order
            && rows().all(|row| row.part() == first.part()))
            || rows().all(|row| row.answer == first.answer)
    }

    /// Gives the row's slot. It has to be one that a [`super::read::PartReader`] made.
    pub fn insert(&mut self, row: Row) -> u32 {
        self.size += row.size();
        if let Some(narrowest) = &self.plan.ranking.narrowest {
            self.do_ranks_depend_on_key |=
                narrowest.has_several_widths(self.group_of(&row), row.cells());
        }
        let slot = self.vacant.pop().unwrap_or(self.rows.len() as u32);
        match self.rows.get_mut(slot as usize) {
            Some(place) => *place = row,
            None => self.rows.push(row),
        }
        let terms = self.terms_of(self.row(slot));
        if let Some(sole) = terms.sole_coordinate
            && !self.sole_coordinates.contains(&sole)
        {
            self.sole_coordinates.push(sole);
        }
        for hash in self.hashes(slot, &terms) {
            self.size += SIZE_PER_TERM;
            let postings = match self.buckets.insert(hash, Bucket::Several) {
                None => {
                    self.buckets.insert(hash, Bucket::One(slot));
                    continue;
                }
                Some(Bucket::One(other)) => Postings::Few(SmallVec::from_slice(&[other])),
                Some(Bucket::Several) => self.postings.remove(&hash).expect("its bucket says so"),
            };
            let postings = self.grown(postings, slot);
            self.postings.insert(hash, postings);
        }
        slot
    }

    fn grown(&mut self, postings: Postings, new: u32) -> Postings {
        let (mut tree, mut rows) = match postings {
            Postings::Few(mut rows) if rows.len() < FEW => {
                rows.push(new);
                return Postings::Few(rows);
            }
            Postings::Few(rows) => (Box::default(), rows),
            Postings::Many(tree) => (tree, SmallVec::new()),
        };
        rows.push(new);
        for row in rows {
            let limits = self.limits_of(self.row(row));
            tree.insert(row, limits, &|row| order(&self.rows, row));
            self.size += Tree::SIZE_PER_ROW;
        }
        Postings::Many(tree)
    }

    pub fn remove(&mut self, slot: u32) {
        debug_assert!(!self.row(slot).is_vacant(), "a row is removed once");
        let limits = self.limits_of(self.row(slot));
        for hash in self.hashes(slot, &self.terms_of(self.row(slot))) {
            self.size -= SIZE_PER_TERM;
            let is_left_empty = match self.postings.get_mut(&hash) {
                None => true,
                Some(Postings::Few(rows)) => {
                    rows.retain(|row| *row != slot);
                    rows.is_empty()
                }
                Some(Postings::Many(tree)) => {
                    tree.remove(slot, limits, &|row| order(&self.rows, row));
                    self.size -= Tree::SIZE_PER_ROW;
                    tree.is_empty()
                }
            };
            if is_left_empty {
                self.buckets.remove(&hash);
                self.postings.remove(&hash);
            }
        }
        self.size -= std::mem::take(&mut self.rows[slot as usize]).size();
        self.vacant.push(slot);
    }

    pub fn row(&self, slot: u32) -> &Row {
        &self.rows[slot as usize]
    }

    pub fn rows(&self) -> impl Iterator<Item = (u32, &Row)> {
        (0..).zip(&self.rows).filter(|(_, row)| !row.is_vacant())
    }

    pub fn documents(&self) -> usize {
        self.rows.len() - self.vacant.len()
    }

    /// What counts against `max_size`.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The most that the row would add to that.
    pub fn size_of(&self, row: &Row) -> usize {
        row.size() + self.terms_of(row).terms.len() * (SIZE_PER_TERM + Tree::SIZE_PER_ROW)
    }

    fn terms_of(&self, row: &Row) -> Terms {
        Terms::of(self.plan.matcher(self.group_of(row)), row.cells()).unwrap_or_default()
    }

    fn limits_of(&self, row: &Row) -> PointLimits {
        self.plan.matcher(self.group_of(row)).limits_of_document(row.cells())
    }

    fn group_of(&self, row: &Row) -> usize {
        self.parts[row.part() as usize].group
    }

    fn hashes(&self, slot: u32, terms: &Terms) -> SmallVec<[u32; 2]> {
        let group = self.group_of(self.row(slot));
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

fn order(rows: &[Row], slot: u32) -> (&[u8], u32) {
    (rows[slot as usize].rank(), slot)
}
