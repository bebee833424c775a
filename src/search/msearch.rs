//! Sends searches as `_msearch` requests, several at a time, and gives each its own verdict.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use elasticsearch::http::{Method, StatusCode};
use futures_util::future::join_all;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::cluster::{Cluster, Reply};
use super::failure::{Failure, ServerError};
use super::page::{SearchReply, Verdict};
use crate::config;
use crate::telemetry::{Metrics, RequestResult};

/// The server runs a request's items a few at a time, so more would only add to its latency.
const MAX_ITEMS_PER_REQUEST: usize = 250;
const MAX_BYTES_PER_REQUEST: usize = 4 << 20;

/// One item: its header line and its body line.
pub struct Search {
    lines: String,
    /// How many of the records' keys it asks for.
    keys: usize,
}

impl Search {
    pub fn new(index: &str, body: &Value) -> Self {
        // Without these two, a missing index or a lost shard would read as no hits.
        let header = json!({"index": index, "allow_no_indices": false, "allow_partial_search_results": false});
        Self { lines: format!("{header}\n{body}\n"), keys: 0 }
    }

    pub fn for_keys(self, keys: usize) -> Self {
        Self { keys, ..self }
    }
}

pub struct MultiSearch {
    pub cluster: Cluster,
    permits: Semaphore,
    ceiling: Option<Ceiling>,
    metrics: Arc<Metrics>,
}

/// `max_lookups_per_second`.
struct Ceiling {
    limiter: DefaultDirectRateLimiter,
    /// A tenth of a second's worth, so that the load is even.
    burst: NonZeroU32,
}

impl Ceiling {
    fn new(per_second: usize) -> Option<Self> {
        let per_second = NonZeroU32::new(per_second.try_into().ok()?)?;
        let burst = NonZeroU32::new(per_second.get().div_ceil(10))?;
        Some(Self {
            limiter: RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst)),
            burst,
        })
    }
}

impl MultiSearch {
    pub fn new(cluster: Cluster, config: &config::Elasticsearch, metrics: Arc<Metrics>) -> Self {
        let ceiling = config.max_lookups_per_second.and_then(|count| Ceiling::new(count.0));
        Self { cluster, permits: Semaphore::new(config.concurrency.0), ceiling, metrics }
    }

    pub fn max_keys_per_request(&self) -> usize {
        self.ceiling.as_ref().map_or(usize::MAX, |ceiling| ceiling.burst.get() as usize)
    }

    /// One verdict for each search, in order.
    pub async fn send(&self, searches: &[Search]) -> Vec<Verdict> {
        let mut requests = Vec::new();
        let mut rest = searches;
        while !rest.is_empty() {
            let (mut bytes, mut keys) = (0, 0);
            let fitting = rest.iter().take(MAX_ITEMS_PER_REQUEST).take_while(|search| {
                bytes += search.lines.len();
                keys += search.keys;
                bytes <= MAX_BYTES_PER_REQUEST && keys <= self.max_keys_per_request()
            });
            let (request, later) = rest.split_at(fitting.count().max(1));
            requests.push(self.send_request(request));
            rest = later;
        }
        join_all(requests).await.into_iter().flatten().collect()
    }

    pub async fn send_one(&self, search: Search) -> Verdict {
        self.send(&[search]).await.pop().expect("one verdict per search")
    }

    /// One bad item can fail a whole request, so a refused request is halved until it stands alone.
    async fn send_request(&self, searches: &[Search]) -> Vec<Verdict> {
        match self.exchange(searches).await {
            Ok(verdicts) => verdicts,
            Err(RequestError::Failed(failure)) => {
                searches.iter().map(|_| Verdict::Failed(failure.clone())).collect()
            }
            Err(RequestError::Refused(error)) if searches.len() == 1 => {
                vec![Verdict::Refused(error)]
            }
            Err(RequestError::Refused(_)) => {
                let (left, right) = searches.split_at(searches.len() / 2);
                let halves = [left, right].map(|half| Box::pin(self.send_request(half)));
                join_all(halves).await.into_iter().flatten().collect()
            }
        }
    }

    async fn exchange(&self, searches: &[Search]) -> Result<Vec<Verdict>, RequestError> {
        let _permit = self.permits.acquire().await;
        let keys = NonZeroU32::new(searches.iter().map(|search| search.keys as u32).sum());
        if let Some((Ceiling { limiter, .. }, keys)) = self.ceiling.as_ref().zip(keys) {
            limiter.until_n_ready(keys).await.expect("a request holds one burst at most");
        }
        let body: String = searches.iter().map(|search| search.lines.as_str()).collect();
        let started = Instant::now();
        let reply = self.cluster.send(Method::Post, "_msearch", Some(body.into())).await;
        self.metrics.search_duration.observe(started.elapsed().as_secs_f64());
        let verdicts =
            reply.map_err(RequestError::Failed).and_then(|reply| read(&reply, searches.len()));
        let result = match &verdicts {
            Ok(verdicts)
                if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Failed(_))) =>
            {
                RequestResult::Partial
            }
            Ok(_) => RequestResult::Ok,
            Err(_) => RequestResult::Error,
        };
        self.metrics.search_requests(result).inc();
        verdicts
    }
}

enum RequestError {
    Refused(ServerError),
    Failed(Failure),
}

fn read(reply: &Reply, expected: usize) -> Result<Vec<Verdict>, RequestError> {
    #[derive(Deserialize)]
    struct Body {
        responses: Vec<SearchReply>,
    }

    let unexpected = || RequestError::Failed(Failure::Passing(reply.unexpected()));
    match reply.status {
        StatusCode::OK => {}
        StatusCode::BAD_REQUEST => {
            return Err(reply.error().map_or_else(unexpected, RequestError::Refused));
        }
        StatusCode::FORBIDDEN => {
            let forbidden = |error| RequestError::Failed(Failure::forbidden(&error));
            return Err(reply.error().map_or_else(unexpected, forbidden));
        }
        StatusCode::PAYLOAD_TOO_LARGE => {
            return Err(RequestError::Refused(ServerError {
                kind: "request_too_large".into(),
                reason: reply.unexpected(),
            }));
        }
        _ => return Err(unexpected()),
    }
    let body: Body = reply.parse().map_err(RequestError::Failed)?;
    if body.responses.len() != expected {
        return Err(RequestError::Failed(Failure::malformed(format!(
            "{} answers to {expected} searches",
            body.responses.len()
        ))));
    }
    Ok(body.responses.into_iter().map(SearchReply::verdict).collect())
}
