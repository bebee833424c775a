//! Converts a value in a JSON record to its target's `type`, without loss or not at all.

use super::connect::respell;
use super::edits::Edits;
use super::{Target, dates};
use crate::codec::flaw::Flaw;
use crate::codec::scalar::{Meaning, NANOS, Scalar, Wire};
use crate::record::ValueType;
use crate::record::json::{Json, Shape};

/// For a value that is about to be written, which under `append` may be a single element.
pub fn convert_one(value: &Json<'_>, target: &Target, edits: &mut Edits<'_>) -> Result<(), Flaw> {
    match &target.write.value_type {
        ValueType::Array(element) if target.write.appends && value.shape() != Shape::Array => {
            convert(value, element, target, edits)
        }
        _ => convert_target(value, target, edits),
    }
}

/// For what stands at the target in the end. Under `append`, a plain `type` is that of the elements.
pub fn convert_target(
    value: &Json<'_>,
    target: &Target,
    edits: &mut Edits<'_>,
) -> Result<(), Flaw> {
    let ty = &target.write.value_type;
    if target.write.appends && value.shape() == Shape::Array && !matches!(ty, ValueType::Array(_)) {
        return edits.for_each_written_child(value, |_, element, edits| {
            convert(element, ty, target, edits)
        });
    }
    convert(value, ty, target, edits)
}

fn convert(
    value: &Json<'_>,
    ty: &ValueType,
    target: &Target,
    edits: &mut Edits<'_>,
) -> Result<(), Flaw> {
    let scalar = match (ty, value.shape()) {
        (_, Shape::Null) => return Ok(()),
        (ValueType::Array(ty), Shape::Array) => {
            return edits.for_each_written_child(value, |_, element, edits| {
                convert(element, ty, target, edits)
            });
        }
        (ValueType::Array(ty), _) => {
            return edits.wrap_in_array(value, |edits| convert(value, ty, target, edits));
        }
        (ValueType::String, _) => Scalar::plain(Wire::Text),
        (ValueType::Long, _) => Scalar::plain(Wire::Int64),
        (ValueType::Double, _) => Scalar::plain(Wire::Double),
        (ValueType::Boolean, _) => Scalar::plain(Wire::Boolean),
        (ValueType::Timestamp, _) => Scalar { wire: Wire::Text, meaning: Meaning::Instant(NANOS) },
        (&ValueType::Decimal { precision, scale }, _) => {
            Scalar { wire: Wire::Bytes, meaning: Meaning::Decimal { precision, scale } }
        }
        _ => return Ok(()),
    };
    let source = match edits.origins.and_then(|origins| origins.connect) {
        Some(schema) => schema.source_of(value, edits)?.and_then(|field| field.scalar()),
        None => None,
    };
    let respelt = match (ty, target.write.dates.first()) {
        (ValueType::Timestamp, Some(date)) => dates::respell(value, &date.format)?,
        _ => source.map_or(Ok(None), |source| respell(value, source, scalar))?,
    };
    let raw = match (&respelt, ty, value.shape()) {
        (Some(text), ..) => scalar.convert(&Json::trusted(text))?,
        (None, ValueType::String, Shape::String) => return Ok(()),
        (None, ValueType::Double, Shape::Number) => {
            return check_float(value, Wire::Double, target.is_calculated);
        }
        (None, ..) => scalar.convert(value)?,
    };
    let mut text = String::new();
    scalar.show(&raw, &mut text);
    edits.replace(value, text)
}

/// The number keeps its spelling. Its reader may round a calculated one, as it would its own.
pub fn check_float(number: &Json<'_>, wire: Wire, is_calculated: bool) -> Result<(), Flaw> {
    if is_calculated && super::rounding::nearest(number.original_text(), wire).is_some() {
        return Ok(());
    }
    Scalar::plain(wire).convert(number).map(drop)
}
