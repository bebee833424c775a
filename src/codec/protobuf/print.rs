//! Prints the files of a derived schema. They keep their options, and lose comments and services.

use std::collections::{BTreeMap, BTreeSet};

use prost_reflect::prost_types::FieldDescriptorProto;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type as ProtoType};
use prost_reflect::{
    DynamicMessage, EnumDescriptor, ExtensionDescriptor, FieldDescriptor, FileDescriptor, Kind,
    MessageDescriptor, Syntax, Value,
};

use super::schema::{ProtoSource, declared_fields};
use super::{imports, meta};
use crate::codec::document::Texts;
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::schema::{Field, Presence, RecordType, Schema, Type, TypeId};

struct ProtoPrinter<'a> {
    source: &'a ProtoSource,
    schema: &'a Schema,
    file: &'a FileDescriptor,
    imports: BTreeSet<String>,
    /// The records that inlay adds to this file, and has yet to print.
    new_messages: Vec<&'a RecordType>,
}

impl ProtoSource {
    /// Prints each file that has an edited message. `registered` is the output subject's latest schema.
    pub fn print(&self, input: &Schema, output: &Schema, registered: Option<&Self>) -> Texts {
        let mut texts = Texts::new();
        for (name, ty) in &self.ids {
            if input.record(*ty).map(RecordType::fields)
                != output.record(*ty).map(RecordType::fields)
                && let Some(file) = self.message_named(name).map(|message| message.parent_file())
                && !texts.contains_key(file.name())
            {
                let earlier = registered.and_then(|source| source.file_named(file.name()));
                let text = ProtoPrinter::new(self, output, &file).file(earlier.as_ref());
                texts.insert(file.name().to_owned(), text);
            }
        }
        texts
    }

    /// Prints one of its files as it is.
    pub(super) fn print_file(&self, name: &str) -> Option<String> {
        Some(ProtoPrinter::new(self, &Schema::default(), &self.file_named(name)?).file(None))
    }
}

impl<'a> ProtoPrinter<'a> {
    fn new(source: &'a ProtoSource, schema: &'a Schema, file: &'a FileDescriptor) -> Self {
        Self { source, schema, file, imports: BTreeSet::new(), new_messages: Vec::new() }
    }

    fn file(mut self, earlier: Option<&FileDescriptor>) -> String {
        let (file, proto) = (self.file, self.file.file_descriptor_proto());
        let mut body = option_lines(&file.options());
        for message in file.messages() {
            body += &self.message(&message, true);
        }
        body += &self.added_messages(earlier).into_values().collect::<String>();
        body.extend(file.enums().map(|symbols| enumeration(&symbols)));
        body.extend(file.extensions().map(|extension| self.extension(&extension)));

        let syntax = if file.syntax() == Syntax::Proto2 { "proto2" } else { "proto3" };
        let mut text = format!("syntax = \"{syntax}\";\n");
        if !file.package_name().is_empty() {
            text += &format!("package {};\n", file.package_name());
        }
        self.imports.retain(|name| name != file.name() && !proto.dependency.contains(name));
        for (name, position) in proto.dependency.iter().chain(&self.imports).zip(0..) {
            let public = if proto.public_dependency.contains(&position) { "public " } else { "" };
            text += &format!("import {public}{};\n", quoted(name.as_bytes()));
        }
        text + "\n" + body.trim_end()
    }

    /// By name. They come last, so that no message's indexes change. Those that an earlier version
    /// had stay, since a registry takes a missing message for incompatible.
    fn added_messages(&mut self, earlier: Option<&FileDescriptor>) -> BTreeMap<String, String> {
        let mut added = BTreeMap::new();
        while let Some(record) = self.new_messages.pop() {
            let name = self.new_name(record);
            if !added.contains_key(&name) {
                let fields: String =
                    record.fields().iter().map(|field| self.new_field(field)).collect();
                added.insert(name.clone(), block(&format!("message {name}"), &fields));
            }
        }
        let own: Vec<_> =
            self.file.messages().map(|message| format!("{}_", message.name())).collect();
        for message in earlier.iter().flat_map(|file| file.messages()) {
            if self.source.message_named(message.full_name()).is_none()
                && !added.contains_key(message.name())
                && own.iter().any(|start| message.name().starts_with(start))
            {
                added.insert(message.name().to_owned(), self.message(&message, false));
            }
        }
        added
    }

