//! Gets an id for a derived schema.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::client::{Answer, Client, Failure};
use super::schemas::id_in;
use crate::codec::Document;
use crate::http::escaped;

const KEY: &str = "schema_registry.register";
/// Apicurio refuses one of two workers that register at once, with the status of an incompatible schema.
const PAUSES_AFTER_REFUSALS: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

impl Client {
    pub async fn id_under(
        &self,
        subject: &str,
        document: &Document,
        may_register: bool,
    ) -> Result<u32, Failure> {
        let body = self.body(subject, document, may_register).await?;
        id_in(&self.find_or_register(subject, &body, may_register).await?)
    }

    /// Fails as registering it would, and registers nothing.
    pub async fn check_compatibility(
        &self,
        subject: &str,
        document: &Document,
    ) -> Result<(), Failure> {
        let body = match self.body(subject, document, false).await {
            // It cannot be asked about until its derived references are registered.
            Err(Failure::Stop(_)) => return Ok(()),
            body => body?,
        };
        if self.find(subject, &body).await?.is_some() {
            return Ok(());
        }
        let path = format!("compatibility/subjects/{}/versions/latest", escaped(subject));
        match self.ask(&path, Some(&body)).await? {
            Answer::Found(reply) if reply["is_compatible"] == false => {
                Err(refused(subject, "it is incompatible with the latest version"))
            }
            Answer::Refused(reason) => Err(refused(subject, &reason)),
            Answer::Found(_) | Answer::NotFound => Ok(()),
        }
    }

    async fn find(&self, subject: &str, body: &Value) -> Result<Option<Value>, Failure> {
        Ok(match self.ask(&format!("subjects/{}", escaped(subject)), Some(body)).await? {
            Answer::Found(reply) => Some(reply),
            Answer::NotFound | Answer::Refused(_) => None,
        })
    }

    /// Looks first, which needs no right to write and no compatibility with later versions.
    async fn find_or_register(
        &self,
        subject: &str,
        body: &Value,
        may_register: bool,
    ) -> Result<Value, Failure> {
        let mut pauses = PAUSES_AFTER_REFUSALS.into_iter();
        loop {
            if let Some(found) = self.find(subject, body).await? {
                return Ok(found);
            }
            if !may_register {
                let message = format!(
                    "is `false`, and the subject `{subject}` lacks the derived schema; register what `inlay schema --output` prints"
                );
                return Err(Failure::stop(KEY, message));
            }
            let reason = match self
                .ask(&format!("subjects/{}/versions", escaped(subject)), Some(body))
                .await?
            {
                Answer::Found(reply) => return Ok(reply),
                Answer::Refused(reason) => reason,
                Answer::NotFound => "it lacks a schema that this one refers to".into(),
            };
            sleep(pauses.next().ok_or_else(|| refused(subject, &reason))?).await;
        }
    }

    /// Registers the references that were derived too.
    fn body<'a>(
        &'a self,
        subject: &'a str,
        document: &'a Document,
        may_register: bool,
    ) -> BoxFuture<'a, Result<Value, Failure>> {
        async move {
            let mut references = Vec::new();
            for reference in &document.references {
                let (subject, version) = match reference.registered_as.clone() {
                    Some(registered) => registered,
                    None => {
                        let own_subject = reference_subject(subject, &reference.name);
                        let body = self.body(subject, &reference.document, may_register).await?;
                        self.find_or_register(&own_subject, &body, may_register).await?;
                        // Registering tells only the id.
                        let found = self.find(&own_subject, &body).await?;
                        (own_subject, found.and_then(|found| found["version"].as_i64()).ok_or_else(Failure::garbled)?)
                    }
                };
                references.push(json!({"name": reference.name, "subject": subject, "version": version}));
            }
            Ok(json!({"schema": document.text, "schemaType": document.format.name(), "references": references}))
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

fn refused(subject: &str, reason: &str) -> Failure {
    let message = format!(
        "the subject `{subject}` does not take the derived schema: {reason}; compare its latest version with what `inlay schema --output` prints, and change the job, the subject's compatibility or the output topic"
    );
    Failure::stop("schema_registry", message)
}
