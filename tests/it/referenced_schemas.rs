//! Records of every version after each change of the job, where the versions differ in a referenced
//! file or use a Protobuf number for two types.
//!
//! Apicurio cannot compare Avro or JSON Schemas that have references, and lets no number of a file
//! be used again. Point `INLAY_TEST_REGISTRY_URL` at Confluent's registry to meet those cases.

use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};

use crate::fixture::Things;
use crate::framed::{Framed, subject};
use crate::support::http::Reply;
use crate::support::inlay::Inlay;
use crate::support::registry::{framed, id_of, record_of, write_avro};

/// Each run writes to another member, of the record and of its `row`, so no derived schema of an earlier run serves.
const TARGETS: [&str; 2] = ["v", "w"];

fn with_target(job: &Framed, target: &str) -> Inlay {
    job.inlay().set("lookups/0/coordinates", "/row/k => k").set(
        "lookups/0/copy",
        json!([format!("$.v => /row/{target}"), format!("$.v => /{target}")]),
    )
}

/// A version of the input's schema that refers to `row` by `name`. `None` if the subject refuses it.
fn register(job: &Framed, kind: &str, root: &str, name: &str, row: &str) -> Option<u32> {
    let input = subject(&job.pipeline.input);
    let rows = job.pipeline.kafka.name(&format!("rows-{}", job.registry.versions(&input).len()));
    job.registry.register(&rows, kind, row);
    let reference = json!({"name": name, "subject": rows, "version": 1});
    // Confluent's default, which Apicurio has only where it is set.
    job.registry
        .set_compatibility(&format!("{}-{name}", subject(&job.pipeline.output)), "BACKWARD");
    job.registry.try_register_as(
        &input,
        json!({"schema": root, "schemaType": kind, "references": [reference]}),
    )
}

