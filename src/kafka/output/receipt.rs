//! Collects the broker's acknowledgements for one chunk of records.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use prometheus::IntCounter;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

use crate::kafka::client::ClientLog;
use crate::record::Kind;
use crate::rules::Route;
use crate::telemetry::Metrics;

pub struct Receipt {
    /// Records sent and not acknowledged. One that failed stays counted for ever.
    pub outstanding: Arc<AtomicUsize>,
    pub routed: [u64; Route::ALL.len()],
    /// The position of the entry of `output.routes` for each record or copy that one sent.
    pub by_route: Vec<usize>,
    pub rejected: Vec<Kind>,
    pub bytes: usize,
    pub sent: Instant,
    consumed: Instant,
}

impl Receipt {
    pub fn new(consumed: Instant) -> Self {
        Self {
            outstanding: Arc::default(),
            routed: Default::default(),
            by_route: Vec::new(),
            rejected: Vec::new(),
            bytes: 0,
            sent: Instant::now(),
            consumed,
        }
    }

    pub fn is_acknowledged(&self) -> bool {
        self.outstanding.load(Ordering::Acquire) == 0
    }

    pub fn count_into(&self, metrics: &Metrics, route_counters: &[IntCounter]) {
        let (seconds, durations) =
            (self.consumed.elapsed().as_secs_f64(), metrics.record_duration.local());
        for (route, count) in Route::ALL.into_iter().zip(self.routed) {
            metrics.routed(route).inc_by(count);
            (0..count).for_each(|_| durations.observe(seconds));
        }
        for kind in &self.rejected {
            metrics.rejected(*kind).inc();
        }
        for route in &self.by_route {
            route_counters[*route].inc();
        }
    }
}

/// Runs on the producer's own thread.
pub struct Deliveries {
    log: ClientLog,
    waker: Waker,
    /// The first delivery that failed by itself, and the first that was given up for another's sake.
    failed: OnceLock<Failed>,
    purged: OnceLock<Failed>,
}

/// The error, and the record's topic.
type Failed = (KafkaError, String);

impl Deliveries {
    pub fn new(waker: Waker) -> Self {
        Self { log: ClientLog::default(), waker, failed: OnceLock::new(), purged: OnceLock::new() }
    }

    pub fn failure(&self) -> Option<Failed> {
        self.failed.get().or(self.purged.get()).cloned()
    }

    pub fn wait_for_cause(&self, timeout: Duration) -> Option<Failed> {
        let started = Instant::now();
        while self.failed.get().is_none() && started.elapsed() < timeout {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.failed.get().cloned()
    }
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.log.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = Arc<AtomicUsize>;

    fn delivery(&self, result: &DeliveryResult<'_>, outstanding: Arc<AtomicUsize>) {
        let is_news = match result {
            Ok(_) => outstanding.fetch_sub(1, Ordering::Release) == 1,
            Err((error, message)) => {
                let is_purged = matches!(
                    error.rdkafka_error_code(),
                    Some(Code::PurgeQueue | Code::PurgeInflight)
                );
                let first = if is_purged { &self.purged } else { &self.failed };
                first.get().is_none()
                    && first.set((error.clone(), message.topic().to_owned())).is_ok()
            }
        };
        if is_news {
            self.waker.wake_by_ref();
        }
    }
}
