//! One lookup's copy of its index, replaced whole or not at all.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::load::Loader;
use super::table::Table;
use crate::config;
use crate::http::backoff;
use crate::search::Entry;
use crate::search::ask::LiveLookup;
use crate::search::failure::Failure;
use crate::search::plan::{Plan, terms};
use crate::telemetry::PreloadMetrics;

pub struct Preload {
    live: Arc<LiveLookup>,
    config: config::Preload,
    metrics: PreloadMetrics,
    copy: Mutex<Option<Arc<Copy>>>,
}

struct Copy {
    plan: Arc<Plan>,
    table: Table,
}

impl Preload {
    pub fn new(live: Arc<LiveLookup>, config: config::Preload, metrics: PreloadMetrics) -> Self {
        Self { live, config, metrics, copy: Mutex::default() }
    }

    /// Leaves the rare key that memory cannot answer exactly, such as `"007"` for a number.
    pub fn answer(&self, entries: &mut [Entry<'_>]) {
        let Some(copy) = self.copy.lock().clone() else { return };
        for entry in entries.iter_mut().filter(|entry| entry.answer.is_none()) {
            // An index that the copy does not know may be an alias, or newer than the copy.
            let index = copy.plan.address(entry.key).index;
            if index.is_none_or(|index| copy.plan.indices.open.contains_key(index)) {
                entry.answer =
                    terms::of_key(&copy.plan, entry.key).and_then(|term| copy.table.get(&term));
            }
        }
    }

    pub async fn load(&self) -> Result<(), Failure> {
        let (live, started) = (&self.live, Instant::now());
        let plan = live.plan_after(live.catalog.mark()).await?;
        let table = Loader { live, plan: &plan, max_size: self.config.max_size }.load().await?;
        if !Arc::ptr_eq(&live.plan_after(live.catalog.mark()).await?.indices, &plan.indices) {
            return Err(Failure::Passing("the indices changed while they were read".into()));
        }
        self.metrics.note_load(started, table.size());
        let copy = Arc::new(Copy { plan, table });
        // Freed at the end, after the lock is released.
        let old = self.copy.lock().replace(copy.clone());
        self.log_load(&copy.table, old.as_ref().map(|old| &old.table), started);
        Ok(())
    }

    fn log_load(&self, table: &Table, old: Option<&Table>, started: Instant) {
        let (lookup, keys, bytes) = (&self.live.lookup.name, table.terms(), table.size());
        if old.is_none_or(|old| old.terms() != keys) {
            tracing::info!(
                lookup,
                keys,
                bytes,
                millis = started.elapsed().as_millis() as u64,
                "preloaded"
            );
        }
        if keys == 0 && old.is_some_and(|old| old.terms() > 0) {
            tracing::warn!(
                lookup,
                "the refreshed copy is empty, so every key now misses; if the index is being rebuilt, fill a new one and then move an alias"
            );
        }
        let keys = table.unknown_terms().count();
        if keys > 0 {
            tracing::warn!(
                lookup,
                keys,
                "some keys are still asked of the server, mostly for having several documents; add `sort` to preload them"
            );
        }
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        let refresh = self.config.refresh.0;
        loop {
            tokio::time::sleep(refresh).await;
            // A load is heavy, so its retries are ten times slower than those of a search.
            let mut delays = backoff().map(|delay| refresh.min(delay * 10));
            while let Err(failure) = self.load().await {
                tracing::warn!(
                    lookup = self.live.lookup.name,
                    reason = failure.to_string(),
                    "the refresh failed, so the old copy stays in use"
                );
                tokio::time::sleep(delays.next().unwrap_or(refresh)).await;
            }
        }
    }
}
