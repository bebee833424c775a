//! Counts the keys that have several documents, for `inlay check --sample`.

use serde_json::json;

use super::candidates::true_hits;
use super::client::Search;
use super::lookup::LiveLookup;
use crate::rules::Key;
use crate::search::failure::SearchResult;
use crate::search::plan::query::{self, Adjustments};

/// Few enough that the reply stays small even where it has to hold documents.
const KEYS_PER_REQUEST: usize = 20;

/// Leaves out the keys whose search fails, which the sample has reported already.
pub async fn count_keys_with_several_documents(
    live: &LiveLookup,
    keys: &[Key<'_>],
) -> SearchResult<usize> {
    let plan = live.plan().await?;
    let adjustments = Adjustments { candidates: 2, is_lenient: true, ..Adjustments::default() };
    let mut count = 0;
    for keys in keys.chunks(KEYS_PER_REQUEST.min(live.client.max_keys_per_request())) {
        let mut asked = Vec::new();
        let mut searches = Vec::new();
        for &key in keys {
            let Ok(mut body) = query::for_key(&plan, key, &adjustments) else { continue };
            if !plan.checks_hits() {
                body["_source"] = json!(false);
            }
            asked.push(key);
            searches.push(Search::new(&plan, plan.address(key), &body));
        }
        if searches.is_empty() {
            continue;
        }
        let reply = live.client.multi_search(&searches, asked.len()).await;
        let items = match live.client.read_items(&reply, asked.len()) {
            Err(failure) if failure.may_lie_with_keys() => continue,
            items => items?,
        };
        for (key, item) in asked.into_iter().zip(items) {
            let Ok(page) = item.into_page(&plan, false) else { continue };
            count += usize::from(true_hits(&plan, key, &page).is_ok_and(|hits| hits.len() > 1));
        }
    }
    Ok(count)
}
