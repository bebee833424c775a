//! Tells a whole result from anything less. This is where "an error is never a miss" is decided.
//!
//! Every answer from the cluster, a miss too, is made from a [`Page`], and only this module can
//! make one. It does so if all of these hold, and gives a [`SearchFailure`] otherwise:
//!
//! - the request got status 200, and a body with one result for each of its searches;
//! - the result has no error and did not time out, and every shard answered;
//! - it counts at least one shard, unless the server has [shown](ShardCounts) that it never does;
//! - each hit comes from an index whose mapping the plan has read, with the `_source` that it needs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use elasticsearch::http::response::Exception;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::http::Reply;
use crate::record::Rejection;
use crate::record::json::{self, Json, Shape};
use crate::rules::{Copied, Document, Lookup, Source};
use crate::search::connect::parse_reply;
use crate::search::failure::{
    SearchFailure, SearchResult, ServerError, exception_in, unexpected_reply,
};
use crate::search::plan::{HitValues, Plan};

/// Errors that say nothing about the search, whatever their status.
const ABOUT_THE_CLUSTER: [&str; 11] = [
    "task_cancelled_exception",
    "no_shard_available_action_exception",
    "shard_not_found_exception",
    "illegal_index_shard_state_exception",
    "search_context_missing_exception",
    "node_closed_exception",
    "node_disconnected_exception",
    "node_not_connected_exception",
    "connect_transport_exception",
    "receive_timeout_transport_exception",
    "rejected_execution_exception",
];

/// The whole result of one search. Its private field keeps other modules from making one.
pub struct Page<'a> {
    pub hits: Vec<Hit<'a>>,
    /// Zero if the server does not count them.
    pub shards: usize,
    /// How many documents match in all, if the search asked.
    pub total: Option<usize>,
    aggregations: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Hit<'a> {
    #[serde(rename = "_id", borrow)]
    id: &'a RawValue,
    #[serde(rename = "_index", borrow)]
    index: &'a RawValue,
    #[serde(rename = "_source", borrow)]
    source: Option<&'a RawValue>,
    #[serde(borrow)]
    fields: Option<&'a RawValue>,
    #[serde(rename = "_score", borrow)]
    score: Option<&'a RawValue>,
    #[serde(borrow)]
    sort: Option<&'a RawValue>,
    #[serde(rename = "_seq_no")]
    pub sequence_number: Option<i64>,
    #[serde(rename = "_primary_term")]
    pub primary_term: Option<u64>,
    #[serde(borrow)]
    matched_queries: Option<&'a RawValue>,
}

/// The result of one search, not yet checked.
#[derive(Deserialize)]
pub struct Item<'a> {
    status: Option<u16>,
    error: Option<Value>,
    timed_out: Option<bool>,
    #[serde(rename = "_shards")]
    shards: Option<Shards>,
    #[serde(borrow)]
    hits: Option<HitList<'a>>,
    #[serde(borrow)]
    aggregations: Option<&'a RawValue>,
    #[serde(rename = "_scroll_id")]
    pub scroll_id: Option<String>,
    pub pit_id: Option<String>,
    #[serde(skip)]
    are_shards_hidden: bool,
}

/// Whether the server counts the shards that it searches.
///
/// Amazon OpenSearch Serverless always says 0. Any other server says so when it has searched
/// nothing, and then it has neither a hit nor an aggregation to show.
#[derive(Default)]
pub struct ShardCounts {
    are_hidden: AtomicBool,
}

impl ShardCounts {
    fn note(&self, item: &mut Item<'_>) {
        if item.shards.as_ref().is_some_and(|shards| shards.total == 0) {
            let has_hits = item.hits.as_ref().is_some_and(|list| !list.hits.is_empty());
            if has_hits || item.aggregations.is_some_and(|all| all.get() != "{}") {
                self.are_hidden.store(true, Relaxed);
            }
            item.are_shards_hidden = self.are_hidden.load(Relaxed);
        }
    }
}

#[derive(Deserialize)]
struct Shards {
    total: usize,
    successful: usize,
    failed: usize,
}

impl Shards {
    fn check(&self) -> SearchResult<()> {
        let Self { total, successful, failed } = *self;
        if successful != total || failed > 0 {
            let reason = format!("only {successful} of {total} shards answered");
            return Err(SearchFailure::transient(reason));
        }
        Ok(())
    }
}

#[derive(Deserialize)]
struct HitList<'a> {
    total: Option<Total>,
    #[serde(borrow)]
    hits: Vec<Hit<'a>>,
}

#[derive(Deserialize)]
struct Total {
    value: usize,
    relation: Option<Relation>,
}

#[derive(Deserialize, PartialEq)]
enum Relation {
    #[serde(rename = "eq")]
    Exactly,
    #[serde(rename = "gte")]
    AtLeast,
}

