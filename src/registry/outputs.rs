//! Decides what the records of a schema are written as, and registers that.

use std::sync::Arc;

use quick_cache::sync::Cache;
use tokio::sync::OnceCell;

use super::client::RegistryClient;
use super::negotiation::Negotiation;
use super::register::{OfferMode, unless_refused};
use crate::codec::{Bounds, Changes, Decoder, Encoder, FrameKind, SchemaId};
use crate::config::{
    OutputFormat, Problem, SchemaRegistry, SubjectNaming, TopicNames, is_topic_name,
};
use crate::failure::Failure;

/// How many warnings, and how many older versions, are remembered.
const CACHE_SIZE: usize = 256;

/// What the registry has to know of the job.
pub struct RegistryJob {
    pub format: OutputFormat,
    pub topics: TopicNames,
    /// As the mappings were at start.
    pub changes: Arc<Changes>,
    pub reads_keys: bool,
    pub bounds: Bounds,
    /// Registers nothing, and does not wait for a registry that fails.
    pub is_dry_run: bool,
}

pub struct Outputs {
    client: Arc<RegistryClient>,
    job: Arc<RegistryJob>,
    naming: SubjectNaming,
    may_register: bool,
    /// The warnings that were given.
    logged: Cache<String, ()>,
    offered: Cache<OlderVersion, ()>,
    /// Under `output.format: {subject, version}`.
    fixed: OnceCell<Arc<Encoder>>,
}

#[derive(PartialEq, Eq, Hash)]
struct OlderVersion {
    subject: String,
    number: i64,
    record_name: Option<String>,
}

pub fn value_subject(topic: &str) -> String {
    format!("{topic}-value")
}

/// The topic of a replayed dead letter comes from a header, and can be any text.
pub fn topic_or_unknown(topic: &str) -> &str {
    if is_topic_name(topic) { topic } else { "unknown" }
}

pub fn nothing_derived() -> Failure {
    Failure::fatal_setting("output.format", "is not `same`, so no schema is derived")
}

impl Outputs {
    pub fn new(
        client: Arc<RegistryClient>,
        job: Arc<RegistryJob>,
        config: &SchemaRegistry,
    ) -> Self {
        Self {
            client,
            job,
            naming: config.subject,
            may_register: config.register.0,
            logged: Cache::new(CACHE_SIZE),
            offered: Cache::new(CACHE_SIZE),
            fixed: OnceCell::new(),
        }
    }

    /// The encoder for all records, if `output.format` names a subject.
    pub async fn fixed_encoder(&self) -> Result<Option<Arc<Encoder>>, Failure> {
        let OutputFormat::Registered { subject, version } = &self.job.format else {
            return Ok(None);
        };
        let stop = |message: String| Failure::fatal_setting("output.format", message);
        let load = async || {
            let found = self.client.version(subject, version.map(|number| number as i64)).await?;
            let found = found.ok_or_else(|| {
                stop(format!(
                    "{} has no such version of `{subject}`; register it, or name another",
                    self.client.url()
                ))
            })?;
            let unusable =
                |reason| stop(format!("the schema of `{subject}` cannot be used: {reason}"));
            let parsed = found.schema.map_err(unusable)?;
            let decoder = Decoder::new(&parsed, &parsed.first_indexes())
                .map_err(|_| unusable("it has no message".into()))?;
            // Apicurio's deserializer reads this one whether or not it looks at headers.
            let kind = self.client.long_ids.map_or(FrameKind::Confluent, FrameKind::ApicurioLong);
            let frame = self.client.output_frame(kind, subject, found.registration).await?;
            Ok(Arc::new(decoder.as_output().into_encoder(Some(frame), &self.job.changes)))
        };
        self.fixed.get_or_try_init(load).await.cloned().map(Some)
    }

