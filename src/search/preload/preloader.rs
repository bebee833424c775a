//! One lookup's copy of its index, and the task that keeps it fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep, sleep_until};

use super::follower::Follower;
use super::load::{self, Loaded};
use super::origin::Origin;
use super::table::Table;
use crate::budget::{Allowance, NoRoom};
use crate::config::{self, OnOverflow};
use crate::failure::Failure;
use crate::http::backoff;
use crate::rules::{Answer, Key};
use crate::search::KeyList;
use crate::search::failure::SearchFailure;
use crate::search::live::LiveLookup;
use crate::telemetry::{PreloadMetrics, Throttle};

/// A load is heavy, so its retries are so many times slower than those of a search.
const SLOWDOWN: u32 = 10;

pub struct Preload {
    live: Arc<LiveLookup>,
    config: config::Preload,
    metrics: PreloadMetrics,
    /// While there is none, keys are asked of the server.
    copy: Mutex<Option<Snapshot>>,
    /// Whether the last load gave no copy, and another would be of no use before `refresh` has passed.
    is_resting: AtomicBool,
    doubts: Throttle,
}

#[derive(Clone)]
struct Snapshot {
    origin: Arc<Origin>,
    table: Arc<RwLock<Table>>,
    /// It has all that was searchable then.
    as_of: Instant,
    max_age: Duration,
}

/// How a load ended, unless it failed.
enum LoadResult {
    Done,
    TooLarge(SearchFailure),
    IndicesChanged,
}

enum PollResult {
    Done,
    /// More has changed than one poll takes.
    Partway,
    TooLarge(SearchFailure),
    IndicesChanged,
}

impl Preload {
    pub fn new(live: Arc<LiveLookup>, config: config::Preload, metrics: PreloadMetrics) -> Self {
        Self {
            live,
            config,
            metrics,
            copy: Mutex::default(),
            is_resting: false.into(),
            doubts: Throttle::default(),
        }
    }

