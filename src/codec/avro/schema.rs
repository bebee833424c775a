//! Reads an Avro schema. Like the registries, it lets invalid names and defaults pass.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::codec::connect;
use crate::codec::document::SchemaDocument;
use crate::codec::scalar::{MICROS, MILLIS, Meaning, NANOS, Scalar, Wire};
use crate::codec::schema::{
    Enum, Field, MAX_NAME_BYTES, Presence, RecordType, Schema, Type, TypeId,
};
use crate::record::MAX_DIGITS;

/// A `fixed` is padded to its size when it is written.
const MAX_FIXED_SIZE: u64 = 1 << 20;

/// Each type as it was written, so that the derived schema keeps every attribute.
#[derive(Default)]
pub struct AvroSource {
    pub root: TypeId,
    pub(super) written: HashMap<TypeId, Value>,
    /// The full name of each type that has one.
    pub(super) names: HashMap<TypeId, String>,
    /// The fields of the records that are read as one value.
    pub(super) folded: HashMap<TypeId, RecordType>,
}

#[derive(Default)]
struct AvroParser<'a> {
    schema: Schema,
    source: AvroSource,
    /// With each one's definition.
    by_name: HashMap<String, (TypeId, &'a Value)>,
    name_bytes: usize,
}

impl AvroSource {
    /// Also gives the graph of its types.
    pub fn parse(document: &SchemaDocument) -> Result<(Self, Schema), String> {
        let documents = document.with_references("").into_iter();
        let all = documents.map(|(_, document)| document.json()).collect::<Result<Vec<_>, _>>()?;
        let mut parser = AvroParser::default();
        // The document itself comes last.
        for json in &all {
            parser.source.root = parser.parse(json, "")?;
        }
        Ok((parser.source, parser.schema))
    }
}

impl<'a> AvroParser<'a> {
    /// Its depth is that of the JSON, which serde_json bounds.
    fn parse(&mut self, json: &'a Value, namespace: &str) -> Result<TypeId, String> {
        let no_attributes = Map::new();
        let (name, attributes) = match json {
            Value::String(name) => (name, &no_attributes),
            Value::Array(branches) => return self.union(branches, namespace),
            Value::Object(attributes) => match &json["type"] {
                Value::String(name) => (name, attributes),
                inner => return self.parse(inner, namespace),
            },
            _ => return Err("a type is missing, or is not a name, a list or an object".into()),
        };
        let parsed = match name.as_str() {
            "record" | "error" | "enum" | "fixed" if json.is_object() => {
                return self.define(name, json, namespace);
            }
            "null" => Type::Null,
            "array" if json.is_object() => Type::Array(self.parse(&json["items"], namespace)?),
            "map" if json.is_object() => Type::Map {
                key: self.schema.add(Type::Scalar(Scalar::plain(Wire::Text))),
                value: self.parse(&json["values"], namespace)?,
            },
            _ => match primitive(name) {
                Some(wire) => Type::Scalar(Scalar { wire, meaning: meaning(wire, json) }),
                None => return self.find(name, namespace),
            },
        };
        let ty = self.schema.add(parsed);
        let written = if attributes.is_empty() { json.clone() } else { without_parts(attributes) };
        self.source.written.insert(ty, written);
        Ok(ty)
    }

    fn union(&mut self, written: &'a [Value], namespace: &str) -> Result<TypeId, String> {
        let mut branches = Vec::new();
        for branch in written {
            let branch = self.parse(branch, namespace)?;
            if matches!(self.schema[branch], Type::Union(_)) {
                return Err("a union holds another union".into());
            }
            branches.push(branch);
        }
        Ok(self.schema.add(Type::Union(branches)))
    }

    fn find(&self, name: &str, namespace: &str) -> Result<TypeId, String> {
        let found = self.by_name.get(&full_name(name, namespace)).or(self.by_name.get(name));
        found.map(|(ty, _)| *ty).ok_or_else(|| format!("the type {name:?} is not defined"))
    }

    fn define(&mut self, kind: &str, json: &'a Value, outer: &str) -> Result<TypeId, String> {
        let name = json["name"].as_str().ok_or_else(|| format!("a {kind} has no name"))?;
        let name = full_name(name, json["namespace"].as_str().unwrap_or(outer));
        // Two references may each bring their own copy of a type.
        if let Some((ty, earlier)) = self.by_name.get(&name) {
            let is_same = ["fields", "symbols", "size"].iter().all(|key| earlier[key] == json[key]);
            return if is_same {
                Ok(*ty)
            } else {
                Err(format!("{name:?} has two different definitions"))
            };
        }
        self.name_bytes += name.len();
        if self.name_bytes > MAX_NAME_BYTES {
            return Err("its names are too long".into());
        }
        let ty = self.schema.add(Type::Any);
        self.by_name.insert(name.clone(), (ty, json));
        let list = |key: &str| json[key].as_array().ok_or_else(|| format!("{name:?} has no {key}"));
        self.schema.types[ty] = match kind {
            "enum" => {
                let symbols =
                    list("symbols")?.iter().map(|symbol| symbol.as_str().unwrap_or_default());
                Type::Enum(Enum::new((0..).zip(symbols)).into())
            }
            "fixed" => {
                let size = json["size"].as_u64().filter(|size| *size <= MAX_FIXED_SIZE);
                let size =
                    size.ok_or_else(|| format!("{name:?} has no size up to {MAX_FIXED_SIZE}"))?;
                let wire = Wire::Fixed(size as usize);
                Type::Scalar(Scalar { wire, meaning: meaning(wire, json) })
            }
            _ => {
                let record = self.record(&name, list("fields")?)?;
                if self.is_variable_decimal(&record) {
                    self.source.folded.insert(ty, record);
                    Type::Scalar(Scalar::plain(Wire::ScaleAndDigits))
                } else {
                    Type::Record(record.into())
                }
            }
        };
        self.source
            .written
            .extend(json.as_object().map(|attributes| (ty, without_parts(attributes))));
        self.source.names.insert(ty, name);
        Ok(ty)
    }

