//! The option `confluent.field_meta`, in which Kafka Connect says what a field's type stands for.

use prost_reflect::{FieldDescriptor, MapKey};

use crate::codec::connect;
use crate::codec::scalar::{Meaning, Wire};

pub const FIELD_META: &str = "confluent.field_meta";

pub fn has_meta(field: &FieldDescriptor) -> bool {
    field.options().extensions().any(|(option, _)| option.full_name() == FIELD_META)
}

/// `None` if the option says nothing about values that are stored in this way.
pub fn meaning(field: &FieldDescriptor, wire: Wire) -> Option<Meaning> {
    match wire {
        Wire::ScaleAndDigits => connect::decimal_meaning(
            parameter(field, "precision").as_deref(),
            parameter(field, "scale").as_deref(),
        ),
        Wire::Int32 | Wire::Int64 => connect::time_meaning(&parameter(field, "connect.name")?),
        _ => None,
    }
}

/// Connect takes a decimal's scale from this alone, and otherwise assumes 0.
pub fn decimal_option(precision: u32, scale: u32) -> String {
    format!(
        r#"({FIELD_META}) = {{ params: [{{ key: "precision", value: "{precision}" }}, {{ key: "scale", value: "{scale}" }}] }}"#
    )
}

fn parameter(field: &FieldDescriptor, name: &str) -> Option<String> {
    let options = field.options();
    let (_, meta) = options.extensions().find(|(option, _)| option.full_name() == FIELD_META)?;
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    Some(parameters.as_map()?.get(&MapKey::String(name.into()))?.as_str()?.to_owned())
}
