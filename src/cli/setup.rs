//! What every command that reads the configuration does first.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Runtime;

use crate::config::{self, Problem, Problems};
use crate::enrich::Enricher;
use crate::search::{Cluster, Patience, Searcher};
use crate::telemetry::{self, Metrics};
use crate::{kafka, rules};

/// A configuration, compiled. Nothing has been connected to yet.
pub struct Setup {
    pub enricher: Arc<Enricher>,
    pub kafka: Option<kafka::Settings>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    pub http: config::Http,
    /// Never dropped: that would wait for threads that may be blocked, and the process ends anyway.
    pub runtime: &'static Runtime,
}

impl Setup {
    /// Fails on any error, and logs the warnings.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (setup, problems) = Self::load_leniently(path)?;
        problems.into_result()?.iter().for_each(Problem::log_as_warning);
        Ok(setup)
    }

    /// The result is fit to use only if there are no errors.
    pub fn load_leniently(path: &Path) -> anyhow::Result<(Self, Problems)> {
        let (config, mut problems) = config::load(path)?;
        telemetry::init_logs(&config.log);
        let kafka = config.kafka.map(|kafka| kafka::Settings::new(kafka, &mut problems));
        let cluster = Cluster::new(&config.elasticsearch, &mut problems);
        let lookups: Vec<_> =
            rules::compile(config.lookups, &mut problems).into_iter().map(Arc::new).collect();
        let metrics = Arc::new(Metrics::new(&lookups)?);
        let runtime = Box::leak(Box::new(Runtime::new()?));
        let enricher = Arc::new(Enricher {
            searcher: Searcher::new(cluster, &config.elasticsearch, &lookups, &metrics),
            lookups,
            metrics,
            max_record_size: config.limits.record_size.0,
            // Enough to keep every request slot busy while other batches are parsed and written.
            parallel_batches: config.elasticsearch.concurrency.0 + 2,
            runtime: runtime.handle().clone(),
        });
        Ok((
            Self {
                enricher,
                kafka,
                batching: config.batch,
                limits: config.limits,
                http: config.http,
                runtime,
            },
            problems,
        ))
    }

    /// Makes sure that every lookup can be answered.
    pub async fn connect_to_search(&self, patience: Patience) -> anyhow::Result<()> {
        self.enricher
            .searcher
            .start(patience, |_| true)
            .await?
            .into_result()?
            .iter()
            .for_each(Problem::log_as_warning);
        Ok(())
    }
}
