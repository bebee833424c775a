//! One lookup's copy of its index, and the task that keeps it fresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use tokio::time::{Instant, sleep, sleep_until};

use super::follower::{Follower, Freshness};
use super::load::{self, Interruption};
use super::origin::CopyOrigin;
use super::table::Table;
use crate::budget::{Allowance, NoRoom};
use crate::config::{self, OnOverflow};
use crate::failure::Failure;
use crate::http::backoff;
use crate::rules::Answer;
use crate::search::KeyList;
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::LiveLookup;
use crate::telemetry::{PreloadMetrics, Throttle};

/// A load is heavy, so its retries are so many times slower than those of a search.
const SLOWDOWN: u32 = 10;
/// Answers are made before they are charged, so this bounds the memory that the budget does not know of.
const KEYS_AT_ONCE: usize = 256;
const INDICES_CHANGED: &str = "the indices changed while they were read";

pub struct Preloader {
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
    origin: Arc<CopyOrigin>,
    table: Arc<RwLock<Table>>,
    /// It has all that was searchable then.
    as_of: Instant,
    max_age: Duration,
}

impl Preloader {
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
        let Some(copy) = self.usable_copy() else {
            self.metrics.asked.inc_by(list.unanswered().len() as u64);
            return Ok(());
        };
        let table = copy.table.read();
        let filter = copy.origin.filter.as_ref().filter(|filter| filter.uses_now());
        let moment = filter.map(|filter| filter.at(Timestamp::now()));
        let takes_misses = list.oldest_miss <= Some(copy.as_of);
        let mut answered = 0;
        let mut left = 0;
        let mut doubtful = 0;
        for positions in list.unanswered().chunks(KEYS_AT_ONCE) {
            if moment.is_none() {
                let (first, last) = (positions[0], positions[positions.len() - 1]);
                table.answer_plain_keys(&mut list.entries[first..=last]);
            }
            for &position in positions {
                let entry = &mut list.entries[position];
                let answer = entry.answer.take().or_else(|| match &moment {
                    None => table.get(entry.key),
                    Some(Some(moment)) => table.get_among(entry.key, |row| moment.admits(row)),
                    Some(None) => None,
                });
                doubtful += u64::from(answer.is_none());
                entry.answer = answer.filter(|answer| takes_misses || !answer.is_miss());
                allowance.take(entry.answer.as_ref().map_or(0, Answer::size))?;
                *if entry.answer.is_some() { &mut answered } else { &mut left } += 1;
            }
        }
        self.metrics.answered.inc_by(answered);
        self.metrics.asked.inc_by(left);
        if doubtful > answered.max(100) && self.doubts.allows("") {
            let message = "the preloaded index leaves most lookup keys to the search cluster; if each key has several documents, add a `sort` on which no two of them tie";
            tracing::warn!(lookup = self.live.lookup.name, "{message}");
        }
        Ok(())
    }

    fn usable_copy(&self) -> Option<Snapshot> {
        self.copy.lock().clone().filter(|copy| copy.as_of.elapsed() <= copy.max_age)
    }

    /// The first load. It may leave no copy, and then [`Self::keep_fresh`] tries again.
    pub async fn load(&self) -> SearchResult<()> {
        match self.replace_copy().await {
            Ok(()) => {}
            Err(Interruption::TooLarge(failure)) if self.config.on_overflow != OnOverflow::Fail => {
                self.give_way(&failure)
            }
            Err(Interruption::TooLarge(failure) | Interruption::Failed(failure)) => {
                return Err(failure);
            }
            // An alias may roll over faster than a load, and the worker must not wait for that to end.
            Err(Interruption::IndicesChanged) => self.warn("the load failed", INDICES_CHANGED),
        }
        Ok(())
    }

    /// Replaces the copy whole or not at all.
    async fn replace_copy(&self) -> Result<(), Interruption> {
        let started = Instant::now();
        let origin = CopyOrigin::read(&self.live, self.config.follow.is_some()).await?;
        let loaded = load::load(&self.live, &origin, self.config.max_size).await;
        // Such a change may also be why the load failed.
        if !origin.still_holds(&self.live).await? {
            return Err(Interruption::IndicesChanged);
        }
        let table = loaded?;
        let lookup = &self.live.lookup.name;
        let documents = table.documents();
        let bytes = table.size();
        let before = self.copy.lock().as_ref().map(|old| old.table.read().documents());
        if documents == 0 && before > Some(0) {
            tracing::warn!(
                lookup,
                "the refresh found no documents, as if the index were being rebuilt, so lookups go to the search cluster until the next refresh"
            );
            self.drop_copy();
            self.is_resting.store(true, Relaxed);
            return Ok(());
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
        Ok(())
    }

    /// A sound copy gets as old as `refresh` plus two loads, so the default outlasts a failed refresh.
    fn max_age(&self, load_time: Duration) -> Duration {
        let cycle = self.config.refresh().unwrap_or_default().saturating_add(load_time);
        self.config.max_age().unwrap_or(cycle.saturating_mul(3))
    }

    fn give_way(&self, too_large: &SearchFailure) {
        self.drop_copy();
        self.is_resting.store(true, Relaxed);
        self.warn("the index is too large to preload", too_large);
    }

    fn drop_copy(&self) {
        let _old = self.copy.lock().take();
        self.metrics.bytes.set(0);
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        let pause = self.config.refresh().unwrap_or(config::Preload::REFRESH);
        loop {
            let copy = self.copy.lock().clone();
            match (self.config.follow, copy) {
                (Some(interval), Some(copy)) => {
                    let loaded_at = Instant::now();
                    self.follow(copy, interval.0).await;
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
                Ok(()) => return,
                Err(Interruption::TooLarge(failure)) => return self.give_way(&failure),
                Err(Interruption::IndicesChanged) => INDICES_CHANGED.to_owned(),
                Err(Interruption::Failed(failure)) => failure.to_string(),
            };
            self.warn("the refresh failed", &failure);
            sleep(longest_pause.min(delay * SLOWDOWN)).await;
        }
    }

    /// Returns when the copy has to be loaded anew.
    async fn follow(&self, copy: Snapshot, interval: Duration) {
        let mut follower = Follower::new(copy.origin.clone(), copy.table.clone());
        let loaded_at = Instant::now();
        let warnings = Throttle::default();
        let mut next = loaded_at + interval;
        while self.config.refresh().is_none_or(|refresh| loaded_at.elapsed() < refresh) {
            sleep_until(next).await;
            let started = Instant::now();
            next = started + interval;
            match follower.catch_up(&self.live, &self.metrics).await {
                Ok(freshness) => {
                    let size = copy.table.read().size();
                    let max_size = self.config.max_size;
                    if size > max_size.0 {
                        return self.give_way(&load::too_large(&copy.origin.plan, max_size, size));
                    }
                    match freshness {
                        Freshness::Equal => self.note_equal(started, size),
                        Freshness::Unproven => {}
                        Freshness::Partway => next = started,
                    }
                }
                Err(Interruption::IndicesChanged) => {
                    tracing::info!(
                        lookup = self.live.lookup.name,
                        "the indices have changed, so lookups go to the search cluster until the indices are loaded again"
                    );
                    return;
                }
                Err(Interruption::Failed(failure) | Interruption::TooLarge(failure)) => {
                    // Such a failure may lie with what the copy has to catch up on.
                    let needs_fix = matches!(failure, SearchFailure::Cluster(Failure::NeedsFix(_)));
                    if needs_fix && self.usable_copy().is_none() {
                        return;
                    }
                    if warnings.allows("") {
                        self.warn("following the index failed", failure);
                    }
                }
            }
        }
    }

    fn note_equal(&self, as_of: Instant, size: usize) {
        if let Some(copy) = &mut *self.copy.lock() {
            copy.as_of = as_of;
        }
        self.metrics.note_copy(as_of.into_std(), size);
    }

    fn warn(&self, what: &str, reason: impl ToString) {
        let effect = match self.usable_copy() {
            Some(_) => "the preloaded index stays in use until it is `max_age` old",
            None => "lookups go to the search cluster",
        };
        tracing::warn!(
            lookup = self.live.lookup.name,
            reason = reason.to_string(),
            "{what}, so {effect}"
        );
    }
}
