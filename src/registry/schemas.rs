//! Reads schemas from the registry, each with all that it refers to.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::apicurio::{id_path, subject_path};
use super::client::{RegistryClient, garbled_reply};
use crate::codec::{Format, MAX_REFERENCES, Parsed, Reference, SchemaDocument, SchemaId};
use crate::failure::Failure;
use crate::http::escaped;

/// Of one schema together with its references.
const MAX_TEXT_SIZE: usize = 2 << 20;
/// How many of a subject's latest versions are looked at.
const MOST_VERSIONS: usize = 100;
pub const HAS_DATA_RULES: &str =
    "it has data rules, such as encryption or transforms, which inlay does not apply";

/// A schema that the registry has, or why inlay cannot use it.
pub type FetchedSchema = Result<Arc<Parsed>, String>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct StoredSchema {
    pub schema: String,
    pub schema_type: Option<String>,
    pub references: Option<Vec<StoredReference>>,
    #[serde(default)]
    pub rule_set: Value,
    pub subject: Option<String>,
    /// Whether no new schema can refer to it: it is deleted, or has no subject.
    #[serde(skip)]
    pub needs_copy: bool,
}

/// Where a subject has a schema. The default stands for one that is not registered.
#[derive(Clone, Copy, Default)]
pub struct Registration {
    pub id: u32,
    /// `None` if the registry has not said.
    pub version: Option<i64>,
}

pub struct FetchedVersion {
    pub registration: Registration,
    pub schema: FetchedSchema,
}

pub struct ListedVersion {
    pub number: i64,
    /// All that it goes by.
    pub ids: Vec<SchemaId>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct StoredReference {
    pub name: String,
    pub subject: String,
    pub version: i64,
    /// Where Apicurio's own API has it, if that gave the reference.
    #[serde(skip)]
    pub artifact_path: Option<String>,
}

impl StoredReference {
    /// The `version` of an artifact that is no subject's numbered version.
    pub const OUT_OF_REACH: i64 = 0;

    /// A registry may add the context to the subject that was sent, and put the latest version for -1.
    pub fn is_stored_form_of(&self, sent: &Self) -> bool {
        self.name == sent.name
            && (self.version == sent.version || sent.version < 0)
            && without_context(&self.subject) == without_context(&sent.subject)
    }
}

impl StoredSchema {
    /// A reference's subject lies in the context of the schema that has it, unless it names another.
    fn read(reply: Value) -> Result<Self, Failure> {
        let mut stored: Self = read(reply)?;
        if let Some((context, _)) = stored.subject.as_deref().and_then(split_context) {
            for reference in stored.references.iter_mut().flatten() {
                if split_context(&reference.subject).is_none() {
                    reference.subject = format!(":.{context}:{}", reference.subject);
                }
            }
        }
        Ok(stored)
    }
}

impl RegistryClient {
    /// `None` if there is none. The subject tells a registry with contexts where to look.
    pub async fn schema(
        &self,
        id: SchemaId,
        subject: &str,
    ) -> Result<Option<FetchedSchema>, Failure> {
        let Some(stored) = self.stored_schema(id, subject).await? else { return Ok(None) };
        self.resolve(stored).await
    }

    pub(super) async fn stored_schema(
        &self,
        id: SchemaId,
        subject: &str,
    ) -> Result<Option<StoredSchema>, Failure> {
        let paths = match id {
            // Ids are signed, and registries answer a larger number with an error.
            SchemaId::Number(id) if i32::try_from(id).is_err() => Vec::new(),
            SchemaId::Number(id) => vec![
                format!("schemas/ids/{id}?subject={}", escaped(subject)),
                format!("schemas/ids/{id}"),
            ],
            SchemaId::Guid(guid) => vec![format!("schemas/guids/{guid}")],
            SchemaId::Apicurio(kind, id) => return self.artifact(&id_path(kind, id)).await,
        };
        for path in paths {
            if let Some(reply) = self.get(&path).await? {
                return StoredSchema::read(reply).map(Some);
            }
        }
        Ok(None)
    }

