//! Tracks how long a lookup has been failing, and says so in the log.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::http::LONGEST_DELAY;
use crate::search::failure::SearchFailure;
use crate::telemetry::{Throttle, Wait, Waits};

pub struct Outage {
    lookup: String,
    wait: Arc<Wait>,
    /// From when the first failed request was sent until the latest failed.
    span: Mutex<Option<Range<Instant>>>,
    throttle: Throttle,
    was_logged: AtomicBool,
}

impl Outage {
    pub fn new(lookup: &str, waits: &Waits) -> Self {
        Self {
            lookup: lookup.to_owned(),
            wait: waits.add(format!("the search cluster, in the lookup {lookup}")),
            span: Mutex::default(),
            throttle: Throttle::default(),
            was_logged: AtomicBool::new(false),
        }
    }

    /// Gives how long the failures have gone on without a break.
    pub fn note_failure(&self, asked_at: Instant, failure: &SearchFailure) -> Duration {
        let reason = failure.to_string();
        self.wait.note(&reason);
        if self.throttle.allows(&reason) {
            self.was_logged.store(true, Ordering::Relaxed);
            tracing::warn!(
                lookup = self.lookup,
                reason,
                "the lookup is waiting for the search cluster"
            );
        }
        let mut span = self.span.lock();
        // A longer gap than any backoff means that nobody was asking.
        let since = match &*span {
            Some(span) if asked_at < span.end + 3 * LONGEST_DELAY => span.start,
            _ => asked_at,
        };
        *span = Some(since..Instant::now());
        since.elapsed()
    }

    pub fn note_success(&self) {
        self.wait.end();
        if self.span.lock().take().is_some() && self.was_logged.swap(false, Ordering::Relaxed) {
            tracing::info!(lookup = self.lookup, "the search cluster answers again");
        }
    }
}
