//! What a job does to its records, as far as a schema is concerned.

use std::collections::BTreeSet;

use crate::record::path::{Footprint, Move};
use crate::record::{CopiedDate, Tail, ValueType};

/// Hexadecimal digits are valid Base64, so such a field would take them for other bytes.
pub const SPELT_BYTES_INTO_BYTES: &str = "the target is a field of bytes, which keeps its type, and the function gives text; write the text under a new name";

#[derive(Default)]
pub struct Changes {
    /// In the order in which they happen.
    pub writes: Vec<Write>,
    pub removals: Vec<Vec<Move>>,
    /// The places that paths may read.
    pub reads: Vec<Footprint>,
    pub reads_kafka_key: bool,
    /// Whether a record may be an array.
    pub takes_arrays: bool,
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
    /// Whether its value is text that spells out bytes.
    pub spells_bytes: bool,
    /// Whether it creates the array that the last [`Move::Children`] of `to` goes into.
    pub makes_array: bool,
    pub appends: bool,
    pub number: Option<u32>,
}

/// What a write creates if it is missing.
pub enum Creatable<'m> {
    Member(&'m str),
    Array,
}

impl Write {
    /// Splits off the last steps of `moves`, which ends as `to` does, as far as they can be created.
    pub fn split_creatable<'m>(&self, mut moves: &'m [Move]) -> (&'m [Move], Vec<Creatable<'m>>) {
        let mut steps = Vec::new();
        let mut makes_array = self.makes_array;
        while let [before @ .., last] = moves {
            match last {
                Move::Members(members) if let [name] = &members[..] => {
                    steps.insert(0, Creatable::Member(name));
                }
                Move::Children if std::mem::take(&mut makes_array) => {
                    steps.insert(0, Creatable::Array);
                }
                _ => break,
            }
            moves = before;
        }
        (moves, steps)
    }
}
