//! Chooses the number of a new Protobuf field.

use super::Readers;
use crate::codec::schema::RecordType;

/// Far above the numbers that the input's next version will take, and with tags of three bytes.
const HASHED_NUMBERS: std::ops::Range<u32> = 20_000..1 << 18;
const NUMBERS_TRIED: u32 = 100;

/// Never the next free number, since the input's next version would take that.
pub fn number_for(
    record: &RecordType,
    position: usize,
    chosen: Option<u32>,
    readers: Readers,
) -> Result<u32, String> {
    let field = &record.fields()[position];
    let holder = |number: u32| {
        record.fields().iter().find(|other| other.number == number && other.name != field.name)
    };
    if let Some(number) = chosen {
        let Some(other) = holder(number) else { return Ok(number) };
        let name = other.name.plain();
        return Err(format!("`{name}` has the number {number} already; choose another `number`"));
    }
    let is_free = |number: &u32| {
        holder(*number).is_none() && !record.reserved.iter().any(|range| range.contains(number))
    };
    if field.number != 0 && is_free(&field.number) {
        return Ok(field.number);
    }
    // FNV-1a. Users' schemas hold its results, so it must never change.
    let hash =
        field.name.plain().bytes().fold(0x811c_9dc5, |hash: u32, byte| {
            (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
        });
    let first = HASHED_NUMBERS.start + hash % HASHED_NUMBERS.len() as u32;
    // Which number is the next free one depends on the other fields, and only a registry remembers it.
    if readers == Readers::File && !is_free(&first) {
        return Err(format!(
            "the new field `{}` would get the number {first}, which `{}` has another use for; use the long form, and give the field a `number`",
            field.name.plain(),
            record.name
        ));
    }
    (first..first + NUMBERS_TRIED).find(is_free).ok_or_else(|| {
        format!("`{}` keeps the numbers around {first} for other uses; use the long form, and give the field a `number`", record.name)
    })
}
