//! What every command that reads the configuration does first, and the clients that it may then make.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Runtime;

use super::threads;
use crate::budget::Budget;
use crate::config::{self, Config, Problem, Problems};
use crate::enrich::{self, Enricher};
use crate::kafka::Side;
use crate::registry::{Registry, RegistryClient, RegistryJob};
use crate::rules::Rules;
use crate::search::{Cluster, Purpose, Searcher};
use crate::telemetry::{self, Metrics};
use crate::{kafka, rules};

/// A configuration, compiled.
pub struct Setup {
    /// Only an error in the configuration leaves it out.
    pub searcher: Option<Arc<Searcher>>,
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
        setup: &Setup,
        kafka: &kafka::Settings,
        purpose: Purpose,
    ) -> anyhow::Result<Registry> {
        let rules = &setup.rules;
        let types = setup.searcher().copied_types().await?;
        let changes = rules.changes(&types).into();
        rules.set_mapped_types(types)?;
        let job = RegistryJob {
            format: self.format,
            topics: kafka.names.clone(),
            changes,
            reads_keys: rules.reads_kafka_key(),
            bounds: enrich::bounds(setup.limits),
            is_dry_run: purpose != Purpose::Worker,
        };
        Ok(Registry::new(self.client, &self.config, job))
    }
}

pub fn no_kafka(command: &str) -> Problems {
    let fix = "add `brokers`, `group`, `input` and `output` below it";
    Problem::new("kafka", format!("is required by `{command}`; {fix}")).into()
}

impl Setup {
    /// Compiles the parts that have no errors.
    pub fn sound_parts(config: Config, mut problems: Problems) -> anyhow::Result<(Self, Problems)> {
        telemetry::init_logs(&config.log);
        let (limits, search) = (config.limits, &config.elasticsearch);
        let budget = Budget::new(limits.memory());
        let metrics = Arc::new(Metrics::new()?);
        let no_output = config::Output::default();
        let output = config.output.as_ref().unwrap_or(&no_output);
        let has_registry = config.schema_registry.is_some();
        let kafka = config
            .kafka
            .and_then(|kafka| kafka::Settings::new(kafka, output, has_registry, &mut problems));
        let registry = config.schema_registry.and_then(|settings| {
            let requests = metrics.registry_requests.clone();
            let client = RegistryClient::new(&settings, requests, &mut problems)?;
            Some(RegistrySettings { client, config: settings, format: output.format.clone() })
        });
        let is_needed = config.output.is_none() || !config.lookups.is_empty();
        let cluster = Cluster::new(search, is_needed, limits, &budget, &mut problems);
        let rules =
            rules::compile(config.lookups, config.output, config.dotted_names, &mut problems);
        let searcher = cluster
            .map(|cluster| Searcher::new(Arc::new(cluster), search, &rules.lookups, &metrics));
        let parts = Self {
            searcher: searcher.map(Arc::new),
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

    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (config, problems) = config::load(path)?;
        Self::new(config, problems)
    }

    /// Fails on any error, and logs the warnings.
    pub fn new(config: Config, problems: Problems) -> anyhow::Result<Self> {
        let (setup, problems) = Self::sound_parts(config, problems)?;
        problems.into_result()?.iter().for_each(Problem::log_as_warning);
        Ok(setup)
    }

    pub fn searcher(&self) -> &Arc<Searcher> {
        self.searcher.as_ref().expect("only an error leaves it out")
    }

    /// Makes sure that every lookup can be answered.
    pub async fn start_searcher(&self, purpose: Purpose) -> anyhow::Result<()> {
        let warnings = self.searcher().start(purpose).await?.into_result()?;
        warnings.iter().for_each(Problem::log_as_warning);
        self.read_mapped_types().await
    }

    /// Only for a job that needs them in plain JSON. The searcher must have started.
    pub async fn read_mapped_types(&self) -> anyhow::Result<()> {
        if self.rules.typing().needs_mapped_types() {
            self.rules.set_mapped_types(self.searcher().copied_types().await?)?;
        }
        Ok(())
    }

    pub fn kafka_for(&self, command: &str) -> Result<&kafka::Settings, Problems> {
        self.kafka.as_ref().ok_or_else(|| no_kafka(command))
    }

    pub fn reader(&self, command: &str, side: Side) -> anyhow::Result<kafka::Reader> {
        kafka::Reader::connect(self.kafka_for(command)?, side, self.runtime.handle())
    }

    /// For the cluster that has this topic. A name that both have stands for the input.
    pub fn reader_of(&self, command: &str, topic: &str) -> anyhow::Result<kafka::Reader> {
        let settings = self.kafka_for(command)?;
        if settings.config.output_cluster.is_none() || !settings.names.may_write(topic) {
            return self.reader(command, Side::Consumer);
        }
        if settings.names.is_input(topic) {
            let reader = self.reader(command, Side::Consumer)?;
            if reader.topics().any(|existing| existing == topic) {
                return Ok(reader);
            }
        }
        self.reader(command, Side::Producer)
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
            (self.searcher().clone(), self.budget.clone(), self.runtime.handle().clone());
        Arc::new(
            Enricher::new(&self.rules, searcher, budget, self.limits, &self.metrics, runtime)
                .with_registry(registry),
        )
    }
}
