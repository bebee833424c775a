//! A lookup's most missed keys, in fixed memory, by the method of Misra and Gries.

use foldhash::HashMap;
use parking_lot::Mutex;

/// A key with more than one in this many of all misses is sure to be held.
const CAPACITY: usize = 256;
const CHARACTERS_KEPT: usize = 200;
const SHOWN: usize = 10;

#[derive(Default)]
pub struct MissedKeys(Mutex<HashMap<String, u64>>);

#[derive(Debug, PartialEq, serde::Serialize)]
pub struct MissedKey {
    pub key: String,
    pub at_least: u64,
}

impl MissedKeys {
    pub fn add(&self, mut key: String, misses: u64) {
        if let Some((end, _)) = key.char_indices().nth(CHARACTERS_KEPT) {
            key = format!("{}…", &key[..end]);
        }
        let mut counts = self.0.lock();
        *counts.entry(key).or_default() += misses;
        if counts.len() > CAPACITY {
            let least = counts.values().copied().min().unwrap_or(0);
            counts.retain(|_, count| {
                *count -= least;
                *count > 0
            });
        }
    }

    pub fn most_missed(&self) -> Vec<MissedKey> {
        let entry =
            |(key, count): (&String, &u64)| MissedKey { key: key.clone(), at_least: *count };
        let mut keys: Vec<_> = self.0.lock().iter().map(entry).collect();
        keys.sort_unstable_by(|a, b| b.at_least.cmp(&a.at_least).then_with(|| a.key.cmp(&b.key)));
        keys.truncate(SHOWN);
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frequent_key_outlasts_a_flood_of_others_and_is_never_overcounted() {
        let keys = MissedKeys::default();
        for n in 0..100_000 {
            keys.add(if n % 50 == 0 { "frequent".into() } else { format!("{n:<300}") }, 1);
            assert!(keys.0.lock().len() <= CAPACITY);
        }
        let first = keys.most_missed().remove(0);
        assert_eq!(first.key, "frequent");
        assert!((1_600..=2_000).contains(&first.at_least), "{first:?}");
    }
}
