//! Compiled lookups: which key a record asks for, and what an answer does to it. No I/O.

mod answer;
mod apply;
mod compile;
mod dependencies;
mod json_path;
mod key;
mod question;

use std::time::Duration;

use serde_json::Value;

pub use answer::{Answer, Copied};
pub use apply::{Outcome, Route};
pub use compile::compile;
pub use json_path::Document;
pub use key::{Key, KeyBuf, KeySet, Part, Term};
pub use question::Question;

use crate::config::{Cache, Hits, OnError, OnMiss, Op, Preload, Unit};
use crate::record::path::{Overwrite, RecordPath, Target};
use json_path::JsonPath;

#[derive(Debug)]
pub struct Lookup {
    pub name: String,
    /// Where it stands in the configuration, as in `lookups[2]`.
    pub config_key: String,
    pub index: String,
    pub each: Option<RecordPath>,
    pub when: Vec<RecordPath>,
    pub coordinates: Vec<Coordinate>,
    pub filter: Vec<Value>,
    pub sort: Vec<SortField>,
    pub hits: Hits,
    pub copies: Vec<CopyRule>,
    pub outcome: Option<Target>,
    pub on_miss: OnMiss,
    pub on_error: OnError,
    pub wait_for: Option<Duration>,
    pub cache: Option<Cache>,
    pub preload: Option<Preload>,
    pub source_fields: Vec<String>,
    pub allow_unmapped: bool,
    /// How many lookups must have been applied before this one's keys can be read.
    pub after: usize,
    /// Roughly the memory that its writes add to an opened record.
    cost_of_writing: usize,
}

#[derive(Debug)]
pub struct Coordinate {
    pub path: RecordPath,
    pub field: String,
    pub op: Op,
    pub or_missing: bool,
    pub unit: Option<Unit>,
}

#[derive(Debug)]
pub struct SortField {
    pub field: String,
    pub descending: bool,
}

#[derive(Debug)]
pub struct CopyRule {
    pub from: JsonPath,
    pub to: Target,
    /// JSON text.
    pub default: Option<String>,
    pub required: bool,
    pub overwrite: Overwrite,
}

impl Lookup {
    /// Every place that it may write to.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.copies.iter().map(|copy| &copy.to).chain(&self.outcome)
    }

    pub fn needs_source(&self) -> bool {
        self.copies.iter().any(|copy| copy.from.reads_source())
    }
}

/// Compiles a list of lookups that has no mistake.
#[cfg(test)]
pub fn compiled(lookups: Value) -> Vec<std::sync::Arc<Lookup>> {
    let written: Vec<crate::config::Lookup> = serde_json::from_value(lookups).unwrap();
    let mut problems = crate::config::Problems::default();
    let lookups = compile(
        written.into_iter().map(|lookup| (lookup.name.clone(), lookup)).collect(),
        &mut problems,
    );
    problems.into_result().unwrap();
    lookups.into_iter().map(Into::into).collect()
}