    fn message(&mut self, message: &MessageDescriptor, is_input: bool) -> String {
        let ty = self.source.ids.get(message.full_name()).filter(|_| is_input);
        let edited = ty.and_then(|ty| self.schema.record(*ty));
        let mut body = option_lines(&message.options());
        let (mut oneofs, mut removed) = (BTreeMap::<i32, String>::new(), String::new());
        for (position, field) in declared_fields(message).enumerate() {
            let proto = field.field_descriptor_proto();
            let now = edited.map(|record| record.field_from(position));
            if now == Some(None) {
                removed += &format!("reserved {};\n", field.number());
            } else if let Some(oneof) = proto.oneof_index.filter(|_| !proto.proto3_optional()) {
                *oneofs.entry(oneof).or_default() += &self.field("", &field);
            } else {
                let was_made_optional = now.flatten().is_some_and(|now| {
                    now.presence == Presence::Optional
                        && (field.is_required() || !field.supports_presence())
                });
                let label = if was_made_optional { "optional " } else { self.label(proto) };
                body += &self.field(if field.is_map() { "" } else { label }, &field);
            }
        }
        for (oneof, index) in message.oneofs().zip(0..) {
            body.extend(
                oneofs.get(&index).map(|fields| block(&format!("oneof {}", oneof.name()), fields)),
            );
        }
        for field in edited.iter().flat_map(|record| record.added_fields()) {
            body += &self.new_field(field);
        }
        body += &removed;
        body.extend(message.reserved_ranges().map(|range| {
            format!("reserved {};\n", numbers(range.start.into(), i64::from(range.end) - 1))
        }));
        // `protoc` refuses a field whose name is reserved. A new one has a number of its own.
        let is_unused = |name: &&str| edited.is_none_or(|record| record.field(name).is_none());
        let added_name = edited.and_then(|record| record.added_reserved_name.as_deref());
        for name in message.reserved_names().filter(is_unused).chain(added_name) {
            body += &format!("reserved {};\n", quoted(name.as_bytes()));
        }
        body.extend(message.extension_ranges().map(|range| {
            format!("extensions {};\n", numbers(range.start.into(), i64::from(range.end) - 1))
        }));
        for child in message.child_messages().filter(|child| !child.is_map_entry()) {
            body += &self.message(&child, is_input);
        }
        body.extend(message.child_enums().map(|symbols| enumeration(&symbols)));
        body.extend(message.child_extensions().map(|extension| self.extension(&extension)));
        block(&format!("message {}", message.name()), &body)
    }