/// Reads the reply to a multi-search with this many searches.
pub fn read_items<'r>(
    reply: &'r Reply,
    searches: usize,
    counts: &ShardCounts,
) -> SearchResult<Vec<Item<'r>>> {
    #[derive(Deserialize)]
    struct Body<'a> {
        #[serde(borrow)]
        responses: Vec<Item<'a>>,
    }

    check_status(reply)?;
    let mut items = parse_reply::<Body<'_>>(reply)?.responses;
    if items.len() != searches {
        let reason = format!("{} answers to {searches} searches", items.len());
        return Err(SearchFailure::malformed(reason));
    }
    items.iter_mut().for_each(|item| counts.note(item));
    Ok(items)
}

/// Reads the reply to a single search.
pub fn read_item<'r>(reply: &'r Reply, counts: &ShardCounts) -> SearchResult<Item<'r>> {
    check_status(reply)?;
    let mut item = parse_reply(reply)?;
    counts.note(&mut item);
    Ok(item)
}

/// The id of a page's scroll, where that comes first, as the servers write it. The rest is not looked at.
pub fn leading_scroll_id(reply: &Reply) -> Option<String> {
    let rest = reply.body.strip_prefix(br#"{"_scroll_id":"#)?;
    serde_json::Deserializer::from_slice(rest).into_iter().next()?.ok()
}

/// Reads the reply that opens a point in time, and gives its id if it holds every shard.
pub fn read_point_in_time(reply: &Reply) -> SearchResult<String> {
    #[derive(Deserialize)]
    struct Body {
        pit_id: String,
        #[serde(rename = "_shards")]
        shards: Option<Shards>,
    }

    check_status(reply)?;
    let Body { pit_id, shards } = parse_reply(reply)?;
    shards.as_ref().map_or(Ok(()), Shards::check)?;
    Ok(pit_id)
}

fn check_status(reply: &Reply) -> SearchResult<()> {
    match reply.status {
        StatusCode::OK => Ok(()),
        StatusCode::PAYLOAD_TOO_LARGE => Err(SearchFailure::RequestRefused(ServerError::of(reply))),
        StatusCode::GATEWAY_TIMEOUT => Err(SearchFailure::TooMuch(unexpected_reply(reply))),
        status => Err(match failure_for(status.as_u16(), exception_in(reply)) {
            SearchFailure::SearchRefused(error) => SearchFailure::RequestRefused(error),
            other => other,
        }),
    }
}

fn failure_for(status: u16, exception: Option<Exception>) -> SearchFailure {
    let cause = ServerError::new(status, exception.as_ref());
    // The cause that matters may lie deep among those of the shards.
    let text = json!(exception).to_string();
    let mentions = |kind: &str| text.contains(&format!(r#"{kind}""#));
    let reason = format!("the search failed with status {status} ({})", cause.kind);
    match (status, cause.kind.as_str()) {
        (401 | 403, "security_exception") => SearchFailure::needs_fix(
            "elasticsearch",
            "the search was forbidden; grant this user the `read` privilege on the index, and on OpenSearch also `cluster_composite_ops_ro`; on OpenSearch Serverless, `aoss:ReadDocument`",
        ),
        (_, "index_closed_exception") => {
            SearchFailure::closed(cause.index.as_deref().unwrap_or(""))
        }
        (_, "index_not_found_exception") => {
            SearchFailure::transient(format!("the index does not exist ({})", cause.reason))
        }
        (_, ServerError::BLOCKED) => SearchFailure::blocked(&reason, &cause),
        _ if mentions("circuit_breaking_exception") => SearchFailure::TooMuch(reason),
        // Some servers give this status 503, though asking again cannot help.
        _ if mentions(ServerError::TOO_MANY_BUCKETS) => {
            let kind = ServerError::TOO_MANY_BUCKETS.into();
            SearchFailure::SearchRefused(ServerError { status: 400, kind, ..cause })
        }
        _ if ABOUT_THE_CLUSTER.into_iter().any(mentions) => SearchFailure::transient(reason),
        (400 | 500, _) => SearchFailure::SearchRefused(cause),
        _ => SearchFailure::transient(reason),
    }
}

impl<'a> Item<'a> {
    pub fn is_failure(&self) -> bool {
        self.check().is_err()
    }

    /// `has_source` is false for a search that leaves `_source` out.
    pub fn into_page(self, plan: &Plan, has_source: bool) -> SearchResult<Page<'a>> {
        let unknown = |index: &str| {
            let reason = || format!("`{index}` answered before its mapping was read");
            (!plan.indices.open.contains_key(index)).then(|| SearchFailure::transient(reason()))
        };
        let shards = self.check().map_err(|failure| match &failure {
            // The refusal of such an index says nothing about the keys.
            SearchFailure::SearchRefused(error) => {
                error.index.as_deref().and_then(unknown).unwrap_or(failure)
            }
            _ => failure,
        })?;
        let HitList { hits, total } =
            self.hits.ok_or_else(|| SearchFailure::malformed("a result has no hits"))?;
        if let Some(failure) = hits.iter().find_map(|hit| unknown(&hit.index())) {
            return Err(failure);
        }
        if has_source && plan.lookup.needs_source() && hits.iter().any(|hit| hit.source.is_none()) {
            return Err(SearchFailure::malformed("a hit lacks the `_source` that `copy` reads"));
        }
        let total = total.filter(|total| total.relation != Some(Relation::AtLeast));
        let total = total.map(|total| total.value);
        Ok(Page { hits, shards, total, aggregations: self.aggregations })
    }

    /// Gives the number of shards. `terminated_early` is not looked at: inlay never asks for an
    /// early end, and older servers say so of whole results too.
    fn check(&self) -> SearchResult<usize> {
        if let Some(error) = &self.error {
            let exception = serde_json::from_value(json!({"error": error})).ok();
            return Err(failure_for(self.status.unwrap_or(503), exception));
        }
        let (None | Some(200), Some(timed_out), Some(shards)) =
            (self.status, self.timed_out, &self.shards)
        else {
            return Err(SearchFailure::malformed(
                "a search has neither a whole result nor an error",
            ));
        };
        if timed_out {
            return Err(SearchFailure::TooMuch(
                "the search timed out in the search cluster".into(),
            ));
        }
        shards.check()?;
        if shards.total == 0 && !self.are_shards_hidden {
            return Err(SearchFailure::NoShards);
        }
        Ok(shards.total)
    }
}

impl<'a> Page<'a> {
    pub fn aggregations(&self) -> SearchResult<Value> {
        serde_json::from_str(self.aggregations.map_or("null", RawValue::get))
            .map_err(SearchFailure::malformed)
    }

    /// As a JSON object, with each number as the server spelt it.
    pub fn aggregations_text(&self) -> &'a str {
        self.aggregations.map_or("{}", RawValue::get)
    }

    /// Roughly its share of the reply, in bytes.
    pub fn size(&self) -> usize {
        let aggregations = self.aggregations.map_or(0, |results| results.get().len());
        self.hits.iter().map(Hit::size).sum::<usize>() + aggregations
    }
}

impl<'a> Hit<'a> {
    pub fn index(&self) -> std::borrow::Cow<'a, str> {
        json::unquote(self.index.get()).unwrap_or_default()
    }

    pub fn id(&self) -> Option<std::borrow::Cow<'a, str>> {
        json::unquote(self.id.get())
    }

    /// The names of the named queries that it matches, as a JSON array.
    pub fn matched_queries(&self) -> &'a str {
        self.matched_queries.map_or("[]", RawValue::get)
    }

    /// As JSON. `None` if the search was sorted without it.
    pub fn score(&self) -> Option<&'a str> {
        self.score.map(RawValue::get)
    }

    /// As a JSON array.
    pub fn sort_values(&self) -> &'a str {
        self.sort.map_or("[]", RawValue::get)
    }

    /// Its id and index, as JSON, so that they stay text in any message.
    pub fn name(&self) -> String {
        format!("_id {} in {}", self.id, self.index)
    }

    pub fn source(&self) -> Option<&'a str> {
        self.source.map(RawValue::get)
    }

    pub fn values(&self) -> HitValues<'a> {
        HitValues {
            id: self.id.get(),
            index: self.index.get(),
            fields: self.fields.map_or("{}", RawValue::get),
            source: self.source().unwrap_or("{}"),
            matched_queries: Some(self.matched_queries()),
        }
    }

    pub fn copy(&self, lookup: &Lookup) -> Result<Copied, Rejection> {
        let source = Json::trusted(self.source().unwrap_or("{}"));
        let distance = if lookup.copies_from(Source::Distance) { self.distance() } else { None };
        lookup.copy_from(&Document {
            id: self.id.get(),
            index: self.index.get(),
            score: self.score(),
            distance,
            source,
        })
    }

    /// A document without a point is infinitely far, which the server writes as a string.
    fn distance(&self) -> Option<&'a str> {
        let values = Json::trusted(self.sort?.get());
        let last = &values.children().last()?.value;
        (last.shape() == Shape::Number).then(|| last.original_text())
    }

    fn size(&self) -> usize {
        const FRAME: usize = 100;
        FRAME
            + [self.source, self.fields].iter().flatten().map(|raw| raw.get().len()).sum::<usize>()
    }
}
