//! Reads a JSON Schema's structure, and edits its text for the derived schema.

use std::collections::{BTreeMap, HashMap};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::codec::document::{Document, Texts};
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::schema::{Field, MAX_NAME_BYTES, Presence, Record, Schema, Type, TypeId};

/// A reference's name, and a JSON pointer into it.
type Address = (String, String);

pub struct Source {
    documents: BTreeMap<String, Value>,
    records: HashMap<TypeId, Address>,
    /// Where each `$ref` points.
    referenced: Vec<Address>,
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
        let Parser { schema, records, referenced, name_bytes, .. } = parser;
        if name_bytes > MAX_NAME_BYTES {
            return Err("its names are too long".into());
        }
        Ok((Self { documents, records, referenced }, schema, root))
    }

    pub fn title(&self) -> Option<&str> {
        self.documents[""]["title"].as_str()
    }

    /// Prints each document that has an edited object.
    pub fn print(&self, input: &Schema, output: &Schema) -> Texts {
        let mut edited = BTreeMap::new();
        for (ty, (name, pointer)) in &self.records {
            let Some((before, after)) = input.record(*ty).zip(output.record(*ty)) else { continue };
            if before.fields() != after.fields() {
                let document =
                    edited.entry(name.clone()).or_insert_with(|| self.documents[name].clone());
                if let Some(Value::Object(object)) = document.pointer_mut(pointer) {
                    let is_referenced = |property: &str| {
                        let own = below(pointer, &["properties", property]);
                        self.referenced
                            .iter()
                            .any(|target| target.0 == *name && target.1.starts_with(&own))
                    };
                    edit(object, before, after, output, is_referenced);
                }
            }
        }
        edited.into_iter().map(|(name, document)| (name, document.to_string())).collect()
    }
}

/// A removed property stays, as optional, if a `$ref` needs its definition.
fn edit(
    object: &mut Map<String, Value>,
    before: &Record,
    after: &Record,
    schema: &Schema,
    is_referenced: impl Fn(&str) -> bool,
) {
    if let Some(Value::Array(required)) = object.get_mut("required") {
        required.retain(|name| {
            let field = name.as_str().and_then(|name| after.field(name));
            field.is_some_and(|field| field.presence == Presence::Required)
        });
    }
    let Value::Object(properties) = object.entry("properties").or_insert(json!({})) else { return };
    for name in before.fields().iter().map(|field| field.name.plain()) {
        if after.field(name).is_none() && !is_referenced(name) {
            properties.shift_remove(name);
        }
    }
    for field in after.added_fields() {
        properties.insert(field.name.plain().to_owned(), new_type(schema, field.ty));
    }
}

fn below(pointer: &str, keys: &[&str]) -> String {
    let steps = keys.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")));
    [pointer.to_owned()].into_iter().chain(steps).collect()
}

fn new_type(schema: &Schema, ty: TypeId) -> Value {
    match &schema[ty] {
        Type::Union(branches) => {
            // Null and one other.
            let mut json = branches.last().map_or(json!({}), |branch| new_type(schema, *branch));
            json["type"] = json!(["null", json["type"]]);
            json
        }
        Type::Array(element) => json!({"type": "array", "items": new_type(schema, *element)}),
        Type::Record(record) => {
            let property =
                |field: &Field| (field.name.plain().to_owned(), new_type(schema, field.ty));
            let properties: Value = record.fields().iter().map(property).collect();
            json!({"type": "object", "properties": properties, "additionalProperties": false})
        }
        Type::Scalar(Scalar { meaning: Meaning::Instant(_), .. }) => {
            json!({"type": "string", "format": "date-time"})
        }
        Type::Scalar(Scalar { wire: Wire::Text, .. }) => json!({"type": "string"}),
        Type::Scalar(Scalar { wire: Wire::Boolean, .. }) => json!({"type": "boolean"}),
        Type::Scalar(Scalar { wire: Wire::JsonInteger, .. }) => json!({"type": "integer"}),
        Type::Scalar(_) => json!({"type": "number"}),
        _ => json!({}),
    }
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
        let names: Vec<&str> = match &json["type"] {
            Value::String(name) => vec![name],
            Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
            _ if json["properties"].is_object() || json["required"].is_array() => vec!["object"],
            _ => Vec::new(),
        };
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
        let scalar = |wire| Type::Scalar(Scalar::plain(wire));
        let definition = match name {
            "null" => Type::Null,
            "boolean" => scalar(Wire::Boolean),
            "integer" => scalar(Wire::JsonInteger),
            "number" => scalar(Wire::JsonNumber),
            "string" if json["format"] == "date-time" => Type::Scalar(Scalar {
                wire: Wire::Text,
                meaning: Meaning::Instant(crate::codec::scalar::NANOS),
            }),
            "string" => scalar(Wire::Text),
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
        record.is_closed = json["additionalProperties"] == false;
        if json["patternProperties"].is_object() {
            record.others = Some(self.schema.add(Type::Any));
        } else if !record.is_closed {
            record.others = Some(self.id_below(address, &["additionalProperties"]));
        }
        record
    }
}
