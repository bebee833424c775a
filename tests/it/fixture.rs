//! The job that most tests share: numbered records, and an index that knows most of their keys.

use std::ops::Range;
use std::time::Duration;
use std::{panic, thread};

use serde_json::{Value, json};

use crate::support::inlay::Inlay;
use crate::support::kafka::{Kafka, Topic, Writer};
use crate::support::process::{Finished, Process};
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use crate::support::search::Search;

/// Records take their keys in turn from this many.
pub const KEYS: usize = 125;
/// The keys below this have a document, and the rest miss.
pub const DOCUMENTS: usize = 100;
pub const MIB: usize = 1 << 20;

pub fn key(n: usize) -> String {
    format!("key-{}", n % KEYS)
}

pub fn plain(n: usize) -> String {
    json!({"n": n, "k": key(n)}).to_string()
}

/// What `plain(n)` should become.
pub fn enriched(n: usize) -> String {
    match n % KEYS {
        v @ ..DOCUMENTS => json!({"n": n, "k": key(n), "v": v}).to_string(),
        _ => plain(n),
    }
}

pub fn numbered(n: usize) -> Record {
    Record::new(plain(n)).with_key(key(n))
}

pub fn number_of(record: &Record) -> usize {
    let value: Value = serde_json::from_str(record.text()).unwrap();
    value["n"].as_u64().unwrap() as usize
}

pub fn lines(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| line.as_ref().to_owned() + "\n").collect()
}

/// Removes the white space between JSON tokens, and keeps every other byte.
pub fn compact(json: &str) -> String {
    let (mut in_string, mut escaped) = (false, false);
    let keep = |character: &char| {
        in_string ^= *character == '"' && !escaped;
        escaped = *character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}

pub fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))
}

/// An index definition that gives the field `k` this mapping.
pub fn k_mapped_as(field: Value) -> Value {
    json!({"mappings": {"properties": {"k": field}}})
}

/// The index `things`, behind a proxy.
pub struct Things {
    pub search: Search,
    pub proxy: Proxy,
}

impl Things {
    pub fn new() -> Self {
        let documents = (0..DOCUMENTS).map(|n| json!({"k": key(n), "v": n}));
        Self::holding(k_mapped_as(json!({"type": "keyword"})), documents)
    }

    pub fn holding(definition: Value, documents: impl IntoIterator<Item = Value>) -> Self {
        let search = Search::from_env();
        search.create("things", definition);
        search.bulk("things", documents);
        Self { proxy: Proxy::new(&search.url), search }
    }

    pub fn inlay(&self) -> Inlay {
        Inlay::new(json!({
            "elasticsearch": {"url": self.proxy.url()},
            "lookups": [{
                "name": "thing",
                "index": self.search.name("things"),
                "coordinates": ["/k => k"],
                "copy": ["$.v => /v"],
            }],
        }))
    }

    /// Sends a small input as one batch with an item per key, so that searches can be counted.
    pub fn inlay_unfolded(&self) -> Inlay {
        self.inlay().set("elasticsearch/fold", false).set("batch/linger", "10s")
    }
}

/// The same job from topic to topic.
pub struct Pipeline {
    pub things: Things,
    pub input: Topic,
    pub output: Topic,
    producer: Writer,
    pub kafka: Kafka,
}

impl Pipeline {
    pub fn new(partitions: i32) -> Self {
        Self::with(Things::new(), partitions, partitions)
    }

    pub fn with(things: Things, input_partitions: i32, output_partitions: i32) -> Self {
        Self::on(Kafka::from_env(), things, input_partitions, output_partitions)
    }

    pub fn on(kafka: Kafka, things: Things, input_partitions: i32, output_partitions: i32) -> Self {
        Self {
            things,
            input: kafka.create("input", input_partitions),
            output: kafka.create("output", output_partitions),
            producer: kafka.producer(&[]),
            kafka,
        }
    }

    pub fn inlay(&self) -> Inlay {
        let kafka = json!({
            "brokers": self.kafka.brokers,
            "group": self.kafka.name("group"),
            "input": self.input.name,
            "output": self.output.name,
            // Members hear of a rebalance through their heartbeats.
            "consumer": {"heartbeat.interval.ms": 300},
        });
        self.things.inlay().set("kafka", kafka)
    }

    /// Runs `inlay init` for the input and the index, with further arguments.
    pub fn init(&self, more: &[&str]) -> Finished {
        let (search, topic) = (&self.things.search, &self.input.name);
        let index = search.name("things");
        let servers = ["--brokers", &self.kafka.brokers, "--url", &search.url];
        let arguments = [&["init", "--topic", topic, "--index", &index][..], &servers, more];
        Inlay::new(json!({})).execute(&arguments.concat(), "")
    }

    pub fn send(&self, records: impl IntoIterator<Item = Record>) {
        self.producer.send(&self.input, records);
    }

    pub fn send_numbered(&self, numbers: Range<usize>) {
        self.send(numbers.map(numbered));
    }

    /// Keeps numbered records flowing while `scenario` runs, and says how many there were.
    pub fn while_sending(&self, scenario: impl FnOnce() + Send) -> usize {
        thread::scope(|scope| {
            let scenario = scope.spawn(scenario);
            let mut sent = 0;
            while !scenario.is_finished() {
                self.send_numbered(sent..sent + 25);
                sent += 25;
                thread::sleep(Duration::from_millis(10));
            }
            scenario.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
            sent
        })
    }

    pub fn outputs(&self) -> Vec<Record> {
        self.kafka.read(&self.output)
    }

    pub fn output_lines(&self) -> String {
        lines(self.outputs().iter().map(Record::text))
    }

    pub fn output_count(&self) -> usize {
        self.kafka.end_offsets(&self.output).iter().sum::<i64>() as usize
    }

    /// How many offsets the group has committed, over all partitions.
    pub fn committed(&self) -> usize {
        let offsets = self.kafka.committed_offsets("group", &self.input);
        offsets.iter().sum::<i64>() as usize
    }

    #[track_caller]
    pub fn wait_for_outputs(&self, worker: &Process, count: usize) {
        worker.wait_until("its output", || self.output_count() >= count);
    }

    /// The numbers in the output, sorted, once each record has proved to be rightly enriched.
    #[track_caller]
    pub fn delivered(&self) -> Vec<usize> {
        let check = |record: &Record| {
            let n = number_of(record);
            assert_eq!(record.text(), enriched(n));
            n
        };
        let mut numbers: Vec<usize> = self.outputs().iter().map(check).collect();
        numbers.sort_unstable();
        numbers
    }

    /// The first `count` numbered records came out once each, and in order for each key.
    #[track_caller]
    pub fn assert_each_delivered_once(&self, count: usize) {
        assert_all_below(count, &self.delivered());
        let mut last = [None; KEYS];
        for n in self.outputs().iter().map(number_of) {
            assert!(last[n % KEYS].replace(n) < Some(n), "record {n} was overtaken");
        }
    }
}

/// Names the first difference, where `assert_eq` would print thousands of numbers.
#[track_caller]
pub fn assert_all_below(count: usize, sorted: &[usize]) {
    for (expected, &found) in sorted.iter().enumerate() {
        assert!(found >= expected, "record {found} was repeated");
        assert!(found <= expected, "record {expected} was lost");
    }
    assert_eq!(sorted.len(), count, "wrong number of records");
}
