//! The types that a server would give to what the copies read, had it indexed the given documents.

use serde_json::Value;

use super::indexing::dynamic_definition;
use super::{GivenIndex, GivenIndices};
use crate::record::ValueType;
use crate::search::plan::{Mapping, copied_types};

impl GivenIndices {
    /// For each lookup, the type of the field that each copy reads.
    pub fn copied_types(&self) -> Vec<Vec<ValueType>> {
        let mut types = Vec::new();
        for lookup in &self.lookups {
            let mappings =
                Vec::from_iter(self.named_by(lookup).map(|(_, index)| full_mapping(index)));
            let mappings = Vec::from_iter(&mappings);
            types.push(copied_types(lookup, &mappings));
        }
        types
    }
}

/// The given mapping, with a dynamic one for each other field of the documents.
fn full_mapping(index: &GivenIndex) -> Mapping {
    let given = Mapping::read(&index.mappings);
    if given.ignores_new_fields {
        return given;
    }
    let mut mappings = index.mappings.clone();
    for document in &index.documents {
        let source = serde_json::from_str(&document.source).unwrap_or_default();
        add_fields(&source, "", &given, &mut mappings["properties"]);
    }
    Mapping::read(&mappings)
}

/// A field's first value decides its type.
fn add_fields(value: &Value, name: &str, given: &Mapping, properties: &mut Value) {
    match value {
        _ if given.get(name).is_some_and(|field| !field.is_object()) => {}
        Value::Null => {}
        Value::Array(elements) => {
            for element in elements {
                add_fields(element, name, given, properties);
            }
        }
        Value::Object(members) => {
            for (member, value) in members {
                let name =
                    if name.is_empty() { member.clone() } else { format!("{name}.{member}") };
                add_fields(value, &name, given, properties);
            }
        }
        _ if properties[name].is_null() => {
            properties[name] = dynamic_definition(&value.to_string())
        }
        _ => {}
    }
}
