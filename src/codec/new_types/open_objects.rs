//! Decides which new members of a JSON Schema's object go without a field.

use super::{Additions, scalar_for};
use crate::codec::changes::Write;
use crate::codec::json_schema::new_types::{self as json_schema, OpenObjects, Undeclared};
use crate::codec::schema::TypeId;
use crate::record::path::Move;
use crate::record::{ValueType, json};

impl<'a> Additions<'a> {
    /// The type under which a JSON Schema's object takes a new member. `None` if that needs a field.
    pub fn type_without_field(
        &mut self,
        parent: TypeId,
        branches: &[TypeId],
        (name, value): (&str, &ValueType),
        write: &'a Write,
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
            || (self.open_objects == OpenObjects::Declare && self.has_type(value));
        let takes_it = |others: &TypeId| json_schema::takes(&self.schema, *others, value);
        let others = record.others.filter(|_| !record.is_closed && !is_wanted).filter(takes_it);
        let ty = record.type_by_pattern(name).or(others)?;
        self.undeclared.push((write, name.to_owned()));
        Some(ty)
    }

    /// Leaves out the targets that are always removed again.
    pub fn undeclared(&self, removals: &[Vec<Move>]) -> Vec<Undeclared> {
        let mut undeclared = Vec::new();
        for (write, name) in &self.undeclared {
            if !removals.iter().any(|removal| write.to.starts_with(removal)) {
                undeclared
                    .push(Undeclared { config_key: write.config_key.clone(), name: name.clone() });
            }
        }
        undeclared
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
