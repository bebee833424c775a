//! Keeps the job's [`Changes`] equal to the mappings, in which a copied object may gain a member.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;

use crate::codec::Changes;
use crate::failure::Failure;
use crate::http::backoff;
use crate::record::ValueType;
use crate::rules::Rules;
use crate::search::Searcher;

const REFRESH_INTERVAL: Duration = Duration::from_secs(10);

pub struct MappingWatcher {
    rules: Rules,
    searcher: Arc<Searcher>,
    /// What `changes` was made from. Locked during a reading, so that none overtakes a later one.
    types: tokio::sync::Mutex<Vec<Vec<ValueType>>>,
    changes: Mutex<Arc<Changes>>,
}

impl MappingWatcher {
    /// `None` if the job copies no object, so that no schema can gain a field.
    pub async fn start(
        rules: &Rules,
        searcher: &Arc<Searcher>,
    ) -> anyhow::Result<Option<Arc<Self>>> {
        let types = searcher.copied_types().await?;
        if !types.iter().flatten().any(|copied| matches!(copied, ValueType::Object(_))) {
            return Ok(None);
        }
        let watcher = Arc::new(Self {
            changes: Mutex::new(rules.changes(&types).into()),
            types: types.into(),
            rules: rules.clone(),
            searcher: searcher.clone(),
        });
        let background = watcher.clone();
        tokio::spawn(async move {
            loop {
                sleep(REFRESH_INTERVAL).await;
                // The lookups report a search cluster that fails.
                let _ = background.try_refresh().await;
            }
        });
        Ok(Some(watcher))
    }

    /// The same allocation for as long as the mappings give the same types.
    pub fn changes(&self) -> Arc<Changes> {
        self.changes.lock().clone()
    }

    /// Waits for as long as the search cluster fails.
    pub async fn refresh(&self) {
        let mut delays = backoff();
        while self.try_refresh().await.is_err() {
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    async fn try_refresh(&self) -> anyhow::Result<()> {
        let mut types = self.types.lock().await;
        let fresh = self.searcher.copied_types().await?;
        if fresh != *types {
            *self.changes.lock() = self.rules.changes(&fresh).into();
            *types = fresh;
        }
        Ok(())
    }
}

pub fn warn_of_lagging_schema(failure: &Failure) {
    tracing::warn!(reason = %failure, "the output's schema cannot follow a change of the mapping, so documents that need it are `wrong_type`");
}
