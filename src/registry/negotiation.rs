//! Offers the output's subjects one schema after another for a record, until they take one.

use std::sync::Arc;

use super::client::RegistryClient;
use super::register::{OfferError, OfferMode, unless_refused};
use super::schemas::{HAS_DATA_RULES, Registration, data_rules_failure};
use crate::codec::{Changes, Decoder, OpenObjects, OutputSchema, Parsed, SchemaDocument};
use crate::config::Problem;
use crate::failure::Failure;

/// Another worker may register a version between the reading of a subject and the offer, and a
/// bridge takes an attempt too.
const ATTEMPTS: usize = 5;

pub struct Negotiation<'a> {
    pub client: &'a RegistryClient,
    pub decoder: &'a Decoder,
    pub changes: &'a Changes,
    /// That of `kafka.output` comes first.
    pub subjects: Vec<String>,
    pub mode: OfferMode,
    pub may_widen: bool,
    /// The position of a subject that is the producers' own, and so must gain no version.
    pub input_subject: Option<usize>,
}

pub struct AcceptedSchema {
    pub output: OutputSchema,
    /// In the first subject.
    pub registration: Registration,
}

impl Negotiation<'_> {
    pub async fn settle(&self) -> Result<AcceptedSchema, Failure> {
        debug_assert!(!self.subjects.is_empty(), "every job has an output topic");
        let mut latest = self.latest().await?;
        let mut attempt = 1;
        loop {
            let reason = match self.offer_each(&latest).await {
                Ok(accepted) => return Ok(accepted),
                Err(OfferError::Refused(reason)) => reason,
                Err(OfferError::Failed(failure)) => return Err(failure),
            };
            let fresh = self.latest().await?;
            let is_same =
                fresh.iter().map(|new| &new.document).eq(latest.iter().map(|old| &old.document));
            if is_same || attempt == ATTEMPTS {
                return Err(self.refusal(&latest, &reason)?);
            }
            latest = fresh;
            attempt += 1;
        }
    }

    /// For a tool, which shows the derived schema even if the subjects would refuse it.
    pub async fn settle_or_derive(&self) -> Result<OutputSchema, Failure> {
        match self.settle().await {
            Ok(accepted) => Ok(accepted.output),
            Err(Failure::Fatal { .. }) => self.derive(&self.latest().await?, OpenObjects::Leave),
            Err(failure) => Err(failure),
        }
    }

    /// A refusal is that of the plain derived schema.
    async fn offer_each(&self, latest: &[Arc<Parsed>]) -> Result<AcceptedSchema, OfferError> {
        let plain = self.derive(latest, OpenObjects::Leave)?;
        if let Some(position) = self.input_subject
            && plain.document != *self.decoder.document()
        {
            let subject = &self.subjects[position];
            let fix = if self.decoder.record_name() == Some(subject) {
                "use `topic_record` or `topic`"
            } else {
                "write to a topic that has no input's name, or name the subjects in another way"
            };
            let message = format!(
                "the producers' schema is in `{subject}` too, where a derived one would get their next version refused; {fix}"
            );
            return Err(Failure::fatal_setting("schema_registry.subject", message).into());
        }
        // Kafka Connect and ksqlDB see only the members that a JSON Schema declares.
        let mut denial = None;
        if let Ok(declaring) = self.derive(latest, OpenObjects::Declare)
            && declaring.document != plain.document
            && self.input_subject.is_none()
        {
            match self.offer(&declaring.document, self.mode).await {
                Ok(Some(registration)) => {
                    return Ok(AcceptedSchema { output: declaring, registration });
                }
                Ok(None) => {}
                // A user who may only read can go on with a schema that is there.
                Err(failure @ Failure::NeedsFix(_)) => denial = Some(failure),
                Err(failure) => return Err(failure.into()),
            }
        }
        let mode = if denial.is_some() { OfferMode::Find } else { self.mode };
        let refusal = match self.client.offer(&self.subjects, &plain.document, mode).await {
            Ok(registration) => return Ok(AcceptedSchema { output: plain, registration }),
            Err(refusal @ OfferError::Refused(_)) => denial.map_or(Ok(refusal), Err)?,
            Err(failed) => return Err(failed),
        };
        if mode == OfferMode::Find
            && let Some(registration) = self.find_equivalent(&plain).await?
        {
            return Ok(AcceptedSchema { output: plain, registration });
        }
        if !self.may_widen || latest.is_empty() {
            return Err(refusal);
        }
        let mut accepted = self.offer_widened(latest, latest).await?;
        if accepted.is_none() {
            // A transitive subject compares with every version.
            let all = [latest, &self.all_versions().await?].concat();
            accepted = self.offer_widened(latest, &all).await?;
        }
        // A bridge that is registered changes the latest version, so the next attempt follows.
        if accepted.is_none() && self.offer_bridges(&plain).await? && self.mode == OfferMode::Check
        {
            accepted =
                Some(AcceptedSchema { output: plain, registration: Registration::default() });
        }
        accepted.ok_or(refusal)
    }

    /// Where a worker would find it, without registering anything.
    pub async fn find(&self, output: &OutputSchema) -> Result<Option<Registration>, Failure> {
        match self.offer(&output.document, OfferMode::Find).await? {
            None if self.mode == OfferMode::Find => self.find_equivalent(output).await,
            found => Ok(found),
        }
    }

    /// `None` unless all the subjects take it.
    pub async fn offer(
        &self,
        document: &SchemaDocument,
        mode: OfferMode,
    ) -> Result<Option<Registration>, Failure> {
        unless_refused(self.client.offer(&self.subjects, document, mode).await)
    }

    /// Gives whether some subject needs a bridge to `plain`, and all that do take theirs.
    async fn offer_bridges(&self, plain: &OutputSchema) -> Result<bool, Failure> {
        let mut is_bridged = false;
        for subject in self.subjects.iter().filter(|_| self.mode != OfferMode::Find) {
            let Some(latest) = self.client.usable_version(subject, None).await? else { continue };
            let Some(bridge) = plain.bridge_from(&latest) else { continue };
            // It would go on comparing with the versions before the bridge.
            if self.client.is_transitive(subject).await? {
                return Ok(false);
            }
            let subjects = std::slice::from_ref(subject);
            if unless_refused(self.client.offer(subjects, &bridge, self.mode).await)?.is_none() {
                return Ok(false);
            }
            if self.mode == OfferMode::Register {
                tracing::warn!(
                    subject = subject.as_str(),
                    "the input uses a Protobuf field number for two types, so the subject gains a version without that field; read each record by its own schema id, and not by the latest version"
                );
            }
            is_bridged = true;
        }
        Ok(is_bridged)
    }

    /// What was registered by hand may lack the hints for Kafka Connect that inlay would print.
    async fn find_equivalent(
        &self,
        output: &OutputSchema,
    ) -> Result<Option<Registration>, Failure> {
        let Ok(derived) = Parsed::new(output.document.clone()) else { return Ok(None) };
        for version in self.all_versions().await? {
            if version.is_equivalent(&derived)
                && let Some(registration) = self.offer(&version.document, OfferMode::Find).await?
            {
                return Ok(Some(registration));
            }
        }
        Ok(None)
    }

    async fn offer_widened(
        &self,
        latest: &[Arc<Parsed>],
        to_fit: &[Arc<Parsed>],
    ) -> Result<Option<AcceptedSchema>, Failure> {
        let plain = self.derive(latest, OpenObjects::Leave)?;
        for widened in plain.widenings(to_fit) {
            if let Some(registration) = self.offer(&widened.document, self.mode).await? {
                return Ok(Some(AcceptedSchema {
                    output: plain.into_widened(widened),
                    registration,
                }));
            }
        }
        Ok(None)
    }

    fn derive(&self, latest: &[Arc<Parsed>], open: OpenObjects) -> Result<OutputSchema, Failure> {
        let derived = self.decoder.derive(self.changes, latest.first().map(Arc::as_ref), open);
        derived.map_err(|refusal| Failure::fatal_setting(&refusal.key, refusal.message))
    }

    /// Of each subject that has a schema which inlay can read.
    async fn latest(&self) -> Result<Vec<Arc<Parsed>>, Failure> {
        let mut latest = Vec::new();
        for subject in &self.subjects {
            match self.client.version(subject, None).await?.map(|version| version.schema) {
                Some(Ok(parsed)) => latest.push(parsed),
                // A new version would inherit them.
                Some(Err(reason)) if reason == HAS_DATA_RULES => {
                    return Err(data_rules_failure(subject));
                }
                _ => {}
            }
        }
        Ok(latest)
    }

    async fn all_versions(&self) -> Result<Vec<Arc<Parsed>>, Failure> {
        let mut all = Vec::new();
        for subject in &self.subjects {
            for number in self.client.version_numbers(subject).await?.into_iter().rev() {
                all.extend(self.client.usable_version(subject, Some(number)).await?);
            }
        }
        Ok(all)
    }

    fn refusal(&self, latest: &[Arc<Parsed>], reason: &str) -> Result<Failure, Failure> {
        if self.mode == OfferMode::Find {
            let message =
                format!("is `false`, and {reason}; register what `inlay schema --output` prints");
            return Ok(Failure::fatal_setting("schema_registry.register", message));
        }
        let plain = self.derive(latest, OpenObjects::Leave)?;
        let differences = match latest.first().map(|latest| plain.differences(latest)) {
            Some(found) if !found.is_empty() => {
                format!("; compared with the latest version, it {found}")
            }
            _ => String::new(),
        };
        let message = format!(
            "{reason}{differences}; compare that version with what `inlay schema --output` prints, and change the job, the subject's compatibility or the output topic"
        );
        Ok(Failure::fatal_setting("schema_registry", message))
    }
}

impl AcceptedSchema {
    /// What readers that go by the schema will not see.
    pub fn warnings(&self, subject: &str) -> Vec<Problem> {
        let warn = |key: &str, name: &str, fix: &str| {
            let message = format!(
                "`{name}` is written, but the schema in `{subject}` does not declare it, so Kafka Connect, ksqlDB and generated classes drop it; {fix}"
            );
            Problem::new(key, message)
        };
        let new_subject =
            "write to a new topic, or set the subject's compatibility to NONE for one start";
        let mut warnings = Vec::new();
        for undeclared in self.output.undeclared() {
            let fix =
                format!("give it a `type` if the mapping has none, and otherwise {new_subject}");
            warnings.push(warn(&undeclared.config_key, &undeclared.name, &fix));
        }
        for name in self.output.undeclared_by_widening() {
            warnings.push(warn("schema_registry", name, new_subject));
        }
        warnings
    }
}
