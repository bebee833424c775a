//! A schema of any format, as a graph of types. Paths are followed and fields added on this.

use std::collections::BTreeSet;
use std::ops::{Index, Range};

use foldhash::HashMap;

use super::json_schema::{Pattern, Validations};
use super::scalar::{Scalar, Wire};
use crate::record::json::{MAX_DEPTH, Name};

/// What the full names of one schema's types may take together. Each repeats those around it.
pub const MAX_NAME_BYTES: usize = 16 << 20;

/// How far arrays within arrays are followed, since a JSON Schema's array may hold itself.
pub const MAX_NESTED_ARRAYS: usize = 8;

/// A position in [`Schema::types`].
pub type TypeId = usize;

#[derive(Clone, Default)]
pub struct Schema {
    pub types: Vec<Type>,
    /// What a JSON Schema asks of a scalar besides its type.
    pub constraints: HashMap<TypeId, Validations>,
}

#[derive(Clone)]
pub enum Type {
    /// Nothing is known of the value.
    Any,
    Null,
    Scalar(Scalar),
    Enum(Box<Enum>),
    Array(TypeId),
    Map {
        key: TypeId,
        value: TypeId,
    },
    Record(Box<RecordType>),
    Union(Vec<TypeId>),
    /// A JSON Schema whose value has to fit all of these.
    All(Vec<TypeId>),
    /// A Protobuf message that stands for its one field.
    Wrapper(TypeId),
}

/// A scalar, or a union of one and null. Most fields are such, so they have the shortest way.
#[derive(Clone, Copy)]
pub struct SimpleType {
    pub scalar: Scalar,
    /// The null's position in the union, if it is one: 0 or 1.
    pub null_branch: Option<u8>,
}

#[derive(Clone)]
pub struct Enum {
    pub names: HashMap<i32, Name>,
    pub numbers: HashMap<String, i32>,
}

#[derive(Clone, Default)]
pub struct RecordType {
    /// With its namespace or package.
    pub name: String,
    fields: Vec<Field>,
    by_name: HashMap<String, usize>,
    by_number: HashMap<u32, usize>,
    has_oneofs: bool,
    /// The type of members that are not fields, if a JSON Schema allows those.
    pub others: Option<TypeId>,
    /// Whether a new member needs a field.
    pub is_closed: bool,
    /// Whether Connect reads it as a map, and so sees members that are not fields.
    pub is_map: bool,
    /// A JSON Schema's `patternProperties` and `propertyNames`.
    pub patterns: Vec<(Pattern, TypeId)>,
    pub member_names: Validations,
    /// The numbers that a new Protobuf field may not have.
    pub reserved: Vec<Range<u32>>,
    /// A name for a Protobuf message to reserve, besides those that it does.
    pub added_reserved_name: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Field {
    pub name: Name,
    pub ty: TypeId,
    /// Its position in the record as that was read. `None` if inlay added it.
    pub origin: Option<usize>,
    pub presence: Presence,
    /// Only Avro has these.
    pub default: Option<serde_json::Value>,
    /// Only Protobuf has the rest.
    pub number: u32,
    pub oneof: Option<usize>,
    pub is_packed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Required,
    Optional,
    /// Unset, it reads as its zero value.
    Implicit,
}

impl Field {
    pub fn new(name: &str, ty: TypeId, origin: Option<usize>, presence: Presence) -> Self {
        let name = Name::new(name);
        Self { name, ty, origin, presence, default: None, number: 0, oneof: None, is_packed: false }
    }
}

impl Enum {
    /// Of several names for one number, the first is shown.
    pub fn new<'a>(symbols: impl Iterator<Item = (i32, &'a str)>) -> Self {
        let mut names = HashMap::default();
        let mut numbers = HashMap::default();
        for (number, name) in symbols {
            names.entry(number).or_insert_with(|| Name::new(name));
            numbers.insert(name.to_owned(), number);
        }
        Self { names, numbers }
    }
}

impl RecordType {
    pub fn new(name: String, fields: Vec<Field>) -> Self {
        let mut record = Self { name, ..Self::default() };
        record.edit(|own| *own = fields);
        record
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Vec<Field>)) {
        change(&mut self.fields);
        let fields = || self.fields.iter().zip(0..);
        self.by_name = fields().map(|(field, at)| (field.name.plain().to_owned(), at)).collect();
        self.by_number = fields().map(|(field, at)| (field.number, at)).collect();
        self.has_oneofs = self.fields.iter().any(|field| field.oneof.is_some());
    }

    pub fn has_oneofs(&self) -> bool {
        self.has_oneofs
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub fn position_of_number(&self, number: u32) -> Option<usize> {
        self.by_number.get(&number).copied()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.position(name).map(|position| &self.fields[position])
    }

    /// The type that a JSON Schema gives to all members whose names match a pattern.
    pub fn type_by_pattern(&self, name: &str) -> Option<TypeId> {
        let found = self.patterns.iter().find(|(pattern, _)| pattern.matches(name) == Some(true));
        found.map(|(_, ty)| *ty)
    }

    /// The types of the members that are not fields.
    pub fn other_types(&self) -> impl Iterator<Item = TypeId> {
        self.patterns.iter().map(|(_, ty)| *ty).chain(self.others)
    }

    /// What became of the field that was read at this position.
    pub fn field_from(&self, origin: usize) -> Option<&Field> {
        self.fields.iter().find(|field| field.origin == Some(origin))
    }

    pub fn added_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().filter(|field| field.origin.is_none())
    }
}

