//! Apicurio's own API, which alone knows the ids that its serializers write.
//!
//! Subjects are still read and written through its Confluent API. Each is an artifact of the default group.

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::client::{RegistryClient, garbled_reply};
use super::schemas::{Registration, StoredReference, StoredSchema, read};
use crate::codec::{Format, FrameKind, IdKind, OutputFrame, SchemaId};
use crate::failure::Failure;
use crate::http::escaped;

/// From the Confluent API, which the configuration names.
const API: &str = "../../registry/v2";
const DEFAULT_GROUP: &str = "default";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ArtifactReference {
    name: String,
    group_id: Option<String>,
    artifact_id: String,
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionIds {
    global_id: u32,
    content_id: u32,
}

/// Whether Apicurio's own API can be found from there.
pub fn is_confluent_api(url: &Url) -> bool {
    url.path().trim_end_matches('/').rsplit('/').nth(1) == Some("ccompat")
}

pub fn id_path(kind: IdKind, id: u32) -> String {
    match kind {
        IdKind::Global => format!("{API}/ids/globalIds/{id}"),
        IdKind::Content => format!("{API}/ids/contentIds/{id}"),
    }
}

pub fn subject_path(subject: &str, version: i64) -> String {
    version_path(DEFAULT_GROUP, subject, &version.to_string())
}

fn version_path(group: &str, artifact: &str, version: &str) -> String {
    let [group, artifact, version] = [group, artifact, version].map(escaped);
    format!("{API}/groups/{group}/artifacts/{artifact}/versions/{version}")
}

impl RegistryClient {
    /// `path` is that of an id or of a version. `None` if there is no such thing.
    pub(super) async fn artifact(&self, path: &str) -> Result<Option<StoredSchema>, Failure> {
        let Some(listed) = self.get(&format!("{path}/references")).await? else { return Ok(None) };
        let Some(schema) = self.get_text(path).await? else { return Ok(None) };
        let references = read::<Vec<ArtifactReference>>(listed)?.into_iter().map(Into::into);
        Ok(Some(StoredSchema {
            schema_type: Some(format_of(&schema).name().into()),
            schema,
            references: Some(references.collect()),
            ..StoredSchema::default()
        }))
    }

    /// Those by which Apicurio's serializers know a version of a subject.
    pub(super) async fn apicurio_ids(
        &self,
        subject: &str,
        version: i64,
    ) -> Result<Vec<SchemaId>, Failure> {
        let Some(ids) = self.version_ids(subject, version).await? else { return Ok(Vec::new()) };
        Ok(vec![
            SchemaId::Apicurio(IdKind::Global, ids.global_id),
            SchemaId::Apicurio(IdKind::Content, ids.content_id),
        ])
    }

    /// The frame of this kind for a schema that `subject` has.
    pub async fn output_frame(
        &self,
        kind: FrameKind,
        subject: &str,
        Registration { id, version }: Registration,
    ) -> Result<OutputFrame, Failure> {
        let (FrameKind::ApicurioLong(wanted) | FrameKind::ApicurioHeaders(wanted)) = kind else {
            return Ok(OutputFrame { kind, id });
        };
        let version = version.ok_or_else(garbled_reply)?;
        // The Confluent API gives either id, as the registry is set up.
        let is_same = |ids: &VersionIds| [ids.global_id, ids.content_id].contains(&id);
        let ids = self.version_ids(subject, version).await?.filter(is_same).ok_or_else(|| {
            let message = format!(
                "Apicurio's own API does not show the schema {id} as version {version} of `{subject}` in the group `{DEFAULT_GROUP}`; write to a subject whose versions are numbered 1, 2, 3"
            );
            self.note_failure();
            Failure::needs_fix("schema_registry", message)
        })?;
        let id = if wanted == IdKind::Global { ids.global_id } else { ids.content_id };
        Ok(OutputFrame { kind, id })
    }

    async fn version_ids(
        &self,
        subject: &str,
        version: i64,
    ) -> Result<Option<VersionIds>, Failure> {
        let path = format!("{}/meta", subject_path(subject, version));
        self.get(&path).await?.map(read).transpose()
    }
}

impl From<ArtifactReference> for StoredReference {
    fn from(reference: ArtifactReference) -> Self {
        let group = reference.group_id.as_deref().unwrap_or(DEFAULT_GROUP);
        let version = reference.version.as_deref().unwrap_or("latest");
        let number = version.parse().ok().filter(|_| group == DEFAULT_GROUP);
        Self {
            artifact_path: Some(version_path(group, &reference.artifact_id, version)),
            version: number.unwrap_or(Self::OUT_OF_REACH),
            name: reference.name,
            subject: reference.artifact_id,
        }
    }
}

/// No reply to an id says which it is.
fn format_of(text: &str) -> Format {
    match serde_json::from_str::<Value>(text) {
        Err(_) => Format::Protobuf,
        Ok(Value::String(_) | Value::Array(_)) => Format::Avro,
        Ok(json) => match json["type"].as_str() {
            Some("record" | "enum" | "fixed" | "error") => Format::Avro,
            Some("object") | None => Format::JsonSchema,
            Some(_) if json.get("$schema").is_some() => Format::JsonSchema,
            Some(_) => Format::Avro,
        },
    }
}
