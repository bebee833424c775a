//! One lookup's whole index in memory, replaced whole or not at all.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::RwLock;
use serde_json::json;
use smallvec::SmallVec;

use super::failure::Failure;
use super::outage::backoff;
use super::page::Page;
use super::plan::Plan;
use super::scroll::scroll;
use super::source::Source;
use crate::config;
use crate::record::Rejection;
use crate::rules::{Answer, Extract, Lookup, extract_size};
use crate::telemetry::PreloadMetrics;

const PAGE_SIZE: usize = 1000;
/// A term's cost beyond its text and its answer: its place in the table, and the allocator's share.
const TERM_OVERHEAD: usize = 160;

pub struct Preload {
    source: Arc<Source>,
    config: config::Preload,
    metrics: PreloadMetrics,
    table: RwLock<Option<Table>>,
}

struct Table {
    /// `None` if the index or a field did not exist yet, so that every key misses.
    plan: Option<Arc<Plan>>,
    /// `None` for a term whose hits only the server can rank.
    answers: HashMap<Box<str>, Option<Arc<Answer>>>,
    miss: Arc<Answer>,
}

impl Preload {
    pub fn new(source: Arc<Source>, config: config::Preload, metrics: PreloadMetrics) -> Self {
        Self { source, config, metrics, table: RwLock::default() }
    }

    /// `None` for the rare key that memory cannot answer exactly, such as `"007"` for a number.
    pub fn get(&self, key: &str) -> Option<Arc<Answer>> {
        let table = self.table.read();
        let Table { plan, answers, miss } = table.as_ref()?;
        let Some(plan) = plan else { return Some(miss.clone()) };
        answers.get(&*plan.term_of_key(key)?).map_or_else(|| Some(miss.clone()), Clone::clone)
    }

    pub async fn load(&self) -> Result<(), Failure> {
        let lookup = &*self.source.lookup;
        let asked_at = Instant::now();
        let plan = self.source.replan().await?;
        let mut loader =
            Loader { lookup, max_size: self.config.max_size, hits: HashMap::default(), bytes: 0 };
        if let Some(plan) = &plan {
            if let Some(reason) = plan.inexactness(lookup) {
                return Err(
                    loader.refuse(format!("needs exact keys, but {reason}; use `cache` instead"))
                );
            }
            let search = plan.exact_search(lookup, PAGE_SIZE, json!({"match_all": {}}));
            scroll(&self.source.client.cluster, lookup, search, |page| loader.take(plan, &page))
                .await?;
        }
        let answer = |hits: Option<Hits>| Some(Arc::new(lookup.answer(hits?.into_iter())));
        let answers: HashMap<_, _> =
            loader.hits.into_iter().map(|(term, hits)| (term, answer(hits))).collect();
        match answers.values().filter(|answer| answer.is_none()).count() {
            0 => tracing::debug!(
                lookup = lookup.name,
                keys = answers.len(),
                bytes = loader.bytes,
                "preloaded"
            ),
            keys => tracing::warn!(
                lookup = lookup.name,
                keys,
                "keys with several documents are still asked of the server; add `sort` to preload them"
            ),
        }
        let old = self.table.write().replace(Table { plan, answers, miss: Arc::new(Answer::Miss) });
        self.metrics.note_load(asked_at, loader.bytes);
        // Freed here, after the lock is released.
        drop(old);
        Ok(())
    }

    pub async fn keep_fresh(self: Arc<Self>) {
        let refresh = self.config.refresh.0;
        loop {
            tokio::time::sleep(refresh).await;
            // A load is heavy, so its retries are ten times slower than those of a search.
            let mut delays = backoff().map(|delay| refresh.min(delay * 10));
            while let Err(failure) = self.load().await {
                tracing::warn!(
                    lookup = self.source.lookup.name,
                    reason = failure.to_string(),
                    "the refresh failed, so the old copy stays in use"
                );
                tokio::time::sleep(delays.next().unwrap_or(refresh)).await;
            }
        }
    }
}

type Hits = SmallVec<[Result<Extract, Rejection>; 1]>;

struct Loader<'a> {
    lookup: &'a Lookup,
    max_size: config::Size,
    hits: HashMap<Box<str>, Option<Hits>>,
    bytes: usize,
}

impl Loader<'_> {
    fn take(&mut self, plan: &Plan, page: &Page) -> Result<(), Failure> {
        page.check_sources(self.lookup).map_err(|error| self.refuse(error.to_string()))?;
        for hit in &page.hits {
            let doubt = || {
                Failure::Passing(format!(
                    "the keys of a document in {} cannot be listed: the index is new, or they are too many",
                    hit.index
                ))
            };
            let extract = hit.extract(self.lookup);
            for term in plan.terms_of_hit(hit).ok_or_else(doubt)? {
                let entry = self.hits.entry(term.into()).or_insert_with_key(|term| {
                    self.bytes += term.len() + TERM_OVERHEAD;
                    Some(Hits::new())
                });
                entry.take_if(|hits| !page.keeps_order(self.lookup, hits.len() + 1));
                if let Some(hits) =
                    entry.as_mut().filter(|hits| hits.len() < self.lookup.hits.page_size())
                {
                    self.bytes += extract.as_deref().map_or(TERM_OVERHEAD, extract_size);
                    hits.push(extract.clone());
                }
                if self.bytes > self.max_size.0 {
                    let (index, size) = (&self.lookup.index, self.max_size);
                    return Err(self.refuse(format!("`{index}` does not fit in {size}; raise `max_size`, copy less, or use `cache` instead")));
                }
            }
        }
        Ok(())
    }

    fn refuse(&self, message: String) -> Failure {
        Failure::setup(format!("{}.preload", self.lookup.config_key), message)
    }
}
