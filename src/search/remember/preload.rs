//! One lookup's copy of its index, and the task that keeps it fresh.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep, sleep_until};

use super::follower::Follower;
use super::load::{self, Loaded};
use super::table::Table;
use crate::budget::{Allowance, NoRoom};
use crate::config::{self, OnOverflow};
use crate::http::backoff;
use crate::rules::Answer;
use crate::search::KeyList;
use crate::search::ask::LiveLookup;
use crate::search::failure::Failure;
use crate::search::plan::Plan;
use crate::telemetry::{PreloadMetrics, Throttle};

/// A load is heavy, so its retries are so many times slower than those of a search.
const SLOWDOWN: u32 = 10;

pub struct Preload {
    live: Arc<LiveLookup>,
    config: config::Preload,
    metrics: PreloadMetrics,
    /// While there is none, keys are asked of the server.
    copy: Mutex<Option<Copy>>,
    doubts: Throttle,
}

#[derive(Clone)]
struct Copy {
    table: Arc<RwLock<Table>>,
    /// It has all that was searchable then.
    as_of: Instant,
}

impl Preload {
    pub fn new(live: Arc<LiveLookup>, config: config::Preload, metrics: PreloadMetrics) -> Self {
        Self { live, config, metrics, copy: Mutex::default(), doubts: Throttle::default() }
    }

    /// Leaves the keys that memory cannot answer exactly, and all of them while the copy is too old.
    pub fn answer(
        &self,
        list: &mut KeyList<'_>,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let copy = self.usable_copy();
        let table = copy.as_ref().map(|copy| copy.table.read());
        let takes_misses = copy.as_ref().is_some_and(|copy| list.oldest_miss <= Some(copy.as_of));
        let (mut answered, mut left, mut doubtful) = (0, 0, 0);
        for entry in list.entries.iter_mut().filter(|entry| entry.answer.is_none()) {
            let answer = table.as_ref().and_then(|table| table.get(entry.key));
            doubtful += u64::from(answer.is_none() && table.is_some());
            entry.answer = answer.filter(|answer| takes_misses || !matches!(answer, Answer::Miss));
            match &entry.answer {
                // Only an array is made for its key. The table holds the other answers anyway.
                Some(answer) if self.live.lookup.hits.gives_array() => {
                    allowance.take(answer.size())?
                }
                _ => {}
            }
            *if entry.answer.is_some() { &mut answered } else { &mut left } += 1;
        }
        self.metrics.answered.inc_by(answered);
        self.metrics.asked.inc_by(left);
        if doubtful > answered.max(100) && self.doubts.allows("") {
            let message = "the copy leaves most keys to the server; if each has several documents, add a `sort` that no two tie on";
            tracing::warn!(lookup = self.live.lookup.name, "{message}");
        }
        Ok(())
    }

    fn usable_copy(&self) -> Option<Copy> {
        let copy = self.copy.lock().clone();
        copy.filter(|copy| self.config.max_age().is_none_or(|most| copy.as_of.elapsed() <= most))
    }

    /// Replaces the copy whole or not at all. Under `on_overflow: live` it may leave none.
    pub async fn load(&self) -> Result<(), Failure> {
        let (live, started) = (&*self.live, Instant::now());
        let plan = live.plan_after(live.catalog.mark()).await?;
        let table = match load::load(live, &plan, self.config).await? {
            Loaded::Whole(table) => *table,
            Loaded::TooLarge(failure) => return self.overflow(failure),
        };
        if !self.still_holds(&plan).await? {
            return Err(Failure::Passing("the indices changed while they were read".into()));
        }
        let (documents, bytes) = (table.documents(), table.size());
        self.metrics.note_copy(started.into_std(), bytes);
        // Freed at the end, after the lock is released.
        let old = self.copy.lock().replace(Copy { table: Arc::new(table.into()), as_of: started });
        let (lookup, before) = (&live.lookup.name, old.map(|old| old.table.read().documents()));
        if before != Some(documents) {
            let millis = started.elapsed().as_millis() as u64;
            tracing::info!(lookup, documents, bytes, millis, "preloaded");
        }
        if documents == 0 && before > Some(0) {
            tracing::warn!(
                lookup,
                "the refreshed copy is empty, so every key now misses; if the index is being rebuilt, fill a new one and then move an alias"
            );
        }
        Ok(())
    }

