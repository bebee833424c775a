//! Tracks how long a lookup has been failing, and says so in the log.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;

use super::failure::Failure;
use crate::telemetry::Throttle;

/// Jittered, so that workers do not return to a recovering cluster in step.
pub fn backoff() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(50))
        .with_max_delay(Duration::from_secs(2))
        .with_jitter()
        .without_max_times()
        .build()
}

#[derive(Default)]
pub struct Outage {
    failing_since: Mutex<Option<Instant>>,
    throttle: Throttle,
    was_logged: AtomicBool,
}

impl Outage {
    pub fn note_failure(&self, lookup: &str, asked_at: Instant, failure: &Failure) {
        self.failing_since.lock().get_or_insert(asked_at);
        let reason = failure.to_string();
        if self.throttle.allows(&reason) {
            self.was_logged.store(true, Ordering::Relaxed);
            tracing::warn!(lookup, reason, "the lookup is waiting for the search cluster");
        }
    }

    pub fn note_success(&self, lookup: &str) {
        if self.failing_since.lock().take().is_some()
            && self.was_logged.swap(false, Ordering::Relaxed)
        {
            tracing::info!(lookup, "the search cluster answers again");
        }
    }

    pub fn has_lasted(&self, limit: Duration) -> bool {
        self.failing_since.lock().is_some_and(|since| since.elapsed() >= limit)
    }
}
