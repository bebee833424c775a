//! One lookup's view of the cluster: its plan, what it has learnt, and whether it is failing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::SearchClient;
use super::control_keys::ControlKeys;
use super::outage::Outage;
use super::reply::Page;
use super::sizer::RequestSizer;
use crate::config;
use crate::failure::Failure;
use crate::http::backoff;
use crate::rules::{KeyBuf, Lookup};
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::plan::{Address, Catalog, Mark, Metadata, Plan, query};

const HIGH_FANOUT_TERMS_REMEMBERED: usize = 10_000;
const ISOLATED_KEYS_REMEMBERED: usize = 256;
/// How many documents are fetched at start, to learn their size.
const SAMPLE_SIZE: usize = 4;

pub struct LiveLookup {
    pub lookup: Arc<Lookup>,
    pub client: SearchClient,
    pub catalog: Arc<Catalog>,
    pub may_fold: bool,
    pub timeout: Duration,
    pub sizer: Mutex<RequestSizer>,
    /// Terms with too many documents to be folded for few keys, and how many were seen.
    pub(super) high_fanout_terms: quick_cache::sync::Cache<KeyBuf, usize>,
    /// Keys that have failed a whole request, and so travel alone.
    pub(super) isolated_keys: quick_cache::sync::Cache<KeyBuf, ()>,
    pub(super) control_keys: ControlKeys,
    pub outage: Outage,
    plan: Mutex<Option<Arc<Plan>>>,
    give_up_after: Option<Duration>,
    has_given_up: AtomicBool,
}

impl LiveLookup {
    pub fn new(
        lookup: Arc<Lookup>,
        client: SearchClient,
        catalog: Arc<Catalog>,
        config: &config::Elasticsearch,
    ) -> Self {
        Self {
            outage: Outage::new(&lookup.name, &client.metrics.waits),
            lookup,
            client,
            catalog,
            may_fold: config.fold.0,
            timeout: config.timeout.0,
            sizer: Mutex::default(),
            high_fanout_terms: quick_cache::sync::Cache::new(HIGH_FANOUT_TERMS_REMEMBERED),
            isolated_keys: quick_cache::sync::Cache::new(ISOLATED_KEYS_REMEMBERED),
            control_keys: ControlKeys::default(),
            plan: Mutex::default(),
            give_up_after: config.give_up_after.map(|period| period.0),
            has_given_up: AtomicBool::new(false),
        }
    }

    /// The plan for the indices as they are now.
    pub async fn fresh_plan(&self) -> SearchResult<Arc<Plan>> {
        self.plan_after(self.catalog.mark()).await
    }

    /// The latest plan. What is found by it counts only once [`Self::plan_after`] gives it again.
    pub async fn plan(&self) -> SearchResult<Arc<Plan>> {
        let known = self.plan.lock().clone();
        match known {
            Some(plan) => Ok(plan),
            None => self.fresh_plan().await,
        }
    }

    /// The plan for the indices as they were at some moment after `mark`.
    pub async fn plan_after(&self, mark: Mark) -> SearchResult<Arc<Plan>> {
        let indices = self.catalog.read_after(mark).await.map_err(|failure| self.named(failure))?;
        let known = self.plan.lock().clone();
        if let Some(plan) = known.as_ref().filter(|plan| Arc::ptr_eq(&plan.indices, &indices)) {
            return Ok(plan.clone());
        }
        let field_names = self.catalog.field_names(&indices).await;
        let plan = Plan::new(&self.lookup, &indices, field_names);
        let plan = Arc::new(plan.map_err(|problems| SearchFailure::Cluster(problems.into()))?);
        for warning in &plan.warnings {
            if known.as_ref().is_some_and(|known| !known.warnings.contains(warning)) {
                warning.log_as_warning();
            }
        }
        *self.plan.lock() = Some(plan.clone());
        Ok(plan)
    }

