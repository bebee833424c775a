//! The documents of a copy, and the answer that they give to a key. No I/O.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::part::Part;
use super::row::Row;
use super::terms::{self, Terms};
use super::tree::Tree;
use crate::config::Hits;
use crate::rules::{Answer, Key, Term};
use crate::search::plan::{Matcher, Plan, Probe, Verdict};

/// What a row takes for each of its terms, in a table that has just doubled.
const SIZE_PER_TERM: usize = 32;
/// So many rows of one term are looked at one by one.
const FEW: usize = 16;
/// A key with more tied documents than it needs, by so many, is left to the server.
const MOST_TIES: usize = 16;

pub struct Table {
    pub plan: Arc<Plan>,
    pub parts: Vec<Part>,
    /// A row's position here is its name. Within a part they come in the order that they were added.
    rows: Vec<Row>,
    vacant: Vec<u32>,
    /// By a hash of the group and the term. Terms may share one, since each row is judged anyway.
    buckets: HashMap<u32, Bucket>,
    crowds: HashMap<u32, Crowd>,
    /// Each [`Terms::sole_coordinate`] that a row has had.
    sole_coordinates: Vec<usize>,
    hasher: RandomState,
    size: usize,
}

#[derive(Clone, Copy)]
enum Bucket {
    One(u32),
    /// Its rows are in [`Table::crowds`], which keeps this small.
    Several,
}

enum Crowd {
    Few(SmallVec<[u32; 4]>),
    Many(Box<Tree>),
}

type Found = SmallVec<[u32; 4]>;

