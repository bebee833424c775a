//! The one way in for the rest of inlay, whether a job's schemas are in a registry or in files.

use std::sync::Arc;

use super::framings::{Framings, RawRecord};
use super::local::LocalSchema;
use super::remote::Registry;
use crate::config::Problem;
use crate::failure::Failure;
use crate::record::OwnedRecord;
use crate::rules::Rules;
use crate::search::Searcher;

pub enum SchemaSource {
    Registry(Box<Registry>),
    Local(Box<LocalSchema>),
}

impl SchemaSource {
    /// For a worker: lets derived schemas follow the mappings, and fails if the job cannot write its own.
    pub async fn start(&mut self, rules: &Rules, searcher: &Arc<Searcher>) -> anyhow::Result<()> {
        match self {
            Self::Registry(registry) => registry.start(rules, searcher).await,
            Self::Local(local) => local.start(rules, searcher).await,
        }
    }

    pub async fn framings<'a>(&self, records: &[RawRecord<'a>]) -> anyhow::Result<Framings<'a>> {
        match self {
            Self::Registry(registry) => registry.framings(records).await,
            Self::Local(local) => Ok(local.framings(records)),
        }
    }

    /// Reads the mappings again, and says whether these framings were made for others.
    pub async fn is_outdated(&self, framings: &Framings<'_>) -> bool {
        let mappings = match self {
            Self::Registry(registry) => &registry.mappings,
            Self::Local(local) => &local.mappings,
        };
        let Some(mappings) = mappings else { return false };
        mappings.refresh().await;
        !Arc::ptr_eq(&mappings.changes(), &framings.changes)
    }

    /// Fails as a worker would on any schema that the input may have. Gives the warnings.
    pub async fn check(&self) -> Result<Vec<Problem>, Failure> {
        match self {
            Self::Registry(registry) => registry.check_versions().await,
            Self::Local(local) => local.require_steady_output().map(|()| Vec::new()),
        }
    }

    /// Fails as a worker would on these records of a topic, unless one is fine. Gives the warnings.
    pub async fn check_records(
        &self,
        topic: &str,
        records: &[OwnedRecord],
    ) -> Result<Vec<Problem>, Failure> {
        match self {
            Self::Registry(registry) => registry.check_records(topic, records).await,
            Self::Local(local) => local.check_records(topic, records).map(|()| Vec::new()),
        }
    }

    pub fn local(&self) -> Option<&LocalSchema> {
        if let Self::Local(local) = self { Some(local) } else { None }
    }
}
