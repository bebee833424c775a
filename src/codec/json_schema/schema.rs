//! Reads a JSON Schema's structure.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::{Pattern, Validations};
use crate::codec::connect;
use crate::codec::document::SchemaDocument;
use crate::codec::scalar::{Meaning, NANOS, Scalar, Wire};
use crate::codec::schema::{Field, MAX_NAME_BYTES, Presence, RecordType, Schema, Type, TypeId};
use crate::record::json;

/// Where a subschema stands.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SchemaAddress {
    /// The name of its reference, and empty for the schema itself.
    pub document: String,
    pub pointer: String,
}

#[derive(Default)]
pub struct JsonSchemaSource {
    pub root: TypeId,
    documents: BTreeMap<String, Value>,
    /// Where each subschema stands, and each object.
    pub(super) addresses: HashMap<TypeId, SchemaAddress>,
    pub(super) records: HashMap<TypeId, SchemaAddress>,
    /// Where each `$ref` points.
    pub(super) referenced: Vec<SchemaAddress>,
}

#[derive(Default)]
struct JsonSchemaParser {
    source: JsonSchemaSource,
    schema: Schema,
    ids: HashMap<SchemaAddress, TypeId>,
    /// Those that have an id, and no type yet. A list, since a chain of references may be long.
    undefined: Vec<(TypeId, SchemaAddress)>,
    name_bytes: usize,
}

impl JsonSchemaSource {
    /// Also gives the graph of its types.
    pub fn parse(document: &SchemaDocument) -> Result<(Self, Schema), String> {
        let mut documents = BTreeMap::new();
        for (name, document) in document.with_references("") {
            documents.insert(name.to_owned(), document.json()?);
        }
        let mut parser = JsonSchemaParser::default();
        let root = parser.id_for(SchemaAddress::default());
        while let Some((ty, address)) = parser.undefined.pop() {
            if let Some(document) = documents.get(&address.document) {
                parser.schema.types[ty] = parser.define(document, &address);
            }
        }
        if parser.name_bytes > MAX_NAME_BYTES {
            return Err("its names are too long".into());
        }
        let addresses = parser.ids.into_iter().map(|(address, ty)| (ty, address)).collect();
        Ok((Self { root, documents, addresses, ..parser.source }, parser.schema))
    }

    pub fn title(&self) -> Option<&str> {
        self.documents[""]["title"].as_str()
    }

    pub(super) fn at(&self, address: &SchemaAddress) -> Option<&Value> {
        self.documents.get(&address.document)?.pointer(&address.pointer)
    }
}

impl SchemaAddress {
    pub fn below(&self, keys: &[&str]) -> Self {
        let pointer = keys
            .iter()
            .fold(self.pointer.clone(), |pointer, key| json::pointer_below(&pointer, key));
        Self { document: self.document.clone(), pointer }
    }

    /// The pointer from here to `inner`, if that lies within.
    pub fn pointer_to<'a>(&self, inner: &'a Self) -> Option<&'a str> {
        let rest = inner.pointer.strip_prefix(&self.pointer)?;
        let is_below = rest.is_empty() || rest.starts_with('/');
        (self.document == inner.document && is_below).then_some(rest)
    }
}

/// The types that a subschema names, or that follow from its other keywords.
fn type_names(json: &Value) -> Vec<&str> {
    const OF_OBJECTS: [&str; 6] = [
        "properties",
        "required",
        "additionalProperties",
        "unevaluatedProperties",
        "patternProperties",
        "propertyNames",
    ];
    let are_strings = |values: &Vec<Value>| values.iter().all(Value::is_string);
    match &json["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if OF_OBJECTS.iter().any(|keyword| json.get(keyword).is_some()) => vec!["object"],
        _ if json["const"].is_string() || json["enum"].as_array().is_some_and(are_strings) => {
            vec!["string"]
        }
        _ => Vec::new(),
    }
}

