//! Makes attempts, in requests that the lookups share, until every key has an answer.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::attempt::{Attempt, Task};
use super::client::{Client, MAX_SEARCHES_PER_REQUEST};
use super::lookup::LiveLookup;
use super::reply::Item;
use crate::budget::Allowance;
use crate::http::backoff;
use crate::rules::{Answer, Key};
use crate::search::Halt;
use crate::search::plan::query::Adjustments;

/// A key that others crowd out of this many pages is asked alone.
const FOLD_TRIES: u8 = 3;
const MAX_BYTES_PER_REQUEST: usize = 4 << 20;

/// One lookup's keys on their way to their answers.
pub struct Fetch<'k> {
    pub(super) live: Arc<LiveLookup>,
    pub(super) pending: Vec<Pending<'k>>,
    pub fetched: Vec<Fetched>,
}

pub struct Fetched {
    /// As given to [`Fetch::add`].
    pub number: usize,
    pub answer: Answer,
    pub asked_at: Instant,
}

/// A key without an answer, and what its failures have shown.
pub(super) struct Pending<'k> {
    pub key: Key<'k>,
    pub number: usize,
    pub folds_left: u8,
    /// The most keys that a request with this one may hold.
    pub company: usize,
    /// How often in a row it has failed alone while the probe passed.
    pub strikes: u8,
    /// Whether the server refuses its search only when that finds documents, and so not for its value.
    pub fails_on_documents: bool,
    pub adjustments: Adjustments,
}

impl<'k> Pending<'k> {
    pub fn new(key: Key<'k>, number: usize) -> Self {
        Self {
            key,
            number,
            folds_left: FOLD_TRIES,
            company: usize::MAX,
            strikes: 0,
            fails_on_documents: false,
            adjustments: Adjustments::default(),
        }
    }
}

impl<'k> Fetch<'k> {
    pub fn new(live: Arc<LiveLookup>) -> Self {
        Self { live, pending: Vec::new(), fetched: Vec::new() }
    }

    pub fn add(&mut self, key: Key<'k>, number: usize) {
        let mut pending = Pending::new(key, number);
        if self.live.loners.contains_key(key.bytes()) {
            pending.company = 1;
        }
        self.pending.push(pending);
    }
}

/// Fills each [`Fetch::fetched`], and charges the answers to `allowance`.
pub async fn fetch(
    client: &Client,
    fetches: &mut [Fetch<'_>],
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let mut delays = backoff();
    while fetches.iter().any(|fetch| !fetch.pending.is_empty()) {
        let (mut attempts, mut tasks) = (Vec::new(), Vec::new());
        for fetch in fetches.iter_mut().filter(|fetch| !fetch.pending.is_empty()) {
            if let Some(attempt) = Attempt::begin(fetch, attempts.len(), &mut tasks).await {
                attempts.push(attempt);
            }
        }
        send(client, pack(tasks, client), &mut attempts, allowance).await?;
        join_all(attempts.iter_mut().map(Attempt::place_blame)).await;
        // All are marked before any reads, so that lookups of one index share the reading.
        let marks: Vec<_> = attempts.iter().map(Attempt::mark).collect();
        join_all(attempts.iter_mut().zip(marks).map(|(attempt, mark)| attempt.confirm(mark))).await;

        let mut needs_pause = attempts.is_empty();
        for attempt in attempts {
            needs_pause |= attempt.finish(allowance)?;
        }
        if needs_pause && fetches.iter().any(|fetch| !fetch.pending.is_empty()) {
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }
    Ok(())
}

/// Tasks that travel together.
#[derive(Default)]
struct Load {
    tasks: Vec<Task>,
    keys: usize,
    searches: usize,
    bytes: usize,
    /// The share of a full reply that its tasks are expected to bring.
    fill: f64,
}

fn pack(mut tasks: Vec<Task>, client: &Client) -> Vec<Load> {
    tasks.sort_by_key(|task| task.company);
    let mut loads: Vec<Load> = Vec::new();
    for task in tasks {
        let bytes: usize = task.searches.iter().map(|search| search.size()).sum();
        let has_room = |load: &Load| {
            load.keys + task.keys.len() <= load.tasks[0].company.min(client.max_keys_per_request())
                && load.searches + task.searches.len() <= MAX_SEARCHES_PER_REQUEST
                && load.bytes + bytes <= MAX_BYTES_PER_REQUEST
                && load.fill + task.fill <= 1.0 + f64::EPSILON.sqrt()
        };
        if !loads.last().is_some_and(has_room) {
            loads.push(Load::default());
        }
        let load = loads.last_mut().expect("pushed just above");
        load.keys += task.keys.len();
        load.searches += task.searches.len();
        load.bytes += bytes;
        load.fill += task.fill;
        load.tasks.push(task);
    }
    loads
}

/// Each reply is turned into answers as it comes, and then freed.
async fn send(
    client: &Client,
    loads: Vec<Load>,
    attempts: &mut [Attempt<'_, '_>],
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let mut replies = FuturesUnordered::new();
    for load in loads {
        replies.push(async move {
            let searches: Vec<_> = load.tasks.iter().flat_map(|task| &task.searches).collect();
            let reply = client.multi_search(searches, load.keys).await;
            (load, reply)
        });
    }
    while let Some((load, reply)) = replies.next().await {
        let mut items = client.read_items(&reply, load.searches).map(Vec::into_iter);
        for task in load.tasks {
            let attempt = &mut attempts[task.attempt];
            match &mut items {
                Ok(items) => {
                    let own: Vec<Item<'_>> = items.by_ref().take(task.searches.len()).collect();
                    attempt.take_items(task, own, load.keys, allowance)?;
                }
                Err(failure) => attempt.take_failure(task, failure.clone(), load.keys),
            }
        }
    }
    Ok(())
}
