//! Asks for many exact keys in one search, and gives each hit back to the keys that it answers.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::Value;
use smallvec::SmallVec;

use super::reply::Page;
use crate::record::Rejection;
use crate::rules::{Answer, Copied, Key, KeySet, Lookup, Part, Term};
use crate::search::plan::query::object;
use crate::search::plan::terms::{self, Order};
use crate::search::plan::{Group, Plan};

/// Past this many documents, a key is cheaper to ask for alone than to fetch whole.
const CROWD: usize = 10;
/// With room for a crowd each and one more, so many keys fill the largest page.
const MAX_TERMS: usize = 999;
/// The server allows 1,024 clauses, and the lookup's filter needs some.
const MAX_CLAUSES: usize = 750;

/// Terms that share one search in each of some of the plan's groups.
pub struct Fold {
    terms: KeySet,
    groups: Range<usize>,
    page_size: usize,
}

/// What the pages of a fold hold for one of its terms.
pub enum Share {
    Answer(Answer),
    /// Others filled the page. Without them it may fold well.
    CrowdedOut,
    /// Only a search for this key alone can tell.
    Doubt,
}

/// A page's position, and a hit's position in it.
type HitAt = (usize, usize);

/// The pages of a fold, with each hit tied to its terms.
pub struct Split<'p, 'a> {
    pages: &'p [Page<'a>],
    hits_by_term: Vec<SmallVec<[HitAt; 1]>>,
    /// What each hit gives, worked out once however many terms it answers.
    copied: Vec<Vec<Option<Result<Copied, Rejection>>>>,
    pub is_cut_off: bool,
}

impl Fold {
    pub fn most_terms(lookup: &Lookup) -> usize {
        // All terms of a fold have the same index.
        match lookup.coordinates.len() - usize::from(lookup.index_coordinate().is_some()) {
            0 | 1 => MAX_TERMS,
            // At worst each term needs a clause per field and one around them.
            _ => (MAX_CLAUSES / (lookup.coordinates.len() + 1)).max(1),
        }
    }

    /// Also gives the number that each term has in the fold. `most_hits` bounds each page.
    pub fn new<'t, 'k: 't>(
        terms: impl Iterator<Item = &'t Term<'k>>,
        groups: Range<usize>,
        most_hits: usize,
    ) -> (Self, Vec<usize>) {
        let mut set = KeySet::default();
        let numbers = terms.map(|term| set.insert(term.as_key())).collect();
        let page_size = (CROWD * set.len()).min(most_hits) + 1;
        (Self { terms: set, groups, page_size }, numbers)
    }

    pub fn term(&self, number: usize) -> Key<'_> {
        self.terms.get(number)
    }

    pub fn searches(&self, plan: &Plan) -> impl Iterator<Item = Value> {
        plan.groups[self.groups.clone()].iter().map(|group| self.search(plan, group))
    }

    /// The field with the most values becomes a `terms` list, once for each combination of the others.
    /// A list per field would also find every mixture of two keys.
    fn search(&self, plan: &Plan, group: &Group) -> Value {
        let listed = self.most_varied_field(group.fields.len());
        let mut lists = IndexMap::<SmallVec<[&str; 2]>, Vec<Value>, RandomState>::default();
        for term in self.terms.iter() {
            let mut others: SmallVec<[_; 2]> = term.parts().map(Part::text).collect();
            let value = others.remove(listed);
            lists.entry(others).or_default().push(value.into());
        }
        let mut alternatives = Vec::new();
        for (others, list) in lists {
            let mut values: Vec<Vec<Value>> =
                others.into_iter().map(|text| vec![text.into()]).collect();
            values.insert(listed, list);
            let clauses = group.fields.iter().zip(values);
            let clauses =
                clauses.map(|(field, list)| object("terms", object(&field.target, list.into())));
            alternatives.push(object("bool", object("filter", clauses.collect())));
        }
        terms::search(
            plan,
            group,
            self.page_size,
            object("bool", object("should", alternatives.into())),
        )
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
    pub fn split<'p, 'a>(&self, plan: &Plan, pages: &'p [Page<'a>]) -> Option<Split<'p, 'a>> {
        let mut hits_by_term = vec![SmallVec::new(); self.terms.len()];
        for (page_at, (page, group)) in
            pages.iter().zip(&plan.groups[self.groups.clone()]).enumerate()
        {
            for (hit_at, hit) in page.hits().iter().enumerate() {
                let mut answers_a_term = false;
                for term in terms::of_hit(group, &hit.values())? {
                    if let Some(number) = self.terms.find(term.as_key()) {
                        hits_by_term[number].push((page_at, hit_at));
                        answers_a_term = true;
                    }
                }
                if !answers_a_term {
                    return None;
                }
            }
        }
        Some(Split {
            pages,
            hits_by_term,
            copied: pages.iter().map(|page| vec![None; page.hits().len()]).collect(),
            is_cut_off: pages.iter().any(|page| page.hits().len() >= self.page_size),
        })
    }
}

impl Split<'_, '_> {
    /// Whether the term has so many documents that it should be asked alone from now on.
    pub fn is_crowded(&self, lookup: &Lookup, term: usize) -> bool {
        let count = self.hits_by_term[term].len();
        count > CROWD && (self.is_cut_off || count > lookup.hits.page_size())
    }

    /// How many of the term's hits a search for it alone would have fetched too.
    pub fn hits_needed(&self, lookup: &Lookup, term: usize) -> usize {
        self.hits_by_term[term].len().min(lookup.hits.page_size())
    }

    pub fn share(&mut self, lookup: &Lookup, term: usize) -> Share {
        if self.is_cut_off {
            return if self.is_crowded(lookup, term) { Share::Doubt } else { Share::CrowdedOut };
        }
        let hits = &self.hits_by_term[term];
        if let [(first_page, _), .., (last_page, _)] = hits[..] {
            let order = if first_page == last_page {
                self.pages[first_page].order()
            } else {
                Order::SeveralSearches
            };
            if !order.will_do_for(lookup) {
                return Share::Doubt;
            }
        }
        let copy = |&(page, hit): &HitAt| {
            self.copied[page][hit]
                .get_or_insert_with(|| self.pages[page].hits()[hit].copy(lookup))
                .clone()
        };
        Share::Answer(lookup.answer(hits.iter().map(copy)))
    }
}