    /// Leaves the keys that memory cannot answer exactly, and all of them while the copy is too old.
    pub fn answer(
        &self,
        list: &mut KeyList<'_>,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let copy = self.usable_copy();
        let table = copy.as_ref().map(|copy| copy.table.read());
        let filter = copy.as_ref().and_then(|copy| copy.origin.filter.as_ref());
        let by_time = filter.map(|filter| &filter.by_time).filter(|by_time| !by_time.is_empty());
        let moment = by_time.map(|by_time| by_time.at(Timestamp::now()));
        let get = |key: Key<'_>| match &moment {
            None => table.as_ref()?.get(key),
            Some(moment) => {
                let moment = moment.as_ref()?;
                table.as_ref()?.get_among(key, |row| moment.admits(row))
            }
        };
        let takes_misses = copy.as_ref().is_some_and(|copy| list.oldest_miss <= Some(copy.as_of));
        let (mut answered, mut left, mut doubtful) = (0, 0, 0);
        for entry in list.entries.iter_mut().filter(|entry| entry.answer.is_none()) {
            let answer = get(entry.key);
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

    fn usable_copy(&self) -> Option<Snapshot> {
        self.copy.lock().clone().filter(|copy| copy.as_of.elapsed() <= copy.max_age)
    }

    /// The first load. It may leave no copy, and then [`Self::keep_fresh`] tries again.
    pub async fn load(&self) -> Result<(), SearchFailure> {
        match self.replace_copy().await? {
            LoadResult::Done => {}
            LoadResult::TooLarge(failure) if self.config.on_overflow == OnOverflow::Fail => {
                return Err(failure);
            }
            LoadResult::TooLarge(failure) => self.give_way(&failure),
            // An alias may roll over faster than a load, and the worker must not wait for that to end.
            LoadResult::IndicesChanged => self.warn("the load failed", &indices_changed()),
        }
        Ok(())
    }

    /// Replaces the copy whole or not at all.
    async fn replace_copy(&self) -> Result<LoadResult, SearchFailure> {
        let started = Instant::now();
        let origin = Origin::read(&self.live, self.config.follow.is_some()).await?;
        let loaded = load::load(&self.live, &origin, self.config.max_size).await;
        // Such a change may also be why the load failed.
        if !origin.still_holds(&self.live).await? {
            return Ok(LoadResult::IndicesChanged);
        }
        let table = match loaded? {
            Loaded::Whole(table) => *table,
            Loaded::TooLarge(failure) => return Ok(LoadResult::TooLarge(failure)),
        };
        let lookup = &self.live.lookup.name;
        let (documents, bytes) = (table.documents(), table.size());
        let before = self.copy.lock().as_ref().map(|old| old.table.read().documents());
        if documents == 0 && before > Some(0) {
            tracing::warn!(
                lookup,
                "the refreshed copy is empty, as if the index were being rebuilt, so keys are asked of the server until the next refresh"
            );
            self.drop_copy();
            self.is_resting.store(true, Relaxed);
            return Ok(LoadResult::Done);
        }
        self.metrics.note_copy(started.into_std(), bytes);
        let copy = Snapshot {
            origin: origin.into(),
            table: Arc::new(table.into()),
            as_of: started,
            max_age: self.max_age(started.elapsed()),
        };
        // Freed at the end, after the lock is released.
        let _old = self.copy.lock().replace(copy);
        if before != Some(documents) {
            let millis = started.elapsed().as_millis() as u64;
            tracing::info!(lookup, documents, bytes, millis, "preloaded");
        }
        Ok(LoadResult::Done)
    }

    /// A sound copy gets as old as `refresh` plus two loads, so the default outlasts a failed refresh.
    fn max_age(&self, load_time: Duration) -> Duration {
        let cycle = self.config.refresh().unwrap_or_default().saturating_add(load_time);
        self.config.max_age().unwrap_or(cycle.saturating_mul(3))
    }

    fn give_way(&self, too_large: &SearchFailure) {
        self.drop_copy();
        self.is_resting.store(true, Relaxed);
        self.warn("the index is too large to copy", too_large);
    }

    fn drop_copy(&self) {
        let _old = self.copy.lock().take();
        self.metrics.note_no_copy();
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        let pause = self.config.refresh().unwrap_or(config::Preload::REFRESH);
        loop {
            let copy = self.copy.lock().clone();
            match (self.config.follow, copy) {
                (Some(interval), Some(Snapshot { origin, table, .. })) => {
                    let loaded_at = Instant::now();
                    self.follow(Follower::new(origin, table), interval.0).await;
                    // So that a followed copy never exists twice.
                    self.drop_copy();
                    // A new load leaves out what has expired, and so may fit.
                    if self.is_resting.swap(false, Relaxed) {
                        sleep(pause.saturating_sub(loaded_at.elapsed())).await;
                    }
                }
                (None, Some(copy)) => {
                    drop(copy);
                    sleep(pause).await;
                }
                (_, None) if self.is_resting.swap(false, Relaxed) => sleep(pause).await,
                (_, None) => {}
            }
            self.load_until_done(pause).await;
        }
    }

    async fn load_until_done(&self, longest_pause: Duration) {
        for delay in backoff() {
            let failure = match self.replace_copy().await {
                Ok(LoadResult::Done) => return,
                Ok(LoadResult::TooLarge(failure)) => return self.give_way(&failure),
                Ok(LoadResult::IndicesChanged) => indices_changed(),
                Err(failure) => failure,
            };
            self.warn("the refresh failed", &failure);
            sleep(longest_pause.min(delay * SLOWDOWN)).await;
        }
    }

    /// Returns when the copy has to be loaded anew.
    async fn follow(&self, mut follower: Follower, interval: Duration) {
        let (loaded_at, warnings) = (Instant::now(), Throttle::default());
        let mut next = loaded_at + interval;
        while self.config.refresh().is_none_or(|refresh| loaded_at.elapsed() < refresh) {
            sleep_until(next).await;
            let started = Instant::now();
            next = started + interval;
            match self.catch_up(&mut follower, started).await {
                Ok(PollResult::Done) => {}
                Ok(PollResult::Partway) => next = started,
                Ok(PollResult::TooLarge(failure)) => return self.give_way(&failure),
                Ok(PollResult::IndicesChanged) => {
                    tracing::info!(
                        lookup = self.live.lookup.name,
                        "the indices have changed, so keys are asked of the server until they are loaded anew"
                    );
                    return;
                }
                // Such a failure may lie with what the copy has to catch up on.
                Err(SearchFailure::Cluster(Failure::NeedsFix(_)))
                    if self.usable_copy().is_none() =>
                {
                    return;
                }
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
    ) -> Result<PollResult, SearchFailure> {
        let findings = follower.poll(&self.live).await;
        if !follower.origin.still_holds(&self.live).await? {
            return Ok(PollResult::IndicesChanged);
        }
        let findings = findings?;
        let (is_complete, is_equal) = (findings.is_complete, findings.make_copy_equal());
        let repairs = findings.repairs();
        let applied = follower.apply(findings);
        self.metrics.stored.inc_by(applied.stored as u64);
        self.metrics.removed.inc_by(applied.removed as u64);
        if repairs > 0 {
            self.metrics.repairs.inc_by(repairs as u64);
            let lookup = &self.live.lookup.name;
            tracing::warn!(
                lookup,
                repairs,
                "the audit repaired documents that had changed without a write"
            );
        }
        let size = follower.size();
        if size > self.config.max_size.0 {
            let failure = load::too_large(&follower.origin.plan, self.config.max_size, size);
            return Ok(PollResult::TooLarge(failure));
        }
        if is_equal {
            if let Some(copy) = &mut *self.copy.lock() {
                copy.as_of = started;
            }
            self.metrics.note_copy(started.into_std(), size);
        }
        Ok(if is_complete { PollResult::Done } else { PollResult::Partway })
    }

    fn warn(&self, what: &str, failure: &SearchFailure) {
        let (lookup, reason) = (&self.live.lookup.name, failure.to_string());
        let effect = match self.usable_copy() {
            Some(_) => "the old copy stays in use until it is `max_age` old",
            None => "keys are asked of the server",
        };
        tracing::warn!(lookup, reason, "{what}, so {effect}");
    }
}

fn indices_changed() -> SearchFailure {
    SearchFailure::transient("the indices changed while they were read")
}
