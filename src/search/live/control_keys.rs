//! Tells whether searches that find documents still work. A probe finds none, so it cannot.

use std::collections::VecDeque;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::client::SearchClient;
use crate::rules::{Key, KeyBuf};
use crate::search::failure::SearchResult;
use crate::search::plan::query::{self, Adjustments};
use crate::search::plan::{MappedField, Plan};

/// Several, since the documents of one may be deleted.
const CAPACITY: usize = 4;

/// The latest keys that had a hit.
#[derive(Default)]
pub struct ControlKeys(Mutex<VecDeque<ControlKey>>);

#[derive(Clone)]
struct ControlKey {
    key: KeyBuf,
    /// Those without which the server would refuse it.
    adjustments: Adjustments,
}

impl ControlKeys {
    pub fn remember<'k>(&self, hits: impl Iterator<Item = (Key<'k>, &'k Adjustments)>) {
        let mut keys = self.0.lock();
        let short = hits.filter(|(key, _)| key.bytes().len() <= MappedField::MAX_TERM_SIZE);
        for (key, adjustments) in short.take(CAPACITY) {
            // Any document shows that searches work, so the first page will do.
            let adjustments = Adjustments {
                refusing_groups: adjustments.refusing_groups.clone(),
                is_lenient: adjustments.is_lenient,
                ..Adjustments::default()
            };
            keys.retain(|known| known.key.as_key() != key);
            keys.truncate(CAPACITY - 1);
            keys.push_front(ControlKey { key: key.into(), adjustments });
        }
    }

    pub fn forget(&self, key: Key<'_>) {
        self.0.lock().retain(|known| known.key.as_key() != key);
    }

    /// Asks for them again, each alone. False if there are none.
    pub async fn still_hit(&self, client: &SearchClient, plan: &Plan) -> bool {
        let keys = self.0.lock().clone();
        let results =
            join_all(Vec::from_iter(keys.iter().map(|key| hits(client, plan, key)))).await;
        let failures = results.iter().filter(|result| result.is_err()).count();
        results.iter().filter(|result| matches!(result, Ok(true))).count() > failures
    }
}

async fn hits(client: &SearchClient, plan: &Plan, control: &ControlKey) -> SearchResult<bool> {
    let key = control.key.as_key();
    let Ok(body) = query::for_key(plan, key, &control.adjustments) else { return Ok(false) };
    client.finds_any(plan, plan.address(key), &body).await
}
