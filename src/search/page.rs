//! Reads the reply to one search, and tells a whole answer from anything less.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::{Failure, ServerError};
use crate::record::Rejection;
use crate::record::json::Json;
use crate::rules::{Answer, Document, Extract, Lookup};

/// Errors that a value causes, though some servers report them with status 500.
const CAUSED_BY_VALUES: [&str; 5] = [
    "too_many_clauses",
    "too_many_nested_clauses",
    "too_complex_to_determinize",
    "invalid_shape_exception",
    "arithmetic_exception",
];

pub enum Verdict {
    Complete(Page),
    /// Asking again will not help. The cause is the key, or else the query around it.
    Refused(ServerError),
    Failed(Failure),
}

pub struct Page {
    pub hits: Vec<Hit>,
    pub shards: usize,
}

#[derive(Deserialize)]
pub struct Hit {
    #[serde(rename = "_id")]
    pub id: Box<RawValue>,
    #[serde(rename = "_index")]
    pub index: Box<RawValue>,
    #[serde(rename = "_source")]
    pub source: Option<Box<RawValue>>,
    /// Doc values, if they were asked for.
    pub fields: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub struct SearchReply {
    status: Option<u16>,
    error: Option<Value>,
    timed_out: Option<bool>,
    terminated_early: Option<bool>,
    #[serde(rename = "_shards")]
    shards: Option<Shards>,
    hits: Option<Hits>,
}

#[derive(Deserialize)]
struct Shards {
    total: usize,
    successful: usize,
    failed: usize,
}

#[derive(Deserialize)]
struct Hits {
    hits: Vec<Hit>,
}

impl SearchReply {
    pub fn verdict(self) -> Verdict {
        let passing = |reason: String| Verdict::Failed(Failure::Passing(reason));
        match self {
            Self { error: Some(error), status, .. } => judge_error(status.unwrap_or(500), &error),
            Self { timed_out: Some(true), .. } | Self { terminated_early: Some(true), .. } => {
                passing("the search timed out on the server".into())
            }
            Self { shards: Some(Shards { total, successful, failed }), .. }
                if successful != total || failed > 0 || total == 0 =>
            {
                passing(format!("only {successful} of {total} shards answered"))
            }
            Self {
                status: None | Some(200),
                timed_out: Some(false),
                shards: Some(shards),
                hits: Some(hits),
                ..
            } => Verdict::Complete(Page { hits: hits.hits, shards: shards.total }),
            _ => Verdict::Failed(Failure::malformed(
                "an item has neither a whole result nor an error",
            )),
        }
    }
}

fn judge_error(status: u16, error: &Value) -> Verdict {
    let summary = ServerError::read(error);
    let mentions = |kind: &&str| error.to_string().contains(&format!(r#""type":"{kind}"#));
    let passing = |reason| Verdict::Failed(Failure::Passing(reason));
    match status {
        401 | 403 => Verdict::Failed(Failure::forbidden(&summary)),
        404 if summary.kind == "index_not_found_exception" => {
            passing(format!("the index does not exist ({})", summary.reason))
        }
        400 if summary.kind != "index_closed_exception" => Verdict::Refused(summary),
        500 if CAUSED_BY_VALUES.iter().any(mentions) => Verdict::Refused(summary),
        _ => passing(format!("the search failed with status {status} ({})", summary.kind)),
    }
}

impl Hit {
    pub fn extract(&self, lookup: &Lookup) -> Result<Extract, Rejection> {
        let source = Json::trusted(self.source.as_deref().map_or("{}", RawValue::get));
        lookup.extract(&Document { id: self.id.get(), index: self.index.get(), source })
    }
}

impl Page {
    /// No record is to blame for a hit without its `_source`, so that stops the work.
    pub fn check_sources(&self, lookup: &Lookup) -> anyhow::Result<()> {
        match self.hits.iter().find(|hit| hit.source.is_none() && lookup.needs_source()) {
            None => Ok(()),
            Some(hit) => anyhow::bail!(
                "lookup `{}`: a hit in index {} came without the `_source` that `copy` reads; enable `_source` in the mapping",
                lookup.name,
                hit.index
            ),
        }
    }

    /// The answer for the one key that this page was asked for.
    pub fn answer(&self, lookup: &Lookup) -> Answer {
        lookup.answer(self.hits.iter().map(|hit| hit.extract(lookup)))
    }
}
