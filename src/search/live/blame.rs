//! Makes failed work smaller until its cause stands alone, and only then blames a key.
//!
//! All of this runs just after a probe has passed: the same query, on the same indices, with no
//! record's values in it. That finds no document, though. So unless the server refuses the value
//! itself, a key is blamed only while other keys are answered with hits.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::candidates;
use super::client::Search;
use super::fetch::Pending;
use super::lookup::LiveLookup;
use super::refusal::{self, Blame, is_refusal_of_value};
use crate::record::Kind;
use crate::rules::{Answer, Key};
use crate::search::failure::SearchFailure;
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{Field, Plan};

/// How often a key has to fail alone. A refusal is a verdict; other failures may be chance.
const STRIKES_IF_REFUSED: u8 = 2;
const STRIKES_OTHERWISE: u8 = 4;
/// A timeout counts against a key only if the probe took less than this share of the limit.
const QUICK_PROBE: u32 = 10;

/// The keys of a task that failed in a way that may lie with them.
pub struct Suspect {
    /// Positions among the pending keys.
    pub keys: Vec<usize>,
    pub failure: SearchFailure,
    pub keys_in_request: usize,
}

#[derive(Default)]
pub struct Narrowed {
    /// The keys that are to blame, by position, with their errors.
    pub answers: Vec<(usize, Answer)>,
    /// One that is no key's fault after all.
    pub failure: Option<SearchFailure>,
    pub needs_pause: bool,
}