    fn label(&self, field: &FieldDescriptorProto) -> &'static str {
        match field.label() {
            Label::Repeated => "repeated ",
            Label::Required => "required ",
            Label::Optional if field.proto3_optional() || self.file.syntax() == Syntax::Proto2 => {
                "optional "
            }
            Label::Optional => "",
        }
    }

    fn field(&mut self, label: &str, field: &FieldDescriptor) -> String {
        let proto = field.field_descriptor_proto();
        let mut options = option_list(&field.options());
        // A message that is kept from an earlier version may be the only one to need the import.
        if meta::has_meta(field) {
            self.import_type("confluent.Meta", imports::META);
        }
        if let Some(default) = &proto.default_value {
            options.push(match proto.r#type() {
                ProtoType::String => format!("default = {}", quoted(default.as_bytes())),
                ProtoType::Bytes => format!("default = \"{default}\""),
                _ => format!("default = {default}"),
            });
        }
        if field.json_name() != camel_case(field.name()) {
            options.push(format!("json_name = {}", quoted(field.json_name().as_bytes())));
        }
        let kind = self.kind(&field.kind());
        declaration(&format!("{label}{kind} {}", field.name()), field.number().into(), &options)
    }

    fn extension(&mut self, extension: &ExtensionDescriptor) -> String {
        let label = self.label(extension.field_descriptor_proto());
        let head = format!("{label}{} {}", self.kind(&extension.kind()), extension.name());
        let field = declaration(&head, extension.number().into(), &[]);
        block(&format!("extend .{}", extension.containing_message().full_name()), &field)
    }

    fn kind(&mut self, kind: &Kind) -> String {
        let (name, file) = match kind {
            Kind::Message(entry) if entry.is_map_entry() => {
                let (key, value) =
                    (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                return format!("map<{}, {}>", self.kind(&key), self.kind(&value));
            }
            Kind::Message(message) => (message.full_name(), message.parent_file()),
            Kind::Enum(symbols) => (symbols.full_name(), symbols.parent_file()),
            scalar => return format!("{scalar:?}").to_lowercase(),
        };
        self.imports.insert(file.name().to_owned());
        format!(".{name}")
    }

    fn new_field(&mut self, field: &Field) -> String {
        let label = match self.schema[field.ty] {
            Type::Array(_) => "repeated ",
            Type::Map { .. } => "",
            _ => "optional ",
        };
        let head = format!("{label}{} {}", self.type_name(field.ty), field.name.plain());
        declaration(&head, field.number.into(), &self.new_options(field.ty))
    }

    /// What Kafka Connect needs to know about a new field of this type.
    fn new_options(&mut self, ty: TypeId) -> Vec<String> {
        let options = match (self.source.fields_with_meta.get(&ty), &self.schema[ty]) {
            (Some(model), _) => {
                let mut options = option_list(&model.options());
                options.retain(|option| option.starts_with(&format!("({})", meta::FIELD_META)));
                options
            }
            (None, Type::Array(inner) | Type::Wrapper(inner)) => return self.new_options(*inner),
            (None, Type::Scalar(Scalar { meaning: Meaning::Decimal { precision, scale }, .. })) => {
                vec![meta::decimal_option(*precision, *scale)]
            }
            _ => return Vec::new(),
        };
        self.import_type("confluent.Meta", imports::META);
        options
    }

    /// `file` serves unless the schema has the type from another.
    fn import_type(&mut self, name: &str, file: &str) {
        let known = self.source.message_named(name.trim_start_matches('.'));
        self.imports
            .insert(known.map_or(file.into(), |message| message.parent_file().name().into()));
    }

    fn type_name(&mut self, ty: TypeId) -> String {
        let (pool, schema) = (self.source.file.parent_pool(), self.schema);
        let known = self.source.ids.iter().find(|(_, id)| **id == ty).and_then(|(name, _)| {
            pool.get_message_by_name(name)
                .map(Kind::Message)
                .or(pool.get_enum_by_name(name).map(Kind::Enum))
        });
        if let Some(kind) =
            known.or(self.source.fields_with_meta.get(&ty).map(FieldDescriptor::kind))
        {
            return self.kind(&kind);
        }
        let (name, file) = match &schema[ty] {
            Type::Array(element) => return self.type_name(*element),
            Type::Map { key, value } => {
                return format!("map<{}, {}>", self.type_name(*key), self.type_name(*value));
            }
            Type::Record(record) => {
                self.new_messages.push(record);
                let package = self.file.package_name();
                let dot = if package.is_empty() { "" } else { "." };
                return format!("{dot}{package}.{}", self.new_name(record));
            }
            Type::Wrapper(inner)
                if let Type::Scalar(scalar) = schema[*inner]
                    && let Some(name) = imports::wrapper_name(scalar.wire) =>
            {
                (name, imports::WRAPPERS)
            }
            Type::Scalar(scalar) => match scalar.wire {
                Wire::SecondsAndNanos => (".google.protobuf.Timestamp", imports::TIMESTAMP),
                Wire::ScaleAndDigits => (".confluent.type.Decimal", imports::DECIMAL),
                Wire::Text => return "string".into(),
                Wire::Boolean => return "bool".into(),
                wire => return format!("{wire:?}").to_lowercase(),
            },
            _ => return "string".into(),
        };
        self.import_type(name, file);
        name.into()
    }

    /// A new message stands at the top of its file, even if the one that holds it is nested.
    fn new_name(&self, record: &RecordType) -> String {
        let in_package = record.name.strip_prefix(self.file.package_name()).unwrap_or(&record.name);
        in_package.trim_start_matches('.').replace('.', "_")
    }
}

