//! Cuts a message into its entries: each a field's number with one value, or several packed ones.

use std::borrow::Cow;

use smallvec::SmallVec;

use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::Wire;
use crate::codec::schema::{RecordType, Type};
use crate::codec::wire::ByteReader;
use crate::codec::work_limit::WorkLimit;

pub const VARINT: u8 = 0;
pub const EIGHT_BYTES: u8 = 1;
pub const SIZED: u8 = 2;
const GROUP_START: u8 = 3;
const GROUP_END: u8 = 4;
pub const FOUR_BYTES: u8 = 5;
const MAX_NUMBER: u64 = (1 << 29) - 1;

#[derive(Clone, Copy)]
pub struct WireEntry<'a> {
    pub number: u32,
    pub wire_type: u8,
    /// With its tag and any length, and without.
    pub whole: &'a [u8],
    pub payload: &'a [u8],
}

pub type Entries<'a> = SmallVec<[WireEntry<'a>; 8]>;

/// The numbers of a decimal message's fields.
pub struct DecimalNumbers {
    pub digits: u32,
    pub scale: u32,
}

impl DecimalNumbers {
    pub fn of(wire: Wire) -> Self {
        match wire {
            Wire::VariableScaleDecimal => Self { scale: 1, digits: 2 },
            _ => Self { digits: 1, scale: 3 },
        }
    }
}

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

/// In the order of the bytes.
pub fn split<'a>(message: &'a [u8], limit: &mut WorkLimit) -> Result<Entries<'a>> {
    const USUAL_ENTRY_SIZE: usize = 4;
    let mut entries = Entries::with_capacity((message.len() / USUAL_ENTRY_SIZE).min(64));
    let mut bytes = ByteReader(message);
    while !bytes.0.is_empty() {
        // Twice, since the list grows by doubling.
        limit.occupy(2 * size_of::<WireEntry<'_>>())?;
        entries.push(next(&mut bytes)?);
    }
    Ok(entries)
}

#[inline]
pub fn next<'a>(bytes: &mut ByteReader<'a>) -> Result<WireEntry<'a>> {
    let start = bytes.0;
    let (number, wire_type) = tag(bytes)?;
    let value = bytes.0;
    let payload = match wire_type {
        VARINT => bytes.varint().map(|_| bytes.since(value))?,
        _ => payload(bytes, wire_type)?,
    };
    Ok(WireEntry { number, wire_type, whole: bytes.since(start), payload })
}

/// For entries that are dropped before much else is read, so that their memory is only checked.
pub fn split_briefly<'a>(message: &'a [u8], limit: &mut WorkLimit) -> Result<Entries<'a>> {
    split(message, limit).inspect(|entries| release(entries.len(), limit))
}

/// Gives back the memory that [`split`] took.
pub fn release(count: usize, limit: &mut WorkLimit) {
    limit.bounds.room += count * 2 * size_of::<WireEntry<'_>>();
}

/// Takes out the entries of a oneof that a later one of another field has cleared.
pub fn drop_cleared(entries: &mut Entries<'_>, record: &RecordType) {
    if record.fields().iter().all(|field| field.oneof.is_none()) {
        return;
    }
    // For each oneof, its last field, and whether another field comes before that.
    let mut last = foldhash::HashMap::default();
    entries.reverse();
    entries.retain(|entry| {
        let oneof =
            record.position_of_number(entry.number).and_then(|at| record.fields()[at].oneof);
        let Some(oneof) = oneof else { return true };
        let (number, is_cleared) = last.entry(oneof).or_insert((entry.number, false));
        *is_cleared |= *number != entry.number;
        !*is_cleared
    });
    entries.reverse();
}

/// Keeps the order within a field.
pub fn sort(entries: &mut Entries<'_>) {
    entries.sort_by_key(|entry| entry.number);
}

pub fn of_number<'e, 'a>(sorted: &'e [WireEntry<'a>], number: u32) -> &'e [WireEntry<'a>] {
    let rest = &sorted[sorted.partition_point(|entry| entry.number < number)..];
    &rest[..rest.iter().take_while(|entry| entry.number == number).count()]
}

/// The entries of a field that holds one message are parts of it.
pub fn merged<'a>(entries: &[WireEntry<'a>], limit: &mut WorkLimit) -> Result<Cow<'a, [u8]>> {
    if let [only] = entries {
        return Ok(only.payload.into());
    }
    limit.occupy(entries.iter().map(|entry| entry.payload.len()).sum())?;
    Ok(entries.iter().flat_map(|entry| entry.payload).copied().collect())
}

pub fn payload<'a>(bytes: &mut ByteReader<'a>, wire_type: u8) -> Result<&'a [u8]> {
    let start = bytes.0;
    match wire_type {
        VARINT => bytes.varint().map(|_| bytes.since(start)),
        EIGHT_BYTES => bytes.take(8),
        FOUR_BYTES => bytes.take(4),
        SIZED => bytes.varint().and_then(|size| bytes.take(size)),
        GROUP_START => {
            let mut depth = 1_usize;
            while depth > 0 {
                match tag(bytes)?.1 {
                    GROUP_START => depth += 1,
                    GROUP_END => depth -= 1,
                    inner => _ = payload(bytes, inner)?,
                }
            }
            Ok(bytes.since(start))
        }
        _ => Err(CodecError::invalid("a tag has no valid wire type")),
    }
}

#[inline]
fn tag(bytes: &mut ByteReader<'_>) -> Result<(u32, u8)> {
    let tag = bytes.varint()?;
    match tag >> 3 {
        number @ 1..=MAX_NUMBER => Ok((number as u32, (tag & 7) as u8)),
        _ => Err(CodecError::invalid("a tag has no valid field number")),
    }
}
