//! How the values of a view were stored. JSON does not show a union's branch, a message's unknown
//! fields or a NaN's bits, so a value that the job moves is looked up here.

use std::ops::Range;

use super::error::Result;
use super::scalar::{Meaning, Scalar, Wire};
use super::schema::TypeId;
use super::work_limit::WorkLimit;

#[derive(Default)]
pub struct StoredValues {
    values: Vec<Slot>,
    bytes: Vec<u8>,
}

struct Slot {
    /// Where it starts in the view.
    offset: usize,
    ty: TypeId,
    bytes: Range<usize>,
}

pub struct StoredValue<'a> {
    /// In the input's schema, and never a union.
    pub ty: TypeId,
    /// Those of a scalar that JSON may not show in full, or a message's unknown fields.
    pub bytes: &'a [u8],
}

impl StoredValues {
    /// To be called in the order of the view.
    pub fn push(&mut self, offset: usize, ty: TypeId, limit: &mut WorkLimit) -> Result<()> {
        // Twice, since the list grows by doubling.
        limit.occupy(2 * size_of::<Slot>())?;
        self.values.push(Slot { offset, ty, bytes: self.bytes.len()..self.bytes.len() });
        Ok(())
    }

    /// Adds to the bytes of the last value.
    pub fn keep(&mut self, bytes: &[u8]) {
        if let Some(last) = self.values.last_mut() {
            self.bytes.extend(bytes);
            last.bytes.end = self.bytes.len();
        }
    }

    pub fn at(&self, offset: usize) -> Option<StoredValue<'_>> {
        let value =
            &self.values[self.values.binary_search_by_key(&offset, |value| value.offset).ok()?];
        Some(StoredValue { ty: value.ty, bytes: &self.bytes[value.bytes.clone()] })
    }
}

/// Whether every stored value of it becomes JSON that converts back to the same.
pub fn survives_json(scalar: Scalar) -> bool {
    scalar.meaning == Meaning::Plain
        && (scalar.wire.is_integer()
            || matches!(scalar.wire, Wire::Boolean | Wire::Text | Wire::Bytes | Wire::Fixed(_)))
}
