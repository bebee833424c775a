//! Says whether two schemas differ in more than their spelling, and in a few words how.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::document::Format;
use super::parsed::Parsed;
use super::scalar::Wire;
use super::schema::{MAX_NESTED_ARRAYS, Schema, Type, TypeId};

const MOST_NAMED: usize = 5;

impl Parsed {
    /// Whether the two differ only in hints for readers, so that a record's bytes are the same under both.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let (own_types, other_types) = (&self.schema.types, &other.schema.types);
        match (self.document.format, other.document.format) {
            (Format::Protobuf, Format::Protobuf) => {
                own_types.len() == other_types.len()
                    && own_types
                        .iter()
                        .zip(other_types)
                        .all(|(own, other)| is_same_type(own, other))
            }
            (Format::JsonSchema, Format::JsonSchema) => {
                let read = |parsed: &Self| parsed.document.json().map(without_hints).ok();
                read(self) == read(other) && self.document.references == other.document.references
            }
            _ => false,
        }
    }
}

/// Files with the same messages in the same order give their types the same ids.
fn is_same_type(own: &Type, other: &Type) -> bool {
    match (own, other) {
        (Type::Scalar(own), Type::Scalar(other)) => own.wire == other.wire,
        (Type::Enum(own), Type::Enum(other)) => own.numbers == other.numbers,
        (Type::Record(own), Type::Record(other)) => {
            own.name == other.name && own.fields() == other.fields()
        }
        _ => {
            std::mem::discriminant(own) == std::mem::discriminant(other)
                && own.parts() == other.parts()
        }
    }
}

fn without_hints(json: Value) -> Value {
    // A property of such a name has an object for its value.
    let is_hint = |keyword: &str, value: &Value| {
        matches!(keyword, "format" | "connect.index") && !value.is_object()
    };
    match json {
        Value::Array(items) => items.into_iter().map(without_hints).collect(),
        Value::Object(keywords) => {
            let kept = keywords.into_iter().filter(|(keyword, value)| !is_hint(keyword, value));
            kept.map(|(keyword, value)| (keyword, without_hints(value))).collect()
        }
        single => single,
    }
}

/// Such as "adds `a`, lacks `b`". Empty if their fields and types are the same.
pub fn differences(schema: &Schema, root: TypeId, other: &Schema, other_root: TypeId) -> String {
    let (own, others) = (fields(schema, root), fields(other, other_root));
    let mut found = Vec::new();
    for (path, kind) in &own {
        if let Some(other) = others.get(path).filter(|other| *other != kind) {
            found.push(format!("has `{path}` as {kind} and not as {other}"));
        }
    }
    let only_in = |verb: &str, these: &BTreeMap<String, _>, those: &BTreeMap<String, _>| {
        let paths = these.keys().filter(|path| !those.contains_key(*path));
        Vec::from_iter(paths.map(|path| format!("{verb} `{path}`")))
    };
    found.extend(only_in("adds", &own, &others));
    found.extend(only_in("lacks", &others, &own));
    if found.len() > MOST_NAMED {
        found.truncate(MOST_NAMED);
        found.push("and more".into());
    }
    found.join(", ")
}

/// The kind of each field, by its path. A record that is used twice counts once.
fn fields(schema: &Schema, root: TypeId) -> BTreeMap<String, String> {
    let (mut fields, mut seen) = (BTreeMap::new(), BTreeSet::new());
    let mut left = vec![(root, String::new())];
    while let Some((ty, path)) = left.pop() {
        if !seen.insert(ty) {
            continue;
        }
        let Some(record) = schema.record(ty) else {
            left.extend(schema[ty].parts().into_iter().map(|part| (part, path.clone())));
            continue;
        };
        for field in record.fields() {
            let path = format!("{path}/{}", field.name.plain());
            fields.insert(path.clone(), kinds(schema, field.ty).join(" or "));
            left.push((field.ty, path));
        }
    }
    fields
}

/// What a value of this type can be besides null, in the words of the setting `type`.
pub fn kinds(schema: &Schema, ty: TypeId) -> Vec<String> {
    kinds_within(schema, ty, 0)
}

fn kinds_within(schema: &Schema, ty: TypeId, arrays: usize) -> Vec<String> {
    let kind = |branch: TypeId| {
        let word = match &schema[branch] {
            Type::Null | Type::Any | Type::Union(_) | Type::All(_) => return None,
            Type::Array(inner) | Type::Wrapper(inner) if arrays < MAX_NESTED_ARRAYS => {
                let inner = kinds_within(schema, *inner, arrays + 1).join(" or ");
                let is_array = matches!(schema[branch], Type::Array(_));
                return Some(if is_array { format!("array<{inner}>") } else { inner });
            }
            Type::Array(_) | Type::Wrapper(_) => "array",
            Type::Enum(_) => "enum",
            Type::Map { .. } => "map",
            Type::Record(_) => "object",
            Type::Scalar(scalar) => match scalar.wire {
                Wire::Text => "string",
                Wire::Boolean => "boolean",
                Wire::Float | Wire::Double | Wire::JsonNumber => "double",
                Wire::Bytes | Wire::Fixed(_) => "bytes",
                Wire::SecondsAndNanos => "timestamp",
                Wire::YearMonthDay => "date",
                Wire::ScaleAndDigits | Wire::VariableScaleDecimal => "decimal",
                _ => "long",
            },
        };
        Some(word.to_owned())
    };
    schema.branches(ty).into_iter().filter_map(kind).collect()
}
