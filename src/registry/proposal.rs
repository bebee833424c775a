//! A schema as it is sent to a subject, and whether the id that comes back stands for it.
//!
//! Apicurio 2 takes schemas of one text for the same, whatever they refer to, and answers with the
//! id of the first. A mark in the text sets a schema apart from those.

use serde_json::{Value, json};

use super::client::RegistryClient;
use super::schemas::{StoredReference, StoredSchema};
use crate::codec::{SchemaDocument, SchemaId};
use crate::failure::Failure;

pub struct Proposal<'a> {
    pub document: &'a SchemaDocument,
    /// Where each of its references is registered.
    pub references: Vec<StoredReference>,
}

impl Proposal<'_> {
    pub fn body(&self, text: &str) -> Value {
        let format = self.document.format.name();
        json!({"schema": text, "schemaType": format, "references": self.references})
    }

    /// Each text that it may have been registered with.
    pub fn texts(&self) -> Vec<String> {
        [self.document.text.clone()].into_iter().chain(self.document.marked_text()).collect()
    }
}

/// The texts to try in turn. A schema whose references are new is likely to have the text of another.
pub fn texts_to_register(document: &SchemaDocument) -> Vec<String> {
    let has_new_reference = document.references.iter().any(|used| used.registered_as.is_none());
    match document.marked_text() {
        Some(marked) if has_new_reference => vec![marked],
        marked => [document.text.clone()].into_iter().chain(marked).collect(),
    }
}

impl RegistryClient {
    /// Whether a reader who asks for this id gets the proposal's references.
    pub(super) async fn stands_for(
        &self,
        id: u32,
        subject: &str,
        proposal: &Proposal<'_>,
    ) -> Result<bool, Failure> {
        if proposal.references.is_empty() {
            return Ok(true);
        }
        let stored = self.stored_schema(SchemaId::Number(id), subject).await?;
        let Some(stored) = stored else { return Ok(false) };
        if has_all(&stored, &proposal.references) {
            return Ok(true);
        }
        // Another output's subject has copies of its own.
        let resolved = self.resolve(stored).await?.and_then(Result::ok);
        Ok(resolved.is_some_and(|found| has_same_references(&found.document, proposal.document)))
    }
}

fn has_all(stored: &StoredSchema, wanted: &[StoredReference]) -> bool {
    wanted
        .iter()
        .all(|own| stored.references.iter().flatten().any(|found| found.is_stored_form_of(own)))
}

fn has_same_references(found: &SchemaDocument, own: &SchemaDocument) -> bool {
    let found = found.with_references("");
    let mut references = own.with_references("");
    references.pop();
    references.iter().all(|(name, own)| {
        let texts = [Some(own.text.clone()), own.marked_text()];
        found
            .iter()
            .any(|(other, found)| other == name && texts.contains(&Some(found.text.clone())))
    })
}
