//! Reads Avro into a JSON view.

use crate::codec::derive::Derived;
use crate::codec::error::{CodecError, Result};
use crate::codec::hidden::{Hidden, NONE_HIDDEN};
use crate::codec::reading::Reading;
use crate::codec::scalar::{Meaning, Raw, Scalar, Wire, check_decimal};
use crate::codec::schema::{Field, RecordType, SimpleType, Type, TypeId};
use crate::codec::wire::{ByteReader, is_utf8, utf8};

/// Leaves out the fields that `derived` hides.
pub fn read(
    reading: &mut Reading<'_>,
    bytes: &[u8],
    mut root: TypeId,
    derived: Option<&Derived>,
) -> Result<()> {
    let (schema, mut bytes) = (reading.schema, ByteReader(bytes));
    if let Type::Union(branches) = &schema[root] {
        root = branches[branch(&mut bytes, branches)?];
    }
    match (schema.record(root), derived) {
        (Some(fields), Some(derived)) => {
            reading.note_type(root)?;
            record(reading, &mut bytes, fields, derived.hidden(root))?
        }
        _ => value(reading, &mut bytes, root)?,
    }
    if !bytes.0.is_empty() {
        return Err(CodecError::invalid(format!("{} bytes are left over", bytes.0.len())));
    }
    Ok(())
}

fn value(reading: &mut Reading<'_>, bytes: &mut ByteReader<'_>, mut ty: TypeId) -> Result<()> {
    reading.step()?;
    let schema = reading.schema;
    while let Type::Union(branches) = &schema[ty] {
        ty = branches[branch(bytes, branches)?];
    }
    reading.note_type(ty)?;
    let start = bytes.0;
    match &schema[ty] {
        Type::Scalar(scalar) => {
            reading.show(*scalar, &raw(bytes, *scalar)?);
            if reading.wants_bytes(*scalar) {
                reading.note_bytes(bytes.since(start));
            }
        }
        Type::Record(fields) => record(reading, bytes, fields, &NONE_HIDDEN)?,
        Type::Enum(symbols) => {
            let name =
                bytes.zigzag()?.try_into().ok().and_then(|number: i32| symbols.names.get(&number));
            reading.push(
                name.ok_or_else(|| CodecError::invalid("its enum has no such symbol"))?.quoted(),
            );
        }
        Type::Array(element) => {
            reading.open("[")?;
            each_item(bytes, |bytes| {
                reading.separate();
                value(reading, bytes, *element)
            })?;
            reading.close("]");
        }
        Type::Map { key, value: inner } => {
            reading.open("{")?;
            each_item(bytes, |bytes| {
                reading.separate();
                value(reading, bytes, *key)?;
                reading.push(":");
                value(reading, bytes, *inner)
            })?;
            reading.close("}");
        }
        Type::Null | Type::Any | Type::Union(_) | Type::All(_) | Type::Wrapper(_) => {
            reading.push("null")
        }
    }
    Ok(())
}

fn record(
    reading: &mut Reading<'_>,
    bytes: &mut ByteReader<'_>,
    record: &RecordType,
    hidden: &Hidden,
) -> Result<()> {
    reading.open("{")?;
    let (was_muted, simple_types) = (reading.is_muted, reading.simple_types);
    let mut rest = bytes.0;
    for (position, field) in record.fields().iter().enumerate() {
        let is_muted = was_muted || hidden.has(position);
        if is_muted && let Some(after) = after_simple(simple_types, field.ty, rest) {
            rest = after;
            continue;
        }
        reading.is_muted = is_muted;
        reading.begin_member(field.name.quoted());
        bytes.0 = rest;
        value(reading, bytes, field.ty).map_err(|error| error.below(field.name.plain()))?;
        rest = bytes.0;
    }
    bytes.0 = rest;
    reading.is_muted = was_muted;
    reading.close("}");
    Ok(())
}

/// Passes over a value, and gives its bytes.
pub fn skip<'a>(
    skipper: &mut Reading<'_>,
    bytes: &mut ByteReader<'a>,
    ty: TypeId,
) -> Result<&'a [u8]> {
    debug_assert!(skipper.is_muted, "a skipper adds nothing to a view");
    let start = bytes.0;
    value(skipper, bytes, ty)?;
    Ok(bytes.since(start))
}

