//! Keys in, answers out. An answer is whole or it is not given: an error is never a miss.
//!
//! `connect` carries requests, `plan` builds searches from the mappings, `live` sends them until
//! each key has an answer, and `cache` and `preload` spare most of that. `offline` and `profile`
//! serve the tools.

mod cache;
mod connect;
mod failure;
mod live;
mod offline;
mod plan;
mod preload;
mod profile;
mod searcher;
mod spelling;

use futures_util::future::BoxFuture;
use tokio::time::Instant;

pub use connect::Cluster;
pub use live::Explanation;
pub use offline::{GivenAnswers, GivenDocument, GivenIndex, GivenIndices, Offline};
pub use profile::Profile;
pub use searcher::{Purpose, Searcher};
pub use spelling::fill_by_either_spelling;

use crate::budget::{Allowance, NoRoom};
use crate::failure::Failure;
use crate::rules::{Answer, Key, Lookup};

/// The seam between enriching and the cluster.
pub trait Answers: Send + Sync {
    /// Gives an answer to each entry that has none, for its key just as it is spelt, and charges it
    /// to `allowance`.
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        allowance: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>>;
}

/// Distinct keys of one lookup.
pub struct KeyList<'k> {
    pub lookup: &'k Lookup,
    pub entries: Vec<KeyEntry<'k>>,
    /// A cached miss that was asked for before this will not do.
    pub oldest_miss: Option<Instant>,
}

pub struct KeyEntry<'k> {
    pub key: Key<'k>,
    pub answer: Option<Answer>,
}

impl<'k> KeyList<'k> {
    pub fn new(lookup: &'k Lookup, keys: impl Iterator<Item = Key<'k>>) -> Self {
        let entries = keys.map(|key| KeyEntry { key, answer: None }).collect();
        Self { lookup, entries, oldest_miss: None }
    }

    fn unanswered(&self) -> Vec<usize> {
        let mut positions = Vec::from_iter(0..self.entries.len());
        positions.retain(|position| self.entries[*position].answer.is_none());
        positions
    }

    /// To be called once it is filled.
    pub fn into_answers(self) -> Vec<Answer> {
        self.entries.into_iter().map(|entry| entry.answer.expect("the list was filled")).collect()
    }
}

/// Why some keys were left without an answer.
#[derive(Debug)]
pub enum Halt {
    NoRoom(NoRoom),
    /// No record is at fault, and it is not to be waited out.
    Failed(Failure),
}

impl From<NoRoom> for Halt {
    fn from(no_room: NoRoom) -> Self {
        Self::NoRoom(no_room)
    }
}
