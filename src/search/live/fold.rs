//! Asks for many keys in one search, and gives each hit back to the keys that it answers.
//!
//! The search lists the keys' terms, which are their exact parts. Any other coordinates are then
//! decided in memory.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::Value;
use smallvec::SmallVec;

use super::client::Search;
use super::reply::{Hit, Page};
use crate::config::{Hits, Op};
use crate::record::Rejection;
use crate::rules::{Aggregates, Answer, Copied, Key, KeySet, Part, Term};
use crate::search::plan::query::{self, object};
use crate::search::plan::{Cells, Form, MatchResult, Plan};

/// Past this many documents for each key of a term, the keys are cheaper to ask for alone.
pub const HIGH_FANOUT: usize = 10;
/// With room for [`HIGH_FANOUT`] hits each and one more, so many keys fill the largest page.
const MAX_KEYS: usize = 999;
/// A fold of more keys has room for only so many hits each. It costs the server less for each key.
pub const LOW_FANOUT: usize = 3;
const MAX_KEYS_OF_LOW_FANOUT: usize = MAX_KEYS * HIGH_FANOUT / LOW_FANOUT;
/// The server allows 1,024 clauses, and the lookup's filter needs some.
const MAX_CLAUSES: usize = 750;

/// Keys that share one search in each of some of the plan's groups.
pub struct Fold {
    terms: KeySet,
    /// For each key, the number of its term.
    term_numbers: Vec<usize>,
    groups: Range<usize>,
    page_size: usize,
}

/// What the pages of a fold hold for one of its keys.
pub enum Share {
    Answer {
        answer: Answer,
        /// How many a search for the key alone would have fetched.
        hits_needed: usize,
    },
    /// Others filled the page. Without them it may fold well.
    CutOff,
    /// Only a search for this key alone can tell.
    Doubt,
}

/// The pages of a fold, with each hit tied to its terms.
pub struct Split<'p, 'a> {
    fold: &'p Fold,
    plan: &'p Plan,
    pages: &'p [Page<'a>],
    hits: Vec<FoldedHit<'p, 'a>>,
    /// Positions in `hits`.
    hits_by_term: Vec<SmallVec<[usize; 1]>>,
    keys_by_term: Vec<usize>,
    /// The cells of all hits, end to end.
    cells: Vec<u8>,
    is_cut_off: bool,
}

struct FoldedHit<'p, 'a> {
    hit: &'p Hit<'a>,
    page: usize,
    cells: Range<usize>,
    /// Worked out once, however many keys it answers.
    copied: OnceCell<Result<Copied, Rejection>>,
}

impl Fold {
    /// `None` if the key cannot be folded.
    pub fn term_of(plan: &Plan, key: Key<'_>) -> Option<Term> {
        let mut terms = plan.groups_at(plan.address(key)).map(|group| {
            let matcher = plan.matcher(group);
            Some(matcher.term(matcher.probes(key)?.first()?, &plan.listed))
        });
        let first = terms.next()??;
        terms.all(|other| other.as_ref() == Some(&first)).then_some(first)
    }

    pub fn most_keys(plan: &Plan, is_fanout_low: bool) -> usize {
        // All keys of a fold have the same index.
        match plan.listed.len() - usize::from(plan.lookup.index_coordinate().is_some()) {
            0 | 1 if is_fanout_low => MAX_KEYS_OF_LOW_FANOUT,
            0 | 1 => MAX_KEYS,
            // At worst each term needs a clause per field and one around them.
            _ => (MAX_CLAUSES / (plan.listed.len() + 1)).max(1),
        }
    }

