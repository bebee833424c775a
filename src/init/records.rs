//! What the sampled records are like, and those of their values that could be keys.

use std::collections::{BTreeMap, BTreeSet};

use super::walk::walk;
use crate::codec::is_connect_envelope;
use crate::record::json::{self, Json, Name, Shape};
use crate::rules::Part;

const MOST_PATHS: usize = 300;
const MOST_VALUES_PER_PATH: usize = 1000;
const LONGEST_VALUE: usize = 256;

pub struct SampledRecords {
    pub count: usize,
    /// The object that holds the data. Keys are read in it, and copies written to it.
    pub row: String,
    pub is_in_envelope: bool,
    pub are_change_events: bool,
    /// The table or the topic that they come from.
    pub origin: String,
    pub paths: BTreeMap<String, ValuesAtPath>,
    /// The name of each member of a row, at any depth.
    pub member_names: BTreeSet<String>,
}

#[derive(Default)]
pub struct ValuesAtPath {
    /// The members that lead from the row to the values.
    pub names: Vec<String>,
    pub is_dotted: bool,
    pub values: BTreeMap<Holder, KeyText>,
}

/// The record, or the element in it, that has a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Holder {
    pub record: usize,
    pub element: Option<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyText {
    pub text: String,
    is_number: bool,
}

impl SampledRecords {
    pub fn of(records: &[Json<'_>], topic: Option<&str>) -> Self {
        let is_in_envelope = records.iter().any(is_connect_envelope);
        let payloads: Vec<_> = match is_in_envelope {
            true => records.iter().filter_map(|record| member(record, "payload")).collect(),
            false => records.iter().collect(),
        };
        let changes = payloads.iter().filter(|payload| is_change_event(payload)).count();
        let are_change_events = 2 * changes > payloads.len();
        let table = payloads.iter().filter(|_| are_change_events).find_map(|event| table_of(event));
        let mut sampled = Self {
            count: records.len(),
            row: String::from(if is_in_envelope { "/payload" } else { "" }),
            is_in_envelope,
            are_change_events,
            origin: table.unwrap_or_else(|| topic.unwrap_or_default().to_owned()),
            paths: BTreeMap::new(),
            member_names: BTreeSet::new(),
        };
        if are_change_events {
            sampled.row += "/after";
        }
        for (record, payload) in payloads.into_iter().enumerate() {
            let row = if are_change_events { member(payload, "after") } else { Some(payload) };
            if let Some(row) = row.filter(|row| row.shape() == Shape::Object) {
                sampled.add(record, row);
            }
        }
        sampled
    }

    fn add(&mut self, record: usize, row: &Json<'_>) {
        walk(row, |spot, value| {
            for name in &spot.names {
                if !self.member_names.contains(name) {
                    self.member_names.insert(name.clone());
                }
            }
            let Some(key) = KeyText::of(value) else { return };
            let path = format!("{}{}", self.row, spot.path);
            if self.paths.len() == MOST_PATHS && !self.paths.contains_key(&path) {
                return;
            }
            let new = || ValuesAtPath { names: spot.names.clone(), ..ValuesAtPath::default() };
            let at_path = self.paths.entry(path).or_insert_with(new);
            at_path.is_dotted |= spot.is_dotted;
            if at_path.values.len() < MOST_VALUES_PER_PATH {
                at_path.values.insert(Holder { record, element: spot.element }, key);
            }
        });
    }
}

impl ValuesAtPath {
    pub fn distinct(&self) -> BTreeSet<&str> {
        self.values.values().map(|key| key.text.as_str()).collect()
    }

    /// An element also has the values that stand outside any array of its record.
    pub fn held_by(&self, holder: Holder) -> Option<&KeyText> {
        self.values.get(&holder).or_else(|| self.values.get(&Holder { element: None, ..holder }))
    }
}

impl KeyText {
    fn of(value: &Json<'_>) -> Option<Self> {
        let text = value.original_text();
        let (text, is_number) = match value.shape() {
            Shape::String => (json::unquote(text)?.into_owned(), false),
            Shape::Number if text.parse::<i64>().is_ok() => (text.to_owned(), true),
            _ => return None,
        };
        (1..=LONGEST_VALUE).contains(&text.len()).then_some(Self { text, is_number })
    }

    pub fn part(&self) -> Part<'_> {
        if self.is_number { Part::Number(&self.text) } else { Part::Text(&self.text) }
    }
}

fn member<'n, 'a>(object: &'n Json<'a>, name: &str) -> Option<&'n Json<'a>> {
    if object.shape() != Shape::Object {
        return None;
    }
    Some(&object.children()[object.find_member(&Name::new(name))?].value)
}

/// Debezium names the operation in `op`, and GoldenGate in `op_type`.
fn is_change_event(record: &Json<'_>) -> bool {
    let has = |name: &str, shape| member(record, name).is_some_and(|value| value.shape() == shape);
    (has("op", Shape::String) || has("op_type", Shape::String))
        && (has("after", Shape::Object) || has("before", Shape::Object))
}

fn table_of(event: &Json<'_>) -> Option<String> {
    let table = member(member(event, "source").unwrap_or(event), "table")?;
    (table.shape() == Shape::String)
        .then(|| json::unquote(table.original_text()))?
        .map(String::from)
}