    fn record(&mut self, name: &str, written: &'a [Value]) -> Result<RecordType, String> {
        let mut fields = Vec::new();
        for (position, field) in written.iter().enumerate() {
            let field_name =
                field["name"].as_str().ok_or_else(|| format!("a field of {name:?} has no name"))?;
            let ty = self.parse(&field["type"], split_name(name).0)?;
            let default = field.get("default").cloned();
            fields.push(Field {
                default,
                ..Field::new(field_name, ty, Some(position), Presence::Required)
            });
        }
        let record = RecordType::new(name.to_owned(), fields);
        let is_hidden = |field: &Field| record.position(field.name.plain()) != field.origin;
        if record.fields().iter().any(is_hidden) {
            return Err(format!("{name:?} has two fields of one name"));
        }
        Ok(record)
    }

    fn is_variable_decimal(&self, record: &RecordType) -> bool {
        let wire = |field: &Field| self.schema.wire(field.ty);
        record.name == connect::VARIABLE_SCALE_DECIMAL
            && record.fields().iter().map(wire).eq([Some(Wire::Sint32), Some(Wire::Bytes)])
    }
}

/// The types within it are kept apart. A null holds each one's place among the attributes.
fn without_parts(attributes: &Map<String, Value>) -> Value {
    let blank_type = |field: &Value| {
        let attributes = field.as_object().into_iter().flatten();
        let kept =
            |key: &str, value: &Value| if key == "type" { Value::Null } else { value.clone() };
        Value::from_iter(attributes.map(|(key, value)| (key.clone(), kept(key, value))))
    };
    let kept = |key: &str, value: &Value| match (attributes["type"].as_str(), key, value) {
        (Some("array"), "items", _) | (Some("map"), "values", _) => Value::Null,
        (_, "fields", Value::Array(fields)) => fields.iter().map(blank_type).collect(),
        _ => value.clone(),
    };
    attributes.iter().map(|(key, value)| (key.clone(), kept(key, value))).collect()
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}

/// Gives the namespace and the short name.
pub fn split_name(full_name: &str) -> (&str, &str) {
    full_name.rsplit_once('.').unwrap_or(("", full_name))
}

fn primitive(name: &str) -> Option<Wire> {
    Some(match name {
        "boolean" => Wire::Boolean,
        "int" => Wire::Sint32,
        "long" => Wire::Sint64,
        "float" => Wire::Float,
        "double" => Wire::Double,
        "string" => Wire::Text,
        "bytes" => Wire::Bytes,
        _ => return None,
    })
}

/// A logical type that is unknown, or that does not suit its base, leaves the base as it is.
fn meaning(wire: Wire, json: &Value) -> Meaning {
    let name = json["logicalType"].as_str().or(json["connect.name"].as_str()).unwrap_or_default();
    match (wire, name.strip_prefix("local-").unwrap_or(name)) {
        (Wire::Bytes | Wire::Fixed(_), "decimal") => decimal(json).unwrap_or(Meaning::Plain),
        (Wire::Fixed(16), "uuid") => Meaning::Uuid,
        (Wire::Sint32, "date") => Meaning::Date,
        (Wire::Sint32, "time-millis") => Meaning::TimeOfDay(MILLIS),
        (Wire::Sint64, "time-micros") => Meaning::TimeOfDay(MICROS),
        (Wire::Sint64, "timestamp-millis") => Meaning::Instant(MILLIS),
        (Wire::Sint64, "timestamp-micros") => Meaning::Instant(MICROS),
        (Wire::Sint64, "timestamp-nanos") => Meaning::Instant(NANOS),
        (Wire::Sint32 | Wire::Sint64, _) => connect::time_meaning(name).unwrap_or(Meaning::Plain),
        _ => Meaning::Plain,
    }
}

fn decimal(json: &Value) -> Option<Meaning> {
    let precision = json["precision"].as_u64()?.min(MAX_DIGITS.into()) as u32;
    let scale = json.get("scale").map_or(Some(0), Value::as_u64)?.try_into().ok()?;
    (precision > 0 && scale <= precision).then_some(Meaning::Decimal { precision, scale })
}
