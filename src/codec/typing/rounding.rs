//! Rounds a result of arithmetic for a float or double field. A third has 18 places, and fits neither.

use super::edits::Edits;
use crate::codec::error::Result;
use crate::codec::scalar::{Scalar, Wire};
use crate::codec::schema::{Schema, Type, TypeId};
use crate::record::json::{Json, Shape};

/// Rounds the numbers in `value` that fit none of the `types` as they are.
pub fn round(
    value: &Json<'_>,
    schema: &Schema,
    types: &[TypeId],
    edits: &mut Edits<'_>,
) -> Result<()> {
    if value.shape() != Shape::Number {
        return edits.for_each_written_child(value, |name, child, edits| {
            round(child, schema, &child_types(schema, types, name), edits)
        });
    }
    let scalars: Vec<_> = types.iter().flat_map(|ty| schema.scalars(*ty)).collect();
    if scalars.iter().any(|scalar| scalar.convert(value).is_ok()) {
        return Ok(());
    }
    let has_wire = |wire: &Wire| scalars.iter().any(|scalar| scalar.wire == *wire);
    let widest = [Wire::Double, Wire::Float].into_iter().find(has_wire);
    match widest.and_then(|wire| nearest(value.original_text(), wire)) {
        Some(text) => edits.replace(value, text),
        None => Ok(()),
    }
}

/// The number keeps its spelling. Its reader may round a calculated one, as it would its own.
pub fn check_float(number: &Json<'_>, wire: Wire, is_calculated: bool) -> Result<()> {
    if is_calculated && nearest(number.original_text(), wire).is_some() {
        return Ok(());
    }
    Scalar::plain(wire).convert(number).map(drop)
}

/// `None` for a number out of range, and for a whole one, which may be an id or a count.
fn nearest(number: &str, wire: Wire) -> Option<String> {
    if !number.contains(['.', 'e', 'E']) {
        return None;
    }
    match wire {
        Wire::Float => {
            number.parse::<f32>().ok().filter(|n| n.is_finite()).map(|n| format!("{n:?}"))
        }
        _ => number.parse::<f64>().ok().filter(|n| n.is_finite()).map(|n| format!("{n:?}")),
    }
}

fn child_types(schema: &Schema, types: &[TypeId], name: &str) -> Vec<TypeId> {
    let child_type = |branch: TypeId| match &schema[branch] {
        Type::Array(child) | Type::Map { value: child, .. } => Some(*child),
        Type::Record(record) => record.field(name).map(|field| field.ty),
        _ => None,
    };
    types.iter().flat_map(|ty| schema.branches(*ty)).filter_map(child_type).collect()
}
