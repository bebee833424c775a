//! The types that a server would give to what the copies read, had it indexed the given documents.

use serde_json::Value;

use super::indexing::dynamic_definition;
use super::{GivenIndex, GivenIndices, Offline};
use crate::record::ValueType;
use crate::rules::Lookup;
use crate::search::plan::{self, Mapping};

impl GivenIndices {
    /// For each lookup, the type of the field that each copy reads.
    pub fn copied_types(&self) -> Vec<Vec<ValueType>> {
        let indices = |lookup| Vec::from_iter(self.named_by(lookup).map(|(_, index)| index));
        self.lookups.iter().map(|lookup| copied_types(lookup, &indices(lookup))).collect()
    }
}

impl Offline {
    /// As [`GivenIndices::copied_types`], for a schema, in which each field needs one. The test's
    /// own hits say what its indices do not, and a field that no document has is taken for text.
    pub fn field_types(&self) -> Vec<Vec<ValueType>> {
        let mut types = self.indices.copied_types();
        for (lookup, types) in self.indices.lookups.iter().zip(&mut types) {
            let documents = self.given.hits.get(&lookup.name).cloned().unwrap_or_default();
            let of_hits =
                copied_types(lookup, &[&GivenIndex { documents, ..GivenIndex::default() }]);
            for (mapped, of_hits) in types.iter_mut().zip(of_hits) {
                if *mapped == ValueType::Unknown {
                    *mapped =
                        if of_hits == ValueType::Unknown { ValueType::String } else { of_hits };
                }
            }
        }
        types
    }
}

fn copied_types(lookup: &Lookup, indices: &[&GivenIndex]) -> Vec<ValueType> {
    let mappings = Vec::from_iter(indices.iter().copied().map(full_mapping));
    plan::copied_types(lookup, &Vec::from_iter(&mappings))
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
