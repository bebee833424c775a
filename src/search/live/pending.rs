//! One lookup's keys on their way to their answers.

use std::sync::Arc;

use tokio::time::Instant;

use super::lookup::LiveLookup;
use crate::rules::{Answer, Key};
use crate::search::KeyList;
use crate::search::cache::AnswerCache;
use crate::search::plan::query::Adjustments;

/// A key that others push out of this many pages is asked alone.
pub(super) const FOLD_TRIES: u8 = 3;

pub struct Fetch<'l, 'k> {
    pub(super) live: Arc<LiveLookup>,
    cache: Option<&'l AnswerCache>,
    pub list: &'l mut KeyList<'k>,
    pub(super) pending: Vec<Pending<'k>>,
}

/// A key that is being asked for, and what its failures have shown.
pub(super) struct Pending<'k> {
    pub key: Key<'k>,
    /// Its position in the list.
    pub number: usize,
    /// What the attempt under way has found. It does not count until the plan is confirmed.
    pub answer: Option<Answer>,
    pub folds_left: u8,
    /// The most keys that a request with this one may hold.
    pub max_keys_per_request: usize,
    /// How often in a row it has failed alone while the probe passed.
    pub failures_alone: u8,
    /// Whether the server refuses its search only when that finds documents, and so not for its value.
    pub fails_on_documents: bool,
    pub adjustments: Adjustments,
}

impl<'k> Pending<'k> {
    pub fn new(key: Key<'k>, number: usize) -> Self {
        Self {
            key,
            number,
            answer: None,
            folds_left: FOLD_TRIES,
            max_keys_per_request: usize::MAX,
            failures_alone: 0,
            fails_on_documents: false,
            adjustments: Adjustments::default(),
        }
    }
}

impl<'l, 'k> Fetch<'l, 'k> {
    pub fn new(
        live: Arc<LiveLookup>,
        cache: Option<&'l AnswerCache>,
        list: &'l mut KeyList<'k>,
    ) -> Self {
        Self { live, cache, list, pending: Vec::new() }
    }

    pub fn add(&mut self, number: usize) {
        let mut pending = Pending::new(self.list.entries[number].key, number);
        if self.live.isolated_keys.contains_key(pending.key.bytes()) {
            pending.max_keys_per_request = 1;
        }
        self.pending.push(pending);
    }

    /// Moves the answers that were held back to the list, and to the cache.
    pub(super) fn deliver(&mut self, asked_at: Instant) {
        for pending in self.pending.extract_if(.., |key| key.answer.is_some()) {
            if let (Some(cache), Some(answer)) = (self.cache, &pending.answer) {
                cache.put(pending.key, answer, asked_at);
            }
            self.list.entries[pending.number].answer = pending.answer;
        }
    }
}
