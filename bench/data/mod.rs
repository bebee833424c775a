//! Documents and records, and the plain join that says what each record must become.

mod alerts;
mod customers;
mod flights;
pub mod format;
mod histories;
mod products;
mod ranges;
mod shape;

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use alerts::Alerts;
pub use customers::Customers;
pub use flights::Flights;
pub use histories::Histories;
pub use products::Products;
pub use ranges::{Networks, Prices};
pub use shape::Shape;

use crate::support::search::Search;

/// Finds the document whose `field` equals the record's `key`, and copies members of it to `name`.
#[derive(Clone, Serialize)]
pub struct Lookup {
    pub name: &'static str,
    pub index: String,
    pub key: &'static str,
    pub field: &'static str,
    pub copy: &'static [&'static str],
}

pub struct Table {
    pub lookup: Lookup,
    /// The copied members of each document, by its key.
    pub excerpts: HashMap<String, Value>,
}

impl Table {
    fn index(search: &Search, lookup: Lookup, documents: &[Value]) -> Self {
        let mappings = json!({"dynamic": false, "properties": {lookup.field: {"type": "keyword"}}});
        search.create(lookup.name, json!({"mappings": mappings}));
        let key = |document: &Value| document[lookup.field].as_str().unwrap().to_owned();
        search.bulk_by_id(
            lookup.name,
            documents.iter().map(|document| (key(document), document.to_string())),
        );
        let entry = |document: &Value| {
            let members = lookup.copy.iter().map(|name| (*name, document[name].clone()));
            (key(document), members.collect())
        };
        Self { excerpts: documents.iter().map(entry).collect(), lookup }
    }

    fn enrich(&self, record: &mut Value) {
        let Self { lookup, excerpts } = self;
        if let Some(excerpt) = record[lookup.key].as_str().and_then(|key| excerpts.get(key)) {
            record[lookup.name] = excerpt.clone();
        }
    }
}

#[derive(Clone)]
pub struct Case {
    pub input: Vec<u8>,
    pub expected: Vec<u8>,
}

impl Case {
    fn join(mut record: Value, tables: &[Table]) -> Self {
        let input = record.to_string().into();
        tables.iter().for_each(|table| table.enrich(&mut record));
        Self { input, expected: record.to_string().into() }
    }

    /// For a record whose output the workload itself judges.
    pub fn unchecked(record: Value) -> Self {
        Self { input: record.to_string().into(), expected: Vec::new() }
    }

    pub fn unenriched(self) -> Self {
        Self { expected: self.input.clone(), ..self }
    }

    /// Any spelling of the expected record passes.
    pub fn check(&self, output: &[u8]) {
        let is_expected = match self.expected.first() {
            None => true,
            Some(0) => format::is_same_record(output, &self.expected),
            Some(_) => is_same_json(output, &self.expected),
        };
        let text = String::from_utf8_lossy;
        assert!(is_expected, "expected {}\nbut got  {}", text(&self.expected), text(output));
    }
}

/// It parses only what is spelt differently, since Bento sorts the members of every object.
fn is_same_json(left: &[u8], right: &[u8]) -> bool {
    if left == right {
        return true;
    }
    let members = |bytes| serde_json::from_slice::<BTreeMap<&str, &RawValue>>(bytes);
    if let (Ok(left), Ok(right)) = (members(left), members(right)) {
        let mut values = left.values().zip(right.values());
        return left.keys().eq(right.keys())
            && values
                .all(|(left, right)| is_same_json(left.get().as_bytes(), right.get().as_bytes()));
    }
    let parse = |bytes| serde_json::from_slice::<Value>(bytes).ok();
    parse(left) == parse(right)
}
