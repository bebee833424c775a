//! What the output's subject gets when the input's schema, the job or the mapping changes.

use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};

use crate::fixture::{Things, k_mapped_as, parse};
use crate::framed::{Framed, subject};
use crate::support::registry::{framed, record_of};

fn colours(symbols: &[&str]) -> Value {
    json!({"type": "enum", "name": "Colour", "symbols": symbols})
}

#[test]
fn an_old_record_after_a_change_of_the_job_loses_nothing() {
    let job = Framed::new();
    let old = job.version(&[
        ("gone", json!("string")),
        ("n", json!("int")),
        ("colour", colours(&["RED", "BLUE"])),
    ]);
    let new =
        job.version(&[("n", json!("double")), ("colour", colours(&["GREEN", "BLUE", "RED"]))]);
    job.send([new.frame(&json!({"k": "key-1", "n": 0.5, "colour": "GREEN"}))]);
    job.inlay().run_to_end().exits(0);

    let old_record = old.frame(&json!({"k": "key-2", "gone": "kept", "n": 3, "colour": "RED"}));
    job.send([old_record.clone()]);
    let inlay = job.inlay().set("lookups/0/copy", json!(["$.v => /v", "$.v => /w"]));
    inlay.execute(&["check"], "").exits(0);
    inlay.run_to_end().exits(0);
    let expected = json!({"k": "key-2", "gone": "kept", "n": 3.0, "colour": "RED", "v": 2, "w": 2});
    assert_eq!(job.outputs()[1], expected);

    let versions = job.registry.versions(&subject(&job.pipeline.output));
    job.send([old_record]);
    inlay.run_to_end().exits(0);
    assert_eq!(job.outputs()[2], expected);
    assert_eq!(job.registry.versions(&subject(&job.pipeline.output)), versions);
}

#[test]
fn check_tries_every_version() {
    let job = Framed::new();
    job.version(&[("n", json!("int"))]);
    job.version(&[]);
    // Only the first version has an `n`, so only its derived schema needs the field.
    let inlay = job.inlay().set("output/set", "/n => /not-a-name");
    inlay.execute(&["check"], "").exits(2).says("cannot name a field").says("for version 1 of");
}

#[test]
fn a_source_that_changes_its_type_is_an_error_at_start() {
    let job = Framed::new();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    job.inlay().run_to_end().exits(0);
    let inlay = job.inlay().set("lookups/0/copy", "$.k => /v");
    let message =
        "lookups[0].copy[0]: the output's subject has `v` as long, and its source is now string";
    inlay.execute(&["check"], "").exits(2).says(message);
    inlay.run_to_end().exits(2).says(message);
    let typed = json!({"from": "$.k", "to": "/v", "type": "long"});
    inlay.set("lookups/0/copy", typed).execute(&["check"], "").exits(0);
}

#[test]
fn an_open_json_schema_declares_what_its_subject_takes() {
    let job = Framed::new();
    let schema = json!({"type": "object", "properties": {"k": {"type": "string"}}});
    let id = job.registry.register(&subject(&job.pipeline.input), "JSON", &schema.to_string());
    let last_output = || {
        let value = job.pipeline.outputs().pop().unwrap().value.unwrap();
        let declared = parse(&job.registry.schema_of(&value))["properties"].take();
        let names = Vec::from_iter(declared.as_object().unwrap().keys().cloned());
        (serde_json::from_slice::<Value>(&value[5..]).unwrap(), names.join(" "))
    };
    job.send([framed(id, br#"{"k":"key-1"}"#)]);
    job.inlay().run_to_end().exits(0).never_says("ksqlDB");
    assert_eq!(last_output(), (json!({"k": "key-1", "v": 1}), "k v".into()));

    job.send([framed(id, br#"{"k":"key-2"}"#)]);
    let inlay = job.inlay().set("lookups/0/copy", json!(["$.v => /v", "$.v => /w"]));
    inlay.execute(&["check"], "").exits(0).says("`w` is written, but");
    inlay.run_to_end().exits(0).says("`w` is written, but");
    assert_eq!(last_output(), (json!({"k": "key-2", "v": 2, "w": 2}), "k v".into()));

    job.registry.set_compatibility(&subject(&job.pipeline.output), "NONE");
    job.send([framed(id, br#"{"k":"key-3"}"#)]);
    inlay.run_to_end().exits(0).never_says("ksqlDB");
    assert_eq!(last_output().1, "k v w");
}

#[test]
fn the_producers_own_subject_gains_no_version() {
    let job = Framed::new();
    let name = job.pipeline.kafka.name("Event").replace('-', "_");
    let schema = job.registry.register_avro(&name, &record_of(&name, &[("k", json!("string"))]));
    job.send([schema.frame(&json!({"k": "key-1"}))]);
    let inlay = job.inlay().set("schema_registry/subject", "record");
    inlay.execute(&["check"], "").exits(2).says("use `topic_record` or `topic`");
    inlay.run_to_end().exits(2).says("use `topic_record` or `topic`");
    assert_eq!((job.registry.versions(&name).len(), job.outputs()), (1, vec![]));
}

#[test]
fn the_schema_follows_a_copied_object() {
    let first = json!({"k": "a", "firm": {"size": 1, "tags": [], "extra": {}}});
    let job = Framed::with(Things::holding(k_mapped_as(json!({"type": "keyword"})), [first]));
    let version = job.version(&[]);
    let worker = job.inlay().set("lookups/0/copy", "$.firm => /firm").start();
    job.send([version.frame(&json!({"k": "a"}))]);
    worker.wait_until("output", || job.outputs().len() + job.rejections().len() == 1);

    let second = json!({"k": "b", "firm": {"size": 2, "extra": {"city": "Oslo"}}});
    job.pipeline.things.search.bulk("things", [second]);
    job.send(["b", "a"].map(|k| version.frame(&json!({"k": k}))));
    worker.wait_until("output", || job.outputs().len() + job.rejections().len() == 3);

    // No field can have this name, which stops only its own records.
    job.pipeline.things.search.bulk("things", [json!({"k": "c", "firm": {"a-b": 3}})]);
    job.send(["c", "b"].map(|k| version.frame(&json!({"k": k}))));
    worker.wait_until("output", || job.outputs().len() + job.rejections().len() == 5);
    worker.stop(SIGTERM).exits(0).says("cannot follow a change of the mapping");
    let firms = Vec::from_iter(job.outputs().iter().map(|record| record["firm"].clone()));
    let oslo = json!({"extra": {"city": "Oslo"}, "size": 2});
    assert_eq!(
        firms,
        [json!({"size": 1}), oslo.clone(), json!({"extra": {"city": null}, "size": 1}), oslo]
    );
    assert_eq!(job.rejections(), ["wrong_type"]);
}
