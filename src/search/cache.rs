//! One lookup's recent answers, and the keys that are being asked for right now.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::KeyList;
use crate::budget::{Allowance, NoRoom};
use crate::config;
use crate::rules::{Answer, Key, KeyBuf};
use crate::telemetry::CacheMetrics;

/// An entry's cost beyond its key and answer: its slot, the index over it, and the allocator's share.
const ENTRY_OVERHEAD: usize = 136 + size_of::<CachedAnswer>();

pub struct AnswerCache {
    entries: quick_cache::sync::Cache<KeyBuf, CachedAnswer, WeightInBytes>,
    /// Each channel closes when its key's claim is released.
    claimed: Mutex<foldhash::HashMap<KeyBuf, watch::Receiver<()>>>,
    hit_lifetime: Duration,
    miss_lifetime: Duration,
    metrics: CacheMetrics,
}

#[derive(Clone)]
struct CachedAnswer {
    answer: Answer,
    asked_at: Instant,
    expires: Instant,
}

#[derive(Clone)]
struct WeightInBytes;

impl quick_cache::Weighter<KeyBuf, CachedAnswer> for WeightInBytes {
    fn weight(&self, key: &KeyBuf, entry: &CachedAnswer) -> u64 {
        (ENTRY_OVERHEAD + key.as_key().bytes().len() + entry.answer.size()) as u64
    }
}

impl AnswerCache {
    pub fn new(config: &config::Cache, metrics: CacheMetrics) -> Self {
        let bytes = config.max_size.0;
        let items = bytes / (2 * ENTRY_OVERHEAD);
        Self {
            entries: quick_cache::sync::Cache::with_weighter(items, bytes as u64, WeightInBytes),
            claimed: Mutex::default(),
            hit_lifetime: config.ttl.0,
            miss_lifetime: config.miss_ttl.unwrap_or(config.ttl).0,
            metrics,
        }
    }

    /// Fills in the answers that it has.
    pub fn answer(
        &self,
        list: &mut KeyList<'_>,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let now = Instant::now();
        let mut asked = 0;
        let mut hits = 0;
        for entry in list.entries.iter_mut().filter(|entry| entry.answer.is_none()) {
            asked += 1;
            entry.answer = self.get(entry.key, now, list.oldest_miss);
            if let Some(answer) = &entry.answer {
                allowance.take(answer.size())?;
                hits += 1;
            }
        }
        self.metrics.hits.inc_by(hits);
        self.metrics.misses.inc_by(asked - hits);
        Ok(())
    }

    /// A miss that was asked for before `oldest_miss` is not given.
    fn get(&self, key: Key<'_>, now: Instant, oldest_miss: Option<Instant>) -> Option<Answer> {
        let entry = self.entries.get(key.bytes()).filter(|entry| now < entry.expires)?;
        let is_too_old = entry.answer.is_miss() && Some(entry.asked_at) < oldest_miss;
        (!is_too_old).then_some(entry.answer)
    }

    /// Age counts from `asked_at`, so a slow reply is not used for longer than a quick one.
    pub fn put(&self, key: Key<'_>, answer: &Answer, asked_at: Instant) {
        let lifetime = match answer {
            Answer::Hit(_) => self.hit_lifetime,
            Answer::Miss(_) => self.miss_lifetime,
            Answer::Error(_) => Duration::ZERO,
        };
        // A slow miss must not undo the hit that a later request has brought.
        if self.entries.peek(key.bytes()).is_some_and(|known| known.asked_at > asked_at) {
            return;
        }
        if lifetime.is_zero() {
            self.entries.remove(key.bytes());
        } else {
            let entry =
                CachedAnswer { answer: answer.clone(), asked_at, expires: asked_at + lifetime };
            self.entries.insert(key.into(), entry);
        }
    }
}

/// The keys that one batch is asking for. Others wait until this is dropped, then look again.
pub struct Claims<'c, 'k> {
    keys: Vec<(&'c AnswerCache, Key<'k>)>,
    release: watch::Sender<()>,
}

