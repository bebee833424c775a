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
use super::effort::Bounds;
use super::encoder::Encoder;
use crate::record::json::Json;
use crate::record::path::Move;
use crate::record::{Copies, Rejection};
use connect::ConnectSchemas;
use edits::{Edits, Origins, Texts};

pub struct Typing {
    /// One for each of the job's writes.
    targets: Vec<Target>,
    removals: Vec<Vec<Move>>,
    has_declared_types: bool,
    has_calculations: bool,
    has_dates: bool,
    /// `None` if the job has no bearing on an envelope, or sees to its schema itself.
    connect: Option<ConnectSchemas>,
}

pub struct Target {
    write: Write,
    is_calculated: bool,
}

/// How one record is written.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    /// `None` for plain JSON.
    pub encoder: Option<&'a Encoder>,
    /// Given if it came in Kafka Connect's envelope.
    pub connect: Option<&'a ConnectSchema>,
    pub bounds: Bounds,
}

/// How one record came to be what it is.
pub struct History<'a> {
    /// The text that it came as.
    pub input: &'a str,
    pub by_lookups: WrittenTexts,
    /// For each `set` rule, the value that it gave.
    pub by_set: &'a [OnceCell<String>],
    pub copies: &'a Copies,
}

pub fn is_connect_envelope(record: &Json<'_>) -> bool {
    connect::schema_of(record).is_some()
}

impl Destination<'_> {
    /// The encoder, unless the record leaves as JSON, framed or not.
    fn binary_encoder(&self) -> Option<&Encoder> {
        self.encoder.filter(|encoder| encoder.format() != Format::JsonSchema)
    }
}

impl Typing {
    /// `is_calculated` says whether the write at a position does arithmetic.
    pub fn new(changes: Changes, is_calculated: impl Fn(usize) -> bool) -> Self {
        let connect = connect::is_maintained(&changes).then(ConnectSchemas::default);
        let mut targets = Vec::new();
        for (position, write) in changes.writes.into_iter().enumerate() {
            targets.push(Target { write, is_calculated: is_calculated(position) });
        }
        Self {
            has_declared_types: targets.iter().any(|target| target.write.is_declared),
            has_calculations: targets.iter().any(|target| target.is_calculated),
            has_dates: targets.iter().any(|target| !target.write.dates.is_empty()),
            targets,
            removals: changes.removals,
            connect,
        }
    }

    pub fn has_declared_types(&self) -> bool {
        self.has_declared_types
    }

    /// Whether [`Self::finish`] has to be told what the lookups wrote.
    pub fn needs_written_texts(&self, destination: Destination<'_>) -> bool {
        destination.connect.is_some()
            || (self.has_declared_types && destination.binary_encoder().is_none())
            || (self.has_dates && destination.encoder.is_some())
    }

    /// Whether an envelope's schema or a `type: timestamp` would need the types that the mappings give.
    pub fn needs_mapped_types(&self) -> bool {
        self.targets.iter().any(|Target { write, .. }| {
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
        match (&self.connect, connect::schema_of(record)) {
            (Some(schemas), Some(text)) => schemas.derived(text, self, memory).map(Some),
            _ => Ok(None),
        }
    }

    /// Whether a value fits the target of the job's write at this position.
    pub fn check(
        &self,
        write: usize,
        path: &dyn ToString,
        value: &str,
        destination: Destination<'_>,
    ) -> Result<(), Rejection> {
        let (target, bounds) = (&self.targets[write], destination.bounds);
        let has_type = target.write.is_declared && destination.binary_encoder().is_none();
        if !has_type && destination.connect.is_none() && target.write.dates.is_empty() {
            return destination.encoder.map_or(Ok(()), |to| to.check(write, path, value, bounds));
        }
        let texts = Texts::new();
        let mut value = Json::trusted(value);
        let mut edits = Edits::in_value(bounds);
        dates::convert(&value, &dates::to_convert(write, &target.write, destination), &mut edits)
            .map_err(|flaw| flaw.into_rejection(&path.to_string()))?;
        edits.apply(&mut value, &texts);
        if has_type {
            declared::convert_one(&value, target, &mut edits)
                .map_err(|flaw| flaw.into_rejection(&path.to_string()))?;
            edits.apply(&mut value, &texts);
        }
        match (destination.encoder, destination.connect) {
            (Some(encoder), _) => encoder.check(write, path, &value.text(), bounds),
            (None, Some(schema)) => schema.check(target, &self.removals, path, &value, bounds),
            (None, None) => Ok(()),
        }
    }

    /// Calls `write` with the record as it is to leave.
    pub fn finish<T>(
        &self,
        record: &Json<'_>,
        history: History<'_>,
        destination: Destination<'_>,
        write: impl FnOnce(&Json<'_>) -> Result<T, Rejection>,
    ) -> Result<T, Rejection> {
        let encoder = destination.binary_encoder();
        let converts = (self.has_dates && destination.encoder.is_some())
            || if encoder.is_some() { self.has_calculations } else { self.has_declared_types };
        if !converts && destination.connect.is_none() {
            return write(record);
        }
        let History { input, by_lookups: mut written, by_set, copies } = history;
        let first_set = self.targets.len() - by_set.len();
        for (rule, text) in by_set.iter().enumerate() {
            if let Some(text) = text.get() {
                written.note(first_set + rule, text);
            }
        }
        let origins = Origins {
            input: &Json::trusted(input),
            written: &written,
            copies,
            targets: &self.targets,
            connect: destination.connect,
        };
        let texts = Texts::new();
        let mut record = record.clone().reborrow();
        let mut edits = Edits::in_record(origins, destination.bounds);
        for (position, target) in self.targets.iter().enumerate() {
            let dates = dates::to_convert(position, &target.write, destination);
            if !dates.is_empty() {
                edits
                    .for_each_written_by(position, &record, &|value, edits| {
                        dates::convert(value, &dates, edits)
                    })
                    .map_err(|flaw| flaw.into_rejection(""))?;
                edits.apply(&mut record, &texts);
            }
            let converted = match encoder {
                Some(encoder) if target.is_calculated => {
                    let (schema, types) = encoder.target_types(position);
                    edits.for_each_written_by(position, &record, &|value, edits| {
                        rounding::round(value, schema, types, edits)
                    })
                }
                None if target.write.is_declared => {
                    edits.for_each_written_by(position, &record, &|value, edits| {
                        declared::convert_target(value, target, edits)
                    })
                }
                _ => continue,
            };
            converted.map_err(|flaw| flaw.into_rejection(""))?;
            edits.apply(&mut record, &texts);
        }
        if let Some(schema) = destination.connect {
            schema.finish(&record, &mut edits)?;
            edits.apply(&mut record, &texts);
        }
        write(&record)
    }
}
