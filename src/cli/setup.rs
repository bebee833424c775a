//! What every command that reads the configuration does first, and the clients that it may then make.

use std::sync::Arc;

use tokio::runtime::Runtime;

use super::threads;
use crate::budget::Budget;
use crate::config::{self, Config, ConfigFiles, Problem, Problems};
use crate::enrich::{self, Enricher};
use crate::kafka::Side;
use crate::registry::{
    LoadedSchema, LocalSchema, Registry, RegistryClient, RegistryJob, SchemaSource,
};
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
    pub schemas: Option<SchemaSettings>,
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

/// All of a source of schemas that can be had before the mappings are read.
pub struct SchemaSettings {
    origin: SchemaOrigin,
    format: config::OutputFormat,
}

enum SchemaOrigin {
    Registry { client: Box<RegistryClient>, config: Box<config::SchemaRegistry> },
    Files(Box<LoadedSchema>),
}

impl SchemaSettings {
    /// Whether the schema is at hand, so that it can also be applied to records that are given as JSON.
    pub fn is_local(&self) -> bool {
        matches!(self.origin, SchemaOrigin::Files(_))
    }

    /// The searcher must have started. Only a registry needs `kafka`.
    pub async fn build(
        self,
        setup: &Setup,
        kafka: Option<&kafka::Settings>,
        purpose: Purpose,
    ) -> anyhow::Result<SchemaSource> {
        let rules = &setup.rules;
        let types = setup.searcher().copied_types().await?;
        let mut changes = rules.changes(&types);
        // A tool shows the whole record, also what the job does not touch.
        changes.touched.take_if(|_| purpose != Purpose::Worker);
        let changes = changes.into();
        rules.set_mapped_types(types)?;
        let bounds = enrich::bounds(setup.limits);
        Ok(match self.origin {
            SchemaOrigin::Files(input) => SchemaSource::Local(
                LocalSchema::new(input.into(), &self.format, changes, bounds)?.into(),
            ),
            SchemaOrigin::Registry { client, config } => {
                let job = RegistryJob {
                    format: self.format,
                    topics: kafka.ok_or_else(|| no_kafka("schema_registry"))?.names.clone(),
                    changes,
                    reads_keys: rules.reads_kafka_key(),
                    bounds,
                    is_dry_run: purpose != Purpose::Worker,
                };
                SchemaSource::Registry(Registry::new(*client, &config, job).into())
            }
        })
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
        let mut config_hash = config.hash;
        let origin = match (config.schema_registry, config.schema) {
            (Some(settings), _) => {
                let requests = metrics.registry_requests.clone();
                let client = RegistryClient::new(&settings, requests, &mut problems);
                let config = settings.into();
                client.map(|client| SchemaOrigin::Registry { client: client.into(), config })
            }
            (None, Some(files)) => {
                let loaded = LoadedSchema::load(&files).map_err(|problem| problems.push(problem));
                // Workers with different files do different jobs.
                config_hash.extend(loaded.iter().map(|input| format!("-{}", input.fingerprint())));
                loaded.ok().map(|input| SchemaOrigin::Files(input.into()))
            }
            (None, None) => None,
        };
        let schemas = origin.map(|origin| SchemaSettings { origin, format: output.format.clone() });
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
            schemas,
            metrics,
            budget,
            batching: config.batch,
            limits,
            http: config.http,
            config_hash,
            // Enough to keep every request slot busy while other batches are parsed and written.
            parallel_batches: search.concurrency.0 + 2,
            runtime: Box::leak(Box::new(threads::runtime()?)),
        };
        Ok((parts, problems))
    }

    pub fn load(files: &ConfigFiles) -> anyhow::Result<Self> {
        let (config, problems) = config::load(files)?;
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
    pub fn take_schemas_to_read(&mut self) -> anyhow::Result<Option<SchemaSource>> {
        let Some((settings, kafka)) = self.schemas.take().zip(self.kafka.as_ref()) else {
            return Ok(None);
        };
        let (format, changes) = (config::OutputFormat::Json, Arc::default());
        let bounds = enrich::bounds(self.limits);
        Ok(Some(match settings.origin {
            SchemaOrigin::Files(input) => SchemaSource::Local(
                LocalSchema::new(input.into(), &format, changes, bounds)?.into(),
            ),
            SchemaOrigin::Registry { client, config } => {
                let topics = kafka.names.clone();
                let job = RegistryJob {
                    format,
                    topics,
                    changes,
                    reads_keys: false,
                    bounds,
                    is_dry_run: true,
                };
                SchemaSource::Registry(Registry::new(*client, &config, job).into())
            }
        }))
    }

    pub fn enricher(&self, schemas: Option<SchemaSource>) -> Arc<Enricher> {
        let (searcher, budget, runtime) =
            (self.searcher().clone(), self.budget.clone(), self.runtime.handle().clone());
        Arc::new(
            Enricher::new(&self.rules, searcher, budget, self.limits, &self.metrics, runtime)
                .with_schemas(schemas.map(Arc::new)),
        )
    }
}
