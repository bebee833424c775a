//! A record's way from its bytes to a view, and the schema that it is to be written under.

use std::sync::Arc;

use super::changes::Changes;
use super::compare::differences;
use super::derive::{Derived, Refusal, derive};
use super::document::{Document, Format};
use super::effort::Bounds;
use super::encoder::Encoder;
use super::flaw::Flaw;
use super::frame::{Frame, Indexes};
use super::json_schema::new_types::{OpenObjects, Undeclared};
use super::original::StoredValues;
use super::parsed::Parsed;
use super::reading::Reading;
use super::schema::{Schema, TypeId};
use super::widen::{Widened, widen};
use super::{avro, protobuf, wire};
use crate::record::Rejection;

/// Reads the records of one schema, or of one message in it.
#[derive(Clone)]
pub struct Decoder {
    parsed: Arc<Parsed>,
    indexes: Indexes,
    root: TypeId,
}

/// A schema to write, before the registry has given it an id.
pub struct OutputSchema {
    pub document: Arc<Document>,
    pub(super) schema: Arc<Schema>,
    pub(super) root: TypeId,
    pub(super) indexes: Indexes,
    pub(super) derived: Option<Derived>,
    /// If the subject takes only a wider schema, which `document` and `indexes` are then of.
    widened: Option<Widened>,
}

impl Parsed {
    /// Gives a frame's message indexes, if its format has them, and the bytes of its record.
    pub fn split<'a>(&self, frame: &Frame<'a>) -> Result<(Indexes, &'a [u8]), Rejection> {
        match self.document.format {
            Format::Protobuf => frame
                .split_indexes(|indexes| self.root(indexes).is_some())
                .map_err(|flaw| flaw.into_rejection("")),
            _ => Ok((Indexes::new(), frame.payload)),
        }
    }
}

impl Decoder {
    pub fn new(parsed: &Arc<Parsed>, indexes: &[usize]) -> Result<Self, Rejection> {
        let missing =
            || Flaw::invalid("the schema has no message at its indexes").into_rejection("");
        Ok(Self {
            parsed: parsed.clone(),
            indexes: indexes.into(),
            root: parsed.root(indexes).ok_or_else(missing)?,
        })
    }

    pub fn format(&self) -> Format {
        self.parsed.document.format
    }

    /// With the type of its records.
    pub(super) fn schema(&self) -> (&Schema, TypeId) {
        (&self.parsed.schema, self.root)
    }

    /// Leaves out what `encoder` copies without a look. JSON Schema's records are their own views.
    pub fn decode(
        &self,
        bytes: &[u8],
        encoder: Option<&Encoder>,
        bounds: Bounds,
    ) -> Result<String, Rejection> {
        let derived = encoder.and_then(Encoder::derived);
        let mut reading = Reading::new(&self.parsed.schema, bytes.len(), bounds);
        reading.view.reserve(bytes.len().clamp(128, 4096));
        self.read(&mut reading, bytes, derived).map_err(|flaw| flaw.into_rejection(""))?;
        Ok(reading.view)
    }

    /// Decodes a record again, for how each value of its view was stored.
    pub(super) fn stored_values(
        &self,
        bytes: &[u8],
        derived: Option<&Derived>,
        bounds: Bounds,
    ) -> Result<StoredValues, Flaw> {
        let mut reading = Reading::new(&self.parsed.schema, bytes.len(), bounds);
        reading.stored = Some(StoredValues::default());
        self.read(&mut reading, bytes, derived)?;
        Ok(reading.stored.unwrap_or_default())
    }

    fn read(
        &self,
        reading: &mut Reading<'_>,
        bytes: &[u8],
        derived: Option<&Derived>,
    ) -> Result<(), Flaw> {
        match self.parsed.document.format {
            Format::Avro => avro::read(reading, bytes, self.root, derived)?,
            Format::Protobuf => protobuf::read(reading, bytes, self.root, derived)?,
            Format::JsonSchema => reading.push(json_text(bytes)?),
        }
        reading.step()
    }

    /// `registered` is the output subject's latest schema.
    pub fn derive(
        &self,
        changes: &Changes,
        registered: Option<&Parsed>,
        open_objects: OpenObjects,
    ) -> Result<OutputSchema, Refusal> {
        let Parsed { document, schema: input, .. } = &*self.parsed;
        let registered = registered.filter(|parsed| parsed.document.format == document.format);
        let (schema, derived) = derive(
            document.format,
            input,
            self.root,
            changes,
            registered.map(|parsed| &*parsed.schema),
            open_objects,
        )?;
        let (mut document, mut indexes) = (document.clone(), self.indexes.clone());
        if derived.is_changed(self.root) {
            let refusal = |reason| Refusal {
                key: "output".into(),
                message: format!("the derived schema cannot be used: {reason}"),
            };
            let printed = self.parsed.print(&schema, &indexes, registered).map_err(refusal)?;
            (document, indexes) = (printed.0.into(), printed.1);
            Parsed::new(document.clone()).map_err(refusal)?;
        }
        Ok(OutputSchema {
            document,
            schema: schema.into(),
            root: self.root,
            indexes,
            derived: Some(derived),
            widened: None,
        })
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

    /// Whether a producer of this schema can hardly mean another of its messages.
    pub fn is_only_choice(&self) -> bool {
        let schema = &self.parsed.schema;
        let reachable = schema.reachable([self.root]);
        self.parsed.document.format != Format::Protobuf
            || (0..schema.types.len())
                .all(|ty| schema.record(ty).is_none() || reachable.contains(&ty))
    }

    /// For the same record or message in another version of its schema.
    pub fn same_record_in(&self, other: &Arc<Parsed>) -> Option<Self> {
        let same = Self::new(other, &self.indexes).ok()?;
        (other.document.format == self.parsed.document.format
            && same.record_name() == self.record_name())
        .then_some(same)
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.parsed.document
    }

    pub fn record_name(&self) -> Option<&str> {
        self.parsed.record_name(self.root)
    }
}

fn json_text(bytes: &[u8]) -> Result<&str, Flaw> {
    let text = wire::utf8(bytes)?.trim_ascii();
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map_err(|_| Flaw::invalid("it is not JSON"))?;
    Ok(text)
}

impl OutputSchema {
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
    pub fn bridge_from(&self, latest: &Parsed) -> Option<Document> {
        let derived = self.derived.as_ref().filter(|derived| !derived.retypes_field)?;
        if self.document.format != Format::Protobuf || latest.document.format != Format::Protobuf {
            return None;
        }
        protobuf::bridge(&derived.input, &self.document, &latest.document)
    }

    pub fn into_widened(self, widened: Widened) -> Self {
        let (document, indexes) = (widened.document.clone(), widened.indexes.clone());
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
