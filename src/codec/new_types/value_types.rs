//! How the setting `type` stands to each format's types.

use crate::codec::document::Format;
use crate::codec::scalar::{MILLIS, Meaning, NANOS, Scalar, Wire};
use crate::codec::schema::{Schema, Type, TypeId};
use crate::record::ValueType;

pub fn scalar_for(format: Format, value: &ValueType) -> Option<Scalar> {
    let pick = |avro, protobuf, json_schema| match format {
        Format::Avro => avro,
        Format::Protobuf => protobuf,
        Format::JsonSchema => json_schema,
    };
    Some(match *value {
        ValueType::String => Scalar::plain(Wire::Text),
        ValueType::Bytes => Scalar::plain(pick(Wire::Bytes, Wire::Bytes, Wire::Text)),
        ValueType::Json => Scalar { wire: Wire::Text, meaning: Meaning::Json },
        ValueType::Boolean => Scalar::plain(Wire::Boolean),
        ValueType::Long => Scalar::plain(pick(Wire::Sint64, Wire::Int64, Wire::JsonInteger)),
        ValueType::Double => Scalar::plain(pick(Wire::Double, Wire::Double, Wire::JsonNumber)),
        ValueType::Timestamp => Scalar {
            wire: pick(Wire::Sint64, Wire::SecondsAndNanos, Wire::Text),
            meaning: Meaning::Instant(if format == Format::Avro { MILLIS } else { NANOS }),
        },
        ValueType::Decimal { precision, scale } => Scalar {
            wire: pick(Wire::Bytes, Wire::ScaleAndDigits, Wire::JsonNumber),
            meaning: Meaning::Decimal { precision, scale },
        },
        _ => return None,
    })
}

/// The `type` that gives a field of this type, if there is one.
pub fn value_type_of(schema: &Schema, ty: TypeId) -> Option<ValueType> {
    let ty = if let Type::Wrapper(inner) = schema[ty] { inner } else { ty };
    let (Type::Scalar(scalar), arrays) = schema.within_arrays(ty)? else { return None };
    let single = match (scalar.meaning, scalar.wire) {
        (Meaning::Instant(_), _) => ValueType::Timestamp,
        (Meaning::Decimal { precision, scale }, _) => ValueType::Decimal { precision, scale },
        (Meaning::Plain, Wire::Text) => ValueType::String,
        (Meaning::Plain, Wire::Boolean) => ValueType::Boolean,
        (Meaning::Plain, Wire::Sint64 | Wire::Int64 | Wire::JsonInteger) => ValueType::Long,
        (Meaning::Plain, Wire::Double | Wire::JsonNumber) => ValueType::Double,
        _ => return None,
    };
    Some((0..arrays).fold(single, |inner, _| ValueType::array_of(inner)))
}

/// Whether it is more than a registered type can tell.
pub fn follows_input(value: &ValueType) -> bool {
    match value {
        ValueType::Array(element) => follows_input(element),
        other => matches!(other, ValueType::Like(_) | ValueType::Object(_) | ValueType::Json),
    }
}

/// Whether a field of the type `kept` is fit for the values of a source of this type.
pub fn holds(kept: &ValueType, source: &ValueType) -> bool {
    use ValueType::{Array, Decimal, Double, Long, String, Timestamp, Unknown};
    match (kept, source) {
        (_, Unknown) => true,
        (Array(kept), Array(source)) => holds(kept, source),
        // A mapping does not say whether a field holds an array.
        (Array(kept), single) => holds(kept, single),
        (_, Array(_)) => false,
        (String, _)
        | (Double | Decimal { .. }, Long | Double | Decimal { .. })
        | (Long, Decimal { scale: 0, .. })
        | (Timestamp, Long) => true,
        _ => kept == source,
    }
}

/// As the setting `type` spells it.
pub fn type_name(value: &ValueType) -> String {
    match value {
        ValueType::Array(element) => format!("array<{}>", type_name(element)),
        ValueType::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        ValueType::String => "string".into(),
        ValueType::Bytes => "bytes".into(),
        ValueType::Long => "long".into(),
        ValueType::Double => "double".into(),
        ValueType::Boolean => "boolean".into(),
        ValueType::Timestamp => "timestamp".into(),
        _ => "json".into(),
    }
}

/// The type to write, where a JSON Schema's subject has a property of the type `registered`.
/// `None` if the two differ in more than what a registered schema cannot tell, or cannot gain.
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
