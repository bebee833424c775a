//! Decides what the records of a schema are written as, and registers that.

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::client::{Client, Failure};
use crate::codec::{Changes, Decoder, Encoder, OutputSchema, SchemaId};
use crate::config::{OutputFormat, SubjectNaming, TopicNames, is_topic_name};

/// How many of a subject's latest versions are looked at.
pub const MOST_VERSIONS: usize = 100;

pub struct Outputs {
    pub format: OutputFormat,
    pub naming: SubjectNaming,
    pub may_register: bool,
    /// Whether records are encoded only to see that they can be, so that nothing is registered.
    pub is_dry_run: bool,
    pub topics: TopicNames,
    pub changes: Changes,
    /// Under `output.format: {subject, version}`.
    pub fixed: OnceCell<Arc<Encoder>>,
}

pub fn value_subject(topic: &str) -> String {
    format!("{topic}-value")
}

impl Outputs {
    /// The encoder for all records, if `output.format` names a subject.
    pub async fn fixed_encoder(&self, client: &Client) -> Result<Option<Arc<Encoder>>, Failure> {
        let OutputFormat::Registered { subject, version } = &self.format else { return Ok(None) };
        let stop = |message: String| Failure::stop("output.format", message);
        let load = async || {
            let found = client.version(subject, version.map(|number| number as i64)).await?;
            let (id, usable) = found.ok_or_else(|| {
                stop(format!(
                    "{} has no such version of `{subject}`; register it, or name another",
                    client.url()
                ))
            })?;
            let unusable =
                |reason| stop(format!("the schema of `{subject}` cannot be used: {reason}"));
            let parsed = usable.map_err(unusable)?;
            let decoder = Decoder::new(&parsed, &parsed.first_indexes())
                .map_err(|_| unusable("it has no message".into()))?;
            Ok(Arc::new(decoder.as_output().into_encoder(id, &self.changes)))
        };
        self.fixed.get_or_try_init(load).await.cloned().map(Some)
    }

    /// `None` if these records leave as plain JSON.
    pub async fn encoder(
        &self,
        client: &Client,
        topic: &str,
        id: SchemaId,
        decoder: &Decoder,
    ) -> Result<Option<Arc<Encoder>>, Failure> {
        if !matches!(self.format, OutputFormat::Same) {
            return self.fixed_encoder(client).await;
        }
        if self.is_dry_run {
            let (output, _) = self.derive(client, topic, decoder).await?;
            return Ok(Some(output.into_encoder(0, &self.changes).into()));
        }
        if self.may_register {
            self.register_older_versions(client, topic, id, decoder).await?;
        }
        let (output, id) = self.register(client, topic, decoder).await?;
        Ok(Some(output.into_encoder(id, &self.changes).into()))
    }

    /// With the subject of each topic that it may be written to.
    pub async fn derive(
        &self,
        client: &Client,
        topic: &str,
        decoder: &Decoder,
    ) -> Result<(OutputSchema, Vec<String>), Failure> {
        let subjects = self.subjects(topic, decoder)?;
        let latest = client.version(&subjects[0], None).await?.and_then(|(_, usable)| usable.ok());
        let output = decoder.derive(&self.changes, latest.as_deref());
        Ok((output.map_err(|refusal| Failure::stop(&refusal.key, refusal.message))?, subjects))
    }

    async fn register(
        &self,
        client: &Client,
        topic: &str,
        decoder: &Decoder,
    ) -> Result<(OutputSchema, u32), Failure> {
        let (output, subjects) = self.derive(client, topic, decoder).await?;
        let id = client.id_under(&subjects[0], &output.document, self.may_register).await?;
        for subject in &subjects[1..] {
            // An id stands for a schema's content, so the first serves for all.
            client.id_under(subject, &output.document, self.may_register).await?;
        }
        Ok((output, id))
    }

    /// Another partition may yet bring an older version, which a subject would refuse after a newer one.
    async fn register_older_versions(
        &self,
        client: &Client,
        topic: &str,
        id: SchemaId,
        decoder: &Decoder,
    ) -> Result<(), Failure> {
        let subject = value_subject(topic);
        let versions = client.versions(&subject, MOST_VERSIONS).await?;
        let own = versions.iter().position(|(_, ids)| ids.contains(&id)).unwrap_or(0);
        for (number, _) in &versions[..own] {
            let Some((_, Ok(parsed))) = client.version(&subject, Some(*number)).await? else {
                continue;
            };
            let Some(older) = decoder.same_record_in(&parsed) else { continue };
            // One that cannot be registered stops the worker only if a record has it.
            if let Err(failure @ (Failure::Passing(_) | Failure::Setup(_))) =
                self.register(client, topic, &older).await
            {
                return Err(failure);
            }
        }
        Ok(())
    }

    /// That of `kafka.output` comes first.
    fn subjects(&self, input: &str, decoder: &Decoder) -> Result<Vec<String>, Failure> {
        // That of a replayed dead letter comes from a header, and can be any text.
        let input = if is_topic_name(input) { input } else { "unknown" };
        let name = || {
            let message = "names subjects after records, and this schema is no record and has no title; use `topic`";
            decoder.record_name().ok_or_else(|| Failure::stop("schema_registry.subject", message))
        };
        let (mut subjects, mut seen) = (Vec::new(), BTreeSet::new());
        for destination in [&self.topics.output]
            .into_iter()
            .chain(&self.topics.unmatched)
            .chain(&self.topics.routes)
        {
            let topic = destination.for_input(input);
            let subject = match self.naming {
                SubjectNaming::Topic => value_subject(&topic),
                SubjectNaming::Record => name()?.to_owned(),
                SubjectNaming::TopicRecord => format!("{topic}-{}", name()?),
            };
            subjects.extend(seen.insert(subject.clone()).then_some(subject));
        }
        Ok(subjects)
    }
}
