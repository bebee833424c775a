//! Adds fields to a schema, with the types, names and numbers that each format has for them.

mod field_numbers;
mod open_objects;
mod value_types;

use std::collections::BTreeMap;

use super::calculated;
use super::changes::{Changes, Write};
use super::compare::kinds;
use super::document::Format;
use super::error::DeriveError;
use super::protobuf;
use super::scalar::{Meaning, Scalar, Wire};
use super::schema::{Field, Presence, RecordType, Schema, Type, TypeId};
use super::select::select;
use crate::record::path::Move;
use crate::record::{ValueType, json};
use field_numbers::number_for;
use value_types::{follows_input, holds, reconciled, scalar_for, type_name, value_type_of};

pub use open_objects::{OpenObjects, Undeclared};

/// Where the readers of a derived schema get it from.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    /// By each record's id. It also keeps the earlier versions.
    Registry(OpenObjects),
    /// It was printed once, and no record says whether it still holds.
    File,
}

pub struct SchemaEditor<'a> {
    pub format: Format,
    pub schema: Schema,
    pub root: TypeId,
    /// The output subject's latest schema, whose types and numbers are kept.
    registered: Option<&'a Schema>,
    /// By record and name. They are judged at the end, since `remove` may take them first.
    added: BTreeMap<(TypeId, String), PendingField<'a>>,
    unknown_members: Option<&'a Write>,
    readers: Readers,
    /// The members that an open object takes without a field.
    pub undeclared: Vec<Undeclared>,
    removals: &'a [Vec<Move>],
    pub retypes_field: bool,
    pub copy_of_mapped_members: Option<String>,
}

struct PendingField<'a> {
    write: &'a Write,
    /// The user's choice for it.
    number: Option<u32>,
    has_type: bool,
    /// Whether it is there only because a mapping has such a member.
    is_mapped_member: bool,
    /// Why the type that the subject has for it cannot hold its values.
    mismatch: Option<String>,
}

/// Where a new type goes.
struct NewPlace {
    /// The name that a record would have there.
    name: String,
    /// Whether it lies in an open object of a JSON Schema, so that a new object is open too.
    is_open: bool,
    /// Whether the user gave the type.
    is_declared: bool,
}

impl<'a> SchemaEditor<'a> {
    pub fn new(
        format: Format,
        schema: Schema,
        root: TypeId,
        registered: Option<&'a Schema>,
        readers: Readers,
        changes: &'a Changes,
    ) -> Self {
        Self {
            format,
            schema,
            root,
            registered,
            added: BTreeMap::new(),
            unknown_members: None,
            readers,
            undeclared: Vec::new(),
            removals: &changes.removals,
            retypes_field: false,
            copy_of_mapped_members: None,
        }
    }

    pub fn is_array(&self, value: &ValueType) -> bool {
        self.find_like(value).is_some_and(|ty| self.schema.element(ty).is_some())
    }

    /// Leaves out what reads a path that this version of the schema lacks, since that writes nothing.
    pub fn without_absent(&self, value: &ValueType) -> Option<ValueType> {
        match value {
            ValueType::Like(moves) => self.may_have(moves).then(|| value.clone()),
            ValueType::FirstOf(choices) => {
                choices.iter().find_map(|choice| self.without_absent(choice))
            }
            ValueType::Array(element) => self.without_absent(element).map(ValueType::array_of),
            ValueType::Object(members) => {
                let present =
                    |(name, value): &(String, _)| Some((name.clone(), self.without_absent(value)?));
                Some(ValueType::Object(members.iter().filter_map(present).collect()))
            }
            ValueType::Calculated(formula) => {
                Some(calculated::result_type(formula, &self.schema, self.root))
            }
            other => Some(other.clone()),
        }
    }

    /// Whether a record can hold something at this path. Anything may lie below a value of any type.
    fn may_have(&self, moves: &[Move]) -> bool {
        let places = |steps: usize| select(&self.schema, self.root, &moves[..steps]);
        let is_above_any = |steps| places(steps).iter().any(|place| self.may_be_any(place.ty));
        !places(moves.len()).is_empty()
            || (self.format == Format::JsonSchema && (0..moves.len()).any(is_above_any))
    }

    fn may_be_any(&self, ty: TypeId) -> bool {
        self.schema.branches(ty).iter().any(|branch| matches!(self.schema[*branch], Type::Any))
    }

    fn registered_field(&self, record: &str, name: &str) -> Option<(&'a Schema, &'a Field)> {
        let schema = self.registered?;
        // A new message is printed at the top of its file, as `Outer_Inner_a` for `Outer.Inner_a`.
        let is_printed_so = |other: &&RecordType| {
            self.format == Format::Protobuf
                && other.name.replace('.', "_") == record.replace('.', "_")
        };
        let found = schema.record_named(record).or_else(|| schema.records().find(is_printed_so))?;
        Some((schema, found.field(name)?))
    }

