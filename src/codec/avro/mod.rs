//! Avro's binary encoding, and its schemas.

mod print;
mod read;
mod rewrite;
mod schema;
mod widen;
mod write;

pub use read::read;
pub use rewrite::Rewrite;
pub use schema::AvroSource;
pub use widen::widen;
pub use write::{write, write_added};
