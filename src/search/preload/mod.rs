//! Answers from a copy of a whole index, which is held in memory.
//!
//! A copy is a `table` of `rows`, which its `buckets` lead to. `load` fills it `part` by part, and a
//! `follower` keeps it current for as long as its `origin` stays the same.

mod audit;
mod buckets;
mod date_math;
mod dependencies;
mod filter;
mod follower;
mod halves;
mod load;
mod map;
mod origin;
mod part;
mod poll;
mod preloader;
mod read;
mod row;
mod rows;
mod seq_no_index;
mod table;
mod tally;
mod terms;
mod tree;

pub use part::IndexPart;
pub use preloader::Preloader;
pub use row::RowBuf;
pub use table::Table;
