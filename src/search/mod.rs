//! Keys in, answers out. An answer is whole or it is not given: an error is never a miss.

mod cluster;
mod failure;
mod fetch;
mod inspect;
mod msearch;
mod outage;
mod page;
mod plan;
mod query;
mod source;

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;

pub use cluster::Cluster;
use failure::Failure;
pub use inspect::Inspection;

use crate::config::{self, Problems};
use crate::rules::{Answer, Lookup};
use crate::telemetry::Metrics;
use msearch::MultiSearch;
use source::Source;

#[derive(Clone, Copy)]
pub struct Question<'a> {
    /// The lookup's position in the configuration.
    pub lookup: usize,
    pub key: &'a str,
}

/// What to do about a cluster that cannot be reached at start.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Wait,
    FailPromptly,
}

pub struct Searcher {
    client: Arc<MultiSearch>,
    sources: Vec<Arc<Source>>,
}

impl Searcher {
    pub fn new(
        cluster: Cluster,
        config: &config::Elasticsearch,
        lookups: &[Arc<Lookup>],
        metrics: &Arc<Metrics>,
    ) -> Self {
        let client = Arc::new(MultiSearch::new(cluster, config, metrics.clone()));
        let give_up_after = config.give_up_after.map(|period| period.0);
        let sources = lookups
            .iter()
            .map(|lookup| Arc::new(Source::new(lookup.clone(), client.clone(), give_up_after)))
            .collect();
        Self { client, sources }
    }

    /// Checks the chosen lookups against the cluster. Fails only if the cluster does not answer.
    pub async fn verify(
        &self,
        patience: Patience,
        is_chosen: impl Fn(&Lookup) -> bool,
    ) -> anyhow::Result<Problems> {
        let chosen = self.sources.iter().filter(|source| is_chosen(&source.lookup));
        let mut problems = Problems::default();
        for result in
            join_all(chosen.map(|source| persist(source, patience, || source.verify()))).await
        {
            match result {
                Ok(warnings) => problems.warnings.extend(warnings),
                Err(Failure::Setup(found)) => problems.absorb(found.into_iter().collect()),
                Err(passing) => return Err(passing.into()),
            }
        }
        Ok(problems)
    }

    /// One answer for each question, in order.
    pub async fn answer(&self, questions: &[Question<'_>]) -> anyhow::Result<Vec<Arc<Answer>>> {
        self.answer_afresh(questions).await
    }

    pub async fn inspect(&self, question: Question<'_>) -> anyhow::Result<Inspection> {
        self.sources[question.lookup].inspect(question.key).await
    }

    /// As [`Self::answer`], but always from the cluster.
    pub async fn answer_afresh(
        &self,
        questions: &[Question<'_>],
    ) -> anyhow::Result<Vec<Arc<Answer>>> {
        Ok(fetch::fetch(&self.client, &self.sources, questions)
            .await?
            .into_iter()
            .map(Arc::new)
            .collect())
    }
}

/// Repeats a step of start-up while it fails for a passing reason, as far as `patience` goes.
async fn persist<T, F: Future<Output = Result<T, Failure>>>(
    source: &Source,
    patience: Patience,
    step: impl Fn() -> F,
) -> Result<T, Failure> {
    /// Enough to ride out a stray 429, and over within a second.
    const PROMPT_RETRIES: usize = 3;
    let mut delays = outage::backoff().take(if patience == Patience::Wait {
        usize::MAX
    } else {
        PROMPT_RETRIES
    });
    let started = Instant::now();
    loop {
        match (step().await, delays.next()) {
            (Err(failure @ Failure::Passing(_)), Some(delay))
                if patience == Patience::Wait || started.elapsed().as_secs() == 0 =>
            {
                if patience == Patience::Wait {
                    source.outage.note_failure(&source.lookup.name, started, &failure);
                }
                tokio::time::sleep(delay).await;
            }
            (result, _) => {
                source.outage.note_success(&source.lookup.name);
                return result;
            }
        }
    }
}
