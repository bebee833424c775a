//! Decides when a record that cannot be read is to blame, and when the registry is.
//!
//! Every registry has a schema 1, so the wrong one would make each record look corrupt.

use std::time::Duration;

use quick_cache::sync::Cache;
use tokio::time::Instant;

use super::client::Client;
use super::outputs::MOST_VERSIONS;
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

pub struct Trust {
    /// Those of which a record was read rightly.
    topics: Cache<String, ()>,
    /// By subject.
    last_found: Cache<String, SchemaId>,
    absent: Cache<(String, SchemaId), Instant>,
}

impl Trust {
    pub fn new() -> Self {
        Self {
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
        client: &Client,
        topic: &str,
        subject: &str,
        ids: &[SchemaId],
    ) -> Result<(), Failure> {
        if self.covers(topic) {
            return Ok(());
        }
        let versions = client.versions(subject, MOST_VERSIONS).await?;
        if !versions.iter().any(|version| version.ids.iter().any(|id| ids.contains(id))) {
            let message = format!(
                "no record has decoded with the schemas of {}, and its subject `{subject}` does not list the id {}; is this the registry that the producers use? If so, let this user read that subject",
                client.url(),
                ids[0]
            );
            client.note_failure();
            return Err(Failure::needs_fix("schema_registry.url", message));
        }
        self.grant(topic);
        Ok(())
    }

    pub fn absence(&self, subject: &str, id: SchemaId) -> Absence {
        match self.absent.get(&(subject.to_owned(), id)).map(|since| since.elapsed()) {
            Some(age) if age < ABSENCE_IS_SURE_FOR => Absence::Sure,
            Some(age) if age < ABSENCE_IS_LIKELY_FOR => Absence::Likely,
            _ => Absence::Unknown,
        }
    }

    pub fn note_found(&self, subject: &str, id: SchemaId) {
        self.last_found.insert(subject.to_owned(), id);
    }

    /// Karapace denies access with the very answer that it gives for an unknown id. So an id counts
    /// as absent only while one that was found before still is.
    pub async fn note_absent(
        &self,
        client: &Client,
        subject: &str,
        id: SchemaId,
    ) -> Result<(), Failure> {
        if let Some(known) = self.last_found.get(subject)
            && client.schema(known, subject).await?.is_none()
        {
            let message = format!(
                "{} shows neither the schema {id} nor {known}, which it had before; let this user read `{subject}`, or restart the worker if {known} was deleted for good",
                client.url()
            );
            client.note_failure();
            return Err(Failure::needs_fix("schema_registry", message));
        }
        self.absent.insert((subject.to_owned(), id), Instant::now());
        Ok(())
    }
}
