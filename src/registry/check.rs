//! Tries the job on the input's schemas, and registers nothing.

use super::outputs::{nothing_derived, value_subject};
use super::proposal::texts_to_register;
use super::register::{OfferMode, reference_subject};
use super::remote::{KeyOrValue, Registry};
use crate::codec::{Decoder, Frame, VALUE_HEADERS};
use crate::config::{OutputFormat, Problem};
use crate::failure::Failure;
use crate::record::OwnedRecord;

/// A text to register by hand, under each of these subjects.
pub struct DerivedSchema {
    pub subjects: Vec<String>,
    pub text: String,
}

impl Registry {
    /// The inputs that are named, and those under a pattern that have a subject.
    async fn inputs(&self) -> Result<Vec<String>, Failure> {
        let topics = &self.job.topics;
        let subjects =
            if topics.has_patterns() { self.client.subjects().await? } else { Vec::new() };
        let names = subjects.iter().filter_map(|subject| subject.strip_suffix("-value"));
        let inputs = topics.inputs_among(names);
        // With another cluster for the output, a pattern also takes the subjects that the job made.
        let is_made_for = |topic: &str, input: &str| {
            let mut templates = topics.destinations().filter(|to| to.depends_on_input());
            topic != input && templates.any(|to| to.for_input(input) == topic)
        };
        let is_input = |topic: &&String| {
            topics.inputs.contains(topic) || !inputs.iter().any(|input| is_made_for(topic, input))
        };
        Ok(inputs.iter().filter(is_input).cloned().collect())
    }

    /// Fails as a worker would on any version of each input's schema. Gives the warnings.
    pub async fn check_versions(&self) -> Result<Vec<Problem>, Failure> {
        let mut warnings = self.check_latest().await?;
        for topic in self.inputs().await? {
            let subject = value_subject(&topic);
            let mut numbers = self.client.version_numbers(&subject).await?;
            numbers.pop();
            for number in numbers {
                let Some(parsed) = self.client.usable_version(&subject, Some(number)).await? else {
                    continue;
                };
                let decoder = Decoder::new(&parsed, &parsed.first_indexes()).ok();
                let Some(decoder) = decoder.filter(Decoder::is_only_choice) else { continue };
                match self.check_output(&topic, &decoder).await {
                    Err(Failure::Fatal { key, message }) => {
                        let message = format!(
                            "{message} (for version {number} of `{subject}`, which you can delete if no record has it)"
                        );
                        return Err(Failure::Fatal { key, message });
                    }
                    checked => warnings.extend(checked?),
                }
            }
        }
        Ok(warnings)
    }

    pub(super) async fn check_latest(&self) -> Result<Vec<Problem>, Failure> {
        self.outputs.fixed_encoder().await?;
        let mut warnings = Vec::new();
        for topic in self.inputs().await? {
            if let Some(decoder) = self.latest(&topic).await?.filter(Decoder::is_only_choice) {
                warnings.extend(self.check_output(&topic, &decoder).await?);
            }
        }
        Ok(warnings)
    }

    /// Fails as a worker would on these records of a topic, unless one is fine. Gives the warnings.
    pub async fn check_records(
        &self,
        topic: &str,
        records: &[OwnedRecord],
    ) -> Result<Vec<Problem>, Failure> {
        let mut reason = None;
        let mut unread_frame = None;
        let mut has_plain_json = false;
        for record in records {
            let Some(value) = &record.value else { continue };
            let frame = match Frame::find(value, Some(record), &VALUE_HEADERS, self.client.long_ids)
            {
                Ok(Some(frame)) => frame,
                Ok(None) => {
                    has_plain_json |= self.is_plain_json(value);
                    continue;
                }
                Err(rejection) => {
                    unread_frame = Some(rejection.message);
                    continue;
                }
            };
            let decoder = match self.client.schema(frame.id, &value_subject(topic)).await? {
                Some(Ok(parsed)) => parsed
                    .split(&frame)
                    .and_then(|(indexes, bytes)| {
                        self.try_decoder(KeyOrValue::Value, &parsed, &indexes, bytes)
                    })
                    .map_err(|rejection| rejection.message),
                Some(Err(reason)) => {
                    Err(format!("the schema {} cannot be used: {reason}", frame.id))
                }
                None => Err(format!("it has no schema {}", frame.id)),
            };
            match decoder {
                Ok(decoder) => return self.check_output(topic, &decoder).await,
                Err(found) => reason = Some(found),
            }
        }
        if has_plain_json {
            return Ok(Vec::new());
        }
        if let (None, Some(reason)) = (&reason, unread_frame) {
            let message = format!("the newest records of `{topic}` cannot be read: {reason}");
            return Err(Failure::needs_fix("schema_registry", message));
        }
        let Some(reason) = reason else { return Ok(Vec::new()) };
        let message = format!(
            "the newest records of `{topic}` do not decode with {}: {reason}; is this the registry that the producers use?",
            self.client.url()
        );
        Err(Failure::needs_fix("schema_registry.url", message))
    }

    /// For each input's latest schema, in the order in which they are to be registered.
    pub async fn derived_schemas(&self) -> Result<Vec<DerivedSchema>, Failure> {
        if !matches!(self.job.format, OutputFormat::Same) {
            return Err(nothing_derived());
        }
        let mut derived = Vec::new();
        for topic in self.inputs().await? {
            let missing = || {
                Failure::fatal_setting(
                    "kafka.input",
                    format!("{} has no subject `{}`", self.client.url(), value_subject(&topic)),
                )
            };
            let decoder = self.latest(&topic).await?.ok_or_else(missing)?;
            let mut negotiation =
                self.outputs.negotiation(&topic, &decoder, &self.job.changes).await?;
            // It is printed so that it can be registered.
            negotiation.mode = OfferMode::Check;
            let output = negotiation.settle_or_derive().await?;
            let documents = output.document.with_references("");
            let references = documents.iter().flat_map(|(_, document)| &document.references);
            let unregistered =
                Vec::from_iter(references.filter(|used| used.registered_as.is_none()));
            for (name, document) in &documents {
                if unregistered.iter().any(|used| used.name == *name) {
                    let subjects = negotiation.subjects.iter();
                    let subjects =
                        subjects.map(|subject| reference_subject(subject, name)).collect();
                    let text = texts_to_register(document).remove(0);
                    derived.push(DerivedSchema { subjects, text });
                }
            }
            let text = texts_to_register(&output.document).remove(0);
            derived.push(DerivedSchema { subjects: negotiation.subjects, text });
        }
        Ok(derived)
    }

    /// For its first message. `None` if the topic has no subject of its own.
    async fn latest(&self, topic: &str) -> Result<Option<Decoder>, Failure> {
        let subject = value_subject(topic);
        let Some(latest) = self.client.version(&subject, None).await? else { return Ok(None) };
        let unusable = |reason| {
            Failure::fatal_setting(
                "kafka.input",
                format!("the latest schema of `{subject}` cannot be used: {reason}"),
            )
        };
        let parsed = latest.schema.map_err(unusable)?;
        Ok(Decoder::new(&parsed, &parsed.first_indexes()).ok())
    }

    async fn check_output(&self, topic: &str, decoder: &Decoder) -> Result<Vec<Problem>, Failure> {
        if !matches!(self.job.format, OutputFormat::Same) {
            return Ok(Vec::new());
        }
        let negotiation = self.outputs.negotiation(topic, decoder, &self.job.changes).await?;
        Ok(negotiation.settle().await?.warnings(&negotiation.subjects[0]))
    }
}
