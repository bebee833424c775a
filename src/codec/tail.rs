//! Where the members of a job's [`Tail`] go, in a schema that only gains fields for them.

use super::derive::Derived;
use super::schema::{Field, Schema, Type, TypeId};
use crate::record::{Addition, Tail, Written};

pub struct AddedField {
    pub field: Field,
    pub content: Content,
}

pub enum Content {
    /// The value of the write at this position.
    Value(usize),
    /// `branch` is the record's position in the field's union, if it is in one.
    Record { branch: usize, fields: Vec<AddedField> },
}

impl AddedField {
    pub fn has_value(&self, written: &Written<'_>) -> bool {
        match &self.content {
            Content::Value(write) => written[*write].is_some(),
            Content::Record { fields, .. } => fields.iter().any(|field| field.has_value(written)),
        }
    }
}

/// `None` unless the output is the input's bytes with these fields after them.
pub fn added_fields(
    schema: &Schema,
    root: TypeId,
    derived: &Derived,
    tail: &Tail,
) -> Option<Vec<AddedField>> {
    let own = derived.input.record(root)?.fields();
    let added = schema.record(root)?.fields().strip_prefix(own)?;
    // Of a oneof, the general way drops the values that a later one has cleared.
    let is_kept = |field: &Field| !derived.is_changed(field.ty) && field.oneof.is_none();
    own.iter().all(is_kept).then(|| pair(schema, added, tail))?
}

fn pair(schema: &Schema, fields: &[Field], tail: &Tail) -> Option<Vec<AddedField>> {
    let mut paired = Vec::new();
    for field in fields {
        let content = match tail.member(field.name.plain())? {
            Addition::Value(write) => Content::Value(*write),
            Addition::Object(object) => {
                let branches = match &schema[field.ty] {
                    Type::Union(branches) => &branches[..],
                    _ => &[field.ty],
                };
                let branch = branches.iter().position(|ty| !schema.is_null(*ty))?;
                let fields = pair(schema, schema.record(branches[branch])?.fields(), object)?;
                Content::Record { branch, fields }
            }
        };
        paired.push(AddedField { field: field.clone(), content });
    }
    (paired.len() == tail.members.len()).then_some(paired)
}
