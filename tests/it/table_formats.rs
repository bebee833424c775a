//! `inlay replay` and `inlay refresh` in each format, judged by what a worker writes for the same records.

use serde_json::{Value, json};

use crate::apicurio::{self, GLOBAL_ID, input_version, prefixed};
use crate::bare::{Bare, EVENT_PROTO, printed};
use crate::fixture::{Pipeline, parse};
use crate::framed::{Framed, schema_with, subject};
use crate::refresh::{compact_output, counts, dry_run, no_things, put, records, refresh, rows};
use crate::replay::replay;
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::record::Record;
use crate::support::registry::framed;

const KEYS: [&str; 3] = ["changed", "late", "same"];

fn protobuf(k: &str) -> Vec<u8> {
    [&[0x0a, k.len() as u8], k.as_bytes()].concat()
}

fn avro(k: &str) -> Vec<u8> {
    [&[2 * k.len() as u8], k.as_bytes()].concat()
}

/// `record` gives one with this `k`.
fn keeps_the_table(
    pipeline: &Pipeline,
    dead: &Topic,
    inlay: Inlay,
    record: impl Fn(&str) -> Record,
) {
    let (inlay, output) = (inlay.set("lookups/0/on_miss", "dead_letter"), &pipeline.output);
    compact_output(pipeline);
    put(pipeline, [("changed", 1), ("same", 1)]);
    pipeline.send(KEYS.map(|k| record(k).with_key(k)));
    inlay.run_to_end().exits(0);
    pipeline.kafka.await_transactions(dead);
    put(pipeline, [("changed", 2), ("late", 3)]);

    replay(&inlay, &[]).says("1 (1 replayed");
    assert_eq!(records(pipeline, output).len(), 3);
    assert_eq!(counts(&dry_run(&inlay), output), [3, 2, 0, 1, 0, 0]);
    assert_eq!(counts(&refresh(&inlay), output), [3, 2, 0, 1, 0, 0]);
    assert_eq!(records(pipeline, output).len(), 4);
    assert_eq!(counts(&refresh(&inlay), output), [3, 3, 0, 0, 0, 0]);

    let by_commands = rows(pipeline, output);
    pipeline.send(KEYS.map(|k| record(k).with_key(k)));
    inlay.run_to_end().exits(0);
    assert_eq!((records(pipeline, output).len(), rows(pipeline, output)), (7, by_commands));
}

/// The dead letter has the older of two versions, which a command thus meets after the newer one.
fn with_two_versions(kind: &str, texts: [String; 2], payload: impl Fn(&str) -> Vec<u8>) {
    let job = Framed::with_default_compatibility(no_things());
    job.registry.set_compatibility(&subject(&job.pipeline.output), "BACKWARD");
    let [old, new] =
        texts.map(|text| job.registry.register(&subject(&job.pipeline.input), kind, &text));
    keeps_the_table(&job.pipeline, &job.dead, job.inlay(), |k| {
        Record::new(framed(if k == "late" { old } else { new }, &payload(k)))
    });
}

#[test]
fn protobuf_in_a_registry() {
    let texts = [EVENT_PROTO.replace("  int32 n = 2;\n", ""), EVENT_PROTO.to_owned()];
    with_two_versions("PROTOBUF", texts, |k| [vec![0], protobuf(k)].concat());
}

#[test]
fn json_schema() {
    let text = json!({"type": "string"});
    let closed = |members: Value| {
        json!({"type": "object", "properties": members, "additionalProperties": false}).to_string()
    };
    let texts = [json!({"k": text}), json!({"k": text, "n": text})].map(closed);
    with_two_versions("JSON", texts, |k| json!({"k": k}).to_string().into());
}

#[test]
fn a_schema_that_was_registered_by_hand_with_other_hints() {
    let job = Framed::with_default_compatibility(no_things());
    let pipeline = &job.pipeline;
    put(pipeline, [("mapped", 1)]);
    let schema = json!({"type": "object", "properties": {"k": {"type": "string"}}, "additionalProperties": false});
    let id = job.registry.register(&subject(&pipeline.input), "JSON", &schema.to_string());
    let inlay = job.inlay().set("schema_registry/register", false);
    let mut by_hand = parse(&printed(&inlay));
    by_hand["properties"]["v"]["connect.index"] = json!(9);
    job.registry.register(&subject(&pipeline.output), "JSON", &by_hand.to_string());
    keeps_the_table(pipeline, &job.dead, inlay, |k| {
        Record::new(framed(id, json!({"k": k}).to_string().as_bytes()))
    });
}

#[test]
fn apicurio_s_framings() {
    let job = Framed::with(no_things());
    let (id, _) = input_version(&job);
    keeps_the_table(&job.pipeline, &job.dead, apicurio::inlay(&job), |k| match k {
        "same" => prefixed(id, &avro(k)),
        _ => Record::new(avro(k)).with_header(GLOBAL_ID, Some(&id)).with_header("trace", None),
    });
}

#[test]
fn bare_protobuf() {
    let job = Bare::with(no_things(), &[("event.proto", EVENT_PROTO)]);
    keeps_the_table(&job.pipeline, &job.dead, job.inlay(), |k| Record::new(protobuf(k)));
}

#[test]
fn bare_avro() {
    let job = Bare::with(no_things(), &[("event.avsc", &schema_with(&[]).to_string())]);
    keeps_the_table(&job.pipeline, &job.dead, job.inlay(), |k| Record::new(avro(k)));
}

#[test]
fn a_letter_whose_schema_is_still_unknown_fails_again_though_no_other_record_is_read() {
    let job = Framed::new();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"})), framed(0x7fff_0000, b"")]);
    job.inlay().run_to_end().exits(0);
    replay(&job.inlay(), &[]).says("1 failed again");
    assert_eq!(job.rejections(), ["unknown_schema"; 2]);
}
