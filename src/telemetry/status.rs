//! The facts of the status page, which `/status` gives as JSON.

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use prometheus::core::Collector;
use serde::Serialize;

use super::missed_keys::MissedKey;
use super::waits::Waiting;
use super::{Health, Metrics};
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
    pub records: IndexMap<&'static str, u64>,
    pub partitions: Vec<PartitionStatus>,
    pub lookups: Vec<LookupStatus<'w>>,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub lag: u64,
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
        Status {
            version: env!("CARGO_PKG_VERSION"),
            config_hash: &self.config_hash,
            group: &self.group,
            instance: &self.instance,
            state,
            uptime_seconds: self.started.elapsed().as_secs(),
            waiting: self.metrics.waits.current(),
            records: Route::ALL
                .map(|route| (route.name(), self.metrics.routed(route).get()))
                .into(),
            partitions: self.partitions(),
            lookups: self.lookups.iter().map(|lookup| self.lookup(lookup)).collect(),
        }
    }

    fn partitions(&self) -> Vec<PartitionStatus> {
        let mut partitions = Vec::new();
        for series in
            self.metrics.consumer_lag.collect().iter().flat_map(|family| family.get_metric())
        {
            let label = |name: &str| {
                let found = series.get_label().iter().find(|label| label.name() == name);
                found.map_or("", |label| label.value())
            };
            partitions.push(PartitionStatus {
                topic: label("topic").to_owned(),
                partition: label("partition").parse().unwrap_or_default(),
                lag: series.get_gauge().get_value() as u64,
            });
        }
        partitions.sort_unstable();
        partitions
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
