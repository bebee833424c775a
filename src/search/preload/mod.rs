//! Answers from a copy of a whole index, which is held in memory.
//!
//! A copy is a `table` of `row`s. `load` fills it `part` by part, and a `follower` keeps it current
//! for as long as its `origin` stays the same.

mod audit;
mod date_math;
mod filter;
mod follower;
mod ledger;
mod load;
mod origin;
mod part;
mod poll;
mod preloader;
mod read;
mod row;
mod table;
mod tally;
mod terms;
mod time_filter;
mod tree;

pub use part::Part;
pub use preloader::Preload;
pub use row::Row;
pub use table::Table;
