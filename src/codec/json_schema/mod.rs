//! JSON under a JSON Schema. Only what the job writes is checked, and only for its types and members.

mod schema;
mod write;

pub use schema::Source;
pub use write::write;
