//! Runs the jobs under `examples/`, changing only addresses and the names of indices and topics.

use std::fs;
use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::fixture::{lines, parse};
use crate::framed::{Framed, subject};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::record::Record;
use crate::support::registry::framed;
use crate::support::search::Search;

#[test]
fn orders_get_their_customer_and_prices_and_leave_under_the_customers_id_without_the_card() {
    let example = Example::load("orders");
    // An hour old, so that the unknown customer is not waited for.
    let sent_at = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 - 3_600_000;
    let topics = example.run(
        |record| record.with_key("order").at(sent_at),
        ["orders.enriched", "orders.unmatched", "orders.dead"],
    );
    let [enriched, unmatched, _] = &topics;
    assert_eq!(lines(enriched.iter().map(Record::text)), example.read("expected.jsonl"));
    assert_eq!(lines(unmatched.iter().map(Record::text)), example.read("unmatched.jsonl"));
    let label = |record: &Record| {
        format!(
            "{} {}",
            str::from_utf8(record.key.as_ref().unwrap()).unwrap(),
            record.header("customer-lookup").unwrap()
        )
    };
    assert_eq!(
        Vec::from_iter(topics.iter().flatten().map(label)),
        ["c-1 hit", "c-2 hit", "c-1 hit", "order miss"]
    );
}

#[test]
fn security_events_are_enriched_and_threats_are_copied_to_the_alerts() {
    let example = Example::load("security");
    let [enriched, alerts, _] =
        example.run(|record| record, ["events.enriched", "alerts", "events.dead"]);
    assert_eq!(lines(enriched.iter().map(Record::text)), example.read("expected.jsonl"));
    assert_eq!(alerts, [0, 1, 2, 4].map(|position| enriched[position].clone()));
}

#[test]
fn payees_that_resemble_a_listed_name_go_to_review_with_their_candidates_and_scores() {
    let example = Example::load("screening");
    let [screened, review, _] =
        example.run(|record| record, ["payments.screened", "payments.review", "payments.dead"]);
    assert_eq!(lines(review.iter().map(Record::text)), example.read("review.jsonl"));
    assert_eq!(lines(screened.iter().map(Record::text)), example.read("screened.jsonl"));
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

#[test]
fn recorded_debezium_events_go_through_the_same_job_in_avro() {
    let (example, job) = (Example::load("changes"), Framed::new());
    let (pipeline, registry) = (&job.pipeline, &job.registry);
    let schema = |name: &str| example.read(&format!("debezium/{name}.avsc"));
    let source = pipeline.kafka.name("source");
    registry.register(&source, "AVRO", &schema("source"));
    let reference =
        json!({"name": "io.debezium.connector.postgresql.Source", "subject": source, "version": 1});
    let value_id = registry.register_as(
        &subject(&pipeline.input),
        json!({"schema": schema("value"), "references": [reference]}),
    );
    let key_id = registry.register(&format!("{}-key", pipeline.input.name), "AVRO", &schema("key"));
    // The recording has the ids of the registry that it was made with.
    let reframed = |id, hex: &str| {
        let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
        (!hex.is_empty()).then(|| framed(id, &Vec::from_iter((10..hex.len()).step_by(2).map(byte))))
    };
    let record = |line: &str| {
        let (key, value) = line.split_once('|').unwrap();
        Record { key: reframed(key_id, key), value: reframed(value_id, value), ..Record::default() }
    };
    let inputs: Vec<_> = example.read("debezium/records.txt").lines().map(record).collect();
    pipeline.send(inputs.clone());

    let inlay = example
        .inlay()
        .set("kafka", job.inlay().config()["kafka"].clone())
        .set("schema_registry/url", &*registry.url);
    inlay.run_to_end().exits(0);
    let accounts = [
        &b"\x02\x02\x1cExample Bakery\x02\x0anorth"[..],
        b"\x02\x02\x20Placeholder Cafe\x02\x0asouth",
    ];
    let added = [accounts[0], accounts[1], accounts[1], b"\0", b"", b"\0"];
    let outputs = pipeline.outputs();
    assert_eq!(outputs.len(), inputs.len());
    for ((input, output), added) in inputs.iter().zip(&outputs).zip(added) {
        let payload = |record: &Record| record.value.as_ref().map(|value| value[5..].to_vec());
        assert_eq!(
            (&output.key, payload(output)),
            (&input.key, payload(input).map(|bytes| [&bytes, added].concat()))
        );
    }
    assert_eq!(registry.read(outputs[0].value.as_ref().unwrap())["account"]["region"], "north");

    let as_json = json!({"format": "json", "remove": ["/source", "/transaction", "/ts_ms", "/ts_us", "/ts_ns"]});
    inlay
        .set("output", as_json)
        .set("kafka/group", pipeline.kafka.name("as-json"))
        .run_to_end()
        .exits(0);
    let outputs = pipeline.outputs().split_off(inputs.len());
    let texts = outputs.iter().filter(|record| record.value.is_some()).map(Record::text);
    assert_eq!(lines(texts), example.read("debezium/expected.jsonl"));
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

    /// Sends `input.jsonl` from topic to topic, and gives what the job's `written` topics then hold.
    fn run<const N: usize>(
        &self,
        prepare: impl Fn(Record) -> Record,
        written: [&str; N],
    ) -> [Vec<Record>; N] {
        let (kafka, mut inlay) = (Kafka::from_env(), self.inlay());
        let input = kafka.create(inlay.config()["kafka"]["input"].as_str().unwrap(), 1);
        let topics = written.map(|name| kafka.create(name, 1));
        for key in [
            "kafka/group",
            "kafka/input",
            "kafka/output",
            "kafka/unmatched",
            "kafka/dead_letter",
            "output/routes/0/topic",
        ] {
            if let Some(name) = inlay.config().pointer(&format!("/{key}")) {
                let name = kafka.name(name.as_str().unwrap());
                inlay = inlay.set(key, name);
            }
        }
        kafka
            .producer(&[])
            .send(&input, self.read("input.jsonl").lines().map(Record::new).map(prepare));
        inlay.set("kafka/brokers", kafka.brokers.as_str()).run_to_end().exits(0);
        topics.map(|topic| kafka.read(&topic))
    }

    fn inlay(&self) -> Inlay {
        let text = self
            .read("config.yaml")
            .replace("'customers-'", &format!("'{}'", self.search.name("customers-")));
        let mut config: Value = serde_yaml_ng::from_str(&text).unwrap();
        for lookup in config["lookups"].as_array_mut().unwrap() {
            lookup["index"] = json!(self.search.name(lookup["index"].as_str().unwrap()));
        }
        Inlay::new(config).set("elasticsearch/url", self.search.url.as_str())
    }
}