    /// Whether the field was added for a value of unknown type, so that a later write may give one.
    pub fn lacks_type(&self, record: TypeId, name: &str) -> bool {
        self.added.get(&(record, name.to_owned())).is_some_and(|added| !added.has_type)
    }

    /// For a write that merges an object of unknown members into the record.
    pub fn note_unknown_members(&mut self, write: &'a Write) {
        self.unknown_members = Some(write).filter(|_| self.format != Format::JsonSchema);
    }

    /// Whether a mapping's member gets no field. Bare Avro with one more is unreadable by the earlier schema.
    pub fn leaves_out(&self, record: TypeId, name: &str, write: &Write, depth: usize) -> bool {
        let is_fixed = self.readers == Readers::File
            && self.format == Format::Avro
            && self.registered.is_some();
        let is_new = |parent: &RecordType| self.registered_field(&parent.name, name).is_none();
        is_fixed && is_mapped_member(write, depth) && self.schema.record(record).is_some_and(is_new)
    }

    /// An object gets a record with no fields yet. Gives the field's type.
    ///
    /// `depth` is 1 for the write's target, more for what holds it, and 0 for what it holds.
    pub fn add_field(
        &mut self,
        record: TypeId,
        name: &str,
        value: &ValueType,
        write: &'a Write,
        depth: usize,
    ) -> TypeId {
        let parent = self.schema.record(record).expect("only a record gains fields");
        let earlier = self.registered_field(&parent.name, name);
        let place = NewPlace {
            name: match self.format {
                // As the object is named when the derived schema is read back from a registry.
                Format::JsonSchema => {
                    json::pointer_below(&format!("{}/properties", parent.name), name)
                }
                _ => format!("{}_{name}", parent.name),
            },
            is_open: parent.others.is_some() && !parent.is_closed,
            is_declared: write.is_declared,
        };
        let found = match earlier {
            Some((registered, field)) => self.add_type_after(registered, field.ty, value, &place),
            None => self.add_type(value, &place),
        };
        let mut ty = found.unwrap_or_else(|| self.schema.add(Type::Any));
        if self.needs_wrapper(ty, earlier) {
            ty = self.schema.add(Type::Wrapper(ty));
        }
        let mut mismatch = None;
        if let Some((registered, field)) = earlier {
            let (before, now) = (kinds(registered, field.ty), kinds(&self.schema, ty));
            let is_object = [&before, &now].iter().any(|kinds| kinds.concat().contains("object"));
            self.retypes_field |= before != now
                && before.len() == 1
                && (write.is_declared || (is_object && !matches!(value, ValueType::Like(_))));
            mismatch = value_type_of(registered, field.ty)
                .filter(|kept| !write.is_declared && !follows_input(value) && !holds(kept, value))
                .map(|kept| {
                    let (kept, value) = (type_name(&kept), type_name(value));
                    let holder = if self.readers == Readers::File { "schema" } else { "subject" };
                    format!(
                        "the output's {holder} has `{name}` as {kept}, and its source is now {value}; write it under a new name, or add `type: {kept}` if the values still fit that"
                    )
                });
        }
        let field = Field {
            number: earlier.map_or(0, |(_, field)| field.number),
            ..Field::new(name, self.nullable(ty), None, Presence::Optional)
        };
        if let Some(record) = self.schema.record_mut(record) {
            record.edit(|fields| {
                fields.retain(|other| other.name != field.name);
                fields.push(field);
            });
        }
        let added = PendingField {
            write,
            number: write.number.filter(|_| depth == 1),
            is_mapped_member: is_mapped_member(write, depth),
            has_type: found.is_some(),
            mismatch,
        };
        self.added.insert((record, name.to_owned()), added);
        ty
    }

    /// A Kafka Connect that writes Protobuf's wrappers takes any other scalar for a required column.
    fn needs_wrapper(&self, ty: TypeId, earlier: Option<(&Schema, &Field)>) -> bool {
        let is_wrapper = |schema: &Schema, ty: TypeId| matches!(schema[ty], Type::Wrapper(_));
        let Type::Scalar(scalar) = self.schema[ty] else { return false };
        if self.format != Format::Protobuf || protobuf::wrapper_name(scalar.wire).is_none() {
            return false;
        }
        match earlier {
            Some((registered, field)) => is_wrapper(registered, field.ty),
            None => {
                self.schema.reachable([self.root]).iter().any(|ty| is_wrapper(&self.schema, *ty))
            }
        }
    }

    /// For a field that the output's subject has already, with the type `earlier`.
    fn add_type_after(
        &mut self,
        registered: &Schema,
        earlier: TypeId,
        value: &ValueType,
        place: &NewPlace,
    ) -> Option<TypeId> {
        let mut kept = value_type_of(registered, earlier);
        if self.format == Format::JsonSchema {
            // To give a type to a property that takes any value would be an incompatible change.
            if let Some((Type::Any, arrays)) = registered.within_arrays(earlier)
                && (!place.is_declared || follows_input(value))
            {
                let mut ty = self.schema.add(Type::Any);
                for _ in 0..arrays {
                    let element = self.nullable(ty);
                    ty = self.schema.add(Type::Array(element));
                }
                return Some(ty);
            }
            if let Some(same) = kept.as_ref().and_then(|kept| reconciled(kept, value)) {
                return self.add_type(&same, place);
            }
        }
        kept.take_if(|_| place.is_declared || follows_input(value));
        self.add_type(kept.as_ref().unwrap_or(value), place)
    }

