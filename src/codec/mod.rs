//! Avro, Protobuf and JSON Schema. No I/O.
//!
//! A record is decoded into a *view*: JSON text that holds the members which the job touches. Paths
//! work on that as on any record. Encoding then walks the result beside the original bytes, and
//! copies all that is untouched.

mod avro;
mod calculated;
mod changes;
mod compare;
mod connect;
mod conversion;
mod derive;
mod document;
mod effort;
mod encoder;
mod flaw;
mod frame;
mod input_schema;
mod json_schema;
mod new_types;
mod original;
mod parsed;
mod protobuf;
mod reading;
mod scalar;
mod schema;
mod select;
mod tail;
#[cfg(test)]
mod tests;
mod typing;
mod widen;
mod wire;
mod writing;

pub use changes::{Changes, Write};
pub use conversion::{Decoder, OutputSchema};
pub use document::{Document, Format, Reference};
pub use effort::Bounds;
pub use encoder::Encoder;
pub use frame::{Frame, Indexes, KEY_HEADER, SchemaId, VALUE_HEADER};
pub use json_schema::new_types::OpenObjects;
pub use original::Original;
pub use parsed::Parsed;
pub use typing::{ConnectSchema, Destination, History, Typing, WrittenTexts, is_connect_envelope};
