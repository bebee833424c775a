//! Remembers what was worked out for an envelope's schema, since every record carries that anew.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::schema::ConnectType;
use super::{is_struct, schema_of};
use crate::record::json::Json;
use crate::record::{Kind, Rejection};

/// The text of one schema, and of all that are remembered together.
const MAX_SCHEMA_SIZE: usize = 1 << 20;
const MAX_SCHEMAS: usize = 256;
/// Roughly the memory that a parsed schema takes for each byte of its text.
const MEMORY_PER_BYTE: usize = 16;

/// By the text of the input's schema. Most topics have only one.
pub struct SchemaCache<T>(Mutex<HashMap<String, Arc<T>>>);

pub trait CachedForSchema {
    /// The bytes of any schema that it holds besides the input's.
    fn text_size(&self) -> usize;
}

impl<T> Default for SchemaCache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: CachedForSchema> SchemaCache<T> {
    /// `None` if the record is no envelope. A schema that is new adds to `memory`.
    pub fn get_or_make(
        &self,
        record: &Json<'_>,
        memory: &mut usize,
        make: impl FnOnce(ConnectType) -> Result<T, Rejection>,
    ) -> Result<Option<Arc<T>>, Rejection> {
        let Some(schema) = schema_of(record) else { return Ok(None) };
        let input = schema.original_text();
        // A schema is most of its record, so one that is known is not opened.
        if let Some(known) = self.0.lock().get(input) {
            return Ok(Some(known.clone()));
        }
        if !is_struct(schema) {
            return Ok(None);
        }
        if input.len() > MAX_SCHEMA_SIZE {
            return Err(Kind::TooLarge.because(
                "the `schema` of Kafka Connect's envelope is over 1 MiB; use a converter with a Schema Registry",
            ));
        }
        let made = Arc::new(make(ConnectType::parse(&Json::trusted(input), 0)?)?);
        *memory += MEMORY_PER_BYTE * (input.len() + made.text_size());

        let mut known = self.0.lock();
        let size: usize = known.iter().map(|(input, made)| input.len().max(made.text_size())).sum();
        if size + input.len() > MAX_SCHEMA_SIZE || known.len() >= MAX_SCHEMAS {
            known.clear();
        }
        known.insert(input.to_owned(), made.clone());
        Ok(Some(made))
    }
}