    /// `None` if no type of this format follows from it.
    fn add_type(&mut self, value: &ValueType, place: &NewPlace) -> Option<TypeId> {
        let is_json = self.format == Format::JsonSchema;
        let new = match value {
            ValueType::Like(_) => return self.find_like(value),
            ValueType::Timestamp if is_json && !place.is_declared => {
                Type::Scalar(Scalar { wire: Wire::Text, meaning: Meaning::DateText })
            }
            ValueType::Object(_) => {
                let mut name = place.name.clone();
                while self.schema.record_named(&name).is_some() {
                    name.push('_');
                }
                let mut record = RecordType::new(name, Vec::new());
                record.others = place.is_open.then(|| self.schema.add(Type::Any));
                Type::Record(record.into())
            }
            ValueType::Array(element) => {
                let name = format!("{}{}", place.name, if is_json { "/items" } else { "" });
                let element = self.add_type(element, &NewPlace { name, ..*place })?;
                let is_repeated = matches!(self.schema[element], Type::Array(_) | Type::Map { .. });
                if self.format == Format::Protobuf && is_repeated {
                    return None;
                }
                Type::Array(self.nullable(element))
            }
            single => Type::Scalar(scalar_for(self.format, single)?),
        };
        Some(self.schema.add(new))
    }

    /// The one type that the path leads to.
    fn find_like(&self, value: &ValueType) -> Option<TypeId> {
        let ValueType::Like(moves) = value else { return None };
        let mut places = select(&self.schema, self.root, moves).into_iter();
        let ty = places.next()?.ty;
        (!self.may_be_any(ty) && places.all(|place| place.ty == ty)).then_some(ty)
    }

    /// Null comes first, as Avro needs for a default of null.
    fn nullable(&mut self, ty: TypeId) -> TypeId {
        if self.format == Format::Protobuf || matches!(self.schema[ty], Type::Any) {
            return ty;
        }
        // A JSON Schema's subschema stays whole, since it is printed from its text.
        let mut branches =
            if self.format == Format::JsonSchema { vec![ty] } else { self.schema.branches(ty) };
        branches.retain(|branch| !self.schema.is_null(*branch));
        branches.insert(0, self.schema.add(Type::Null));
        self.schema.add(Type::Union(branches))
    }

    /// Checks the added fields that are left, and numbers them.
    pub fn finish(&mut self) -> Result<(), DeriveError> {
        if let Some(write) = self.unknown_members {
            let message = "merges fields into the record that no mapping names, but the schema has to declare each field; write them one by one";
            return Err(DeriveError { key: write.config_key.clone(), message: message.into() });
        }
        let in_use = self.schema.reachable([self.root]);
        for ((ty, name), added) in self.added.iter().filter(|((ty, _), _)| in_use.contains(ty)) {
            if let Some(record) = self.schema.record_mut(*ty) {
                let key = added.write.config_key.clone();
                if added.is_mapped_member && record.field(name).is_some() {
                    self.copy_of_mapped_members.get_or_insert_with(|| key.clone());
                }
                added
                    .finish(self.format, self.readers, record, name)
                    .map_err(|message| DeriveError { key, message })?;
            }
        }
        Ok(())
    }
}

impl PendingField<'_> {
    fn finish(
        &self,
        format: Format,
        readers: Readers,
        record: &mut RecordType,
        name: &str,
    ) -> Result<(), String> {
        let Some(position) = record.position(name) else { return Ok(()) };
        if let Some(keyword) = record.member_names.broken_by(&json::quote(name)) {
            return Err(format!(
                "the schema's `propertyNames` does not allow the name {name:?} by its `{keyword}`; write the value under another name, or remove it"
            ));
        }
        if let Some(message) = &self.mismatch {
            return Err(message.clone());
        }
        if !self.has_type {
            return Err(format!(
                "the new field `{name}` needs a type, and none follows from the mapping or the input's schema; use the long form, and add one such as `type: string`"
            ));
        }
        if format != Format::JsonSchema && !is_identifier(name) {
            return Err(format!(
                "{name:?} cannot name a field, since a name may have only letters, digits and `_`, and may not start with a digit; write the value under another name, or remove it"
            ));
        }
        if format == Format::Protobuf {
            let number = number_for(record, position, self.number, readers)?;
            record.edit(|fields| fields[position].number = number);
        }
        Ok(())
    }
}

fn is_mapped_member(write: &Write, depth: usize) -> bool {
    depth == 0 && write.is_copy
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
