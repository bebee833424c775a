//! Makes failed work smaller until its cause stands alone, and only then fails a key.
//!
//! All of this runs just after a probe has passed: the same query, on the same indices, with no
//! record's values in it. That finds no document, though. So unless the server refuses the value
//! itself, a key gets an error only while other keys are answered with hits.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use super::candidates;
use super::lookup::LiveLookup;
use super::pending::Pending;
use super::refusal::{self, Cause, is_refusal_of_value};
use super::reply::{Hit, Page};
use crate::record::Kind;
use crate::rules::Takes;
use crate::search::failure::{SearchFailure, SearchResult, ServerError};
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{MappedField, Plan};

/// How often a key has to fail alone. A refusal is a verdict; other failures may be chance.
const FAILURES_IF_REFUSED: u8 = 2;
const FAILURES_OTHERWISE: u8 = 4;
/// A timeout counts against a key only if the probe took less than this share of the limit.
const QUICK_PROBE: u32 = 10;

/// The keys of a task that failed in a way that may lie with them.
pub struct FailedTask {
    /// Positions among the pending keys.
    pub keys: Vec<usize>,
    pub failure: SearchFailure,
    pub keys_in_request: usize,
}

#[derive(Default)]
pub struct Isolation {
    /// One that is no key's fault after all.
    pub failure: Option<SearchFailure>,
    pub needs_pause: bool,
}

