//! One lookup's recent answers, and the keys that are being asked for right now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::config;
use crate::rules::Answer;

/// An entry's cost beyond its key and answer: its slot, the index over it, and the allocator's share.
const ENTRY_OVERHEAD: usize = 192;

pub struct Cache {
    entries: quick_cache::sync::Cache<Arc<str>, Entry, Bytes>,
    claims: Mutex<foldhash::HashMap<Arc<str>, Landing>>,
    hit_lifetime: Duration,
    miss_lifetime: Duration,
}

#[derive(Clone)]
struct Entry {
    answer: Arc<Answer>,
    asked_at: Instant,
    expires: Instant,
}

#[derive(Clone)]
struct Bytes;

impl quick_cache::Weighter<Arc<str>, Entry> for Bytes {
    fn weight(&self, key: &Arc<str>, entry: &Entry) -> u64 {
        (ENTRY_OVERHEAD + key.len() + entry.answer.size()) as u64
    }
}

impl Cache {
    pub fn new(config: &config::Cache) -> Self {
        let bytes = config.max_size.0;
        Self {
            entries: quick_cache::sync::Cache::with_weighter(
                bytes / (2 * ENTRY_OVERHEAD),
                bytes as u64,
                Bytes,
            ),
            claims: Mutex::default(),
            hit_lifetime: config.ttl.0,
            miss_lifetime: config.miss_ttl.unwrap_or(config.ttl).0,
        }
    }

    pub fn get(&self, key: &str, now: Instant) -> Option<Arc<Answer>> {
        self.entries.get(key).filter(|entry| now < entry.expires).map(|entry| entry.answer)
    }

    /// Age counts from `asked_at`, so a slow reply is not used for longer than a quick one.
    pub fn put(&self, key: &str, answer: &Arc<Answer>, asked_at: Instant) {
        let lifetime = match **answer {
            Answer::Hit(_) => self.hit_lifetime,
            Answer::Miss => self.miss_lifetime,
            Answer::Error(_) => Duration::ZERO,
        };
        // A slow miss must not undo the hit that a later request has brought.
        if self.entries.peek(key).is_some_and(|known| known.asked_at > asked_at) {
            return;
        }
        if lifetime.is_zero() {
            self.entries.remove(key);
        } else {
            self.entries.insert(
                key.into(),
                Entry { answer: answer.clone(), asked_at, expires: asked_at + lifetime },
            );
        }
    }
}

/// Tells when a [`Flight`] is over, however it ended.
#[derive(Clone)]
pub struct Landing(Arc<Semaphore>);

impl Landing {
    pub async fn wait(&self) {
        // There are no permits: this returns when the semaphore is closed.
        let _ = self.0.acquire().await;
    }
}

/// The keys that one batch is asking for. Other batches wait for it, then look in the cache again.
pub struct Flight<'c> {
    claimed: Vec<(&'c Cache, Arc<str>)>,
    landing: Landing,
}

pub enum Claim {
    Granted,
    Answered(Arc<Answer>),
    Taken(Landing),
}

impl<'c> Flight<'c> {
    pub fn new() -> Self {
        Self { claimed: Vec::new(), landing: Landing(Arc::new(Semaphore::new(0))) }
    }

    pub fn claim(&mut self, cache: &'c Cache, key: &str, now: Instant) -> Claim {
        let mut claims = cache.claims.lock();
        if let Some(landing) = claims.get(key) {
            return Claim::Taken(landing.clone());
        }
        // Under the lock, since a flight may have landed a moment ago.
        if let Some(answer) = cache.get(key, now) {
            return Claim::Answered(answer);
        }
        let key: Arc<str> = key.into();
        claims.insert(key.clone(), self.landing.clone());
        self.claimed.push((cache, key));
        Claim::Granted
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        for (cache, key) in &self.claimed {
            cache.claims.lock().remove(key);
        }
        self.landing.0.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Period, Size};
    use crate::record::Kind;

    fn cache() -> Cache {
        Cache::new(&config::Cache {
            ttl: Period::millis(1000),
            miss_ttl: Some(Period::millis(100)),
            max_size: Size::mib(1),
        })
    }

    #[test]
    fn hits_and_misses_age_from_their_request_and_errors_are_not_kept() {
        let (cache, asked_at) = (cache(), Instant::now());
        cache.put("hit", &Arc::new(Answer::Hit([].into())), asked_at);
        cache.put("miss", &Arc::new(Answer::Miss), asked_at);
        cache.put("error", &Arc::new(Kind::Unavailable.because("").into()), asked_at);
        let known_after = |millis| {
            ["hit", "miss", "error"]
                .map(|key| cache.get(key, asked_at + Duration::from_millis(millis)).is_some())
        };
        assert_eq!(known_after(99), [true, true, false]);
        assert_eq!(known_after(100), [true, false, false]);
        assert_eq!(known_after(1000), [false, false, false]);
    }

    #[test]
    fn an_older_answer_does_not_replace_a_newer_one() {
        let (cache, earlier) = (cache(), Instant::now());
        cache.put("k", &Arc::new(Answer::Hit([].into())), earlier + Duration::from_millis(1));
        cache.put("k", &Arc::new(Answer::Miss), earlier);
        assert_ne!(*cache.get("k", earlier).unwrap(), Answer::Miss);
    }

    #[test]
    fn long_keys_that_miss_count_against_the_size() {
        let (cache, miss) = (cache(), Arc::new(Answer::Miss));
        (0..10_000).for_each(|n| cache.put(&format!("{n:01000}"), &miss, Instant::now()));
        assert!((100..1048).contains(&cache.entries.len()), "{}", cache.entries.len());
    }

    #[test]
    fn an_abandoned_flight_releases_its_keys() {
        let (cache, now) = (cache(), Instant::now());
        let (mut first, mut second) = (Flight::new(), Flight::new());
        assert!(matches!(first.claim(&cache, "k", now), Claim::Granted));
        let Claim::Taken(landing) = second.claim(&cache, "k", now) else { panic!("claimed twice") };
        drop(first);
        assert!(landing.0.is_closed());
        assert!(matches!(second.claim(&cache, "k", now), Claim::Granted));
    }
}
