//! The type that the mappings give to what a copy reads, for a schema's new field.

use std::collections::BTreeSet;

use super::mapping::{Definition, Mapping};
use crate::record::{DateFormat, ValueType};

/// `name` is dotted, and empty for the whole document. Indices that disagree give no type.
pub fn value_type(mappings: &[&Mapping], name: &str) -> ValueType {
    let fields: Vec<&Definition> = mappings
        .iter()
        .filter_map(|mapping| mapping.get(name))
        .filter(|field| !field.is_object())
        .collect();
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
    let fields = mappings
        .iter()
        .flat_map(|mapping| mapping.definitions())
        .filter(|field| field.is_in_source());
    let members: BTreeSet<_> =
        fields.filter_map(|field| field.name.strip_prefix(&prefix)?.split('.').next()).collect();
    if members.is_empty() {
        let is_opaque =
            mappings.iter().filter_map(|mapping| mapping.get(name)).any(Definition::hides_members);
        return if is_opaque { ValueType::Json } else { ValueType::Unknown };
    }
    let member = |member: &str| {
        let name = format!("{prefix}{member}");
        let is_nested = mappings
            .iter()
            .filter_map(|mapping| mapping.get(&name))
            .any(|field| field.type_name() == "nested");
        let single = value_type(mappings, &name);
        (member.to_owned(), if is_nested { ValueType::array_of(single) } else { single })
    };
    let with_values = members
        .into_iter()
        .filter(|member| !is_always_empty(mappings, &format!("{prefix}{member}")));
    ValueType::Object(with_values.map(member).collect())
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
    match (field.type_name(), field.parameters["format"].as_str()) {
        ("long" | "integer" | "short" | "byte", _) | ("date", Some("epoch_second")) => {
            ValueType::Long
        }
        ("unsigned_long", _) => ValueType::Decimal { precision: 20, scale: 0 },
        ("double" | "float" | "half_float" | "scaled_float" | "rank_feature", _) => {
            ValueType::Double
        }
        ("boolean", _) => ValueType::Boolean,
        (
            "date",
            None
            | Some(
                "epoch_millis"
                | "strict_date_optional_time"
                | "strict_date_optional_time||epoch_millis",
            ),
        ) => ValueType::Timestamp,
        ("dense_vector" | "knn_vector", _) => ValueType::array_of(ValueType::Double),
        (
            "keyword" | "constant_keyword" | "wildcard" | "text" | "match_only_text"
            | "search_as_you_type" | "ip" | "version" | "binary" | "date" | "date_nanos",
            _,
        ) => ValueType::String,
        // Shapes, ranges and flattened objects have several spellings.
        _ => ValueType::Json,
    }
}

impl Definition {
    fn is_object(&self) -> bool {
        matches!(self.type_name(), "object" | "nested")
    }

    fn is_in_source(&self) -> bool {
        !matches!(self.type_name(), "_id" | "_index" | "alias")
            && self.parameters["runtime"] != true
    }
}