    /// `None` for a version is the latest.
    pub async fn version(
        &self,
        subject: &str,
        version: Option<i64>,
    ) -> Result<Option<FetchedVersion>, Failure> {
        let Some(reply) = self.stored_version(subject, version).await? else { return Ok(None) };
        let registration = registration_in(&reply)?;
        let mut schema = self.resolve(StoredSchema::read(reply)?).await?;
        // Only Apicurio's own API reaches a reference in another group.
        if let (None, Some(_), Some(number)) = (&schema, self.long_ids, registration.version)
            && let Some(stored) = self.artifact(&subject_path(subject, number)).await?
        {
            schema = self.resolve(stored).await?;
        }
        let incomplete = || Err("the registry lacks one of its references".into());
        Ok(Some(FetchedVersion { registration, schema: schema.unwrap_or_else(incomplete) }))
    }

    /// `None` also if inlay cannot use it.
    pub async fn usable_version(
        &self,
        subject: &str,
        version: Option<i64>,
    ) -> Result<Option<Arc<Parsed>>, Failure> {
        Ok(self.version(subject, version).await?.and_then(|version| version.schema.ok()))
    }

    /// The latest [`MOST_VERSIONS`], oldest first.
    pub async fn version_numbers(&self, subject: &str) -> Result<Vec<i64>, Failure> {
        let listed = self.get(&format!("subjects/{}/versions", escaped(subject))).await?;
        let mut numbers: Vec<i64> = listed.map_or(Ok(Vec::new()), read)?;
        numbers.sort_unstable();
        Ok(numbers.split_off(numbers.len().saturating_sub(MOST_VERSIONS)))
    }

    /// As [`Self::version_numbers`], with their ids.
    pub async fn versions(&self, subject: &str) -> Result<Vec<ListedVersion>, Failure> {
        let mut versions = Vec::new();
        for number in self.version_numbers(subject).await? {
            let Some(stored) = self.stored_version(subject, Some(number)).await? else { continue };
            let mut ids = vec![SchemaId::Number(registration_in(&stored)?.id)];
            ids.extend(
                stored["guid"].as_str().and_then(|guid| guid.parse().ok()).map(SchemaId::Guid),
            );
            if self.long_ids.is_some() {
                ids.extend(self.apicurio_ids(subject, number).await?);
            }
            versions.push(ListedVersion { number, ids });
        }
        Ok(versions)
    }

    /// Without their contexts.
    pub async fn subjects(&self) -> Result<Vec<String>, Failure> {
        let listed: Vec<String> = read(self.get("subjects").await?.unwrap_or_default())?;
        Ok(listed.iter().map(|subject| without_context(subject).to_owned()).collect())
    }

    async fn stored_version(
        &self,
        subject: &str,
        version: Option<i64>,
    ) -> Result<Option<Value>, Failure> {
        let version = version.map_or("latest".to_owned(), |number| number.to_string());
        self.get(&format!("subjects/{}/versions/{version}", escaped(subject))).await
    }

    /// A soft-deleted version still serves the records that were written with it.
    async fn referenced(
        &self,
        reference: &StoredReference,
        root: &StoredSchema,
    ) -> Result<Option<StoredSchema>, Failure> {
        let (subject, version) = (&reference.subject, reference.version);
        if let Some(path) = &reference.artifact_path {
            let needs_copy = version == StoredReference::OUT_OF_REACH;
            let schema_type = root.schema_type.clone();
            let found = self.artifact(path).await?;
            return Ok(found.map(|stored| StoredSchema { needs_copy, schema_type, ..stored }));
        }
        let number = Some(version).filter(|version| *version > 0);
        if let Some(reply) = self.stored_version(subject, number).await? {
            return StoredSchema::read(reply).map(Some);
        }
        let path = format!("subjects/{}/versions/{version}?deleted=true", escaped(subject));
        let Some(reply) = self.get(&path).await? else { return Ok(None) };
        Ok(Some(StoredSchema { needs_copy: true, ..StoredSchema::read(reply)? }))
    }

