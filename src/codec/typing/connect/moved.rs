//! A value that `set` moves within the payload keeps the meaning that its own field gave it.

use super::schema::ConnectType;
use super::view::is_decimal;
use super::{ConnectSchema, member};
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{Meaning, Scalar, Wire};
use crate::codec::typing::edits::Edits;
use crate::record::json::{Json, Shape};

impl ConnectSchema {
    /// The input's field that the value was moved from, if it was.
    pub(in crate::codec::typing) fn source_of(
        &self,
        value: &Json<'_>,
        edits: &mut Edits<'_>,
    ) -> Result<Option<&ConnectType>> {
        let Some(origins) = edits.origins else { return Ok(None) };
        let input = origins.input;
        let Some(offset) = origins.copies.offset_in(input.original_text(), value) else {
            return Ok(None);
        };
        let Some((_, mut node)) = member(input, "payload") else { return Ok(None) };
        let start = |node: &Json<'_>| node.original_text().as_ptr().addr();
        let address = start(input) + offset;
        let mut schema = &self.input;
        let mut is_pair = false;
        if !(start(node)..start(node) + node.original_text().len()).contains(&address) {
            return Ok(None);
        }
        while start(node) != address {
            edits.open(node)?;
            let before = node.children().partition_point(|child| start(&child.value) <= address);
            let Some(child) = node.children()[..before].last() else { return Ok(None) };
            // A map whose keys are not text is spelt as an array of pairs.
            let has_pairs = !is_pair && schema.type_name() == "map" && node.shape() == Shape::Array;
            let field = match schema.type_name() {
                _ if has_pairs => Some(schema),
                _ if is_pair && before == 1 => None,
                "struct" => schema.children.get(&*child.plain_name()),
                _ => schema.children.values().next(),
            };
            let Some(field) = field else { return Ok(None) };
            node = &child.value;
            schema = field;
            is_pair = has_pairs;
        }
        Ok(Some(schema).filter(|_| !is_pair))
    }
}

pub fn is_time(scalar: Scalar) -> bool {
    matches!(scalar.meaning, Meaning::Date | Meaning::TimeOfDay(_) | Meaning::Instant(_))
}

/// JSON that `target` reads as what the value meant in `source`. `None` if its own will do.
///
/// The value is spelt as paths see it: a decimal as a number, and a time as text.
pub fn respell(value: &Json<'_>, source: Scalar, target: Scalar) -> Result<Option<String>> {
    let bytes = Scalar::plain(Wire::Bytes);
    let problem = match value.shape() {
        Shape::String if is_time(source) && target.is_meant_for(Shape::Number) => {
            let mut count = String::new();
            Scalar::plain(source.wire).show(&source.convert(value)?, &mut count);
            return Ok(Some(count));
        }
        Shape::Number if is_time(source) && is_time(target) => {
            "the time is outside the calendar, and cannot be converted to another unit"
        }
        Shape::String if is_decimal(source) => "the moved Decimal is not Base64, or is too long",
        _ if source == bytes && is_decimal(target) => {
            "plain bytes have no scale, and do not fit a Decimal"
        }
        _ => return Ok(None),
    };
    Err(CodecError::mismatch(problem))
}
