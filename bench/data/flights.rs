//! Flights, with their airlines, planes and airports.

use std::cell::OnceCell;
use std::{env, fs};

use serde_json::Value;

use super::{Case, Lookup, Table};
use crate::support::search::Search;

pub struct Flights {
    pub tables: [Table; 3],
    cases: Vec<Case>,
    shaped: OnceCell<Vec<Case>>,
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
        Self { tables, cases, shaped: OnceCell::new() }
    }

    pub fn count(&self) -> usize {
        self.cases.len()
    }

    pub fn repeated(&self) -> impl Iterator<Item = Case> {
        self.cases.iter().cloned().cycle()
    }

    /// The same, as [`super::Shape::Flights`] makes them.
    pub fn shaped(&self) -> impl Iterator<Item = Case> {
        let shape = |Case { input, .. }: &Case| {
            let shaped = self.shape(serde_json::from_slice(input).unwrap());
            Case { input: input.clone(), expected: shaped.to_string().into() }
        };
        self.shaped.get_or_init(|| self.cases.iter().map(shape).collect()).iter().cloned().cycle()
    }

    fn shape(&self, mut flight: Value) -> Value {
        let [airlines, planes, airports] = &self.tables;
        let carrier = flight["carrier"].as_str().map(str::to_uppercase);
        if let Some(airline) = carrier.and_then(|carrier| airlines.excerpts.get(&carrier)) {
            flight["airline"] = airline.clone();
        }
        if flight["distance"].as_i64() > Some(500) {
            planes.enrich(&mut flight);
        }
        airports.enrich(&mut flight);
        let members = flight.as_object_mut().unwrap();
        members.shift_remove("time_hour");
        if let Some(delay) = members.shift_remove("dep_delay").filter(|delay| !delay.is_null()) {
            flight["delay"] = delay;
        }
        flight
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
