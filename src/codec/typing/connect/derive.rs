//! Derives an envelope's output schema by the rules for Avro, so that no record has a say in it.
//!
//! Structs of one name, such as Debezium's `before` and `after`, stay alike: a sink that writes Avro
//! or Parquet defines each name once.

use std::collections::{BTreeMap, BTreeSet};

use super::below_payload;
use super::schema::{ChildPath, ConnectType};
use crate::codec::calculated;
use crate::codec::changes::{Creatable, SPELT_BYTES_INTO_BYTES, Write};
use crate::codec::error::{CodecError, Result};
use crate::codec::scalar::Scalar;
use crate::codec::typing::Typing;
use crate::record::ValueType;
use crate::record::path::Move;

/// Bounds the fields that one write, or the values of one record, add to a schema.
const MAX_ADDED: usize = 10_000;

/// The fields that were added to a schema.
#[derive(Default)]
pub struct StructAdditions {
    /// For each struct's name, where one of that name gained which field.
    by_struct: BTreeMap<String, Vec<(ChildPath, String)>>,
    count: usize,
}

pub fn derive(mut schema: ConnectType, typing: &Typing) -> Result<ConnectType> {
    for write in &typing.writes {
        let Some(moves) = below_payload(&write.to) else { continue };
        declare(&mut schema, moves, write)?;
        for place in schema.select(moves) {
            let field = schema.at_mut(&place.route);
            let single = if field.is_array() { &field.children[0] } else { &*field };
            if write.spells_bytes && single.scalar().is_some_and(Scalar::is_bytes) {
                let key = &write.config_key;
                return Err(CodecError::mismatch(format!("in {key}, {SPELT_BYTES_INTO_BYTES}")));
            }
            field.takes_calculated |= write.is_calculated;
            field.takes_dates |= write.is_from_dates;
        }
    }
    remove(&mut schema, &typing.removals);
    Ok(schema)
}

/// A value of unknown type is left out here, and declared in each record that has it.
fn declare(schema: &mut ConnectType, moves: &[Move], write: &Write) -> Result<()> {
    let Some(mut wanted) = schema_for(&write.value_type, schema) else { return Ok(()) };
    if write.appends && !wanted.is_array() {
        wanted = ConnectType::array_of(wanted);
    }
    let (leading, steps) = write.split_creatable(moves);
    for step in steps.into_iter().rev() {
        wanted = match step {
            Creatable::Member(name) => {
                let mut parent = ConnectType::empty_struct();
                parent.add_field(name, wanted);
                parent
            }
            Creatable::Array => ConnectType::array_of(wanted),
        };
    }
    let mut additions = StructAdditions::default();
    for place in schema.select(leading) {
        additions.add_missing(schema, &place.route, &wanted)?;
    }
    additions.add_to_structs_of_the_same_name(schema)
}

fn schema_for(value_type: &ValueType, payload: &ConnectType) -> Option<ConnectType> {
    match value_type {
        ValueType::Array(element) => schema_for(element, payload).map(ConnectType::array_of),
        ValueType::Object(members) => {
            let mut object = ConnectType::empty_struct();
            for (name, member) in members {
                if let Some(field) = schema_for(member, payload) {
                    object.add_field(name, field);
                }
            }
            Some(object).filter(|object| !object.children.is_empty())
        }
        ValueType::Like(moves) => match &payload.select(below_payload(moves)?)[..] {
            [only] => Some(payload.at(&only.route).for_new_field()),
            _ => None,
        },
        ValueType::FirstOf(choices) => choices.iter().find_map(|one| schema_for(one, payload)),
        ValueType::Calculated(formula) => {
            let result = calculated::result_type_by(formula, &|moves| {
                if moves.contains(&Move::Parent) {
                    return vec![None];
                }
                let places = below_payload(moves).map_or(Vec::new(), |moves| payload.select(moves));
                places.iter().map(|place| payload.at(&place.route).scalar()).collect()
            });
            // Left to each value, the type would change with every result that happens to be whole.
            ConnectType::of_scalar(&result).or_else(|| ConnectType::of_scalar(&ValueType::Double))
        }
        single => ConnectType::of_scalar(single),
    }
}

