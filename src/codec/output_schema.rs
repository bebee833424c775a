//! The schema that records are written under: derived from the input's, or given.

use std::sync::Arc;

use super::changes::Changes;
use super::compare::differences;
use super::decoder::Decoder;
use super::derive::{Derived, derive};
use super::document::{Format, SchemaDocument};
use super::error::DeriveError;
use super::frame::Indexes;
use super::new_types::{OpenObjects, Readers, SchemaEditor, Undeclared};
use super::parsed::Parsed;
use super::schema::{Schema, TypeId};
use super::select::select;
use super::widen::widen;
use super::widened::Widened;
use super::{avro, protobuf};

/// A schema to write, before the registry has given it an id.
pub struct OutputSchema {
    pub document: Arc<SchemaDocument>,
    pub(super) schema: Arc<Schema>,
    pub(super) root: TypeId,
    pub(super) indexes: Indexes,
    pub(super) derived: Option<Derived>,
    /// If the subject takes only a wider schema, which `document` and `indexes` are then of.
    widened: Option<Widened>,
}

impl Decoder {
    /// `registered` is the output subject's latest schema.
    pub fn derive(
        &self,
        changes: &Changes,
        registered: Option<&Parsed>,
        open_objects: OpenObjects,
    ) -> Result<OutputSchema, DeriveError> {
        self.derive_for(Readers::Registry(open_objects), changes, registered)
    }

    /// For records that leave with no frame. `earlier` is the schema that their readers have, if that is known.
    pub fn derive_bare(
        &self,
        changes: &Changes,
        earlier: Option<&Parsed>,
    ) -> Result<OutputSchema, DeriveError> {
        let output = self.derive_for(Readers::File, changes, earlier)?;
        output.check_numbers(changes)?;
        Ok(output)
    }

    fn derive_for(
        &self,
        readers: Readers,
        changes: &Changes,
        registered: Option<&Parsed>,
    ) -> Result<OutputSchema, DeriveError> {
        let registered = registered.filter(|parsed| parsed.document.format == self.format());
        let earlier = registered.map(|parsed| &*parsed.schema);
        let schema = self.schema().clone();
        let editor = SchemaEditor::new(self.format(), schema, self.root, earlier, readers, changes);
        let (schema, derived) = derive(editor, &self.parsed.schema, changes)?;
        let mut output = self.as_output();
        if derived.is_changed(self.root) {
            let unusable = |reason| DeriveError {
                key: "output".into(),
                message: format!("the derived schema cannot be used: {reason}"),
            };
            let (document, indexes) =
                self.parsed.print(&schema, &self.indexes, registered).map_err(unusable)?;
            output.document = document.into();
            output.indexes = indexes;
            Parsed::new(output.document.clone()).map_err(unusable)?;
        }
        Ok(OutputSchema { schema: schema.into(), derived: Some(derived), ..output })
    }

    /// Writes this very schema, whatever the input was.
    pub fn as_output(&self) -> OutputSchema {
        OutputSchema {
            document: self.parsed.document.clone(),
            schema: self.parsed.schema.clone(),
            root: self.root,
            indexes: self.indexes.clone(),
            derived: None,
            widened: None,
        }
    }
}

impl OutputSchema {
    /// A target that the input's file gains must not take a `number` that the job gave it elsewhere.
    fn check_numbers(&self, changes: &Changes) -> Result<(), DeriveError> {
        for write in changes.writes.iter().filter(|_| self.document.format == Format::Protobuf) {
            for place in select(&self.schema, self.root, &write.to) {
                if let Some((wanted, (record, position))) = write.number.zip(place.field)
                    && let Some(field) =
                        self.schema.record(record).map(|own| &own.fields()[position])
                    && field.number != wanted
                {
                    let message = format!(
                        "`{}` has the number {} already, and not {wanted}; write under another name, or remove `number` once the readers use the existing number",
                        field.name.plain(),
                        field.number
                    );
                    return Err(DeriveError { key: write.config_key.clone(), message });
                }
            }
        }
        Ok(())
    }

    /// The key of a copy that gives it a field for each member that a mapping has at present.
    pub fn copy_of_mapped_members(&self) -> Option<&str> {
        self.derived.as_ref()?.copy_of_mapped_members.as_deref()
    }

    /// What Kafka Connect and ksqlDB will not see.
    pub fn undeclared(&self) -> &[Undeclared] {
        self.derived.as_ref().map_or(&[], |derived| &derived.undeclared)
    }

    pub fn undeclared_by_widening(&self) -> &[String] {
        self.widened.as_ref().map_or(&[], |widened| &widened.undeclared)
    }

    /// None if the job gives a field another type, since a union of both would serve no reader.
    pub fn widenings(&self, registered: &[Arc<Parsed>]) -> Vec<Widened> {
        if self.derived.as_ref().is_some_and(|derived| derived.retypes_field) {
            return Vec::new();
        }
        let name = self.schema.record(self.root).map_or("", |record| &record.name);
        widen(&self.document, name, registered)
    }

    /// A version after which a subject whose latest uses a Protobuf number for another type takes this one.
    pub fn bridge_from(&self, latest: &Parsed) -> Option<SchemaDocument> {
        let derived = self.derived.as_ref().filter(|derived| !derived.retypes_field)?;
        if self.document.format != Format::Protobuf || latest.document.format != Format::Protobuf {
            return None;
        }
        protobuf::bridge(&derived.input, &self.document, &latest.document)
    }

    pub fn into_widened(self, widened: Widened) -> Self {
        let document = widened.document.clone();
        let indexes = widened.indexes.clone();
        Self { document, indexes, widened: Some(widened), ..self }
    }

    /// Completes "beside `registered` it ".
    pub fn differences(&self, registered: &Parsed) -> String {
        let root = registered.root(&self.indexes).or(registered.root(&registered.first_indexes()));
        root.map(|root| differences(&self.schema, self.root, &registered.schema, root))
            .unwrap_or_default()
    }

    pub(super) fn rewrite(&self) -> Option<&avro::Rewrite> {
        self.widened.as_ref()?.rewrite.as_ref()
    }
}
