//! A registry's document, read into a graph of types.

use std::sync::Arc;

use super::document::{Document, Format};
use super::frame::Indexes;
use super::schema::{Schema, TypeId};
use super::{avro, json_schema, protobuf};

pub struct Parsed {
    pub document: Arc<Document>,
    pub(super) schema: Arc<Schema>,
    source: Source,
}

/// What each format needs to print the schema again, with its root where it has only one.
enum Source {
    Avro(avro::Source, TypeId),
    Protobuf(protobuf::Source),
    JsonSchema(json_schema::Source, TypeId),
}

impl Parsed {
    /// The error completes "the schema cannot be used: ".
    pub fn new(document: Arc<Document>) -> Result<Self, String> {
        let (source, schema) = match document.format {
            Format::Avro => avro::Source::parse(&document)
                .map(|(source, schema, root)| (Source::Avro(source, root), schema)),
            Format::Protobuf => protobuf::Source::parse(&document)
                .map(|(source, schema)| (Source::Protobuf(source), schema)),
            Format::JsonSchema => json_schema::Source::parse(&document)
                .map(|(source, schema, root)| (Source::JsonSchema(source, root), schema)),
        }?;
        Ok(Self { document, schema: schema.into(), source })
    }

    /// Those of its first message, and none for the other formats.
    pub fn first_indexes(&self) -> Indexes {
        Indexes::from_slice(if self.document.format == Format::Protobuf { &[0] } else { &[] })
    }

    pub(super) fn root(&self, indexes: &[usize]) -> Option<TypeId> {
        match &self.source {
            Source::Avro(_, root) | Source::JsonSchema(_, root) => Some(*root),
            Source::Protobuf(source) => source.root(indexes),
        }
    }

    /// What a subject is named after, under `record` and `topic_record`.
    pub(super) fn record_name(&self, root: TypeId) -> Option<&str> {
        match &self.source {
            Source::JsonSchema(source, _) => source.title(),
            _ => self.schema.record(root).map(|record| record.name.as_str()),
        }
    }

    /// The document for an edited copy of its graph, with the message's indexes in that.
    pub(super) fn print(
        &self,
        edited: &Schema,
        indexes: &[usize],
        registered: Option<&Self>,
    ) -> Result<(Document, Indexes), String> {
        let (mut indexes, mut own_name) = (Indexes::from_slice(indexes), "");
        let texts = match &self.source {
            Source::Avro(source, root) => {
                let document = Document {
                    format: Format::Avro,
                    text: source.print(edited, *root)?,
                    references: Vec::new(),
                };
                return Ok((document, indexes));
            }
            Source::JsonSchema(source, _) => source.print(&self.schema, edited),
            Source::Protobuf(source) => {
                let registered = registered.and_then(|parsed| match &parsed.source {
                    Source::Protobuf(source) => Some(source),
                    _ => None,
                });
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
