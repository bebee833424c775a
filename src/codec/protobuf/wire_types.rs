//! The three bits of a tag that say how its value is stored.

use crate::codec::scalar::Wire;
use crate::codec::schema::Type;

pub const VARINT: u8 = 0;
pub const EIGHT_BYTES: u8 = 1;
pub const SIZED: u8 = 2;
pub const GROUP_START: u8 = 3;
pub const GROUP_END: u8 = 4;
pub const FOUR_BYTES: u8 = 5;

#[inline]
pub fn wire_type_of(definition: &Type) -> u8 {
    let Type::Scalar(scalar) = definition else {
        return if matches!(definition, Type::Enum(_)) { VARINT } else { SIZED };
    };
    match scalar.wire {
        Wire::Boolean
        | Wire::Int32
        | Wire::Int64
        | Wire::Uint32
        | Wire::Uint64
        | Wire::Sint32
        | Wire::Sint64 => VARINT,
        Wire::Fixed32 | Wire::Sfixed32 | Wire::Float => FOUR_BYTES,
        Wire::Fixed64 | Wire::Sfixed64 | Wire::Double => EIGHT_BYTES,
        _ => SIZED,
    }
}
