//! Says what the job does to its records, in the terms that a schema is derived by.

use std::collections::BTreeSet;

use anyhow::{anyhow, ensure};

use super::dependencies::bases;
use super::{Lookup, Output, PerHit, Rules, Shortcut};
use crate::codec::{Changes, Typing, Write};
use crate::config::{Count, Problem, Problems};
use crate::record::json::MemberFilter;
use crate::record::path::{Footprint, Move, RecordPath, Target, WriteMode};
use crate::record::{CopiedDate, DateFormat, ValueType};

/// Protobuf keeps these for itself.
const RESERVED_NUMBERS: std::ops::Range<usize> = 19_000..20_000;
const MAX_NUMBER: usize = (1 << 29) - 1;

/// What the user says of the field that a target gets if its schema lacks one.
#[derive(Debug, Default)]
pub struct NewField {
    value_type: Option<ValueType>,
    number: Option<u32>,
}

impl NewField {
    pub fn new(value_type: Option<&str>, number: Option<Count>) -> anyhow::Result<Self> {
        if let Some(Count(number)) = number {
            ensure!(
                number <= MAX_NUMBER && !RESERVED_NUMBERS.contains(&number),
                "Protobuf has no field number {number}; use one from 1 to {MAX_NUMBER}, outside 19000 to 19999"
            );
        }
        let value_type =
            value_type.map(str::parse).transpose().map_err(|message: String| anyhow!(message))?;
        Ok(Self { value_type, number: number.map(|number| number.0 as u32) })
    }

    fn write(
        &self,
        config_key: String,
        to: Vec<Move>,
        mode: WriteMode,
        mut inferred: ValueType,
    ) -> Write {
        let mut dates = inferred.take_dates();
        // An encoder reads the default format by itself.
        if !self.value_type.as_ref().is_some_and(ValueType::has_timestamp) {
            dates.retain(|date| date.format != DateFormat::DEFAULT);
        }
        Write {
            dates,
            config_key,
            to,
            is_from_dates: inferred.has_timestamp(),
            value_type: self.value_type.clone().unwrap_or(inferred),
            is_declared: self.value_type.is_some(),
            is_copy: false,
            is_calculated: false,
            spells_bytes: false,
            makes_array: false,
            appends: mode == WriteMode::Append,
            number: self.number,
        }
    }
}

impl Rules {
    /// `mapped` has, for each lookup, the type that the mappings give each copy's source.
    pub fn changes(&self, mapped: &[Vec<ValueType>]) -> Changes {
        // What `set` gives may have to be rounded or traced, and a removal changes the record's own bytes.
        let only_adds_copies = |output: &Output| output.set.is_empty() && output.remove.is_empty();
        let shortcut =
            Shortcut::of(self).filter(|_| self.output.as_deref().is_none_or(only_adds_copies));
        let tail = shortcut.map(|shortcut| shortcut.tail);
        let mut changes = Changes {
            reads: self.places_read(),
            reads_kafka_key: self.reads_kafka_key(),
            takes_arrays: self.takes_arrays(),
            touched: top_members(&self.places_touched()),
            tail,
            ..Changes::default()
        };
        for (lookup, mapped) in self.lookups.iter().zip(mapped) {
            debug_assert_eq!(
                lookup.first_write,
                changes.writes.len(),
                "writes are known by position"
            );
            changes.writes.extend(lookup.writes(mapped));
        }
        if let Some(output) = &self.output {
            for (position, rule) in output.set.iter().enumerate() {
                let single = rule.from.value_type(&moves_to_elements(rule.each.as_ref()));
                let dates = match &single {
                    ValueType::Like(from) => moved_dates(&changes.writes, from),
                    _ => Vec::new(),
                };
                let inferred = if rule.gives_array { ValueType::array_of(single) } else { single };
                let key = format!("output.set[{position}]");
                let to = moves_to(rule.each.as_ref(), &rule.to);
                changes.writes.push(Write {
                    dates,
                    is_calculated: rule.from.calculates(),
                    spells_bytes: rule.from.spells_bytes(),
                    ..rule.field.write(key, to, rule.mode, inferred)
                });
            }
            changes.removals = output.remove.iter().map(RecordPath::moves).collect();
        }
        // A tail is written as the document spells it.
        let mut dates = changes.writes.iter().flat_map(|write| &write.dates);
        if dates.any(|date| date.format != DateFormat::DEFAULT) {
            changes.tail = None;
        }
        changes
    }

    /// Keeps what the mappings give the copies' sources. Fails if a `type: timestamp` cannot be met.
    pub fn set_mapped_types(&self, mapped: Vec<Vec<ValueType>>) -> Result<(), Problems> {
        let changes = self.changes(self.mapped_types.get_or_init(|| mapped));
        for write in &changes.writes {
            if write.is_declared
                && write.value_type.has_timestamp()
                && let Some(message) = write.dates.iter().find_map(|date| date.format.refusal())
            {
                return Err(Problem::new(&write.config_key, message).into());
            }
        }
        Ok(())
    }

