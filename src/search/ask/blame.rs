//! Makes failed work smaller until its cause stands alone, and only then blames a key.
//!
//! All of this runs just after a probe has passed: the same query, on the same indices, with no
//! record's values in it. So the cluster as a whole is not the cause.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::Search;
use super::fetch::Pending;
use super::live::LiveLookup;
use crate::record::{Kind, Rejection};
use crate::rules::{Answer, Key};
use crate::search::failure::{Failure, ServerError};
use crate::search::plan::{Field, Plan, query};

/// How often a key has to fail alone. A refusal is a verdict; other failures may be chance.
const STRIKES_IF_REFUSED: u8 = 2;
const STRIKES_OTHERWISE: u8 = 4;
/// A timeout counts against a key only if the probe took less than this share of the limit.
const QUICK_PROBE: u32 = 10;

/// Errors that a value causes, though some servers report them with status 500.
const CAUSED_BY_VALUES: [&str; 5] = [
    "too_many_clauses",
    "too_many_nested_clauses",
    "too_complex_to_determinize",
    "invalid_shape_exception",
    "arithmetic_exception",
];

/// The keys of a task that failed in a way that may lie with them.
pub struct Suspect {
    /// Positions among the pending keys.
    pub keys: Vec<usize>,
    pub failure: Failure,
    pub keys_in_request: usize,
}

#[derive(Default)]
pub struct Narrowed {
    /// The keys that are to blame, by position, with their errors.
    pub answers: Vec<(usize, Answer)>,
    /// One that is no key's fault after all.
    pub failure: Option<Failure>,
    pub needs_pause: bool,
}

/// What became of a key that has failed alone often enough.
enum Blame {
    Key(Rejection),
    /// Only these groups refuse it, and the others are to be asked.
    Groups(Vec<usize>),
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
    for Suspect { keys, failure, keys_in_request } in suspects {
        let is_of_search = matches!(failure, Failure::SearchRefused(_));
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
            narrowed.needs_pause |= matches!(failure, Failure::TooMuch(_));
            for position in keys {
                pending[position].company = keys_in_request.div_ceil(pieces);
            }
        } else if let Some(needed) =
            strikes_needed(&failure, probe_time * QUICK_PROBE < live.timeout)
        {
            let key = &mut pending[keys[0]];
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
            Ok(Blame::Groups(groups)) => pending[position].refusing_groups = groups,
            Err(failure) => narrowed.failure = Some(failure),
        }
    }
    narrowed
}

/// `None` for a failure that stays lag even when a key stands alone.
fn strikes_needed(failure: &Failure, is_probe_quick: bool) -> Option<u8> {
    match failure {
        Failure::SearchRefused(error) | Failure::RequestRefused(error) => {
            Some(if is_refusal_of_value(error) { STRIKES_IF_REFUSED } else { STRIKES_OTHERWISE })
        }
        Failure::UnreadableDocument | Failure::ReplyTooLarge(_) => Some(STRIKES_IF_REFUSED),
        Failure::TimedOut(_) if is_probe_quick => Some(STRIKES_OTHERWISE),
        Failure::TimedOut(_) | Failure::TooMuch(_) | Failure::Passing(_) | Failure::Setup(_) => {
            None
        }
    }
}

fn is_refusal_of_value(error: &ServerError) -> bool {
    error.is_bad_request() || CAUSED_BY_VALUES.iter().any(|kind| error.kind.starts_with(kind))
}

async fn examine(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
    failure: &Failure,
) -> Result<Blame, Failure> {
    let index = &plan.lookup.index;
    Ok(Blame::Key(match failure {
        Failure::UnreadableDocument => {
            let name = unreadable_document(live, plan, key).await?;
            Kind::BadDocument.because(format!(
                "the document {name} is not plain JSON in UTF-8: it may have a comment, a byte-order mark or another encoding; index it again without"
            ))
        }
        Failure::ReplyTooLarge(limit) => Kind::TooLarge.because(format!(
            "the key's documents in `{index}` take over {limit} bytes; fetch less with `source_fields` or `hits`, or raise limits.record_size"
        )),
        Failure::SearchRefused(error) if is_refusal_of_value(error) && plan.groups_at(plan.address(key.key)).len() > 1 => {
            let groups = refusing_groups(live, plan, key.key).await?;
            if groups.len() < plan.groups.len() && groups != key.refusing_groups {
                return Ok(Blame::Groups(groups));
            }
            refusal(plan, error)
        }
        Failure::SearchRefused(error) | Failure::RequestRefused(error) => refusal(plan, error),
        other => Kind::BadKey.because(format!("the search for this key alone keeps failing in `{index}`, while others pass: {other}")),
    }))
}

/// The server's reason is left out, since it quotes the value.
pub fn refusal(plan: &Plan, error: &ServerError) -> Rejection {
    let paths: Vec<_> =
        plan.lookup.coordinates.iter().map(|coordinate| format!("`{}`", coordinate.path)).collect();
    let fields: Vec<_> = plan.fields().map(Field::describe).collect();
    Kind::BadKey.because(format!(
        "the server refuses the value of {} for {} in `{}`: {} (status {})",
        paths.join(", "),
        fields.join(", "),
        plan.lookup.index,
        error.kind,
        error.status
    ))
}

/// Asks each group alone.
async fn refusing_groups(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
) -> Result<Vec<usize>, Failure> {
    let mut refusing = Vec::new();
    for group in 0..plan.groups.len() {
        let others: Vec<_> = (0..plan.groups.len()).filter(|other| *other != group).collect();
        let Ok(body) = query::for_key(plan, key, &others) else {
            refusing.push(group);
            continue;
        };
        match hit_names(live, plan, key, body).await {
            Ok(_) => {}
            Err(Failure::SearchRefused(error)) if is_refusal_of_value(&error) => {
                refusing.push(group)
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(refusing)
}

/// Finds the shortest page that cannot be read. Its last hit is the cause.
async fn unreadable_document(
    live: &LiveLookup,
    plan: &Plan,
    key: &Pending<'_>,
) -> Result<String, Failure> {
    let vanished = || Failure::Passing("a reply could not be read, and then could".into());
    let mut body = query::for_key(plan, key.key, &key.refusing_groups).map_err(|_| vanished())?;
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
            Err(Failure::UnreadableDocument) => unreadable = size,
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
) -> Result<Vec<String>, Failure> {
    body["_source"] = json!(false);
    let read = |item: super::reply::Item<'_>| {
        Ok(item.into_page_without_source(plan)?.hits().iter().map(|hit| hit.name()).collect())
    };
    live.client.search(Search::new(plan, plan.address(key), &body), read).await
}
