//! Proposes a first configuration from some records and an index.

mod pairs;
mod print;

pub use pairs::{Pair, Paths, likely_pairs, try_pairs};
pub use print::{Servers, TopicPlan, print_lookup};
