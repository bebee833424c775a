//! Gives the values that the job wrote their types, just before a record is written out.
//!
//! In JSON that is a target's `type`, and the schema in Kafka Connect's envelope. Avro and Protobuf
//! convert values as they encode them, and only need the results of arithmetic rounded.

mod connect;
mod dates;
mod declared;
mod edits;
mod rounding;
mod written;

pub use connect::ConnectSchema;
pub use written::WrittenTexts;

use std::cell::OnceCell;
use std::sync::Arc;

use super::changes::{Changes, Write};
use super::document::Format;
use super::encoder::Encoder;
use super::error::{CodecError, Result};
use super::work_limit::Bounds;
use crate::record::json::Json;
use crate::record::path::{Footprint, Move};
use crate::record::{Copies, Rejection, Respelt};
use connect::{SchemaCache, Viewer};
use declared::DeclaredType;
use edits::{EditVisitor, Edits, Origins, Replacements};

pub struct Typing {
    writes: Vec<Write>,
    removals: Vec<Vec<Move>>,
    has_declared_types: bool,
    has_calculations: bool,
    has_dates: bool,
    takes_arrays: bool,
    /// `None` if the job has no bearing on an envelope, or sees to its schema itself.
    connect: Option<SchemaCache<ConnectSchema>>,
    /// `None` if the job reads nothing in an envelope's payload, or has to see it as it is spelt.
    value_viewer: Option<Viewer>,
    key_viewer: Option<Viewer>,
}

/// How one record is written.
#[derive(Clone, Copy)]
pub struct OutputEncoding<'a> {
    /// `None` for plain JSON.
    pub encoder: Option<&'a Encoder>,
    /// Given if it came in Kafka Connect's envelope.
    pub connect: Option<&'a ConnectSchema>,
    pub bounds: Bounds,
}

/// How one record came to be what it is.
pub struct History<'a> {
    /// The text that paths first saw.
    pub input: &'a str,
    /// Given if that is a view of Kafka Connect's envelope.
    pub respelt: Option<&'a Respelt>,
    pub by_lookups: WrittenTexts,
    /// For each `set` rule, the values that it gave, end to end.
    pub by_set: &'a [OnceCell<String>],
    pub copies: &'a Copies,
}

pub fn is_connect_envelope(record: &Json<'_>) -> bool {
    connect::is_envelope(record)
}

impl OutputEncoding<'_> {
    /// The encoder, unless the record leaves as JSON, framed or not.
    fn binary_encoder(&self) -> Option<&Encoder> {
        self.encoder.filter(|encoder| encoder.format() != Format::JsonSchema)
    }
}

impl Typing {
    pub fn new(changes: Changes) -> Self {
        let connect = connect::is_maintained(&changes).then(SchemaCache::default);
        let has_views = !connect::edits_schema(&changes);
        let key_reads = Vec::from_iter(changes.reads_kafka_key.then(Footprint::default));
        let writes = changes.writes;
        Self {
            has_declared_types: writes.iter().any(|write| write.is_declared),
            has_calculations: writes.iter().any(|write| write.is_calculated),
            has_dates: writes.iter().any(|write| !write.dates.is_empty()),
            takes_arrays: changes.takes_arrays,
            writes,
            removals: changes.removals,
            connect,
            value_viewer: Viewer::new(changes.reads).filter(|_| has_views),
            key_viewer: Viewer::new(key_reads).filter(|_| has_views),
        }
    }

    pub fn has_declared_types(&self) -> bool {
        self.has_declared_types
    }

    pub fn takes_arrays(&self) -> bool {
        self.takes_arrays
    }

    /// Whether [`Self::finish`] has to be told what the lookups wrote.
    pub fn needs_written_texts(&self, destination: OutputEncoding<'_>) -> bool {
        destination.connect.is_some()
            || (self.has_declared_types && destination.binary_encoder().is_none())
            || (self.has_dates && destination.encoder.is_some())
    }

    /// Whether an envelope's schema or a `type: timestamp` would need the types that the mappings give.
    pub fn needs_mapped_types(&self) -> bool {
        self.writes.iter().any(|write| {
            (write.is_declared && write.value_type.has_timestamp())
                || (self.connect.is_some() && connect::below_payload(&write.to).is_some())
        })
    }

    /// The output's schema, if the record is Kafka Connect's envelope. A new one adds to `memory`.
    pub fn connect_schema(
        &self,
        record: &Json<'_>,
        memory: &mut usize,
    ) -> Result<Option<Arc<ConnectSchema>>, Rejection> {
        let Some(schemas) = &self.connect else { return Ok(None) };
        schemas.get_or_make(record, memory, |input| ConnectSchema::derive(input, self))
    }

