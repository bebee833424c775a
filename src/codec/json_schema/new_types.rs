//! What is special about a JSON Schema's new fields: an open object may do without them.

use super::schema::below;
use crate::codec::scalar::Wire;
use crate::codec::schema::{Schema, Type, TypeId};
use crate::record::ValueType;

/// Whether the new members of an open object get a property. Kafka Connect and ksqlDB drop those
/// that have none, but a registry takes such a property only in a subject's first version.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenObjects {
    Declare,
    /// Declares only those that the output's subject has already.
    Leave,
}

/// A member that the job writes, and for which the derived schema has no property.
pub struct Undeclared {
    pub config_key: String,
    pub name: String,
}

/// Whether values of this kind can be written under the type. True where the kind is not known.
pub fn takes(schema: &Schema, ty: TypeId, value: &ValueType) -> bool {
    schema.branches(ty).into_iter().any(|branch| match (&schema[branch], value) {
        (Type::Any, _) | (Type::Record(_), ValueType::Object(_)) => true,
        (Type::Array(element), ValueType::Array(inner)) => takes(schema, *element, inner),
        (_, ValueType::Object(_) | ValueType::Array(_)) => false,
        (Type::Scalar(scalar), _) if scalar.wire == Wire::Text => true,
        (Type::Scalar(scalar), ValueType::Boolean) => scalar.wire == Wire::Boolean,
        (Type::Scalar(scalar), ValueType::Long) => scalar.wire != Wire::Boolean,
        (Type::Scalar(scalar), ValueType::Double | ValueType::Decimal { .. }) => {
            scalar.wire == Wire::JsonNumber
        }
        (_, ValueType::Like(_) | ValueType::Json | ValueType::Unknown) => true,
        _ => false,
    })
}

/// If a registered property takes any value, the number of arrays around that. To give it a type
/// would be an incompatible change.
pub fn arrays_around_any(registered: &Schema, mut ty: TypeId) -> Option<usize> {
    const MOST_ARRAYS: usize = 8;
    for arrays in 0..MOST_ARRAYS {
        match registered[registered.only_branch(ty)?] {
            Type::Any => return Some(arrays),
            Type::Array(element) => ty = element,
            _ => return None,
        }
    }
    None
}

/// The type to write, where the subject has a property of the type `registered`. `None` if the two
/// differ in more than what a registered schema cannot tell, or cannot gain.
pub fn reconciled(registered: &ValueType, wanted: &ValueType) -> Option<ValueType> {
    match (registered, wanted) {
        (ValueType::Array(registered), ValueType::Array(wanted)) => {
            reconciled(registered, wanted).map(ValueType::array_of)
        }
        (ValueType::String, ValueType::Timestamp) => Some(ValueType::Timestamp),
        // A registry takes Connect's mark of a decimal for another type.
        (ValueType::Double, ValueType::Decimal { .. }) => Some(ValueType::Double),
        _ => None,
    }
}

/// The name that a property's object has when the derived schema is read back from a registry.
pub fn property_name(parent: &str, name: &str) -> String {
    below(parent, &["properties", name])
}
