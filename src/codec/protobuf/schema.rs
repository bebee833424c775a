//! Reads a Protobuf schema, given as text or as a descriptor in Base64.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use prost_reflect::{DescriptorPool, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use regex::Regex;

use super::{imports, meta};
use crate::codec::document::SchemaDocument;
use crate::codec::frame::Indexes;
use crate::codec::scalar::{Meaning, NANOS, Scalar, Wire};
use crate::codec::schema::{Enum, Field, Presence, RecordType, Schema, Type, TypeId, check_depth};

/// The name of the file that a schema id stands for.
pub const ROOT_FILE: &str = "schema-of-the-record.proto";
pub(super) const USES_EDITIONS: &str =
    "it uses Protobuf editions, and inlay reads only proto2 and proto3";

pub struct ProtoSource {
    pub(super) file: FileDescriptor,
    /// Writers count a map's entry as a message in a descriptor, and not in text.
    counts_map_entries: bool,
    /// Of messages and enums, by full name.
    pub(super) ids: HashMap<String, TypeId>,
    /// The fields whose `field_meta` gives them a type of their own.
    pub(super) fields_with_meta: HashMap<TypeId, FieldDescriptor>,
}

struct Resolver(BTreeMap<String, String>);

impl FileResolver for Resolver {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let text = self.0.get(name).cloned().or_else(|| imports::text(name));
        open_text(name, &text.ok_or_else(|| protox::Error::file_not_found(name))?)
    }
}

/// `None` if the text is a file's source.
pub(super) fn as_descriptor(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text.trim()).ok()
}

pub(super) fn open_text(name: &str, text: &str) -> Result<File, protox::Error> {
    let Some(mut descriptor) = as_descriptor(text) else { return File::from_source(name, text) };
    // The last name counts, and decoding it here to edit it would lose the custom options.
    descriptor.extend(
        FileDescriptorProto { name: Some(name.into()), ..Default::default() }.encode_to_vec(),
    );
    File::decode_file_descriptor_proto(&*descriptor).map_err(protox::Error::new)
}

impl ProtoSource {
    /// Also gives the graph of all its messages.
    pub fn parse(document: &SchemaDocument) -> Result<(Self, Schema), String> {
        let mut texts = BTreeMap::new();
        for (name, document) in document.with_references(ROOT_FILE) {
            check_nesting(&document.text)?;
            texts.insert(name.to_owned(), document.text.clone());
        }
        let pool = compile(texts.clone()).or_else(|error| {
            if document.text.lines().any(|line| line.trim_start().starts_with("edition")) {
                return Err(USES_EDITIONS.into());
            }
            if import_meta(&mut texts) { compile(texts) } else { Err(error) }
        })?;
        let file = pool.get_file_by_name(ROOT_FILE).ok_or("it holds no file")?;
        let counts_map_entries = as_descriptor(&document.text).is_some();
        let mut builder = GraphBuilder::default();
        for message in pool
            .all_messages()
            .filter(|message| message.parent_file() == file && !message.is_map_entry())
        {
            builder.type_of(Kind::Message(message));
        }
        while let Some((ty, message)) = builder.undefined.pop() {
            builder.schema.types[ty] = builder.message(&message)?;
        }
        let GraphBuilder { schema, ids, fields_with_meta, .. } = builder;
        Ok((Self { file, counts_map_entries, ids, fields_with_meta }, schema))
    }

    pub fn root(&self, indexes: &[usize]) -> Option<TypeId> {
        self.ids.get(self.message_at(indexes)?.full_name()).copied()
    }

    /// The indexes of each message in the schema's own file, by its full name.
    pub fn messages(&self) -> BTreeMap<String, Indexes> {
        let all = self.file.parent_pool().all_messages();
        all.filter(|message| message.parent_file() == self.file && !message.is_map_entry())
            .map(|message| {
                (message.full_name().to_owned(), indexes_of(&message, self.counts_map_entries))
            })
            .collect()
    }

    /// Of a message at the top of the schema's own file.
    pub fn position_of(&self, short_name: &[u8]) -> Option<usize> {
        let messages = &self.file.file_descriptor_proto().message_type;
        messages.iter().position(|message| message.name().as_bytes() == short_name)
    }

    /// The same message's indexes in the text that inlay prints.
    pub fn indexes_in_text(&self, indexes: &[usize]) -> Indexes {
        self.message_at(indexes).map_or(indexes.into(), |message| indexes_in_text(&message))
    }

    pub(super) fn file_named(&self, name: &str) -> Option<FileDescriptor> {
        self.file.parent_pool().get_file_by_name(name)
    }

    pub(super) fn message_named(&self, name: &str) -> Option<MessageDescriptor> {
        self.file.parent_pool().get_message_by_name(name)
    }

