//! Turns the page of a search for one key into its answer.

use super::reply::{Hit, Page};
use crate::config::Hits;
use crate::record::{Kind, Rejection};
use crate::rules::{Answer, Key};
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{Cells, Plan, whole_values};

/// One more than are promised, which shows whether there are others.
pub const MOST_CANDIDATES: usize = Hits::MOST_FOR_ALL + 1;
/// Between a key's first page and the largest.
const MORE_CANDIDATES: usize = 100;

/// `None` if the page does not settle it. `adjustments` then say what to ask next.
pub fn answer(
    plan: &Plan,
    key: Key<'_>,
    page: &Page<'_>,
    adjustments: &mut Adjustments,
) -> Option<Answer> {
    let lookup = &*plan.lookup;
    let hits = match true_hits(plan, key, page) {
        Ok(hits) => hits,
        Err(rejection) => return Some(rejection.into()),
    };
    let page_size = query::page_size(plan, adjustments);
    let last_needed = hits.get(lookup.hits.page_size() - 1);
    if page.hits.len() < page_size || last_needed.is_some_and(|hit| is_final(plan, hit, page)) {
        return Some(lookup.answer(hits.into_iter().map(|hit| hit.copy(lookup))));
    }
    let outranked = last_needed.map_or(Vec::new(), |hit| plan.ranking.worse_than(&hit.values()));
    if !outranked.is_empty() && outranked != adjustments.outranked {
        adjustments.outranked = outranked;
        adjustments.candidates = page_size.max(MORE_CANDIDATES);
    } else if page_size < MORE_CANDIDATES {
        adjustments.candidates = MORE_CANDIDATES;
    } else if page_size < MOST_CANDIDATES {
        adjustments.candidates = MOST_CANDIDATES;
    } else {
        return Some(too_many(plan).into());
    }
    None
}

/// Whether no document beyond a full page can change the answer, given the last hit that it needs.
fn is_final(plan: &Plan, hit: &Hit<'_>, page: &Page<'_>) -> bool {
    let lookup = &plan.lookup;
    // With this many hits, `all` is an error in any order.
    if !lookup.needs_order() || lookup.hits == Hits::All || !plan.ranking.is_left_to_inlay() {
        return true;
    }
    let rank = |hit: &Hit<'_>| plan.ranking.rank_on_server(hit.sort_values());
    page.hits.last().is_some_and(|last| rank(hit) < rank(last))
}

/// Best first, and without the documents that only resemble the key. Fails if their order is not known.
pub fn true_hits<'p, 'a>(
    plan: &Plan,
    key: Key<'_>,
    page: &'p Page<'a>,
) -> Result<Vec<&'p Hit<'a>>, Rejection> {
    let mut hits = Vec::from_iter(&page.hits);
    if plan.checks_hits() {
        hits.retain(|hit| {
            let source = hit.source().unwrap_or("{}");
            let group = plan.group_of(&hit.index()).map(|group| &plan.groups[group]);
            group.is_some_and(|group| whole_values::has_key(&plan.lookup, group, key, source))
        });
    }
    if !plan.ranking.is_left_to_inlay() || !plan.lookup.needs_order() || hits.len() < 2 {
        return Ok(hits);
    }
    let mut ranked = Vec::new();
    for hit in hits {
        ranked.push((rank(plan, key, hit)?, hit));
    }
    ranked.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(ranked.into_iter().map(|(_, hit)| hit).collect())
}

fn rank(plan: &Plan, key: Key<'_>, hit: &Hit<'_>) -> Result<Vec<u8>, Rejection> {
    let values = hit.values();
    let mut rank = plan.ranking.rank(hit.sort_values(), 0, Some(&values)).unwrap_or_default();
    if let (Some(narrowest), Some(group)) = (&plan.ranking.narrowest, plan.group_of(&hit.index())) {
        let cells = narrowest.read_cells(group, values.source);
        plan.ranking.insert_width(&mut rank, narrowest.width_for(group, Cells(&cells), key)?);
    }
    Ok(rank)
}

pub fn too_many(plan: &Plan) -> Rejection {
    let index = &plan.lookup.index;
    Kind::TooManyHits.because(if plan.checks_hits() {
        format!(
            "more documents in `{index}` may match the lookup key than can be read and checked, since its field is not indexed whole; give the field a keyword sub-field"
        )
    } else if plan.ranking.narrowest.is_some() {
        format!(
            "more ranges in `{index}` hold the lookup key than can be read and measured; sort by a field that holds their size, or use `preload`"
        )
    } else {
        format!(
            "more documents in `{index}` tie for the lookup key than can be read and sorted, since the indices map a `sort` field differently; map it alike in all"
        )
    })
}
