//! Turns a record's bytes into a view, and answers what paths ask about its schema.

use std::sync::Arc;

use super::derive::Derived;
use super::document::{Format, SchemaDocument};
use super::error::{CodecError, Result};
use super::frame::{Frame, FrameKind, Indexes};
use super::parsed::Parsed;
use super::reading::Reading;
use super::scalar::Wire;
use super::schema::{Schema, TypeId};
use super::select::select;
use super::stored::StoredValues;
use super::work_limit::Bounds;
use super::{avro, protobuf, wire};
use crate::record::path::Move;
use crate::record::{Copies, InputSchema, Kind, Rejection};

/// Reads the records of one schema, or of one message in it.
#[derive(Clone)]
pub struct Decoder {
    pub(super) parsed: Arc<Parsed>,
    pub(super) indexes: Indexes,
    pub(super) root: TypeId,
}

/// A record as it was before the job.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub decoder: &'a Decoder,
    pub bytes: &'a [u8],
    pub view: &'a str,
    /// What the job has copied from the view.
    pub copies: &'a Copies,
}

impl Parsed {
    /// Gives a frame's message indexes, if its format has them, and the bytes of its record.
    pub fn split<'a>(&self, frame: &Frame<'a>) -> Result<(Indexes, &'a [u8]), Rejection> {
        let Some(source) = self.protobuf() else { return Ok((Indexes::new(), frame.payload)) };
        if frame.kind == FrameKind::Confluent {
            return frame.split_indexes(|indexes| self.root(indexes).is_some());
        }
        // Without a name, Apicurio's deserializer takes the first message too.
        let (name, bytes) = frame.split_name();
        let position = name.map_or(Some(0), |name| source.position_of(name));
        let missing =
            || CodecError::invalid("the schema has no message of the name that the record gives");
        Ok((Indexes::from_slice(&[position.ok_or_else(missing)?]), bytes))
    }
}

impl Decoder {
    pub fn new(parsed: &Arc<Parsed>, indexes: &[usize]) -> Result<Self, Rejection> {
        let missing =
            || CodecError::invalid("the schema has no message at the record's message indexes");
        Ok(Self {
            parsed: parsed.clone(),
            indexes: indexes.into(),
            root: parsed.root(indexes).ok_or_else(missing)?,
        })
    }

    /// For records that have no frame to name their Protobuf message. Without `message`, it is the
    /// one that holds all others.
    pub fn for_message(parsed: &Arc<Parsed>, message: Option<&str>) -> Result<Self, String> {
        let at = |indexes: &[usize]| Self::new(parsed, indexes).map_err(|error| error.message);
        let Some(source) = parsed.protobuf() else {
            let unwanted = "picks a Protobuf message, and schema.file is not Protobuf; remove it";
            return if message.is_some() { Err(unwanted.into()) } else { at(&[]) };
        };
        let messages = source.messages();
        let all = messages.values().filter_map(|indexes| at(indexes).ok());
        let mut outermost = all.filter(Self::is_only_choice);
        if message.is_none()
            && let (Some(only), None) = (outermost.next(), outermost.next())
        {
            return Ok(only);
        }
        let names = Vec::from_iter(messages.keys().map(String::as_str));
        at(&messages[protobuf::choose_message(message, &names)?])
    }

    pub fn format(&self) -> Format {
        self.parsed.document.format
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.parsed.schema
    }

    /// Leaves out the fields that `derived` hides. JSON Schema's records are their own views.
    pub fn decode(
        &self,
        bytes: &[u8],
        derived: Option<&Derived>,
        bounds: Bounds,
    ) -> Result<String, Rejection> {
        let mut reading = Reading::new(self.schema(), bytes.len(), bounds);
        reading.view.reserve(bytes.len().clamp(128, 4096));
        self.read(&mut reading, bytes, derived)?;
        Ok(reading.view)
    }

    /// Decodes a record again, for how each value of its view was stored.
    pub(super) fn stored_values(
        &self,
        bytes: &[u8],
        derived: Option<&Derived>,
        bounds: Bounds,
    ) -> Result<StoredValues> {
        let mut reading = Reading::new(self.schema(), bytes.len(), bounds);
        reading.stored = Some(StoredValues::default());
        self.read(&mut reading, bytes, derived)?;
        Ok(reading.stored.unwrap_or_default())
    }

    fn read<'a>(
        &self,
        reading: &mut Reading<'a>,
        bytes: &[u8],
        derived: Option<&'a Derived>,
    ) -> Result<()> {
        reading.simple_types = derived.map_or(&[], |derived| &derived.simple_types);
        match self.format() {
            Format::Avro => avro::read(reading, bytes, self.root, derived)?,
            Format::Protobuf => protobuf::read(reading, bytes, self.root, derived)?,
            Format::JsonSchema => reading.push(json_text(bytes)?),
        }
        reading.step()
    }

    /// Whether a producer of this schema can hardly mean another of its messages.
    pub fn is_only_choice(&self) -> bool {
        let schema = self.schema();
        let reachable = schema.reachable([self.root]);
        self.format() != Format::Protobuf
            || (0..schema.types.len())
                .all(|ty| schema.record(ty).is_none() || reachable.contains(&ty))
    }

    /// For the same record or message in another version of its schema.
    pub fn same_record_in(&self, other: &Arc<Parsed>) -> Option<Self> {
        let same = Self::new(other, &self.indexes).ok()?;
        (other.document.format == self.format() && same.record_name() == self.record_name())
            .then_some(same)
    }

    pub fn document(&self) -> &Arc<SchemaDocument> {
        &self.parsed.document
    }

    pub fn record_name(&self) -> Option<&str> {
        self.parsed.record_name(self.root)
    }
}

impl InputSchema for Decoder {
    fn has_bytes_at(&self, path: &[Move]) -> Result<bool, Rejection> {
        let (mut has_bytes, mut has_text) = (false, false);
        for place in select(self.schema(), self.root, path) {
            for scalar in self.schema().scalars(place.ty) {
                has_bytes |= scalar.is_bytes();
                has_text |= scalar.wire == Wire::Text;
            }
        }
        if has_bytes && has_text {
            return Err(Kind::BadKey.because(
                "the field is a union of bytes and a string, which paths cannot tell apart; decode its bytes with base64Decode",
            ));
        }
        Ok(has_bytes)
    }

    fn omits_nulls(&self) -> bool {
        self.format() == Format::Protobuf
    }
}

fn json_text(bytes: &[u8]) -> Result<&str> {
    let text = wire::utf8(bytes)?.trim_ascii();
    serde_json::from_str::<serde::de::IgnoredAny>(text)
        .map_err(|_| CodecError::invalid("it is not JSON"))?;
    Ok(text)
}