    /// Reads the mappings and tries the query.
    pub async fn verify(&self) -> SearchResult<Arc<Plan>> {
        let plan = self.fresh_plan().await?;
        match self.probe(&plan).await {
            Ok(()) => Ok(plan),
            Err(SearchFailure::SearchRefused(error) | SearchFailure::RequestRefused(error))
                if error.is_bad_request() =>
            {
                Err(self.bad_query(&error.reason))
            }
            Err(failure) => Err(failure),
        }
    }

    /// Whether the server answers the lookup's query when no record's values are in it.
    pub async fn probe(&self, plan: &Plan) -> SearchResult<()> {
        if plan.groups.is_empty() {
            return Ok(());
        }
        let body = query::probe(plan).map_err(|error| self.bad_query(&error.message))?;
        match self.client.search(plan, Address::default(), &body, |_| ()).await {
            // The answer shows whether this server merely hides its shards.
            Err(SearchFailure::NoShards) => {
                self.client.search(plan, Address::default(), &query::sign_of_life(), |_| ()).await
            }
            result => result,
        }
    }

    pub fn bad_query(&self, reason: &str) -> SearchFailure {
        let Lookup { name, config_key, filter, sort, .. } = &*self.lookup;
        let suspects = if self.lookup.query.is_some() {
            "`query`"
        } else if filter.is_empty() && sort.is_empty() {
            "the fields' mappings"
        } else {
            "`filter` and `sort`"
        };
        let first = if self.lookup.aggregations.is_empty() { "" } else { "`aggregations`, and " };
        let message = format!(
            "the search cluster refuses the query of lookup `{name}`: {reason}; check {first}{suspects}"
        );
        SearchFailure::needs_fix(config_key, message)
    }

    /// Learns the size of the documents, so that not even the first request asks for too much.
    pub async fn sample(&self, plan: &Plan) {
        if plan.groups.is_empty() {
            return;
        }
        let body = query::sample(plan, SAMPLE_SIZE);
        let mean_size = |page: Page<'_>| page.size() / page.hits.len().max(1);
        let bytes_per_hit =
            match self.client.search(plan, Address::default(), &body, mean_size).await {
                Ok(bytes_per_hit) => bytes_per_hit,
                Err(SearchFailure::ReplyTooLarge(limit)) => limit / SAMPLE_SIZE,
                // The sizer then learns from the first replies.
                Err(_) => return,
            };
        self.sizer.lock().expect(bytes_per_hit);
    }

    /// Gives up if that is due. No record then waits for the cluster, so a task watches for its return.
    pub fn note_failure(self: &Arc<Self>, asked_at: Instant, failure: &SearchFailure) {
        let failing_for = self.outage.note_failure(asked_at, failure);
        let is_due = self.give_up_after.is_some_and(|limit| failing_for >= limit);
        if is_due && !self.has_given_up.swap(true, Ordering::Relaxed) {
            tracing::error!(
                lookup = self.lookup.name,
                "elasticsearch.give_up_after has passed; the lookup fails as `unavailable` until the search cluster answers"
            );
            tokio::spawn(self.clone().watch_for_recovery());
        }
    }

    pub fn has_given_up(&self) -> bool {
        self.has_given_up.load(Ordering::Relaxed)
    }

    async fn watch_for_recovery(self: Arc<Self>) {
        for delay in backoff() {
            tokio::time::sleep(delay).await;
            let asked_at = Instant::now();
            let Err(failure) = self.verify().await else { break };
            self.outage.note_failure(asked_at, &failure);
        }
        self.has_given_up.store(false, Ordering::Relaxed);
        self.outage.note_success();
    }

    /// A catalog serves several lookups, and leaves it to each to name itself.
    fn named(&self, mut failure: SearchFailure) -> SearchFailure {
        if let SearchFailure::Cluster(Failure::NeedsFix(problems)) = &mut failure {
            for problem in &mut problems.errors {
                if problem.key == Metadata::INDEX_KEY {
                    problem.key.insert_str(0, &self.lookup.config_key);
                }
            }
        }
        failure
    }
}