    fn message_at(&self, indexes: &[usize]) -> Option<MessageDescriptor> {
        let (first, rest) = indexes.split_first()?;
        let mut message = self.file.messages().nth(*first)?;
        for index in rest {
            let counts =
                |child: &MessageDescriptor| self.counts_map_entries || !child.is_map_entry();
            let child = message.child_messages().filter(counts).nth(*index)?;
            message = child;
        }
        Some(message)
    }
}

/// Text has no message for a map's entry.
pub fn indexes_in_text(message: &MessageDescriptor) -> Indexes {
    indexes_of(message, false)
}

fn indexes_of(message: &MessageDescriptor, counts_map_entries: bool) -> Indexes {
    let (mut indexes, siblings): (_, Vec<_>) = match message.parent_message() {
        Some(parent) => {
            (indexes_of(&parent, counts_map_entries), parent.child_messages().collect())
        }
        None => (Indexes::new(), message.parent_file().messages().collect()),
    };
    let earlier = siblings.iter().take_while(|sibling| *sibling != message);
    indexes.push(earlier.filter(|sibling| counts_map_entries || !sibling.is_map_entry()).count());
    indexes
}

fn compile(texts: BTreeMap<String, String>) -> Result<DescriptorPool, String> {
    let mut resolver = ChainFileResolver::new();
    resolver.add(GoogleFileResolver::new());
    resolver.add(Resolver(texts));
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    compiler.open_file(ROOT_FILE).map_err(|error| mistake(&error))?;
    Ok(compiler.descriptor_pool())
}

/// With its line, which only `Debug` prints, and without the name that inlay gives the root.
fn mistake(error: &protox::Error) -> String {
    // The parser gives a bad import the words of another mistake.
    let bad_import = "an import has to be a relative path without `.` or `..`";
    let text = format!("{error:?}").replace("invalid group name", bad_import);
    match text.strip_prefix(ROOT_FILE).map(|rest| rest.trim_start_matches([':', ' '])) {
        Some(rest) if rest.starts_with(|c: char| c.is_ascii_digit()) => format!("line {rest}"),
        Some(rest) => rest.to_owned(),
        None => text,
    }
}

/// Kafka Connect uses Confluent's options and does not import them. Gives whether any text did so.
fn import_meta(texts: &mut BTreeMap<String, String>) -> bool {
    static OPTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\(\s*\.?confluent\.\w+_meta\s*\)").expect("a valid pattern"));
    let mut has_added = false;
    for text in texts.values_mut() {
        if OPTION.is_match(text) && !text.contains(imports::META) {
            text.push_str(&format!("\nimport \"{}\";", imports::META));
            has_added = true;
        }
    }
    has_added
}

/// The parser recurses on the values of options.
pub(super) fn check_nesting(text: &str) -> Result<(), String> {
    static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?://|\#).*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"#)
            .expect("a valid pattern")
    });
    let mut depth = 0_usize;
    for byte in COMMENT_OR_STRING.replace_all(text, "").bytes() {
        match byte {
            b'{' | b'[' | b'<' => depth += 1,
            b'}' | b']' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        check_depth(depth)?;
    }
    Ok(())
}

#[derive(Default)]
struct GraphBuilder {
    schema: Schema,
    ids: HashMap<String, TypeId>,
    fields_with_meta: HashMap<TypeId, FieldDescriptor>,
    /// Messages that have an id, and no fields yet. A list, since a chain of them may be long.
    undefined: Vec<(TypeId, MessageDescriptor)>,
}

impl GraphBuilder {
    fn type_of(&mut self, kind: Kind) -> TypeId {
        match kind {
            Kind::Message(message) => {
                *self.ids.entry(message.full_name().to_owned()).or_insert_with(|| {
                    let ty = self.schema.add(Type::Any);
                    self.undefined.push((ty, message));
                    ty
                })
            }
            Kind::Enum(symbols) => {
                *self.ids.entry(symbols.full_name().to_owned()).or_insert_with(|| {
                    let values = symbols.enum_descriptor_proto().value.iter();
                    self.schema.add(Type::Enum(
                        Enum::new(values.map(|value| (value.number(), value.name()))).into(),
                    ))
                })
            }
            primitive => self.schema.add(scalar_of(&primitive).map_or(Type::Any, Type::Scalar)),
        }
    }

    /// Of a field's one value, or of each if it is repeated.
    fn type_of_values(&mut self, field: &FieldDescriptor) -> TypeId {
        let wrapped = field.kind().as_message().and_then(wrapped_field);
        let stored = scalar_of(&wrapped.as_ref().unwrap_or(field).kind());
        let Some(mut scalar) = stored.filter(|_| meta::has_meta(field)) else {
            return self.type_of(field.kind());
        };
        scalar.meaning = meta::meaning(field, scalar.wire).unwrap_or(scalar.meaning);
        let mut ty = self.schema.add(Type::Scalar(scalar));
        if wrapped.is_some() {
            ty = self.schema.add(Type::Wrapper(ty));
        }
        self.fields_with_meta.insert(ty, field.clone());
        ty
    }

