//! The fields of a record that its view leaves out, because the job does not touch them.

use super::protobuf::wire_type_of;
use super::scalar::Wire;
use super::schema::{Field, RecordType, Schema, Type};

/// Bounds the list that is kept by Protobuf number.
const MAX_LISTED_NUMBER: usize = 2047;

pub struct Hidden {
    pub by_position: Vec<bool>,
    /// Empty but for Protobuf.
    scalars_by_number: Vec<Option<HiddenScalar>>,
}

/// A Protobuf field that holds one scalar or enum, as far as checking it goes.
#[derive(Clone, Copy)]
pub struct HiddenScalar {
    pub wire_type: u8,
    pub is_text: bool,
}

pub static NONE_HIDDEN: Hidden = Hidden { by_position: Vec::new(), scalars_by_number: Vec::new() };

impl Hidden {
    pub fn new(schema: &Schema, record: &RecordType, is_hidden: impl Fn(&Field) -> bool) -> Self {
        let mut scalars_by_number = Vec::new();
        for field in record.fields().iter().filter(|field| is_hidden(field)) {
            let is_text = match schema[field.ty] {
                Type::Scalar(scalar) if !scalar.wire.has_parts() => scalar.wire == Wire::Text,
                Type::Enum(_) => false,
                _ => continue,
            };
            if let number @ 1..=MAX_LISTED_NUMBER = field.number as usize {
                scalars_by_number.resize(scalars_by_number.len().max(number + 1), None);
                let wire_type = wire_type_of(&schema[field.ty]);
                scalars_by_number[number] = Some(HiddenScalar { wire_type, is_text });
            }
        }
        Self { by_position: record.fields().iter().map(is_hidden).collect(), scalars_by_number }
    }

    #[inline]
    pub fn has(&self, position: usize) -> bool {
        self.by_position.get(position) == Some(&true)
    }

    pub fn has_scalars(&self) -> bool {
        !self.scalars_by_number.is_empty()
    }

    #[inline]
    pub fn scalar(&self, number: u32) -> Option<HiddenScalar> {
        *self.scalars_by_number.get(number as usize)?
    }
}
