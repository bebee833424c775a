//! A schema that takes a derived one's records, and also suits a subject's other versions.

use std::sync::Arc;

use super::avro;
use super::document::SchemaDocument;
use super::frame::Indexes;

pub struct Widened {
    pub document: Arc<SchemaDocument>,
    pub(super) indexes: Indexes,
    /// Only Avro's bytes depend on the version that they are written under.
    pub(super) rewrite: Option<avro::Rewrite>,
    /// Fields whose values stay in the record, and that the schema does not declare.
    pub undeclared: Vec<String>,
}
