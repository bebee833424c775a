//! Proposes a first configuration from some records and an index.

mod pairs;
mod print;

pub use pairs::{KeysByPath, Pair, likely_pairs, try_pairs};
pub use print::{SchemaPlan, Servers, TopicPlan, print_lookup};