impl Table {
    pub fn new(plan: Arc<Plan>, parts: Vec<Part>) -> Self {
        Self {
            plan,
            parts,
            rows: Vec::new(),
            vacant: Vec::new(),
            buckets: HashMap::default(),
            crowds: HashMap::default(),
            sole_coordinates: Vec::new(),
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
        address
            .index
            .is_none_or(|index| self.plan.indices.open.contains_key(index))
            .then_some(())?;
        let mut found = Found::new();
        for group in self.plan.groups_at(address) {
            let matcher = self.plan.matcher(group);
            for probe in &matcher.probes(key)? {
                self.gather(group, probe, None, &admits, &mut found)?;
                for sole in
                    self.sole_coordinates.iter().filter(|sole| matcher.with_terms.contains(sole))
                {
                    self.gather(group, probe, Some(*sole), &admits, &mut found)?;
                }
            }
        }
        self.choose(found)
    }

    /// Adds the rows that pass the probe, or of many at least the best and all that tie with those.
    fn gather(
        &self,
        group: usize,
        probe: &Probe<'_>,
        sole_coordinate: Option<usize>,
        admits: impl Fn(&Row) -> Option<bool>,
        found: &mut Found,
    ) -> Option<()> {
        let matcher = self.plan.matcher(group);
        let term = matcher.term(probe, terms::coordinates(matcher, &sole_coordinate));
        let hash = self.hash(group, &term);
        let passes = |row: u32| {
            let row = self.row(row);
            let is_own = self.parts[row.part() as usize].group == group;
            let verdict = if is_own { matcher.judge(probe, row.cells()) } else { Verdict::No };
            match verdict {
                Verdict::No => Some(false),
                Verdict::OnlyTheServerKnows => None,
                Verdict::Yes => admits(row),
            }
        };
        let few = match self.buckets.get(&hash) {
            None => &[],
            Some(Bucket::One(row)) => std::slice::from_ref(row),
            Some(Bucket::Several) => match &self.crowds[&hash] {
                Crowd::Few(rows) => rows,
                Crowd::Many(tree) => {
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
        found: &mut Found,
    ) -> Option<()> {
        let needed = found.len() + self.plan.lookup.hits.page_size();
        let may_tie = self.needs_order() && !matches!(&self.parts[..], [only] if only.is_in_order);
        for row in best_first {
            if found.len() >= needed
                && !(may_tie && self.row(row).rank() == self.row(found[needed - 1]).rank())
            {
                break;
            }
            found.extend(passes(row)?.then_some(row));
            (found.len() <= needed + MOST_TIES).then_some(())?;
            if found.len() == needed && !may_tie {
                break;
            }
        }
        Some(())
    }

    fn choose(&self, mut found: Found) -> Option<Answer> {
        let lookup = &*self.plan.lookup;
        match found[..] {
            [] => return Some(Answer::Miss),
            [only] if !lookup.hits.gives_array() => return self.row(only).answer.clone(),
            _ => {}
        }
        found.sort_unstable_by_key(|row| order(&self.rows, *row));
        found.dedup();
        let (needed, mut start) = (lookup.hits.page_size(), 0);
        for tied in found.chunk_by(|a, b| self.row(*a).rank() == self.row(*b).rank()) {
            if start < needed && self.needs_order() && !self.is_settled(tied) {
                return None;
            }
            start += tied.len();
        }
        let mut hits = Vec::new();
        for row in found.iter().take(needed) {
            hits.push(match self.row(*row).answer.as_ref()? {
                Answer::Hit(copied) => Ok(copied.clone()),
                Answer::Error(rejection) => Err((**rejection).clone()),
                Answer::Miss => return None,
            });
        }
        Some(lookup.answer(hits.into_iter()))
    }

    fn needs_order(&self) -> bool {
        self.plan.lookup.hits != Hits::Only && !self.plan.lookup.copies.is_empty()
    }

    /// Whether the order of rows that tie is the server's, or makes no difference.
    fn is_settled(&self, tied: &[u32]) -> bool {
        let (first, rows) = (self.row(tied[0]), || tied.iter().map(|row| self.row(*row)));
        (self.parts[first.part() as usize].is_in_order
            && rows().all(|row| row.part() == first.part()))
            || rows().all(|row| row.answer == first.answer)
    }

    /// Gives the row's name. It has to be one that a [`super::read::Reader`] made.
    pub fn insert(&mut self, row: Row) -> u32 {
        self.size += row.size();
        let name = self.vacant.pop().unwrap_or(self.rows.len() as u32);
        match self.rows.get_mut(name as usize) {
            Some(place) => *place = row,
            None => self.rows.push(row),
        }
        let terms = self.terms_of(self.row(name));
        if let Some(sole) = terms.sole_coordinate
            && !self.sole_coordinates.contains(&sole)
        {
            self.sole_coordinates.push(sole);
        }
        for hash in self.hashes(name, &terms) {
            self.size += SIZE_PER_TERM;
            let crowd = match self.buckets.insert(hash, Bucket::Several) {
                None => {
                    self.buckets.insert(hash, Bucket::One(name));
                    continue;
                }
                Some(Bucket::One(other)) => Crowd::Few(SmallVec::from_slice(&[other])),
                Some(Bucket::Several) => self.crowds.remove(&hash).expect("its bucket says so"),
            };
            let crowd = self.grown(crowd, name);
            self.crowds.insert(hash, crowd);
        }
        name
    }

    fn grown(&mut self, crowd: Crowd, new: u32) -> Crowd {
        let (mut tree, mut rows) = match crowd {
            Crowd::Few(mut rows) if rows.len() < FEW => {
                rows.push(new);
                return Crowd::Few(rows);
            }
            Crowd::Few(rows) => (Box::default(), rows),
            Crowd::Many(tree) => (tree, SmallVec::new()),
        };
        rows.push(new);
        for row in rows {
            let limits = self.matcher_of(row).limits_of_document(self.row(row).cells());
            tree.insert(row, limits, &|row| order(&self.rows, row));
            self.size += Tree::SIZE_PER_ROW;
        }
        Crowd::Many(tree)
    }

    pub fn remove(&mut self, name: u32) {
        let limits = self.matcher_of(name).limits_of_document(self.row(name).cells());
        for hash in self.hashes(name, &self.terms_of(self.row(name))) {
            self.size -= SIZE_PER_TERM;
            let is_left_empty = match self.crowds.get_mut(&hash) {
                None => true,
                Some(Crowd::Few(rows)) => {
                    rows.retain(|row| *row != name);
                    rows.is_empty()
                }
                Some(Crowd::Many(tree)) => {
                    tree.remove(name, limits, &|row| order(&self.rows, row));
                    self.size -= Tree::SIZE_PER_ROW;
                    tree.is_empty()
                }
            };
            if is_left_empty {
                self.buckets.remove(&hash);
                self.crowds.remove(&hash);
            }
        }
        self.size -= std::mem::take(&mut self.rows[name as usize]).size();
        self.vacant.push(name);
    }

    pub fn row(&self, name: u32) -> &Row {
        &self.rows[name as usize]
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
        let matcher = self.plan.matcher(self.parts[row.part() as usize].group);
        Terms::of(matcher, row.cells()).unwrap_or_default()
    }

    fn matcher_of(&self, row: u32) -> &Matcher {
        self.plan.matcher(self.parts[self.row(row).part() as usize].group)
    }

    fn hashes(&self, name: u32, terms: &Terms) -> SmallVec<[u32; 2]> {
        let group = self.parts[self.row(name).part() as usize].group;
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

fn order(rows: &[Row], name: u32) -> (&[u8], u32) {
    (rows[name as usize].rank(), name)
}