/// A key that causes its own failure gets its error as its answer.
pub async fn isolate(
    live: &LiveLookup,
    plan: &Plan,
    pending: &mut [Pending<'_>],
    failed_tasks: Vec<FailedTask>,
    probe_time: Duration,
) -> Isolation {
    let mut isolation = Isolation::default();
    let mut isolated = Vec::new();
    let mut others_hit = None;
    let is_probe_quick = probe_time * QUICK_PROBE < live.timeout;
    for FailedTask { keys, failure, keys_in_request } in failed_tasks {
        let is_of_search = matches!(failure, SearchFailure::SearchRefused(_));
        if is_of_search && keys.len() > 1 {
            // Perhaps only for its size: an index may allow fewer terms or hits than usual.
            // One bad document spoils a percolation, and the others pass in smaller ones.
            let percolates = plan.lookup.takes(Takes::Document);
            for position in keys {
                let left = &mut pending[position].folds_left;
                *left = if percolates { left.saturating_sub(1) } else { 0 };
            }
        } else if !is_of_search && keys_in_request > 1 {
            // A single bad key is cornered in fewer rounds by smaller pieces.
            let pieces = if failure.is_about_size() { 2 } else { 4 };
            if failure.is_about_size() && live.sizer.lock().shrink_below(keys_in_request) {
                let lookup = &plan.lookup.name;
                let reason = failure.to_string();
                tracing::info!(
                    lookup,
                    keys = keys_in_request,
                    reason,
                    "retrying with smaller requests"
                );
            }
            isolation.needs_pause |= matches!(failure, SearchFailure::TooMuch(_));
            for position in keys {
                pending[position].max_keys_per_request = keys_in_request.div_ceil(pieces);
            }
        } else if let Some(needed) = failures_needed(&failure, &pending[keys[0]], is_probe_quick) {
            let key = &mut pending[keys[0]];
            live.control_keys.forget(key.key);
            if needed == FAILURES_OTHERWISE {
                if others_hit.is_none() {
                    others_hit = Some(live.control_keys.still_hit(&live.client, plan).await);
                }
                if others_hit == Some(false) {
                    key.failures_alone = 0;
                    isolation.failure = Some(failure);
                    continue;
                }
            }
            key.failures_alone += 1;
            if key.failures_alone >= needed {
                key.failures_alone = 0;
                if !is_of_search && key.key.bytes().len() <= MappedField::MAX_TERM_SIZE {
                    live.isolated_keys.insert(key.key.into(), ());
                }
                isolated.push((keys[0], failure));
            } else {
                isolation.needs_pause |= needed == FAILURES_OTHERWISE;
            }
        } else {
            isolation.failure = Some(failure);
        }
    }

    let examinations = isolated
        .iter()
        .map(|(position, failure)| examine(live, plan, &pending[*position], failure));
    let results = join_all(examinations.collect::<Vec<_>>()).await;
    for ((position, _), result) in isolated.into_iter().zip(results) {
        match result {
            Ok(Cause::Key(rejection)) => pending[position].answer = Some(rejection.into()),
            Ok(Cause::Groups(groups)) => pending[position].adjustments.refusing_groups = groups,
            Ok(Cause::SomeValues) => pending[position].adjustments.is_lenient = true,
            Ok(Cause::Documents) => pending[position].fails_on_documents = true,
            Err(failure) => isolation.failure = Some(failure),
        }
    }
    isolation
}

/// `None` for a failure that stays lag even when a key stands alone.
fn failures_needed(failure: &SearchFailure, key: &Pending<'_>, is_probe_quick: bool) -> Option<u8> {
    match failure {
        SearchFailure::SearchRefused(error) | SearchFailure::RequestRefused(error) => {
            let is_verdict = is_refusal_of_value(error) && !key.fails_on_documents;
            Some(if is_verdict { FAILURES_IF_REFUSED } else { FAILURES_OTHERWISE })
        }
        SearchFailure::UnreadableDocument | SearchFailure::ReplyTooLarge(_) => {
            Some(FAILURES_IF_REFUSED)
        }
        SearchFailure::TimedOut(_) if is_probe_quick => Some(FAILURES_OTHERWISE),
        SearchFailure::TimedOut(_)
        | SearchFailure::TooMuch(_)
        | SearchFailure::Cluster(_)
        | SearchFailure::NoShards
        | SearchFailure::NoScroll => None,
    }
}

async fn examine(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
    failure: &SearchFailure,
) -> SearchResult<Cause> {
    let index = &plan.lookup.index;
    let is_widened = key.adjustments.candidates > query::page_size(plan, &Adjustments::default());
    Ok(Cause::Key(match failure {
        SearchFailure::UnreadableDocument => {
            let name = unreadable_document(live, plan, key).await?;
            Kind::BadDocument.because(format!(
                "the document {name} is not plain JSON in UTF-8: it may have a comment, a byte-order mark or another encoding; index it again as plain JSON"
            ))
        }
        SearchFailure::ReplyTooLarge(_) if is_widened => candidates::too_many(plan),
        SearchFailure::ReplyTooLarge(limit) if !plan.lookup.aggregations.is_empty() => {
            Kind::TooLarge.because(format!(
                "the lookup key's aggregations and documents in `{index}` take over {limit} bytes; request fewer buckets, or raise limits.record_size"
            ))
        }
        SearchFailure::SearchRefused(error) if error.kind == ServerError::TOO_MANY_BUCKETS => {
            Kind::TooLarge.because(format!(
                "the lookup key's aggregations in `{index}` have more buckets than the search cluster's `search.max_buckets`; request fewer buckets"
            ))
        }
        SearchFailure::ReplyTooLarge(limit) => Kind::TooLarge.because(format!(
            "the lookup key's documents in `{index}` take over {limit} bytes; fetch less with `source_fields` or `hits`, or raise limits.record_size"
        )),
        SearchFailure::SearchRefused(error) if is_refusal_of_value(error) && !key.fails_on_documents => {
            return refusal::examine(live, plan, key, error).await;
        }
        SearchFailure::RequestRefused(error) if is_refusal_of_value(error) => refusal::rejection(plan, error),
        other => Kind::BadKey.because(format!("the search for this lookup key alone keeps failing in `{index}`, while others succeed: {other}")),
    }))
}

/// Finds the shortest page that cannot be read. Its last hit is the cause.
async fn unreadable_document(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
) -> SearchResult<String> {
    let vanished = || SearchFailure::transient("a reply could not be read, but the cause has gone");
    let mut body = query::for_key(plan, key.key, &key.adjustments).map_err(|_| vanished())?;
    let address = plan.address(key.key);
    let mut without_source = body.clone();
    without_source["_source"] = json!(false);
    let names_in = |page: Page<'_>| Vec::from_iter(page.hits.iter().map(Hit::name));
    let mut names = match live.client.search(plan, address, &without_source, names_in).await {
        Err(SearchFailure::UnreadableDocument) if !plan.lookup.aggregations.is_empty() => {
            return Ok("among the `top_hits`".into());
        }
        names => names?,
    };
    let mut readable = 0;
    let mut unreadable = names.len();
    while unreadable > readable + 1 {
        let size = usize::midpoint(readable, unreadable);
        body["size"] = json!(size);
        match live.client.finds_any(plan, address, &body).await {
            Ok(_) => readable = size,
            Err(SearchFailure::UnreadableDocument) => unreadable = size,
            Err(failure) => return Err(failure),
        }
    }
    names.truncate(unreadable);
    names.pop().ok_or_else(vanished)
}
