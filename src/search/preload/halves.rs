//! Cuts a followed shard in two by sequence numbers, so that two of the server's threads read it.
//!
//! Once an index has had updates or deletes, the server decompresses a whole block for each document
//! of a scroll, and that is most of a load's time.

use std::sync::OnceLock;

use serde_json::json;

use super::read::{NO_END, Selection, within};
use super::tally::{self, Tally};
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::Page;

/// A smaller shard is read in a moment anyway.
const LEAST_DOCUMENTS: u64 = 20_000;

pub struct Halves {
    middle: u64,
    /// The whole shard, as the scroll that answered first saw it.
    first_seen: OnceLock<Tally>,
}

impl Halves {
    /// Only a lone shard is cut, since several are read side by side as they are.
    pub fn of(shards: &[Tally]) -> Option<Self> {
        let [shard] = shards else { return None };
        (shard.count >= LEAST_DOCUMENTS).then(|| Self {
            middle: (shard.sum / shard.count as f64) as u64,
            first_seen: OnceLock::new(),
        })
    }

    /// The first page of each also tells what the whole shard held when its scroll began.
    pub fn selections(&self) -> [Selection; 2] {
        [0..self.middle, self.middle..NO_END].map(|seq_nos| Selection {
            filter: within(&[seq_nos]),
            aggregations: Some(json!({"shard": {"global": {}, "aggs": {"tally": tally::stats()}}})),
        })
    }

    /// Fails unless both halves saw the same shard, since a document that was written in between
    /// could be in both of them, or in neither.
    pub fn check_first_page(&self, page: &Page<'_>) -> SearchResult<()> {
        let seen = Tally::read(&page.aggregations()?["shard"])?;
        if self.first_seen.get_or_init(|| seen).agrees_with(seen) {
            return Ok(());
        }
        Err(SearchFailure::transient("the shard changed between the starts of its two scrolls"))
    }
}