/// Passes over these fields, and gives what follows them.
pub fn after_fields<'a>(
    skipper: &mut Reading<'_>,
    mut bytes: &'a [u8],
    fields: &[Field],
) -> Result<&'a [u8]> {
    for field in fields {
        bytes = match after_simple(skipper.simple_types, field.ty, bytes) {
            Some(after) => after,
            None => &bytes[skip(skipper, &mut ByteReader(bytes), field.ty)?.len()..],
        };
    }
    Ok(bytes)
}

/// What follows a sound value of a usual type, if that is what comes. [`value`] judges any other.
#[inline(always)]
fn after_simple<'a>(
    simple_types: &[Option<SimpleType>],
    ty: TypeId,
    bytes: &'a [u8],
) -> Option<&'a [u8]> {
    let SimpleType { scalar, null_branch } = simple_types.get(ty)?.as_ref()?;
    let mut bytes = ByteReader(bytes);
    if let Some(null) = null_branch {
        // A position is stored doubled.
        match bytes.array().ok()? {
            [stored] if stored == 2 * (1 - null) => {}
            [stored] => return (stored == 2 * null).then_some(bytes.0),
        }
    }
    let is_sound = match scalar.wire {
        Wire::Sint32 => bytes.varint().ok()? <= u32::MAX.into(),
        Wire::Sint64 => bytes.varint().is_ok(),
        Wire::Text => is_utf8(sized(&mut bytes).ok()?),
        Wire::Double => bytes.take(8).is_ok(),
        _ => false,
    };
    is_sound.then_some(bytes.0)
}

/// Reads the position of a union's branch.
#[inline]
pub fn branch(bytes: &mut ByteReader<'_>, branches: &[TypeId]) -> Result<usize> {
    let position = bytes.zigzag()?.try_into().ok().filter(|position| *position < branches.len());
    position.ok_or_else(|| CodecError::invalid("its union has no such branch"))
}

/// Calls `read` for each item in the blocks of an array or a map.
pub fn each_item<'a>(
    bytes: &mut ByteReader<'a>,
    mut read: impl FnMut(&mut ByteReader<'a>) -> Result<()>,
) -> Result<()> {
    loop {
        let count = bytes.zigzag()?;
        if count == 0 {
            return Ok(());
        }
        // A negative count is followed by the block's size, by which other readers may skip it.
        let size = if count < 0 { Some(bytes.zigzag()?) } else { None };
        let start = bytes.0;
        for _ in 0..count.unsigned_abs() {
            read(bytes)?;
        }
        if size.is_some_and(|size| size != bytes.since(start).len() as i64) {
            return Err(CodecError::invalid("a block is not of the size that it states"));
        }
    }
}

#[inline(always)]
pub fn sized<'a>(bytes: &mut ByteReader<'a>) -> Result<&'a [u8]> {
    let size = bytes.zigzag()?;
    bytes.take(size.try_into().map_err(|_| CodecError::invalid("a length is negative"))?)
}

fn int(bytes: &mut ByteReader<'_>) -> Result<i32> {
    bytes.zigzag()?.try_into().map_err(|_| CodecError::invalid("an int has over 32 bits"))
}

fn raw<'a>(bytes: &mut ByteReader<'a>, scalar: Scalar) -> Result<Raw<'a>> {
    let stored = match scalar.wire {
        Wire::Text => return Ok(Raw::Text(utf8(sized(bytes)?)?.into())),
        Wire::Sint32 => return Ok(Raw::Integer(int(bytes)?.into())),
        Wire::Sint64 => return Ok(Raw::Integer(bytes.zigzag()?.into())),
        Wire::Float => return Ok(Raw::Float(f32::from_le_bytes(bytes.array()?))),
        Wire::Double => return Ok(Raw::Double(f64::from_le_bytes(bytes.array()?))),
        Wire::Boolean => {
            return match bytes.array()? {
                [byte @ (0 | 1)] => Ok(Raw::Boolean(byte == 1)),
                _ => Err(CodecError::invalid("a boolean is neither 0 nor 1")),
            };
        }
        Wire::ScaleAndDigits => {
            let (scale, digits) = (int(bytes)?, sized(bytes)?);
            check_decimal(digits, scale)?;
            return Ok(Raw::Scaled(scale, digits.into()));
        }
        Wire::Fixed(size) => bytes.take(size as u64)?,
        _ => sized(bytes)?,
    };
    if let Meaning::Decimal { .. } = scalar.meaning {
        check_decimal(stored, 0)?;
    }
    Ok(Raw::Bytes(stored.into()))
}
