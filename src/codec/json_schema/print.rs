//! Edits a JSON Schema's text into the derived schema, in the form that Kafka Connect reads.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::schema::{JsonSchemaSource, SchemaAddress};
use crate::codec::connect;
use crate::codec::document::Texts;
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::schema::{Presence, RecordType, Schema, Type, TypeId};

/// Connect orders columns by this. A property without one can take the place of another.
const INDEX: &str = "connect.index";

struct JsonSchemaPrinter<'a> {
    source: &'a JsonSchemaSource,
    schema: &'a Schema,
    /// The innermost first, since an edit may move or remove what lies within its object.
    edits: &'a [Edit<'a>],
    /// The objects that are being edited.
    under_way: Vec<&'a SchemaAddress>,
}

struct Edit<'a> {
    address: &'a SchemaAddress,
    before: &'a RecordType,
    after: &'a RecordType,
}

impl JsonSchemaSource {
    /// Prints each document that has an edited object.
    pub fn print(&self, input: &Schema, output: &Schema) -> Texts {
        let mut edits = Vec::new();
        for (ty, address) in &self.records {
            if let Some((before, after)) = input.record(*ty).zip(output.record(*ty))
                && before.fields() != after.fields()
            {
                edits.push(Edit { address, before, after });
            }
        }
        edits.sort_by_key(|edit| Reverse(edit.address));
        let under_way = Vec::new();
        let mut printer =
            JsonSchemaPrinter { source: self, schema: output, edits: &edits, under_way };
        let mut texts = Texts::new();
        for name in BTreeSet::from_iter(edits.iter().map(|edit| &edit.address.document)) {
            let whole = SchemaAddress { document: name.clone(), pointer: String::new() };
            texts.insert(name.clone(), printer.edited(&whole).to_string());
        }
        texts
    }
}

impl<'a> JsonSchemaPrinter<'a> {
    /// The subschema at this address, with all the edits within it.
    fn edited(&mut self, address: &SchemaAddress) -> Value {
        let mut json = self.source.at(address).cloned().unwrap_or(json!({}));
        for edit in self.edits {
            if let Some(pointer) = address.pointer_to(edit.address)
                && let Some(Value::Object(object)) = json.pointer_mut(pointer)
            {
                self.under_way.push(edit.address);
                self.apply(edit, object);
                self.under_way.pop();
            }
        }
        json
    }

    fn apply(&mut self, edit: &Edit<'a>, object: &mut Map<String, Value>) {
        let Edit { address, before, after } = *edit;
        if let Some(Value::Array(required)) = object.get_mut("required") {
            required.retain(|name| {
                let field = name.as_str().and_then(|name| after.field(name));
                field.is_some_and(|field| field.presence == Presence::Required)
            });
        }
        widen_counts(object, before, after);
        let Value::Object(properties) = object.entry("properties").or_insert(json!({})) else {
            return;
        };
        for field in before.fields() {
            let name = field.name.plain();
            let own = address.below(&["properties", name]);
            // A `$ref` may need the definition of a removed property, and needs it where it is.
            if self.source.referenced.iter().any(|target| own.pointer_to(target).is_some()) {
                continue;
            }
            match (after.field(name), properties.get_mut(name)) {
                (None, _) => _ = properties.shift_remove(name),
                (Some(now), Some(property)) if now.presence != field.presence => {
                    *property = nullable(property.take());
                }
                _ => {}
            }
        }
        self.add_properties(after, properties);
    }

    fn add_properties(&mut self, record: &RecordType, properties: &mut Map<String, Value>) {
        for field in record.added_fields() {
            properties.insert(field.name.plain().to_owned(), self.new_type(field.ty));
        }
        index_properties(properties);
    }

    fn new_type(&mut self, ty: TypeId) -> Value {
        if let Some(address) = self.source.addresses.get(&ty) {
            return self.copy_of(address);
        }
        match &self.schema[ty] {
            // Null and one other.
            Type::Union(branches) => {
                branches.last().map_or(json!({}), |branch| nullable(self.new_type(*branch)))
            }
            Type::Array(element) => json!({"type": "array", "items": self.new_type(*element)}),
            Type::Record(record) => {
                let mut properties = Map::new();
                self.add_properties(record, &mut properties);
                let mut json = json!({"type": "object", "properties": properties});
                if record.others.is_none() {
                    json["additionalProperties"] = json!(false);
                }
                json
            }
            Type::Scalar(scalar) => new_scalar(*scalar),
            _ => json!({}),
        }
    }

