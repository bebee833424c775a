//! Gets an id for a derived schema.

use std::time::Duration;

use serde_json::Value;
use tokio::time::sleep;

use super::client::{RegistryClient, RegistryReply, garbled_reply};
use super::proposal::{Proposal, texts_to_register};
use super::schemas::{
    Registration, StoredReference, data_rules_failure, has_data_rules, registration_in,
};
use crate::codec::{Reference, SchemaDocument};
use crate::failure::Failure;
use crate::http::escaped;

/// Apicurio refuses one of two workers that register at once, with the status of an incompatible schema.
const PAUSES_AFTER_REFUSALS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

/// How far a schema is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum OfferMode {
    /// Only one that is registered already counts.
    Find,
    /// The subject says whether it would take it.
    Check,
    Register,
}

pub enum OfferError {
    /// The reason names the subject.
    Refused(String),
    Failed(Failure),
}

impl From<Failure> for OfferError {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// `None` for a refusal, whatever its reason.
pub fn unless_refused<T>(result: Result<T, OfferError>) -> Result<Option<T>, Failure> {
    match result {
        Ok(taken) => Ok(Some(taken)),
        Err(OfferError::Refused(_)) => Ok(None),
        Err(OfferError::Failed(failure)) => Err(failure),
    }
}

impl RegistryClient {
    /// Says where the first subject has it, if all take it. Under [`OfferMode::Check`] that is nowhere.
    pub async fn offer(
        &self,
        subjects: &[String],
        document: &SchemaDocument,
        mode: OfferMode,
    ) -> Result<Registration, OfferError> {
        let may_register = mode == OfferMode::Register;
        // All are checked first, so that none gains a version which another refuses.
        for subject in subjects.iter().filter(|_| mode != OfferMode::Find) {
            match self.check_compatibility(subject, document).await {
                // Checking may need a right that registering does not.
                Err(OfferError::Failed(Failure::NeedsFix(_))) if may_register => {}
                checked => checked?,
            }
        }
        let mut first = None;
        for subject in subjects.iter().filter(|_| mode != OfferMode::Check) {
            let proposal = self.propose(subject, document, may_register).await?;
            let registration = self.find_or_register(subject, &proposal, may_register).await?;
            // An id stands for a schema's content, so the first serves for all.
            first.get_or_insert(registration);
        }
        Ok(first.unwrap_or_default())
    }

    /// False also if the registry does not say.
    pub async fn is_transitive(&self, subject: &str) -> Result<bool, Failure> {
        let config =
            match self.get(&format!("config/{}?defaultToGlobal=true", escaped(subject))).await {
                Err(Failure::NeedsFix(_)) => return Ok(false),
                found => found?.unwrap_or_default(),
            };
        Ok(config["compatibilityLevel"].as_str().is_some_and(|level| level.ends_with("TRANSITIVE")))
    }

    /// Registers nothing.
    async fn check_compatibility(
        &self,
        subject: &str,
        document: &SchemaDocument,
    ) -> Result<(), OfferError> {
        // It cannot be checked until its derived references are registered.
        let Some(proposal) = unless_refused(self.propose(subject, document, false).await)? else {
            return Ok(());
        };
        if self.find(subject, &proposal).await?.is_some() {
            return Ok(());
        }
        // Only the first judges as a transitive subject would, and not every registry has it.
        let path = format!("compatibility/subjects/{}/versions", escaped(subject));
        let body = proposal.body(&document.text);
        let reply = match self.post_if_served(&path, &body).await {
            Ok(found @ RegistryReply::Found(_)) => found,
            Err(passing @ Failure::Transient(_)) => return Err(passing.into()),
            _ => self.post(&format!("{path}/latest"), &body).await?,
        };
        match reply {
            RegistryReply::Found(reply) if reply["is_compatible"] == false => {
                Err(refusal(subject, "it is incompatible"))
            }
            RegistryReply::Refused(reason) => Err(refusal(subject, &reason)),
            RegistryReply::Found(_) | RegistryReply::NotFound => Ok(()),
        }
    }

