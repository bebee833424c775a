//! Protobuf's binary encoding, and its schemas.

mod bridge;
mod entries;
mod files;
mod imports;
mod meta;
mod print;
mod read;
mod schema;
mod widen;
mod wire_types;
mod write;

pub use bridge::bridge;
pub use files::{ProtoFile, choose_message, print_files, with_comment};
pub use imports::wrapper_name;
pub use read::read;
pub use schema::{ProtoSource, ROOT_FILE};
pub use widen::{Reserved, widen};
pub use wire_types::wire_type_of;
pub use write::{lacks_all, write, write_added};
