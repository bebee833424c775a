//! JSON under a JSON Schema. Only what the job writes is checked.

mod constraints;
pub mod new_types;
pub mod print;
mod schema;
mod widen;
mod write;

pub use constraints::{Constraints, Pattern};
pub use schema::Source;
pub use widen::{Absent, widen};
pub use write::write;
