//! What every command that reads the configuration does first. Nothing is connected to here.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Runtime;

use crate::budget::Budget;
use crate::config::{self, Problem, Problems};
use crate::enrich::Enricher;
use crate::rules::Rules;
use crate::search::{Cluster, Purpose, Searcher};
use crate::telemetry::{self, Metrics};
use crate::{kafka, rules};

/// A configuration without errors, compiled.
pub type Setup = Compiled<Arc<Searcher>>;

/// The parts of a configuration that have no errors.
pub type SoundParts = Compiled<Option<Searcher>>;

pub struct Compiled<S> {
    pub searcher: S,
    pub rules: Rules,
    pub kafka: Option<kafka::Settings>,
    pub metrics: Arc<Metrics>,
    pub budget: Arc<Budget>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    pub http: config::Http,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    /// Never dropped: that would wait for threads that may be blocked, and the process ends anyway.
    pub runtime: &'static Runtime,
}

impl SoundParts {
    pub fn load(path: &Path) -> anyhow::Result<(Self, Problems)> {
        let (config, mut problems) = config::load(path)?;
        telemetry::init_logs(&config.log);
        let (limits, search) = (config.limits, &config.elasticsearch);
        let budget = Budget::new(limits.memory());
        let metrics = Arc::new(Metrics::new()?);
        let kafka = config.kafka.and_then(|kafka| {
            kafka::Settings::new(
                kafka,
                config.output.as_ref().unwrap_or(&config::Output::default()),
                &mut problems,
            )
        });
        let is_needed = config.output.is_none() || !config.lookups.is_empty();
        let cluster = Cluster::new(search, is_needed, limits, &budget, &mut problems);
        let rules =
            rules::compile(config.lookups, config.output, config.dotted_names, &mut problems);
        let parts = Self {
            searcher: cluster
                .map(|cluster| Searcher::new(Arc::new(cluster), search, &rules.lookups, &metrics)),
            rules,
            kafka,
            metrics,
            budget,
            batching: config.batch,
            limits,
            http: config.http,
            // Enough to keep every request slot busy while other batches are parsed and written.
            parallel_batches: search.concurrency.0 + 2,
            runtime: Box::leak(Box::new(Runtime::new()?)),
        };
        Ok((parts, problems))
    }
}

impl Setup {
    /// Fails on any error, and logs the warnings.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (parts, problems) = SoundParts::load(path)?;
        problems.into_result()?.iter().for_each(Problem::log_as_warning);
        Ok(Self {
            searcher: Arc::new(parts.searcher.expect("only an error leaves it out")),
            rules: parts.rules,
            kafka: parts.kafka,
            metrics: parts.metrics,
            budget: parts.budget,
            batching: parts.batching,
            limits: parts.limits,
            http: parts.http,
            parallel_batches: parts.parallel_batches,
            runtime: parts.runtime,
        })
    }

    /// Makes sure that every lookup can be answered.
    pub async fn start_searcher(&self, purpose: Purpose) -> anyhow::Result<()> {
        self.searcher.start(purpose).await?.into_result()?.iter().for_each(Problem::log_as_warning);
        Ok(())
    }

    pub fn enricher(&self) -> Arc<Enricher> {
        let (searcher, budget, runtime) =
            (self.searcher.clone(), self.budget.clone(), self.runtime.handle().clone());
        Arc::new(Enricher::new(&self.rules, searcher, budget, self.limits, &self.metrics, runtime))
    }
}
