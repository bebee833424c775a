//! Reads all that a search matches, page by page, from one point in time.

use elasticsearch::{ClearScrollParts, ScrollParts, SearchParts};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::SearchClient;
use super::reply::Page;
use crate::http::{Reply, Request, escaped};
use crate::search::failure::{SearchFailure, SearchResult, ServerError};
use crate::search::plan::{Address, Plan};

const KEEP_ALIVE: &str = "2m";

/// Calls `take` with each page, and the number of all hits. Succeeds only if the pages add up to that.
pub async fn scroll(
    client: &SearchClient,
    plan: &Plan,
    address: Address<'_>,
    mut body: Value,
    mut take: impl FnMut(&Page<'_>, usize) -> SearchResult<()>,
) -> SearchResult<()> {
    body["track_total_hits"] = json!(true);
    let mut path = format!(
        "{}?scroll={KEEP_ALIVE}&allow_no_indices=false&allow_partial_search_results=false",
        SearchParts::Index(&[plan.expression_for(address)]).url(),
    );
    path.extend(address.preference.map(|shards| format!("&preference={}", escaped(shards))));
    let mut cursor = None;
    let read_pages = async {
        let mut request = Request::post(path, body.to_string());
        let mut total = None;
        let mut seen = 0;
        loop {
            let reply = client.send(&request, 0).await;
            let item = client.read_item(&reply);
            let mut item = item.map_err(|failure| explain_refusal(plan, &reply, failure))?;
            cursor = item.scroll_id.take().or(cursor.take());
            let page = item.into_page(plan, body["_source"] != false)?;
            total = total.or(page.total);
            let expected = total.ok_or_else(|| SearchFailure::malformed("a page has no total"))?;
            seen += page.hits.len();
            take(&page, expected)?;
            if seen == expected {
                return Ok(());
            }
            if page.hits.is_empty() || seen > expected {
                let reason = format!("the server sent {seen} of {expected} documents");
                return Err(SearchFailure::transient(reason));
            }
            let next = json!({"scroll": KEEP_ALIVE, "scroll_id": cursor});
            request = Request::post(ScrollParts::None.url(), next.to_string());
        }
    };
    let result = read_pages.await;
    if let Some(cursor) = cursor {
        // A courtesy: the server also frees it after `KEEP_ALIVE`.
        let request =
            Request::post(ClearScrollParts::None.url(), json!({"scroll_id": cursor}).to_string());
        let _ = client.send(&Request { method: Method::DELETE, ..request }, 0).await;
    }
    result
}

fn explain_refusal(
    plan: &Plan,
    reply: &SearchResult<Reply>,
    failure: SearchFailure,
) -> SearchFailure {
    let lacks_scroll = |reply: &Reply| {
        let is_unknown =
            matches!(reply.status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED);
        is_unknown && ServerError::of(reply).kind == ServerError::FOREIGN
    };
    let reason = match &failure {
        SearchFailure::RequestRefused(error) if error.is_bad_request() => &error.reason,
        _ if reply.as_ref().is_ok_and(lacks_scroll) => {
            "it has no scroll API, as Amazon OpenSearch Serverless has none"
        }
        _ => return failure,
    };
    let fix = "fix that, or use `cache` instead";
    plan.cannot_preload(format!("the server refuses to page through the index: {reason}; {fix}"))
}
