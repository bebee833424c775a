//! A schema's document, read into a graph of types.

use std::sync::Arc;

use super::avro::AvroSource;
use super::document::{Format, SchemaDocument};
use super::frame::Indexes;
use super::json_schema::JsonSchemaSource;
use super::protobuf::{self, ProtoSource};
use super::schema::{Schema, TypeId};

pub struct Parsed {
    pub document: Arc<SchemaDocument>,
    pub(super) schema: Arc<Schema>,
    source: FormatSource,
}

/// What each format needs to print the schema again.
enum FormatSource {
    Avro(AvroSource),
    Protobuf(ProtoSource),
    JsonSchema(JsonSchemaSource),
}

impl Parsed {
    /// The error completes "the schema cannot be used: ".
    pub fn new(document: Arc<SchemaDocument>) -> Result<Self, String> {
        let (source, schema) = match document.format {
            Format::Avro => AvroSource::parse(&document)
                .map(|(source, schema)| (FormatSource::Avro(source), schema)),
            Format::Protobuf => ProtoSource::parse(&document)
                .map(|(source, schema)| (FormatSource::Protobuf(source), schema)),
            Format::JsonSchema => JsonSchemaSource::parse(&document)
                .map(|(source, schema)| (FormatSource::JsonSchema(source), schema)),
        }?;
        Ok(Self { document, schema: schema.into(), source })
    }

    /// Those of its first message, and none for the other formats.
    pub fn first_indexes(&self) -> Indexes {
        Indexes::from_slice(if self.document.format == Format::Protobuf { &[0] } else { &[] })
    }

    pub(super) fn root(&self, indexes: &[usize]) -> Option<TypeId> {
        match &self.source {
            FormatSource::Avro(source) => Some(source.root),
            FormatSource::JsonSchema(source) => Some(source.root),
            FormatSource::Protobuf(source) => source.root(indexes),
        }
    }

    /// `None` for the other formats.
    pub(super) fn protobuf(&self) -> Option<&ProtoSource> {
        if let FormatSource::Protobuf(source) = &self.source { Some(source) } else { None }
    }

    /// What a subject is named after, under `record` and `topic_record`.
    pub(super) fn record_name(&self, root: TypeId) -> Option<&str> {
        match &self.source {
            FormatSource::JsonSchema(source) => source.title(),
            _ => self.schema.record(root).map(|record| record.name.as_str()),
        }
    }

    /// The document for an edited copy of its graph, with the message's indexes in that.
    pub(super) fn print(
        &self,
        edited: &Schema,
        indexes: &[usize],
        registered: Option<&Self>,
    ) -> Result<(SchemaDocument, Indexes), String> {
        let mut indexes = Indexes::from_slice(indexes);
        let mut own_name = "";
        let texts = match &self.source {
            FormatSource::Avro(source) => return Ok((source.print(edited, source.root)?, indexes)),
            FormatSource::JsonSchema(source) => source.print(&self.schema, edited),
            FormatSource::Protobuf(source) => {
                let registered = registered.and_then(Self::protobuf);
                let texts = source.print(&self.schema, edited, registered);
                own_name = protobuf::ROOT_FILE;
                if texts.contains_key(own_name) {
                    indexes = source.indexes_in_text(&indexes);
                }
                texts
            }
        };
        let documents = self.document.with_references(own_name);
        if let Some(name) =
            texts.keys().find(|name| documents.iter().all(|(known, _)| known != name))
        {
            return Err(format!(
                "the job changes a message of `{name}`, which is not a registered schema; write elsewhere"
            ));
        }
        Ok((self.document.with_texts(own_name, &texts), indexes))
    }
}
