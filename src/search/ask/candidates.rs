//! Turns the page of a search for one key into its answer.

use super::reply::{Hit, Page};
use crate::config::Hits;
use crate::record::{Kind, Rejection};
use crate::rules::{Answer, Key};
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{Plan, whole_values};

/// One more than are promised, which shows whether there are others.
pub const MOST_CANDIDATES: usize = Hits::MOST_FOR_ALL + 1;

/// `None` if the page does not settle it. `adjustments` then say what to ask next.
pub fn answer(
    plan: &Plan,
    key: Key<'_>,
    page: &Page<'_>,
    adjustments: &mut Adjustments,
) -> Option<Answer> {
    let (lookup, hits) = (&*plan.lookup, true_hits(plan, key, page));
    let page_size = query::page_size(plan, adjustments);
    let is_cut_off = page.hits().len() >= page_size;
    if !is_cut_off || hits.len() >= lookup.hits.page_size() {
        return Some(lookup.answer(hits.into_iter().map(|hit| hit.copy(lookup))));
    }
    if page_size >= MOST_CANDIDATES {
        return Some(too_many(plan).into());
    }
    adjustments.candidates = if page_size < 100 { 100 } else { MOST_CANDIDATES };
    None
}

/// Leaves out the documents that only resemble the key.
pub fn true_hits<'p, 'a>(plan: &Plan, key: Key<'_>, page: &'p Page<'a>) -> Vec<&'p Hit<'a>> {
    let mut hits = Vec::from_iter(page.hits());
    if plan.checks_hits() {
        hits.retain(|hit| {
            let (index, source) = (hit.index(), hit.source().unwrap_or("{}"));
            let group =
                plan.groups.iter().find(|group| group.indices.iter().any(|name| *name == index));
            group.is_some_and(|group| whole_values::has_key(&plan.lookup, group, key, source))
        });
    }
    hits
}

pub fn too_many(plan: &Plan) -> Rejection {
    Kind::TooManyHits.because(format!(
        "more documents in `{}` may have the key than can be read and checked, since its field is not indexed whole; give the field a keyword sub-field",
        plan.lookup.index
    ))
}
