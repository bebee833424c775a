//! What a job does to its records, as far as a schema is concerned.

use std::collections::BTreeSet;

use crate::record::path::{Footprint, Move};
use crate::record::{CopiedDate, Tail, ValueType};

#[derive(Default)]
pub struct Changes {
    /// In the order in which they happen.
    pub writes: Vec<Write>,
    pub removals: Vec<Vec<Move>>,
    /// The places that paths may read.
    pub reads: Vec<Footprint>,
    pub reads_kafka_key: bool,
    /// The top-level members that paths may touch. `None` if that is all.
    pub touched: Option<BTreeSet<String>>,
    /// `None` unless the job only adds members.
    pub tail: Option<Tail>,
}

pub struct Write {
    /// Where it stands in the configuration.
    pub config_key: String,
    /// From the record to the target, through any `each`.
    pub to: Vec<Move>,
    pub value_type: ValueType,
    /// Whether the user gave the type, so that it counts before a registered one.
    pub is_declared: bool,
    /// Whether it copies from a document, so that the members of an object are those of a mapping.
    pub is_copy: bool,
    /// Whether its source holds dates, as a `date` field does.
    pub is_from_dates: bool,
    /// The dates that are read by their field's format wherever the target holds a time.
    pub dates: Vec<CopiedDate>,
    /// Whether its value comes from arithmetic.
    pub is_calculated: bool,
    pub appends: bool,
    pub number: Option<u32>,
}

/// Splits off the names of the single members with which a path ends. Only those can be created.
pub fn split_creatable(mut moves: &[Move]) -> (&[Move], Vec<&str>) {
    let mut names = Vec::new();
    while let [before @ .., Move::Members(members)] = moves
        && let [name] = &members[..]
    {
        names.insert(0, name.as_str());
        moves = before;
    }
    (moves, names)
}
