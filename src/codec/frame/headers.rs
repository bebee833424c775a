//! The headers in which serializers describe a record's key or value.

use super::IdKind;
use crate::record::Headers;

pub struct HeaderNames {
    pub(super) confluent_id: &'static str,
    // The rest are Apicurio's.
    global_id: &'static str,
    content_id: &'static str,
    group: &'static str,
    artifact: &'static str,
    version: &'static str,
    pub(super) avro_encoding: &'static str,
    pub(super) protobuf_message: &'static str,
    /// The class that a Java reader makes of the record. It serves for a derived schema too.
    pub java_class: &'static str,
}

pub const VALUE_HEADERS: HeaderNames = HeaderNames {
    confluent_id: "__value_schema_id",
    global_id: "apicurio.value.globalId",
    content_id: "apicurio.value.contentId",
    group: "apicurio.value.groupId",
    artifact: "apicurio.value.artifactId",
    version: "apicurio.value.version",
    avro_encoding: "apicurio.value.encoding",
    protobuf_message: "apicurio.protobuf.type",
    java_class: "apicurio.value.msgType",
};

pub const KEY_HEADERS: HeaderNames = HeaderNames {
    confluent_id: "__key_schema_id",
    global_id: "apicurio.key.globalId",
    content_id: "apicurio.key.contentId",
    group: "apicurio.key.groupId",
    artifact: "apicurio.key.artifactId",
    version: "apicurio.key.version",
    avro_encoding: "apicurio.key.encoding",
    protobuf_message: "apicurio.protobuf.type.key",
    java_class: "apicurio.key.msgType",
};

impl HeaderNames {
    pub(super) fn apicurio_id(&self, kind: IdKind) -> &'static str {
        match kind {
            IdKind::Global => self.global_id,
            IdKind::Content => self.content_id,
        }
    }

    /// The name of a header among these that holds a schema's id.
    pub fn id_among(&self, headers: Option<&dyn Headers>) -> Option<&'static str> {
        let headers = headers?;
        let names = [self.confluent_id, self.global_id, self.content_id];
        names.into_iter().find(|name| headers.last(name).is_some())
    }

    /// The one of these names that equals `name`.
    pub fn find(&self, name: &[u8]) -> Option<&'static str> {
        let all = [
            self.confluent_id,
            self.global_id,
            self.content_id,
            self.group,
            self.artifact,
            self.version,
            self.avro_encoding,
            self.protobuf_message,
            self.java_class,
        ];
        all.into_iter().find(|own| own.as_bytes() == name)
    }

    /// For a job that has no registry. Completes "the value ".
    pub fn explain(&self, headers: Option<&dyn Headers>) -> Option<String> {
        let name = self.id_among(headers)?;
        let (owner, setting) = if name == self.confluent_id {
            ("Confluent", "")
        } else {
            ("Apicurio", " and `framing: apicurio`")
        };
        Some(format!(
            "was written by {owner}'s serializer, with its schema's id in the header `{name}`; to read it, the job needs `schema_registry` with its `url`{setting}"
        ))
    }
}
