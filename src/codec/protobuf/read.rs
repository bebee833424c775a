//! Reads Protobuf into a JSON view.

use super::entries::{self, DecimalNumbers, Entries, WireEntry};
use super::wire_types::{SIZED, VARINT, wire_type_of};
use crate::codec::derive::Derived;
use crate::codec::error::{CodecError, Result};
use crate::codec::hidden::{Hidden, NONE_HIDDEN};
use crate::codec::reading::Reading;
use crate::codec::scalar::{Raw, SECOND, Wire, check_decimal};
use crate::codec::schema::{Presence, RecordType, Type, TypeId};
use crate::codec::wire::{ByteReader, unzigzag, utf8};

/// Leaves out the fields that `derived` hides.
pub fn read(
    reading: &mut Reading<'_>,
    bytes: &[u8],
    root: TypeId,
    derived: Option<&Derived>,
) -> Result<()> {
    match (reading.schema.record(root), derived) {
        (Some(record), Some(derived)) => {
            reading.note_type(root)?;
            message(reading, bytes, record, derived.hidden(root))
        }
        _ => value(reading, bytes, root),
    }
}

fn message(
    reading: &mut Reading<'_>,
    bytes: &[u8],
    record: &RecordType,
    hidden: &Hidden,
) -> Result<()> {
    reading.open("{")?;
    let mut all = Entries::new();
    let count = entries::split(bytes, hidden, &mut all, &mut reading.limit)?;
    let are_scalars_sound = all.iter().all(|entry| hidden.scalar(entry.number).is_none());
    let was_muted = reading.is_muted;
    if reading.stored.is_some() {
        for entry in all.iter().filter(|entry| record.position_of_number(entry.number).is_none()) {
            reading.note_bytes(entry.whole);
        }
    }
    entries::mark_cleared(&mut all, record);
    entries::sort(&mut all);
    let mut after_last = &all[..];
    for (position, field) in record.fields().iter().enumerate() {
        if are_scalars_sound && hidden.scalar(field.number).is_some() {
            continue;
        }
        reading.step()?;
        // Fields are mostly declared in the order of their numbers.
        let own = match after_last {
            [next, ..] if next.number == field.number => {
                let count =
                    after_last.iter().take_while(|entry| entry.number == field.number).count();
                after_last.split_off(..count).unwrap_or_default()
            }
            _ => entries::of_number(&all, field.number),
        };
        reading.is_muted = was_muted || hidden.has(position);
        // Splitting has already checked a varint.
        let is_varint = |wire_type| wire_type == VARINT;
        if reading.is_muted
            && is_varint(wire_type_of(&reading.schema[field.ty]))
            && own.iter().all(|entry| is_varint(entry.wire_type))
        {
            continue;
        }
        if !own.is_empty() || field.presence == Presence::Implicit {
            reading.begin_member(field.name.quoted());
            field_value(reading, own, field.ty).map_err(|error| error.below(field.name.plain()))?;
        }
    }
    reading.is_muted = was_muted;
    entries::release(count, &mut reading.limit);
    reading.close("}");
    Ok(())
}

/// What these entries of one field come to. None come to its zero value.
fn field_value(reading: &mut Reading<'_>, own: &[WireEntry<'_>], ty: TypeId) -> Result<()> {
    let definition = &reading.schema[ty];
    if let Type::Array(element) = definition {
        return array(reading, own, *element);
    }
    let wire_type = wire_type_of(definition);
    if own.iter().any(|entry| entry.wire_type != wire_type) {
        return Err(wrong_wire_type());
    }
    let is_message = match definition {
        Type::Scalar(scalar) => scalar.wire.has_parts(),
        other => matches!(other, Type::Record(_) | Type::Wrapper(_)),
    };
    match definition {
        Type::Map { key, value } => {
            reading.open("{")?;
            for entry in own {
                map_entry(reading, entry.payload, *key, *value)?;
            }
            reading.close("}");
            Ok(())
        }
        _ if is_message => {
            let merged = entries::merged(own, &mut reading.limit)?;
            value(reading, &merged, ty)
        }
        _ => {
            let zero: &[u8] = if wire_type == SIZED { &[] } else { &[0; 8] };
            value(reading, own.last().map_or(zero, |entry| entry.payload), ty)
        }
    }
}

/// A reader has to take numbers packed or not, whatever the schema says.
fn array(reading: &mut Reading<'_>, own: &[WireEntry<'_>], element: TypeId) -> Result<()> {
    reading.open("[")?;
    let wire_type = wire_type_of(&reading.schema[element]);
    for entry in own {
        if entry.wire_type == wire_type {
            reading.separate();
            value(reading, entry.payload, element)?;
            continue;
        }
        if entry.wire_type != SIZED {
            return Err(wrong_wire_type());
        }
        let mut packed = ByteReader(entry.payload);
        while !packed.0.is_empty() {
            reading.separate();
            value(reading, entries::payload(&mut packed, wire_type)?, element)?;
        }
    }
    reading.close("]");
    Ok(())
}

