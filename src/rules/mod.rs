//! The compiled job: which key a record asks for, what an answer does to it, and how it leaves. No I/O.

mod aggregation;
mod answer;
mod apply;
mod changes;
mod compile;
mod dependencies;
mod json_path;
mod key;
mod output;
mod question;
mod set;
mod shortcut;
mod template;

use std::ops::{Index, IndexMut};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::Value;

pub use aggregation::{Aggregates, Aggregation, EXACT_INTEGERS};
pub use answer::{Answer, Copied};
pub use apply::{Constraints, Fits, Outcome, Route};
pub use changes::NewField;
pub use compile::compile;
pub use json_path::{Document, Source};
pub use key::{Key, KeyBuf, KeySet, Part, Term};
pub use output::{Enriched, Labels, Output, SetValues, ShapingStep};
pub use question::Question;
pub use set::{SetRule, SetStep};
pub use shortcut::{Shaping, Shortcut};
pub use template::{Need, Piece, Place, Takes, Template};

use crate::config::{self, OnError, OnMiss, Op};
use crate::record::ValueType;
use crate::record::path::{Overwrite, RecordPath, Target, WriteMode};
use json_path::JsonPath;

/// The parts that have no mistake. Those of the others are noted as problems.
#[derive(Clone)]
pub struct Rules {
    pub lookups: Vec<Arc<Lookup>>,
    /// `None` if there is nothing to do after the lookups.
    pub output: Option<Arc<Output>>,
    /// For each lookup, the type that the mappings give each copy's source. Set at start for a job
    /// that may have to declare them in Kafka Connect's envelope.
    pub mapped_types: OnceLock<Vec<Vec<ValueType>>>,
}

impl Rules {
    /// Whether a record may be an array. The lookups decide that, and without any the entries of `set`.
    pub fn takes_arrays(&self) -> bool {
        let suits =
            |each: &Option<RecordPath>| each.as_ref().is_some_and(RecordPath::starts_at_elements);
        if !self.lookups.is_empty() {
            return self.lookups.iter().all(|lookup| suits(&lookup.each));
        }
        let set = self.output.as_ref().map_or(&[][..], |output| &output.set);
        !set.is_empty() && set.iter().all(|rule| suits(&rule.each))
    }
}

/// A lookup's position in [`Rules::lookups`]. It indexes any list that has an item for each lookup.
#[derive(Clone, Copy, Debug, Default)]
pub struct LookupId(usize);

impl<T> Index<LookupId> for Vec<T> {
    type Output = T;

    fn index(&self, lookup: LookupId) -> &T {
        &self[lookup.0]
    }
}

impl<T> IndexMut<LookupId> for Vec<T> {
    fn index_mut(&mut self, lookup: LookupId) -> &mut T {
        &mut self[lookup.0]
    }
}

#[derive(Debug)]
pub struct Lookup {
    pub id: LookupId,
    pub name: String,
    /// Where it stands in the configuration, as in `lookups[2]`.
    pub config_key: String,
    pub index: String,
    pub each: Option<RecordPath>,
    pub when: Vec<RecordPath>,
    /// Under `query`, one for each of its values.
    pub coordinates: Vec<Coordinate>,
    pub query: Option<Template>,
    pub min_score: Option<f64>,
    pub routing: Option<RecordPath>,
    pub filter: Vec<Value>,
    pub sort: Vec<SortField>,
    pub hits: config::Hits,
    /// Empty unless some copy reads them.
    pub aggregations: Vec<Aggregation>,
    pub allow_approximate: bool,
    pub copies: Vec<CopyRule>,
    pub outcome: Option<Target>,
    pub on_miss: OnMiss,
    pub on_error: OnError,
    pub wait_for: Option<Duration>,
    pub cache: Option<config::Cache>,
    pub preload: Option<config::Preload>,
    pub source_fields: Vec<String>,
    pub allow_unmapped: bool,
    /// How many lookups must have been applied before this one's keys can be read.
    pub after: usize,
    /// Whether strings, numbers and booleans count as elements under `each`.
    takes_scalars: bool,
    /// Its position in the configuration, if some path reads its outcome.
    pub outcome_slot: Option<usize>,
    /// The position of its first copy among all that the job writes.
    first_write: usize,
    /// Roughly the memory that its writes add to an opened record.
    cost_of_writing: usize,
}

#[derive(Debug)]
pub struct Coordinate {
    /// Where it stands in its lookup, as in `coordinates[0]`.
    pub config_key: String,
    pub path: RecordPath,
    /// For a value of the lookup's `query`, all of [`Place::fields`] with commas between them.
    pub field: String,
    pub op: Op,
    pub or_missing: bool,
    pub unit: Option<config::Unit>,
    pub ignore_case: bool,
    pub within: Option<String>,
    pub place_in_query: Option<Place>,
}

