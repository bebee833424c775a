//! Answers from a copy of a whole index, which is held in memory.
//!
//! A copy is a `table` of `row`s. `load` fills it `part` by part, and a `follower` keeps it current
//! for as long as its `origin` stays the same.

mod audit;
mod date_math;
mod dependencies;
mod filter;
mod follower;
mod load;
mod origin;
mod part;
mod poll;
mod preloader;
mod read;
mod row;
mod seq_no_index;
mod table;
mod tally;
mod terms;
mod tree;

pub use part::IndexPart;
pub use preloader::Preloader;
pub use row::Row;
pub use table::Table;
