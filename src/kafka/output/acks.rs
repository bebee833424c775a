//! The acknowledgements that one chunk of records waits for, and what the chunk counts as.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use prometheus::IntCounter;
use tokio::time::Instant;

use crate::config::RouteId;
use crate::record::Kind;
use crate::rules::Route;
use crate::telemetry::Metrics;

pub struct PendingAcks {
    /// A record whose delivery failed stays counted for ever, so that no offset passes it.
    pub unacknowledged: Arc<AtomicUsize>,
    pub routed: [u64; Route::ALL.len()],
    /// The entry of `output.routes` for each record or copy that one sent.
    pub by_route: Vec<RouteId>,
    pub rejected: Vec<Kind>,
    pub bytes: usize,
    pub sent: Instant,
    consumed: Instant,
}

impl PendingAcks {
    pub fn new(consumed: Instant) -> Self {
        Self {
            unacknowledged: Arc::default(),
            routed: Default::default(),
            by_route: Vec::new(),
            rejected: Vec::new(),
            bytes: 0,
            sent: Instant::now(),
            consumed,
        }
    }

    pub fn is_complete(&self) -> bool {
        self.unacknowledged.load(Ordering::Acquire) == 0
    }

    pub fn count_into(&self, metrics: &Metrics, route_counters: &[IntCounter]) {
        let seconds = self.consumed.elapsed().as_secs_f64();
        let durations = metrics.record_duration.local();
        for (route, count) in Route::ALL.into_iter().zip(self.routed) {
            metrics.routed(route).inc_by(count);
            (0..count).for_each(|_| durations.observe(seconds));
        }
        for kind in &self.rejected {
            metrics.rejected(*kind).inc();
        }
        for route in &self.by_route {
            route_counters[route.0].inc();
        }
    }
}