    /// Whether what was read until now came from the indices that the plan was made for.
    async fn still_holds(&self, plan: &Plan) -> Result<bool, Failure> {
        let latest = self.live.plan_after(self.live.catalog.mark()).await?;
        Ok(Arc::ptr_eq(&latest.indices, &plan.indices))
    }

    fn overflow(&self, failure: Failure) -> Result<(), Failure> {
        if self.config.on_overflow == OnOverflow::Fail {
            return Err(failure);
        }
        let (lookup, reason) = (&self.live.lookup.name, failure.to_string());
        tracing::warn!(
            lookup,
            reason,
            "the index is too large to copy, so keys are asked of the server"
        );
        self.drop_copy();
        Ok(())
    }

    fn drop_copy(&self) {
        let _old = self.copy.lock().take();
        self.metrics.note_no_copy();
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        let refresh = self.config.refresh();
        loop {
            let copy = self.copy.lock().clone();
            match (self.config.follow, copy) {
                (Some(interval), Some(Copy { table, .. })) => {
                    let follower = Follower::new(&table);
                    drop(table);
                    self.follow(follower, interval.0, refresh).await;
                    // So that a followed copy never exists twice.
                    self.drop_copy();
                }
                (_, copy) => {
                    drop(copy);
                    sleep(refresh.unwrap_or(config::Preload::REFRESH)).await;
                }
            }
            self.load_until_done(refresh.unwrap_or(Duration::MAX)).await;
        }
    }

    async fn load_until_done(&self, longest_pause: Duration) {
        let mut delays = backoff().map(|delay| longest_pause.min(delay * SLOWDOWN));
        while let Err(failure) = self.load().await {
            self.warn("the refresh failed", &failure);
            sleep(delays.next().unwrap_or(longest_pause)).await;
        }
    }

    /// Returns when the copy has to be loaded anew.
    async fn follow(&self, mut follower: Follower, interval: Duration, refresh: Option<Duration>) {
        let (loaded_at, warnings) = (Instant::now(), Throttle::default());
        let mut next = loaded_at + interval;
        while refresh.is_none_or(|refresh| loaded_at.elapsed() < refresh) {
            sleep_until(next).await;
            let started = Instant::now();
            next = started + interval;
            match self.catch_up(&mut follower, started).await {
                Ok(Progress::Current) => {}
                Ok(Progress::Partway) => next = started,
                Ok(Progress::Outdated) => return,
                // Such a failure may lie with what the copy has to catch up on.
                Err(Failure::Setup(_)) if self.usable_copy().is_none() => return,
                Err(failure) if warnings.allows("") => {
                    self.warn("following the index failed", &failure)
                }
                Err(_) => {}
            }
        }
    }

    async fn catch_up(
        &self,
        follower: &mut Follower,
        started: Instant,
    ) -> Result<Progress, Failure> {
        let polled = follower.poll(&self.live).await;
        if !self.still_holds(&follower.plan).await? {
            tracing::info!(
                lookup = self.live.lookup.name,
                "the indices have changed, so keys are asked of the server until they are loaded anew"
            );
            return Ok(Progress::Outdated);
        }
        let polled = polled?;
        let size = follower.size_after(&polled);
        if size > self.config.max_size.0 {
            self.overflow(load::too_large(&follower.plan, self.config.max_size, size))?;
            return Ok(Progress::Outdated);
        }
        let is_complete = polled.iter().all(|polled| polled.is_complete);
        let (stored, removed) = follower.apply(polled);
        self.metrics.stored.inc_by(stored as u64);
        self.metrics.removed.inc_by(removed as u64);
        if !is_complete {
            return Ok(Progress::Partway);
        }
        if let Some(copy) = &mut *self.copy.lock() {
            copy.as_of = started;
        }
        self.metrics.note_copy(started.into_std(), size);
        Ok(Progress::Current)
    }

    fn warn(&self, what: &str, failure: &Failure) {
        let (lookup, reason) = (&self.live.lookup.name, failure.to_string());
        let effect = match self.usable_copy() {
            Some(_) => "the old copy stays in use",
            None => "keys are asked of the server",
        };
        tracing::warn!(lookup, reason, "{what}, so {effect}");
    }
}

enum Progress {
    Current,
    /// More has changed than one poll takes.
    Partway,
    Outdated,
}
