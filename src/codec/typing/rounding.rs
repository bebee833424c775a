//! Rounds a result of arithmetic for a float or double field. A third has 18 places, and fits neither.

use super::edits::Edits;
use crate::codec::flaw::Flaw;
use crate::codec::input_schema::scalars;
use crate::codec::scalar::Wire;
use crate::codec::schema::{Schema, Type, TypeId};
use crate::record::json::{Json, Shape};

/// Rounds the numbers in `value` that fit none of the `types` as they are.
pub fn round(
    value: &Json<'_>,
    schema: &Schema,
    types: &[TypeId],
    edits: &mut Edits<'_>,
) -> Result<(), Flaw> {
    if value.shape() != Shape::Number {
        return edits.for_each_written_child(value, |name, child, edits| {
            round(child, schema, &child_types(schema, types, name), edits)
        });
    }
    let scalars: Vec<_> = types.iter().flat_map(|ty| scalars(schema, *ty)).collect();
    if scalars.iter().any(|scalar| scalar.convert(value).is_ok()) {
        return Ok(());
    }
    let widest = [Wire::Double, Wire::Float]
        .into_iter()
        .find(|wire| scalars.iter().any(|s| s.wire == *wire));
    match widest.and_then(|wire| nearest(value.original_text(), wire)) {
        Some(text) => edits.replace(value, text),
        None => Ok(()),
    }
}

/// `None` for a number out of range, and for a whole one, which may be an id or a count.
pub fn nearest(number: &str, wire: Wire) -> Option<String> {
    if !number.contains(['.', 'e', 'E']) {
        return None;
    }
    if wire == Wire::Float {
        number
            .parse()
            .ok()
            .filter(|float: &f32| float.is_finite())
            .map(|float| format!("{float:?}"))
    } else {
        number
            .parse()
            .ok()
            .filter(|float: &f64| float.is_finite())
            .map(|float| format!("{float:?}"))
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
