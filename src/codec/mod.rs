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
mod decoder;
mod derive;
mod document;
mod encoder;
mod error;
mod frame;
mod hidden;
mod json_schema;
mod mark;
mod new_types;
mod output_schema;
mod parsed;
mod protobuf;
mod reading;
mod scalar;
mod schema;
mod select;
mod stored;
mod tail;
#[cfg(test)]
mod tests;
mod typing;
mod widen;
mod widened;
mod wire;
mod work_limit;
mod writing;

pub use changes::{Changes, Write};
pub use decoder::{Decoder, Original};
pub use document::{Format, MAX_REFERENCES, Reference, SchemaDocument};
pub use encoder::Encoder;
pub use frame::{
    Frame, FrameHeader, FrameKind, IdKind, Indexes, KEY_HEADERS, OutputFrame, SchemaId,
    VALUE_HEADERS,
};
pub use new_types::OpenObjects;
pub use output_schema::OutputSchema;
pub use parsed::Parsed;
pub use protobuf::{ProtoFile, print_files};
pub use typing::{
    ConnectSchema, History, OutputEncoding, Typing, WrittenTexts, is_connect_envelope,
};
pub use wire::{ByteReader, put_varint};
pub use work_limit::Bounds;
