//! Tries the job on the input's schemas, and registers nothing.

use super::outputs::{MOST_VERSIONS, value_subject};
use super::register::{Offer, reference_subject};
use super::{Registry, Side};
use crate::codec::{Decoder, Document, Frame, VALUE_HEADER};
use crate::config::{OutputFormat, Problem};
use crate::failure::Failure;
use crate::record::{Headers, OwnedRecord};

impl Registry {
    /// The inputs that are named, and those under a pattern that have a subject.
    pub async fn inputs(&self) -> Result<Vec<String>, Failure> {
        let topics = &self.outputs.topics;
        let subjects =
            if topics.has_patterns() { self.client.subjects().await? } else { Vec::new() };
        Ok(topics
            .inputs_among(subjects.iter().filter_map(|subject| subject.strip_suffix("-value"))))
    }

    /// Fails as a worker would on any version of each input's schema. Gives the warnings.
    pub async fn check_versions(&self) -> Result<Vec<Problem>, Failure> {
        let mut warnings = self.check_latest().await?;
        for topic in self.inputs().await? {
            let subject = value_subject(&topic);
            let mut numbers = self.client.version_numbers(&subject, MOST_VERSIONS).await?;
            numbers.pop();
            for number in numbers {
                let Some((_, Ok(parsed))) = self.client.version(&subject, Some(number)).await?
                else {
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

    async fn check_latest(&self) -> Result<Vec<Problem>, Failure> {
        self.outputs.fixed_encoder(&self.client).await?;
        let mut warnings = Vec::new();
        for topic in self.inputs().await? {
            if let Some(decoder) = self.latest(&topic).await?.filter(Decoder::is_only_choice) {
                warnings.extend(self.check_output(&topic, &decoder).await?);
            }
        }
        Ok(warnings)
    }

    /// Tries the latest schema of each input before a worker starts, which then waits for a registry that fails.
    pub async fn start(&self) -> anyhow::Result<()> {
        match self.check_latest().await {
            Ok(warnings) => self.outputs.log(&warnings),
            Err(stop @ Failure::Fatal { .. }) => return Err(stop.into()),
            Err(failure) => _ = self.warn_of_waiting(failure),
        }
        Ok(())
    }

    /// Fails as a worker would on these records of a topic, unless one is fine. Gives the warnings.
    pub async fn check_records(
        &self,
        topic: &str,
        records: &[OwnedRecord],
    ) -> Result<Vec<Problem>, Failure> {
        let (mut reason, mut has_plain_json) = (None, false);
        for record in records {
            let Some(value) = &record.value else { continue };
            let Ok(Some(frame)) = Frame::read(value, record.last(VALUE_HEADER)) else {
                has_plain_json |= self.is_plain_json(value);
                continue;
            };
            let decoder = match self.client.schema(frame.id, &value_subject(topic)).await? {
                Some(Ok(parsed)) => parsed
                    .split(&frame)
                    .and_then(|(indexes, bytes)| {
                        self.try_decoder(Side::Value, &parsed, &indexes, bytes)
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
        let Some(reason) = reason.filter(|_| !has_plain_json) else { return Ok(Vec::new()) };
        let message = format!(
            "the newest records of `{topic}` do not decode with {}: {reason}; is this the registry that the producers use?",
            self.client.url()
        );
        Err(Failure::needs_fix("schema_registry.url", message))
    }

    /// For each input's latest schema, the text to register under each subject, in that order.
    pub async fn derived_schemas(&self) -> Result<Vec<(Vec<String>, String)>, Failure> {
        if !matches!(self.outputs.format, OutputFormat::Same) {
            return Err(Failure::fatal_setting(
                "output.format",
                "is not `same`, so no schema is derived",
            ));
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
            let mut choice =
                self.outputs.choice(&self.client, &topic, &decoder, &self.outputs.changes).await?;
            // It is printed so that it can be registered.
            choice.offer = Offer::Ask;
            let (output, subjects) = (choice.choose_or_derive().await?, choice.subjects);
            for (name, document) in output.document.with_references("") {
                let is_derived = |holder: &Document| {
                    holder
                        .references
                        .iter()
                        .any(|used| used.name == name && used.registered_as.is_none())
                };
                if output.document.with_references("").iter().any(|(_, holder)| is_derived(holder))
                {
                    derived.push((
                        subjects.iter().map(|subject| reference_subject(subject, name)).collect(),
                        document.text.clone(),
                    ));
                }
            }
            derived.push((subjects, output.document.text.clone()));
        }
        Ok(derived)
    }

    /// For its first message. `None` if the topic has no subject of its own.
    async fn latest(&self, topic: &str) -> Result<Option<Decoder>, Failure> {
        let subject = value_subject(topic);
        let Some((_, usable)) = self.client.version(&subject, None).await? else { return Ok(None) };
        let unusable = |reason| {
            Failure::fatal_setting(
                "kafka.input",
                format!("the latest schema of `{subject}` cannot be used: {reason}"),
            )
        };
        let parsed = usable.map_err(unusable)?;
        Ok(Decoder::new(&parsed, &parsed.first_indexes()).ok())
    }

    async fn check_output(&self, topic: &str, decoder: &Decoder) -> Result<Vec<Problem>, Failure> {
        if !matches!(self.outputs.format, OutputFormat::Same) {
            return Ok(Vec::new());
        }
        let choice =
            self.outputs.choice(&self.client, topic, decoder, &self.outputs.changes).await?;
        Ok(choice.choose().await?.warnings(&choice.subjects[0]))
    }
}
