//! Decides when a record that cannot be read is at fault, and when the registry is.
//!
//! Every registry has a schema 1, so the wrong one would make each record look corrupt.

use std::sync::Arc;
use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::time::Instant;

use super::client::RegistryClient;
use crate::codec::SchemaId;
use crate::failure::Failure;

const CACHE_SIZE: usize = 4096;
/// For so long nobody asks again for an id that was absent. A producer may register it at any time.
const ABSENCE_IS_SURE_FOR: Duration = Duration::from_secs(2);
/// For so long one more question settles it, with no wait for the registry's other nodes.
const ABSENCE_IS_LIKELY_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    Sure,
    Likely,
    Unknown,
}

/// Each context of a registry has ids of its own, and the subject tells the context.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SchemaKey {
    pub subject: String,
    pub id: SchemaId,
}

pub struct Trust {
    client: Arc<RegistryClient>,
    /// Those of which a record was read rightly.
    topics: Cache<String, ()>,
    /// By subject.
    last_found: Cache<String, SchemaId>,
    absent: Cache<SchemaKey, Instant>,
}

impl Trust {
    pub fn new(client: Arc<RegistryClient>) -> Self {
        Self {
            client,
            topics: Cache::new(CACHE_SIZE),
            last_found: Cache::new(CACHE_SIZE),
            absent: Cache::new(CACHE_SIZE),
        }
    }

    pub fn covers(&self, topic: &str) -> bool {
        self.topics.get(topic).is_some()
    }

    pub fn grant(&self, topic: &str) {
        self.topics.insert(topic.to_owned(), ());
    }

    /// `ids` are those of the topic's unreadable records. They earn the trust if `subject` lists one.
    pub async fn require(
        &self,
        topic: &str,
        subject: &str,
        ids: &[SchemaId],
    ) -> Result<(), Failure> {
        debug_assert!(!ids.is_empty(), "trust is needed only to reject a record");
        if self.covers(topic) {
            return Ok(());
        }
        let versions = self.client.versions(subject).await?;
        if !versions.iter().any(|version| version.ids.iter().any(|id| ids.contains(id))) {
            let message = format!(
                "no record has decoded with the schemas of {}, and its subject `{subject}` does not list the id {}; is this the registry that the producers use? If so, let this user read that subject",
                self.client.url(),
                ids[0]
            );
            self.client.note_failure();
            return Err(Failure::needs_fix("schema_registry.url", message));
        }
        self.grant(topic);
        Ok(())
    }

    pub fn absence(&self, key: &SchemaKey) -> Absence {
        match self.absent.get(key).map(|since| since.elapsed()) {
            Some(age) if age < ABSENCE_IS_SURE_FOR => Absence::Sure,
            Some(age) if age < ABSENCE_IS_LIKELY_FOR => Absence::Likely,
            _ => Absence::Unknown,
        }
    }

    pub fn note_found(&self, key: &SchemaKey) {
        self.last_found.insert(key.subject.clone(), key.id);
    }

    /// Karapace denies access with the very answer that it gives for an unknown id. So an id counts
    /// as absent only while one that was found before still is.
    pub async fn note_absent(&self, key: SchemaKey) -> Result<(), Failure> {
        let SchemaKey { subject, id } = &key;
        if let Some(known) = self.last_found.get(subject)
            && self.client.schema(known, subject).await?.is_none()
        {
            let message = format!(
                "{} shows neither the schema {id} nor {known}, which it had before; let this user read `{subject}`, or restart the worker if {known} was deleted for good",
                self.client.url()
            );
            self.client.note_failure();
            return Err(Failure::needs_fix("schema_registry", message));
        }
        self.absent.insert(key, Instant::now());
        Ok(())
    }
}
