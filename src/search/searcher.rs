//! Answers keys from memory where a lookup allows it, and otherwise from the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::cache::{AnswerCache, Claim, Claims};
use super::connect::Transport;
use super::failure::{SearchFailure, SearchResult};
use super::live::{self, Explanation, Fetch, LiveLookup, SearchClient, SharedClient};
use super::plan::{Address, Catalog, query};
use super::preload::Preloader;
use super::{Answers, Halt, KeyList, fill_by_either_spelling};
use crate::budget::{Allowance, Budget};
use crate::config::{self, Problem, Problems};
use crate::failure::Failure;
use crate::http::backoff;
use crate::record::ValueType;
use crate::rules::{Answer, Key, Lookup};
use crate::telemetry::Metrics;

/// How long a command other than `run` tries to start. Enough to ride out a stray 429.
const BRIEFLY: Duration = Duration::from_millis(500);

/// What the searcher is started for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Waits for a cluster that cannot be reached.
    Worker,
    Command,
    /// Always asks the cluster, so nothing is preloaded.
    Explain,
}

pub struct Searcher {
    client: Arc<SharedClient>,
    catalogs: Vec<Arc<Catalog>>,
    /// In the order of the configuration.
    lookups: Vec<LookupState>,
}

struct LookupState {
    live: Arc<LiveLookup>,
    /// A lookup has at most one of these two.
    cache: Option<AnswerCache>,
    preloader: Option<Arc<Preloader>>,
}

impl Answers for Searcher {
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        allowance: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>> {
        self.fill_lists(lists, allowance).boxed()
    }
}

/// Answers as the searcher does, and keeps the details of the last key that it was asked.
struct Explainer<'a> {
    searcher: &'a Searcher,
    latest: Mutex<Explanation>,
}

impl Answers for Explainer<'_> {
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        allowance: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>> {
        let fill = async move {
            let live = &self.searcher.lookups[lists[0].lookup.id].live;
            let explained = live::explain(live, lists[0].entries[0].key).await;
            *self.latest.lock() = explained.map_err(|failure| Halt::Failed(failure.into()))?;
            self.searcher.fill(lists, allowance).await
        };
        fill.boxed()
    }
}

/// For a tool, which has no budget to keep to.
async fn answer_all(answers: &dyn Answers, mut list: KeyList<'_>) -> anyhow::Result<Vec<Answer>> {
    let ticket = Budget::new(0).ticket();
    let lists = std::slice::from_mut(&mut list);
    match fill_by_either_spelling(answers, lists, &mut ticket.allowance(usize::MAX)).await {
        Ok(()) => Ok(list.into_answers()),
        Err(Halt::Failed(failure)) => Err(failure.into()),
        Err(Halt::NoRoom(_)) => unreachable!("the only ticket of a budget is never refused"),
    }
}

impl Searcher {
    pub fn new(
        transport: Arc<dyn Transport>,
        config: &config::Elasticsearch,
        lookups: &[Arc<Lookup>],
        metrics: &Metrics,
    ) -> Self {
        let client = Arc::new(SharedClient::new(transport.clone(), config));
        let mut catalogs = BTreeMap::new();
        let mut states = Vec::new();
        for lookup in lookups {
            let catalog = catalogs.entry((&lookup.index, lookup.allow_unmapped));
            let catalog = catalog
                .or_insert_with(|| Arc::new(Catalog::new(transport.clone(), lookup, lookups)))
                .clone();
            let own =
                SearchClient { shared: client.clone(), metrics: metrics.search(&lookup.name) };
            let live = Arc::new(LiveLookup::new(lookup.clone(), own, catalog, config));
            let preloader =
                |config| Preloader::new(live.clone(), config, metrics.preload(&lookup.name));
            let preloader = lookup.preload.map(preloader).map(Arc::new);
            let cache = lookup.cache.as_ref().filter(|_| preloader.is_none());
            let cache = cache.map(|config| AnswerCache::new(config, metrics.cache(&lookup.name)));
            states.push(LookupState { live, cache, preloader });
        }
        Self { client, catalogs: catalogs.into_values().collect(), lookups: states }
    }

    /// Gets the lookups ready, and lists their problems. Fails only if the cluster does not answer.
    pub async fn start(&self, purpose: Purpose) -> anyhow::Result<Problems> {
        let mut problems = Problems::default();
        for result in join_all(self.lookups.iter().map(|lookup| lookup.start(purpose))).await {
            match result {
                Ok(warnings) => problems.warnings.extend(warnings),
                Err(SearchFailure::Cluster(Failure::NeedsFix(found))) => problems.absorb(found),
                Err(failure) => return Err(failure.into()),
            }
        }
        for catalog in &self.catalogs {
            tokio::spawn(catalog.clone().keep_fresh());
        }
        Ok(problems)
    }

    /// For each lookup, the type of the field that each copy reads.
    pub async fn copied_types(&self) -> anyhow::Result<Vec<Vec<ValueType>>> {
        let mut types = Vec::new();
        for LookupState { live, .. } in &self.lookups {
            types.push(live.catalog.copied_types(&live.lookup, &live.plan().await?.indices).await?);
        }
        Ok(types)
    }

