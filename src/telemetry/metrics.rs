//! The Prometheus metrics. Each series with a closed set of labels exists from the start.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus::core::Collector;
use prometheus::{
    Gauge, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, TextEncoder,
};

use super::Waits;
use super::lag::LagMetrics;
use super::missed_keys::MissedKeys;
use crate::record::Kind;
use crate::rules::{Outcome, Route};

const SECONDS: [f64; 15] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];

/// How a search request ended, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequestResult {
    Ok,
    /// Some of its items have to be asked again.
    Partial,
    Error,
}

pub struct Metrics {
    registry: Registry,
    pub consumed: IntCounter,
    routed: [IntCounter; Route::ALL.len()],
    rejected: [IntCounter; Kind::ALL.len()],
    outcomes: IntCounterVec,
    pub routed_by_topic: IntCounterVec,
    search_requests: IntCounterVec,
    search_duration: HistogramVec,
    pub registry_requests: RegistryMetrics,
    pub record_duration: Histogram,
    pub lag: LagMetrics,
    pub input_partitions: IntGauge,
    pub offsets_expired: IntCounter,
    pub offsets_skipped: IntCounter,
    pub commit_failures: IntCounter,
    pub producer_restarts: IntCounter,
    pub in_flight_bytes: IntGauge,
    cache_requests: IntCounterVec,
    preload_age: GaugeVec,
    preload_bytes: IntGaugeVec,
    preload_keys: IntCounterVec,
    preload_changes: IntCounterVec,
    preload_repairs: IntCounterVec,
    preloads: Mutex<BTreeMap<String, PreloadMetrics>>,
    pub waits: Waits,
    /// By lookup. Empty unless `http.show_keys` is set.
    missed_keys: Mutex<BTreeMap<String, Arc<MissedKeys>>>,
}

#[derive(Clone)]
pub struct LookupMetrics {
    pub missed_keys: Option<Arc<MissedKeys>>,
    outcomes: [IntCounter; Outcome::ALL.len()],
}

/// Of one lookup.
#[derive(Clone)]
pub struct SearchMetrics {
    requests: [IntCounter; 3],
    pub duration: Histogram,
    pub waits: Waits,
}

impl SearchMetrics {
    pub fn requests(&self, result: RequestResult) -> &IntCounter {
        &self.requests[result as usize]
    }
}

#[derive(Clone)]
pub struct RegistryMetrics {
    pub answered: IntCounter,
    pub failed: IntCounter,
    pub waits: Waits,
}

pub struct CacheMetrics {
    pub hits: IntCounter,
    pub misses: IntCounter,
}

#[derive(Clone)]
pub struct PreloadMetrics {
    as_of: Arc<Mutex<Instant>>,
    age: Gauge,
    pub bytes: IntGauge,
    pub answered: IntCounter,
    pub asked: IntCounter,
    pub stored: IntCounter,
    pub removed: IntCounter,
    pub repairs: IntCounter,
}

impl PreloadMetrics {
    pub fn age_seconds(&self) -> f64 {
        self.as_of.lock().elapsed().as_secs_f64()
    }

    pub fn note_copy(&self, as_of: Instant, bytes: usize) {
        *self.as_of.lock() = as_of;
        self.bytes.set(bytes as i64);
    }
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        #[cfg(target_os = "linux")]
        registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let counter = |name, help| register(&registry, IntCounter::new(name, help)?);
        let counters = |name, help, labels: &[&str]| {
            register(&registry, IntCounterVec::new(Opts::new(name, help), labels)?)
        };
        let gauge = |name, help| register(&registry, IntGauge::new(name, help)?);
        let gauges = |name, help, labels: &[&str]| {
            register(&registry, IntGaugeVec::new(Opts::new(name, help), labels)?)
        };
        let seconds = |name, help| HistogramOpts::new(name, help).buckets(SECONDS.into());

