//! The type of a new field that holds the result of arithmetic.

use super::scalar::{Meaning, Scalar, Wire};
use super::schema::{Schema, Type, TypeId};
use super::select::select;
use crate::record::{Formula, PRECISION, QUOTIENT_PLACES, ValueType};

#[derive(Clone, Copy, PartialEq)]
enum Number {
    Long,
    Decimal { scale: u32 },
    Double,
}

/// `Unknown` if an operand is text, or a decimal whose scale differs from record to record.
pub fn result_type(formula: &Formula, schema: &Schema, root: TypeId) -> ValueType {
    match number(formula, schema, root) {
        Some(Number::Long) => ValueType::Long,
        Some(Number::Double) => ValueType::Double,
        Some(Number::Decimal { scale }) if scale <= PRECISION => {
            ValueType::Decimal { precision: PRECISION, scale }
        }
        _ => ValueType::Unknown,
    }
}

fn number(formula: &Formula, schema: &Schema, root: TypeId) -> Option<Number> {
    let of_both = |operands: &[Formula; 2], scale_of_result: fn(u32, u32) -> u32| {
        let [left, right] = operands.each_ref().map(|operand| number(operand, schema, root));
        Some(left?.with(right?, scale_of_result))
    };
    match formula {
        Formula::Operand(value) => operand(value, schema, root),
        Formula::Sum(operands) => of_both(operands, u32::max),
        Formula::Product(operands) => of_both(operands, u32::saturating_add),
        Formula::Quotient(operands) => of_both(operands, |_, _| QUOTIENT_PLACES),
        Formula::Rounded { places: 0 } => Some(Number::Long),
        Formula::Rounded { places } => Some(Number::Decimal { scale: *places }),
    }
}

fn operand(value: &ValueType, schema: &Schema, root: TypeId) -> Option<Number> {
    match value {
        ValueType::Long | ValueType::Timestamp => Some(Number::Long),
        ValueType::Double => Some(Number::Double),
        ValueType::Decimal { scale, .. } => Some(Number::Decimal { scale: *scale }),
        ValueType::Calculated(formula) => number(formula, schema, root),
        ValueType::FirstOf(choices) => {
            widest(choices.iter().map(|choice| operand(choice, schema, root)))
        }
        ValueType::Like(moves) => {
            let places = select(schema, root, moves).into_iter();
            let branches = places.flat_map(|place| schema.branches(place.ty));
            widest(branches.filter(|ty| !schema.is_null(*ty)).map(|ty| stored_number(schema, ty)))
        }
        _ => None,
    }
}

/// One that holds them all. With none, the arithmetic has no result in this version of the schema.
fn widest(mut numbers: impl Iterator<Item = Option<Number>>) -> Option<Number> {
    numbers.try_fold(Number::Long, |widest, number| Some(widest.with(number?, u32::max)))
}

fn stored_number(schema: &Schema, ty: TypeId) -> Option<Number> {
    let Scalar { wire, meaning } = match schema[ty] {
        Type::Scalar(scalar) => scalar,
        Type::Wrapper(inner) => return stored_number(schema, inner),
        _ => return None,
    };
    match (meaning, wire) {
        (Meaning::Decimal { scale, .. }, _) => Some(Number::Decimal { scale }),
        (Meaning::Plain, Wire::Float | Wire::Double | Wire::JsonNumber) => Some(Number::Double),
        (Meaning::Plain, _) if wire.is_integer() || wire == Wire::JsonInteger => Some(Number::Long),
        _ => None,
    }
}

impl Number {
    fn with(self, other: Self, scale_of_result: fn(u32, u32) -> u32) -> Self {
        match (self, other) {
            (Self::Long, Self::Long) => Self::Long,
            (Self::Double, _) | (_, Self::Double) => Self::Double,
            _ => Self::Decimal { scale: scale_of_result(self.scale(), other.scale()) },
        }
    }

    fn scale(self) -> u32 {
        if let Self::Decimal { scale } = self { scale } else { 0 }
    }
}
