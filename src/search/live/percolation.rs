//! Percolates many keys' documents in one search, and gives each saved query back to those that it matches.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::client::Search;
use super::fold::Share;
use super::pending::{FOLD_TRIES, Pending};
use super::reply::Page;
use crate::config::Hits;
use crate::rules::Key;
use crate::search::plan::percolation::Percolator;
use crate::search::plan::{Plan, values_of};

/// The most documents in a search, by the tries that they have left. After a bad document or a
/// full page, most of them pass in a smaller one.
const MAX_DOCUMENTS: [usize; FOLD_TRIES as usize + 1] = [0, 16, 128, 1_000];
/// Fewer are quicker alone, since a fold reads many saved queries that match nothing.
const MIN_DOCUMENTS: usize = 8;
/// A document may take a hundred times its size while the search is built.
const MAX_BYTES: usize = 256 << 10;
/// The field in which a hit lists the positions of the documents that it matches.
const SLOTS: &str = "_percolator_document_slot";

pub struct Percolation {
    page_size: usize,
}

impl Percolation {
    /// Takes the keys that can share searches out of `singles`. Both are positions in `pending`.
    pub fn take_groups(
        plan: &Plan,
        pending: &[Pending<'_>],
        singles: &mut Vec<usize>,
        per_request: usize,
    ) -> Vec<Vec<usize>> {
        let mut groups = Vec::new();
        if singles.len() < MIN_DOCUMENTS || Percolator::of(plan).is_none() {
            return groups;
        }
        let mut alike = BTreeMap::<_, Vec<usize>>::new();
        for position in std::mem::take(singles) {
            let Pending { key, folds_left, max_keys_per_request, .. } = pending[position];
            let most = MAX_DOCUMENTS[usize::from(folds_left)].min(per_request);
            let kind = (most.min(max_keys_per_request), max_keys_per_request, plan.address(key));
            alike.entry(kind).or_default().push(position);
        }
        for ((most, ..), positions) in alike {
            let mut group = Vec::new();
            let mut bytes = 0;
            for position in positions {
                let size = pending[position].key.bytes().len();
                if group.len() >= most || bytes + size > MAX_BYTES {
                    groups.push(std::mem::take(&mut group));
                    bytes = 0;
                }
                group.push(position);
                bytes += size;
            }
            groups.push(group);
        }
        singles.extend(groups.extract_if(.., |group| group.len() < MIN_DOCUMENTS).flatten());
        groups
    }

    /// `most_hits` bounds the page.
    pub fn new(most_hits: usize) -> Self {
        Self { page_size: most_hits.min(Hits::MOST_PER_PAGE) }
    }

    /// `None` if one of the keys is refused.
    pub fn search(&self, plan: &Plan, keys: &[Key<'_>]) -> Option<Search> {
        let body = Percolator::of(plan)?.search(keys, self.page_size)?;
        Some(Search::new(plan, plan.address(keys[0]), &body))
    }

    /// One for each of so many keys.
    pub fn shares(&self, plan: &Plan, page: &Page<'_>, keys: usize) -> impl Iterator<Item = Share> {
        let lookup = &*plan.lookup;
        let is_cut_off = page.hits.len() >= self.page_size;
        let percolator = Percolator::of(plan);
        let hits_by_key = percolator.as_ref().and_then(|known| hits_by_key(known, page, keys));
        let may_have_several =
            percolator.is_some_and(|known| known.has_known_order) || !lookup.needs_order();
        // Each is worked out once, however many keys it answers.
        let copied = vec![OnceCell::new(); page.hits.len()];
        (0..keys).map(move |key| match hits_by_key.as_ref().map(|all| &all[key]) {
            Some(_) if is_cut_off => Share::CutOff,
            Some(hits) if hits.len() < 2 || may_have_several => {
                let copy = |&position: &usize| {
                    copied[position].get_or_init(|| page.hits[position].copy(lookup)).clone()
                };
                let hits_needed = hits.len().min(lookup.hits.page_size());
                Share::Answer { answer: lookup.answer(hits.iter().map(copy)), hits_needed }
            }
            _ => Share::Doubt,
        })
    }
}

/// Positions in the page, in its order. `None` if a search for each key might find other hits.
fn hits_by_key(
    percolator: &Percolator<'_>,
    page: &Page<'_>,
    keys: usize,
) -> Option<Vec<Vec<usize>>> {
    let mut hits_by_key = vec![Vec::new(); keys];
    for (position, hit) in page.hits.iter().enumerate() {
        let slots = values_of(hit.values().fields, SLOTS);
        // Were the slots left out of a reply, every key would look like a miss.
        let matches_none = hit.score()?.parse::<f32>().ok()? == 0.0;
        if matches_none != slots.is_empty() || !percolator.ignores_other_documents(hit.source()?) {
            return None;
        }
        for slot in slots {
            hits_by_key.get_mut(slot.parse::<usize>().ok()?)?.push(position);
        }
    }
    Some(hits_by_key)
}