    pub fn transport(&self) -> Arc<dyn Transport> {
        self.client.transport.clone()
    }

    /// The key's answer, and the search that leads to it.
    pub async fn explain(
        &self,
        lookup: &Lookup,
        key: Key<'_>,
    ) -> anyhow::Result<(Answer, Explanation)> {
        let explainer = Explainer { searcher: self, latest: Mutex::default() };
        let answer =
            answer_all(&explainer, KeyList::new(lookup, [key].into_iter())).await?.remove(0);
        Ok((answer, explainer.latest.into_inner()))
    }

    pub async fn answer_all<'k>(
        &self,
        lookup: &'k Lookup,
        keys: impl Iterator<Item = Key<'k>>,
    ) -> anyhow::Result<Vec<Answer>> {
        answer_all(self, KeyList::new(lookup, keys)).await
    }

    pub fn lookups(&self) -> impl Iterator<Item = &Lookup> {
        self.lookups.iter().map(|state| &*state.live.lookup)
    }

    pub async fn count_keys_with_several_documents(
        &self,
        lookup: &Lookup,
        keys: &[Key<'_>],
    ) -> anyhow::Result<usize> {
        Ok(live::count_keys_with_several_documents(&self.lookups[lookup.id].live, keys).await?)
    }

    /// Whether any document passes the lookup's filter.
    pub async fn has_documents(&self, lookup: &Lookup) -> anyhow::Result<bool> {
        let live = &self.lookups[lookup.id].live;
        let plan = live.plan().await?;
        if plan.groups.is_empty() {
            return Ok(false);
        }
        Ok(live.client.finds_any(&plan, Address::default(), &query::sample(&plan, 1)).await?)
    }

    async fn fill_lists(
        &self,
        lists: &mut [KeyList<'_>],
        allowance: &mut Allowance<'_>,
    ) -> Result<(), Halt> {
        for list in lists.iter_mut() {
            let LookupState { cache, preloader, .. } = &self.lookups[list.lookup.id];
            if let Some(cache) = cache {
                cache.answer(list, allowance)?;
            } else if let Some(preloader) = preloader {
                preloader.answer(list, allowance)?;
            }
        }
        while lists.iter().any(|list| list.entries.iter().any(|entry| entry.answer.is_none())) {
            let now = Instant::now();
            let mut claims = Claims::new();
            let mut taken = Vec::new();
            let mut fetches = Vec::new();
            for list in lists.iter_mut() {
                let LookupState { live, cache, .. } = &self.lookups[list.lookup.id];
                let oldest_miss = list.oldest_miss;
                let mut fetch = Fetch::new(live.clone(), cache.as_ref(), list);
                for position in fetch.list.unanswered() {
                    let entry = &mut fetch.list.entries[position];
                    let claim = |cache| claims.claim(cache, entry.key, now, oldest_miss);
                    match cache.as_ref().map_or(Claim::Granted, claim) {
                        Claim::Granted => fetch.add(position),
                        Claim::Taken(release) => taken.push(release),
                        Claim::Answered(answer) => {
                            allowance.take(answer.size())?;
                            entry.answer = Some(answer);
                        }
                    }
                }
                fetches.push(fetch);
            }
            live::fetch(&self.client, &mut fetches, allowance).await?;
            // Released before waiting for others, so that no two batches wait for each other.
            drop(claims);
            for mut release in taken {
                // Nothing is ever sent: this returns when the channel closes.
                let _ = release.changed().await;
            }
        }
        Ok(())
    }
}

impl LookupState {
    async fn start(&self, purpose: Purpose) -> SearchResult<Vec<Problem>> {
        let started = Instant::now();
        let mut delays = backoff();
        loop {
            match self.try_to_start(purpose).await {
                Ok(warnings) => {
                    self.live.outage.note_success();
                    return Ok(warnings);
                }
                Err(failure @ SearchFailure::Cluster(Failure::NeedsFix(_))) => return Err(failure),
                Err(failure) if purpose == Purpose::Worker => {
                    _ = self.live.outage.note_failure(started, &failure)
                }
                Err(failure) if started.elapsed() >= BRIEFLY => return Err(failure),
                Err(_) => {}
            }
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }

    async fn try_to_start(&self, purpose: Purpose) -> SearchResult<Vec<Problem>> {
        let plan = self.live.verify().await?;
        if purpose != Purpose::Explain {
            self.live.sample(&plan).await;
            if let Some(preloader) = &self.preloader {
                let name = &self.live.lookup.name;
                let wait = self
                    .live
                    .client
                    .metrics
                    .waits
                    .add(format!("the preloaded index of the lookup {name}"));
                wait.note("the index is being loaded");
                preloader.load().await?;
                tokio::spawn(preloader.clone().keep_fresh());
            }
        }
        Ok(plan.warnings.clone())
    }
}
