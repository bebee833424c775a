//! Writes a record as Avro, copying the bytes of all that is untouched.

use serde_json::Value;

use super::read;
use crate::codec::effort::Bounds;
use crate::codec::flaw::Flaw;
use crate::codec::original::matching_branch;
use crate::codec::reading::Reading;
use crate::codec::scalar::{Raw, Scalar, Wire};
use crate::codec::schema::{Field, Record, Schema, Type, TypeId};
use crate::codec::tail::{AddedField, Content};
use crate::codec::wire::{Bytes, put_zigzag};
use crate::codec::writing::{
    Writing, array_of_one, is_one_value, no_such_symbol, no_value_for, not_null,
};
use crate::record::Written;
use crate::record::json::{self, Json, Shape};

/// The bytes that a value was read from, and the type that it was read by.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub(super) bytes: &'a [u8],
    ty: TypeId,
}

/// `original` is what the view was read from.
pub fn write(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    original: &[u8],
) -> Result<(), Flaw> {
    value(writing, node, ty, Some(Origin { bytes: original, ty }), true)
}

pub fn write_added(
    writing: &mut Writing<'_>,
    added: &[AddedField],
    written: &Written<'_>,
) -> Result<(), Flaw> {
    for added in added {
        match &added.content {
            Content::Value(write) if let Some(text) = written[*write] => {
                value(writing, &Json::trusted(text), added.field.ty, None, false)?
            }
            Content::Record { branch, fields } if added.has_value(written) => {
                put_zigzag(writing.out, *branch as i64);
                write_added(writing, fields, written)?;
            }
            _ => absent(writing, &added.field, false)?,
        }
    }
    Ok(())
}

fn value(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    origin: Option<Origin<'_>>,
    is_root: bool,
) -> Result<(), Flaw> {
    writing.step()?;
    let (schema, origin) = (writing.schema, origin.filter(|_| writing.is_from_view(node)));
    if let Some(origin) = origin
        && origin.ty == ty
        && writing.is_untouched(node, ty)
    {
        writing.out.extend(origin.bytes);
        return Ok(());
    }
    let bytes = origin.map(|origin| origin.bytes);
    match &schema[ty] {
        Type::Scalar(scalar) => {
            if !writing.copy_stored(node, *scalar)? {
                let raw = writing.convert(node, ty, *scalar)?;
                put(writing.out, *scalar, &raw);
            }
        }
        Type::Union(branches) => return union(writing, node, branches, origin, is_root),
        Type::Record(fields) => {
            let hidden = if is_root && origin.is_some() { writing.hidden(ty) } else { &[] };
            let original = bytes.zip(writing.input().record(ty));
            return writing.within(node, Shape::Object, |writing| {
                record(writing, node, fields, original, hidden)
            });
        }
        Type::Array(_) if is_one_value(node) => {
            return value(writing, &array_of_one(node), ty, None, false);
        }
        Type::Array(inner) => {
            return writing
                .within(node, Shape::Array, |writing| items(writing, node, *inner, bytes));
        }
        Type::Map { value: inner, .. } => {
            return writing
                .within(node, Shape::Object, |writing| items(writing, node, *inner, bytes));
        }
        Type::Enum(symbols) => {
            let number =
                json::unquote(node.original_text()).and_then(|name| symbols.numbers.get(&*name));
            put_zigzag(writing.out, (*number.ok_or_else(no_such_symbol)?).into());
        }
        _ if node.shape() == Shape::Null => {}
        _ => return Err(not_null(node.shape())),
    }
    Ok(())
}