    fn message(&mut self, message: &MessageDescriptor) -> Result<Type, String> {
        if let Some(scalar) = scalar_of(&Kind::Message(message.clone())) {
            return Ok(Type::Scalar(scalar));
        }
        if let Some(field) = wrapped_field(message) {
            return Ok(Type::Wrapper(self.type_of(field.kind())));
        }
        let mut fields = Vec::new();
        for (position, field) in declared_fields(message).enumerate() {
            fields.push(self.field(&field, position)?);
        }
        let mut record = RecordType::new(message.full_name().to_owned(), fields);
        record.reserved = message.reserved_ranges().chain(message.extension_ranges()).collect();
        Ok(Type::Record(record.into()))
    }

    fn field(&mut self, field: &FieldDescriptor, position: usize) -> Result<Field, String> {
        if field.is_group() {
            return Err(format!("`{}` is a group, which inlay does not read", field.full_name()));
        }
        let ty = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let (Some(key), Some(value)) = (entry.get_field(1), entry.get_field(2)) else {
                    return Err(format!("`{}` is a map without keys or values", field.full_name()));
                };
                let map =
                    Type::Map { key: self.type_of(key.kind()), value: self.type_of(value.kind()) };
                self.schema.add(map)
            }
            _ if field.is_list() => {
                let array = Type::Array(self.type_of_values(field));
                self.schema.add(array)
            }
            _ => self.type_of_values(field),
        };
        let presence = match (field.is_required(), field.supports_presence()) {
            (true, _) => Presence::Required,
            (_, true) => Presence::Optional,
            (_, false) => Presence::Implicit,
        };
        let proto = field.field_descriptor_proto();
        let oneof = proto.oneof_index.filter(|_| !proto.proto3_optional());
        Ok(Field {
            number: field.number(),
            oneof: oneof.map(|index| index as usize),
            is_packed: field.is_packed(),
            ..Field::new(field.name(), ty, Some(position), presence)
        })
    }
}

/// `None` for an enum, and for a message that does not stand for one value.
fn scalar_of(kind: &Kind) -> Option<Scalar> {
    let wire = match kind {
        Kind::Double => Wire::Double,
        Kind::Float => Wire::Float,
        Kind::Int32 => Wire::Int32,
        Kind::Int64 => Wire::Int64,
        Kind::Uint32 => Wire::Uint32,
        Kind::Uint64 => Wire::Uint64,
        Kind::Sint32 => Wire::Sint32,
        Kind::Sint64 => Wire::Sint64,
        Kind::Fixed32 => Wire::Fixed32,
        Kind::Fixed64 => Wire::Fixed64,
        Kind::Sfixed32 => Wire::Sfixed32,
        Kind::Sfixed64 => Wire::Sfixed64,
        Kind::Bool => Wire::Boolean,
        Kind::String => Wire::Text,
        Kind::Bytes => Wire::Bytes,
        Kind::Enum(_) => return None,
        Kind::Message(message) => match message.full_name() {
            "google.protobuf.Timestamp" => Wire::SecondsAndNanos,
            "google.type.Date" => Wire::YearMonthDay,
            "confluent.type.Decimal" => Wire::ScaleAndDigits,
            _ if is_variable_scale_decimal(message) => Wire::VariableScaleDecimal,
            _ => return None,
        },
    };
    let is_instant = wire == Wire::SecondsAndNanos;
    Some(Scalar {
        wire,
        meaning: if is_instant { Meaning::Instant(NANOS) } else { Meaning::Plain },
    })
}

/// Connect nests Debezium's type in the message that uses it, so only its short name is left.
fn is_variable_scale_decimal(message: &MessageDescriptor) -> bool {
    let has = |number, name, kind| {
        message.get_field(number).is_some_and(|field| field.name() == name && field.kind() == kind)
    };
    message.name() == "VariableScaleDecimal"
        && message.fields().len() == 2
        && has(1, "scale", Kind::Int32)
        && has(2, "value", Kind::Bytes)
}

/// The one field of a wrapper such as `Int32Value`.
fn wrapped_field(message: &MessageDescriptor) -> Option<FieldDescriptor> {
    message.get_field(1).filter(|_| message.parent_file().name() == imports::WRAPPERS)
}

/// In the order in which the schema has them.
pub fn declared_fields(message: &MessageDescriptor) -> impl Iterator<Item = FieldDescriptor> {
    message
        .descriptor_proto()
        .field
        .iter()
        .filter_map(|field| message.get_field(field.number() as u32))
}
