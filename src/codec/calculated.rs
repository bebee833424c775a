//! The type of a new field that holds the result of arithmetic.

use super::scalar::{Meaning, Scalar, Wire};
use super::schema::{Schema, TypeId};
use super::select::select;
use crate::record::path::Move;
use crate::record::{Formula, PRECISION, QUOTIENT_PLACES, ValueType};

#[derive(Clone, Copy, PartialEq)]
enum NumberType {
    Long,
    Decimal { scale: u32 },
    Double,
}

/// The types that a path may find in the record, with `None` for each that is no scalar.
type ScalarsAt<'f> = &'f dyn Fn(&[Move]) -> Vec<Option<Scalar>>;

pub fn result_type(formula: &Formula, schema: &Schema, root: TypeId) -> ValueType {
    result_type_by(formula, &|moves| {
        let places = select(schema, root, moves).into_iter();
        let branches = places.flat_map(|place| schema.branches(place.ty));
        branches.filter(|ty| !schema.is_null(*ty)).map(|ty| schema.scalars(ty).pop()).collect()
    })
}

/// `Unknown` if an operand is text, or a decimal whose scale differs from record to record.
pub fn result_type_by(formula: &Formula, scalars_at: ScalarsAt<'_>) -> ValueType {
    match number(formula, scalars_at) {
        Some(NumberType::Long) => ValueType::Long,
        Some(NumberType::Double) => ValueType::Double,
        Some(NumberType::Decimal { scale }) if scale <= PRECISION => {
            ValueType::Decimal { precision: PRECISION, scale }
        }
        _ => ValueType::Unknown,
    }
}

fn number(formula: &Formula, scalars_at: ScalarsAt<'_>) -> Option<NumberType> {
    let of_both = |operands: &[Formula; 2], scale_of_result: fn(u32, u32) -> u32| {
        let [left, right] = operands.each_ref().map(|operand| number(operand, scalars_at));
        Some(left?.with(right?, scale_of_result))
    };
    match formula {
        Formula::Operand(value) => operand(value, scalars_at),
        Formula::Sum(operands) => of_both(operands, u32::max),
        Formula::Product(operands) => of_both(operands, u32::saturating_add),
        Formula::Quotient(operands) => of_both(operands, |_, _| QUOTIENT_PLACES),
        Formula::Rounded { places: 0 } => Some(NumberType::Long),
        Formula::Rounded { places } => Some(NumberType::Decimal { scale: *places }),
    }
}

fn operand(value: &ValueType, scalars_at: ScalarsAt<'_>) -> Option<NumberType> {
    match value {
        ValueType::Long | ValueType::Timestamp => Some(NumberType::Long),
        ValueType::Double => Some(NumberType::Double),
        ValueType::Decimal { scale, .. } => Some(NumberType::Decimal { scale: *scale }),
        ValueType::Calculated(formula) => number(formula, scalars_at),
        ValueType::FirstOf(choices) => {
            widest(choices.iter().map(|choice| operand(choice, scalars_at)))
        }
        ValueType::Like(moves) => {
            widest(scalars_at(moves).into_iter().map(|one| stored_number(one?)))
        }
        _ => None,
    }
}

/// One that holds them all. With none, the arithmetic has no result in this version of the schema.
fn widest(mut numbers: impl Iterator<Item = Option<NumberType>>) -> Option<NumberType> {
    numbers.try_fold(NumberType::Long, |widest, number| Some(widest.with(number?, u32::max)))
}

fn stored_number(Scalar { wire, meaning }: Scalar) -> Option<NumberType> {
    match (meaning, wire) {
        (Meaning::Decimal { scale, .. }, _) => Some(NumberType::Decimal { scale }),
        (Meaning::Plain, Wire::Float | Wire::Double | Wire::JsonNumber) => Some(NumberType::Double),
        (Meaning::Plain, _) if wire.is_integer() || wire == Wire::JsonInteger => {
            Some(NumberType::Long)
        }
        _ => None,
    }
}

impl NumberType {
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
