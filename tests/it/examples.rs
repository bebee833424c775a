//! Runs the jobs under `examples/`, changing only addresses and the names of indices and topics.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::{lines, parse};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::record::Record;
use crate::support::search::Search;

#[test]
fn orders_get_their_customer_products_and_prices() {
    let example = Example::load("orders");
    let inlay = example.inlay();
    let finished =
        inlay.execute(&["enrich", "--unmatched", "unmatched"], example.read("input.jsonl"));
    finished.exits(0).prints(&example.read("expected.jsonl"));
    assert_eq!(lines(inlay.lines_of("unmatched")), example.read("unmatched.jsonl"));
}

#[test]
fn security_events_get_their_network_and_indicators() {
    let example = Example::load("security");
    let finished = example.inlay().enrich(example.read("input.jsonl"));
    finished.exits(0).prints(&example.read("expected.jsonl"));
}

#[test]
fn change_events_keep_their_keys_deletes_and_tombstones_in_order() {
    let example = Example::load("changes");
    let kafka = Kafka::from_env();
    let [input, output, dead] = ["input", "output", "dead"].map(|name| kafka.create(name, 1));
    // A line is the key, a bar and the value, which a tombstone lacks.
    let record = |line: &str| {
        let (key, value) = line.split_once('|').unwrap();
        if value.is_empty() { Record::default() } else { Record::new(value) }.with_key(key)
    };
    let line = |record: Record| {
        assert_ne!(record.value, Some(Vec::new()), "a tombstone became an empty value");
        let parts = [record.key.unwrap(), record.value.unwrap_or_default()];
        String::from_utf8(parts.join(&b'|')).unwrap()
    };
    kafka.producer(&[]).send(&input, example.read("input.txt").lines().map(record));
    example
        .inlay()
        .set("kafka/brokers", kafka.brokers.as_str())
        .set("kafka/group", kafka.name("group"))
        .set("kafka/input", input.name)
        .set("kafka/output", output.name.as_str())
        .set("kafka/dead_letter", dead.name)
        .run_to_end()
        .exits(0);
    assert_eq!(lines(kafka.read(&output).into_iter().map(line)), example.read("expected.txt"));
}

struct Example {
    directory: String,
    search: Search,
}

impl Example {
    fn load(name: &str) -> Self {
        let directory = format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"));
        let example = Self { directory, search: Search::from_env() };
        for entry in fs::read_dir(format!("{}/indices", example.directory)).unwrap() {
            let file = entry.unwrap().file_name().into_string().unwrap();
            if let Some(index) = file.strip_suffix(".json") {
                example.search.create(index, parse(&example.read(&format!("indices/{file}"))));
                example.search.bulk(index, example.read(&format!("indices/{index}.jsonl")).lines());
            }
        }
        example
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("{}/{file}", self.directory)).unwrap()
    }

    fn inlay(&self) -> Inlay {
        let mut config: Value = serde_yaml_ng::from_str(&self.read("config.yaml")).unwrap();
        for lookup in config["lookups"].as_array_mut().unwrap() {
            lookup["index"] = json!(self.search.name(lookup["index"].as_str().unwrap()));
        }
        Inlay::new(config).set("elasticsearch/url", self.search.url.as_str())
    }
}
