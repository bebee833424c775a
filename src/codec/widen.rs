//! Wider schemas to offer a subject that refuses a derived one. No value of a record is lost under them.
//!
//! A subject compares a new version with its latest, which may come from a later version of the
//! input or from another job. So it can refuse the schema of a record that is merely old.

use std::sync::Arc;

use super::document::{Format, SchemaDocument};
use super::json_schema::Absent;
use super::parsed::Parsed;
use super::protobuf::Reserved;
use super::widened::Widened;
use super::{avro, json_schema, protobuf};

/// The best comes first. `registered` has the versions to fit, the latest first.
pub fn widen(own: &SchemaDocument, record_name: &str, registered: &[Arc<Parsed>]) -> Vec<Widened> {
    let others: Vec<&SchemaDocument> = registered.iter().map(|parsed| &*parsed.document).collect();
    if others.is_empty() || others.iter().any(|other| other.format != own.format) {
        return Vec::new();
    }
    let attempts = match own.format {
        Format::Avro => vec![avro::widen(own, &others)],
        // Confluent's registry lets a reserved number be used again, and Apicurio does not.
        Format::Protobuf => [Reserved::Declare, Reserved::LeaveUndeclared]
            .map(|reserved| protobuf::widen(own, others[0], record_name, reserved))
            .into(),
        // Apicurio takes some ways of allowing null for a change of type.
        Format::JsonSchema => [Absent::MayBeNull, Absent::KeepsItsType]
            .map(|absent| json_schema::widen(own, &others, absent))
            .into(),
    };
    let mut usable = Vec::new();
    for attempt in attempts {
        match attempt.and_then(|widened| Parsed::new(widened.document.clone()).map(|_| widened)) {
            Ok(widened) => usable.push(widened),
            Err(reason) => tracing::debug!(reason, "the derived schema cannot be widened"),
        }
    }
    usable
}
