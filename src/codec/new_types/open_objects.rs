//! Decides which new members of a JSON Schema's object go without a field.

use super::value_types::scalar_for;
use super::{Readers, SchemaEditor};
use crate::codec::changes::Write;
use crate::codec::scalar::Wire;
use crate::codec::schema::{Schema, Type, TypeId};
use crate::record::{ValueType, json};

/// Whether the new members of an open object get a property. Kafka Connect and ksqlDB drop those
/// that have none, but a registry takes such a property only in a subject's first version.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenObjects {
    Declare,
    /// Declares only those that the output's subject has already.
    Leave,
}

/// A member that the job writes, and for which the derived schema has no property.
pub struct Undeclared {
    pub config_key: String,
    pub name: String,
}

impl SchemaEditor<'_> {
    /// The type under which a JSON Schema's object takes a new member. `None` if that needs a field.
    pub fn type_without_field(
        &mut self,
        parent: TypeId,
        branches: &[TypeId],
        name: &str,
        value: &ValueType,
        write: &Write,
    ) -> Option<TypeId> {
        let record = self.schema.record(parent)?;
        // `finish` refuses the field, unless it is removed first.
        if record.member_names.broken_by(&json::quote(name)).is_some() {
            return None;
        }
        let has_property = |branch: &TypeId| {
            let field = self.schema.record(*branch).and_then(|record| record.field(name));
            field.is_some_and(|field| field.origin.is_some())
        };
        if record.others.is_some() && (record.is_map || branches.iter().any(has_property)) {
            return record.others;
        }
        let is_wanted = self.registered_field(&record.name, name).is_some()
            || (self.readers == Readers::Registry(OpenObjects::Declare) && self.has_type(value));
        let takes_it = |others: &TypeId| takes(&self.schema, *others, value);
        let others = record.others.filter(|_| !record.is_closed && !is_wanted).filter(takes_it);
        let ty = record.type_by_pattern(name).or(others)?;
        // A target that is always removed again leaves nothing to declare.
        if !self.removals.iter().any(|removal| write.to.starts_with(removal)) {
            self.undeclared
                .push(Undeclared { config_key: write.config_key.clone(), name: name.to_owned() });
        }
        Some(ty)
    }

    fn has_type(&self, value: &ValueType) -> bool {
        match value {
            ValueType::Like(_) => self.find_like(value).is_some(),
            ValueType::Array(element) => self.has_type(element),
            ValueType::Object(_) => true,
            single => scalar_for(self.format, single).is_some(),
        }
    }
}

/// Whether values of this kind can be written under the type. True where the kind is not known.
fn takes(schema: &Schema, ty: TypeId, value: &ValueType) -> bool {
    schema.branches(ty).into_iter().any(|branch| match (&schema[branch], value) {
        (Type::Any, _) | (Type::Record(_), ValueType::Object(_)) => true,
        (Type::Array(element), ValueType::Array(inner)) => takes(schema, *element, inner),
        (_, ValueType::Object(_) | ValueType::Array(_)) => false,
        (Type::Scalar(scalar), _) if scalar.wire == Wire::Text => true,
        (Type::Scalar(scalar), ValueType::Boolean) => scalar.wire == Wire::Boolean,
        (Type::Scalar(scalar), ValueType::Long) => scalar.wire != Wire::Boolean,
        (Type::Scalar(scalar), ValueType::Double | ValueType::Decimal { .. }) => {
            scalar.wire == Wire::JsonNumber
        }
        (_, ValueType::Like(_) | ValueType::Json | ValueType::Unknown) => true,
        _ => false,
    })
}
