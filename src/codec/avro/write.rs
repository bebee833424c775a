//! Writes a record as Avro, copying the bytes of all that is untouched.

use std::ops::Range;

use serde_json::Value;

use super::read;
use super::schema::split_name;
use crate::codec::error::Result;
use crate::codec::hidden::{Hidden, NONE_HIDDEN};
use crate::codec::reading::Reading;
use crate::codec::scalar::{Raw, Scalar, Wire};
use crate::codec::schema::{Field, RecordType, SimpleType, Type, TypeId};
use crate::codec::tail::{AddedField, Content};
use crate::codec::wire::{ByteReader, put_zigzag};
use crate::codec::writing::{
    Writing, array_of_one, is_one_value, no_such_symbol, no_value_for, not_null,
};
use crate::record::Written;
use crate::record::json::{self, Json, Shape};

/// The bytes that a value was read from, and the type that it was read by.
#[derive(Clone, Copy)]
struct OriginalValue<'a> {
    bytes: &'a [u8],
    ty: TypeId,
}

/// Finds a record's fields in the bytes that it was read from, and goes no further than it is asked.
struct OriginalFields<'a> {
    fields: &'a [Field],
    /// How many of them lie before `rest`.
    passed: usize,
    rest: &'a [u8],
    skipper: Reading<'a>,
}

impl<'a> OriginalFields<'a> {
    /// The bytes of the fields at these positions, which follow any that were taken before.
    fn take(&mut self, positions: Range<usize>) -> Result<&'a [u8]> {
        let before = &self.fields[self.passed..positions.start];
        let start = read::after_fields(&mut self.skipper, self.rest, before)?;
        self.passed = positions.end;
        self.rest = if positions.end == self.fields.len() {
            &[]
        } else {
            read::after_fields(&mut self.skipper, start, &self.fields[positions])?
        };
        Ok(&start[..start.len() - self.rest.len()])
    }

    #[inline]
    fn copy(&mut self, positions: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        if !positions.is_empty() {
            out.extend(self.take(positions)?);
        }
        Ok(())
    }
}

/// `original` is what the view was read from.
pub fn write(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    original: &[u8],
) -> Result<()> {
    value(writing, node, ty, Some(OriginalValue { bytes: original, ty }), true)
}