pub enum Claim {
    Granted,
    Answered(Answer),
    /// The channel closes when the batch that has the key is done with it.
    Taken(watch::Receiver<()>),
}

impl<'c, 'k> Claims<'c, 'k> {
    pub fn new() -> Self {
        Self { keys: Vec::new(), release: watch::Sender::new(()) }
    }

    pub fn claim(
        &mut self,
        cache: &'c AnswerCache,
        key: Key<'k>,
        now: Instant,
        oldest_miss: Option<Instant>,
    ) -> Claim {
        let mut claimed = cache.claimed.lock();
        if let Some(release) = claimed.get(key.bytes()) {
            return Claim::Taken(release.clone());
        }
        // Under the lock, since a claim may have been released a moment ago.
        if let Some(answer) = cache.get(key, now, oldest_miss) {
            return Claim::Answered(answer);
        }
        claimed.insert(key.into(), self.release.subscribe());
        self.keys.push((cache, key));
        Claim::Granted
    }
}

impl Drop for Claims<'_, '_> {
    fn drop(&mut self) {
        for (cache, key) in &self.keys {
            cache.claimed.lock().remove(key.bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Period, Size};
    use crate::record::Kind;
    use crate::rules::{Copied, Part};

    fn cache() -> AnswerCache {
        let (ttl, miss_ttl) = (Period::millis(1000), Some(Period::millis(100)));
        let metrics = crate::telemetry::Metrics::new().unwrap().cache("a");
        AnswerCache::new(&config::Cache { ttl, miss_ttl, max_size: Size::mib(1) }, metrics)
    }

    fn key(text: &str) -> KeyBuf {
        KeyBuf::from_iter([Part::Text(text)])
    }

    #[test]
    fn hits_and_misses_age_from_their_request_and_errors_are_not_kept() {
        let (cache, asked_at) = (cache(), Instant::now());
        let keys = ["hit", "miss", "error"].map(key);
        let answers = [
            Answer::Hit(Copied::default()),
            Answer::Miss(None),
            Kind::Unavailable.because("").into(),
        ];
        for (key, answer) in keys.iter().zip(&answers) {
            cache.put(key.as_key(), answer, asked_at);
        }
        let known_after = |millis, oldest_miss| {
            let now = asked_at + Duration::from_millis(millis);
            keys.each_ref().map(|key| cache.get(key.as_key(), now, oldest_miss).is_some())
        };
        assert_eq!(known_after(99, None), [true, true, false]);
        assert_eq!(
            known_after(99, Some(asked_at + Duration::from_millis(1))),
            [true, false, false]
        );
        assert_eq!(known_after(100, None), [true, false, false]);
        assert_eq!(known_after(1000, None), [false, false, false]);
    }

    #[test]
    fn an_older_answer_does_not_replace_a_newer_one() {
        let (cache, key, earlier) = (cache(), key("k"), Instant::now());
        cache.put(
            key.as_key(),
            &Answer::Hit(Copied::default()),
            earlier + Duration::from_millis(1),
        );
        cache.put(key.as_key(), &Answer::Miss(None), earlier);
        assert!(!cache.get(key.as_key(), earlier, None).unwrap().is_miss());
    }

    #[test]
    fn long_keys_that_miss_count_against_the_size() {
        let cache = cache();
        for n in 0..10_000 {
            cache.put(key(&format!("{n:01000}")).as_key(), &Answer::Miss(None), Instant::now());
        }
        assert!((100..1048).contains(&cache.entries.len()), "{}", cache.entries.len());
    }

    #[test]
    fn abandoned_claims_release_their_keys() {
        let (cache, key, now) = (cache(), key("k"), Instant::now());
        let (mut first, mut second) = (Claims::new(), Claims::new());
        assert!(matches!(first.claim(&cache, key.as_key(), now, None), Claim::Granted));
        let Claim::Taken(release) = second.claim(&cache, key.as_key(), now, None) else {
            panic!("claimed twice")
        };
        drop(first);
        assert!(release.has_changed().is_err());
        assert!(matches!(second.claim(&cache, key.as_key(), now, None), Claim::Granted));
    }
}