    /// `None` if a reference is missing, which like the schema itself may be only for a moment.
    pub(super) async fn resolve(
        &self,
        root: StoredSchema,
    ) -> Result<Option<FetchedSchema>, Failure> {
        let mut size = root.schema.len();
        let mut left = root.references.clone().unwrap_or_default();
        let mut fetched = HashMap::new();
        while let Some(reference) = left.pop() {
            if fetched.contains_key(&reference.name) || size > MAX_TEXT_SIZE {
                continue;
            }
            if fetched.len() == MAX_REFERENCES {
                return Ok(Some(Err(format!("it refers to over {MAX_REFERENCES} others"))));
            }
            let Some(stored) = self.referenced(&reference, &root).await? else { return Ok(None) };
            size += stored.schema.len();
            left.extend(stored.references.iter().flatten().cloned());
            fetched.insert(reference.name, stored);
        }
        if size > MAX_TEXT_SIZE {
            return Ok(Some(Err(format!(
                "it is over {MAX_TEXT_SIZE} bytes long, with its references"
            ))));
        }
        Ok(Some(link(root, &mut fetched, &mut HashMap::new()).and_then(Parsed::new).map(Arc::new)))
    }
}

/// Moves each reference from `fetched` to `linked`, so one that is in neither is part of a circle.
fn link(
    stored: StoredSchema,
    fetched: &mut HashMap<String, StoredSchema>,
    linked: &mut HashMap<String, Reference>,
) -> Result<Arc<SchemaDocument>, String> {
    if has_data_rules(&stored.rule_set) {
        return Err(HAS_DATA_RULES.into());
    }
    let name = stored.schema_type.as_deref().unwrap_or(Format::Avro.name());
    let format = [Format::Avro, Format::Protobuf, Format::JsonSchema]
        .into_iter()
        .find(|format| format.name() == name);
    let format = format.ok_or_else(|| format!("it is of the type {name:?}"))?;
    let mut references = Vec::new();
    for StoredReference { name, subject, version, .. } in stored.references.into_iter().flatten() {
        if let Some(inner) = fetched.remove(&name) {
            let registered_as = (!inner.needs_copy).then_some((subject, version));
            let document = link(inner, fetched, linked)?;
            linked.insert(name.clone(), Reference { name: name.clone(), registered_as, document });
        }
        references.push(linked.get(&name).ok_or("its references form a circle")?.clone());
    }
    Ok(SchemaDocument { format, text: stored.schema, references }.into())
}

/// Takes `:.context:subject` apart.
fn split_context(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix(":.")?.split_once(':')
}

fn without_context(subject: &str) -> &str {
    split_context(subject).map_or(subject, |(_, rest)| rest)
}

pub fn has_data_rules(rule_set: &Value) -> bool {
    let has = |kind: &str| rule_set[kind].as_array().is_some_and(|rules| !rules.is_empty());
    has("domainRules") || has("encodingRules")
}

pub fn data_rules_failure(subject: &str) -> Failure {
    let message = format!(
        "the output's subject `{subject}` has data rules, such as encryption, which inlay does not apply, so readers would take clear text for protected; write to a subject without rules"
    );
    Failure::fatal_setting("schema_registry", message)
}

pub fn registration_in(reply: &Value) -> Result<Registration, Failure> {
    Ok(Registration { id: read(reply["id"].clone())?, version: reply["version"].as_i64() })
}

pub fn read<T: serde::de::DeserializeOwned>(reply: Value) -> Result<T, Failure> {
    serde_json::from_value(reply).map_err(|_| garbled_reply())
}
