//! Judges what one group wrote, from nothing but the committed records of its topics.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::clock::{self, Ticks};
use crate::data::{self, Fate};
use crate::support::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Input,
    Compacted,
    Output,
    Dead,
    /// Gets a copy of some outputs.
    Alerts,
}

pub type Partition = (Role, i32);
pub type Offsets = BTreeMap<Partition, i64>;

#[derive(Clone)]
pub struct Entry {
    pub partition: Partition,
    pub offset: i64,
    pub record: Record,
}

/// A group's offsets at some moment, and where its topics ended just after.
#[derive(Clone)]
pub struct Sample {
    pub committed: Offsets,
    pub ends: Offsets,
}

/// Entries are in order within each partition.
#[derive(Clone)]
pub struct History<'a> {
    pub inputs: &'a [Entry],
    pub outputs: Vec<&'a Entry>,
    pub samples: Vec<Sample>,
    pub ticks: &'a Ticks,
    /// Records with lower numbers must come out exactly once.
    pub may_repeat_from: u64,
}

impl History<'_> {
    /// Where the record lies in each topic, and the numbers of the records around it there.
    pub fn trace(&self, n: u64) -> String {
        let all: Vec<_> = self.inputs.iter().chain(self.outputs.iter().copied()).collect();
        let mut lines = Vec::new();
        for (position, entry) in all.iter().enumerate().filter(|(_, entry)| number(entry) == n) {
            let around = all.iter().skip(position.saturating_sub(5)).take(11);
            let around: Vec<_> = around.map(|entry| (entry.offset, number(entry))).collect();
            lines.push(format!("{:?} at {}, among {around:?}", entry.partition, entry.offset));
        }
        lines.join("\n")
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    /// It is not among the input's committed records.
    Invented,
    Wrong,
    /// It lacks the followed document, or has too old a version.
    Stale,
    Repeated,
    Reordered,
    Lost,
    CommittedEarly,
}

/// Gives the number of permitted repeats, or the first flaw with its record's number.
pub fn check(history: &History<'_>) -> Result<usize, (Flaw, u64)> {
    let inputs: HashMap<_, _> = history.inputs.iter().map(|input| (number(input), input)).collect();
    let mut first_outputs = HashMap::with_capacity(inputs.len());
    let mut seen_in_partition = HashSet::with_capacity(inputs.len());
    let mut latest_of_key = HashMap::new();
    for &output in &history.outputs {
        let n = number(output);
        let demand = |holds: bool, flaw| holds.then_some(()).ok_or((flaw, n));
        let input = inputs.get(&n).ok_or((Flaw::Invented, n))?;
        demand(is_right(n, &input.record, output), Flaw::Wrong)?;
        demand(is_fresh(output, history.ticks), Flaw::Stale)?;
        let is_copy = output.partition.0 == Role::Alerts;
        let is_repeat = first_outputs.contains_key(&(n, is_copy));
        demand(!is_repeat || n >= history.may_repeat_from, Flaw::Repeated)?;
        first_outputs.entry((n, is_copy)).or_insert(output);
        if seen_in_partition.insert((output.partition, n)) {
            let latest = latest_of_key.insert((output.partition, &input.record.key), input.offset);
            demand(latest < Some(input.offset), Flaw::Reordered)?;
        }
    }

    let mut furthest_commits = HashMap::new();
    for input in history.inputs {
        let n = number(input);
        let furthest = furthest_commits
            .entry(input.partition)
            .or_insert_with(|| furthest_commit_by_sample(&history.samples, input.partition));
        let first_past = history.samples.get(furthest.partition_point(|end| *end <= input.offset));
        for is_copy in [false].into_iter().chain(data::is_copied(n).then_some(true)) {
            let output = first_outputs.get(&(n, is_copy)).ok_or((Flaw::Lost, n))?;
            let is_written =
                |sample: &Sample| sample.ends.get(&output.partition) > Some(&output.offset);
            if !first_past.is_none_or(is_written) {
                return Err((Flaw::CommittedEarly, n));
            }
        }
    }
    Ok(history.outputs.len() - first_outputs.len())
}

/// The highest offset that was seen committed, up to each sample.
fn furthest_commit_by_sample(samples: &[Sample], partition: Partition) -> Vec<i64> {
    let mut furthest = 0;
    let advance = |sample: &Sample| {
        furthest =
            sample.committed.get(&partition).map_or(furthest, |offset| furthest.max(*offset));
        furthest
    };
    samples.iter().map(advance).collect()
}

pub fn number(entry: &Entry) -> u64 {
    data::number_of(&entry.record).unwrap_or(u64::MAX)
}

fn is_fresh(Entry { partition: (role, _), record, .. }: &Entry, ticks: &Ticks) -> bool {
    let version = record.header(clock::HEADER).and_then(|version| version.parse().ok());
    *role == Role::Dead
        || record.value.is_none()
        || version >= Some(ticks.oldest_for(record.timestamp.unwrap()))
}

fn is_right(n: u64, input: &Record, Entry { partition: (role, _), record, .. }: &Entry) -> bool {
    let is_passed_on = (*role == Role::Output || (*role == Role::Alerts && data::is_copied(n)))
        && record
            .headers
            .iter()
            .filter(|(name, _)| name != clock::HEADER.as_bytes())
            .eq(&input.headers)
        && record.timestamp == input.timestamp;
    record.key == input.key
        && match data::fate(n) {
            Fate::Output(value) => is_passed_on && record.value == value,
            Fate::Framed(bytes) => {
                is_passed_on
                    && record.value.as_ref().and_then(|value| value.get(5..)) == Some(&bytes)
            }
            Fate::DeadLetter(kind) => {
                *role == Role::Dead
                    && record.value == input.value
                    && record.headers.starts_with(&input.headers)
                    && record.header("inlay.error.kind") == Some(kind)
            }
        }
}
