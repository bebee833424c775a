//! The records and documents. Everything about a record follows from its number.

use serde_json::{Value, json};

use crate::support::record::Record;

/// Lookup keys. Every tenth has no document.
const KEYS: u64 = 50_000;
/// Kafka keys in each input partition.
const KEYS_PER_PARTITION: u64 = 200;
pub const OUTPUT_LIMIT: usize = 500_000;

enum Shape {
    Plain,
    Tombstone,
    InvalidUtf8,
    OddHeaderName,
    Deep,
    /// Fits the input, and not the output once enriched.
    Grows,
}

pub enum Fate {
    Output(Option<Vec<u8>>),
    DeadLetter(&'static str),
}

fn shape(n: u64) -> Shape {
    match (n % 1_000, n % 20_000) {
        (100, _) => Shape::Tombstone,
        (200, _) => Shape::InvalidUtf8,
        (300, _) => Shape::OddHeaderName,
        (400, _) => Shape::Deep,
        (_, 500) => Shape::Grows,
        _ => Shape::Plain,
    }
}

fn key(n: u64) -> u64 {
    n * 7_919 % KEYS
}

fn copied(key: u64) -> Option<u64> {
    (!key.is_multiple_of(10)).then_some(key * key + 17)
}

pub fn documents() -> impl Iterator<Item = Value> {
    let small =
        (0..KEYS).filter_map(|key| Some(json!({"k": format!("k{key}"), "v": copied(key)?})));
    small.chain([json!({"k": "large", "v": "x".repeat(OUTPUT_LIMIT)})])
}

/// The record's text, short of its closing brace.
fn members(n: u64) -> String {
    let extra = match shape(n) {
        Shape::Deep => "[".repeat(1_000) + &"]".repeat(1_000),
        _ => "1.10".to_owned(),
    };
    format!(r#"{{"n":{n},"k":"k{}","extra":{extra}"#, key(n))
}

/// `lane` keeps the keys of different writers apart, since only one writer's are ordered.
pub fn record(n: u64, lane: &str, partitions: i32) -> Record {
    let value = match shape(n) {
        Shape::Tombstone => None,
        Shape::InvalidUtf8 => Some(b"{\"k\":\"\xff\"}".to_vec()),
        Shape::Grows => Some(br#"{"k":"large"}"#.to_vec()),
        _ => Some((members(n) + "}").into_bytes()),
    };
    let (partition, turn) = (n % partitions as u64, n / partitions as u64);
    let mut record = Record { value, ..Record::default() }
        .on(partition as i32)
        .with_key(format!("{lane}-{partition}-{}", turn % KEYS_PER_PARTITION))
        .with_header("n", Some(n.to_string().as_bytes()));
    if let Shape::OddHeaderName = shape(n) {
        record.headers.push((b"\xff\xfe".to_vec(), None));
    }
    record
}

pub fn number_of(record: &Record) -> Option<u64> {
    record.header("n")?.parse().ok()
}

pub fn fate(n: u64) -> Fate {
    let added = copied(key(n)).map_or(String::new(), |value| format!(r#","v":{value}"#));
    match shape(n) {
        Shape::Tombstone => Fate::Output(None),
        Shape::InvalidUtf8 => Fate::DeadLetter("invalid_json"),
        Shape::Grows => Fate::DeadLetter("too_large"),
        _ => Fate::Output(Some(format!("{}{added}}}", members(n)).into_bytes())),
    }
}
