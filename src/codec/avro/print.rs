//! Prints a derived schema. It stands alone: each named type is defined where it is first used.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::schema::{AvroSource, split_name};
use crate::codec::connect::SOURCE_COLUMN;
use crate::codec::document::{Format, SchemaDocument};
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::schema::{RecordType, Schema, Type, TypeId, check_depth};

struct AvroPrinter<'a> {
    source: &'a AvroSource,
    schema: &'a Schema,
    defined: HashMap<&'a str, TypeId>,
    of_new_fields: HashSet<TypeId>,
}

impl AvroSource {
    pub fn print(&self, schema: &Schema, root: TypeId) -> Result<SchemaDocument, String> {
        let records = (0..schema.types.len()).filter_map(|ty| schema.record(ty));
        let new_fields =
            records.flat_map(RecordType::fields).filter(|field| field.origin.is_none());
        let of_new_fields = new_fields.flat_map(|field| schema.branches(field.ty)).collect();
        let mut printer =
            AvroPrinter { source: self, schema, defined: HashMap::new(), of_new_fields };
        let text = printer.print(root, "", 0)?.to_string();
        Ok(SchemaDocument { format: Format::Avro, text, references: Vec::new() })
    }
}

impl<'a> AvroPrinter<'a> {
    fn print(&mut self, ty: TypeId, outer: &str, depth: usize) -> Result<Value, String> {
        check_depth(depth)?;
        let record = self.schema.record(ty).or(self.source.folded.get(&ty));
        let name = self.source.names.get(&ty).or(record.map(|record| &record.name));
        if let Some(name) = name
            && let Some(earlier) = self.defined.insert(name, ty)
        {
            let clash = || {
                format!(
                    "a new record would be named `{name}`, as another type is; write under another name"
                )
            };
            return (earlier == ty).then(|| json!(name)).ok_or_else(clash);
        }
        let mut json =
            self.source.written.get(&ty).cloned().unwrap_or_else(|| new_type(&self.schema[ty]));
        if let Some((namespace, short_name)) = name.map(|name| split_name(name)) {
            json["name"] = json!(short_name);
            if namespace != outer || json.get("namespace").is_some() {
                json["namespace"] = json!(namespace);
            }
            // All fields share its one definition, so a sink has to go by each field's own name.
            if self.of_new_fields.contains(&ty) {
                forget_source_column(&mut json);
            }
        }
        match &self.schema[ty] {
            Type::Array(element) => json["items"] = self.print(*element, outer, depth + 1)?,
            Type::Map { value, .. } => json["values"] = self.print(*value, outer, depth + 1)?,
            Type::Union(branches) => {
                let printed = branches.iter().map(|branch| self.print(*branch, outer, depth + 1));
                return printed.collect();
            }
            _ => {}
        }
        if let Some(record) = record {
            json["fields"] = self.fields(record, &json["fields"], depth)?;
        }
        Ok(json)
    }

    fn fields(
        &mut self,
        record: &RecordType,
        written: &Value,
        depth: usize,
    ) -> Result<Value, String> {
        let mut fields = Vec::new();
        for field in record.fields() {
            let mut json = match field.origin {
                Some(position) => written[position].clone(),
                None => json!({"name": field.name.plain(), "type": null, "default": null}),
            };
            json["type"] = self.print(field.ty, split_name(&record.name).0, depth + 1)?;
            if field.origin.is_none() {
                forget_source_field(&mut json["type"]);
            }
            fields.push(json);
        }
        Ok(fields.into())
    }
}

/// Kafka Connect keeps in a type what belongs to its field. A new field of the same type would read
/// as that field's default where it is null, and be written to that field's column.
fn forget_source_field(ty: &mut Value) {
    match ty {
        Value::Array(branches) => branches.iter_mut().for_each(forget_source_field),
        Value::Object(attributes) if !attributes.contains_key("name") => {
            attributes.shift_remove("connect.default");
            forget_source_column(ty);
        }
        _ => {}
    }
}

fn forget_source_column(ty: &mut Value) {
    if let Some(Value::Object(parameters)) = ty.get_mut("connect.parameters") {
        parameters.shift_remove(SOURCE_COLUMN);
    }
}

fn new_type(new: &Type) -> Value {
    let Type::Scalar(Scalar { wire, meaning }) = new else {
        return match new {
            Type::Record(_) => json!({"type": "record"}),
            Type::Array(_) => json!({"type": "array"}),
            _ => json!("null"),
        };
    };
    match (meaning, wire) {
        (Meaning::Instant(_), _) => json!({"type": "long", "logicalType": "timestamp-millis"}),
        (Meaning::Decimal { precision, scale }, _) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        (_, Wire::Sint64) => json!("long"),
        (_, Wire::Double) => json!("double"),
        (_, Wire::Boolean) => json!("boolean"),
        (_, Wire::Bytes) => json!("bytes"),
        _ => json!("string"),
    }
}
