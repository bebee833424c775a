//! Gets an id for a derived schema.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::{Answer, Client, garbled_reply};
use super::schemas::{data_rules_failure, has_data_rules, id_in};
use crate::codec::{Document, Reference};
use crate::failure::Failure;
use crate::http::escaped;

/// Apicurio refuses one of two workers that register at once, with the status of an incompatible schema.
const PAUSES_AFTER_REFUSALS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

/// How far a schema is taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Offer {
    /// Only one that is registered already counts.
    Find,
    /// The subject says whether it would take it.
    Ask,
    Register,
}

pub enum Verdict<T = u32> {
    Taken(T),
    /// Names the subject.
    Refused(String),
}

impl Client {
    /// Gives the id if all the subjects take it, which under [`Offer::Ask`] is 0.
    pub async fn offer(
        &self,
        subjects: &[String],
        document: &Document,
        offer: Offer,
    ) -> Result<Verdict, Failure> {
        // All are asked first, so that none gains a version which another refuses.
        for subject in subjects.iter().filter(|_| offer != Offer::Find) {
            match self.objection(subject, document).await {
                Ok(Some(reason)) => return Ok(Verdict::Refused(reason)),
                // Asking may need a right that registering does not.
                Err(Failure::NeedsFix(_)) if offer == Offer::Register => {}
                other => _ = other?,
            }
        }
        let mut first_id = None;
        for subject in subjects.iter().filter(|_| offer != Offer::Ask) {
            let may_register = offer == Offer::Register;
            let verdict = match self.body(subject, document, may_register).await? {
                Verdict::Taken(body) => self.find_or_register(subject, &body, may_register).await?,
                refused => refused,
            };
            match verdict {
                // An id stands for a schema's content, so the first serves for all.
                Verdict::Taken(reply) => _ = first_id.get_or_insert(id_in(&reply)?),
                Verdict::Refused(reason) => return Ok(Verdict::Refused(reason)),
            }
        }
        Ok(Verdict::Taken(first_id.unwrap_or(0)))
    }

    pub async fn holds(&self, subject: &str, document: &Document) -> Result<bool, Failure> {
        let verdict = self.offer(&[subject.to_owned()], document, Offer::Find).await?;
        Ok(matches!(verdict, Verdict::Taken(_)))
    }

