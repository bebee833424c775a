//! Reads schemas from the registry, each with all that it refers to.

use std::collections::HashMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::client::{Answer, Client, Failure};
use crate::codec::{Document, Format, Parsed, Reference, SchemaId};
use crate::http::escaped;

/// Of one schema together with its references.
const MAX_TEXT_SIZE: usize = 2 << 20;
const MAX_REFERENCES: usize = 100;

/// A schema that the registry has, or why inlay cannot use it.
pub type Usable = Result<Arc<Parsed>, String>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    schema: String,
    schema_type: Option<String>,
    references: Option<Vec<StoredReference>>,
    rule_set: Option<Value>,
}

#[derive(Clone, Deserialize)]
struct StoredReference {
    name: String,
    subject: String,
    version: i64,
}

impl Client {
    /// `None` if there is none. The subject tells a registry with contexts where to look.
    pub async fn schema(&self, id: SchemaId, subject: &str) -> Result<Option<Usable>, Failure> {
        let paths = match id {
            // Ids are signed, and registries answer a larger number with an error.
            SchemaId::Number(id) if i32::try_from(id).is_err() => Vec::new(),
            SchemaId::Number(id) => vec![
                format!("schemas/ids/{id}?subject={}", escaped(subject)),
                format!("schemas/ids/{id}"),
            ],
            SchemaId::Guid(guid) => vec![format!("schemas/guids/{guid}")],
        };
        for path in paths {
            if let Some(stored) = self.get(&path).await? {
                return self.resolve(stored).await;
            }
        }
        Ok(None)
    }

    /// With its id. `None` for a version is the latest.
    pub async fn version(
        &self,
        subject: &str,
        version: Option<i64>,
    ) -> Result<Option<(u32, Usable)>, Failure> {
        let Some(stored) = self.stored_version(subject, version).await? else { return Ok(None) };
        let (id, incomplete) =
            (id_in(&stored)?, Err("the registry lacks one of its references".into()));
        Ok(Some((id, self.resolve(stored).await?.unwrap_or(incomplete))))
    }

    /// Each version's number and the ids that it goes by, from the oldest of the latest `most`.
    pub async fn versions(
        &self,
        subject: &str,
        most: usize,
    ) -> Result<Vec<(i64, Vec<SchemaId>)>, Failure> {
        let listed = self.get(&format!("subjects/{}/versions", escaped(subject))).await?;
        let mut numbers: Vec<i64> = listed.map_or(Ok(Vec::new()), read)?;
        numbers.sort_unstable();
        let mut versions = Vec::new();
        for &number in &numbers[numbers.len().saturating_sub(most)..] {
            let Some(stored) = self.stored_version(subject, Some(number)).await? else { continue };
            let guid =
                stored["guid"].as_str().and_then(|guid| guid.parse().ok()).map(SchemaId::Guid);
            versions.push((
                number,
                [SchemaId::Number(id_in(&stored)?)].into_iter().chain(guid).collect(),
            ));
        }
        Ok(versions)
    }

    pub async fn subjects(&self) -> Result<Vec<String>, Failure> {
        read(self.get("subjects").await?.unwrap_or_default())
    }

    async fn stored_version(
        &self,
        subject: &str,
        version: Option<i64>,
    ) -> Result<Option<Value>, Failure> {
        let version = version.map_or("latest".to_owned(), |number| number.to_string());
        self.get(&format!("subjects/{}/versions/{version}", escaped(subject))).await
    }

    async fn get(&self, path: &str) -> Result<Option<Value>, Failure> {
        match self.ask(path, None).await? {
            Answer::Found(reply) => Ok(Some(reply)),
            Answer::NotFound => Ok(None),
            Answer::Refused(reason) => Err(Failure::Passing(reason)),
        }
    }

    /// `None` if a reference is missing, which like the schema itself may be only for a moment.
    async fn resolve(&self, stored: Value) -> Result<Option<Usable>, Failure> {
        let root: Stored = read(stored)?;
        let (mut size, mut left) = (root.schema.len(), root.references.clone().unwrap_or_default());
        let mut fetched = HashMap::new();
        while let Some(StoredReference { name, subject, version }) = left.pop() {
            if fetched.contains_key(&name) || size > MAX_TEXT_SIZE {
                continue;
            }
            if fetched.len() == MAX_REFERENCES {
                return Ok(Some(Err(format!("it refers to over {MAX_REFERENCES} others"))));
            }
            let Some(stored) =
                self.stored_version(&subject, Some(version).filter(|version| *version > 0)).await?
            else {
                return Ok(None);
            };
            let stored: Stored = read(stored)?;
            size += stored.schema.len();
            left.extend(stored.references.iter().flatten().cloned());
            fetched.insert(name, stored);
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
    stored: Stored,
    fetched: &mut HashMap<String, Stored>,
    linked: &mut HashMap<String, Arc<Document>>,
) -> Result<Arc<Document>, String> {
    let has_rules = |kind: &str| {
        stored
            .rule_set
            .as_ref()
            .and_then(|set| set[kind].as_array())
            .is_some_and(|rules| !rules.is_empty())
    };
    if has_rules("domainRules") || has_rules("encodingRules") {
        return Err(
            "it has data rules, such as encryption or transforms, which inlay does not apply"
                .into(),
        );
    }
    let name = stored.schema_type.as_deref().unwrap_or(Format::Avro.name());
    let format = [Format::Avro, Format::Protobuf, Format::JsonSchema]
        .into_iter()
        .find(|format| format.name() == name);
    let format = format.ok_or_else(|| format!("it is of the type {name:?}"))?;
    let mut references = Vec::new();
    for StoredReference { name, subject, version } in stored.references.into_iter().flatten() {
        if let Some(inner) = fetched.remove(&name) {
            let document = link(inner, fetched, linked)?;
            linked.insert(name.clone(), document);
        }
        let document = linked.get(&name).ok_or("its references form a circle")?.clone();
        references.push(Reference { name, registered_as: Some((subject, version)), document });
    }
    Ok(Document { format, text: stored.schema, references }.into())
}

pub fn id_in(reply: &Value) -> Result<u32, Failure> {
    read(reply["id"].clone())
}

fn read<T: serde::de::DeserializeOwned>(reply: Value) -> Result<T, Failure> {
    serde_json::from_value(reply).map_err(|_| Failure::garbled())
}
