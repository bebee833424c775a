//! What a search asks for `_count` and `aggregations`, and beside them to learn whether they are exact.

mod integers;
mod review;
pub(super) mod types;

use serde_json::{Map, Value, json};

use super::query::object;
use super::{Class, Indices, Plan};
use crate::rules::{Aggregation, Lookup};
use integers::IntegerCheck;

/// Counts the documents of indices that the plan does not know.
pub const UNKNOWN_INDICES: &str = "inlay_unknown_indices";
/// Counts the matching documents where the total of hits leaves some out.
pub const DOCUMENTS: &str = "inlay_documents";
/// Holds all other aggregations under `min_score`.
pub const SCORED: &str = "inlay_scored";
/// By default a shard gives so few buckets that the first are often in doubt.
const LEAST_SHARD_SIZE: u64 = 1_000;
/// These have a result of a fixed size, which is the same within a key's bucket as for the key alone.
const FOLDING_KINDS: [&str; 13] = [
    "sum",
    "min",
    "max",
    "avg",
    "value_count",
    "stats",
    "weighted_avg",
    "filter",
    "missing",
    "range",
    "date_range",
    "nested",
    "reverse_nested",
];
/// An aggregation of such a name could not be told from the bucket's own member.
const BUCKET_MEMBERS: [&str; 4] = ["key", "key_as_string", "doc_count", "meta"];

pub struct AggregationPlan {
    /// The lookup's own aggregations, as a search's `aggs`.
    pub own: Map<String, Value>,
    pub integer_checks: Vec<IntegerCheck>,
    /// Whether a bucket for each key would hold what a search for each key gives.
    fit_in_buckets: bool,
    /// Whether shards without a key's documents bear on its results. Each adds a zero to a sum of
    /// fractions, which from three shards on can change the last digit.
    pub needs_every_shard: bool,
}

impl AggregationPlan {
    pub fn new(lookup: &Lookup, indices: &Indices) -> Self {
        let fits = |aggregation: &Aggregation| {
            FOLDING_KINDS.contains(&&*aggregation.kind)
                && !aggregation.parameters.to_string().contains(r#""script":"#)
                && aggregation.field().is_none_or(|field| is_spelt_alike(indices, field))
        };
        let is_bucket_member = |own: &Aggregation| BUCKET_MEMBERS.contains(&&*own.name);
        let shards = indices.open.keys().map(|index| indices.shards(index)).sum::<Option<u32>>();
        let adds_fractions = |own: &Aggregation| adds_fractions(indices, own);
        Self {
            needs_every_shard: lookup.routing.is_none()
                && shards.is_none_or(|shards| shards > 2)
                && lookup.all_aggregations().into_iter().any(adds_fractions),
            own: as_asked(&lookup.aggregations, lookup),
            integer_checks: IntegerCheck::all_for(lookup, indices),
            fit_in_buckets: lookup.all_aggregations().into_iter().all(fits)
                && !lookup.aggregations.iter().any(is_bucket_member),
        }
    }
}

impl Plan {
    /// Whether keys that share a search would get the count and the results that each gets alone.
    pub fn can_fold_aggregates(&self) -> bool {
        if self.lookup.fetches_documents() {
            // A fold of hits has all of a key's documents, so it can count them.
            self.lookup.aggregations.is_empty()
        } else {
            self.aggregations.fit_in_buckets && self.groups.len() == 1
        }
    }

    /// Makes the search for one key give its count and the aggregations' results, if any is copied.
    pub(super) fn ask_for_aggregates(&self, body: &mut Value) {
        if self.lookup.aggregates() {
            self.ask_with_checks(self.aggregations.own.clone(), body);
        }
    }

    /// Asks for the count and for `aggs`, and for what shows whether they are exact.
    pub fn ask_with_checks(&self, mut aggs: Map<String, Value>, body: &mut Value) {
        for check in &self.aggregations.integer_checks {
            aggs.insert(check.name.clone(), check.aggregation.clone());
        }
        // All documents of such an index match, and no hit may be there to show it.
        if self.is_indirect() {
            let known = json!({"terms": {"_index": Vec::from_iter(self.indices.open.keys())}});
            aggs.insert(UNKNOWN_INDICES.into(), json!({"filter": {"bool": {"must_not": known}}}));
        }
        if body.get("post_filter").is_some() {
            aggs.insert(DOCUMENTS.into(), json!({"value_count": {"field": "_index"}}));
        }
        if self.lookup.min_score.is_some() && !aggs.is_empty() {
            // Servers work out some top-level aggregations from the index alone, and then forget
            // `min_score`. Every document lacks this field, and so lies in the one bucket.
            let all = json!({"missing": {"field": "inlay_no_such_field"}, "aggs": aggs});
            body["aggs"] = object(SCORED, all);
        } else if !aggs.is_empty() {
            body["aggs"] = aggs.into();
        }
        body["track_total_hits"] = json!(true);
        if !self.lookup.fetches_documents() {
            body["size"] = json!(0);
        }
    }
}

/// The fields whose mapping bears on the aggregations.
pub fn fields_in_use(lookup: &Lookup) -> Vec<&str> {
    let mut fields = Vec::new();
    for aggregation in lookup.all_aggregations() {
        fields.extend(aggregation.fields());
        fields.extend(review::nested_path(aggregation));
        fields.extend(review::fields_in_filters(aggregation));
    }
    fields
}

fn as_asked(aggregations: &[Aggregation], lookup: &Lookup) -> Map<String, Value> {
    let mut aggs = Map::new();
    for aggregation in aggregations {
        let mut parameters = aggregation.parameters.clone();
        let has_to_be_exact = aggregation.ranks_buckets() && !lookup.allow_approximate;
        if has_to_be_exact && parameters["shard_size"].is_null() {
            let size = parameters["size"].as_u64().unwrap_or(0);
            // A shard that fills its list is taken to have more.
            parameters["shard_size"] = json!(size.clamp(LEAST_SHARD_SIZE, i32::MAX as u64 - 1) + 1);
        }
        let mut body = object(&aggregation.kind, parameters);
        if !aggregation.inner.is_empty() {
            body["aggs"] = as_asked(&aggregation.inner, lookup).into();
        }
        if let Some(meta) = &aggregation.meta {
            body["meta"] = meta.clone();
        }
        aggs.insert(aggregation.name.clone(), body);
    }
    aggs
}

fn adds_fractions(indices: &Indices, aggregation: &Aggregation) -> bool {
    let mut fields = aggregation.fields().into_iter().flat_map(|name| indices.fields_named(name));
    matches!(&*aggregation.kind, "sum" | "avg" | "stats" | "weighted_avg")
        && fields.any(|field| !matches!(field.class, Class::Integer(_)))
}

/// The shard that comes first decides how a date is spelt, and in a bucket that may be another.
fn is_spelt_alike(indices: &Indices, name: &str) -> bool {
    let fields = Vec::from_iter(indices.fields_named(name));
    let has_spelling = |class| matches!(class, Class::Date { .. } | Class::Boolean);
    !fields.iter().any(|field| has_spelling(field.class))
        || (fields.len() == indices.open.len()
            && fields.iter().all(|field| field.format == fields[0].format))
}
