//! How each key and value of a batch is read and written, wherever its schema is from.

use std::sync::Arc;

use super::bare::explain_misfit;
use crate::codec::{Bounds, Changes, Decoder, Encoder};
use crate::record::{Envelope, Rejection};

/// How the records of one schema are read, and written. With no encoder they leave as plain JSON.
pub struct Transcoder {
    pub decoder: Decoder,
    pub encoder: Option<Arc<Encoder>>,
    /// What it was last derived for.
    pub(super) changes: Arc<Changes>,
    /// Whether the records have no frame, so that only the configuration says what they are.
    pub(super) is_bare: bool,
}

/// A record as it was consumed.
pub struct RawRecord<'a> {
    pub value: Option<&'a [u8]>,
    pub envelope: Envelope<'a>,
    pub is_dead_letter: bool,
}

/// One key or value.
#[derive(Clone)]
pub enum Framing<'a> {
    Plain,
    /// With its bytes after any frame.
    Framed(Arc<Transcoder>, &'a [u8]),
    Unreadable(Arc<Rejection>),
}

/// For each record of a batch.
pub struct Framings<'a> {
    pub values: Vec<Framing<'a>>,
    /// Empty unless a path reads the key, and a registry may frame it.
    pub keys: Vec<Framing<'a>>,
    /// For the records that come as plain JSON.
    pub plain_encoder: Option<Arc<Encoder>>,
    /// The values' encoders, each once. Empty unless their schemas follow the mappings.
    pub(super) encoders: Vec<Arc<Encoder>>,
    pub(super) changes: Arc<Changes>,
}

impl Transcoder {
    /// Gives the record's view.
    pub fn decode(&self, bytes: &[u8], bounds: Bounds) -> Result<String, Rejection> {
        let derived = self.encoder.as_deref().and_then(Encoder::derived);
        match self.decoder.decode(bytes, derived, bounds) {
            Err(misfit) if self.is_bare => {
                Err(explain_misfit(self.decoder.format(), bytes, misfit))
            }
            decoded => decoded,
        }
    }
}

impl Framings<'_> {
    /// Rises whenever a value does not fit a schema that may have fallen behind the mappings.
    pub fn mismatches(&self) -> u64 {
        self.encoders.iter().map(|encoder| encoder.mismatches()).sum()
    }
}
