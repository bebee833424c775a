//! Tells an index that is closed for a moment, as for a restore or a new analyzer, from one that is retired.
//!
//! A search under a pattern passes a closed index over, so its documents would miss.

use std::time::Duration;

use tokio::time::Instant;

use crate::search::failure::{SearchFailure, SearchResult};

/// For so long a closed index is an outage. After that it counts as deleted.
const LONGEST_CLOSURE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Closings {
    /// How often an index that was open has been found closed.
    count: u64,
    /// Since when one is.
    since: Option<Instant>,
}

impl Closings {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// `closed` is an index that the lookups still count on, if any of those is closed.
    pub fn note(&mut self, closed: Option<&str>, now: Instant) -> SearchResult<()> {
        let Some(index) = closed else {
            self.since = None;
            return Ok(());
        };
        let since = *self.since.get_or_insert_with(|| {
            self.count += 1;
            tracing::warn!(index, "an index was closed, so its lookups wait for it to be opened");
            now
        });
        if now - since < LONGEST_CLOSURE { Err(SearchFailure::closed(index)) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_closure_is_an_outage_for_a_limited_time() {
        let mut closings = Closings::default();
        let start = Instant::now();
        let mut waits =
            |closed, seconds| closings.note(closed, start + Duration::from_secs(seconds)).is_err();
        assert!(waits(Some("a"), 0) && waits(Some("a"), 299));
        assert!(!waits(Some("a"), 300) && !waits(None, 301));
        assert!(waits(Some("b"), 302));
        assert_eq!(closings.count(), 2);
    }
}
