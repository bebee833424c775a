//! Reads all that a search matches, page by page, from one point in time.

use elasticsearch::http::{Method, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::failure::Failure;
use super::page::{Page, SearchReply, Verdict};
use super::plan::index_in_url;
use crate::rules::Lookup;

const KEEP_ALIVE: &str = "2m";

/// Calls `take` with each page. Succeeds only if the pages add up to all the hits there are.
pub async fn scroll(
    cluster: &Cluster,
    lookup: &Lookup,
    mut body: Value,
    mut take: impl FnMut(Page) -> Result<(), Failure>,
) -> Result<(), Failure> {
    body["track_total_hits"] = json!(true);
    let mut path = format!(
        "{}/_search?scroll={KEEP_ALIVE}&allow_no_indices=false&allow_partial_search_results=false",
        index_in_url(lookup)
    );
    let mut cursor = None;
    let (mut expected, mut seen) = (None, 0);
    let result = async {
        loop {
            let (page, total) = next_page(cluster, lookup, &path, &body, &mut cursor).await?;
            let (expected, count) = (*expected.get_or_insert(total), page.hits.len());
            seen += count;
            take(page)?;
            if seen == expected {
                return Ok(());
            }
            if count == 0 || seen > expected {
                return Err(Failure::Passing(format!(
                    "the server sent {seen} of {expected} documents"
                )));
            }
            path = "_search/scroll".to_owned();
            body = json!({"scroll": KEEP_ALIVE, "scroll_id": cursor});
        }
    }
    .await;
    if let Some(cursor) = cursor {
        // A courtesy: the server also frees it after `KEEP_ALIVE`.
        let _ = cluster
            .send(
                Method::Delete,
                "_search/scroll",
                Some(json!({"scroll_id": cursor}).to_string().into()),
            )
            .await;
    }
    result
}

/// Gives a page and the number of hits in all.
async fn next_page(
    cluster: &Cluster,
    lookup: &Lookup,
    path: &str,
    body: &Value,
    cursor: &mut Option<String>,
) -> Result<(Page, usize), Failure> {
    #[derive(Deserialize)]
    struct Position {
        #[serde(rename = "_scroll_id")]
        cursor: Option<String>,
        hits: Option<Counted>,
    }
    #[derive(Deserialize)]
    struct Counted {
        total: Total,
    }
    #[derive(Deserialize)]
    struct Total {
        value: usize,
    }

    let reply = cluster.send(Method::Post, path, Some(body.to_string().into())).await?;
    if reply.status != StatusCode::OK && reply.error().is_none() {
        return Err(Failure::Passing(reply.unexpected()));
    }
    let position: Position = reply.parse()?;
    *cursor = position.cursor.or(cursor.take());
    match (reply.parse::<SearchReply>()?.verdict(), position.hits) {
        (Verdict::Complete(page), Some(counted)) => Ok((page, counted.total.value)),
        (Verdict::Complete(_), None) => Err(Failure::malformed("a page has no total")),
        (Verdict::Refused(error), _) => Err(Failure::setup(
            format!("{}.preload", lookup.config_key),
            format!(
                "the server refuses to page through the index: {}; mend that, or use `cache` instead",
                error.reason
            ),
        )),
        (Verdict::Failed(failure), _) => Err(failure),
    }
}