        gauges("inlay_build_info", "Always 1, labelled with the version.", &["version"])?
            .with_label_values(&[env!("CARGO_PKG_VERSION")])
            .set(1);
        let routed =
            counters("inlay_records_total", "Records finished, by where they went.", &["route"])?;
        let rejected =
            counters("inlay_rejected_total", "Records rejected, by kind of rejection.", &["kind"])?;
        let outcomes = counters(
            "inlay_lookups_total",
            "Lookups applied to a record or element.",
            &["lookup", "outcome"],
        )?;
        let search_requests = counters(
            "inlay_search_requests_total",
            "Search requests, by how they ended. A request that several lookups share counts for each lookup.",
            &["lookup", "result"],
        )?;
        let search_duration =
            seconds("inlay_search_duration_seconds", "Time that a search request took.");
        let record_duration = seconds(
            "inlay_record_duration_seconds",
            "Time from consuming a record to the broker's acknowledgement.",
        );
        let lag = gauges(
            "inlay_consumer_lag",
            "Offsets not yet committed, for this worker's partitions.",
            &["topic", "partition"],
        )?;
        let lag_seconds = Opts::new(
            "inlay_consumer_lag_seconds",
            "Time that the oldest record which is not yet committed has been in its partition.",
        );
        let lag_seconds =
            register(&registry, GaugeVec::new(lag_seconds, &["topic", "partition"])?)?;
        let registry_requests = counters(
            "inlay_registry_requests_total",
            "Requests to the Schema Registry, by how they ended.",
            &["result"],
        )?;
        let age = Opts::new(
            "inlay_preload_age_seconds",
            "Time since the preloaded index was last known to be up to date.",
        );
        let waits = Waits::default();
        Ok(Self {
            registry_requests: RegistryMetrics {
                waits: waits.clone(),
                answered: registry_requests.with_label_values(&["ok"]),
                failed: registry_requests.with_label_values(&["error"]),
            },
            consumed: counter("inlay_records_consumed_total", "Records read from the input.")?,
            routed: Route::ALL.map(|route| routed.with_label_values(&[route.name()])),
            rejected: Kind::ALL.map(|kind| rejected.with_label_values(&[kind.name()])),
            outcomes,
            routed_by_topic: counters(
                "inlay_routed_total",
                "Records that a route sent, with or without `also`, by its topic as configured.",
                &["topic"],
            )?,
            search_requests,
            search_duration: register(&registry, HistogramVec::new(search_duration, &["lookup"])?)?,
            record_duration: register(&registry, Histogram::with_opts(record_duration)?)?,
            lag: LagMetrics::new(lag, lag_seconds),
            offsets_expired: counter(
                "inlay_offsets_expired_total",
                "Offsets that retention removed before they were read.",
            )?,
            offsets_skipped: counter(
                "inlay_offsets_skipped_total",
                "Offsets that kafka.start skipped, because the group had no committed offsets.",
            )?,
            commit_failures: counter(
                "inlay_commit_failures_total",
                "Commits of offsets that failed.",
            )?,
            input_partitions: gauge(
                "inlay_input_partitions",
                "Partitions of all input topics, whichever worker owns them.",
            )?,
            producer_restarts: counter(
                "inlay_producer_restarts_total",
                "Producer restarts, after which uncommitted records are read again.",
            )?,
            in_flight_bytes: gauge(
                "inlay_in_flight_bytes",
                "Bytes of records between consuming and acknowledgement.",
            )?,
            cache_requests: counters(
                "inlay_cache_requests_total",
                "Distinct lookup keys of each batch, by whether the cache had them.",
                &["lookup", "result"],
            )?,
            preload_age: register(&registry, GaugeVec::new(age, &["lookup"])?)?,
            preload_bytes: gauges(
                "inlay_preload_bytes",
                "Size of the preloaded index, as counted against max_size.",
                &["lookup"],
            )?,
            preload_keys: counters(
                "inlay_preload_keys_total",
                "Distinct lookup keys of each batch, by whether the preloaded index answered them or they went to the search cluster.",
                &["lookup", "result"],
            )?,
            preload_changes: counters(
                "inlay_preload_changes_total",
                "Documents that were stored in a followed index or removed from it.",
                &["lookup", "change"],
            )?,
            preload_repairs: counters(
                "inlay_preload_repairs_total",
                "Documents of a followed index that the audit found to be out of date, and repaired.",
                &["lookup"],
            )?,
            preloads: Mutex::default(),
            waits,
            missed_keys: Mutex::default(),
            registry,
        })
    }

    pub fn routed(&self, route: Route) -> &IntCounter {
        &self.routed[route as usize]
    }

    pub fn rejected(&self, kind: Kind) -> &IntCounter {
        &self.rejected[kind as usize]
    }

    pub fn lookup(&self, lookup: &str) -> LookupMetrics {
        let outcomes =
            Outcome::ALL.map(|outcome| self.outcomes.with_label_values(&[lookup, outcome.name()]));
        LookupMetrics { outcomes, missed_keys: self.missed_keys.lock().get(lookup).cloned() }
    }

    pub fn search(&self, lookup: &str) -> SearchMetrics {
        SearchMetrics {
            requests: ["ok", "partial", "error"]
                .map(|result| self.search_requests.with_label_values(&[lookup, result])),
            duration: self.search_duration.with_label_values(&[lookup]),
            waits: self.waits.clone(),
        }
    }

    /// To be called before [`Self::lookup`].
    pub fn keep_missed_keys(&self, lookup: &str) {
        self.missed_keys.lock().entry(lookup.to_owned()).or_default();
    }

    pub fn cache(&self, lookup: &str) -> CacheMetrics {
        let [hits, misses] =
            ["hit", "miss"].map(|result| self.cache_requests.with_label_values(&[lookup, result]));
        CacheMetrics { hits, misses }
    }

    pub fn preload(&self, lookup: &str) -> PreloadMetrics {
        let new = || PreloadMetrics {
            as_of: Arc::new(Mutex::new(Instant::now())),
            age: self.preload_age.with_label_values(&[lookup]),
            bytes: self.preload_bytes.with_label_values(&[lookup]),
            answered: self.preload_keys.with_label_values(&[lookup, "answered"]),
            asked: self.preload_keys.with_label_values(&[lookup, "asked"]),
            stored: self.preload_changes.with_label_values(&[lookup, "stored"]),
            removed: self.preload_changes.with_label_values(&[lookup, "removed"]),
            repairs: self.preload_repairs.with_label_values(&[lookup]),
        };
        self.preloads.lock().entry(lookup.to_owned()).or_insert_with(new).clone()
    }

    pub fn render(&self) -> String {
        for preload in self.preloads.lock().values() {
            preload.age.set(preload.age_seconds());
        }
        let families = self.lag.with_fresh_gauges(|| self.registry.gather());
        TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }
}

impl LookupMetrics {
    pub fn outcome(&self, outcome: Outcome) -> &IntCounter {
        &self.outcomes[outcome as usize]
    }
}

fn register<C: Collector + Clone + 'static>(
    registry: &Registry,
    collector: C,
) -> prometheus::Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}
