//! The type that the mappings give to what a copy reads, for a schema's new field.

use std::collections::BTreeSet;

use super::aggregations::types::of_results;
use super::field_type::FieldType;
use super::mapping::{Definition, Mapping};
use crate::record::{DateFormat, ValueType};
use crate::rules::{CopyRule, Lookup};

/// For each of the lookup's copies, the type of the field or of the aggregations that it reads.
pub fn copied_types(lookup: &Lookup, mappings: &[&Mapping]) -> Vec<ValueType> {
    let type_of = |copy: &CopyRule| match copy.from.source().is_aggregate() {
        true => of_results(lookup, mappings),
        false => value_type(mappings, &copy.from.field().unwrap_or_default()),
    };
    lookup.copies.iter().map(type_of).collect()
}

/// `name` is dotted, and empty for the whole document. Indices that disagree give no type.
pub fn value_type(mappings: &[&Mapping], name: &str) -> ValueType {
    let named = || mappings.iter().filter_map(|mapping| mapping.get(name));
    let fields = Vec::from_iter(named().filter(|field| !field.is_object()));
    let mut types = fields.iter().copied().map(type_of_field);
    if let Some(first) = types.next() {
        let agreed = if types.all(|other| other == first) { first } else { ValueType::Unknown };
        let formats =
            fields.iter().map(|field| DateFormat::new(field.parameters["format"].as_str()));
        let has_dates =
            fields.iter().any(|field| matches!(field.type_name(), "date" | "date_nanos"));
        return match formats.reduce(DateFormat::or) {
            Some(format) if has_dates => ValueType::Date { copied_as: agreed.into(), format },
            _ => agreed,
        };
    }
    let prefix = if name.is_empty() { String::new() } else { format!("{name}.") };
    let fields = mappings.iter().flat_map(|mapping| mapping.definitions()).filter(is_in_source);
    let members: BTreeSet<_> =
        fields.filter_map(|field| field.name.strip_prefix(&prefix)?.split('.').next()).collect();
    if members.is_empty() {
        let is_opaque = named().any(Definition::hides_members);
        return if is_opaque { ValueType::Json } else { ValueType::Unknown };
    }
    let mut typed = Vec::new();
    for member in members {
        let name = format!("{prefix}{member}");
        if !is_always_empty(mappings, &name) {
            let mut fields = mappings.iter().filter_map(|mapping| mapping.get(&name));
            let is_nested = fields.any(|field| field.type_name() == "nested");
            let single = value_type(mappings, &name);
            typed.push((
                member.to_owned(),
                if is_nested { ValueType::array_of(single) } else { single },
            ));
        }
    }
    ValueType::Object(typed)
}

/// Whether it is an object that would have mapped a member, had any document given it one.
fn is_always_empty(mappings: &[&Mapping], name: &str) -> bool {
    let prefix = format!("{name}.");
    let mut definitions = mappings.iter().flat_map(|mapping| mapping.definitions());
    !definitions.any(|field| {
        (field.name == name || field.name.starts_with(&prefix))
            && (!field.is_object() || field.hides_members())
    })
}

fn type_of_field(field: &Definition) -> ValueType {
    const ISO_OR_MILLIS: [&str; 3] =
        ["epoch_millis", "strict_date_optional_time", "strict_date_optional_time||epoch_millis"];
    match (field.type_name(), field.parameters["format"].as_str()) {
        ("date", Some("epoch_second")) => ValueType::Long,
        ("date", Some(format)) if !ISO_OR_MILLIS.contains(&format) => ValueType::String,
        (name, _) => FieldType::named(name).copied_as,
    }
}

fn is_in_source(field: &&Definition) -> bool {
    !matches!(field.type_name(), "_id" | "_index" | "alias") && field.parameters["runtime"] != true
}
