//! How the values of a view were stored. JSON does not show a union's branch, a message's unknown
//! fields or a NaN's bits, so a value that the job moves is looked up here.

use std::ops::Range;

use super::conversion::Decoder;
use super::effort::Effort;
use super::flaw::Flaw;
use super::scalar::{Meaning, Scalar, Wire};
use super::schema::{Schema, Type, TypeId};
use crate::record::Copies;

/// A record as it was before the job.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub decoder: &'a Decoder,
    pub bytes: &'a [u8],
    pub view: &'a str,
    /// What the job has copied from the view.
    pub copies: &'a Copies,
}

#[derive(Default)]
pub struct StoredValues {
    values: Vec<StoredValue>,
    bytes: Vec<u8>,
}

struct StoredValue {
    /// Where it starts in the view.
    offset: usize,
    ty: TypeId,
    bytes: Range<usize>,
}

pub struct Stored<'a> {
    /// In the input's schema, and never a union.
    pub ty: TypeId,
    /// Those of a scalar that JSON may not show in full, or a message's unknown fields.
    pub bytes: &'a [u8],
}

impl StoredValues {
    /// To be called in the order of the view.
    pub fn push(&mut self, offset: usize, ty: TypeId, effort: &mut Effort) -> Result<(), Flaw> {
        // Twice, since the list grows by doubling.
        effort.occupy(2 * size_of::<StoredValue>())?;
        self.values.push(StoredValue { offset, ty, bytes: self.bytes.len()..self.bytes.len() });
        Ok(())
    }

    /// Adds to the bytes of the last value.
    pub fn keep(&mut self, bytes: &[u8]) {
        if let Some(last) = self.values.last_mut() {
            self.bytes.extend(bytes);
            last.bytes.end = self.bytes.len();
        }
    }

    pub fn at(&self, offset: usize) -> Option<Stored<'_>> {
        let value =
            &self.values[self.values.binary_search_by_key(&offset, |value| value.offset).ok()?];
        Some(Stored { ty: value.ty, bytes: &self.bytes[value.bytes.clone()] })
    }
}

/// Whether every stored value of it becomes JSON that converts back to the same.
pub fn survives_json(scalar: Scalar) -> bool {
    scalar.meaning == Meaning::Plain
        && (scalar.wire.is_integer()
            || matches!(scalar.wire, Wire::Boolean | Wire::Text | Wire::Bytes | Wire::Fixed(_)))
}

/// The position of the branch that is most like a type of the input's schema.
pub fn matching_branch(
    (input, stored): (&Schema, TypeId),
    output: &Schema,
    branches: &[TypeId],
) -> Option<usize> {
    let short_name = |name: &'_ str| name.rsplit('.').next().unwrap_or_default().to_owned();
    let is_same = |branch: &TypeId| match (&input[stored], &output[*branch]) {
        (Type::Record(left), Type::Record(right)) => left.name == right.name,
        (Type::Enum(left), Type::Enum(right)) => left.numbers == right.numbers,
        (Type::Scalar(left), Type::Scalar(right)) => left == right,
        (Type::Array(_), Type::Array(_)) | (Type::Map { .. }, Type::Map { .. }) => true,
        _ => false,
    };
    let is_similar = |branch: &TypeId| match (&input[stored], &output[*branch]) {
        (Type::Record(left), Type::Record(right)) => {
            short_name(&left.name) == short_name(&right.name)
        }
        (Type::Enum(_), Type::Enum(_)) => true,
        (Type::Scalar(left), Type::Scalar(right)) => left.wire == right.wire,
        _ => false,
    };
    branches.iter().position(is_same).or_else(|| branches.iter().position(is_similar))
}
