//! Finds out what the server refuses in the search for one key: the key, a part of it, or nothing.

use serde_json::Value;

use super::lookup::LiveLookup;
use super::pending::Pending;
use crate::config::Op;
use crate::record::json::Json;
use crate::record::{Kind, Rejection};
use crate::rules::{Key, KeyBuf, Part, Takes};
use crate::search::failure::{SearchFailure, SearchResult, ServerError};
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{MappedField, Plan};

/// Errors that a value causes, though some servers report them with status 500.
const CAUSED_BY_VALUES: [&str; 5] = [
    "too_many_clauses",
    "too_many_nested_clauses",
    "too_complex_to_determinize",
    "invalid_shape_exception",
    "arithmetic_exception",
];

/// What the servers say of a search that is too large.
const OVER_A_LIMIT: [&str; 5] =
    ["too_many", "too_complex", "maxClauseCount", "max_terms_count", "too many"];
/// A lenient search has a clause for each value, and most servers take no more.
const MOST_VALUES_TRIED: usize = 1_024;

/// Why a key fails, once it has done so alone often enough.
pub enum Cause {
    Key(Rejection),
    /// Only these groups refuse it, and the others are to be asked.
    Groups(Vec<usize>),
    /// The server refuses only some values of its list, and is to pass over those.
    SomeValues,
    /// The server takes its value, and fails on the documents that it finds.
    Documents,
}

pub fn is_refusal_of_value(error: &ServerError) -> bool {
    error.is_bad_request() || CAUSED_BY_VALUES.iter().any(|kind| error.kind.starts_with(kind))
}

pub async fn examine(
    live: &LiveLookup,
    plan: &Plan,
    pending: &Pending<'_>,
    error: &ServerError,
) -> SearchResult<Cause> {
    let Pending { key, adjustments, .. } = pending;
    if takes_values(live, plan, *key, query::for_key(plan, *key, adjustments)).await? {
        return Ok(Cause::Documents);
    }
    let groups = plan.groups_at(plan.address(*key));
    let has_list = plan.lookup.query.is_none()
        && plan.lookup.coordinates.iter().any(|coordinate| coordinate.op == Op::Any);
    if has_list && !adjustments.is_lenient {
        for group in groups.clone() {
            if takes_a_value_of_each_list(live, plan, *key, group).await? {
                return Ok(Cause::SomeValues);
            }
        }
    }
    if groups.len() > 1 {
        let mut refusing = Vec::new();
        for group in groups.clone() {
            let is_lenient = adjustments.is_lenient;
            let alone = Adjustments { is_lenient, ..Adjustments::for_one_group(plan, group) };
            if !takes_values(live, plan, *key, query::for_key(plan, *key, &alone)).await? {
                refusing.push(group);
            }
        }
        if refusing.len() < groups.len() && refusing != adjustments.refusing_groups {
            return Ok(Cause::Groups(refusing));
        }
    }
    Ok(Cause::Key(rejection(plan, error)))
}

/// The server's reason is left out, since it quotes the value.
pub fn rejection(plan: &Plan, error: &ServerError) -> Rejection {
    let mapped = plan.fields().filter(|field| !field.is_unmapped());
    let mut fields: Vec<_> = mapped.map(MappedField::describe).collect();
    if fields.is_empty() {
        fields.push("the query".to_owned());
    }
    let is_over_limit =
        OVER_A_LIMIT.iter().any(|sign| error.kind.contains(sign) || error.reason.contains(sign));
    let reason = if is_over_limit {
        "it has more values, words or wildcards than one search may hold"
    } else if plan.lookup.takes(Takes::Document) {
        "a field of the document does not fit the mapping"
    } else if plan.lookup.takes(Takes::Vector) {
        "a value does not suit its field, as a vector of zeros has no cosine"
    } else {
        "it cannot be read as that type"
    };
    Kind::BadKey.because(format!(
        "the search cluster refuses the value of {} for {} in `{}`: {reason}",
        plan.lookup.any_key_path(),
        fields.join(", "),
        plan.lookup.index,
    ))
}

async fn takes_a_value_of_each_list(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
    group: usize,
) -> SearchResult<bool> {
    let alone = Adjustments::for_one_group(plan, group);
    'lists: for (position, (coordinate, part)) in
        plan.lookup.coordinates.iter().zip(key.parts()).enumerate()
    {
        if coordinate.op != Op::Any {
            continue;
        }
        let values = Vec::from_iter(
            Json::trusted(part.text()).children().iter().map(|value| value.value.original_text()),
        );
        for value in values.into_iter().take(MOST_VALUES_TRIED) {
            let list = format!("[{value}]");
            let mut parts = Vec::from_iter(key.parts());
            parts[position] = Part::Json(&list);
            let shorter = KeyBuf::from_iter(parts);
            let body =
                query::for_coordinates(plan, shorter.as_key(), position..position + 1, &alone);
            if takes_values(live, plan, key, body).await? {
                continue 'lists;
            }
        }
        return Ok(false);
    }
    Ok(true)
}

/// Whether the server takes the values in a search. It is kept from finding any document.
async fn takes_values(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
    body: Result<Value, Rejection>,
) -> SearchResult<bool> {
    let Ok(mut body) = body else { return Ok(false) };
    query::keep_from_finding(&mut body);
    match live.client.finds_any(plan, plan.address(key), &body).await {
        Ok(_) => Ok(true),
        Err(SearchFailure::SearchRefused(error)) if is_refusal_of_value(&error) => Ok(false),
        Err(failure) => Err(failure),
    }
}