pub async fn narrow(
    live: &LiveLookup,
    plan: &Plan,
    pending: &mut [Pending<'_>],
    suspects: Vec<Suspect>,
    probe_time: Duration,
) -> Narrowed {
    let mut narrowed = Narrowed::default();
    let mut accused = Vec::new();
    let mut others_hit = None;
    for Suspect { keys, failure, keys_in_request } in suspects {
        let is_of_search = matches!(failure, SearchFailure::SearchRefused(_));
        if is_of_search && keys.len() > 1 {
            // Perhaps only for its size: an index may allow fewer terms or hits than usual.
            for position in keys {
                pending[position].folds_left = 0;
            }
        } else if !is_of_search && keys_in_request > 1 {
            // A single bad key is cornered in fewer rounds by smaller pieces.
            let pieces = if failure.is_about_size() { 2 } else { 4 };
            if failure.is_about_size() && live.pace.lock().shrink_below(keys_in_request) {
                let (lookup, reason) = (&plan.lookup.name, failure.to_string());
                tracing::info!(
                    lookup,
                    keys = keys_in_request,
                    reason,
                    "asking in smaller requests"
                );
            }
            narrowed.needs_pause |= matches!(failure, SearchFailure::TooMuch(_));
            for position in keys {
                pending[position].company = keys_in_request.div_ceil(pieces);
            }
        } else if let Some(needed) =
            strikes_needed(&failure, &pending[keys[0]], probe_time * QUICK_PROBE < live.timeout)
        {
            let key = &mut pending[keys[0]];
            live.control_keys.forget(key.key);
            if needed == STRIKES_OTHERWISE {
                if others_hit.is_none() {
                    others_hit = Some(live.control_keys.still_hit(&live.client, plan).await);
                }
                if others_hit == Some(false) {
                    key.strikes = 0;
                    narrowed.failure = Some(failure);
                    continue;
                }
            }
            key.strikes += 1;
            if key.strikes >= needed {
                key.strikes = 0;
                if !is_of_search && key.key.bytes().len() <= Field::MAX_TERM_SIZE {
                    live.loners.insert(key.key.into(), ());
                }
                accused.push((keys[0], failure));
            } else {
                narrowed.needs_pause |= needed == STRIKES_OTHERWISE;
            }
        } else {
            narrowed.failure = Some(failure);
        }
    }

    let examinations =
        accused.iter().map(|(position, failure)| examine(live, plan, &pending[*position], failure));
    let results = join_all(examinations.collect::<Vec<_>>()).await;
    for ((position, _), result) in accused.into_iter().zip(results) {
        match result {
            Ok(Blame::Key(rejection)) => narrowed.answers.push((position, rejection.into())),
            Ok(Blame::Groups(groups)) => pending[position].adjustments.refusing_groups = groups,
            Ok(Blame::SomeValues) => pending[position].adjustments.is_lenient = true,
            Ok(Blame::Documents) => pending[position].fails_on_documents = true,
            Err(failure) => narrowed.failure = Some(failure),
        }
    }
    narrowed
}

/// `None` for a failure that stays lag even when a key stands alone.
fn strikes_needed(failure: &SearchFailure, key: &Pending<'_>, is_probe_quick: bool) -> Option<u8> {
    match failure {
        SearchFailure::SearchRefused(error) | SearchFailure::RequestRefused(error) => {
            let is_verdict = is_refusal_of_value(error) && !key.fails_on_documents;
            Some(if is_verdict { STRIKES_IF_REFUSED } else { STRIKES_OTHERWISE })
        }
        SearchFailure::UnreadableDocument | SearchFailure::ReplyTooLarge(_) => {
            Some(STRIKES_IF_REFUSED)
        }
        SearchFailure::TimedOut(_) if is_probe_quick => Some(STRIKES_OTHERWISE),
        SearchFailure::TimedOut(_) | SearchFailure::TooMuch(_) | SearchFailure::Cluster(_) => None,
    }
}

async fn examine(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
    failure: &SearchFailure,
) -> Result<Blame, SearchFailure> {
    let index = &plan.lookup.index;
    let is_widened = key.adjustments.candidates > query::page_size(plan, &Adjustments::default());
    Ok(Blame::Key(match failure {
        SearchFailure::UnreadableDocument => {
            let name = unreadable_document(live, plan, key).await?;
            Kind::BadDocument.because(format!(
                "the document {name} is not plain JSON in UTF-8: it may have a comment, a byte-order mark or another encoding; index it again without"
            ))
        }
        SearchFailure::ReplyTooLarge(_) if is_widened => candidates::too_many(plan),
        SearchFailure::ReplyTooLarge(limit) => Kind::TooLarge.because(format!(
            "the key's documents in `{index}` take over {limit} bytes; fetch less with `source_fields` or `hits`, or raise limits.record_size"
        )),
        SearchFailure::SearchRefused(error) if is_refusal_of_value(error) && !key.fails_on_documents => {
            return refusal::examine(live, plan, key, error).await;
        }
        SearchFailure::RequestRefused(error) if is_refusal_of_value(error) => refusal::rejection(plan, error),
        other => Kind::BadKey.because(format!("the search for this key alone keeps failing in `{index}`, while others pass: {other}")),
    }))
}

/// Finds the shortest page that cannot be read. Its last hit is the cause.
async fn unreadable_document(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
) -> Result<String, SearchFailure> {
    let vanished = || SearchFailure::transient("a reply could not be read, and then could");
    let mut body = query::for_key(plan, key.key, &key.adjustments).map_err(|_| vanished())?;
    let mut names = hit_names(live, plan, key.key, body.clone()).await?;
    let (mut readable, mut unreadable) = (0, names.len());
    while unreadable > readable + 1 {
        let size = usize::midpoint(readable, unreadable);
        body["size"] = json!(size);
        match live
            .client
            .search(Search::new(plan, plan.address(key.key), &body), |item| {
                item.into_page(plan).map(drop)
            })
            .await
        {
            Ok(()) => readable = size,
            Err(SearchFailure::UnreadableDocument) => unreadable = size,
            Err(failure) => return Err(failure),
        }
    }
    names.truncate(unreadable);
    names.pop().ok_or_else(vanished)
}

async fn hit_names(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
    mut body: Value,
) -> Result<Vec<String>, SearchFailure> {
    body["_source"] = json!(false);
    let read = |item: super::reply::Item<'_>| {
        Ok(item.into_page_without_source(plan)?.hits().iter().map(|hit| hit.name()).collect())
    };
    live.client.search(Search::new(plan, plan.address(key), &body), read).await
}