    /// `terms` has one for each key. `most_hits` bounds each page.
    pub fn new<'t>(
        terms: impl Iterator<Item = &'t Term>,
        groups: Range<usize>,
        most_hits: usize,
    ) -> Self {
        let mut set = KeySet::default();
        let term_numbers: Vec<_> = terms.map(|term| set.insert(term.as_key())).collect();
        let room = if term_numbers.len() > MAX_KEYS { LOW_FANOUT } else { HIGH_FANOUT };
        let page_size = (room * term_numbers.len()).min(most_hits) + 1;
        Self { terms: set, term_numbers, groups, page_size }
    }

    /// Whether it has room for only [`LOW_FANOUT`] hits for each key.
    pub fn is_large(&self) -> bool {
        self.terms.len() > MAX_KEYS
    }

    pub fn is_cut_off(&self, pages: &[Page<'_>]) -> bool {
        pages.iter().any(|page| page.hits.len() >= self.page_size)
    }

    /// That of the key at this position.
    pub fn term(&self, member: usize) -> Key<'_> {
        self.terms.get(self.term_numbers[member])
    }

    pub fn searches(&self, plan: &Plan, keys: &[Key<'_>]) -> Vec<Search> {
        let search = |group| {
            let filter = self.filter(plan, group, keys);
            let mut body = query::documents(plan, group, self.page_size, filter);
            // All keys of a fold have the same address.
            query::confine_to_routing(plan, keys[0], &mut body);
            Search::new(plan, plan.address(keys[0]), &body)
        };
        self.groups.clone().map(search).collect()
    }

    /// Passes at least the documents of one group that match any of the keys.
    pub fn filter(&self, plan: &Plan, group: usize, keys: &[Key<'_>]) -> Value {
        let mut clauses = loosest_bounds(plan, group, keys);
        clauses.push(self.any_term(plan, group));
        object("bool", object("filter", clauses.into()))
    }

    /// The field with the most values becomes a `terms` list, once for each combination of the others.
    /// A list per field would also find every mixture of two keys.
    fn any_term(&self, plan: &Plan, group: usize) -> Value {
        let most_varied = self.most_varied_field(plan.listed.len());
        let mut lists = IndexMap::<SmallVec<[&str; 2]>, Vec<Value>, RandomState>::default();
        for term in self.terms.iter() {
            let mut others: SmallVec<[_; 2]> = term.parts().map(Part::text).collect();
            let value = others.remove(most_varied);
            lists.entry(others).or_default().push(value.into());
        }
        let mut alternatives = Vec::new();
        for (others, list) in lists {
            let mut values: Vec<Vec<Value>> =
                others.into_iter().map(|text| vec![text.into()]).collect();
            values.insert(most_varied, list);
            let fields = plan.listed.iter().map(|position| &plan.groups[group].fields[*position]);
            let clauses = fields
                .zip(values)
                .map(|(field, list)| object("terms", object(&field.target, list.into())));
            alternatives.push(object("bool", object("filter", clauses.collect())));
        }
        object("bool", object("should", alternatives.into()))
    }

    fn most_varied_field(&self, fields: usize) -> usize {
        if fields == 1 {
            return 0;
        }
        let distinct_values = |field: &usize| {
            let values = self.terms.iter().filter_map(|term| term.parts().nth(*field));
            values.map(Part::text).collect::<foldhash::HashSet<_>>().len()
        };
        (0..fields).max_by_key(distinct_values).unwrap_or(0)
    }

    /// `pages` has one for each search. `None` if any hit answers no term: the server then matches
    /// otherwise than the plan expects.
    pub fn split<'p, 'a>(&'p self, plan: &'p Plan, pages: &'p [Page<'a>]) -> Option<Split<'p, 'a>> {
        debug_assert_eq!(pages.len(), self.groups.len(), "each group has its page");
        let mut split = Split {
            fold: self,
            plan,
            pages,
            hits_by_term: vec![SmallVec::new(); self.terms.len()],
            keys_by_term: vec![0; self.terms.len()],
            cells: Vec::new(),
            hits: Vec::with_capacity(pages.iter().map(|page| page.hits.len()).sum()),
            is_cut_off: self.is_cut_off(pages),
        };
        for number in &self.term_numbers {
            split.keys_by_term[*number] += 1;
        }
        for (position, page) in pages.iter().enumerate() {
            for hit in &page.hits {
                split.tie_to_terms(hit, position)?;
            }
        }
        Some(split)
    }
}

