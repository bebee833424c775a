//! Proposes a first configuration from some records and an index.
//!
//! `records` gathers the values that could be keys, `pairs` picks the fields to try them on, and
//! `joins` tries them. `doubts` says why the best may be wrong, and `copies` what to take from a hit.

mod copies;
mod doubts;
mod joins;
mod names;
mod pairs;
mod print;
mod proposal;
mod records;
mod secrets;
mod walk;

pub use joins::Trials;
pub use print::{SchemaPlan, Servers, TopicPlan};
pub use proposal::ProposedLookup;
pub use records::SampledRecords;
