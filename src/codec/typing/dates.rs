//! Spells the numbers of a `date` field in ISO 8601 where they are written as a time.

use super::OutputEncoding;
use super::edits::Edits;
use crate::codec::changes::Write;
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{date_of_number, is_numeric};
use crate::codec::select::leads_to_time;
use crate::record::json::{self, Json, Shape};
use crate::record::{CopiedDate, DateFormat};

/// The dates of the job's write at this position for which the destination's schema has a time.
pub fn to_convert<'w>(
    position: usize,
    write: &'w Write,
    destination: OutputEncoding<'_>,
) -> Vec<&'w CopiedDate> {
    // In JSON, the conversion to a `type` reads them.
    if destination.binary_encoder().is_none()
        && write.is_declared
        && write.value_type.has_timestamp()
    {
        return Vec::new();
    }
    let becomes_time = |date: &&CopiedDate| match (destination.encoder, destination.connect) {
        (Some(encoder), _) => {
            let types = encoder.target_types(position);
            types.iter().any(|ty| leads_to_time(encoder.schema(), *ty, &date.moves))
        }
        (None, Some(schema)) => schema.leads_to_time(&[&write.to[..], &date.moves[..]].concat()),
        (None, None) => false,
    };
    write.dates.iter().filter(becomes_time).collect()
}

/// `written` is what stands at the write's target.
pub fn convert(written: &Json<'_>, dates: &[&CopiedDate], edits: &mut Edits<'_>) -> Result<()> {
    for date in dates {
        edits.follow(
            written,
            &date.moves,
            &|value, edits| match respell(value, &date.format)? {
                Some(time) => edits.replace(value, time),
                None => Ok(()),
            },
        )?;
    }
    Ok(())
}

/// The JSON for a value that only its format makes a time of. `None` for any other.
pub fn respell(value: &Json<'_>, format: &DateFormat) -> Result<Option<String>> {
    if value.shape() == Shape::Null {
        return Ok(None);
    }
    let DateFormat::Known { unit, short_numbers } = *format else {
        return Err(CodecError::mismatch(format.refusal().unwrap_or_default()));
    };
    let text = json::unquote(value.original_text()).unwrap_or(value.original_text().into());
    if !is_numeric(&text) {
        return Ok(None);
    }
    let time = date_of_number(&text, unit, short_numbers).ok_or_else(|| {
        CodecError::mismatch(
            "the number is ambiguous or out of range as a time in its field's format; `type: string` keeps it as it is",
        )
    })?;
    Ok(Some(format!("\"{time}\"")))
}