/// What an object's `propertyNames` asks, itself or by a reference within its document.
fn member_names(object: &Value, document: &Value) -> Validations {
    let names = &object["propertyNames"];
    let pointer = names["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
    Validations::new(pointer.and_then(|pointer| document.pointer(pointer)).unwrap_or(names))
}

fn scalar(name: &str, json: &Value) -> Option<Scalar> {
    let title = json["title"].as_str();
    let parameter = |name: &str| json["connect.parameters"][name].as_str();
    let decimal = connect::decimal_meaning(parameter(connect::PRECISION), parameter("scale"))
        .filter(|_| title == Some(connect::DECIMAL));
    let (wire, meaning) = match name {
        "boolean" => (Wire::Boolean, None),
        "integer" => (Wire::JsonInteger, title.and_then(connect::time_meaning)),
        "number" if decimal.is_some() => (Wire::JsonNumber, decimal),
        // Connect's default: the digits as bytes, in Base64.
        "string" if decimal.is_some() => (Wire::Bytes, decimal),
        "number" => (Wire::JsonNumber, None),
        "string" => {
            (Wire::Text, (json["format"] == "date-time").then_some(Meaning::Instant(NANOS)))
        }
        _ => return None,
    };
    Some(Scalar { wire, meaning: meaning.unwrap_or(Meaning::Plain) })
}

impl JsonSchemaParser {
    fn id_for(&mut self, address: SchemaAddress) -> TypeId {
        *self.ids.entry(address).or_insert_with_key(|address| {
            let ty = self.schema.add(Type::Any);
            self.undefined.push((ty, address.clone()));
            ty
        })
    }

    fn id_below(&mut self, address: &SchemaAddress, keys: &[&str]) -> TypeId {
        self.name_bytes += address.document.len() + address.pointer.len();
        // The schema is refused once all that is under way has ended.
        if self.name_bytes > MAX_NAME_BYTES {
            return 0;
        }
        self.id_for(address.below(keys))
    }

    /// What cannot be followed, such as a reference by anchor, stands for any value.
    fn define(&mut self, document: &Value, address: &SchemaAddress) -> Type {
        let Some(json) = document.pointer(&address.pointer) else { return Type::Any };
        let mut parts = Vec::new();
        let names = type_names(json);
        if !names.is_empty() {
            let of_type = |name| self.of_type(name, json, document, address);
            let branches = names.into_iter().map(of_type).collect();
            parts.push(self.schema.add(Type::Union(branches)));
        }
        if let Some(reference) = json["$ref"].as_str() {
            let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            let target = SchemaAddress {
                document: if name.is_empty() { address.document.clone() } else { name.to_owned() },
                pointer: percent_decode_str(pointer).decode_utf8_lossy().into(),
            };
            self.source.referenced.push(target.clone());
            parts.push(self.id_for(target));
        }
        for keyword in ["oneOf", "anyOf", "allOf"] {
            let Some(listed) = json[keyword].as_array() else { continue };
            let ids = (0..listed.len())
                .map(|position| self.id_below(address, &[keyword, &position.to_string()]))
                .collect();
            let combined = if keyword == "allOf" { Type::All(ids) } else { Type::Union(ids) };
            parts.push(self.schema.add(combined));
        }
        if parts.is_empty() { Type::Any } else { Type::All(parts) }
    }

    fn of_type(
        &mut self,
        name: &str,
        json: &Value,
        document: &Value,
        address: &SchemaAddress,
    ) -> TypeId {
        if let Some(scalar) = scalar(name, json) {
            let (ty, constraints) = (self.schema.add(Type::Scalar(scalar)), Validations::new(json));
            self.schema.constraints.extend((!constraints.is_empty()).then_some((ty, constraints)));
            return ty;
        }
        let definition = match name {
            "null" => Type::Null,
            "array" => Type::Array(self.id_below(address, &["items"])),
            "object" => {
                let mut record = self.record(json, address);
                record.member_names = member_names(json, document);
                self.source.records.insert(self.schema.types.len(), address.clone());
                Type::Record(record.into())
            }
            _ => Type::Any,
        };
        self.schema.add(definition)
    }

    fn record(&mut self, json: &Value, address: &SchemaAddress) -> RecordType {
        let required: IndexSet<_> =
            json["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let properties = json["properties"].as_object().into_iter().flat_map(Map::keys);
        let mut names: IndexSet<_> = properties.map(String::as_str).collect();
        names.extend(&required);
        let mut fields = Vec::new();
        for (position, name) in names.into_iter().enumerate() {
            let presence =
                if required.contains(name) { Presence::Required } else { Presence::Optional };
            let ty = self.id_below(address, &["properties", name]);
            fields.push(Field::new(name, ty, Some(position), presence));
        }
        let mut record =
            RecordType::new(format!("{}#{}", address.document, address.pointer), fields);
        self.read_other_members(&mut record, json, address);
        record
    }

    /// Reads what an object says of the members that are not its properties.
    fn read_other_members(
        &mut self,
        record: &mut RecordType,
        json: &Value,
        address: &SchemaAddress,
    ) {
        for pattern in json["patternProperties"].as_object().into_iter().flat_map(Map::keys) {
            let ty = self.id_below(address, &["patternProperties", pattern]);
            record.patterns.push((Pattern::new(pattern), ty));
        }
        record.is_map = json["connect.type"] == "map";

        let has_additional = json.get("additionalProperties").is_some();
        let keyword = if has_additional { "additionalProperties" } else { "unevaluatedProperties" };
        let has_parts =
            ["$ref", "allOf", "anyOf", "oneOf"].iter().any(|key| json.get(key).is_some());
        record.is_closed = json[keyword] == false;
        if !has_additional && has_parts {
            // The parts check their own properties, which `unevaluatedProperties` lets pass.
            record.is_closed = json.get(keyword).is_some_and(|others| others != true);
            record.others = Some(self.schema.add(Type::Any));
        } else if !record.is_closed {
            record.others = Some(self.id_below(address, &[keyword]));
        }
    }
}
