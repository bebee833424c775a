//! Writes a record as Protobuf. Untouched and unknown fields keep their bytes and their order, and
//! the others are cut out and appended.

use smallvec::SmallVec;

use super::entries::{self, DecimalNumbers, Entries, WireEntry};
use super::wire_types::{SIZED, VARINT, wire_type_of};
use crate::codec::error::{CodecError, Result};
use crate::codec::hidden::{Hidden, NONE_HIDDEN};
use crate::codec::scalar::{Raw, SECOND, Scalar, Wire};
use crate::codec::schema::{Field, Presence, RecordType, Type, TypeId};
use crate::codec::tail::{AddedField, Content};
use crate::codec::wire::{ByteReader, put_varint, put_zigzag};
use crate::codec::writing::{Members, Writing, array_of_one, no_such_symbol, no_value_for};
use crate::record::Written;
use crate::record::json::{self, Json, Shape};

/// `original` is what the view was read from.
pub fn write(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    original: &[u8],
) -> Result<()> {
    match &writing.schema[ty] {
        Type::Record(_) if node.shape() != Shape::Null => {
            message(writing, node, ty, original, writing.hidden(ty))
        }
        _ => field_value(writing, node, &Field::new("", ty, None, Presence::Optional), &[]),
    }
}

/// Whether the message has no unknown field with the number of one of these.
pub fn lacks_all(message: &[u8], added: &[AddedField]) -> bool {
    let numbers = || added.iter().map(|added| added.field.number);
    let Some(lowest) = numbers().min() else { return true };
    let mut bytes = ByteReader(message);
    while !bytes.0.is_empty()
        && let Ok(entry) = entries::next(&mut bytes)
    {
        if entry.number >= lowest && numbers().any(|number| number == entry.number) {
            return false;
        }
    }
    true
}

pub fn write_added(
    writing: &mut Writing<'_>,
    added: &[AddedField],
    written: &Written<'_>,
) -> Result<()> {
    for added in added {
        match &added.content {
            Content::Value(write) if let Some(text) = written[*write] => {
                let is_written = plain(writing, text, added.field.number, added.field.ty).is_some();
                if !is_written {
                    field_value(writing, &Json::trusted(text), &added.field, &[])?
                }
            }
            Content::Record { fields, .. } if added.has_value(written) => {
                sized(writing, added.field.number, |writing| write_added(writing, fields, written))?
            }
            _ => {}
        }
    }
    Ok(())
}

fn message(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    original: &[u8],
    hidden: &Hidden,
) -> Result<()> {
    let record = writing.schema.record(ty).expect("only a message's type is given");
    let input = writing.input().record(ty).filter(|_| writing.is_from_view(node));
    writing.within(node, Shape::Object, |writing| {
        let mut members = writing.members(node, record)?;
        for member in &mut members {
            member.take_if(|member| member.shape() == Shape::Null);
        }
        check_oneofs(record, &members)?;
        let (mut all, mut count) = (Entries::new(), 0);
        if let Some(input) = input {
            count = entries::split(original, hidden, &mut all, &mut writing.limit)?;
            entries::mark_cleared(&mut all, input);
            let is_kept = take_untouched(writing, input, record, &mut members, hidden);
            copy_kept(writing, original, &all, &is_kept, input, record)?;
            entries::sort(&mut all);
        } else {
            copy_unknown_fields(writing, node, ty, record)?;
        }
        for (field, member) in record.fields().iter().zip(members.iter()) {
            writing.step()?;
            match member {
                Some(member) => {
                    field_value(writing, member, field, entries::of_number(&all, field.number))
                        .map_err(|error| error.below(field.name.plain()))?
                }
                None if field.presence == Presence::Required
                    && input.is_none()
                    && !writing.allows_absent =>
                {
                    return Err(no_value_for(field.name.plain()));
                }
                None => {}
            }
        }
        entries::release(count, &mut writing.limit);
        Ok(())
    })
}

/// Takes the untouched values out of `members`. Gives, for each field of `input`, whether it is kept.
fn take_untouched(
    writing: &Writing<'_>,
    input: &RecordType,
    output: &RecordType,
    members: &mut Members<'_, '_>,
    hidden: &Hidden,
) -> SmallVec<[bool; 32]> {
    let mut is_kept = SmallVec::from_slice(&hidden.by_position);
    is_kept.resize(input.fields().len(), false);
    for (field, member) in output.fields().iter().zip(members) {
        // A field that gains presence has to spell out a zero that it left out before.
        if let Some((value, origin)) = member.zip(field.origin)
            && input.fields()[origin].presence == field.presence
            && writing.is_untouched(value, field.ty)
        {
            is_kept[origin] = true;
            *member = None;
        }
    }
    is_kept
}