fn enumeration(symbols: &EnumDescriptor) -> String {
    let mut body = option_lines(&symbols.options());
    // In the order of the schema, since the first is the default.
    for proto in &symbols.enum_descriptor_proto().value {
        let options =
            symbols.get_value_by_name(proto.name()).map(|value| option_list(&value.options()));
        body += &declaration(proto.name(), proto.number().into(), &options.unwrap_or_default());
    }
    body.extend(symbols.reserved_ranges().map(|range| {
        format!("reserved {};\n", numbers((*range.start()).into(), (*range.end()).into()))
    }));
    body.extend(
        symbols.reserved_names().map(|name| format!("reserved {};\n", quoted(name.as_bytes()))),
    );
    block(&format!("enum {}", symbols.name()), &body)
}

fn block(head: &str, body: &str) -> String {
    let indented: String = body.lines().map(|line| format!("  {line}\n")).collect();
    format!("{head} {{\n{indented}}}\n")
}

fn numbers(first: i64, last: i64) -> String {
    if first == last { first.to_string() } else { format!("{first} to {last}") }
}

fn option_lines(options: &DynamicMessage) -> String {
    option_list(options).iter().map(|option| format!("option {option};\n")).collect()
}

/// The line of a field, or of an enum's value.
fn declaration(head: &str, number: i64, options: &[String]) -> String {
    match options {
        [] => format!("{head} = {number};\n"),
        _ => format!("{head} = {number} [{}];\n", options.join(", ")),
    }
}

fn option_list(options: &DynamicMessage) -> Vec<String> {
    let standard =
        options.fields().map(|(field, value)| (field.name().to_owned(), field.kind(), value));
    let custom = options
        .extensions()
        .map(|(field, value)| (format!("({})", field.full_name()), field.kind(), value));
    let mut list = Vec::new();
    for (name, kind, value) in standard.chain(custom) {
        for value in value.as_list().unwrap_or(std::slice::from_ref(value)) {
            list.push(format!("{name} = {}", option_value(value, &kind)));
        }
    }
    list
}

fn option_value(value: &Value, kind: &Kind) -> String {
    match (value, kind) {
        (Value::Message(message), _) => format!("{{ {} }}", option_fields(message)),
        (Value::EnumNumber(number), Kind::Enum(symbols)) => {
            symbols.get_value(*number).map_or(number.to_string(), |symbol| symbol.name().to_owned())
        }
        _ => value.to_string(),
    }
}

/// As the library's text format would, but with a map's entries in a fixed order.
fn option_fields(message: &DynamicMessage) -> String {
    let mut parts = Vec::new();
    for (field, value) in message.fields() {
        let kind = field.kind();
        let values = match (value, &kind) {
            (Value::Map(entries), Kind::Message(entry)) => {
                let kind = entry.map_entry_value_field().kind();
                let entry = |(key, value): (&prost_reflect::MapKey, _)| {
                    let key = Value::from(key.clone());
                    format!("{{ key: {key}, value: {} }}", option_value(value, &kind))
                };
                Vec::from_iter(BTreeSet::from_iter(entries.iter().map(entry)))
            }
            (Value::List(values), _) => {
                values.iter().map(|value| option_value(value, &kind)).collect()
            }
            _ => {
                parts.push(format!("{}: {}", field.name(), option_value(value, &kind)));
                continue;
            }
        };
        parts.push(format!("{}: [{}]", field.name(), values.join(", ")));
    }
    parts.join(", ")
}

fn quoted(bytes: &[u8]) -> String {
    Value::Bytes(bytes.to_vec().into()).to_string()
}

/// The JSON name that a field has unless it is given another.
fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut joined = words.next().unwrap_or_default().to_owned();
    for word in words {
        let mut letters = word.chars();
        joined.extend(
            letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters),
        );
    }
    joined
}
