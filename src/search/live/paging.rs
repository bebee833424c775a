//! Reads all that a search matches, page by page, as it was at one moment.

use elasticsearch::{ClearScrollParts, ScrollParts, SearchParts};
use futures_util::future::{OptionFuture, join};
use reqwest::Method;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::client::SearchClient;
use super::reply::{self, Page};
use crate::http::{Reply, Request, escaped};
use crate::search::failure::{SearchFailure, SearchResult, lacks_api};
use crate::search::plan::{Address, Plan};

const KEEP_ALIVE: &str = "2m";
const WHOLE_RESULTS: &str = "allow_partial_search_results=false";
/// OpenSearch's name for the API, after the path of a search.
const POINT_IN_TIME: &str = "/point_in_time";
/// How the sort for a point in time has to begin. Each shard numbers its own documents.
pub const UNIQUE_ORDER: [&str; 3] = ["_doc", "_id", "_index"];

#[derive(Clone, Copy, PartialEq)]
pub enum Paging {
    /// It is the same on every version of both servers, and needs only the right to read.
    Scroll,
    /// For Amazon OpenSearch Serverless, which has no scroll.
    PointInTime,
}

/// Calls `take` with each page, and the number of all hits. Succeeds only if the pages add up to that.
pub async fn read_pages(
    client: &SearchClient,
    plan: &Plan,
    address: Address<'_>,
    paging: Paging,
    mut body: Value,
    take: impl FnMut(&Page<'_>, usize) -> SearchResult<()>,
) -> SearchResult<()> {
    body["track_total_hits"] = json!(true);
    let mut pager = Pager { client, plan, address, body, take, cursor: None, total: None, seen: 0 };
    let (result, path, id_name) = match paging {
        Paging::Scroll => (pager.scroll().await, ClearScrollParts::None.url(), "scroll_id"),
        Paging::PointInTime => {
            (pager.search_after().await, SearchParts::None.url() + POINT_IN_TIME, "pit_id")
        }
    };
    if let Some(cursor) = pager.cursor {
        // A courtesy: the server also frees it after `KEEP_ALIVE`.
        let request = Request::post(path, json!({id_name: [cursor]}).to_string());
        let _ = client.send(&Request { method: Method::DELETE, ..request }, 0).await;
    }
    result
}

async fn next_page(client: &SearchClient, scroll_id: Option<String>) -> SearchResult<Reply> {
    let body = json!({"scroll": KEEP_ALIVE, "scroll_id": scroll_id});
    client.send(&Request::post(ScrollParts::None.url(), body.to_string()), 0).await
}

struct Pager<'a, F> {
    client: &'a SearchClient,
    plan: &'a Plan,
    address: Address<'a>,
    body: Value,
    take: F,
    /// The id of the scroll or of the point in time, which any reply may replace.
    cursor: Option<String>,
    total: Option<usize>,
    seen: usize,
}

/// The sort values go back as the server wrote them, since a round trip could change a number.
#[derive(Serialize)]
struct SearchAfter<'a> {
    #[serde(flatten)]
    search: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    search_after: Option<Box<RawValue>>,
}

impl<F: FnMut(&Page<'_>, usize) -> SearchResult<()>> Pager<'_, F> {
    async fn scroll(&mut self) -> SearchResult<()> {
        let options = format!("?scroll={KEEP_ALIVE}&allow_no_indices=false&{WHOLE_RESULTS}");
        let first = Request::post(self.first_path(&options), self.body.to_string());
        let page_size = self.body["size"].as_u64().unwrap_or(0) as usize;
        let client = self.client;
        let mut reply = client.send(&first, 0).await;
        loop {
            if reply.as_ref().is_ok_and(lacks_api) {
                return Err(SearchFailure::NoScroll);
            }
            // The server makes the next page while this one is taken.
            let has_more = self.total > Some(self.seen + page_size);
            let id = reply.as_ref().ok().filter(|_| has_more).and_then(reply::leading_scroll_id);
            let ahead = OptionFuture::from(id.map(|id| next_page(client, Some(id))));
            let take = async {
                // Lets the request leave.
                tokio::task::yield_now().await;
                self.take_page(&reply).map(drop)
            };
            let (ahead, taken) = join(ahead, take).await;
            taken?;
            if Some(self.seen) == self.total {
                return Ok(());
            }
            reply = match ahead {
                Some(reply) => reply,
                None => next_page(client, self.cursor.clone()).await,
            };
        }
    }

    /// Goes on until a page is empty, so that a repeated document cannot stand in for the last one.
    async fn search_after(&mut self) -> SearchResult<()> {
        self.cursor = Some(self.open_point_in_time().await?);
        let path = format!("{}?{WHOLE_RESULTS}", SearchParts::None.url());
        let mut search_after = None;
        loop {
            self.body["pit"] = json!({"id": self.cursor, "keep_alive": KEEP_ALIVE});
            let body = serde_json::to_string(&SearchAfter { search: &self.body, search_after });
            let request = Request::post(&path, body.expect("JSON can always be written"));
            let reply = self.client.send(&request, 0).await;
            let page = self.take_page(&reply)?;
            let Some(last) = page.hits.last() else { return Ok(()) };
            let values = RawValue::from_string(last.sort_values().to_owned());
            search_after = Some(values.map_err(SearchFailure::malformed)?);
            self.body["track_total_hits"] = json!(false);
        }
    }

    async fn open_point_in_time(&self) -> SearchResult<String> {
        let options = format!("?keep_alive={KEEP_ALIVE}&allow_partial_pit_creation=false");
        let path = self.first_path(&format!("{POINT_IN_TIME}{options}"));
        let request = Request { method: Method::POST, ..Request::get(path) };
        let reply = self.client.send(&request, 0).await?;
        if lacks_api(&reply) {
            return Err(self.refused("it has no scroll API, and no points in time"));
        }
        reply::read_point_in_time(&reply).map_err(|failure| self.explained(failure))
    }

    /// `rest` ends in a query string.
    fn first_path(&self, rest: &str) -> String {
        let search = SearchParts::Index(&[self.plan.expression_for(self.address)]).url();
        let mut path = format!("{search}{rest}");
        let preference = self.address.preference;
        path.extend(preference.map(|shards| format!("&preference={}", escaped(shards))));
        path
    }

    /// Fails if the pages hold too many hits, or end with too few.
    fn take_page<'r>(&mut self, reply: &'r SearchResult<Reply>) -> SearchResult<Page<'r>> {
        let mut item = self.client.read_item(reply).map_err(|failure| self.explained(failure))?;
        self.cursor = item.scroll_id.take().or(item.pit_id.take()).or(self.cursor.take());
        let page = item.into_page(self.plan, self.body["_source"] != false)?;
        self.total = self.total.or(page.total);
        let total = self.total.ok_or_else(|| SearchFailure::malformed("a page has no total"))?;
        self.seen += page.hits.len();
        (self.take)(&page, total)?;
        if self.seen > total || (page.hits.is_empty() && self.seen < total) {
            let reason = format!("the search cluster sent {} of {total} documents", self.seen);
            return Err(SearchFailure::transient(reason));
        }
        Ok(page)
    }

    fn explained(&self, failure: SearchFailure) -> SearchFailure {
        match failure {
            SearchFailure::RequestRefused(error) if error.is_bad_request() => {
                self.refused(&error.reason)
            }
            other => other,
        }
    }

    fn refused(&self, reason: &str) -> SearchFailure {
        let fix = "fix that, or use `cache` instead";
        let message =
            format!("the search cluster refuses to page through the index: {reason}; {fix}");
        self.plan.cannot_preload(message)
    }
}
