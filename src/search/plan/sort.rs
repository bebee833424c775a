//! The one sort clause that orders the hits of all a lookup's indices.

use serde_json::{Value, json};

use super::{Class, Field, Indices};
use crate::rules::SortField;

/// `None` if no index has the field.
pub fn clause(indices: &Indices, entry: &SortField) -> Result<Option<Value>, String> {
    let mut options = json!({"order": if entry.descending { "desc" } else { "asc" }});
    if entry.field == "_score" {
        return Ok(Some(json!({"_score": options})));
    }
    let mut found = Vec::new();
    for (index, mapping) in &indices.open {
        if let Some(field) = Field::find(mapping, &entry.field, true) {
            // As written, a field alias leads to the right field in each index.
            let resolved = mapping.field(&entry.field).map(|definition| definition.name);
            let is_sub_field = resolved.as_ref() != Some(&field.target);
            let name = if is_sub_field { field.target.clone() } else { entry.field.clone() };
            found.push((index, name, field));
        }
    }
    let Some((first_index, name, first)) = found.first() else { return Ok(None) };
    for (index, other_name, other) in &found {
        let mixes_numbers = first.class != other.class && is_number(first) && is_number(other);
        let is_comparable = mixes_numbers
            || first.class == other.class
            || (first.holds_keywords() && other.holds_keywords());
        if !is_comparable || name != other_name || first.nested != other.nested {
            return Err(format!(
                "no one order spans {} in `{first_index}` and {} in `{index}`; map it alike in both, or look them up separately",
                first.describe(),
                other.describe()
            ));
        }
        if mixes_numbers && [first.class, other.class].contains(&Class::Number) {
            options["numeric_type"] = json!("double");
        }
    }
    if found.len() < indices.open.len() {
        options["unmapped_type"] = json!(first.type_name);
    }
    if let Some(path) = first.nested.last() {
        options["nested"] = json!({"path": path});
    }
    Ok(Some(json!({name: options})))
}

fn is_number(field: &Field) -> bool {
    matches!(field.class, Class::Integer(_) | Class::Number)
}
