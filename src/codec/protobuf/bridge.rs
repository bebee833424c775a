//! A version to register between two that use a field number for different types.
//!
//! No one schema holds both. Producers get from one to the other through a version without the
//! field, and so does the output's subject.

use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use super::schema::ProtoSource;
use crate::codec::document::SchemaDocument;
use crate::codec::schema::Schema;

/// Starts a reserved name that sets a bridge apart from every earlier version. A registry would
/// otherwise answer with that version, and keep its latest.
pub const MARK: &str = "inlay_bridge_";

/// `latest` without the fields that stand in the way of `derived`, or `None` if there are none.
/// Only the numbers of `input` count, since a clash with one that the job picks is the job's to resolve.
pub fn bridge(
    input: &Schema,
    derived: &SchemaDocument,
    latest: &SchemaDocument,
) -> Option<SchemaDocument> {
    let own = ProtoSource::parse(derived).ok()?.0;
    let (source, schema) = ProtoSource::parse(latest).ok()?;
    let mut edited = schema.clone();
    for (name, &ty) in &source.ids {
        let Some(own) = own.message_named(name) else { continue };
        let Some(message) = source.message_named(name) else { continue };
        let Some(input) = input.record_named(name) else { continue };
        let Some(record) = edited.record_mut(ty) else { continue };
        let mut dropped = Vec::new();
        for field in message.fields() {
            if input.position_of_number(field.number()).is_some() && clashes(&field, &own) {
                dropped.push(field.number());
                // A oneof may lose all of its fields, but not one.
                if let Some(oneof) = field.containing_oneof() {
                    dropped.extend(oneof.fields().map(|field| field.number()));
                }
            }
        }
        if !dropped.is_empty() {
            record.edit(|fields| fields.retain(|field| !dropped.contains(&field.number)));
            record.added_reserved_name = Some(format!("{MARK}{}", latest.fingerprint()));
        }
    }
    let texts = source.print(&schema, &edited, None);
    (!texts.is_empty()).then(|| latest.with_texts(super::ROOT_FILE, &texts))
}

fn clashes(field: &FieldDescriptor, own: &MessageDescriptor) -> bool {
    let Some(own) = own.get_field(field.number()) else { return false };
    let oneof = |field: &FieldDescriptor| {
        let is_optional = field.field_descriptor_proto().proto3_optional();
        field.containing_oneof().filter(|_| !is_optional).map(|oneof| oneof.name().to_owned())
    };
    encoding(&own.kind()) != encoding(&field.kind())
        || own.is_list() != field.is_list()
        || (oneof(field).is_some() && oneof(field) != oneof(&own))
}

/// The same for types that a field may change between.
fn encoding(kind: &Kind) -> String {
    match kind {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 | Kind::Bool => "varint".into(),
        Kind::Sint32 | Kind::Sint64 => "zigzag".into(),
        Kind::Fixed32 | Kind::Sfixed32 => "fixed32".into(),
        Kind::Fixed64 | Kind::Sfixed64 => "fixed64".into(),
        Kind::String | Kind::Bytes => "bytes".into(),
        Kind::Float => "float".into(),
        Kind::Double => "double".into(),
        Kind::Enum(symbols) => format!("enum {}", symbols.full_name()),
        Kind::Message(entry) if entry.is_map_entry() => {
            let key = encoding(&entry.map_entry_key_field().kind());
            let value = encoding(&entry.map_entry_value_field().kind());
            format!("{} of {key} to {value}", entry.full_name())
        }
        Kind::Message(message) => format!("message {}", message.full_name()),
    }
}
