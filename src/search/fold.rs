//! Asks for many exact keys in one search, and gives each hit back to the keys that it answers.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::{Value, json};
use smallvec::SmallVec;

use super::page::Page;
use super::plan::Plan;
use crate::rules::{Answer, Lookup, key_parts};

/// Past this many documents, a key is cheaper to ask for alone than to fetch whole.
const CROWD: usize = 10;
/// With room for a crowd each and one more, so many keys fill the largest page.
pub const MAX_TERMS: usize = 999;
/// The server allows 1,024 clauses, and the lookup's filter needs some.
const MAX_CLAUSES: usize = 750;

/// Terms that share one search, each with the askers who wait for it.
#[derive(Default)]
pub struct Fold<'k> {
    terms: IndexMap<Cow<'k, str>, SmallVec<[usize; 1]>, RandomState>,
}

pub enum Share {
    Answer(Arc<Answer>),
    /// It has so many documents that it should be asked alone from now on.
    Crowded,
    /// Others filled the page. Without them it may fold well.
    CrowdedOut,
    /// Only a search for this key alone can tell.
    Doubt,
}

impl<'k> Fold<'k> {
    /// Packs each asker's term into folds of at most `most` terms.
    pub fn pack(plan: &Plan, wanted: Vec<(Cow<'k, str>, usize)>, most: usize) -> Vec<Self> {
        // At worst each term of a composite key needs a clause per field and one around them.
        let most = if plan.fields.len() == 1 {
            most
        } else {
            most.min(MAX_CLAUSES / (plan.fields.len() + 1)).max(1)
        };
        let size = wanted.len().div_ceil(wanted.len().div_ceil(most).max(1));
        let mut wanted = wanted.into_iter().peekable();
        let mut folds = Vec::new();
        while wanted.peek().is_some() {
            let mut fold =
                Self { terms: IndexMap::with_capacity_and_hasher(size, RandomState::default()) };
            wanted
                .by_ref()
                .take(size)
                .for_each(|(term, asker)| fold.terms.entry(term).or_default().push(asker));
            folds.push(fold);
        }
        folds
    }

    pub fn size(&self) -> usize {
        self.terms.len()
    }

    /// Each term with its askers.
    pub fn terms(&self) -> impl Iterator<Item = (&str, &[usize])> {
        self.terms.iter().map(|(term, askers)| (&**term, &askers[..]))
    }

    fn page_size(&self) -> usize {
        CROWD * self.size() + 1
    }

    /// The field with the most values becomes a `terms` list, once for each combination of the others.
    /// A list per field would also find every mixture of two keys.
    pub fn search(&self, plan: &Plan, lookup: &Lookup) -> Value {
        let parse = |part: &str| serde_json::from_str::<Value>(part).expect("a term is JSON");
        let distinct = |field: &usize| {
            self.terms
                .keys()
                .map(|term| key_parts(term).nth(*field))
                .collect::<foldhash::HashSet<_>>()
                .len()
        };
        let listed = if plan.fields.len() == 1 {
            0
        } else {
            (0..plan.fields.len()).max_by_key(distinct).unwrap_or(0)
        };
        let mut groups = IndexMap::<SmallVec<[&str; 2]>, Vec<Value>, RandomState>::default();
        for term in self.terms.keys() {
            let mut parts: SmallVec<[_; 2]> = key_parts(term).collect();
            let value = parse(parts.remove(listed));
            groups.entry(parts).or_default().push(value);
        }
        let clause = |(fixed, values): (SmallVec<[&str; 2]>, Vec<Value>)| {
            let mut lists: Vec<_> = fixed.into_iter().map(|part| vec![parse(part)]).collect();
            lists.insert(listed, values);
            let clauses = plan
                .fields
                .iter()
                .zip(lists)
                .map(|(field, list)| object("terms", object(&field.target, list.into())));
            object("bool", object("filter", clauses.collect()))
        };
        plan.exact_search(
            lookup,
            self.page_size(),
            object("bool", object("should", groups.into_iter().map(clause).collect())),
        )
    }

    /// Each term's share of the page, in the order of [`Self::terms`].
    pub fn split(&self, plan: &Plan, lookup: &Lookup, page: &Page) -> Vec<Share> {
        let Some(hits_by_term) = self.attribute(plan, page) else {
            return self.terms.iter().map(|_| Share::Doubt).collect();
        };
        let is_cut_off = page.hits.len() >= self.page_size();
        let miss = Arc::new(Answer::Miss);
        let share = |hits: SmallVec<[usize; 1]>| match hits.len() {
            count if count > CROWD && (is_cut_off || count > lookup.hits.page_size()) => {
                Share::Crowded
            }
            _ if is_cut_off => Share::CrowdedOut,
            0 => Share::Answer(miss.clone()),
            count if !page.keeps_order(lookup, count) => Share::Doubt,
            _ => Share::Answer(
                lookup.answer(hits.iter().map(|hit| page.hits[*hit].extract(lookup))).into(),
            ),
        };
        hits_by_term.into_iter().map(share).collect()
    }

    /// `None` if any hit answers no term: the server then matches otherwise than the plan expects.
    fn attribute(&self, plan: &Plan, page: &Page) -> Option<Vec<SmallVec<[usize; 1]>>> {
        let mut hits_by_term = vec![SmallVec::new(); self.size()];
        for (position, hit) in page.hits.iter().enumerate() {
            let terms = plan.terms_of_hit(hit)?;
            let mut answered =
                terms.iter().filter_map(|term| self.terms.get_index_of(term.as_str())).peekable();
            answered.peek()?;
            answered.for_each(|term| hits_by_term[term].push(position));
        }
        Some(hits_by_term)
    }
}

/// Unlike `json!`, this moves a large value and does not copy it.
fn object(name: &str, value: Value) -> Value {
    let mut object = json!({});
    object[name] = value;
    object
}