    /// False also if the registry does not say.
    pub async fn is_transitive(&self, subject: &str) -> Result<bool, Failure> {
        match self.ask(&format!("config/{}?defaultToGlobal=true", escaped(subject)), None).await {
            Ok(Answer::Found(reply)) => Ok(reply["compatibilityLevel"]
                .as_str()
                .is_some_and(|level| level.ends_with("TRANSITIVE"))),
            Ok(_) | Err(Failure::NeedsFix(_)) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// Why the subject would refuse it. Registers nothing.
    async fn objection(
        &self,
        subject: &str,
        document: &Document,
    ) -> Result<Option<String>, Failure> {
        // It cannot be asked about until its derived references are registered.
        let Verdict::Taken(body) = self.body(subject, document, false).await? else {
            return Ok(None);
        };
        if self.find(subject, &body).await?.is_some() {
            return Ok(None);
        }
        // Only the first judges as a transitive subject would, and not every registry has it.
        let path = format!("compatibility/subjects/{}/versions", escaped(subject));
        let answer = match self.ask(&path, Some(&body)).await {
            Ok(found @ Answer::Found(_)) => found,
            _ => self.ask(&format!("{path}/latest"), Some(&body)).await?,
        };
        Ok(match answer {
            Answer::Found(reply) if reply["is_compatible"] == false => {
                Some(refusal(subject, "it is incompatible"))
            }
            Answer::Refused(reason) => Some(refusal(subject, &reason)),
            Answer::Found(_) | Answer::NotFound => None,
        })
    }

    async fn find(&self, subject: &str, body: &Value) -> Result<Option<Value>, Failure> {
        match self.ask(&format!("subjects/{}", escaped(subject)), Some(body)).await? {
            Answer::Found(reply) => without_data_rules(subject, reply).map(Some),
            Answer::NotFound | Answer::Refused(_) => Ok(None),
        }
    }

    /// Looks first, which needs no right to write and no compatibility with later versions.
    async fn find_or_register(
        &self,
        subject: &str,
        body: &Value,
        may_register: bool,
    ) -> Result<Verdict<Value>, Failure> {
        let mut pauses = PAUSES_AFTER_REFUSALS.into_iter();
        loop {
            if let Some(found) = self.find(subject, body).await? {
                return Ok(Verdict::Taken(found));
            }
            if !may_register {
                return Ok(Verdict::Refused(format!(
                    "the subject `{subject}` lacks the derived schema"
                )));
            }
            let path = format!("subjects/{}/versions", escaped(subject));
            let reason = match self.ask(&path, Some(body)).await? {
                Answer::Found(reply) => {
                    return without_data_rules(subject, reply).map(Verdict::Taken);
                }
                Answer::Refused(reason) => reason,
                Answer::NotFound => {
                    "it lacks a schema that this one refers to, or this user may not write to it"
                        .into()
                }
            };
            let Some(pause) = pauses.next() else {
                return Ok(Verdict::Refused(refusal(subject, &reason)));
            };
            sleep(pause).await;
        }
    }

    /// Gives the subject and the version of a derived reference.
    ///
    /// The output's subject judges a schema together with its references, so a file that its usual
    /// subject refuses gets one of its own.
    async fn place_reference(
        &self,
        output_subject: &str,
        reference: &Reference,
        body: &Value,
        may_register: bool,
    ) -> Result<Verdict<(String, i64)>, Failure> {
        let usual = reference_subject(output_subject, &reference.name);
        let own = format!("{usual}-{}", reference.document.fingerprint());
        let mut refusal = String::new();
        let mut attempts = vec![(&usual, false), (&own, false)];
        if may_register {
            attempts.extend([(&usual, true), (&own, true)]);
        }
        for (subject, may_register) in attempts {
            if let Verdict::Refused(reason) =
                self.find_or_register(subject, body, may_register).await?
            {
                if subject == &usual {
                    refusal = reason;
                }
                continue;
            }
            // Registering tells only the id.
            let version =
                self.find(subject, body).await?.and_then(|found| found["version"].as_i64());
            return Ok(Verdict::Taken((subject.clone(), version.ok_or_else(garbled_reply)?)));
        }
        Ok(Verdict::Refused(refusal))
    }

    /// Registers the references that were derived too.
    fn body<'a>(
        &'a self,
        subject: &'a str,
        document: &'a Document,
        may_register: bool,
    ) -> BoxFuture<'a, Result<Verdict<Value>, Failure>> {
        async move {
            let mut references = Vec::new();
            for reference in &document.references {
                let (subject, version) = match reference.registered_as.clone() {
                    Some(registered) => registered,
                    None => {
                        let body = match self.body(subject, &reference.document, may_register).await? {
                            Verdict::Taken(body) => body,
                            refused => return Ok(refused),
                        };
                        match self.place_reference(subject, reference, &body, may_register).await? {
                            Verdict::Taken(place) => place,
                            Verdict::Refused(reason) => return Ok(Verdict::Refused(reason)),
                        }
                    }
                };
                references.push(json!({"name": reference.name, "subject": subject, "version": version}));
            }
            let body = json!({"schema": document.text, "schemaType": document.format.name(), "references": references});
            Ok(Verdict::Taken(body))
        }
        .boxed()
    }
}

pub fn reference_subject(subject: &str, reference: &str) -> String {
    format!(
        "{subject}-{}",
        reference.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
    )
}

/// The registry's configuration can give rules to a schema that was sent without any.
fn without_data_rules(subject: &str, reply: Value) -> Result<Value, Failure> {
    if has_data_rules(&reply["ruleSet"]) { Err(data_rules_failure(subject)) } else { Ok(reply) }
}

/// Registries quote whole schemas after their first words.
fn refusal(subject: &str, reason: &str) -> String {
    let words = reason.split(['{', '[']).next().unwrap_or_default().trim_end();
    let words = words.trim_end_matches(", details:");
    format!("the subject `{subject}` does not take the derived schema: {words}")
}
