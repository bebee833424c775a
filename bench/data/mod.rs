//! Documents and records, and the plain join that says what each record must become.

mod alerts;
mod customers;
mod flights;
pub mod format;
mod histories;
mod ranges;

use std::collections::HashMap;

use serde::Serialize;
use serde_json::{Value, json};

pub use alerts::Alerts;
pub use customers::Customers;
pub use flights::Flights;
pub use histories::Histories;
pub use ranges::{Networks, Prices};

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
}

#[derive(Clone)]
pub struct Case {
    pub input: Vec<u8>,
    pub expected: Vec<u8>,
}

impl Case {
    fn join(mut record: Value, tables: &[Table]) -> Self {
        let input = record.to_string().into();
        for Table { lookup, excerpts } in tables {
            if let Some(excerpt) = record[lookup.key].as_str().and_then(|key| excerpts.get(key)) {
                record[lookup.name] = excerpt.clone();
            }
        }
        Self { input, expected: record.to_string().into() }
    }

    /// For a record whose output the workload itself judges.
    pub fn unchecked(record: Value) -> Self {
        Self { input: record.to_string().into(), expected: Vec::new() }
    }

    pub fn unenriched(self) -> Self {
        Self { expected: self.input.clone(), ..self }
    }

    /// Any spelling of the same JSON passes, but equal bytes are quicker to tell.
    pub fn accepts(&self, output: &[u8]) -> bool {
        if self.expected.is_empty() {
            return true;
        }
        if self.expected[0] == 0 {
            return format::is_same_record(output, &self.expected);
        }
        let parse = |bytes| serde_json::from_slice::<Value>(bytes).ok();
        output == self.expected || parse(output) == parse(&self.expected)
    }
}
