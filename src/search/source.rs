//! One lookup's view of the cluster: its current plan, and whether its searches are failing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::failure::Failure;
use super::msearch::{MultiSearch, Search};
use super::outage::{Outage, backoff};
use super::page::Verdict;
use super::plan::{Plan, fetch_mappings};
use crate::config::{self, Problem};
use crate::rules::Lookup;

/// The longest that a search is built from one reading of the mapping.
const MAPPING_LIFETIME: Duration = Duration::from_secs(10);

const CROWDED_TERMS_REMEMBERED: usize = 10_000;

pub struct Source {
    pub lookup: Arc<Lookup>,
    pub client: Arc<MultiSearch>,
    pub outage: Outage,
    pub may_fold: bool,
    /// Terms with so many documents that they are not folded.
    pub crowded: quick_cache::sync::Cache<Box<str>, ()>,
    give_up_after: Option<Duration>,
    is_watching_for_recovery: AtomicBool,
    /// The latest plan, and when its mapping was asked for.
    plan: Mutex<Option<(Arc<Plan>, Instant)>>,
    index_was_seen: AtomicBool,
}

impl Source {
    pub fn new(
        lookup: Arc<Lookup>,
        client: Arc<MultiSearch>,
        config: &config::Elasticsearch,
    ) -> Self {
        Self {
            lookup,
            client,
            outage: Outage::default(),
            may_fold: config.fold.0,
            crowded: quick_cache::sync::Cache::new(CROWDED_TERMS_REMEMBERED),
            give_up_after: config.give_up_after.map(|period| period.0),
            is_watching_for_recovery: AtomicBool::new(false),
            plan: Mutex::default(),
            index_was_seen: AtomicBool::new(false),
        }
    }

    /// Reads the mapping and tries the query. Gives the warnings.
    pub async fn verify(&self) -> Result<Vec<Problem>, Failure> {
        let Some(plan) = self.replan().await? else {
            let message = format!(
                "`{}` or one of its fields does not exist yet; until then every key is a miss",
                self.lookup.index
            );
            return Ok(vec![Problem::new(&self.lookup.config_key, message)]);
        };
        self.probe(&plan).await?;
        Ok(plan.warnings.clone())
    }

    /// `None` if the index or a field does not exist yet. That is checked afresh each time.
    pub async fn plan(&self) -> Result<Option<Arc<Plan>>, Failure> {
        let known = self.plan.lock().clone();
        match known {
            Some((plan, read_at)) if read_at.elapsed() < MAPPING_LIFETIME => Ok(Some(plan)),
            _ => self.replan().await,
        }
    }

    pub async fn replan(&self) -> Result<Option<Arc<Plan>>, Failure> {
        let lookup = &*self.lookup;
        let asked_at = Instant::now();
        let mappings = fetch_mappings(&self.client.cluster, lookup).await?;
        // Forgotten first: the old plan must not outlive the news that it is wrong.
        let mut current = self.plan.lock();
        *current = None;
        let was_seen = self.index_was_seen.fetch_or(!mappings.is_empty(), Ordering::Relaxed);
        if mappings.is_empty() && (was_seen || !lookup.allow_unmapped) {
            let fix = if was_seen {
                "restore it"
            } else {
                "create it, or set `allow_unmapped: true` if it comes later"
            };
            return Err(Failure::setup(
                format!("{}.index", lookup.config_key),
                format!("the index `{}` does not exist; {fix}", lookup.index),
            ));
        }
        let plan = Plan::new(lookup, &mappings).map_err(Failure::Setup)?.map(Arc::new);
        *current = plan.clone().map(|plan| (plan, asked_at));
        Ok(plan)
    }

    /// Whether the server accepts the lookup's query when no record's values are in it.
    pub async fn probe(&self, plan: &Plan) -> Result<(), Failure> {
        let lookup = &*self.lookup;
        let refused = |reason: &str| {
            let suspects = if lookup.filter.is_empty() && lookup.sort.is_empty() {
                "the fields' mappings"
            } else {
                "`filter` and `sort`"
            };
            Failure::setup(
                &lookup.config_key,
                format!(
                    "the server refuses the query of lookup `{}`: {reason}; check {suspects}",
                    lookup.name
                ),
            )
        };
        let body = plan.probe(lookup).map_err(|error| refused(&error.message))?;
        match self.client.send_one(Search::new(&lookup.index, &body)).await {
            Verdict::Complete(_) => Ok(()),
            Verdict::Refused(error) => Err(refused(&error.reason)),
            Verdict::Failed(failure) => Err(failure),
        }
    }

    /// Once this is true no record waits for the cluster, so a task of its own watches for its return.
    pub fn has_given_up(self: &Arc<Self>) -> bool {
        let has_given_up = self.give_up_after.is_some_and(|limit| self.outage.has_lasted(limit));
        if has_given_up && !self.is_watching_for_recovery.swap(true, Ordering::Relaxed) {
            tracing::error!(
                lookup = self.lookup.name,
                "elasticsearch.give_up_after has passed; the lookup fails as `unavailable` until the cluster answers"
            );
            tokio::spawn(self.clone().watch_for_recovery());
        }
        has_given_up
    }

    async fn watch_for_recovery(self: Arc<Self>) {
        for delay in backoff() {
            tokio::time::sleep(delay).await;
            match self.verify().await {
                Ok(_) => break,
                Err(failure) => {
                    self.outage.note_failure(&self.lookup.name, Instant::now(), &failure)
                }
            }
        }
        self.outage.note_success(&self.lookup.name);
        self.is_watching_for_recovery.store(false, Ordering::Relaxed);
    }
}
