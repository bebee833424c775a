//! Text and completion fields are not indexed by their whole values. A search on one finds
//! candidates, and each is then checked against its `_source`.

use std::borrow::Cow;

use super::key_values::values_of_part;
use super::mapping::covers;
use super::stored::text_of;
use super::{Class, Group, Indices, MappedField, values_of};
use crate::config::Op;
use crate::record::json::Shape;
use crate::rules::{Coordinate, Key, Lookup, Source};

/// Whether the server may find documents for this coordinate that do not have its value.
pub fn needs_check(coordinate: &Coordinate, field: &MappedField) -> bool {
    field.class.is_analysed()
        && matches!(coordinate.op, Op::Literal | Op::Any)
        && coordinate.place_in_query.is_none()
}

/// The fields of the group that [`has_key`] reads.
pub fn checked_fields<'g>(
    lookup: &'g Lookup,
    group: &'g Group,
) -> impl Iterator<Item = &'g MappedField> {
    let pairs = lookup.coordinates.iter().zip(&group.fields);
    pairs.filter(|(coordinate, field)| needs_check(coordinate, field)).map(|(_, field)| field)
}

/// Why the coordinate at this position would give wrong answers in the group, for lack of whole values.
pub fn objection(
    lookup: &Lookup,
    indices: &Indices,
    group: &Group,
    position: usize,
) -> Option<String> {
    let coordinate = &lookup.coordinates[position];
    let field = &group.fields[position];
    let name = &coordinate.field;
    let index = group.indices.first()?;
    let is_comparison = matches!(coordinate.op, Op::Lt | Op::Lte | Op::Gt | Op::Gte);
    if field.class == Class::Text && is_comparison {
        return Some(format!(
            "`{name}` is only text in `{index}`, so `op: {}` would compare each of its words alone; map it as a keyword, a number or a date",
            coordinate.op.name()
        ));
    }
    if !needs_check(coordinate, field) {
        return None;
    }
    let fix = "give it a keyword sub-field, or use `op: words` to match by its words";
    for index in &group.indices {
        let is_lost = |name: &&String| !indices.open[index].keeps_in_source(name);
        if let Some(lost) = field.source_names.iter().find(is_lost) {
            return Some(format!(
                "`{name}` is not indexed whole, and the `_source` of `{index}` lacks `{lost}` to check hits against; {fix}"
            ));
        }
    }
    if let Some(exposed) = field.source_names.iter().find(|name| would_be_exposed(lookup, name)) {
        return Some(format!(
            "`{name}` is not indexed whole in `{index}`, so `{exposed}` is fetched to check hits, and `copy` could take it although `source_fields` leaves it out; copy only the other fields by name, or add `{exposed}` to `source_fields`, or {fix}"
        ));
    }
    let path = field.nested.first()?;
    let neighbours = group.fields.iter().filter(|other| other.nested.first() == Some(path));
    (neighbours.count() > 1).then(|| {
        format!(
            "`{name}` is not indexed whole in `{index}`, so a hit cannot show that one element of `{path}` meets all coordinates; {fix}"
        )
    })
}

/// Whether `source_fields` leaves this name out, and a copy could reach it once it is fetched.
fn would_be_exposed(lookup: &Lookup, name: &str) -> bool {
    let listed = &lookup.source_fields;
    if listed.is_empty() || listed.iter().any(|pattern| covers(pattern, name)) {
        return false;
    }
    let mut copies = lookup.copies.iter().filter(|copy| copy.from.source() == Source::Document);
    copies.any(|copy| {
        copy.from.field().is_none_or(|copied| covers(&copied, name) || covers(name, &copied))
    })
}

/// Whether a candidate has the key's value in each field that needs a check.
pub fn has_key(lookup: &Lookup, group: &Group, key: Key<'_>, source: &str) -> bool {
    for ((coordinate, field), part) in lookup.coordinates.iter().zip(&group.fields).zip(key.parts())
    {
        if !needs_check(coordinate, field) {
            continue;
        }
        let stored = stored_texts(field, source);
        let wanted = values_of_part(part, coordinate.or_missing);
        let is_wanted =
            |text: &Cow<'_, str>| wanted.iter().any(|value| is_equal(field, text, &value.text));
        let passes =
            if stored.is_empty() { coordinate.or_missing } else { stored.iter().any(is_wanted) };
        if !passes {
            return false;
        }
    }
    true
}

fn is_equal(field: &MappedField, stored: &str, wanted: &str) -> bool {
    // One letter for one, as Lucene does it.
    let lower = |letter: char| letter.to_lowercase().next();
    match field.class {
        Class::Text => stored.chars().map(lower).eq(wanted.chars().map(lower)),
        _ => stored == wanted,
    }
}

fn stored_texts<'s>(field: &MappedField, source: &'s str) -> Vec<Cow<'s, str>> {
    let mut texts = Vec::new();
    for value in field.source_names.iter().flat_map(|name| values_of(source, name)) {
        // A completion field also takes objects with a weight.
        let inputs =
            if Shape::of(value) == Shape::Object { values_of(value, "input") } else { vec![value] };
        texts.extend(inputs.into_iter().filter_map(text_of));
    }
    texts
}
