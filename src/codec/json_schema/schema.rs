//! Reads a JSON Schema's structure.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::{Constraints, Pattern};
use crate::codec::connect;
use crate::codec::document::Document;
use crate::codec::scalar::{Meaning, NANOS, Scalar, Wire};
use crate::codec::schema::{Field, MAX_NAME_BYTES, Presence, Record, Schema, Type, TypeId};

/// A reference's name, and a JSON pointer into it.
pub type Address = (String, String);

pub struct Source {
    documents: BTreeMap<String, Value>,
    /// Where each subschema stands, and each object.
    pub(super) addresses: HashMap<TypeId, Address>,
    pub(super) records: HashMap<TypeId, Address>,
    /// Where each `$ref` points.
    pub(super) referenced: Vec<Address>,
}

struct Parser<'a> {
    documents: &'a BTreeMap<String, Value>,
    schema: Schema,
    ids: HashMap<Address, TypeId>,
    records: HashMap<TypeId, Address>,
    /// Those that have an id, and no type yet. A list, since a chain of references may be long.
    undefined: Vec<(TypeId, Address)>,
    referenced: Vec<Address>,
    name_bytes: usize,
}

impl Source {
    /// Also gives the graph, and its root.
    pub fn parse(document: &Document) -> Result<(Self, Schema, TypeId), String> {
        let mut documents = BTreeMap::new();
        for (name, document) in document.with_references("") {
            let json = serde_json::from_str(&document.text)
                .map_err(|error| format!("it is not JSON: {error}"))?;
            documents.insert(name.to_owned(), json);
        }
        let (schema, ids, records, undefined, referenced, name_bytes) = Default::default();
        let mut parser = Parser {
            documents: &documents,
            schema,
            ids,
            records,
            undefined,
            referenced,
            name_bytes,
        };
        let root = parser.id_for(Address::default());
        while let Some((ty, address)) = parser.undefined.pop() {
            parser.schema.types[ty] = parser.define(&address);
        }
        let Parser { schema, ids, records, referenced, name_bytes, .. } = parser;
        if name_bytes > MAX_NAME_BYTES {
            return Err("its names are too long".into());
        }
        let addresses = ids.into_iter().map(|(address, ty)| (ty, address)).collect();
        Ok((Self { documents, addresses, records, referenced }, schema, root))
    }

    pub fn title(&self) -> Option<&str> {
        self.documents[""]["title"].as_str()
    }

    pub(super) fn at(&self, (name, pointer): &Address) -> Option<&Value> {
        self.documents.get(name)?.pointer(pointer)
    }
}

pub(super) fn below(pointer: &str, keys: &[&str]) -> String {
    let steps = keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
    [pointer.to_owned()].into_iter().chain(steps).collect()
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

fn scalar(name: &str, json: &Value) -> Option<Scalar> {
    let (title, parameters) = (json["title"].as_str(), &json["connect.parameters"]);
    let (precision, scale) =
        (parameters[connect::PRECISION].as_str(), parameters["scale"].as_str());
    let decimal =
        connect::decimal_meaning(precision, scale).filter(|_| title == Some(connect::DECIMAL));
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

impl<'a> Parser<'a> {
    fn id_for(&mut self, address: Address) -> TypeId {
        *self.ids.entry(address).or_insert_with_key(|address| {
            let ty = self.schema.add(Type::Any);
            self.undefined.push((ty, address.clone()));
            ty
        })
    }

    fn id_below(&mut self, (name, pointer): &Address, keys: &[&str]) -> TypeId {
        self.name_bytes += name.len() + pointer.len();
        // The schema is refused once all that is under way has ended.
        if self.name_bytes > MAX_NAME_BYTES {
            return 0;
        }
        self.id_for((name.clone(), below(pointer, keys)))
    }

    /// What cannot be followed, such as a reference by anchor, stands for any value.
    fn define(&mut self, address: &Address) -> Type {
        let Some(json) =
            self.documents.get(&address.0).and_then(|document| document.pointer(&address.1))
        else {
            return Type::Any;
        };
        let mut parts = Vec::new();
        let names = type_names(json);
        if !names.is_empty() {
            let branches = names.iter().map(|name| self.of_type(name, json, address)).collect();
            parts.push(self.schema.add(Type::Union(branches)));
        }
        if let Some(reference) = json["$ref"].as_str() {
            let (name, pointer) = reference.split_once('#').unwrap_or((reference, ""));
            let name = if name.is_empty() { &address.0 } else { name };
            let target = (name.to_owned(), percent_decode_str(pointer).decode_utf8_lossy().into());
            self.referenced.push(target.clone());
            parts.push(self.id_for(target));
        }
        for keyword in ["oneOf", "anyOf", "allOf"] {
            let Some(listed) = json[keyword].as_array() else { continue };
            let ids = (0..listed.len())
                .map(|position| self.id_below(address, &[keyword, &position.to_string()]))
                .collect();
            parts.push(self.schema.add(if keyword == "allOf" {
                Type::All(ids)
            } else {
                Type::Union(ids)
            }));
        }
        if parts.is_empty() { Type::Any } else { Type::All(parts) }
    }

    fn of_type(&mut self, name: &str, json: &'a Value, address: &Address) -> TypeId {
        if let Some(scalar) = scalar(name, json) {
            let (ty, constraints) = (self.schema.add(Type::Scalar(scalar)), Constraints::new(json));
            self.schema.constraints.extend((!constraints.is_empty()).then_some((ty, constraints)));
            return ty;
        }
        let definition = match name {
            "null" => Type::Null,
            "array" => Type::Array(self.id_below(address, &["items"])),
            "object" => {
                let record = self.record(json, address);
                self.records.insert(self.schema.types.len(), address.clone());
                Type::Record(record.into())
            }
            _ => Type::Any,
        };
        self.schema.add(definition)
    }

    fn record(&mut self, json: &'a Value, address: &Address) -> Record {
        let required: indexmap::IndexSet<_> =
            json["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let mut names: indexmap::IndexSet<_> = json["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .collect();
        names.extend(&required);
        let mut fields = Vec::new();
        for (position, name) in names.into_iter().enumerate() {
            let presence =
                if required.contains(name) { Presence::Required } else { Presence::Optional };
            fields.push(Field::new(
                name,
                self.id_below(address, &["properties", name]),
                Some(position),
                presence,
            ));
        }
        let mut record = Record::new(format!("{}#{}", address.0, address.1), fields);
        self.read_other_members(&mut record, json, address);
        record
    }

    /// Reads what an object says of the members that are not its properties.
    fn read_other_members(&mut self, record: &mut Record, json: &Value, address: &Address) {
        for pattern in json["patternProperties"].as_object().into_iter().flat_map(Map::keys) {
            let ty = self.id_below(address, &["patternProperties", pattern]);
            record.patterns.push((Pattern::new(pattern), ty));
        }
        let names = &json["propertyNames"];
        let referenced = names["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        let referenced = referenced.and_then(|pointer| self.documents[&address.0].pointer(pointer));
        record.member_names = Constraints::new(referenced.unwrap_or(names));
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
