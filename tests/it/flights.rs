//! The flights example on the servers, as `make demo` leaves it.

use serde_json::json;

use crate::support::kafka::{Kafka, Topic};
use crate::support::record::Record;
use crate::support::search::Search;

pub const FLIGHTS: &str = include_str!("../../examples/flights/flights.jsonl");

pub struct Flights {
    pub search: Search,
    pub kafka: Kafka,
    pub input: Topic,
}

impl Flights {
    pub fn load() -> Self {
        let (search, kafka) = (Search::from_env(), Kafka::from_env());
        for (index, documents) in [
            ("airlines", include_str!("../../examples/flights/airlines.jsonl")),
            ("airports", include_str!("../../examples/flights/airports.jsonl")),
            ("planes", include_str!("../../examples/flights/planes.jsonl")),
        ] {
            search.create(index, json!({}));
            search.bulk(index, documents.lines());
        }
        let [input, ..] =
            ["flights", "flights.enriched", "flights.dead"].map(|name| kafka.create(name, 2));
        kafka.producer(&[]).send(&input, FLIGHTS.lines().map(Record::new));
        Self { search, kafka, input }
    }
}