    /// `None` if these records leave as plain JSON. Under a derived schema they keep their kind of frame.
    pub async fn encoder(
        &self,
        topic: &str,
        id: SchemaId,
        kind: FrameKind,
        decoder: &Decoder,
        changes: &Changes,
    ) -> Result<Option<Arc<Encoder>>, Failure> {
        if !matches!(self.job.format, OutputFormat::Same) {
            return self.fixed_encoder().await;
        }
        let mut negotiation = self.negotiation(topic, decoder, changes).await?;
        if self.job.is_dry_run {
            let output = negotiation.settle_or_derive().await?;
            // A worker's very bytes, if it has registered the schema, so that they can be compared.
            let mut frame = None;
            if let Some(found) = negotiation.find(&output).await? {
                frame =
                    Some(self.client.output_frame(kind, &negotiation.subjects[0], found).await?);
            }
            return Ok(Some(output.into_encoder(frame, changes).into()));
        }
        if self.may_register {
            negotiation.mode = OfferMode::Register;
            self.register_older_versions(&negotiation, topic, id).await?;
        }
        let accepted = negotiation.settle().await?;
        let subject = &negotiation.subjects[0];
        self.log(&accepted.warnings(subject));
        let frame = self.client.output_frame(kind, subject, accepted.registration).await?;
        Ok(Some(accepted.output.into_encoder(Some(frame), changes).into()))
    }

    /// It registers nothing, unless its `mode` is changed.
    pub async fn negotiation<'a>(
        &'a self,
        topic: &str,
        decoder: &'a Decoder,
        changes: &'a Changes,
    ) -> Result<Negotiation<'a>, Failure> {
        let subjects = self.subjects(topic, decoder)?;
        let client = &*self.client;
        let mut input_subject = None;
        for (position, subject) in subjects.iter().enumerate().filter(|_| self.may_register) {
            if self.may_be_input_subject(subject, topic, decoder)? {
                let subject = std::slice::from_ref(subject);
                let found = client.offer(subject, decoder.document(), OfferMode::Find).await;
                input_subject = input_subject.or(unless_refused(found)?.map(|_| position));
            }
        }
        let mode = if self.may_register { OfferMode::Check } else { OfferMode::Find };
        Ok(Negotiation { client, decoder, changes, subjects, mode, may_widen: true, input_subject })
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
        negotiation: &Negotiation<'_>,
        topic: &str,
        id: SchemaId,
    ) -> Result<(), Failure> {
        let subject = value_subject(topic_or_unknown(topic));
        let versions = self.client.versions(&subject).await?;
        let own = versions.iter().position(|version| version.ids.contains(&id)).unwrap_or(0);
        for version in &versions[..own] {
            let record_name = negotiation.decoder.record_name().map(str::to_owned);
            let key =
                OlderVersion { subject: subject.clone(), number: version.number, record_name };
            if self.offered.get(&key).is_some() {
                continue;
            }
            let Some(parsed) = self.client.usable_version(&subject, Some(version.number)).await?
            else {
                continue;
            };
            let Some(older) = negotiation.decoder.same_record_in(&parsed) else { continue };
            let subjects = negotiation.subjects.clone();
            let older = Negotiation { decoder: &older, subjects, may_widen: false, ..*negotiation };
            // One that is refused matters only if a record has it.
            match older.settle().await {
                Ok(_) | Err(Failure::Fatal { .. }) => self.offered.insert(key, ()),
                Err(failure) => return Err(failure),
            }
        }
        Ok(())
    }

    /// That of `kafka.output` comes first.
    fn subjects(&self, input: &str, decoder: &Decoder) -> Result<Vec<String>, Failure> {
        let topics = &self.job.topics;
        let mut subjects = Vec::new();
        for destination in
            [&topics.output].into_iter().chain(&topics.unmatched).chain(&topics.routes)
        {
            let subject = self.subject(&destination.for_input(topic_or_unknown(input)), decoder)?;
            if !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
        Ok(subjects)
    }

    fn subject(&self, topic: &str, decoder: &Decoder) -> Result<String, Failure> {
        let name = || {
            let message = "names subjects after records, and this schema is not a record and has no title; use `topic`";
            decoder
                .record_name()
                .ok_or_else(|| Failure::fatal_setting("schema_registry.subject", message))
        };
        Ok(match self.naming {
            SubjectNaming::Topic => value_subject(topic),
            SubjectNaming::Record => name()?.to_owned(),
            SubjectNaming::TopicRecord => format!("{topic}-{}", name()?),
        })
    }

    /// So it is if it is named after the record, or after a topic on another cluster with an input's name.
    fn may_be_input_subject(
        &self,
        subject: &str,
        input: &str,
        decoder: &Decoder,
    ) -> Result<bool, Failure> {
        for input in self.job.topics.inputs.iter().map(String::as_str).chain([input]) {
            if self.subject(input, decoder)? == subject {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
