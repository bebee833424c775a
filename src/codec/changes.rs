//! What a job does to its records, as far as a schema is concerned.

use std::collections::BTreeSet;

use crate::record::path::Move;
use crate::record::{CopiedDate, Tail, ValueType};

#[derive(Default)]
pub struct Changes {
    /// In the order in which they happen.
    pub writes: Vec<Write>,
    pub removals: Vec<Vec<Move>>,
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
    /// Whether its source holds dates, as a `date` field does.
    pub is_from_dates: bool,
    /// The dates that are read by their field's format wherever the target holds a time.
    pub dates: Vec<CopiedDate>,
    pub appends: bool,
    pub number: Option<u32>,
}
