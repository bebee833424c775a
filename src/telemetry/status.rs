//! The facts of the status page, which `/status` gives as JSON.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use serde::Serialize;

use super::lag::PartitionStatus;
use super::missed_keys::MissedKey;
use super::recent::{MINUTE, Pace, RATE_PERIOD, Reading, RecentReadings};
use super::waits::Waiting;
use super::{Health, Metrics};
use crate::record::Kind;
use crate::rules::{Lookup, Outcome, Route};

/// What the facts are read from.
pub struct StatusSource {
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub lookups: Vec<Arc<Lookup>>,
    pub config_hash: String,
    pub group: String,
    pub instance: String,
    pub started: Instant,
    pub recent: RecentReadings,
}

#[derive(Serialize)]
pub struct Status<'w> {
    pub version: &'static str,
    pub config_hash: &'w str,
    pub group: &'w str,
    pub instance: &'w str,
    pub state: &'static str,
    pub uptime_seconds: u64,
    pub waiting: Vec<Waiting>,
    /// `None` while the worker holds no partition.
    pub pace: Option<Pace>,
    pub records_per_second: f64,
    pub lag: u64,
    pub lag_seconds: u64,
    pub records: IndexMap<&'static str, u64>,
    /// The kinds that have come up, the most frequent first.
    pub dead_letters: Vec<DeadLetterStatus>,
    pub partitions: Vec<PartitionStatus>,
    pub lookups: Vec<LookupStatus<'w>>,
}

#[derive(Serialize)]
pub struct DeadLetterStatus {
    pub kind: &'static str,
    pub count: u64,
    pub last_minute: u64,
}

#[derive(Serialize)]
pub struct LookupStatus<'w> {
    pub name: &'w str,
    pub index: &'w str,
    pub outcomes: IndexMap<&'static str, u64>,
    pub cache: Option<CacheStatus>,
    pub copy: Option<CopyStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed_keys: Option<Vec<MissedKey>>,
}

#[derive(Serialize)]
pub struct CacheStatus {
    pub hits: u64,
    pub misses: u64,
}

#[derive(Serialize)]
pub struct CopyStatus {
    pub bytes: u64,
    pub age_seconds: f64,
    /// Keys, by whether the copy had their answer.
    pub answered: u64,
    pub asked: u64,
    pub changes: u64,
}

impl StatusSource {
    pub fn status(&self) -> Status<'_> {
        let state = match (self.health.is_stopping(), self.health.is_ready()) {
            (true, _) => "stopping",
            (false, true) => "running",
            (false, false) => "starting",
        };
        let now = Reading::of(&self.metrics);
        let earlier = self.recent.before(&now, RATE_PERIOD);
        let partitions = self.metrics.lag.partitions();
        Status {
            version: env!("CARGO_PKG_VERSION"),
            config_hash: &self.config_hash,
            group: &self.group,
            instance: &self.instance,
            state,
            uptime_seconds: self.started.elapsed().as_secs(),
            waiting: self.metrics.waits.current(),
            pace: (!partitions.is_empty()).then(|| now.pace(&earlier)),
            records_per_second: (now.records_per_second(&earlier) * 10.0).round() / 10.0,
            lag: now.lag,
            lag_seconds: now.lag_seconds,
            records: Route::ALL
                .map(|route| (route.name(), self.metrics.routed(route).get()))
                .into(),
            dead_letters: self.dead_letters(&now),
            partitions,
            lookups: self.lookups.iter().map(|lookup| self.lookup(lookup)).collect(),
        }
    }

    fn dead_letters(&self, now: &Reading) -> Vec<DeadLetterStatus> {
        let earlier = self.recent.before(now, MINUTE);
        let mut kinds = Vec::new();
        for (position, kind) in Kind::ALL.into_iter().enumerate() {
            let count = now.rejected[position];
            if count > 0 {
                let last_minute = count.saturating_sub(earlier.rejected[position]);
                kinds.push(DeadLetterStatus { kind: kind.name(), count, last_minute });
            }
        }
        kinds.sort_by_key(|kind| Reverse(kind.count));
        kinds
    }

    fn lookup<'w>(&self, lookup: &'w Lookup) -> LookupStatus<'w> {
        let counts = self.metrics.lookup(&lookup.name);
        let cache = lookup.cache.as_ref().map(|_| self.metrics.cache(&lookup.name));
        let copy = lookup.preload.map(|_| self.metrics.preload(&lookup.name));
        LookupStatus {
            name: &lookup.name,
            index: &lookup.index,
            outcomes: Outcome::ALL
                .map(|outcome| (outcome.name(), counts.outcome(outcome).get()))
                .into(),
            cache: cache
                .map(|cache| CacheStatus { hits: cache.hits.get(), misses: cache.misses.get() }),
            copy: copy.map(|copy| CopyStatus {
                bytes: copy.bytes.get() as u64,
                age_seconds: copy.age_seconds(),
                answered: copy.answered.get(),
                asked: copy.asked.get(),
                changes: copy.stored.get() + copy.removed.get(),
            }),
            missed_keys: counts.missed_keys.map(|keys| keys.most_missed()),
        }
    }
}
