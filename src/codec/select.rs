//! Follows a path through a schema.

use std::collections::BTreeSet;

use super::schema::{Schema, Type, TypeId};
use crate::record::path::Move;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SchemaPlace {
    pub ty: TypeId,
    /// The record and the field's position in it, unless this is an element or an entry.
    pub field: Option<(TypeId, usize)>,
    /// Whether the path selects it whatever the record holds.
    pub is_certain: bool,
}

pub fn select(schema: &Schema, root: TypeId, moves: &[Move]) -> BTreeSet<SchemaPlace> {
    let mut places = BTreeSet::from([SchemaPlace { ty: root, field: None, is_certain: true }]);
    for step in moves {
        let mut next = BTreeSet::new();
        for place in places {
            let types = match step {
                Move::Descendants(_) => Vec::from_iter(schema.reachable([place.ty])),
                Move::Parent => Vec::from_iter(schema.reachable([root])),
                _ => schema.branches(place.ty),
            };
            for ty in types {
                follow(schema, SchemaPlace { ty, ..place }, step, &mut next);
            }
        }
        places = next;
    }
    places
}

fn follow(schema: &Schema, from: SchemaPlace, step: &Move, next: &mut BTreeSet<SchemaPlace>) {
    let uncertain = |ty| SchemaPlace { ty, field: None, is_certain: false };
    let takes = |name: &str| match step {
        Move::Members(names) => names.iter().any(|wanted| wanted == name),
        Move::Descendants(Some(wanted)) => wanted == name,
        _ => true,
    };
    match (&schema[from.ty], step) {
        (Type::Record(_), Move::Parent) => next.extend([uncertain(from.ty)]),
        (_, Move::Parent) => {}
        (Type::Array(element), Move::Children) => {
            next.extend([SchemaPlace { ty: *element, field: None, ..from }])
        }
        (Type::Array(element), Move::SomeElements | Move::Predicate) => {
            next.extend([uncertain(*element)])
        }
        (_, Move::Predicate) => next.extend([SchemaPlace { is_certain: false, ..from }]),
        (_, Move::SomeElements) => {}
        (Type::Map { value, .. }, Move::Children) => {
            next.extend([SchemaPlace { ty: *value, field: None, ..from }])
        }
        (Type::Map { value, .. }, _) => next.extend([uncertain(*value)]),
        (Type::Record(record), _) => {
            for (position, field) in record.fields().iter().enumerate() {
                if takes(field.name.plain()) {
                    next.insert(SchemaPlace {
                        ty: field.ty,
                        field: Some((from.ty, position)),
                        ..from
                    });
                }
            }
            let takes_only_fields = matches!(step, Move::Members(names) if names.iter().all(|name| record.field(name).is_some()));
            next.extend(record.other_types().filter(|_| !takes_only_fields).map(uncertain));
        }
        _ => {}
    }
}

/// Whether the moves may lead from `root` to a date or a timestamp.
pub fn leads_to_time(schema: &Schema, root: TypeId, moves: &[Move]) -> bool {
    let places = select(schema, root, moves).into_iter();
    places.flat_map(|place| schema.scalars(place.ty)).any(|scalar| scalar.is_time())
}

/// Whether the moves lead from `root` to bytes, or to an array of them, and to no other scalar.
pub fn leads_only_to_bytes(schema: &Schema, root: TypeId, moves: &[Move]) -> bool {
    let places = select(schema, root, &[moves, &[Move::Predicate]].concat()).into_iter();
    let scalars = Vec::from_iter(places.flat_map(|place| schema.scalars(place.ty)));
    !scalars.is_empty() && scalars.iter().all(|scalar| scalar.is_bytes())
}

/// False only if the two part at a member before either takes any other step.
pub fn may_overlap(left: &[Move], right: &[Move]) -> bool {
    for pair in left.iter().zip(right) {
        let (Move::Members(left), Move::Members(right)) = pair else { break };
        if !left.iter().any(|name| right.contains(name)) {
            return false;
        }
    }
    true
}

/// The types that a record may hold in more than one place of its schema.
pub fn shared_types(schema: &Schema, root: TypeId) -> BTreeSet<TypeId> {
    let (mut used, mut used_again) = (BTreeSet::from([root]), Vec::new());
    for ty in schema.reachable([root]) {
        used_again.extend(schema[ty].parts().into_iter().filter(|part| !used.insert(*part)));
    }
    schema.reachable(used_again)
}
