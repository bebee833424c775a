//! The one sort clause that orders the hits of all a lookup's indices.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Class, Indices, MappedField};
use crate::rules::{SortField, SortOrder};

/// A sort field as one index has it.
struct FieldInIndex<'i> {
    index: &'i String,
    /// What to sort by there: the field as written, or its keyword sub-field.
    name: String,
    field: MappedField,
}

fn find<'i>(indices: &'i Indices, entry: &SortField) -> Vec<FieldInIndex<'i>> {
    let mut found = Vec::new();
    for (index, mapping) in &indices.open {
        if let Some(field) = MappedField::find(mapping, &entry.field, true) {
            // As written, a field alias leads to the right field in each index.
            let resolved = mapping.field(&entry.field).map(|definition| definition.name);
            let is_sub_field = resolved.as_ref() != Some(&field.target);
            let name = if is_sub_field { field.target.clone() } else { entry.field.clone() };
            found.push(FieldInIndex { index, name, field });
        }
    }
    found
}

/// The indices that hold the field's values under each name. Empty if they all agree.
///
/// A search can sort by only one name, and fails where that is text. So inlay sorts these hits.
pub fn differing_names(indices: &Indices, entry: &SortField) -> BTreeMap<String, Vec<String>> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    for FieldInIndex { index, name, .. } in find(indices, entry) {
        names.entry(name).or_default().push(index.clone());
    }
    if names.len() > 1 { names } else { BTreeMap::new() }
}

/// For a sort with an order that only the server knows: why that will not do, if inlay has to sort.
pub fn objection_to_sorting_here(indices: &Indices, sort: &[SortField]) -> Option<String> {
    if sort.iter().any(|entry| entry.order == SortOrder::Narrowest) {
        return Some("with `narrowest` inlay has to sort the hits itself, and it cannot sort by all of these fields; beside `narrowest`, sort only by keywords, numbers and dates".into());
    }
    let entry = sort.iter().find(|entry| !differing_names(indices, entry).is_empty())?;
    Some(format!(
        "`{0}` is text in only some indices, so inlay has to sort the hits itself, and it cannot sort by all of these fields; map `{0}` alike in all indices, or sort only by keywords, numbers and dates",
        entry.field
    ))
}

/// `None` if no index has the field.
pub fn clause(indices: &Indices, entry: &SortField) -> Result<Option<Value>, String> {
    let mut options = json!({"order": if entry.is_descending() { "desc" } else { "asc" }});
    if entry.field == "_score" {
        return Ok(Some(json!({"_score": options})));
    }
    let found = find(indices, entry);
    // Unlike the field above it, a sub-field can be named in every index.
    let sub_field = found.iter().find(|found| found.name != entry.field);
    let Some(FieldInIndex { index: first_index, name, field: first }) = sub_field.or(found.first())
    else {
        return Ok(None);
    };
    for FieldInIndex { index, name: other_name, field: other } in &found {
        let mixes_numbers = first.class != other.class && is_number(first) && is_number(other);
        let is_comparable = if name == other_name {
            mixes_numbers
                || first.class == other.class
                || (first.holds_keywords() && other.holds_keywords())
        } else {
            first.form.is_ok() && first.form == other.form
        };
        if !is_comparable || first.nested != other.nested {
            return Err(format!(
                "no single sort order can cover {} in `{first_index}` and {} in `{index}`; map it alike in both, or look them up separately",
                first.describe(),
                other.describe()
            ));
        }
        if mixes_numbers && [first.class, other.class].contains(&Class::Number) {
            options["numeric_type"] = json!("double");
        }
    }
    if found.iter().filter(|found| found.name == *name).count() < indices.open.len() {
        options["unmapped_type"] = json!(first.type_name);
    }
    if let Some(path) = first.nested.last() {
        options["nested"] = json!({"path": path});
    }
    Ok(Some(json!({name: options})))
}

fn is_number(field: &MappedField) -> bool {
    matches!(field.class, Class::Integer(_) | Class::Number)
}
