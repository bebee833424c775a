//! Asks a shard for the count and the sum of its documents' sequence numbers, to compare with a copy's.

use std::ops::Range;

use serde_json::{Value, json};

use super::read::{PartReader, SEQ_NO, within};
use crate::search::failure::{SearchFailure, SearchResult};

/// How many sequence numbers some range has, and their sum, which the server gives as a double.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub sum: f64,
}

impl Tally {
    /// A double is exact up to 2^53, and within a rounding beyond.
    pub fn agrees_with(&self, ours: Tally) -> bool {
        self.count == ours.count && (self.sum - ours.sum).abs() <= self.sum * f64::EPSILON
    }

    pub fn read(aggregations: &Value) -> SearchResult<Self> {
        let stats = &aggregations["tally"];
        let count = stats["count"].as_u64().ok_or_else(unexpected)?;
        Ok(Self { count, sum: stats["sum"].as_f64().ok_or_else(unexpected)? })
    }
}

pub struct ShardSummary {
    pub tally: Tally,
    /// That of the latest write, or 0 if there is no document.
    pub primary_term: u64,
    /// The node that answered, which only a hit tells.
    pub node: Option<String>,
}

pub struct HistogramBucket {
    pub range: Range<u64>,
    pub tally: Tally,
}

/// The search asks for no hits of its own, so a shard that has not changed answers from its request cache.
pub async fn summary(reader: PartReader<'_>, range: &Range<u64>) -> SearchResult<ShardSummary> {
    let newest = json!({"top_hits": {
        "size": 1,
        "sort": {SEQ_NO: "desc"},
        "_source": false,
        "seq_no_primary_term": true,
        "explain": true,
    }});
    let aggregations = json!({"tally": stats(), "newest": newest});
    let reply = reader.aggregate(within(std::slice::from_ref(range)), aggregations).await?;
    let newest = &reply["newest"]["hits"]["hits"][0];
    Ok(ShardSummary {
        tally: Tally::read(&reply)?,
        primary_term: newest["_primary_term"].as_u64().unwrap_or(0),
        node: newest["_node"].as_str().map(String::from),
    })
}

/// Cuts the ranges into buckets. They have to be in order, and to start at multiples of `width`.
pub async fn histogram(
    reader: PartReader<'_>,
    ranges: &[Range<u64>],
    width: u64,
) -> SearchResult<Vec<HistogramBucket>> {
    let histogram = json!({"field": SEQ_NO, "interval": width, "min_doc_count": 1});
    let aggregations = json!({"all": {"histogram": histogram, "aggs": {"tally": stats()}}});
    let mut reply = reader.aggregate(within(ranges), aggregations).await?;
    let Value::Array(found) = reply["all"]["buckets"].take() else { return Err(unexpected()) };
    let mut found = found.into_iter().peekable();
    let mut buckets = Vec::new();
    for range in ranges {
        for start in range.clone().step_by(width as usize) {
            let tally = match found.next_if(|bucket| bucket["key"].as_f64() == Some(start as f64)) {
                Some(bucket) => Tally::read(&bucket)?,
                None => Tally::default(),
            };
            buckets.push(HistogramBucket { range: start..range.end.min(start + width), tally });
        }
    }
    found.next().map_or(Ok(buckets), |_| Err(unexpected()))
}

pub fn stats() -> Value {
    json!({"stats": {"field": SEQ_NO}})
}

fn unexpected() -> SearchFailure {
    SearchFailure::malformed("an aggregation is not the one that was requested")
}