fn union(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    branches: &[TypeId],
    origin: Option<Origin<'_>>,
    is_root: bool,
) -> Result<(), Flaw> {
    let Some(origin) = origin else {
        let write = |writing: &mut Writing<'_>, position: usize| {
            put_zigzag(writing.out, position as i64);
            value(writing, node, branches[position], None, false)
        };
        let start = writing.out.len();
        return match stored_branch(writing, node, branches)? {
            Some(StoredBranch::Same(position)) => write(writing, position),
            Some(StoredBranch::Similar(position)) if write(writing, position).is_ok() => Ok(()),
            _ => {
                writing.out.truncate(start);
                writing.first_fit(node, branches, write)
            }
        };
    };
    // A field that was made optional has its null last, so the other branches stay where they were.
    let mut bytes = Bytes(origin.bytes);
    let position = match &writing.input()[origin.ty] {
        Type::Union(original) => read::branch(&mut bytes, original)?,
        _ => 0,
    };
    put_zigzag(writing.out, position as i64);
    let ty = branches[position];
    value(writing, node, ty, Some(Origin { bytes: bytes.0, ty }), is_root)
}

/// The position of the branch for a value that was read from the record.
enum StoredBranch {
    Same(usize),
    /// In another union than its own, where it may yet not fit.
    Similar(usize),
}

fn stored_branch(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    branches: &[TypeId],
) -> Result<Option<StoredBranch>, Flaw> {
    let schema = writing.schema;
    let has_choice = || branches.iter().filter(|branch| !schema.is_null(**branch)).count() > 1;
    let Some(original) = writing.original.filter(|_| has_choice()) else { return Ok(None) };
    let Some(stored) = writing.stored(node)?.map(|stored| stored.ty) else { return Ok(None) };
    // A type has the same id in the input's schema and in a derived one.
    if writing.derived.is_some()
        && let Some(position) = branches.iter().position(|branch| *branch == stored)
    {
        return Ok(Some(StoredBranch::Same(position)));
    }
    let (input, _) = original.decoder.schema();
    Ok(matching_branch((input, stored), schema, branches).map(StoredBranch::Similar))
}

fn record(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    record: &Record,
    original: Option<(&[u8], &Record)>,
    hidden: &[bool],
) -> Result<(), Flaw> {
    let members = writing.members(node, record)?;
    let (mut bytes, original_fields) =
        original.map_or((Bytes(&[]), &[][..]), |(bytes, record)| (Bytes(bytes), record.fields()));
    let (mut skipper, mut skipped) = (skipper(writing.input()), 0);
    for (field, member) in record.fields().iter().zip(members) {
        let mut origin = None;
        // Fields keep their order, so this passes over those that were removed.
        while original.is_some() && field.origin.is_some_and(|position| skipped <= position) {
            origin = Some(skip(&mut skipper, &mut bytes, original_fields[skipped].ty)?);
            skipped += 1;
        }
        let is_hidden = field.origin.is_some_and(|position| hidden.get(position) == Some(&true));
        match (member, origin) {
            (Some(member), _) => value(writing, member, field.ty, origin, false)
                .map_err(|flaw| flaw.below(field.name.plain()))?,
            (None, Some(origin)) if is_hidden => writing.out.extend(origin.bytes),
            (None, _) => {
                let was_moved = field.origin.is_some()
                    && writing.derived.is_some()
                    && writing.offset_in_view(node).is_some();
                absent(writing, field, origin.is_some() || was_moved)?
            }
        }
    }
    Ok(())
}

/// A value that was removed becomes null. One that was never there takes its default.
pub(super) fn absent(
    writing: &mut Writing<'_>,
    field: &Field,
    was_removed: bool,
) -> Result<(), Flaw> {
    writing.step()?;
    let start = writing.out.len();
    for candidate in field.default.iter().filter(|_| !was_removed).chain([&Value::Null]) {
        if default(writing, candidate, field.ty).is_some() {
            return Ok(());
        }
        writing.out.truncate(start);
    }
    if writing.allows_absent { Ok(()) } else { Err(no_value_for(field.name.plain())) }
}

