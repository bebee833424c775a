//! Avro's binary encoding, and its schemas.

mod print;
mod read;
mod schema;
mod write;

pub use read::read;
pub use schema::Source;
pub use write::{write, write_added};