pub fn write_added(
    writing: &mut Writing<'_>,
    added: &[AddedField],
    written: &Written<'_>,
) -> Result<()> {
    for added in added {
        match &added.content {
            Content::Value(write) if let Some(text) = written[*write] => {
                if plain(writing, text, added.field.ty).is_none() {
                    value(writing, &Json::trusted(text), added.field.ty, None, false)?
                }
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

/// Writes a value that is stored as it is. Gives `None`, and writes nothing, for any other.
fn plain(writing: &mut Writing<'_>, json: &str, ty: TypeId) -> Option<()> {
    let SimpleType { scalar, null_branch } = writing.schema.simple(ty)?;
    let raw = scalar.convert_plain(json)?;
    if let Some(null) = null_branch {
        put_zigzag(writing.out, (1 - null).into());
    }
    put(writing.out, scalar, &raw);
    Some(())
}

fn value(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    ty: TypeId,
    origin: Option<OriginalValue<'_>>,
    is_root: bool,
) -> Result<()> {
    writing.step()?;
    let (schema, origin) = (writing.schema, origin.filter(|_| writing.is_from_view(node)));
    if let Some(origin) = origin
        && origin.ty == ty
        && writing.is_untouched(node, ty)
    {
        writing.out.extend(origin.bytes);
        return Ok(());
    }
    if origin.is_none() && plain(writing, node.original_text(), ty).is_some() {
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
            let hidden =
                if is_root && origin.is_some() { writing.hidden(ty) } else { &NONE_HIDDEN };
            return writing.within(node, Shape::Object, |writing| {
                record(writing, node, fields, origin, hidden)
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
    origin: Option<OriginalValue<'_>>,
    is_root: bool,
) -> Result<()> {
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
    let mut bytes = ByteReader(origin.bytes);
    let position = match &writing.input()[origin.ty] {
        Type::Union(original) => read::branch(&mut bytes, original)?,
        _ => 0,
    };
    put_zigzag(writing.out, position as i64);
    let ty = branches[position];
    value(writing, node, ty, Some(OriginalValue { bytes: bytes.0, ty }), is_root)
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
) -> Result<Option<StoredBranch>> {
    let schema = writing.schema;
    let Some(original) = writing.original.filter(|_| schema.has_choice(branches)) else {
        return Ok(None);
    };
    let Some(stored) = writing.stored(node)?.map(|stored| stored.ty) else { return Ok(None) };
    // A type has the same id in the input's schema and in a derived one.
    if writing.derived.is_some()
        && let Some(position) = branches.iter().position(|branch| *branch == stored)
    {
        return Ok(Some(StoredBranch::Same(position)));
    }
    let stored = &original.decoder.schema()[stored];
    let find = |test: fn(&Type, &Type) -> bool| {
        branches.iter().position(|branch| test(stored, &schema[*branch]))
    };
    Ok(find(has_same_definition).or_else(|| find(is_similar)).map(StoredBranch::Similar))
}

fn has_same_definition(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Record(left), Type::Record(right)) => left.name == right.name,
        (Type::Enum(left), Type::Enum(right)) => left.numbers == right.numbers,
        (Type::Scalar(left), Type::Scalar(right)) => left == right,
        (Type::Array(_), Type::Array(_)) | (Type::Map { .. }, Type::Map { .. }) => true,
        _ => false,
    }
}

fn is_similar(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Record(left), Type::Record(right)) => {
            split_name(&left.name).1 == split_name(&right.name).1
        }
        (Type::Enum(_), Type::Enum(_)) => true,
        (Type::Scalar(left), Type::Scalar(right)) => left.wire == right.wire,
        _ => false,
    }
}

fn record(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    record: &RecordType,
    original: Option<OriginalValue<'_>>,
    hidden: &Hidden,
) -> Result<()> {
    let members = writing.members(node, record)?;
    let input = original.and_then(|original| writing.input().record(original.ty));
    let input = input.map_or(&[][..], RecordType::fields);
    let rest = original.map_or(&[][..], |original| original.bytes);
    let mut originals =
        OriginalFields { fields: input, passed: 0, rest, skipper: writing.skipper() };
    // The positions of the untouched fields that are yet to be copied, in one piece.
    let mut kept = 0..0;
    for (field, member) in record.fields().iter().zip(members.iter()) {
        let position = field.origin.filter(|position| *position < input.len());
        let is_kept = |position: &usize| match member {
            Some(member) => {
                input[*position].ty == field.ty && writing.is_untouched(member, field.ty)
            }
            None => hidden.has(*position),
        };
        if let Some(position) = position.filter(is_kept) {
            if position != kept.end {
                originals.copy(kept, writing.out)?;
                kept = position..position;
            }
            kept.end += 1;
            continue;
        }
        originals.copy(std::mem::take(&mut kept), writing.out)?;
        let Some(member) = member else {
            let was_moved = field.origin.is_some()
                && writing.derived.is_some()
                && writing.offset_in_view(node).is_some();
            absent(writing, field, position.is_some() || was_moved)?;
            continue;
        };
        let mut origin = None;
        if let Some(at) = position {
            origin = Some(OriginalValue { bytes: originals.take(at..at + 1)?, ty: input[at].ty });
        }
        value(writing, member, field.ty, origin, false)
            .map_err(|error| error.below(field.name.plain()))?;
    }
    originals.copy(kept, writing.out)
}

/// A value that was removed becomes null. One that was never there takes its default.
pub(super) fn absent(writing: &mut Writing<'_>, field: &Field, was_removed: bool) -> Result<()> {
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
) -> Result<()> {
    let is_map = node.shape() == Shape::Object;
    let (mut originals, mut origins) = (Vec::new(), Vec::new());
    if let Some(bytes) = original {
        origins = writing.origins(node)?;
        let mut skipper = writing.skipper();
        read::each_item(&mut ByteReader(bytes), |bytes| {
            if is_map {
                read::sized(bytes)?;
            }
            originals.push(OriginalValue { bytes: read::skip(&mut skipper, bytes, ty)?, ty });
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
        value(writing, &child.value, ty, origin, false).map_err(|error| error.below("*"))?;
    }
    writing.out.push(0);
    Ok(())
}

#[inline(always)]
fn put(out: &mut Vec<u8>, scalar: Scalar, raw: &Raw<'_>) {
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
