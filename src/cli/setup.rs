//! What every command that reads the configuration does first, and the clients that it may then make.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Runtime;

use super::threads;
use crate::budget::Budget;
use crate::config::{self, Config, Problem, Problems};
use crate::enrich::{self, Enricher};
use crate::registry::{Registry, RegistryClient, RegistryJob};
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
    pub registry: Option<RegistrySettings>,
    pub metrics: Arc<Metrics>,
    pub budget: Arc<Budget>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    pub http: config::Http,
    pub config_hash: String,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    /// Never dropped: that would wait for threads that may be blocked, and the process ends anyway.
    pub runtime: &'static Runtime,
}

/// All of a registry that can be had before the mappings are read.
pub struct RegistrySettings {
    client: RegistryClient,
    config: config::SchemaRegistry,
    format: config::OutputFormat,
}

impl RegistrySettings {
    /// The searcher must have started.
    pub async fn build(
        self,
        rules: &Rules,
        searcher: &Searcher,
        kafka: &kafka::Settings,
        limits: config::Limits,
        purpose: Purpose,
    ) -> anyhow::Result<Registry> {
        let types = searcher.copied_types().await?;
        let changes = rules.changes(&types).into();
        rules.set_mapped_types(types)?;
        let job = RegistryJob {
            format: self.format,
            topics: kafka.names.clone(),
            changes,
            reads_keys: rules.reads_kafka_key(),
            bounds: enrich::bounds(limits),
            is_dry_run: purpose != Purpose::Worker,
        };
        Ok(Registry::new(self.client, &self.config, job))
    }
}

/// Only for a job that needs them in plain JSON. The searcher must have started.
pub async fn read_mapped_types(rules: &Rules, searcher: &Searcher) -> anyhow::Result<()> {
    if rules.typing().needs_mapped_types() {
        rules.set_mapped_types(searcher.copied_types().await?)?;
    }
    Ok(())
}

pub fn no_kafka(command: &str) -> Problems {
    let fix = "add `brokers`, `group`, `input` and `output` below it";
    Problem::new("kafka", format!("is required by `{command}`; {fix}")).into()
}

impl SoundParts {
    pub fn new(config: Config, mut problems: Problems) -> anyhow::Result<(Self, Problems)> {
        telemetry::init_logs(&config.log);
        let (limits, search) = (config.limits, &config.elasticsearch);
        let budget = Budget::new(limits.memory());
        let metrics = Arc::new(Metrics::new()?);
        let kafka = config.kafka.and_then(|kafka| {
            kafka::Settings::new(
                kafka,
                config.output.as_ref().unwrap_or(&config::Output::default()),
                config.schema_registry.is_some(),
                &mut problems,
            )
        });
        let registry = config.schema_registry.and_then(|settings| {
            Some(RegistrySettings {
                client: RegistryClient::new(
                    &settings,
                    metrics.registry_requests.clone(),
                    &mut problems,
                )?,
                config: settings,
                format: config
                    .output
                    .as_ref()
                    .map(|output| output.format.clone())
                    .unwrap_or_default(),
            })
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
            registry,
            metrics,
            budget,
            batching: config.batch,
            limits,
            http: config.http,
            config_hash: config.hash,
            // Enough to keep every request slot busy while other batches are parsed and written.
            parallel_batches: search.concurrency.0 + 2,
            runtime: Box::leak(Box::new(threads::runtime()?)),
        };
        Ok((parts, problems))
    }
}

impl Setup {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (config, problems) = config::load(path)?;
        Self::new(config, problems)
    }

    /// Fails on any error, and logs the warnings.
    pub fn new(config: Config, problems: Problems) -> anyhow::Result<Self> {
        let (parts, problems) = SoundParts::new(config, problems)?;
        problems.into_result()?.iter().for_each(Problem::log_as_warning);
        Ok(Self {
            searcher: Arc::new(parts.searcher.expect("only an error leaves it out")),
            rules: parts.rules,
            kafka: parts.kafka,
            registry: parts.registry,
            metrics: parts.metrics,
            budget: parts.budget,
            batching: parts.batching,
            limits: parts.limits,
            http: parts.http,
            config_hash: parts.config_hash,
            parallel_batches: parts.parallel_batches,
            runtime: parts.runtime,
        })
    }

    /// Makes sure that every lookup can be answered.
    pub async fn start_searcher(&self, purpose: Purpose) -> anyhow::Result<()> {
        self.searcher.start(purpose).await?.into_result()?.iter().for_each(Problem::log_as_warning);
        read_mapped_types(&self.rules, &self.searcher).await
    }

    pub fn kafka_for(&self, command: &str) -> Result<&kafka::Settings, Problems> {
        self.kafka.as_ref().ok_or_else(|| no_kafka(command))
    }

    pub fn reader(&self, command: &str) -> anyhow::Result<kafka::Reader> {
        kafka::Reader::connect(self.kafka_for(command)?, self.runtime.handle())
    }

    /// For a tool that only shows records, and so needs no mappings.
    pub fn take_registry_to_read(&mut self) -> Option<Registry> {
        let (RegistrySettings { client, config, .. }, kafka) =
            (self.registry.take()?, self.kafka.as_ref()?);
        let job = RegistryJob {
            format: config::OutputFormat::Json,
            topics: kafka.names.clone(),
            changes: Arc::default(),
            reads_keys: false,
            bounds: enrich::bounds(self.limits),
            is_dry_run: true,
        };
        Some(Registry::new(client, &config, job))
    }

    pub fn enricher(&self, registry: Option<Registry>) -> Arc<Enricher> {
        let (searcher, budget, runtime) =
            (self.searcher.clone(), self.budget.clone(), self.runtime.handle().clone());
        Arc::new(
            Enricher::new(&self.rules, searcher, budget, self.limits, &self.metrics, runtime)
                .with_registry(registry),
        )
    }
}
