//! Answers what paths ask about a decoded record's schema.

use super::conversion::Decoder;
use super::document::Format;
use super::scalar::{Meaning, Scalar, Wire};
use super::schema::{Schema, Type, TypeId};
use super::select::select;
use crate::record::path::Move;
use crate::record::{InputSchema, Kind, Rejection};

impl InputSchema for Decoder {
    fn has_bytes_at(&self, path: &[Move]) -> Result<bool, Rejection> {
        let (schema, root) = self.schema();
        let (mut has_bytes, mut has_text) = (false, false);
        for place in select(schema, root, path) {
            for Scalar { wire, meaning } in scalars(schema, place.ty) {
                has_bytes |=
                    meaning == Meaning::Plain && matches!(wire, Wire::Bytes | Wire::Fixed(_));
                has_text |= wire == Wire::Text;
            }
        }
        if has_bytes && has_text {
            return Err(Kind::BadKey.because(
                "the field is a union of bytes and a string, which paths cannot tell apart; decode its bytes with base64Decode",
            ));
        }
        Ok(has_bytes)
    }

    fn omits_nulls(&self) -> bool {
        self.format() == Format::Protobuf
    }
}

/// Those that a value of this type may be, in a union or a wrapper too.
pub fn scalars(schema: &Schema, ty: TypeId) -> Vec<Scalar> {
    let mut found = Vec::new();
    for branch in schema.branches(ty) {
        match schema[branch] {
            Type::Scalar(scalar) => found.push(scalar),
            Type::Wrapper(inner) => found.extend(scalars(schema, inner)),
            _ => {}
        }
    }
    found
}
