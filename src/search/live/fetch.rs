//! Makes attempts, in requests that the lookups share, until every key has an answer.

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;

use super::attempt::{Attempt, SearchTask};
use super::client::{MAX_SEARCHES_PER_REQUEST, SharedClient, TimedReply, request_result};
use super::pending::Fetch;
use crate::budget::Allowance;
use crate::http::backoff;
use crate::search::Halt;

/// Answers each pending key, and charges the answers to `allowance`.
pub async fn fetch(
    client: &SharedClient,
    fetches: &mut [Fetch<'_, '_>],
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let mut delays = backoff();
    while fetches.iter().any(|fetch| !fetch.pending.is_empty()) {
        let mut attempts = Vec::new();
        let mut tasks = Vec::new();
        for fetch in fetches.iter_mut().filter(|fetch| !fetch.pending.is_empty()) {
            if let Some(attempt) = Attempt::begin(fetch, attempts.len(), &mut tasks).await {
                attempts.push(attempt);
            }
        }
        send(client, pack(tasks), &mut attempts, allowance).await?;
        join_all(attempts.iter_mut().map(Attempt::isolate_failures)).await;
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
struct PackedRequest {
    tasks: Vec<SearchTask>,
    keys: usize,
    searches: usize,
}

/// The task with the lowest limit comes first in its request, and sets the limit for it.
fn pack(mut tasks: Vec<SearchTask>) -> Vec<PackedRequest> {
    tasks.sort_by_key(|task| task.max_keys_per_request);
    let mut requests: Vec<PackedRequest> = Vec::new();
    for task in tasks {
        debug_assert!(
            task.keys.len() <= task.max_keys_per_request,
            "a task fits in a request of its own"
        );
        let has_room = |request: &PackedRequest| {
            request.keys + task.keys.len() <= request.tasks[0].max_keys_per_request
                && request.searches + task.searches.len() <= MAX_SEARCHES_PER_REQUEST
        };
        if !requests.last().is_some_and(has_room) {
            requests.push(PackedRequest::default());
        }
        let request = requests.last_mut().expect("pushed just above");
        request.keys += task.keys.len();
        request.searches += task.searches.len();
        request.tasks.push(task);
    }
    requests
}

/// Each reply is turned into answers as it comes, and then freed.
async fn send(
    client: &SharedClient,
    requests: Vec<PackedRequest>,
    attempts: &mut [Attempt<'_, '_, '_>],
    allowance: &mut Allowance<'_>,
) -> Result<(), Halt> {
    let mut replies = FuturesUnordered::new();
    for request in requests {
        replies.push(async move {
            let searches: Vec<_> = request.tasks.iter().flat_map(|task| &task.searches).collect();
            let reply = client.multi_search(searches, request.keys).await;
            (request, reply)
        });
    }
    while let Some((request, TimedReply { reply, seconds })) = replies.next().await {
        let mut items = client.read_items(&reply, request.searches).map(Vec::into_iter);
        // How the request ended for each attempt that has a part in it.
        let mut results = vec![None; attempts.len()];
        for task in request.tasks {
            let attempt = &mut attempts[task.attempt];
            let result = &mut results[task.attempt];
            match &mut items {
                Ok(items) => {
                    let own = Vec::from_iter(items.by_ref().take(task.searches.len()));
                    *result = Some(request_result(Some(&own))).max(*result);
                    attempt.take_items(task, own, request.keys, allowance)?;
                }
                Err(failure) => {
                    *result = Some(request_result(None));
                    attempt.take_failure(task, failure.clone(), request.keys);
                }
            }
        }
        for (attempt, result) in attempts.iter().zip(results) {
            if let Some(result) = result {
                attempt.metrics().requests(result).inc();
                attempt.metrics().duration.observe(seconds);
            }
        }
    }
    Ok(())
}
