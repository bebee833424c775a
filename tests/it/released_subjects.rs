//! A worker carries on from the subjects that a release registered.
//!
//! `subjects.json` has, for each version of an input, a record and what the release made of both.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::fixture::{Things, parse};
use crate::framed::{Framed, subject};
use crate::support::registry::{framed, id_of};

/// First with `register: false`, so that the worker has to use the very schemas that are there.
fn carries_on(name: &str) {
    let stored = parse(include_str!("released/87c1e58/subjects.json"));
    let definition = json!({"mappings": {"properties": stored["mapping"]}});
    let job = Framed::with(Things::holding(definition, [stored["document"].clone()]));
    let (kind, versions) =
        (&stored["subjects"][name]["type"], &stored["subjects"][name]["versions"]);
    let mut expected = Vec::new();
    for version in versions.as_array().unwrap() {
        let frame = |topic, schema: &Value, bytes: &Value| {
            let body = json!({"schema": schema, "schemaType": kind});
            let id = job.registry.register_as(&subject(topic), body);
            framed(id, &BASE64_STANDARD.decode(bytes.as_str().unwrap()).unwrap())
        };
        job.send([frame(&job.pipeline.input, &version["input_schema"], &version["input"])]);
        expected.push(frame(&job.pipeline.output, &version["output_schema"], &version["output"]));
    }
    let inlay = job.inlay().set("lookups/0/copy", stored["copy"].clone());
    let inlay = inlay.set("schema_registry/register", false);
    inlay.run_to_end().exits(0);
    // JSON may spell a number in another way.
    let payload =
        |framed: &Vec<u8>| serde_json::from_slice(&framed[5..]).unwrap_or(json!(framed[5..]));
    let outputs =
        || Vec::from_iter(job.pipeline.outputs().into_iter().filter_map(|record| record.value));
    let payloads = Vec::from_iter(expected.iter().map(payload));
    assert!(
        outputs().iter().map(|value| id_of(value)).eq(expected.iter().map(|value| id_of(value)))
    );
    assert_eq!(Vec::from_iter(outputs().iter().map(payload)), payloads);

    let inlay = inlay.set("schema_registry/register", true);
    inlay.set("kafka/group", job.pipeline.kafka.name("again")).run_to_end().exits(0);
    assert_eq!(Vec::from_iter(outputs()[expected.len()..].iter().map(payload)), payloads);
}

#[test]
fn avro() {
    carries_on("avro");
}

#[test]
fn protobuf() {
    carries_on("protobuf");
}

#[test]
fn an_open_json_schema() {
    carries_on("open");
}

#[test]
fn a_closed_json_schema() {
    carries_on("closed");
}

#[test]
fn a_json_schema_from_kafka_connect() {
    carries_on("connect");
}

/// The release left such a property optional and not nullable.
#[test]
fn a_json_schema_whose_property_is_removed_from_some_records() {
    let job = Framed::new();
    let schema = |required: &[&str]| {
        let properties = json!({"k": {"type": "string"}, "b": {"type": "string"}});
        json!({"type": "object", "properties": properties, "required": required}).to_string()
    };
    let id = job.registry.register(&subject(&job.pipeline.input), "JSON", &schema(&["k", "b"]));
    let output = subject(&job.pipeline.output);
    job.registry.register(&output, "JSON", &schema(&["k"]));
    job.registry.set_compatibility(&output, "BACKWARD");
    job.send([framed(id, br#"{"k":"key-1","b":"x"}"#)]);
    job.inlay().set("output/remove", "/b[. = 'x']").run_to_end().exits(0);
    let [record] = job.pipeline.outputs().try_into().unwrap();
    assert_eq!(&record.value.unwrap()[5..], br#"{"k":"key-1","v":1}"#);
}