    /// For a field that has the type of another.
    fn copy_of(&mut self, address: &SchemaAddress) -> Value {
        let own_document = self.under_way.last().map_or("", |holder| &holder.document);
        let document = if address.document == own_document { "" } else { &address.document };
        if self.under_way.iter().any(|holder| address.pointer_to(holder).is_some()) {
            return json!({"$ref": format!("{document}#{}", address.pointer)});
        }
        let mut json = self.edited(address);
        if let Value::Object(keywords) = &mut json {
            keywords.retain(|keyword, _| !matches!(keyword.as_str(), INDEX | "default" | "$id"));
        }
        name_document_in_references(&mut json, document);
        json
    }
}

fn new_scalar(Scalar { wire, meaning }: Scalar) -> Value {
    match (meaning, wire) {
        (Meaning::Instant(_), _) => json!({"type": "string", "format": "date-time"}),
        (Meaning::Decimal { precision, scale }, _) => json!({
            "type": "number",
            "title": connect::DECIMAL,
            "connect.type": "bytes",
            "connect.version": 1,
            "connect.parameters": {"scale": scale.to_string(), connect::PRECISION: precision.to_string()},
        }),
        (_, Wire::Text) => json!({"type": "string"}),
        (_, Wire::Boolean) => json!({"type": "boolean"}),
        (_, Wire::JsonInteger) => json!({"type": "integer"}),
        _ => json!({"type": "number"}),
    }
}

/// Connect refuses a record that lacks a property, unless that may be null.
pub fn nullable(mut json: Value) -> Value {
    let has_null = |listed: &Value| {
        let is_null = |item: &Value| item == "null" || item["type"] == "null";
        listed.as_array().is_some_and(|items| items.iter().any(is_null))
    };
    if json["type"] == "null" || ["type", "oneOf", "anyOf"].iter().any(|key| has_null(&json[key])) {
        return json;
    }
    let Value::Object(keywords) = &mut json else { return json };
    let index = keywords.shift_remove(INDEX);
    // Beside a list of types, Connect would overlook its own keywords, and `enum` would refuse null.
    let takes_list = keywords.keys().all(|keyword| {
        matches!(&**keyword, "type" | "format" | "items" | "properties" | "additionalProperties")
    });
    if takes_list && json["type"].is_string() {
        json["type"] = json!(["null", json["type"]]);
    } else if json != json!({}) {
        json = json!({"anyOf": [{"type": "null"}, json]});
    }
    if let Some(index) = index {
        json[INDEX] = index;
    }
    json
}

/// Where any property has a `connect.index`, gives each one of its own.
pub fn index_properties(properties: &mut Map<String, Value>) {
    let index_of = |property: &Value| property[INDEX].as_u64();
    let Some(mut last) = properties.values().filter_map(index_of).max() else { return };
    let mut taken = BTreeSet::new();
    for property in properties.values_mut().filter(|property| property.is_object()) {
        if !index_of(property).is_some_and(|index| taken.insert(index)) {
            last = last.saturating_add(1);
            property[INDEX] = json!(last);
        }
    }
}

/// Makes room in `maxProperties` and `minProperties` for the members that come and go.
fn widen_counts(object: &mut Map<String, Value>, before: &RecordType, after: &RecordType) {
    let added = after.added_fields().count() as u64;
    let removed =
        before.fields().iter().filter(|field| after.field(field.name.plain()) != Some(field));
    let removed = removed.count() as u64;
    if let Some(most) = object.get("maxProperties").and_then(Value::as_u64) {
        object["maxProperties"] = json!(most.saturating_add(added));
    }
    if let Some(least) = object.get("minProperties").and_then(Value::as_u64) {
        object["minProperties"] = json!(least.saturating_sub(removed));
    }
}

/// A subschema that moves to another document still refers to its own.
fn name_document_in_references(json: &mut Value, document: &str) {
    match json {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| name_document_in_references(item, document));
        }
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                match value {
                    Value::String(target) if keyword == "$ref" && target.starts_with('#') => {
                        target.insert_str(0, document);
                    }
                    _ => name_document_in_references(value, document),
                }
            }
        }
        _ => {}
    }
}