    async fn find(
        &self,
        subject: &str,
        proposal: &Proposal<'_>,
    ) -> Result<Option<Registration>, Failure> {
        for text in proposal.texts() {
            if let Some(found) = self.find_text(subject, &proposal.body(&text)).await?
                && self.stands_for(found.id, subject, proposal).await?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn find_text(
        &self,
        subject: &str,
        body: &Value,
    ) -> Result<Option<Registration>, Failure> {
        let found = self.post(&format!("subjects/{}", escaped(subject)), body).await?.found();
        found.map(|reply| without_data_rules(subject, &reply)).transpose()
    }

    /// Looks first, which needs no right to write and no compatibility with later versions.
    async fn find_or_register(
        &self,
        subject: &str,
        proposal: &Proposal<'_>,
        may_register: bool,
    ) -> Result<Registration, OfferError> {
        let mut pauses = PAUSES_AFTER_REFUSALS.into_iter();
        loop {
            if let Some(found) = self.find(subject, proposal).await? {
                return Ok(found);
            }
            if !may_register {
                let reason = format!("the subject `{subject}` lacks the derived schema");
                return Err(OfferError::Refused(reason));
            }
            match self.register(subject, proposal).await {
                Err(refused @ OfferError::Refused(_)) => sleep(pauses.next().ok_or(refused)?).await,
                registered => return registered,
            }
        }
    }

    async fn register(
        &self,
        subject: &str,
        proposal: &Proposal<'_>,
    ) -> Result<Registration, OfferError> {
        let path = format!("subjects/{}/versions", escaped(subject));
        for text in texts_to_register(proposal.document) {
            let body = proposal.body(&text);
            let registered = match self.post(&path, &body).await? {
                RegistryReply::Found(reply) => without_data_rules(subject, &reply)?,
                RegistryReply::Refused(reason) => return Err(refusal(subject, &reason)),
                RegistryReply::NotFound => {
                    let reason = "it lacks a schema that this one refers to, or this user may not write to it";
                    return Err(refusal(subject, reason));
                }
            };
            if self.stands_for(registered.id, subject, proposal).await? {
                // Registering may tell only the id.
                let found = self.find_text(subject, &body).await?;
                return Ok(found.filter(|found| found.id == registered.id).unwrap_or(registered));
            }
        }
        self.note_failure();
        let message = format!(
            "for the derived schema `{subject}` gives the id of one with other references, under which readers would misread the records; have the registry tell schemas apart by their references, or by their exact text"
        );
        Err(Failure::needs_fix("schema_registry", message).into())
    }

    /// Gives the subject and the version of a derived reference.
    ///
    /// The output's subject judges a schema together with its references, so a file that its usual
    /// subject refuses gets one of its own.
    async fn place_reference(
        &self,
        output_subject: &str,
        reference: &Reference,
        may_register: bool,
    ) -> Result<(String, i64), OfferError> {
        let proposal =
            Box::pin(self.propose(output_subject, &reference.document, may_register)).await?;
        let usual = reference_subject(output_subject, &reference.name);
        let own = format!("{usual}-{}", reference.document.fingerprint());
        let mut refusal = String::new();
        let mut attempts = vec![(&usual, false), (&own, false)];
        if may_register {
            attempts.extend([(&usual, true), (&own, true)]);
        }
        for (subject, may_register) in attempts {
            match self.find_or_register(subject, &proposal, may_register).await {
                Ok(found) => {
                    return Ok((subject.clone(), found.version.ok_or_else(garbled_reply)?));
                }
                Err(OfferError::Refused(reason)) if subject == &usual => refusal = reason,
                Err(OfferError::Refused(_)) => {}
                Err(failed) => return Err(failed),
            }
        }
        Err(OfferError::Refused(refusal))
    }

    /// Registers the references that were derived too.
    async fn propose<'a>(
        &self,
        subject: &str,
        document: &'a SchemaDocument,
        may_register: bool,
    ) -> Result<Proposal<'a>, OfferError> {
        let mut references = Vec::new();
        for reference in &document.references {
            let (subject, version) = match reference.registered_as.clone() {
                Some(registered) => registered,
                None => self.place_reference(subject, reference, may_register).await?,
            };
            let name = reference.name.clone();
            references.push(StoredReference { name, subject, version, artifact_path: None });
        }
        Ok(Proposal { document, references })
    }
}

pub fn reference_subject(subject: &str, reference: &str) -> String {
    let name = reference.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    format!("{subject}-{name}")
}

/// The registry's configuration can give rules to a schema that was sent without any.
fn without_data_rules(subject: &str, reply: &Value) -> Result<Registration, Failure> {
    if has_data_rules(&reply["ruleSet"]) {
        Err(data_rules_failure(subject))
    } else {
        registration_in(reply)
    }
}

/// Registries quote whole schemas after their first words.
fn refusal(subject: &str, reason: &str) -> OfferError {
    let words = reason.split(['{', '[']).next().unwrap_or_default().trim_end();
    let words = words.trim_end_matches(", details:");
    OfferError::Refused(format!(
        "the subject `{subject}` does not take the derived schema: {words}"
    ))
}
