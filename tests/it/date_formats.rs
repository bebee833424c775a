//! A value of a `date` field becomes the time that its index reads.

use serde_json::{Value, json};

use crate::fixture::{Things, parse};
use crate::framed::{Framed, subject};
use crate::support::registry::framed;

/// One document, with the key `a`, and a field `d0`, `d1`, … for each format and its value.
fn things(fields: &[(&str, Value)]) -> Things {
    let (mut properties, mut document) = (json!({"k": {"type": "keyword"}}), json!({"k": "a"}));
    for (position, (format, value)) in fields.iter().enumerate() {
        properties[format!("d{position}")] = json!({"type": "date", "format": format});
        document[format!("d{position}")] = value.clone();
    }
    Things::holding(json!({"mappings": {"properties": properties}}), [document])
}

fn as_timestamp(from: &str, to: &str) -> Value {
    json!({"from": format!("$.{from}"), "to": to, "type": "timestamp"})
}

#[test]
fn a_timestamp_in_json_is_read_by_its_fields_format() {
    let cases = [
        ("epoch_second", json!(1_709_251_200), "2024-03-01T00:00:00Z"),
        ("epoch_second", json!("1709251200.5"), "2024-03-01T00:00:00.5Z"),
        ("epoch_millis", json!("2024"), "1970-01-01T00:00:02.024Z"),
        ("strict_date_optional_time||epoch_millis", json!(2024), "2024-01-01T00:00:00Z"),
        ("strict_date_optional_time||epoch_second", json!(86_400), "1970-01-02T00:00:00Z"),
        ("epoch_second||strict_date_optional_time", json!("2024"), "1970-01-01T00:33:44Z"),
        ("yyyy-MM-dd HH:mm:ss||epoch_second", json!("2024-03-01 10:00:00"), "2024-03-01T10:00:00Z"),
        ("basic_date", json!(20_240_301), "2024-03-01T00:00:00Z"),
    ];
    let things = things(&cases.clone().map(|(format, value, _)| (format, value)));
    let copies =
        Vec::from_iter((0..cases.len()).map(|n| as_timestamp(&format!("d{n}"), &format!("/d{n}"))));
    let output = things.inlay().set("lookups/0/copy", copies).enrich(r#"{"k":"a"}"#).exits(0);
    let output = parse(&output.stdout);
    for (position, (format, value, expected)) in cases.into_iter().enumerate() {
        assert_eq!(output[format!("d{position}")], expected, "{value} under {format}");
    }
}

#[test]
fn a_schemas_timestamp_is_read_by_its_fields_format() {
    let job =
        Framed::with(things(&[("epoch_second", json!(86_400)), ("epoch_millis", json!("2024"))]));
    let at = json!({"type": "long", "logicalType": "timestamp-millis"});
    let version = job.version(&[("at", json!(["null", at]))]);
    job.send([version.frame(&json!({"k": "a", "at": null}))]);
    let copies = json!([
        as_timestamp("d0", "/typed"),
        "$.d0 => /at",
        "$.d0 => /seconds",
        "$.d1 => /millis",
        "$ => /all"
    ]);
    job.inlay()
        .set("lookups/0/copy", copies)
        .set("output/set", "/typed => /moved")
        .run_to_end()
        .exits(0);
    let (day, all) = (86_400_000, json!({"d0": 86_400, "d1": 2024, "k": "a"}));
    let expected = json!({"k": "a", "at": day, "typed": day, "moved": day, "seconds": 86_400, "millis": 2024, "all": all});
    assert_eq!(job.outputs(), [expected]);
}

#[test]
fn a_new_protobuf_timestamp_is_read_by_its_fields_format() {
    let job = Framed::with(things(&[("epoch_second", json!(100))]));
    let text = r#"syntax = "proto3"; message Event { string k = 1; }"#;
    let id = job.registry.register(&subject(&job.pipeline.input), "PROTOBUF", text);
    job.send([framed(id, b"\0\x0a\x01a")]);
    let copy = json!({"from": "$.d0", "to": "/at", "type": "timestamp", "number": 2});
    job.inlay().set("lookups/0/copy", copy).run_to_end().exits(0);
    let output = job.pipeline.outputs().remove(0).value.unwrap();
    assert_eq!(&output[5..], b"\0\x0a\x01a\x12\x04\x08\x64\x10\0");
}

#[test]
fn connects_timestamp_is_read_by_its_fields_format() {
    let things = things(&[("epoch_second", json!(100)), ("epoch_millis", json!("2024"))]);
    let schema = json!({"type": "struct", "fields": [{"field": "k", "type": "string"}]});
    let copies = json!([as_timestamp("d0", "/payload/typed"), "$.d1 => /payload/millis"]);
    let inlay = things
        .inlay()
        .set("lookups/0/coordinates", "/payload/k => k")
        .set("lookups/0/copy", copies);
    let output =
        inlay.enrich(json!({"schema": schema, "payload": {"k": "a"}}).to_string()).exits(0);
    assert_eq!(
        parse(&output.stdout)["payload"],
        json!({"k": "a", "typed": 100_000, "millis": 2024})
    );
}

#[test]
fn a_time_that_cannot_be_known_is_refused_at_start() {
    let fields = [
        ("yyyy-dd-MM", json!("2024-01-03")),
        ("epoch_second", json!(1)),
        ("epoch_millis", json!(1)),
    ];
    let job = Framed::with(things(&fields));
    let plain = || job.pipeline.things.inlay();
    let inlay = plain().set("lookups/0/copy", as_timestamp("d0", "/at"));
    inlay.enrich("").exits(2).says("does not read the format `yyyy-dd-MM`");
    inlay.execute(&["check"], "").exits(2).says("does not read the format `yyyy-dd-MM`");
    let mixed = json!([as_timestamp("d1", "/at"), as_timestamp("d2", "/at")]);
    let moved = json!({"from": "/at", "to": "/moved", "type": "timestamp"});
    let inlay = plain().set("lookups/0/copy", mixed).set("output/set", moved);
    inlay.enrich("").exits(2).says("only some of its sources count seconds");

    job.version(&[("day", json!({"type": "int", "logicalType": "date"}))]);
    job.inlay().set("lookups/0/copy", "$.d0 => /day").run_to_end().exits(2).says("`yyyy-dd-MM`");
}