    /// The record as paths see it, if it is an envelope in which they may read a decimal or a time.
    pub fn view_of_value(
        &self,
        record: &Json<'_>,
        bounds: Bounds,
        memory: &mut usize,
    ) -> Result<Option<Respelt>, Rejection> {
        self.value_viewer.as_ref().map_or(Ok(None), |viewer| viewer.view(record, bounds, memory))
    }

    /// The same for a Kafka key. One that is not JSON is left for the path that reads it to refuse.
    pub fn view_of_key(
        &self,
        key: Option<&[u8]>,
        bounds: Bounds,
        memory: &mut usize,
    ) -> Result<Option<Respelt>, Rejection> {
        if let Some(viewer) = &self.key_viewer
            && let Some(Ok(key)) = key.map(str::from_utf8)
            && key.contains(r#""payload""#)
            && let Ok(key) = Json::parse_within(key, 2)
        {
            return viewer.view(&key, bounds, memory);
        }
        Ok(None)
    }

    /// Whether a value fits the target of the job's write at this position.
    pub fn check(
        &self,
        position: usize,
        path: &dyn ToString,
        value: &str,
        destination: OutputEncoding<'_>,
    ) -> Result<(), Rejection> {
        let write = &self.writes[position];
        let bounds = destination.bounds;
        let has_type = write.is_declared && destination.binary_encoder().is_none();
        if !has_type && destination.connect.is_none() && write.dates.is_empty() {
            return destination
                .encoder
                .map_or(Ok(()), |to| to.check(position, path, value, bounds));
        }
        let reject = |error: CodecError| error.into_rejection(&path.to_string());
        let texts = Replacements::new();
        let mut value = Json::trusted(value);
        let mut edits = Edits::in_value(bounds);
        dates::convert(&value, &dates::to_convert(position, write, destination), &mut edits)
            .map_err(reject)?;
        edits.apply(&mut value, &texts);
        if has_type {
            DeclaredType { write, connect: destination.connect }
                .convert_one(&value, &mut edits)
                .map_err(reject)?;
            edits.apply(&mut value, &texts);
        }
        match (destination.encoder, destination.connect) {
            (Some(encoder), _) => encoder.check(position, path, &value.text(), bounds),
            (None, Some(schema)) => schema.check(write, &self.removals, path, &value, bounds),
            (None, None) => Ok(()),
        }
    }

    /// Calls `emit` with the record as it is to leave.
    pub fn finish<T>(
        &self,
        record: &Json<'_>,
        history: History<'_>,
        destination: OutputEncoding<'_>,
        emit: impl FnOnce(&Json<'_>) -> Result<T, Rejection>,
    ) -> Result<T, Rejection> {
        let encoder = destination.binary_encoder();
        let converts = (self.has_dates && destination.encoder.is_some())
            || if encoder.is_some() { self.has_calculations } else { self.has_declared_types };
        let History { input, respelt, by_lookups: mut written, by_set, copies } = history;
        // An encoder takes values as paths see them.
        let to_restore = respelt.filter(|_| destination.encoder.is_none());
        if !converts && destination.connect.is_none() && to_restore.is_none() {
            return emit(record);
        }
        debug_assert!(by_set.len() <= self.writes.len(), "the `set` rules are the last writes");
        let first_set = self.writes.len() - by_set.len();
        for (rule, text) in by_set.iter().enumerate() {
            if let Some(text) = text.get() {
                written.note(first_set + rule, text);
            }
        }
        let origins = Origins {
            input: &Json::trusted(input),
            respelt,
            written: &written,
            copies,
            writes: &self.writes,
        };
        let texts = Replacements::new();
        let mut record = record.clone().reborrow();
        let mut edits = Edits::in_record(origins, destination.bounds);
        for (position, write) in self.writes.iter().enumerate() {
            let mut edit = |visit: EditVisitor<'_>| -> Result<()> {
                edits.for_each_written_by(position, &record, visit)?;
                edits.apply(&mut record, &texts);
                Ok(())
            };
            let dates = dates::to_convert(position, write, destination);
            if !dates.is_empty() {
                edit(&|value, edits| dates::convert(value, &dates, edits))?;
            }
            match encoder {
                Some(encoder) if write.is_calculated => {
                    let types = encoder.target_types(position);
                    edit(&|value, edits| rounding::round(value, encoder.schema(), types, edits))?;
                }
                None if write.is_declared => {
                    let declared = DeclaredType { write, connect: destination.connect };
                    edit(&|value, edits| declared.convert_target(value, edits))?;
                }
                _ => {}
            }
        }
        if let Some(schema) = destination.connect {
            schema.finish(&record, &mut edits)?;
            edits.apply(&mut record, &texts);
        }
        if let Some(view) = to_restore {
            connect::restore(view, &mut record, &texts);
        }
        emit(&record)
    }
}
