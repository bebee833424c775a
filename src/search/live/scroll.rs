//! Reads all that a search matches, page by page, from one point in time.

use elasticsearch::{ClearScrollParts, ScrollParts, SearchParts};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::client::Client;
use super::reply::Page;
use crate::http::{Reply, Request, escaped};
use crate::search::failure::{SearchFailure, ServerError};
use crate::search::plan::Plan;

const KEEP_ALIVE: &str = "2m";

/// Calls `take` with each page, and the number of all hits. Succeeds only if the pages add up to that.
/// `target` is the index, and any preference for its shards.
pub async fn scroll(
    client: &Client,
    plan: &Plan,
    target: (&str, Option<String>),
    body: Value,
    take: impl FnMut(&Page<'_>, usize) -> Result<(), SearchFailure>,
) -> Result<(), SearchFailure> {
    let mut cursor = None;
    let result = read_pages(client, plan, target, body, &mut cursor, take).await;
    if let Some(cursor) = cursor {
        // A courtesy: the server also frees it after `KEEP_ALIVE`.
        let request =
            Request::post(ClearScrollParts::None.url(), json!({"scroll_id": cursor}).to_string());
        let _ = client.send(&Request { method: Method::DELETE, ..request }, 0).await;
    }
    result
}

async fn read_pages(
    client: &Client,
    plan: &Plan,
    (index, preference): (&str, Option<String>),
    mut body: Value,
    cursor: &mut Option<String>,
    mut take: impl FnMut(&Page<'_>, usize) -> Result<(), SearchFailure>,
) -> Result<(), SearchFailure> {
    let has_source = body["_source"] != false;
    body["track_total_hits"] = json!(true);
    let path = format!(
        "{}?scroll={KEEP_ALIVE}&allow_no_indices=false&allow_partial_search_results=false{}",
        SearchParts::Index(&[index]).url(),
        preference.map(|shards| format!("&preference={}", escaped(&shards))).unwrap_or_default()
    );
    let mut request = Request::post(path, body.to_string());
    let (mut total, mut seen) = (None, 0);
    loop {
        let reply = client.send(&request, 0).await;
        let mut item =
            client.read_item(&reply).map_err(|failure| explain_refusal(plan, &reply, failure))?;
        *cursor = item.scroll_id.take().or(cursor.take());
        let page =
            if has_source { item.into_page(plan)? } else { item.into_page_without_source(plan)? };
        total = total.or(page.total());
        let expected = total.ok_or_else(|| SearchFailure::malformed("a page has no total"))?;
        seen += page.hits().len();
        take(&page, expected)?;
        if seen == expected {
            return Ok(());
        }
        if page.hits().is_empty() || seen > expected {
            return Err(SearchFailure::transient(format!(
                "the server sent {seen} of {expected} documents"
            )));
        }
        request = Request::post(
            ScrollParts::None.url(),
            json!({"scroll": KEEP_ALIVE, "scroll_id": cursor}).to_string(),
        );
    }
}

fn explain_refusal(
    plan: &Plan,
    reply: &Result<Reply, SearchFailure>,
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
    SearchFailure::needs_fix(
        format!("{}.preload", plan.lookup.config_key),
        format!(
            "the server refuses to page through the index: {reason}; mend that, or use `cache` instead"
        ),
    )
}