impl Type {
    /// The types that it refers to.
    pub fn parts(&self) -> Vec<TypeId> {
        match self {
            Self::Any | Self::Null | Self::Scalar(_) | Self::Enum(_) => Vec::new(),
            Self::Array(inner) | Self::Map { value: inner, .. } | Self::Wrapper(inner) => {
                vec![*inner]
            }
            Self::Record(record) => {
                record.fields.iter().map(|field| field.ty).chain(record.other_types()).collect()
            }
            Self::Union(branches) | Self::All(branches) => branches.clone(),
        }
    }
}

impl Schema {
    pub fn add(&mut self, new: Type) -> TypeId {
        self.types.push(new);
        self.types.len() - 1
    }

    pub fn record(&self, ty: TypeId) -> Option<&RecordType> {
        match self.types.get(ty)? {
            Type::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn record_mut(&mut self, ty: TypeId) -> Option<&mut RecordType> {
        match &mut self.types[ty] {
            Type::Record(record) => Some(record),
            _ => None,
        }
    }

    pub fn wire(&self, ty: TypeId) -> Option<Wire> {
        if let Type::Scalar(scalar) = self[ty] { Some(scalar.wire) } else { None }
    }

    #[inline]
    pub fn simple(&self, ty: TypeId) -> Option<SimpleType> {
        let (ty, null_branch) = match &self[ty] {
            Type::Union(branches) => match branches[..] {
                [null, other] if self.is_null(null) => (other, Some(0)),
                [other, null] if self.is_null(null) => (other, Some(1)),
                _ => return None,
            },
            _ => (ty, None),
        };
        let Type::Scalar(scalar) = self[ty] else { return None };
        Some(SimpleType { scalar, null_branch })
    }

    pub fn record_named(&self, name: &str) -> Option<&RecordType> {
        self.records().find(|record| record.name == name)
    }

    pub fn records(&self) -> impl Iterator<Item = &RecordType> {
        (0..self.types.len()).filter_map(|ty| self.record(ty))
    }

    /// The types that a value of this one can have, with unions taken apart.
    pub fn branches(&self, ty: TypeId) -> Vec<TypeId> {
        let (mut branches, mut seen, mut left) = (Vec::new(), BTreeSet::new(), vec![ty]);
        while let Some(ty) = left.pop() {
            match &self[ty] {
                _ if !seen.insert(ty) => {}
                Type::Union(inner) | Type::All(inner) => left.extend(inner.iter().rev()),
                _ => branches.push(ty),
            }
        }
        branches
    }

    /// The one type that a value of this one has unless it is null.
    fn only_branch(&self, ty: TypeId) -> Option<TypeId> {
        let mut branches = self.branches(ty).into_iter().filter(|branch| !self.is_null(*branch));
        branches.next().filter(|_| branches.next().is_none())
    }

    /// The scalars that a value of this type may be, in a union or a wrapper too.
    pub fn scalars(&self, ty: TypeId) -> Vec<Scalar> {
        let of_branch = |branch| match self[branch] {
            Type::Scalar(scalar) => vec![scalar],
            Type::Wrapper(inner) => self.scalars(inner),
            _ => Vec::new(),
        };
        self.branches(ty).into_iter().flat_map(of_branch).collect()
    }

    /// The type of the elements, if a value of this type may be an array.
    pub fn element(&self, ty: TypeId) -> Option<TypeId> {
        self.branches(ty).into_iter().find_map(|branch| match self[branch] {
            Type::Array(element) => Some(element),
            _ => None,
        })
    }

    /// The one type within any arrays that this one is, and how many arrays lie around it.
    pub fn within_arrays(&self, mut ty: TypeId) -> Option<(&Type, usize)> {
        for arrays in 0..MAX_NESTED_ARRAYS {
            match &self[self.only_branch(ty)?] {
                Type::Array(element) => ty = *element,
                innermost => return Some((innermost, arrays)),
            }
        }
        None
    }

    /// Whether more than one of a union's branches is not null.
    pub fn has_choice(&self, branches: &[TypeId]) -> bool {
        branches.iter().filter(|branch| !self.is_null(**branch)).count() > 1
    }

    pub fn is_null(&self, ty: TypeId) -> bool {
        matches!(self[ty], Type::Null)
    }

    /// These types, and all that they refer to at any depth.
    pub fn reachable(&self, from: impl IntoIterator<Item = TypeId>) -> BTreeSet<TypeId> {
        let (mut seen, mut left) = (BTreeSet::new(), Vec::from_iter(from));
        while let Some(ty) = left.pop() {
            if seen.insert(ty) {
                left.extend(self[ty].parts());
            }
        }
        seen
    }
}

impl Index<TypeId> for Schema {
    type Output = Type;

    fn index(&self, ty: TypeId) -> &Type {
        &self.types[ty]
    }
}

/// For whatever recurses on a schema's own nesting.
pub fn check_depth(depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err(format!("it nests past {MAX_DEPTH} levels")) } else { Ok(()) }
}
