//! Answers from memory: a cache of recent answers, or a copy of a whole index.
//!
//! A copy is a `table` of `row`s. `load` fills it `part` by part, and a `follower` keeps it current
//! for as long as its `origin` stays the same.

mod audit;
mod cache;
mod date_math;
mod filter;
mod follower;
mod ledger;
mod load;
mod origin;
mod part;
mod poll;
mod preload;
mod read;
mod row;
mod table;
mod tally;
mod terms;
mod time_filter;
mod tree;

pub use cache::{Cache, Claim, Claims};
pub use part::Part;
pub use preload::Preload;
pub use row::Row;
pub use table::Table;
