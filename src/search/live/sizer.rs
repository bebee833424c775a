//! Learns from one lookup's replies how many keys a request should hold, and whether folding pays.

use crate::http::MAX_REPLY_SIZE;

/// Leaves room for documents that are larger than those seen so far.
const TARGET_REPLY_SIZE: usize = MAX_REPLY_SIZE / 3;
const MOST_KEYS: usize = 4_000;

/// What the server spends on a search and on a hit, beyond the hit's bytes, and in their terms.
/// Measured, they are about 105 µs and 20 µs, and it sends 200 bytes in a microsecond.
const COST_OF_SEARCH: i64 = 21_000;
const COST_OF_HIT: i64 = 4_000;
const MOST_CREDIT: i64 = 1_000 * COST_OF_SEARCH;
/// Folding is tried again once its waste is this small a share of the searches since.
const WASTE_SHARE: i64 = 16;

/// What the whole results of one attempt came to.
#[derive(Clone, Copy, Default)]
pub struct Received {
    pub keys: usize,
    pub hits: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub struct RequestSizer {
    bytes_per_hit: usize,
    bytes_per_key: usize,
    /// Halved by a request that was too much, and raised by those that pass.
    most_keys: usize,
    /// What folding has saved the server, less the hits that it fetched in vain.
    credit: i64,
    /// Whether the latest fold had so few hits for each key that a larger one is likely to fit its page.
    pub is_fanout_low: bool,
}

impl Default for RequestSizer {
    fn default() -> Self {
        Self {
            bytes_per_hit: 1,
            bytes_per_key: 1,
            most_keys: MOST_KEYS,
            credit: MOST_CREDIT,
            is_fanout_low: false,
        }
    }
}

impl RequestSizer {
    pub fn keys_per_request(&self) -> usize {
        (TARGET_REPLY_SIZE / self.bytes_per_key).clamp(1, self.most_keys)
    }

    /// How many hits are likely to fit in a reply.
    pub fn hits_per_request(&self) -> usize {
        (2 * TARGET_REPLY_SIZE / self.bytes_per_hit).max(1)
    }

    pub fn folding_pays(&self) -> bool {
        self.credit >= 0
    }

    /// Before any key has been asked for.
    pub fn expect(&mut self, bytes_per_hit: usize) {
        self.bytes_per_hit = bytes_per_hit.max(1);
        self.bytes_per_key = self.bytes_per_hit;
    }

    pub fn note_replies(&mut self, Received { keys, hits, bytes }: Received) {
        if let Some(bytes_per_key) = bytes.checked_div(keys) {
            self.bytes_per_key = follow(self.bytes_per_key, bytes_per_key);
        }
        if let Some(bytes_per_hit) = bytes.checked_div(hits) {
            self.bytes_per_hit = follow(self.bytes_per_hit, bytes_per_hit);
        }
    }

    /// So many keys passed. If that was not quick, the limit is probably near and is approached slowly.
    pub fn grow(&mut self, keys: usize, was_quick: bool) {
        if keys >= self.most_keys {
            let more = if was_quick { self.most_keys } else { self.most_keys.div_ceil(4) };
            self.most_keys = MOST_KEYS.min(self.most_keys + more);
        }
    }

    /// A request with so many keys failed for its size. Returns whether that is news.
    pub fn shrink_below(&mut self, keys: usize) -> bool {
        let before = self.most_keys;
        self.most_keys = before.min(keys.div_ceil(2));
        self.most_keys < before
    }

    pub fn note_fold(&mut self, keys_answered: usize, hits_in_vain: usize) {
        let saved = keys_answered as i64 * COST_OF_SEARCH;
        let wasted = hits_in_vain as i64 * (COST_OF_HIT + self.bytes_per_hit as i64);
        self.credit = MOST_CREDIT.min(self.credit + saved - wasted);
    }

    pub fn note_single_search(&mut self) {
        if self.credit < 0 {
            self.credit += COST_OF_SEARCH / WASTE_SHARE;
        }
    }
}

/// Rises at once and falls by halves, since too low an estimate is the costly one.
fn follow(estimate: usize, seen: usize) -> usize {
    seen.max(estimate / 2).max(1)
}
