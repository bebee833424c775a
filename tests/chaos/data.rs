//! The records and documents. Everything about a record follows from its number.

use serde_json::json;

use crate::avro;
use crate::support::record::Record;
use crate::support::search::Search;

/// Lookup keys. Every tenth has no document.
const KEYS: u64 = 50_000;
/// Kafka keys in each input partition.
const KEYS_PER_PARTITION: u64 = 200;
pub const OUTPUT_LIMIT: usize = 500_000;
pub const ALIAS: &str = "things";
/// They hold the same documents. In the second `k` is text, whose words all keys share.
pub const INDICES: [&str; 2] = ["keyword", "text"];
/// In the year 2096.
const FUTURE: i64 = 4_000_000_000_000;

enum Shape {
    Plain,
    Avro,
    /// Avro that ends too early.
    CutShort,
    Tombstone,
    InvalidUtf8,
    OddHeaderName,
    Deep,
    /// Fits the input, and not the output once enriched.
    Grows,
    /// The same by so little that only the broker can tell.
    BarelyGrows,
    /// Its timestamp is one that the output refuses.
    FromTheFuture,
    /// Its document has a comment in it.
    OddDocument,
}

pub enum Fate {
    Output(Option<Vec<u8>>),
    /// These bytes, after the frame of a derived schema.
    Framed(Vec<u8>),
    DeadLetter(&'static str),
}

fn shape(n: u64) -> Shape {
    match (n % 1_000, n % 20_000) {
        (100, _) => Shape::Tombstone,
        (200, _) => Shape::InvalidUtf8,
        (300, _) => Shape::OddHeaderName,
        (400, _) => Shape::Deep,
        (701, _) => Shape::CutShort,
        (_, 500) => Shape::Grows,
        (_, 10_600) => Shape::FromTheFuture,
        _ if n % 60_000 == 12_700 => Shape::BarelyGrows,
        _ if n % 60_000 == 14_800 => Shape::OddDocument,
        _ if n % 3 == 1 => Shape::Avro,
        _ => Shape::Plain,
    }
}

/// Neighbours have different keys, but a stretch of records has only a few. With a new one for each
/// record, the search server is too slow for twelve workers on a small machine.
fn key(n: u64) -> u64 {
    const STRETCH: u64 = 2_000;
    const KEYS_PER_STRETCH: u64 = 23;
    (n / STRETCH * KEYS_PER_STRETCH + n % KEYS_PER_STRETCH) * 7_919 % KEYS
}

fn copied(key: u64) -> Option<u64> {
    (!key.is_multiple_of(10)).then_some(key * key + 17)
}

pub fn load(search: &Search) {
    let keyword = json!({"type": "keyword"});
    for (index, k) in INDICES
        .into_iter()
        .zip([keyword.clone(), json!({"type": "text", "fields": {"keyword": keyword}})])
    {
        let mappings = json!({"dynamic": false, "properties": {"k": k, "v": {"type": "object", "enabled": false}}});
        search.create(index, json!({"mappings": mappings, "settings": {"number_of_shards": 2}}));
        let ballast = |key: u64| {
            "x".repeat(if key % 2_000 == 1 {
                1_000_000
            } else if key % 100 == 1 {
                20_000
            } else {
                0
            })
        };
        let document = |key| {
            Some(json!({"k": format!("k-{key}"), "v": copied(key)?, "ballast": ballast(key)}))
        };
        search.bulk(index, (0..KEYS).filter_map(document));
        // Random, so that compression does not shrink them.
        let mut rng = fastrand::Rng::with_seed(1);
        let sizes = [
            ("large", OUTPUT_LIMIT + OUTPUT_LIMIT / 2),
            ("barely", OUTPUT_LIMIT + OUTPUT_LIMIT / 30),
        ];
        search.bulk(index, sizes.map(|(k, size)| json!({"k": k, "noise": String::from_iter((0..size).map(|_| rng.alphabetic()))})));
        search.put(index, [("odd", r#"{"k":"odd", /* note */ "v":1}"#)]);
    }
    search.add_alias(ALIAS, INDICES[0]);
}

/// The record's text, short of its closing brace.
fn members(n: u64) -> String {
    let extra = match shape(n) {
        Shape::Deep => "[".repeat(1_000) + &"]".repeat(1_000),
        _ => "1.10".to_owned(),
    };
    format!(r#"{{"n":{n},"k":"k-{}","extra":{extra}"#, key(n))
}

/// `lane` keeps the keys of different writers apart, since only one writer's are ordered.
pub fn record(n: u64, lane: &str, partitions: i32) -> Record {
    let value = match shape(n) {
        Shape::Tombstone => None,
        Shape::Avro => Some(avro::input(n, key(n))),
        Shape::CutShort => Some(avro::input(n, key(n))[..7].to_vec()),
        Shape::InvalidUtf8 => Some(b"{\"k\":\"\xff\"}".to_vec()),
        Shape::Grows => Some(br#"{"k":"large"}"#.to_vec()),
        Shape::BarelyGrows => Some(br#"{"k":"barely"}"#.to_vec()),
        Shape::OddDocument => Some(br#"{"k":"odd"}"#.to_vec()),
        _ => Some((members(n) + "}").into_bytes()),
    };
    let (partition, turn) = (n % partitions as u64, n / partitions as u64);
    let mut record = Record { value, ..Record::default() }
        .on(partition as i32)
        .with_key(format!("{lane}-{partition}-{}", turn % KEYS_PER_PARTITION))
        .with_header("n", Some(n.to_string().as_bytes()));
    match shape(n) {
        Shape::OddHeaderName => record.headers.push((b"\xff\xfe".to_vec(), None)),
        Shape::FromTheFuture => record.timestamp = Some(FUTURE),
        _ => {}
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
        Shape::Avro => Fate::Framed(avro::output(n, key(n), copied(key(n)))),
        Shape::CutShort => Fate::DeadLetter("invalid_record"),
        Shape::InvalidUtf8 => Fate::DeadLetter("invalid_json"),
        Shape::Grows | Shape::BarelyGrows => Fate::DeadLetter("too_large"),
        Shape::FromTheFuture => Fate::DeadLetter("refused"),
        Shape::OddDocument => Fate::DeadLetter("bad_document"),
        _ => Fate::Output(Some(format!("{}{added}}}", members(n)).into_bytes())),
    }
}

/// Whether the route, which looks at the last digit of `v`, also sends the record to the alerts.
pub fn is_copied(n: u64) -> bool {
    matches!(fate(n), Fate::Output(Some(_)) | Fate::Framed(_))
        && copied(key(n)).is_some_and(|value| value % 10 == 6)
}