impl StructAdditions {
    /// Adds the fields of `wanted` that the schema at `route` lacks. One that it has keeps its type.
    fn add_missing(
        &mut self,
        root: &mut ConnectType,
        route: &[usize],
        wanted: &ConnectType,
    ) -> Result<()> {
        for (name, child) in &wanted.children {
            let present = root.at(route);
            let position = match (present.type_name(), wanted.type_name()) {
                ("struct", "struct") => present.children.get_index_of(name),
                ("map", "struct" | "map") | ("array", "array") => Some(0),
                _ => return Ok(()),
            };
            match position {
                Some(position) => self.add_missing(root, &[route, &[position]].concat(), child)?,
                None => self.add_field(root, route, name, child.clone())?,
            }
        }
        Ok(())
    }

    pub fn add_field(
        &mut self,
        root: &mut ConnectType,
        route: &[usize],
        name: &str,
        field: ConnectType,
    ) -> Result<()> {
        self.count(&field)?;
        let parent = root.at_mut(route);
        parent.add_field(name, field);
        if let Some(struct_name) = parent.name() {
            let fields = self.by_struct.entry(struct_name.to_owned()).or_default();
            fields.push((route.to_vec(), name.to_owned()));
        }
        Ok(())
    }

    pub fn add_to_structs_of_the_same_name(mut self, root: &mut ConnectType) -> Result<()> {
        let structs = structs_by_name(root);
        for (struct_name, fields) in std::mem::take(&mut self.by_struct) {
            let mut done = BTreeSet::new();
            for (source, name) in fields.iter().filter(|(_, name)| done.insert(name)) {
                let field = root.at(source).children[name].clone();
                for route in &structs[&struct_name] {
                    if !root.at(route).children.contains_key(name) {
                        self.count(&field)?;
                        root.at_mut(route).add_field(name, field.clone());
                    }
                }
            }
        }
        Ok(())
    }

    fn count(&mut self, field: &ConnectType) -> Result<()> {
        self.count += field.count();
        if self.count > MAX_ADDED { Err(CodecError::too_large()) } else { Ok(()) }
    }
}

fn structs_by_name(root: &ConnectType) -> BTreeMap<String, Vec<ChildPath>> {
    let below = root.select(&[Move::Descendants(None)]).into_iter().map(|place| place.route);
    let mut structs = BTreeMap::<_, Vec<_>>::new();
    for route in below.chain([ChildPath::new()]) {
        let schema = root.at(&route);
        if let (true, Some(name)) = (schema.is_struct(), schema.name()) {
            structs.entry(name.to_owned()).or_default().push(route);
        }
    }
    structs
}

/// A field leaves if it is always taken, from every struct of that name. Otherwise it becomes optional.
fn remove(root: &mut ConnectType, removals: &[Vec<Move>]) {
    // By struct and field, whether it is always taken there.
    let mut taken = BTreeMap::<(ChildPath, String), bool>::new();
    for moves in removals.iter().filter_map(|moves| below_payload(moves)) {
        for mut place in root.select(moves) {
            let Some(position) = place.route.pop() else { continue };
            let parent = root.at(&place.route);
            if let (true, Some((name, _))) =
                (parent.is_struct(), parent.children.get_index(position))
            {
                *taken.entry((place.route, name.clone())).or_default() |= place.is_certain;
            }
        }
    }
    let structs = structs_by_name(root);
    let mut leaves = BTreeMap::new();
    for key @ (route, name) in taken.keys() {
        if leaves.contains_key(key) {
            continue;
        }
        let alike =
            root.at(route).name().map_or(std::slice::from_ref(route), |name| &structs[name]);
        let fields: Vec<_> = alike.iter().map(|route| (route.clone(), name.clone())).collect();
        let is_always_taken = fields.iter().all(|field| taken.get(field) == Some(&true));
        leaves.extend(fields.into_iter().map(|field| (field, is_always_taken)));
    }
    // From the last struct to the first, so that the routes hold.
    for ((route, name), is_always_taken) in leaves.into_iter().rev() {
        let fields = &mut root.at_mut(&route).children;
        if is_always_taken {
            fields.shift_remove(&name);
        } else if let Some(field) = fields.get_mut(&name) {
            field.make_optional();
        }
    }
}
