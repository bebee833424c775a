//! Writes a record as JSON that has the types and members which its schema names.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::{Meaning, Scalar, Wire, is_rfc_3339};
use crate::codec::schema::{Presence, RecordType, Type, TypeId};
use crate::codec::writing::{
    Writing, array_of_one, is_one_value, no_place_for, no_value_for, not_null,
};
use crate::record::json::{self, Json, Shape};

pub fn write(writing: &mut Writing<'_>, node: &Json<'_>, ty: TypeId) -> Result<()> {
    writing.step()?;
    if writing.is_from_view(node) && !node.is_edited() {
        writing.out.extend(node.original_text().bytes());
        return Ok(());
    }
    match &writing.schema[ty] {
        Type::Null if node.shape() != Shape::Null => return Err(not_null(node.shape())),
        Type::Scalar(scalar) => {
            let text = spelling(writing, node, ty, *scalar)?;
            let constraints = writing.schema.constraints.get(&ty);
            if let Some(keyword) = constraints.and_then(|rules| rules.broken_by(&text)) {
                return Err(CodecError::mismatch(format!(
                    "the schema's `{keyword}` does not allow the value"
                )));
            }
            writing.out.extend(text.bytes());
        }
        Type::Array(_) if is_one_value(node) => write(writing, &array_of_one(node), ty)?,
        Type::Array(element) => writing
            .within(node, Shape::Array, |writing| children(writing, node, |_| Some(*element)))?,
        Type::Record(record) => {
            writing.within(node, Shape::Object, |writing| object(writing, node, record))?
        }
        Type::Union(_) | Type::All(_) => combined(writing, node, ty)?,
        _ => writing.out.extend(node.text().bytes()),
    }
    Ok(())
}

/// A value that fits as it is keeps its spelling.
fn spelling<'a>(
    writing: &Writing<'_>,
    node: &Json<'a>,
    ty: TypeId,
    scalar: Scalar,
) -> Result<Cow<'a, str>> {
    let (text, shape) = (node.original_text(), node.shape());
    // A decimal that the job moves may be in Base64, which can look like a number.
    if matches!(scalar.meaning, Meaning::Decimal { .. })
        && writing.derived.is_some_and(|derived| ty < derived.input.types.len())
        && writing.offset_in_view(node).is_some()
        && Scalar::plain(Wire::Bytes).convert(node).is_ok()
    {
        return Ok(text.into());
    }
    // Under one of Connect's times, a number counts that type's own unit.
    let is_count = scalar.wire == Wire::JsonInteger && shape == Shape::Number;
    let scalar = if is_count { Scalar::plain(scalar.wire) } else { scalar };
    let raw = writing.convert(node, ty, scalar)?;
    let fits = match scalar.meaning {
        Meaning::Plain => scalar.is_meant_for(shape),
        Meaning::DateText => shape == Shape::String,
        Meaning::Instant(_) if scalar.wire == Wire::Text => {
            json::unquote(text).is_some_and(|text| is_rfc_3339(&text))
        }
        _ => false,
    };
    if fits {
        return Ok(text.into());
    }
    let mut text = String::new();
    let is_shown_as_stored = matches!(scalar.wire, Wire::JsonInteger | Wire::Bytes);
    let shown = if is_shown_as_stored { Scalar::plain(scalar.wire) } else { scalar };
    shown.show(&raw, &mut text);
    Ok(text.into())
}

/// Follows the references on the way in a loop, so that only the record's nesting takes depth.
fn combined(writing: &mut Writing<'_>, node: &Json<'_>, ty: TypeId) -> Result<()> {
    let schema = writing.schema;
    let (mut required, mut seen, mut left) = (Vec::new(), BTreeSet::new(), vec![ty]);
    while let Some(ty) = left.pop() {
        writing.step()?;
        match &schema[ty] {
            _ if !seen.insert(ty) => {}
            Type::All(parts) => left.extend(parts),
            _ => required.push(ty),
        }
    }
    let start = writing.out.len();
    let mut converted = None;
    for part in required {
        let branches = schema.branches(part);
        if fits_one_as_it_is(writing, node, &branches)? {
            continue;
        }
        writing.first_fit(node, &branches, |writing, position| {
            write(writing, node, branches[position])
        })?;
        // Each part checks the value. One that had to convert something gives its text.
        let text = writing.out.split_off(start);
        if converted.is_none() || text != node.text().as_bytes() {
            converted = Some(text);
        }
    }
    writing.out.extend(converted.unwrap_or_else(|| node.text().into_owned().into()));
    Ok(())
}

/// Branches may differ in what is not checked here, so one that would convert may be the wrong one.
fn fits_one_as_it_is(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    branches: &[TypeId],
) -> Result<bool> {
    let has_choice = writing.schema.has_choice(branches);
    for branch in branches.iter().filter(|_| has_choice) {
        let start = writing.out.len();
        let written = write(writing, node, *branch);
        let text = writing.out.split_off(start);
        match written {
            Ok(()) if text == node.text().as_bytes() => return Ok(true),
            Err(error) if !error.is_mismatch() => return Err(error),
            _ => {}
        }
    }
    Ok(false)
}

fn object(writing: &mut Writing<'_>, node: &Json<'_>, record: &RecordType) -> Result<()> {
    let is_new = !writing.is_from_view(node) && !writing.allows_absent;
    for field in
        record.fields().iter().filter(|field| is_new && field.presence == Presence::Required)
    {
        node.find_member(&field.name).ok_or_else(|| no_value_for(field.name.plain()))?;
    }
    children(writing, node, |name| {
        let of_field = record.field(name).map(|field| field.ty);
        of_field.or_else(|| record.type_by_pattern(name)).or(record.others)
    })
}

fn children(
    writing: &mut Writing<'_>,
    node: &Json<'_>,
    type_of: impl Fn(&str) -> Option<TypeId>,
) -> Result<()> {
    let is_object = node.shape() == Shape::Object;
    writing.out.push(if is_object { b'{' } else { b'[' });
    let start = writing.out.len();
    for child in node.children() {
        let (name, is_from_view) = (child.plain_name(), writing.is_from_view(&child.value));
        let ty = type_of(&name);
        if ty.is_none() && !is_from_view {
            if writing.may_leave_out(&child.value) {
                continue;
            }
            return Err(no_place_for(&name));
        }
        if writing.out.len() > start {
            writing.out.push(b',');
        }
        if is_object {
            writing.out.extend(child.name.bytes().chain(*b":"));
        }
        match ty {
            Some(ty) => write(writing, &child.value, ty)
                .map_err(|error| error.below(if is_object { &name } else { "*" }))?,
            None => writing.out.extend(child.value.text().bytes()),
        }
    }
    writing.out.push(if is_object { b'}' } else { b']' });
    Ok(())
}