/// A default is spelt by its base type, with bytes as Latin-1. `None` if it is invalid.
fn default(writing: &mut Writing<'_>, written: &Value, ty: TypeId) -> Option<()> {
    writing.step().ok()?;
    let (schema, start) = (writing.schema, writing.out.len());
    match (&schema[ty], written) {
        (Type::Null, Value::Null) => {}
        (Type::Union(branches), _) => {
            return branches.iter().zip(0..).find_map(|(branch, position)| {
                writing.out.truncate(start);
                put_zigzag(writing.out, position);
                default(writing, written, *branch)
            });
        }
        (_, Value::Null) => return None,
        (
            Type::Scalar(scalar @ Scalar { wire: Wire::Bytes | Wire::Fixed(_), .. }),
            Value::String(text),
        ) => {
            let bytes: Vec<u8> = text.chars().map(|c| c.try_into().ok()).collect::<Option<_>>()?;
            if matches!(scalar.wire, Wire::Fixed(size) if size != bytes.len()) {
                return None;
            }
            put(writing.out, *scalar, &Raw::Bytes(bytes.into()));
        }
        (Type::Scalar(scalar), _) => {
            let (base, text) = (Scalar::plain(scalar.wire), written.to_string());
            put(writing.out, base, &base.convert(&Json::trusted(&text)).ok()?);
        }
        _ => value(writing, &Json::trusted(&written.to_string()), ty, None, false).ok()?,
    }
    Some(())
}

/// The elements of an array, or the entries of a map, in one block.
fn items(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    original: Option<&[u8]>,
) -> Result<(), Flaw> {
    let is_map = node.shape() == Shape::Object;
    let (mut originals, mut origins) = (Vec::new(), Vec::new());
    if let Some(bytes) = original {
        origins = writing.origins(node)?;
        let mut skipper = skipper(writing.input());
        read::each_item(&mut Bytes(bytes), |bytes| {
            if is_map {
                read::sized(bytes)?;
            }
            originals.push(skip(&mut skipper, bytes, ty)?);
            Ok(())
        })?;
    }
    if !node.children().is_empty() {
        put_zigzag(writing.out, node.children().len() as i64);
    }
    for (position, child) in node.children().iter().enumerate() {
        if is_map {
            put_sized(writing.out, child.plain_name().as_bytes());
        }
        let origin = origins.get(position).copied().flatten().map(|position| originals[position]);
        value(writing, &child.value, ty, origin, false).map_err(|flaw| flaw.below("*"))?;
    }
    writing.out.push(0);
    Ok(())
}

/// Needs no bounds, since it goes over bytes that were read within them.
pub(super) fn skipper(schema: &Schema) -> Reading<'_> {
    Reading { is_muted: true, ..Reading::new(schema, usize::MAX, Bounds { max_size: 0, room: 0 }) }
}

pub(super) fn skip<'a>(
    skipper: &mut Reading<'_>,
    bytes: &mut Bytes<'a>,
    ty: TypeId,
) -> Result<Origin<'a>, Flaw> {
    let start = bytes.0;
    read::value(skipper, bytes, ty)?;
    Ok(Origin { bytes: bytes.since(start), ty })
}

pub(super) fn put(out: &mut Vec<u8>, scalar: Scalar, raw: &Raw<'_>) {
    match raw {
        Raw::Boolean(value) => out.push((*value).into()),
        Raw::Integer(number) => put_zigzag(out, *number as i64),
        Raw::Float(value) => out.extend(value.to_le_bytes()),
        Raw::Double(value) => out.extend(value.to_le_bytes()),
        Raw::Text(text) | Raw::Spelt(text) => put_sized(out, text.as_bytes()),
        Raw::Bytes(bytes) if matches!(scalar.wire, Wire::Fixed(_)) => out.extend(&**bytes),
        Raw::Bytes(bytes) => put_sized(out, bytes),
        Raw::Scaled(scale, digits) => {
            put_zigzag(out, (*scale).into());
            put_sized(out, digits);
        }
    }
}

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    put_zigzag(out, bytes.len() as i64);
    out.extend(bytes);
}