fn map_entry(reading: &mut Reading<'_>, bytes: &[u8], key: TypeId, value: TypeId) -> Result<()> {
    let mut parts = Entries::new();
    let count = entries::split(bytes, &NONE_HIDDEN, &mut parts, &mut reading.limit)?;
    entries::sort(&mut parts);
    let quote = if wire_type_of(&reading.schema[key]) == SIZED { "" } else { "\"" };
    reading.separate();
    reading.push(quote);
    field_value(reading, entries::of_number(&parts, 1), key)?;
    reading.push(quote);
    reading.push(":");
    field_value(reading, entries::of_number(&parts, 2), value)?;
    entries::release(count, &mut reading.limit);
    Ok(())
}

fn value(reading: &mut Reading<'_>, payload: &[u8], ty: TypeId) -> Result<()> {
    reading.step()?;
    reading.note_type(ty)?;
    let schema = reading.schema;
    match &schema[ty] {
        Type::Record(record) => message(reading, payload, record, &NONE_HIDDEN)?,
        Type::Wrapper(inner) => {
            let mut parts = entries::split_briefly(payload, &mut reading.limit)?;
            parts.retain(|entry| entry.number == 1);
            field_value(reading, &parts, *inner)?;
        }
        Type::Enum(symbols) => {
            let number = ByteReader(payload).varint()? as i32;
            match symbols.names.get(&number) {
                Some(name) => reading.push(name.quoted()),
                None => reading.push(itoa::Buffer::new().format(number)),
            }
        }
        Type::Scalar(scalar) => {
            let raw = raw(reading, payload, scalar.wire)?;
            reading.show(*scalar, &raw);
            if reading.wants_bytes(*scalar) {
                reading.note_bytes(match wire_type_of(&schema[ty]) {
                    SIZED => payload,
                    // That of a zero value is longer than it has to be.
                    wire_type => entries::payload(&mut ByteReader(payload), wire_type)?,
                });
            }
        }
        _ => reading.push("null"),
    }
    Ok(())
}

fn raw<'a>(reading: &mut Reading<'_>, payload: &'a [u8], wire: Wire) -> Result<Raw<'a>> {
    let mut bytes = ByteReader(payload);
    Ok(match wire {
        Wire::Text => Raw::Text(utf8(payload)?.into()),
        Wire::Boolean => Raw::Boolean(bytes.varint()? != 0),
        Wire::Int32 => Raw::Integer((bytes.varint()? as i32).into()),
        Wire::Int64 => Raw::Integer((bytes.varint()? as i64).into()),
        Wire::Uint32 => Raw::Integer((bytes.varint()? as u32).into()),
        Wire::Uint64 => Raw::Integer(bytes.varint()?.into()),
        Wire::Sint32 => Raw::Integer(unzigzag((bytes.varint()? as u32).into()).into()),
        Wire::Sint64 => Raw::Integer(bytes.zigzag()?.into()),
        Wire::Fixed32 => Raw::Integer(u32::from_le_bytes(bytes.array()?).into()),
        Wire::Fixed64 => Raw::Integer(u64::from_le_bytes(bytes.array()?).into()),
        Wire::Sfixed32 => Raw::Integer(i32::from_le_bytes(bytes.array()?).into()),
        Wire::Sfixed64 => Raw::Integer(i64::from_le_bytes(bytes.array()?).into()),
        Wire::Float => Raw::Float(f32::from_le_bytes(bytes.array()?)),
        Wire::Double => Raw::Double(f64::from_le_bytes(bytes.array()?)),
        _ if wire.has_parts() => from_parts(reading, payload, wire)?,
        _ => Raw::Bytes(payload.into()),
    })
}

/// Reads a message of up to three fields that stands for one value.
fn from_parts<'a>(reading: &mut Reading<'_>, payload: &'a [u8], wire: Wire) -> Result<Raw<'a>> {
    let parts = entries::split_briefly(payload, &mut reading.limit)?;
    let last = |number: u32, wire_type: u8| match parts.iter().rfind(|entry| entry.number == number)
    {
        Some(entry) if entry.wire_type != wire_type => Err(wrong_wire_type()),
        found => Ok(found.map(|entry| entry.payload)),
    };
    let integer = |number: u32| {
        ByteReader(last(number, VARINT)?.unwrap_or(&[0])).varint().map(|value| value as i64)
    };
    Ok(match wire {
        Wire::SecondsAndNanos => {
            Raw::Integer(i128::from(integer(1)?) * SECOND + i128::from(integer(2)? as i32))
        }
        Wire::YearMonthDay => {
            Raw::Text(format!("{:04}-{:02}-{:02}", integer(1)?, integer(2)?, integer(3)?).into())
        }
        _ => {
            let numbers = DecimalNumbers::of(wire);
            let digits = last(numbers.digits, SIZED)?.unwrap_or_default();
            let scale = integer(numbers.scale)? as i32;
            check_decimal(digits, scale)?;
            Raw::Scaled(scale, digits.into())
        }
    })
}

fn wrong_wire_type() -> CodecError {
    CodecError::invalid("it is stored with the wire type of another kind of field")
}
