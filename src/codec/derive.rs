//! Derives the output's schema: the input's, with a field for each target and without what is removed.
//!
//! It is an edited copy, so a type has the same id in both. No record has a say in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::changes::{Changes, Write};
use super::document::Format;
use super::json_schema::new_types::{OpenObjects, Undeclared};
use super::new_types::{self, Additions};
use super::schema::{Field, Schema, Type, TypeId};
use super::select::{leads_to_time, select, shared_types};
use crate::record::ValueType;
use crate::record::path::Move;

/// A mistake, under the key of the setting that would mend it.
pub struct Refusal {
    pub key: String,
    pub message: String,
}

/// How a derived schema stands to the input's.
pub struct Derived {
    pub input: Arc<Schema>,
    pub undeclared: Vec<Undeclared>,
    /// Whether the job asks for another type than the output's subject has for one of its fields.
    pub retypes_field: bool,
    /// By type: whether its values' bytes differ between the two.
    is_changed: Vec<bool>,
    /// For each type that a record can have, which of its fields nothing touches.
    hidden: BTreeMap<TypeId, Vec<bool>>,
}

impl Derived {
    pub fn is_changed(&self, ty: TypeId) -> bool {
        self.is_changed[ty]
    }

    pub fn hidden(&self, root: TypeId) -> &[bool] {
        self.hidden.get(&root).map_or(&[], Vec::as_slice)
    }
}

/// `registered` is the output subject's latest schema, whose types and numbers are kept.
pub fn derive(
    format: Format,
    input: &Arc<Schema>,
    root: TypeId,
    changes: &Changes,
    registered: Option<&Schema>,
    open_objects: OpenObjects,
) -> Result<(Schema, Derived), Refusal> {
    let mut additions =
        Additions::new(format, Schema::clone(input), root, registered, open_objects);
    for write in &changes.writes {
        add_target(&mut additions, write);
    }
    for moves in &changes.removals {
        remove(format, &mut additions.schema, root, moves);
    }
    let undeclared = additions.undeclared(&changes.removals);
    let retypes_field = additions.retypes_field;
    let output = additions.finish()?;
    for write in &changes.writes {
        for date in &write.dates {
            if let Some(message) = date.format.refusal()
                && leads_to_time(&output, root, &[&write.to[..], &date.moves[..]].concat())
            {
                return Err(Refusal { key: write.config_key.clone(), message });
            }
        }
    }
    let is_changed = changed_types(input, &output);
    let mut hidden = BTreeMap::new();
    for ty in input.branches(root) {
        let Some((before, after)) = input.record(ty).zip(output.record(ty)) else { continue };
        let is_hidden = |field: &Field| {
            changes.touched.as_ref().is_some_and(|touched| !touched.contains(field.name.plain()))
                && after.field(field.name.plain()) == Some(field)
                && !is_changed[field.ty]
                // Writing to one field of a oneof bears on the others.
                && field.oneof.is_none()
        };
        hidden.insert(ty, before.fields().iter().map(is_hidden).collect());
    }
    Ok((output, Derived { input: input.clone(), undeclared, retypes_field, is_changed, hidden }))
}

fn add_target<'a>(additions: &mut Additions<'a>, write: &'a Write) {
    let Some(value) = additions.without_absent(&write.value_type) else { return };
    let value = match &value {
        array @ ValueType::Array(_) => array.clone(),
        like @ ValueType::Like(_) if additions.is_array(like) => like.clone(),
        element if write.appends => ValueType::array_of(element.clone()),
        value => value.clone(),
    };
    // Only the members after the last other step can be created.
    let is_member = |step: &&Move| matches!(step, Move::Members(names) if names.len() == 1);
    let members = write.to.iter().rev().take_while(is_member).count();
    let (leading, members) = write.to.split_at(write.to.len() - members);
    let nested = members.iter().rev().fold(value, |inner, step| match step {
        Move::Members(names) => ValueType::Object(vec![(names[0].clone(), inner)]),
        _ => inner,
    });
    for place in select(&additions.schema, additions.root, leading) {
        make_room(additions, place.ty, &nested, write, members.len());
    }
}

/// Adds the fields that `ty` lacks for such a value. The target lies `depth` members further down.
fn make_room<'a>(
    additions: &mut Additions<'a>,
    ty: TypeId,
    value: &ValueType,
    write: &'a Write,
    depth: usize,
) {
    let branches = additions.schema.branches(ty);
    for &branch in &branches {
        match (&additions.schema[branch], value) {
            (Type::Record(_), ValueType::Unknown) if depth == 0 && write.to.is_empty() => {
                additions.note_unknown_members(write)
            }
            (Type::Array(element), ValueType::Array(inner)) => {
                make_room(additions, *element, inner, write, 0)
            }
            (_, ValueType::Object(members)) => {
                for (name, inner) in members {
                    make_room_for_member(additions, branch, &branches, (name, inner), write, depth);
                }
            }
            _ => {}
        }
    }
}

/// `branches` are all the types that the object may have, `parent` among them.
fn make_room_for_member<'a>(
    additions: &mut Additions<'a>,
    parent: TypeId,
    branches: &[TypeId],
    (name, value): (&str, &ValueType),
    write: &'a Write,
    depth: usize,
) {
    let existing = match &additions.schema[parent] {
        Type::Map { value, .. } => Some(*value),
        Type::Record(record) => match record.field(name) {
            Some(field) => Some(field.ty),
            None => additions.type_without_field(parent, branches, (name, value), write),
        },
        _ => return,
    };
    let existing = existing.filter(|_| !additions.lacks_type(parent, name));
    let ty =
        existing.unwrap_or_else(|| additions.add_field(parent, name, value, write, depth == 1));
    make_room(additions, ty, value, write, depth.saturating_sub(1));
}

fn remove(format: Format, schema: &mut Schema, root: TypeId, moves: &[Move]) {
    let takes_every_use = matches!(moves, [Move::Descendants(_)]);
    let shared = if takes_every_use { BTreeSet::new() } else { shared_types(schema, root) };
    // From the last field to the first, so that positions hold.
    let mut fields = BTreeMap::<_, bool>::new();
    for place in select(schema, root, moves) {
        if let Some((record, position)) = place.field {
            *fields.entry((record, position)).or_default() |=
                place.is_certain && !shared.contains(&record);
        }
    }
    for ((record, position), is_always_taken) in fields.into_iter().rev() {
        let Some(mut field) = schema.record(record).map(|record| record.fields()[position].clone())
        else {
            continue;
        };
        if !is_always_taken {
            new_types::make_optional(format, schema, &mut field);
        }
        if let Type::Record(record) = &mut schema.types[record] {
            record.edit(|fields| {
                drop(fields.splice(position..=position, (!is_always_taken).then_some(field)))
            });
        }
    }
}

/// The records that were edited, and all that hold one.
fn changed_types(input: &Schema, output: &Schema) -> Vec<bool> {
    let mut holders = vec![Vec::new(); output.types.len()];
    let mut left = Vec::new();
    for (ty, definition) in output.types.iter().enumerate() {
        for part in definition.parts() {
            holders[part].push(ty);
        }
        if input.record(ty).map(|record| record.fields())
            != output.record(ty).map(|record| record.fields())
        {
            left.push(ty);
        }
    }
    let mut is_changed = vec![false; output.types.len()];
    while let Some(ty) = left.pop() {
        if !std::mem::replace(&mut is_changed[ty], true) {
            left.extend(&holders[ty]);
        }
    }
    is_changed
}
