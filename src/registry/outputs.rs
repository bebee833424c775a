//! Decides what the records of a schema are written as, and registers that.

use std::collections::BTreeSet;
use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use super::choice::Choice;
use super::client::Client;
use super::register::Offer;
use crate::codec::{Changes, Decoder, Encoder, SchemaId};
use crate::config::{OutputFormat, Problem, SubjectNaming, TopicNames, is_topic_name};
use crate::failure::Failure;

/// How many of a subject's latest versions are looked at.
pub const MOST_VERSIONS: usize = 100;

pub struct Outputs {
    pub format: OutputFormat,
    pub naming: SubjectNaming,
    pub may_register: bool,
    /// Whether records are encoded only to see that they can be, so that nothing is registered.
    pub is_dry_run: bool,
    pub topics: TopicNames,
    /// As the mappings were at start.
    pub changes: Arc<Changes>,
    /// The warnings that were given.
    pub logged: Cache<String, ()>,
    /// The older versions that were offered already: by input topic, version and record name.
    pub offered: Cache<(String, i64, Option<String>), ()>,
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
        let stop = |message: String| Failure::fatal_setting("output.format", message);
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
        changes: &Changes,
    ) -> Result<Option<Arc<Encoder>>, Failure> {
        if !matches!(self.format, OutputFormat::Same) {
            return self.fixed_encoder(client).await;
        }
        let mut choice = self.choice(client, topic, decoder, changes).await?;
        if self.is_dry_run {
            return Ok(Some(choice.choose_or_derive().await?.into_encoder(0, changes).into()));
        }
        if self.may_register {
            choice.offer = Offer::Register;
            self.register_older_versions(&choice, topic, id).await?;
        }
        let chosen = choice.choose().await?;
        self.log(&chosen.warnings(&choice.subjects[0]));
        Ok(Some(chosen.output.into_encoder(chosen.id, changes).into()))
    }

    /// One that registers nothing.
    pub async fn choice<'a>(
        &self,
        client: &'a Client,
        topic: &str,
        decoder: &'a Decoder,
        changes: &'a Changes,
    ) -> Result<Choice<'a>, Failure> {
        let subjects = self.subjects(topic, decoder)?;
        let is_input_subject = self.naming == SubjectNaming::Record
            && self.may_register
            && client.holds(&subjects[0], decoder.document()).await?;
        let offer = if self.may_register { Offer::Ask } else { Offer::Find };
        Ok(Choice { client, decoder, changes, subjects, offer, may_widen: true, is_input_subject })
    }

    pub fn log(&self, warnings: &[Problem]) {
        for warning in warnings {
            if self.logged.get(&warning.message).is_none() {
                self.logged.insert(warning.message.clone(), ());
                warning.log_as_warning();
            }
        }
    }

    /// Another partition may yet bring an older version, which after a newer one would need widening.
    async fn register_older_versions(
        &self,
        choice: &Choice<'_>,
        topic: &str,
        id: SchemaId,
    ) -> Result<(), Failure> {
        let (client, subject) = (choice.client, value_subject(topic));
        let versions = client.versions(&subject, MOST_VERSIONS).await?;
        let own = versions.iter().position(|version| version.ids.contains(&id)).unwrap_or(0);
        for version in &versions[..own] {
            let key =
                (topic.to_owned(), version.number, choice.decoder.record_name().map(str::to_owned));
            if self.offered.get(&key).is_some() {
                continue;
            }
            let Some((_, Ok(parsed))) = client.version(&subject, Some(version.number)).await?
            else {
                continue;
            };
            let Some(older) = choice.decoder.same_record_in(&parsed) else { continue };
            let subjects = choice.subjects.clone();
            // One that is refused matters only if a record has it.
            match (Choice { decoder: &older, subjects, may_widen: false, ..*choice }).choose().await
            {
                Ok(_) | Err(Failure::Fatal { .. }) => self.offered.insert(key, ()),
                Err(failure) => return Err(failure),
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
            decoder
                .record_name()
                .ok_or_else(|| Failure::fatal_setting("schema_registry.subject", message))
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
