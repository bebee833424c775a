//! Adds a schema's messages and fields to another version of it, under which its bytes are then valid.
//!
//! Descriptors are edited as dynamic messages, since the generated types drop custom options.

use std::collections::{BTreeMap, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::Label;
use prost_reflect::{DynamicMessage, FileDescriptor, ReflectMessage, Value};

use super::bridge::MARK;
use super::schema::{ProtoSource, ROOT_FILE, indexes_in_text};
use crate::codec::document::{SchemaDocument, Texts};
use crate::codec::widened::Widened;

/// What becomes of a field whose number or name the other version reserves.
#[derive(Clone, Copy, PartialEq)]
pub enum Reserved {
    Declare,
    /// Its values travel as unknown fields.
    LeaveUndeclared,
}

struct Merge {
    reserved: Reserved,
    undeclared: Vec<String>,
}

/// `message` is the full name of the record's.
pub fn widen(
    own: &SchemaDocument,
    other: &SchemaDocument,
    message: &str,
    reserved: Reserved,
) -> Result<Widened, String> {
    let (own_source, _) = ProtoSource::parse(own)?;
    let (other_source, _) = ProtoSource::parse(other)?;
    let mut merge = Merge { reserved, undeclared: Vec::new() };
    let other_files = BTreeMap::from_iter(other.with_references(ROOT_FILE));
    let mut texts = Texts::new();
    for (name, document) in own.with_references(ROOT_FILE) {
        let differs = other_files.get(name).is_some_and(|other| other.text != document.text);
        if (differs || name == ROOT_FILE)
            && let Some((own_file, other_file)) =
                own_source.file_named(name).zip(other_source.file_named(name))
        {
            let merged = merge.file(&own_file, &other_file)?;
            texts.insert(name.to_owned(), BASE64_STANDARD.encode(merged.encode_to_vec()));
        }
    }
    let source = ProtoSource::parse(&*own.joined_with(other, ROOT_FILE, &texts)?)?.0;
    for (name, text) in &mut texts {
        *text = source.print_file(name).ok_or_else(|| format!("it does not import `{name}`"))?;
        // An import that is registered already needs no new version.
        if name != ROOT_FILE && other_source.print_file(name).as_ref() == Some(&*text) {
            text.clone_from(&other_files[name.as_str()].text);
        }
    }
    let found = source.message_named(message);
    Ok(Widened {
        document: own.joined_with(other, ROOT_FILE, &texts)?,
        indexes: indexes_in_text(&found.ok_or("it lacks the message")?),
        rewrite: None,
        undeclared: merge.undeclared,
    })
}

impl Merge {
    fn file(
        &mut self,
        own: &FileDescriptor,
        other: &FileDescriptor,
    ) -> Result<DynamicMessage, String> {
        if own.package_name() != other.package_name() || own.syntax() != other.syntax() {
            return Err(format!("`{}` has another package or syntax", own.name()));
        }
        let decode = |bytes: Vec<u8>| {
            DynamicMessage::decode(FileDescriptorProto::default().descriptor(), &*bytes)
                .map_err(|error| error.to_string())
        };
        let (mut merged, added) = (decode(other.encode_to_vec())?, decode(own.encode_to_vec())?);
        merged.clear_field_by_name("source_code_info");
        for import in list(&added, "dependency") {
            if !list(&merged, "dependency").contains(&import) {
                push(&mut merged, "dependency", import);
            }
        }
        self.types(&mut merged, &added, "message_type")?;
        Ok(merged)
    }

    /// The messages and enums within a file or a message. `messages` names the list of the former.
    fn types(
        &mut self,
        merged: &mut DynamicMessage,
        own: &DynamicMessage,
        messages: &str,
    ) -> Result<(), String> {
        for kind in [messages, "enum_type"] {
            let mut all = children(merged, kind);
            for own in children(own, kind) {
                match all.iter_mut().find(|known| name(known) == name(&own)) {
                    Some(known) if kind == messages => self.message(known, &own)?,
                    Some(known) => add_symbols(known, &own),
                    None => all.push(own),
                }
            }
            set_children(merged, kind, all);
        }
        Ok(())
    }

    /// The record's own definition of a field counts, since its bytes follow that.
    fn message(&mut self, merged: &mut DynamicMessage, own: &DynamicMessage) -> Result<(), String> {
        let (mut fields, own_fields) = (children(merged, "field"), children(own, "field"));
        let is_own =
            |field: &DynamicMessage| own_fields.iter().any(|own| number(own) == number(field));
        fields
            .retain(|field| is_own(field) || own_fields.iter().all(|own| name(own) != name(field)));
        for field in fields.iter_mut().filter(|field| !is_own(field)) {
            drop_required(field);
        }
        let mut own_oneofs = HashMap::new();
        for mut field in own_fields.iter().cloned() {
            let own_oneof = oneof(&field);
            let position = fields.iter().position(|known| number(known) == number(&field));
            field.clear_field_by_name("oneof_index");
            let joined = match position {
                Some(position) => oneof(&fields[position]),
                None => own_oneof.map(|index| add_oneof(merged, own, index)),
            };
            // A oneof keeps only the last of two values.
            if let Some(earlier) = joined.and_then(|index| own_oneofs.insert(index, own_oneof))
                && (earlier.is_none() || earlier != own_oneof)
            {
                return Err(format!("`{}` shares a oneof with another field", name(&field)));
            }
            if let Some(position) = position {
                let is_optional = Value::Bool(is_proto3_optional(&fields[position]));
                field.set_field_by_name("proto3_optional", is_optional);
            }
            if let Some(index) = joined {
                field.set_field_by_name("oneof_index", Value::I32(index));
            }
            if let Some(position) = position {
                fields[position] = field;
            } else if self.make_room(merged, &field) {
                drop_required(&mut field);
                fields.push(field);
            } else {
                self.undeclared.push(name(&field));
            }
        }
        set_children(merged, "field", fields);
        let mut names = list(merged, "reserved_name");
        names.retain(|name| !name.as_str().is_some_and(|name| name.starts_with(MARK)));
        merged.set_field_by_name("reserved_name", Value::List(names));
        self.types(merged, own, "nested_type")
    }

    /// Whether the field can be declared, after any reservation is lifted.
    fn make_room(&self, message: &mut DynamicMessage, field: &DynamicMessage) -> bool {
        let (mut ranges, mut names) =
            (children(message, "reserved_range"), list(message, "reserved_name"));
        let before = ranges.len() + names.len();
        ranges.retain(|range| {
            !(integer(range, "start")..integer(range, "end")).contains(&number(field))
        });
        names.retain(|reserved| reserved.as_str() != Some(&name(field)));
        if ranges.len() + names.len() < before && self.reserved == Reserved::LeaveUndeclared {
            return false;
        }
        set_children(message, "reserved_range", ranges);
        message.set_field_by_name("reserved_name", Value::List(names));
        true
    }
}

/// Gives the index that the own message's oneof has in `merged`.
fn add_oneof(merged: &mut DynamicMessage, own: &DynamicMessage, index: i32) -> i32 {
    let mut oneofs = children(merged, "oneof_decl");
    let own = children(own, "oneof_decl").swap_remove(index as usize);
    let position =
        oneofs.iter().position(|known| name(known) == name(&own)).unwrap_or(oneofs.len());
    if position == oneofs.len() {
        oneofs.push(own);
        set_children(merged, "oneof_decl", oneofs);
    }
    position as i32
}

/// A number that has no symbol is still read, so one whose name is taken can do without.
fn add_symbols(merged: &mut DynamicMessage, own: &DynamicMessage) {
    let has_reservations =
        ["reserved_range", "reserved_name"].iter().any(|kind| merged.has_field_by_name(kind));
    let known = children(merged, "value");
    for symbol in children(own, "value").into_iter().filter(|_| !has_reservations) {
        if known
            .iter()
            .all(|known| number(known) != number(&symbol) && name(known) != name(&symbol))
        {
            push(merged, "value", Value::Message(symbol));
        }
    }
}

fn drop_required(field: &mut DynamicMessage) {
    if field.get_field_by_name("label").as_deref()
        == Some(&Value::EnumNumber(Label::Required.into()))
    {
        field.set_field_by_name("label", Value::EnumNumber(Label::Optional.into()));
    }
}

/// Leaves out the oneof that stands for proto3's `optional`.
fn oneof(field: &DynamicMessage) -> Option<i32> {
    (field.has_field_by_name("oneof_index") && !is_proto3_optional(field))
        .then(|| integer(field, "oneof_index"))
}

fn is_proto3_optional(field: &DynamicMessage) -> bool {
    field.get_field_by_name("proto3_optional").as_deref() == Some(&Value::Bool(true))
}

fn name(descriptor: &DynamicMessage) -> String {
    let name = descriptor.get_field_by_name("name");
    name.as_deref().and_then(Value::as_str).unwrap_or_default().to_owned()
}

fn number(descriptor: &DynamicMessage) -> i32 {
    integer(descriptor, "number")
}

fn integer(descriptor: &DynamicMessage, key: &str) -> i32 {
    descriptor.get_field_by_name(key).and_then(|value| value.as_i32()).unwrap_or_default()
}

fn list(descriptor: &DynamicMessage, key: &str) -> Vec<Value> {
    let field = descriptor.get_field_by_name(key);
    field.as_deref().and_then(Value::as_list).unwrap_or_default().to_vec()
}

fn push(descriptor: &mut DynamicMessage, key: &str, value: Value) {
    if let Some(Value::List(values)) = descriptor.get_field_by_name_mut(key) {
        values.push(value);
    }
}

fn children(descriptor: &DynamicMessage, key: &str) -> Vec<DynamicMessage> {
    list(descriptor, key).iter().filter_map(Value::as_message).cloned().collect()
}

fn set_children(descriptor: &mut DynamicMessage, key: &str, children: Vec<DynamicMessage>) {
    descriptor
        .set_field_by_name(key, Value::List(children.into_iter().map(Value::Message).collect()));
}
