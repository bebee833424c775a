//! Flights, with their airlines, planes and airports.

use std::{env, fs};

use serde_json::Value;

use super::{Case, Lookup, Table};
use crate::support::search::Search;

pub struct Flights {
    pub tables: [Table; 3],
    cases: Vec<Case>,
}

impl Flights {
    /// The flights come from the file that `FLIGHTS` names, or else from the example.
    pub fn index(search: &Search) -> Self {
        let table = |name, file, key, field, copy| {
            let lookup = Lookup { name, index: search.name(name), key, field, copy };
            Table::index(search, lookup, &read(&example(file)).collect::<Vec<_>>())
        };
        let tables = [
            table("airline", "airlines", "carrier", "carrier", &["name"]),
            table("plane", "planes", "tailnum", "tailnum", &["model", "seats"]),
            table("destination", "airports", "dest", "faa", &["name", "lat"]),
        ];
        let path = env::var("FLIGHTS").unwrap_or_else(|_| example("flights"));
        let cases: Vec<_> = read(&path).map(|flight| Case::join(flight, &tables)).collect();
        assert!(!cases.is_empty(), "{path} holds no flight");
        Self { tables, cases }
    }

    pub fn count(&self) -> usize {
        self.cases.len()
    }

    pub fn repeated(&self) -> impl Iterator<Item = Case> {
        self.cases.iter().cloned().cycle()
    }
}

fn example(name: &str) -> String {
    format!("examples/flights/{name}.jsonl")
}

fn read(path: &str) -> impl Iterator<Item = Value> + use<> {
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"));
    let values = serde_json::Deserializer::from_reader(std::io::Cursor::new(bytes)).into_iter();
    values.map(|value| value.expect("a line is not JSON"))
}
