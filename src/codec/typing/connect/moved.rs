//! A value that `set` moves within the payload keeps the meaning that its own field gave it.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::schema::ConnectType;
use super::{ConnectSchema, member};
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{Meaning, Raw, Scalar, Wire};
use crate::codec::typing::edits::Edits;
use crate::record::MAX_DIGITS;
use crate::record::json::{self, Json, Shape};

/// A byte holds over two digits, so no decimal that inlay accepts has more.
const MAX_DECIMAL_BYTES: usize = MAX_DIGITS as usize;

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
pub fn respell(value: &Json<'_>, source: Scalar, target: Scalar) -> Result<Option<String>> {
    let is_decimal = |scalar: Scalar| matches!(scalar.meaning, Meaning::Decimal { .. });
    let bytes = Scalar::plain(Wire::Bytes);
    let mut text = String::new();
    if is_time(source) && is_time(target) {
        source.show(&Scalar::plain(source.wire).convert(value)?, &mut text);
        if Shape::of(&text) != Shape::String {
            return Err(CodecError::mismatch(
                "the time lies outside the calendar, and cannot be converted to another unit",
            ));
        }
    } else if is_decimal(source) && target != bytes && value.shape() == Shape::String {
        let digits = json::unquote(value.original_text())
            .and_then(|text| BASE64_STANDARD.decode(&*text).ok())
            .filter(|digits| digits.len() <= MAX_DECIMAL_BYTES)
            .ok_or_else(|| {
                CodecError::mismatch("the moved Decimal is not Base64, or is too long")
            })?;
        source.show(&Raw::Bytes(digits.into()), &mut text);
    } else if source == bytes && is_decimal(target) {
        return Err(CodecError::mismatch("plain bytes have no scale, and do not fit a Decimal"));
    } else {
        return Ok(None);
    }
    Ok(Some(text))
}
