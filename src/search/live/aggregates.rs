//! Reads `_count` and the aggregations' results from a page, and passes on only exact ones.

use super::candidates;
use super::reply::Page;
use crate::record::json::{Json, Shape};
use crate::record::{Kind, Rejection};
use crate::rules::{Aggregates, Aggregation, Answer, Key};
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::plan::query::Adjustments;
use crate::search::plan::{DOCUMENTS, Plan, SCORED, UNKNOWN_INDICES};

const ACCEPT_ESTIMATES: &str = "or set `allow_approximate: true`";

/// As [`candidates::answer`], with what the lookup copies of the count and the aggregations.
pub fn answer(
    plan: &Plan,
    key: Key<'_>,
    page: &Page<'_>,
    adjustments: &mut Adjustments,
) -> SearchResult<Option<Answer>> {
    let lookup = &*plan.lookup;
    if !lookup.aggregates() {
        return Ok(candidates::answer(plan, key, page, adjustments));
    }
    let aggregates = of_page(plan, page)?;
    let results = results_in(page);
    if let Err(rejection) = check_integers(plan, &results) {
        return Ok(Some(rejection.into()));
    }
    if !lookup.allow_approximate
        && let Err(rejection) = check_buckets(&lookup.aggregations, &results)
    {
        return Ok(Some(rejection.into()));
    }
    if !lookup.fetches_documents() {
        return Ok(Some(lookup.answer_from(&aggregates)));
    }
    let found = candidates::answer(plan, key, page, adjustments);
    Ok(found.map(|found| lookup.with_aggregates(found, &aggregates)))
}

/// Those of the search for one key, exact or not.
pub fn of_page(plan: &Plan, page: &Page<'_>) -> SearchResult<Aggregates> {
    let results = results_in(page);
    of_bucket(plan, count(plan, page, &results)?, &results)
        .ok_or_else(|| SearchFailure::malformed("a result lacks an aggregation"))
}

/// An object with the result of each aggregation that the search has asked for.
pub fn results_in<'a>(page: &Page<'a>) -> Json<'a> {
    let all = Json::trusted(page.aggregations_text());
    let scored = member(&all, SCORED).map(Json::original_text);
    scored.map_or(all, Json::trusted)
}

/// How many documents match, if all of them lie in indices whose mapping the plan has read.
pub fn count(plan: &Plan, page: &Page<'_>, results: &Json<'_>) -> SearchResult<usize> {
    if plan.is_indirect() && member(results, UNKNOWN_INDICES).and_then(doc_count) != Some(0) {
        return Err(SearchFailure::transient("an index answered before its mapping was read"));
    }
    let count = match member(results, DOCUMENTS) {
        Some(counted) => member(counted, "value").and_then(|n| n.original_text().parse().ok()),
        None => page.total,
    };
    count.ok_or_else(|| SearchFailure::malformed("a result has no exact count"))
}

/// Takes the results of the lookup's own aggregations from among others. `None` if one is not there.
pub fn of_bucket(plan: &Plan, count: usize, bucket: &Json<'_>) -> Option<Aggregates> {
    let mut results = Vec::new();
    for Aggregation { name, .. } in &plan.lookup.aggregations {
        results.push((name.as_str(), member(bucket, name)?.original_text()));
    }
    Some(Aggregates::new(count, results))
}

pub fn check_integers(plan: &Plan, results: &Json<'_>) -> Result<(), Rejection> {
    for check in &plan.aggregations.integer_checks {
        if !member(results, &check.name).is_some_and(|stats| check.passes(stats.original_text())) {
            return Err(Kind::Inexact.because(format!(
                "the lookup key's values of `{}`, or their sum, may reach 2^53, from where the search cluster rounds them; `sort` by the field and copy it, {ACCEPT_ESTIMATES}",
                check.field
            )));
        }
    }
    Ok(())
}

/// Fails if a bucket is left out unasked, or if one may be ranked or counted wrongly.
fn check_buckets(aggregations: &[Aggregation], parent: &Json<'_>) -> Result<(), Rejection> {
    for aggregation in aggregations {
        // A pipeline that only drops or sorts buckets has no result.
        let Some(result) = member(parent, &aggregation.name) else { continue };
        let config_key = &aggregation.config_key;
        let is_zero = |name| member(result, name).is_some_and(|n| n.original_text() == "0");
        if aggregation.ranks_buckets() && !is_zero("doc_count_error_upper_bound") {
            return Err(Kind::Inexact.because(format!(
                "a shard had more values than it gave to `{config_key}`, so its counts or their order may be wrong; raise its `shard_size`, {ACCEPT_ESTIMATES}"
            )));
        }
        let needs_all = aggregation.ranks_buckets() && !aggregation.takes_first_buckets;
        if needs_all && !is_zero("sum_other_doc_count") {
            return Err(Kind::Inexact.because(format!(
                "the lookup key has more values than `{config_key}` has buckets; raise its `size`, which is 10 by default, {ACCEPT_ESTIMATES}"
            )));
        }
        if aggregation.inner.is_empty() {
            continue;
        }
        if doc_count(result).is_some() {
            check_buckets(&aggregation.inner, result)?;
            continue;
        }
        for bucket in member(result, "buckets").map_or(&[][..], Json::children) {
            // Opened apart, so that only one bucket at a time takes memory.
            check_buckets(&aggregation.inner, &Json::trusted(bucket.value.original_text()))?;
        }
    }
    Ok(())
}

pub fn member<'j, 'a>(object: &'j Json<'a>, name: &str) -> Option<&'j Json<'a>> {
    let members = if object.shape() == Shape::Object { object.children() } else { &[] };
    members.iter().find(|member| member.plain_name() == name).map(|member| &member.value)
}

pub fn doc_count(bucket: &Json<'_>) -> Option<usize> {
    member(bucket, "doc_count")?.original_text().parse().ok()
}
