//! Keys in, answers out. An answer is whole or it is not given: an error is never a miss.

mod cache;
mod cluster;
mod exact;
mod failure;
mod fetch;
mod fold;
mod inspect;
mod msearch;
mod outage;
mod page;
mod plan;
mod preload;
mod query;
mod scroll;
mod source;
mod start;

use std::sync::Arc;
use std::time::Instant;

pub use cluster::Cluster;
pub use inspect::Inspection;
pub use start::Patience;

use crate::config;
use crate::rules::{Answer, Lookup};
use crate::telemetry::{CacheMetrics, Metrics};
use cache::{Cache, Claim, Flight};
use msearch::MultiSearch;
use preload::Preload;
use source::Source;

#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// The lookup's position in the configuration.
    pub lookup: usize,
    pub key: &'a str,
}

/// What a lookup remembers between batches.
enum Memory {
    Nothing,
    Cache(Box<Cache>, CacheMetrics),
    Preload(Arc<Preload>),
}

pub struct Searcher {
    client: Arc<MultiSearch>,
    /// Both in the order of the lookups.
    sources: Vec<Arc<Source>>,
    memories: Vec<Memory>,
}

impl Searcher {
    pub fn new(
        cluster: Cluster,
        config: &config::Elasticsearch,
        lookups: &[Arc<Lookup>],
        metrics: &Arc<Metrics>,
    ) -> Self {
        let client = Arc::new(MultiSearch::new(cluster, config, metrics.clone()));
        let sources: Vec<_> = lookups
            .iter()
            .map(|lookup| Arc::new(Source::new(lookup.clone(), client.clone(), config)))
            .collect();
        let memory = |source: &Arc<Source>| match &*source.lookup {
            Lookup { name, preload: Some(preload), .. } => Memory::Preload(
                Preload::new(source.clone(), *preload, metrics.preload(name)).into(),
            ),
            Lookup { name, cache: Some(cache), .. } => {
                Memory::Cache(Cache::new(cache).into(), metrics.cache(name))
            }
            _ => Memory::Nothing,
        };
        Self { client, memories: sources.iter().map(memory).collect(), sources }
    }

    /// One answer for each question, in order: from memory where allowed, else from the cluster.
    pub async fn answer(&self, questions: &[Question<'_>]) -> anyhow::Result<Vec<Arc<Answer>>> {
        let mut answers = self.recall(questions);
        while answers.iter().any(Option::is_none) {
            let (mut flight, now) = (Flight::new(), Instant::now());
            let (mut mine, mut landings) = (Vec::new(), Vec::new());
            for (question, answer) in
                questions.iter().zip(&mut answers).filter(|(_, answer)| answer.is_none())
            {
                match self
                    .cache_of(question)
                    .map_or(Claim::Granted, |cache| flight.claim(cache, question.key, now))
                {
                    Claim::Granted => mine.push((*question, answer)),
                    Claim::Answered(known) => *answer = Some(known),
                    Claim::Taken(landing) => landings.push(landing),
                }
            }
            let (asked, places): (Vec<_>, Vec<_>) = mine.into_iter().unzip();
            places
                .into_iter()
                .zip(self.answer_afresh(&asked).await?)
                .for_each(|(place, answer)| *place = Some(answer));
            // Landed before waiting for others, so that no two batches wait for each other.
            drop(flight);
            for landing in landings {
                landing.wait().await;
            }
        }
        Ok(answers.into_iter().flatten().collect())
    }

    /// As [`Self::answer`], but always from the cluster. Caches learn the answers.
    pub async fn answer_afresh(
        &self,
        questions: &[Question<'_>],
    ) -> anyhow::Result<Vec<Arc<Answer>>> {
        let fetched = fetch::fetch(&self.client, &self.sources, questions.iter().copied()).await?;
        for (question, fetched) in questions.iter().zip(&fetched) {
            if let Some(cache) = self.cache_of(question) {
                cache.put(question.key, &fetched.answer, fetched.asked_at);
            }
        }
        Ok(fetched.into_iter().map(|fetched| fetched.answer).collect())
    }

    pub async fn inspect(&self, question: Question<'_>) -> anyhow::Result<Inspection> {
        self.sources[question.lookup].inspect(question.key).await
    }

    fn recall(&self, questions: &[Question<'_>]) -> Vec<Option<Arc<Answer>>> {
        let now = Instant::now();
        let recall = |question: &Question<'_>| match &self.memories[question.lookup] {
            Memory::Nothing => None,
            Memory::Preload(preload) => preload.get(question.key),
            Memory::Cache(cache, metrics) => {
                let known = cache.get(question.key, now);
                if known.is_some() { &metrics.hits } else { &metrics.misses }.inc();
                known
            }
        };
        questions.iter().map(recall).collect()
    }

    fn cache_of(&self, question: &Question<'_>) -> Option<&Cache> {
        match &self.memories[question.lookup] {
            Memory::Cache(cache, _) => Some(cache),
            _ => None,
        }
    }
}
