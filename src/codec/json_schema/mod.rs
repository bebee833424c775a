//! JSON under a JSON Schema. Only what the job writes is checked.

mod constraints;
mod print;
mod schema;
mod widen;
mod write;

pub use constraints::{Pattern, Validations};
pub use schema::JsonSchemaSource;
pub use widen::{Absent, widen};
pub use write::write;
