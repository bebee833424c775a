//! Derives the output's schema: the input's, with a field for each target and without what is removed.
//!
//! It is an edited copy, so a type has the same id in both. No record has a say in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::changes::{Changes, Creatable, SPELT_BYTES_INTO_BYTES, Write};
use super::document::Format;
use super::error::DeriveError;
use super::hidden::{Hidden, NONE_HIDDEN};
use super::new_types::{SchemaEditor, Undeclared};
use super::schema::{Field, Presence, Schema, SimpleType, Type, TypeId};
use super::select::{leads_only_to_bytes, leads_to_time, select, shared_types};
use crate::record::ValueType;
use crate::record::path::Move;

/// How a derived schema stands to the input's.
pub struct Derived {
    pub input: Arc<Schema>,
    /// By the input's type, worked out once since it is asked for every hidden field.
    pub simple_types: Vec<Option<SimpleType>>,
    pub undeclared: Vec<Undeclared>,
    /// Whether the job asks for another type than the output's subject has for one of its fields.
    pub retypes_field: bool,
    /// The key of a copy that adds a field for each member that a mapping has at present.
    pub copy_of_mapped_members: Option<String>,
    /// By type: whether its values' bytes differ between the two.
    is_changed: Vec<bool>,
    /// For each type that a record can have, which of its fields nothing touches.
    hidden: BTreeMap<TypeId, Hidden>,
}

impl Derived {
    pub fn is_changed(&self, ty: TypeId) -> bool {
        self.is_changed[ty]
    }

    pub fn hidden(&self, root: TypeId) -> &Hidden {
        self.hidden.get(&root).unwrap_or(&NONE_HIDDEN)
    }
}

/// `editor` starts as a copy of `input`.
pub fn derive<'a>(
    mut editor: SchemaEditor<'a>,
    input: &Arc<Schema>,
    changes: &'a Changes,
) -> Result<(Schema, Derived), DeriveError> {
    for write in &changes.writes {
        add_target(&mut editor, write);
    }
    for moves in &changes.removals {
        remove(editor.format, &mut editor.schema, editor.root, moves);
    }
    editor.finish()?;
    let SchemaEditor {
        schema: output,
        root,
        undeclared,
        retypes_field,
        copy_of_mapped_members,
        ..
    } = editor;
    debug_assert!(output.types.len() >= input.types.len(), "each type keeps its id");
    for write in &changes.writes {
        if write.spells_bytes && leads_only_to_bytes(&output, root, &write.to) {
            let message = SPELT_BYTES_INTO_BYTES.into();
            return Err(DeriveError { key: write.config_key.clone(), message });
        }
        for date in &write.dates {
            if let Some(message) = date.format.refusal()
                && leads_to_time(&output, root, &[&write.to[..], &date.moves[..]].concat())
            {
                return Err(DeriveError { key: write.config_key.clone(), message });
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
        hidden.insert(ty, Hidden::new(input, before, is_hidden));
    }
    let derived = Derived {
        input: input.clone(),
        simple_types: (0..input.types.len()).map(|ty| input.simple(ty)).collect(),
        undeclared,
        retypes_field,
        copy_of_mapped_members,
        is_changed,
        hidden,
    };
    Ok((output, derived))
}

fn add_target<'a>(editor: &mut SchemaEditor<'a>, write: &'a Write) {
    let Some(value) = editor.without_absent(&write.value_type) else { return };
    let value = match &value {
        array @ ValueType::Array(_) => array.clone(),
        like @ ValueType::Like(_) if editor.is_array(like) => like.clone(),
        element if write.appends => ValueType::array_of(element.clone()),
        value => value.clone(),
    };
    let (leading, steps) = write.split_creatable(&write.to);
    let nest = |inner, step: &Creatable<'_>| match step {
        Creatable::Member(name) => ValueType::Object(vec![(name.to_string(), inner)]),
        Creatable::Array => ValueType::array_of(inner),
    };
    let nested = steps.iter().rev().fold(value, nest);
    for place in select(&editor.schema, editor.root, leading) {
        make_room(editor, place.ty, &nested, write, steps.len());
    }
}

/// Adds the fields that `ty` lacks for such a value. The target lies `depth` steps further down.
fn make_room<'a>(
    editor: &mut SchemaEditor<'a>,
    ty: TypeId,
    value: &ValueType,
    write: &'a Write,
    depth: usize,
) {
    let branches = editor.schema.branches(ty);
    for &branch in &branches {
        match (&editor.schema[branch], value) {
            (Type::Record(_), ValueType::Unknown) if depth == 0 && write.to.is_empty() => {
                editor.note_unknown_members(write)
            }
            (Type::Array(element), ValueType::Array(inner)) => {
                make_room(editor, *element, inner, write, depth.saturating_sub(1))
            }
            (Type::Map { value: entry, .. }, ValueType::Object(members)) => {
                let entry = *entry;
                for (_, inner) in members {
                    make_room(editor, entry, inner, write, depth.saturating_sub(1));
                }
            }
            (Type::Record(_), ValueType::Object(members)) => {
                for (name, inner) in members {
                    let existing =
                        match editor.schema.record(branch).and_then(|own| own.field(name)) {
                            Some(field) => Some(field.ty),
                            None => {
                                editor.type_without_field(branch, &branches, name, inner, write)
                            }
                        };
                    let ty = match existing {
                        Some(ty) if !editor.lacks_type(branch, name) => ty,
                        None if editor.leaves_out(branch, name, write, depth) => continue,
                        _ => editor.add_field(branch, name, inner, write, depth),
                    };
                    make_room(editor, ty, inner, write, depth.saturating_sub(1));
                }
            }
            _ => {}
        }
    }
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
    for ((ty, position), is_always_taken) in fields.into_iter().rev() {
        let Some(mut record) = schema.record(ty).cloned() else { continue };
        record.edit(|fields| match is_always_taken {
            true => _ = fields.remove(position),
            false => make_optional(format, schema, &mut fields[position]),
        });
        schema.types[ty] = Type::Record(record.into());
    }
}

/// Lets a field be absent, and leaves its values' bytes as they are.
fn make_optional(format: Format, schema: &mut Schema, field: &mut Field) {
    if format != Format::Avro {
        if !matches!(schema[field.ty], Type::Array(_) | Type::Map { .. })
            || format == Format::JsonSchema
        {
            field.presence = Presence::Optional;
        }
        return;
    }
    let mut branches = match &schema[field.ty] {
        Type::Union(branches) => branches.clone(),
        _ => vec![field.ty],
    };
    if !branches.iter().any(|branch| schema.is_null(*branch)) {
        branches.push(schema.add(Type::Null));
        field.ty = schema.add(Type::Union(branches));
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