    pub fn typing(&self) -> Typing {
        let unknown = |lookup: &Lookup| vec![ValueType::Unknown; lookup.copies.len()];
        let unmapped: Vec<_> = self.lookups.iter().map(|lookup| unknown(lookup)).collect();
        Typing::new(self.changes(self.mapped_types.get().unwrap_or(&unmapped)))
    }

    pub fn reads_kafka_key(&self) -> bool {
        let paths = self.lookups.iter().flat_map(|lookup| lookup.paths().chain(&lookup.each));
        paths
            .chain(self.output.iter().flat_map(|output| output.paths()))
            .any(RecordPath::reads_kafka_key)
    }

    pub(super) fn places_read(&self) -> Vec<Footprint> {
        let (record, mut footprints) = (Footprint::default(), Vec::new());
        for lookup in &self.lookups {
            footprints.extend(lookup.each.iter().flat_map(|each| each.reads(&record)));
            for base in bases(lookup.each.as_ref()) {
                footprints.extend(lookup.paths().flat_map(|path| path.reads(&base)));
            }
        }
        if let Some(output) = &self.output {
            footprints.extend(output.record_paths().flat_map(|path| path.reads(&record)));
            for rule in output.set_under_each() {
                for base in bases(rule.each.as_ref()) {
                    footprints.extend(rule.paths().flat_map(|path| path.reads(&base)));
                }
            }
        }
        footprints
    }

    /// Passes the members of a JSON record that the job needs. `None` if it may need any.
    pub fn member_filter(&self) -> Option<MemberFilter> {
        let places = self.places_touched();
        let has_dotted_names = places.iter().any(|place| place.has_dotted_names);
        let touched = top_members(&places)?;
        // By these two, Kafka Connect's envelope is known.
        let names = touched.iter().map(String::as_str).chain(["schema", "payload"]);
        MemberFilter::new(names, has_dotted_names)
    }

    fn places_touched(&self) -> Vec<Footprint> {
        let mut footprints = self.places_read();
        for lookup in &self.lookups {
            for base in bases(lookup.each.as_ref()) {
                footprints.extend(lookup.targets().map(|target| target.writes(&base)));
            }
        }
        for rule in self.output.iter().flat_map(|output| &output.set) {
            footprints.extend(bases(rule.each.as_ref()).iter().map(|base| rule.to.writes(base)));
        }
        footprints
    }
}

/// `None` if a place may lie in any member.
fn top_members(places: &[Footprint]) -> Option<BTreeSet<String>> {
    places.iter().map(|place| place.top_member().map(String::from)).collect()
}

/// The dates that these writes may have left at the path `from`, or below it.
fn moved_dates(writes: &[Write], from: &[Move]) -> Vec<CopiedDate> {
    let mut moved = Vec::new();
    for write in writes {
        let Some(below) = write.to.strip_prefix(from) else { continue };
        for date in &write.dates {
            let mut format = date.format.clone();
            for other in writes.iter().filter(|other| other.to == write.to) {
                let same = other.dates.iter().find(|other| other.moves == date.moves);
                format = format.or(same.map_or(DateFormat::DEFAULT, |same| same.format.clone()));
            }
            moved.push(CopiedDate { moves: [below, &date.moves[..]].concat(), format });
        }
    }
    moved
}

impl Lookup {
    /// One for each of [`Self::targets`].
    fn writes(&self, mapped: &[ValueType]) -> Vec<Write> {
        let mut writes = Vec::new();
        for (position, (copy, mapped)) in self.copies.iter().zip(mapped).enumerate() {
            let key = format!("{}.copy[{position}]", self.config_key);
            let of_one_hit = copy.from.value_type(mapped);
            let to = self.moves_to(&copy.to);
            let write = match &copy.per_hit {
                Some(PerHit { member, .. }) => {
                    let to = [to, vec![Move::Children], member.moves()].concat();
                    Write { makes_array: true, ..copy.field.write(key, to, copy.mode, of_one_hit) }
                }
                None if self.hits.gives_array() && !copy.from.source().is_aggregate() => {
                    copy.field.write(key, to, copy.mode, ValueType::array_of(of_one_hit))
                }
                None => copy.field.write(key, to, copy.mode, of_one_hit),
            };
            writes.push(Write { is_copy: true, ..write });
        }
        if let Some(target) = &self.outcome {
            let key = format!("{}.outcome", self.config_key);
            let to = self.moves_to(target);
            writes.push(NewField::default().write(key, to, WriteMode::Replace, ValueType::String));
        }
        writes
    }

    fn moves_to(&self, target: &Target) -> Vec<Move> {
        moves_to(self.each.as_ref(), target)
    }
}

fn moves_to(each: Option<&RecordPath>, target: &Target) -> Vec<Move> {
    [moves_to_elements(each.filter(|_| !target.is_absolute())), target.moves()].concat()
}

/// Empty without an `each`, which takes an array for its elements, as a predicate does.
fn moves_to_elements(each: Option<&RecordPath>) -> Vec<Move> {
    each.map_or(Vec::new(), |each| [each.moves(), vec![Move::Predicate]].concat())
}
