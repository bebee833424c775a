//! Sends searches, within `concurrency` and `max_lookups_per_second`, and counts them.

use std::num::NonZeroU32;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use elasticsearch::MsearchParts;
use elasticsearch::http::request::{Body, JsonBody, NdBody};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::reply::{self, Item, Page, ShardCounts};
use crate::config;
use crate::http::{Reply, Request};
use crate::search::connect::Transport;
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::plan::{Address, Plan};
use crate::telemetry::{RequestResult, SearchMetrics};

/// The server runs a request's searches a few at a time, so more would only add to its latency.
pub const MAX_SEARCHES_PER_REQUEST: usize = 250;

/// One search of a multi-search: its header line and its body line.
pub struct Search(Bytes);

impl Search {
    pub fn new(plan: &Plan, address: Address<'_>, body: &Value) -> Self {
        let index = plan.expression_for(address);
        // Without these two, a missing index or a lost shard would read as no hits.
        let mut header = json!({"index": index, "allow_no_indices": false, "allow_partial_search_results": false});
        if let Some(routing) = address.routing {
            header["routing"] = json!(routing);
        }
        if let Some(preference) = address.preference {
            header["preference"] = json!(preference);
        }
        Self(lines(vec![JsonBody::new(&header), JsonBody::new(body)]))
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }
}

fn lines(parts: Vec<impl Body>) -> Bytes {
    let mut body = BytesMut::new();
    NdBody::new(parts).write(&mut body).expect("JSON values and bytes can always be written");
    body.freeze()
}

/// What all lookups send through. It counts nothing, since only they know whose a request is.
pub struct SharedClient {
    pub transport: Arc<dyn Transport>,
    permits: Semaphore,
    ceiling: Option<Ceiling>,
    shard_counts: ShardCounts,
}

/// Sends the requests that are one lookup's alone, and counts them.
pub struct SearchClient {
    pub shared: Arc<SharedClient>,
    pub metrics: SearchMetrics,
}

pub struct TimedReply {
    pub reply: SearchResult<Reply>,
    pub seconds: f64,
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
        let limiter = RateLimiter::direct(Quota::per_second(per_second).allow_burst(burst));
        Some(Self { limiter, burst })
    }
}

impl SharedClient {
    pub fn new(transport: Arc<dyn Transport>, config: &config::Elasticsearch) -> Self {
        let ceiling = config.max_lookups_per_second.and_then(|count| Ceiling::new(count.0));
        let permits = Semaphore::new(config.concurrency.0);
        Self { transport, permits, ceiling, shard_counts: ShardCounts::default() }
    }

    /// `keys` is how many of the records' keys the searches ask for.
    pub async fn multi_search<'s>(
        &self,
        searches: impl IntoIterator<Item = &'s Search>,
        keys: usize,
    ) -> TimedReply {
        let body = lines(searches.into_iter().map(|search| &search.0).collect());
        let request = Request::post(MsearchParts::None.url(), body);
        self.send(&Request { is_divisible: keys != 1, ..request }, keys).await
    }

    pub fn read_items<'r>(
        &self,
        reply: &'r SearchResult<Reply>,
        searches: usize,
    ) -> SearchResult<Vec<Item<'r>>> {
        let reply = reply.as_ref().map_err(SearchFailure::clone)?;
        reply::read_items(reply, searches, &self.shard_counts)
    }

    async fn send(&self, request: &Request, keys: usize) -> TimedReply {
        let _permit = self.permits.acquire().await;
        if let Some(ceiling) = &self.ceiling
            && let Some(keys) = NonZeroU32::new(keys as u32)
        {
            ceiling.limiter.until_n_ready(keys).await.expect("a request holds one burst at most");
        }
        let started = Instant::now();
        let reply = self.transport.send(request).await;
        TimedReply { reply, seconds: started.elapsed().as_secs_f64() }
    }
}

impl SearchClient {
    pub fn max_keys_per_request(&self) -> usize {
        self.shared.ceiling.as_ref().map_or(usize::MAX, |ceiling| ceiling.burst.get() as usize)
    }

    pub async fn multi_search<'s>(
        &self,
        searches: impl IntoIterator<Item = &'s Search>,
        keys: usize,
    ) -> SearchResult<Reply> {
        self.observe(self.shared.multi_search(searches, keys).await)
    }

    /// Sends a search that does not count as a record's key, and gives its page to `read`.
    pub async fn search<T>(
        &self,
        plan: &Plan,
        address: Address<'_>,
        body: &Value,
        read: impl FnOnce(Page<'_>) -> T,
    ) -> SearchResult<T> {
        let request = Request::post(MsearchParts::None.url(), Search::new(plan, address, body).0);
        let reply = self.send(&Request { is_divisible: false, ..request }, 0).await;
        self.read_items(&reply, 1)?.remove(0).into_page(plan, body["_source"] != false).map(read)
    }

    pub async fn finds_any(
        &self,
        plan: &Plan,
        address: Address<'_>,
        body: &Value,
    ) -> SearchResult<bool> {
        self.search(plan, address, body, |page| !page.hits.is_empty() || page.total > Some(0)).await
    }

    pub async fn send(&self, request: &Request, keys: usize) -> SearchResult<Reply> {
        self.observe(self.shared.send(request, keys).await)
    }

    /// Reads the reply to a multi-search, and counts how the request ended.
    pub fn read_items<'r>(
        &self,
        reply: &'r SearchResult<Reply>,
        searches: usize,
    ) -> SearchResult<Vec<Item<'r>>> {
        let items = self.shared.read_items(reply, searches);
        self.count(items.as_deref().ok());
        items
    }

    /// The same for a single search.
    pub fn read_item<'r>(&self, reply: &'r SearchResult<Reply>) -> SearchResult<Item<'r>> {
        let reply = reply.as_ref().map_err(SearchFailure::clone);
        let item = reply.and_then(|reply| reply::read_item(reply, &self.shared.shard_counts));
        self.count(item.as_ref().ok().map(std::slice::from_ref));
        item
    }

    fn observe(&self, timed: TimedReply) -> SearchResult<Reply> {
        self.metrics.duration.observe(timed.seconds);
        timed.reply
    }

    fn count(&self, items: Option<&[Item<'_>]>) {
        self.metrics.requests(request_result(items)).inc();
    }
}

/// `None` stands for a request that failed as a whole.
pub fn request_result(items: Option<&[Item<'_>]>) -> RequestResult {
    match items {
        Some(items) if items.iter().any(Item::is_failure) => RequestResult::Partial,
        Some(_) => RequestResult::Ok,
        None => RequestResult::Error,
    }
}