impl Coordinate {
    /// `None` unless it is a value of the lookup's `query`.
    pub fn takes(&self) -> Option<Takes> {
        self.place_in_query.as_ref().map(|place| place.takes)
    }

    /// Those that it names in full, and not by a pattern.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        let of_place = self.place_in_query.iter().flat_map(|place| &place.fields);
        let own = self.place_in_query.is_none().then_some(&self.field);
        of_place.filter(|name| !name.contains('*')).chain(own)
    }
}

#[derive(Debug)]
pub struct SortField {
    pub field: String,
    pub order: SortOrder,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SortOrder {
    Ascending,
    Descending,
    /// The document with the smallest range that holds the key comes first.
    Narrowest,
}

impl SortField {
    pub fn is_descending(&self) -> bool {
        self.order == SortOrder::Descending
    }
}

#[derive(Debug)]
pub struct CopyRule {
    pub from: JsonPath,
    pub to: Target,
    /// Given if `to` is an array that gets an object for each hit.
    pub per_hit: Option<PerHit>,
    /// JSON text.
    pub default: Option<String>,
    pub required: bool,
    pub mode: WriteMode,
    pub overwrite: Overwrite,
    pub field: NewField,
}

/// Where a copy to `/offers[*]/price` puts each hit's value.
#[derive(Debug)]
pub struct PerHit {
    /// From the hit's object on.
    pub member: Target,
    /// Whether no earlier copy of its lookup writes to that array, so that this one replaces it.
    starts_array: bool,
}

impl Lookup {
    /// Every place that it may write to.
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.copies.iter().map(|copy| &copy.to).chain(&self.outcome)
    }

    /// Every path that it reads from the record or an element, `each` aside.
    pub fn paths(&self) -> impl Iterator<Item = &RecordPath> {
        self.when
            .iter()
            .chain(self.coordinates.iter().map(|coordinate| &coordinate.path))
            .chain(&self.routing)
    }

    fn has_each_of(&self, other: &Self) -> bool {
        self.each.as_ref().map(ToString::to_string) == other.each.as_ref().map(ToString::to_string)
    }

    pub fn copies_from(&self, source: Source) -> bool {
        self.copies.iter().any(|copy| copy.from.source() == source)
    }

    pub fn needs_source(&self) -> bool {
        self.copies_from(Source::Document)
    }

    /// The position of the first coordinate that compares this field with the key.
    pub fn coordinate_on(&self, field: &str) -> Option<usize> {
        let is_on_field = |own: &Coordinate| own.field == field && own.place_in_query.is_none();
        self.coordinates.iter().position(is_on_field)
    }

    /// Whether the order of a key's hits bears on its answer.
    pub fn needs_order(&self) -> bool {
        self.hits != config::Hits::Only && !self.copies.is_empty()
    }

    /// Whether its `query` has a place for this kind of value.
    pub fn takes(&self, kind: Takes) -> bool {
        self.coordinates.iter().any(|coordinate| coordinate.takes() == Some(kind))
    }

    /// Scores are compared as the server holds them, in 32 bits. `score` is JSON.
    pub fn is_below_min_score(&self, score: &str) -> bool {
        let pair = score.parse::<f32>().ok().zip(self.min_score);
        pair.is_some_and(|(score, least)| score < least as f32)
    }

    /// The position of the coordinate that picks the index.
    pub fn index_coordinate(&self) -> Option<usize> {
        self.coordinates.iter().position(|coordinate| {
            coordinate.field == "_index"
                && matches!(coordinate.op, Op::Literal | Op::Text)
                && !coordinate.or_missing
        })
    }

    /// The key without its routing value, and that.
    pub fn split_routing<'k>(&self, key: Key<'k>) -> (Key<'k>, Option<&'k str>) {
        match self.routing {
            Some(_) => {
                key.split_last().map_or((key, None), |(rest, last)| (rest, Some(last.text())))
            }
            None => (key, None),
        }
    }
}

/// Compiles a list of lookups that has no mistake.
#[cfg(test)]
pub fn compiled(lookups: Value) -> Vec<Arc<Lookup>> {
    let written: Vec<config::Lookup> = serde_json::from_value(lookups).unwrap();
    let mut problems = config::Problems::default();
    let written = written.into_iter().map(|lookup| (lookup.name.clone(), lookup)).collect();
    let rules = compile(written, None, config::DottedNames::Exact, &mut problems);
    problems.into_result().unwrap();
    rules.lookups
}
