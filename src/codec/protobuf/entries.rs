//! Cuts a message into its entries: each a field's number with one value, or several packed ones.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::wire_types::{EIGHT_BYTES, FOUR_BYTES, GROUP_END, GROUP_START, SIZED, VARINT};
use crate::codec::error::{CodecError, Result};
use crate::codec::hidden::{Hidden, HiddenScalar, NONE_HIDDEN};
use crate::codec::scalar::Wire;
use crate::codec::schema::RecordType;
use crate::codec::wire::{ByteReader, is_utf8};
use crate::codec::work_limit::WorkLimit;

const MAX_NUMBER: u64 = (1 << 29) - 1;

#[derive(Clone, Copy)]
pub struct WireEntry<'a> {
    pub number: u32,
    pub wire_type: u8,
    /// Whether it belongs to a oneof, and a later entry sets another field of that.
    pub is_cleared: bool,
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

/// Lists the entries in the order of the bytes, and gives how many the message has.
///
/// Those of hidden scalars are checked and left out, up to the first that is damaged. A later one of
/// its field may yet replace that.
pub fn split<'a>(
    message: &'a [u8],
    mut hidden: &Hidden,
    entries: &mut Entries<'a>,
    limit: &mut WorkLimit,
) -> Result<usize> {
    const USUAL_ENTRY_SIZE: usize = 4;
    if !hidden.has_scalars() {
        entries.reserve((message.len() / USUAL_ENTRY_SIZE).min(64));
    }
    let (mut bytes, mut count) = (ByteReader(message), 0);
    while !bytes.0.is_empty() {
        // Twice, since the list grows by doubling.
        limit.occupy(2 * size_of::<WireEntry<'_>>())?;
        count += 1;
        let entry = next(&mut bytes)?;
        if let Some(HiddenScalar { wire_type, is_text }) = hidden.scalar(entry.number) {
            if entry.wire_type == wire_type && (!is_text || is_utf8(entry.payload)) {
                continue;
            }
            hidden = &NONE_HIDDEN;
        }
        entries.push(entry);
    }
    Ok(count)
}

#[inline(always)]
pub fn next<'a>(bytes: &mut ByteReader<'a>) -> Result<WireEntry<'a>> {
    let start = bytes.0;
    let (number, wire_type) = tag(bytes)?;
    let payload = payload(bytes, wire_type)?;
    Ok(WireEntry { number, wire_type, is_cleared: false, whole: bytes.since(start), payload })
}

/// For entries that are dropped before much else is read, so that their memory is only checked.
pub fn split_briefly<'a>(message: &'a [u8], limit: &mut WorkLimit) -> Result<Entries<'a>> {
    let mut entries = Entries::new();
    let count = split(message, &NONE_HIDDEN, &mut entries, limit)?;
    release(count, limit);
    Ok(entries)
}

/// Gives back the memory that [`split`] took.
pub fn release(count: usize, limit: &mut WorkLimit) {
    limit.bounds.room += count * 2 * size_of::<WireEntry<'_>>();
}

pub fn mark_cleared(entries: &mut [WireEntry<'_>], record: &RecordType) {
    if !record.has_oneofs() {
        return;
    }
    // For each oneof, its last field, and whether another field comes before that.
    let mut last = foldhash::HashMap::default();
    for entry in entries.iter_mut().rev() {
        let oneof =
            record.position_of_number(entry.number).and_then(|at| record.fields()[at].oneof);
        let Some(oneof) = oneof else { continue };
        let (number, is_cleared) = last.entry(oneof).or_insert((entry.number, false));
        *is_cleared |= *number != entry.number;
        entry.is_cleared = *is_cleared;
    }
}

/// Takes out those that are cleared, and keeps the order within a field.
pub fn sort(entries: &mut Entries<'_>) {
    if !entries.is_sorted_by_key(|entry| entry.number) {
        entries.sort_by_key(|entry| entry.number);
    }
    entries.retain(|entry| !entry.is_cleared);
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

#[inline(always)]
pub fn payload<'a>(bytes: &mut ByteReader<'a>, wire_type: u8) -> Result<&'a [u8]> {
    let start = bytes.0;
    match wire_type {
        VARINT => bytes.varint().map(|_| bytes.since(start)),
        SIZED => {
            let size = bytes.varint()?;
            bytes.take(size)
        }
        _ => bytes.take(unstated_size(start, wire_type)?),
    }
}

/// For the rarer wire types, so that the usual two take no more than a comparison each.
#[inline(never)]
fn unstated_size(start: &[u8], wire_type: u8) -> Result<u64> {
    match wire_type {
        EIGHT_BYTES => Ok(8),
        FOUR_BYTES => Ok(4),
        GROUP_START => group_size(start),
        _ => Err(CodecError::invalid("a tag has no valid wire type")),
    }
}

/// With the tag that ends it.
fn group_size(start: &[u8]) -> Result<u64> {
    let (mut bytes, mut depth) = (ByteReader(start), 1_usize);
    while depth > 0 {
        match tag(&mut bytes)?.1 {
            GROUP_START => depth += 1,
            GROUP_END => depth -= 1,
            inner => _ = payload(&mut bytes, inner)?,
        }
    }
    Ok(bytes.since(start).len() as u64)
}

#[inline(always)]
fn tag(bytes: &mut ByteReader<'_>) -> Result<(u32, u8)> {
    let tag = bytes.varint()?;
    match tag >> 3 {
        number @ 1..=MAX_NUMBER => Ok((number as u32, (tag & 7) as u8)),
        _ => Err(CodecError::invalid("a tag has no valid field number")),
    }
}
