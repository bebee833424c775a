//! Answers from memory: a cache of recent answers, or a copy of a whole index.
//!
//! A copy is a `table` of `row`s. `load` fills it `part` by part, and a `follower` keeps it current.

mod cache;
mod follower;
mod ledger;
mod load;
mod part;
mod poll;
mod preload;
mod read;
mod row;
mod table;
mod tree;

pub use cache::{Cache, Claim, Claims};
pub use part::Part;
pub use preload::Preload;
pub use row::Row;
pub use table::Table;