/// Apicurio takes schemas of one text for the same, whatever they refer to.
fn unique_name(job: &Framed, version: usize) -> String {
    format!(
        "{}_{version}",
        job.pipeline.input.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

/// Sends the records from the newest version to the oldest, and gives what became of them.
fn run(job: &Framed, target: &str, records: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let before = job.pipeline.output_count();
    job.send(records.iter().rev().cloned());
    let inlay = with_target(job, target);
    inlay.run_to_end().exits(0);
    inlay.execute(&["check"], "").exits(0);
    let outputs = job.pipeline.outputs().split_off(before);
    assert_eq!(outputs.len(), records.len(), "{:?}", job.rejections());
    outputs.into_iter().rev().map(|record| record.value.unwrap()).collect()
}

fn protobuf_message(job: &Framed, id: u32) -> MessageDescriptor {
    let directory = tempfile::tempdir().unwrap();
    let (root, references) = job.registry.with_references(id);
    for (name, text) in references.into_iter().chain([("event.proto".to_owned(), root)]) {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let mut compiler = protox::Compiler::new([directory.path()]).unwrap();
    compiler.open_file("event.proto").unwrap();
    compiler.descriptor_pool().get_message_by_name("Event").unwrap()
}

/// Each version has the definitions within `Row` besides `k`, and their values in text format.
/// Versions that the input's subject refuses are left out: Apicurio lets no number be used again.
fn protobuf_survives(versions: &[(&str, &str)], is_imported: bool) {
    let (job, mut records, mut values) = (Framed::new(), Vec::new(), Vec::new());
    let mut marks = String::new();
    for (position, (definitions, value)) in versions.iter().enumerate() {
        let row = format!("message Row {{ string k = 1; {definitions} }}");
        marks += &format!("bool m{} = {};", unique_name(&job, position), position + 2);
        let event = format!("message Event {{ Row row = 1; {marks} }}");
        let id = if is_imported {
            let root = format!(r#"syntax = "proto3"; import "row.proto"; {event}"#);
            register(&job, "PROTOBUF", &root, "row.proto", &format!(r#"syntax = "proto3"; {row}"#))
        } else {
            let text = format!(r#"syntax = "proto3"; {event} {row}"#);
            job.registry.try_register(&subject(&job.pipeline.input), "PROTOBUF", &text)
        };
        let Some(id) = id else { continue };
        let text = format!("row {{ k: 'key-7' {value} }}");
        let message = DynamicMessage::parse_text_format(protobuf_message(&job, id), &text).unwrap();
        records.push(framed(id, &[vec![0], message.encode_to_vec()].concat()));
        values.push(value);
    }
    assert!(records.len() > 1);
    for target in TARGETS {
        for (output, value) in run(&job, target, &records).iter().zip(&values) {
            let message = protobuf_message(&job, id_of(output));
            let text = format!("row {{ k: 'key-7' {value} {target}: 7 }} {target}: 7");
            let expected = DynamicMessage::parse_text_format(message.clone(), &text).unwrap();
            assert_eq!(DynamicMessage::decode(message, &output[6..]).unwrap(), expected);
        }
    }
    let versions = || job.registry.versions(&subject(&job.pipeline.output)).len();
    run(&job, "w", &records);
    let settled = versions();
    run(&job, "w", &records);
    assert_eq!(versions(), settled, "a restart registers nothing");
}

const REUSED_NUMBERS: [(&str, &str); 4] = [
    ("string a = 2; oneof o { string b = 3; bool c = 4; }", "a: 'x' b: 'y'"),
    ("string a = 2; oneof o { string b = 3; bool c = 4; } bool e = 5;", "a: 'x' c: true e: true"),
    ("bool e = 5;", "e: true"),
    (
        "sint64 d = 2; double b = 3; bool e = 5; message N { int32 x = 1; } N n = 6;",
        "d: -5 b: 0.5 n { x: 1 }",
    ),
];

#[test]
fn a_protobuf_number_is_used_again() {
    protobuf_survives(&REUSED_NUMBERS, false);
}

#[test]
fn a_protobuf_number_is_used_again_in_an_import() {
    protobuf_survives(&REUSED_NUMBERS, true);
}

#[test]
fn an_import_gains_a_message_and_a_oneof() {
    let later = "oneof o { string a = 2; bool b = 3; } message N { int32 x = 1; } N n = 4;";
    let first = ("oneof o { string a = 2; }", "a: 'x'");
    protobuf_survives(&[first, (later, "b: true n { x: 1 }")], true);
}

#[test]
fn a_referenced_avro_record_changes() {
    let (job, mut records) = (Framed::with_default_compatibility(Things::new()), Vec::new());
    job.registry.set_compatibility(&subject(&job.pipeline.output), "BACKWARD");
    let rows =
        [json!({"k": "key-7", "n": 1, "gone": "kept"}), json!({"k": "key-7", "n": 1_i64 << 40})];
    let fields = [
        vec![("k", json!("string")), ("n", json!("int")), ("gone", json!("string"))],
        vec![("k", json!("string")), ("n", json!("long"))],
    ];
    for (position, (fields, value)) in fields.iter().zip(&rows).enumerate() {
        let (row, mut root) =
            (record_of("Row", fields), record_of("Event", &[("row", json!("Row"))]));
        root["aliases"] = json!([format!("E{}", unique_name(&job, position))]);
        let id = register(&job, "AVRO", &root.to_string(), "Row", &row.to_string()).unwrap();
        let whole =
            apache_avro::Schema::parse_str(&record_of("Event", &[("row", row)]).to_string());
        records.push(framed(id, &write_avro(&whole.unwrap(), &json!({"row": value}))));
    }
    for target in TARGETS {
        for (output, row) in run(&job, target, &records).iter().zip(&rows) {
            let output = job.registry.read(output)["row"].take();
            assert_eq!(
                (&output["n"], &output["gone"], &output[target]),
                (&row["n"], &row["gone"], &json!(7))
            );
        }
    }
}

#[test]
fn a_referenced_json_schema_changes() {
    let (job, mut records) = (Framed::with_default_compatibility(Things::new()), Vec::new());
    let text = json!({"type": "string"});
    let versions = [
        (json!({"k": text, "n": {"type": "integer"}}), json!({"k": "key-7", "n": 1})),
        (
            json!({"k": text, "n": {"type": "number"}, "s": text}),
            json!({"k": "key-7", "n": 0.5, "s": "x"}),
        ),
    ];
    for (position, (properties, value)) in versions.iter().enumerate() {
        let row =
            json!({"type": "object", "properties": properties, "additionalProperties": false});
        let root = json!({"type": "object", "description": unique_name(&job, position), "properties": {"row": {"$ref": "row.json"}}});
        let id = register(&job, "JSON", &root.to_string(), "row.json", &row.to_string()).unwrap();
        records.push(framed(id, json!({"row": value}).to_string().as_bytes()));
    }
    for target in TARGETS {
        for (output, (_, value)) in run(&job, target, &records).iter().zip(&versions) {
            let mut expected = value.clone();
            expected[target] = json!(7);
            assert_eq!(serde_json::from_slice::<Value>(&output[5..]).unwrap()["row"], expected);
            let row: Value =
                serde_json::from_str(&job.registry.with_references(id_of(output)).1[0].1).unwrap();
            for name in expected.as_object().unwrap().keys() {
                assert!(row["properties"].get(name).is_some(), "{row} lacks {name}");
            }
        }
    }
}

/// A job whose derived schemas differ only in the referenced `row`, and a record for it.
fn with_only_row_changed(kind: &str) -> (Framed, Vec<u8>) {
    let job = Framed::with_default_compatibility(Things::new());
    let mark = unique_name(&job, 0);
    let record = if kind == "PROTOBUF" {
        let root = format!(
            r#"syntax = "proto3"; import "row.proto"; message Event {{ Row row = 1; bool m{mark} = 2; }}"#
        );
        let row = r#"syntax = "proto3"; message Row { string k = 1; }"#;
        framed(register(&job, kind, &root, "row.proto", row).unwrap(), b"\0\x0a\x07\x0a\x05key-7")
    } else {
        let root = json!({"type": "object", "description": mark, "properties": {"row": {"$ref": "row.json"}}});
        let row = json!({"type": "object", "properties": {"k": {"type": "string"}}, "additionalProperties": false});
        let id = register(&job, kind, &root.to_string(), "row.json", &row.to_string()).unwrap();
        framed(id, br#"{"row":{"k":"key-7"}}"#)
    };
    (job, record)
}

fn changing_row(job: &Framed, target: &str) -> Inlay {
    with_target(job, target).set("lookups/0/copy", format!("$.v => /row/{target}"))
}

/// Whether a reader of the newest output finds a field of this name in `row`.
fn declares(job: &Framed, name: &str) -> bool {
    let id = id_of(&job.pipeline.outputs().pop().unwrap().value.unwrap());
    job.registry.with_references(id).1[0].1.contains(name)
}

#[test]
fn a_schema_never_gets_the_id_of_one_with_its_text_and_other_references() {
    for kind in ["PROTOBUF", "JSON"] {
        let (job, record) = with_only_row_changed(kind);
        for target in ["first_name", "second_name", "first_name"] {
            job.send([record.clone()]);
            changing_row(&job, target).run_to_end().exits(0);
            assert!(declares(&job, target), "{kind} lacks {target}");
        }
        assert_eq!(job.registry.versions(&subject(&job.pipeline.output)).len(), 2);
    }
}

#[test]
fn such_an_id_that_the_subject_has_already_is_passed_over() {
    let (job, record) = with_only_row_changed("PROTOBUF");
    let text = job.registry.with_references(id_of(&record)).0;
    let reference =
        json!({"name": "row.proto", "subject": job.pipeline.kafka.name("rows-0"), "version": 1});
    let body = json!({"schema": text, "schemaType": "PROTOBUF", "references": [reference]});
    job.registry.register_as(&subject(&job.pipeline.output), body);
    job.send([record]);
    changing_row(&job, "added").run_to_end().exits(0);
    assert!(declares(&job, "added"));
}

#[test]
fn nothing_is_written_while_the_registry_gives_only_such_an_id() {
    let (job, record) = with_only_row_changed("PROTOBUF");
    let (output, input_id) = (job.pipeline.output.name.replace('-', "%2D"), id_of(&record));
    job.proxy.intercept(move |request, reply| {
        let path = request.path.trim_end_matches("/versions");
        if request.method == "POST" && path == format!("/subjects/{output}%2Dvalue") {
            return Reply::json(200, json!({"id": input_id, "version": 1}));
        }
        reply
    });
    job.send([record]);
    let worker = changing_row(&job, "added").start();
    worker.wait_until("a warning", || worker.log().contains("one with other references"));
    assert_eq!(job.pipeline.output_count(), 0);
    job.proxy.heal();
    job.pipeline.wait_for_outputs(&worker, 1);
    assert!(declares(&job, "added"));
}