/// Copies the original around those of its `entries` that are not kept.
fn copy_kept(
    writing: &mut Writing<'_>,
    original: &[u8],
    entries: &[WireEntry<'_>],
    is_kept: &[bool],
    input: &RecordType,
    output: &RecordType,
) -> Result<()> {
    let mut copied = 0;
    for entry in entries {
        match input.position_of_number(entry.number) {
            Some(position) if entry.is_cleared || !is_kept[position] => {
                let start = entry.whole.as_ptr().addr() - original.as_ptr().addr();
                writing.out.extend(&original[copied..start]);
                copied = start + entry.whole.len();
            }
            None if let Some(position) = output.position_of_number(entry.number) => {
                return Err(number_is_taken(&output.fields()[position]));
            }
            _ => {}
        }
    }
    writing.out.extend(&original[copied..]);
    Ok(())
}

/// Those of a message that the job has moved. Under another type their numbers may mean anything.
fn copy_unknown_fields(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    record: &RecordType,
) -> Result<()> {
    if writing.derived.is_none() {
        return Ok(());
    }
    let Some(stored) = writing.stored(node)?.filter(|stored| stored.ty == ty) else {
        return Ok(());
    };
    let unknown = stored.bytes.to_vec();
    let mut bytes = ByteReader(&unknown);
    while !bytes.0.is_empty() {
        if let Some(position) = record.position_of_number(entries::next(&mut bytes)?.number) {
            return Err(number_is_taken(&record.fields()[position]));
        }
    }
    writing.out.extend(unknown);
    Ok(())
}

fn number_is_taken(field: &Field) -> CodecError {
    CodecError::mismatch(
        "the record has an unknown field of that number; give this one another `number`",
    )
    .below(field.name.plain())
}

/// A reader would keep only the last.
fn check_oneofs(record: &RecordType, members: &Members<'_, '_>) -> Result<()> {
    if !record.has_oneofs() {
        return Ok(());
    }
    let mut set = foldhash::HashMap::default();
    for (field, member) in record.fields().iter().zip(members) {
        if let (Some(oneof), Some(_)) = (field.oneof, member)
            && let Some(other) = set.insert(oneof, field.name.plain())
        {
            let reason = format!(
                "it shares a oneof with `{other}`, which has a value too; remove one of them"
            );
            return Err(CodecError::mismatch(reason).below(field.name.plain()));
        }
    }
    Ok(())
}

/// `own` are the entries that the field was read from.
fn field_value(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    field: &Field,
    own: &[WireEntry<'_>],
) -> Result<()> {
    let (schema, own) = (writing.schema, if writing.is_from_view(node) { own } else { &[] });
    let shape = match schema[field.ty] {
        _ if node.shape() == Shape::Null => return Ok(()),
        Type::Array(_) if node.shape() != Shape::Array => {
            return field_value(writing, &array_of_one(node), field, &[]);
        }
        Type::Array(_) => Shape::Array,
        Type::Map { .. } => Shape::Object,
        _ => return single(writing, node, field.number, field.ty, own),
    };
    writing.within(node, shape, |writing| {
        if let Type::Array(element) = schema[field.ty]
            && wire_type_of(&schema[element]) != SIZED
        {
            return numbers(writing, node, field, element);
        }
        let origins = if own.is_empty() { Vec::new() } else { writing.origins(node)? };
        for (position, child) in node.children().iter().enumerate() {
            let origin =
                origins.get(position).copied().flatten().map_or(&[][..], |at| &own[at..=at]);
            match schema[field.ty] {
                Type::Map { key, value } => sized(writing, field.number, |writing| {
                    single(writing, &Json::trusted(child.name), 1, key, &[])?;
                    let payload = origin.first().map_or(&[][..], |entry| entry.payload);
                    let mut parts = entries::split_briefly(payload, &mut writing.limit)?;
                    parts.retain(|part| part.number == 2);
                    single(writing, &child.value, 2, value, &parts)
                }),
                Type::Array(element) => {
                    single(writing, &child.value, field.number, element, origin)
                }
                _ => Ok(()),
            }
            .map_err(|error| error.below("*"))?;
        }
        Ok(())
    })
}

fn numbers(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    field: &Field,
    element: TypeId,
) -> Result<()> {
    let mut values = node.children().iter().map(|child| &child.value);
    if !field.is_packed || values.len() == 0 {
        return values.try_for_each(|value| single(writing, value, field.number, element, &[]));
    }
    sized(writing, field.number, |writing| {
        values.try_for_each(|value| payload(writing, value, element))
    })
}

fn single(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    number: u32,
    ty: TypeId,
    own: &[WireEntry<'_>],
) -> Result<()> {
    writing.step()?;
    if !own.is_empty() && writing.is_untouched(node, ty) {
        own.iter().for_each(|entry| writing.out.extend(entry.whole));
        return Ok(());
    }
    if plain(writing, node.original_text(), number, ty).is_some() {
        return Ok(());
    }
    let definition = &writing.schema[ty];
    match definition {
        Type::Record(_) => {
            let original = entries::merged(own, &mut writing.limit)?;
            sized(writing, number, |writing| message(writing, node, ty, &original, &NONE_HIDDEN))
        }
        Type::Wrapper(inner) => {
            sized(writing, number, |writing| single(writing, node, 1, *inner, &[]))
        }
        _ if wire_type_of(definition) == SIZED => {
            sized(writing, number, |writing| payload(writing, node, ty))
        }
        _ => {
            put_tag(writing.out, number, wire_type_of(definition));
            payload(writing, node, ty)
        }
    }
}

/// Writes a value that is stored as it is. Gives `None`, and writes nothing, for any other.
fn plain(writing: &mut Writing<'_>, json: &str, number: u32, ty: TypeId) -> Option<()> {
    let definition @ &Type::Scalar(scalar) = &writing.schema[ty] else { return None };
    let raw = scalar.convert_plain(json)?;
    put_tag(writing.out, number, wire_type_of(definition));
    if let Raw::Text(text) = &raw {
        put_varint(writing.out, text.len() as u64);
    }
    put(writing.out, scalar, &raw).ok()
}

/// Of a scalar or an enum.
fn payload(writing: &mut Writing<'_>, node: &Json<'_>, ty: TypeId) -> Result<()> {
    writing.step()?;
    match &writing.schema[ty] {
        Type::Scalar(scalar) => {
            if writing.copy_stored(node, *scalar)? {
                return Ok(());
            }
            let raw = writing.convert(node, ty, *scalar)?;
            put(writing.out, *scalar, &raw)?;
        }
        Type::Enum(symbols) => {
            let number = match json::unquote(node.original_text()) {
                Some(name) => symbols.numbers.get(&*name).copied(),
                None => node.original_text().parse().ok(),
            };
            put_varint(writing.out, i64::from(number.ok_or_else(no_such_symbol)?) as u64);
        }
        _ => {}
    }
    Ok(())
}

/// Writes an entry whose length is known only afterwards.
fn sized(
    writing: &mut Writing<'_>,
    number: u32,
    write: impl FnOnce(&mut Writing<'_>) -> Result<()>,
) -> Result<()> {
    put_tag(writing.out, number, SIZED);
    // Most lengths take one byte, and a longer one moves the payload.
    writing.out.push(0);
    let start = writing.out.len();
    write(writing)?;
    let length = writing.out.len() - start;
    if length < 0x80 {
        writing.out[start - 1] = length as u8;
        return Ok(());
    }
    writing.out[start - 1] = length as u8 | 0x80;
    put_varint(writing.out, length as u64 >> 7);
    let added = writing.out.len() - start - length;
    writing.out[start..].rotate_right(added);
    Ok(())
}

fn put_tag(out: &mut Vec<u8>, number: u32, wire_type: u8) {
    put_varint(out, u64::from(number) << 3 | u64::from(wire_type));
}

fn put_integer_field(out: &mut Vec<u8>, number: u32, value: i64) {
    put_tag(out, number, VARINT);
    put_varint(out, value as u64);
}

#[inline(always)]
fn put(out: &mut Vec<u8>, scalar: Scalar, raw: &Raw<'_>) -> Result<()> {
    match (raw, scalar.wire) {
        (Raw::Boolean(value), _) => out.push((*value).into()),
        (Raw::Integer(value), Wire::Sint32 | Wire::Sint64) => put_zigzag(out, *value as i64),
        (Raw::Integer(value), Wire::Fixed32 | Wire::Sfixed32) => {
            out.extend((*value as u32).to_le_bytes())
        }
        (Raw::Integer(value), Wire::Fixed64 | Wire::Sfixed64) => {
            out.extend((*value as u64).to_le_bytes())
        }
        (Raw::Integer(nanos), Wire::SecondsAndNanos) => {
            put_integer_field(out, 1, nanos.div_euclid(SECOND) as i64);
            put_integer_field(out, 2, nanos.rem_euclid(SECOND) as i64);
        }
        (Raw::Integer(value), _) => put_varint(out, *value as u64),
        (Raw::Float(value), _) => out.extend(value.to_le_bytes()),
        (Raw::Double(value), _) => out.extend(value.to_le_bytes()),
        (Raw::Text(text), Wire::YearMonthDay) => {
            let date: jiff::civil::Date =
                text.parse().map_err(|_| CodecError::mismatch("the value is not a date"))?;
            for (number, part) in
                (1..).zip([date.year().into(), date.month().into(), date.day().into()])
            {
                put_integer_field(out, number, part);
            }
        }
        (Raw::Text(text) | Raw::Spelt(text), _) => out.extend(text.as_bytes()),
        (Raw::Bytes(bytes), _) => out.extend(&**bytes),
        (Raw::Scaled(scale, digits), wire) => {
            let numbers = DecimalNumbers::of(wire);
            put_tag(out, numbers.digits, SIZED);
            put_varint(out, digits.len() as u64);
            out.extend(&**digits);
            put_integer_field(out, numbers.scale, (*scale).into());
        }
    }
    Ok(())
}
