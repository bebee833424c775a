//! Answers from memory: a cache of recent answers, or a copy of a whole index.

mod cache;
mod load;
mod preload;
mod table;

pub use cache::{Cache, Claim, Claims};
pub use preload::Preload;