/// For each comparison, the clause of the key that lets most through. Records of about the same
/// time then fetch only the prices of that time.
fn loosest_bounds(plan: &Plan, group: usize, keys: &[Key<'_>]) -> Vec<Value> {
    let mut clauses = Vec::new();
    for (position, condition) in plan.matcher(group).conditions.iter().enumerate() {
        let is_comparison = matches!(condition.op, Op::Lt | Op::Lte | Op::Gt | Op::Gte);
        if !is_comparison || !matches!(condition.form, Form::Scalar(_)) {
            continue;
        }
        let width = |key: &&Key<'_>| {
            let reach = condition.reach(condition.wanted(key.parts().nth(position)?)?.first()?);
            Some(reach.last - reach.first)
        };
        if let Some(key) = keys.iter().max_by_key(width) {
            let only_this = position..position + 1;
            let own = query::clauses(&plan.lookup, &plan.groups[group], *key, only_this, false);
            clauses.extend(own.unwrap_or_default());
        }
    }
    clauses
}

impl<'p, 'a> Split<'p, 'a> {
    fn tie_to_terms(&mut self, hit: &'p Hit<'a>, page: usize) -> Option<()> {
        let matcher = self.plan.matcher(self.fold.groups.start + page);
        let start = self.cells.len();
        matcher.read_cells(&hit.values(), &mut self.cells)?;
        let mut answers_a_term = false;
        for term in matcher.terms(Cells(&self.cells[start..]), &self.plan.listed)? {
            if let Some(number) = self.fold.terms.find(term.as_key()) {
                self.hits_by_term[number].push(self.hits.len());
                answers_a_term = true;
            }
        }
        self.hits.push(FoldedHit {
            hit,
            page,
            cells: start..self.cells.len(),
            copied: OnceCell::new(),
        });
        answers_a_term.then_some(())
    }

    /// How many documents the key's term has, if they are too many for so few keys to share.
    pub fn high_fanout(&self, member: usize) -> Option<usize> {
        let term = self.fold.term_numbers[member];
        let count = self.hits_by_term[term].len();
        let is_wasted = self.is_cut_off || count > self.plan.lookup.hits.page_size();
        (count > HIGH_FANOUT * self.keys_by_term[term] && is_wasted).then_some(count)
    }

    pub fn share(&self, member: usize, key: Key<'_>) -> Share {
        if self.is_cut_off {
            return if self.high_fanout(member).is_some() { Share::Doubt } else { Share::CutOff };
        }
        let Some(hits) = self.hits_of(member, key).filter(|hits| self.are_in_order(hits)) else {
            return Share::Doubt;
        };
        let lookup = &*self.plan.lookup;
        let copy = |position: &usize| {
            let FoldedHit { hit, copied, .. } = &self.hits[*position];
            copied.get_or_init(|| hit.copy(lookup)).clone()
        };
        let hits_needed = hits.len().min(lookup.hits.page_size());
        let mut answer = lookup.answer(hits.iter().map(copy));
        if lookup.aggregates() {
            answer = lookup.with_aggregates(answer, &Aggregates::count(hits.len()));
        }
        Share::Answer { answer, hits_needed }
    }

    fn hits_of(&self, member: usize, key: Key<'_>) -> Option<SmallVec<[usize; 1]>> {
        let of_term = &self.hits_by_term[self.fold.term_numbers[member]];
        if self.plan.listed.len() == self.plan.lookup.coordinates.len() {
            return Some(of_term.clone());
        }
        let mut hits = SmallVec::new();
        for of_page in of_term.chunk_by(|a, b| self.hits[*a].page == self.hits[*b].page) {
            let matcher = self.plan.matcher(self.fold.groups.start + self.hits[of_page[0]].page);
            let probes = matcher.probes(key)?;
            for &position in of_page {
                let cells = Cells(&self.cells[self.hits[position].cells.clone()]);
                match probes.iter().map(|probe| matcher.judge(probe, cells)).max()? {
                    MatchResult::Yes => hits.push(position),
                    MatchResult::No => {}
                    MatchResult::OnlyTheServerKnows => return None,
                }
            }
        }
        Some(hits)
    }

    /// Whether a search for the key alone could have given its hits in this order. Unsorted hits
    /// may tie within a shard, but each shard scores a term by its own statistics.
    fn are_in_order(&self, hits: &[usize]) -> bool {
        let &[first, .., last] = hits else { return true };
        let page = self.hits[first].page;
        let all_tie = self.pages[page].shards == 1
            && self.plan.matcher(self.fold.groups.start + page).scores_alike();
        self.plan.lookup.hits == Hits::Only
            || self.plan.lookup.copies.is_empty()
            || (page == self.hits[last].page && (all_tie || !self.plan.sort.is_empty()))
    }
}
