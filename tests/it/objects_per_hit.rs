//! `[*]` in a target, in the formats that have a schema.

use prost_reflect::DynamicMessage;
use serde_json::json;

use crate::connect::{envelope, field, read_by_connect};
use crate::fixture::{Things, lines};
use crate::framed::{Framed, subject};
use crate::support::inlay::Inlay;
use crate::support::registry::framed;

fn offers() -> Things {
    let properties =
        json!({"k": {"type": "keyword"}, "n": {"type": "long"}, "shop": {"type": "keyword"}});
    let documents =
        [json!({"k": "a", "n": 1, "shop": "x", "price": 9.9}), json!({"k": "a", "n": 2})];
    Things::holding(json!({"mappings": {"properties": properties}}), documents)
}

/// `base` is where the record's own members lie.
fn copying_offers(inlay: Inlay, base: &str) -> Inlay {
    let to = |member: &str| format!("{base}/offers[*]/{member}");
    let copy = json!([
        {"from": "$.n", "to": to("n"), "number": 7},
        {"from": "$.shop", "to": to("seller/name")},
        {"from": "$.price", "to": to("price"), "type": "string"},
    ]);
    inlay
        .set("lookups/0/coordinates", format!("{base}/k => k"))
        .set("lookups/0/hits", "all")
        .set("lookups/0/sort", "n:asc")
        .set("lookups/0/copy", copy)
}

#[test]
fn avro_and_json_schema_get_an_array_of_records() {
    let json_schema = json!({"type": "object", "properties": {"k": {"type": "string"}}, "additionalProperties": false});
    let offers_of_a = json!([
        {"n": 1, "seller": {"name": "x"}, "price": "9.9"},
        {"n": 2, "seller": {"name": null}, "price": null},
    ]);
    let job = Framed::with(offers());
    let version = job.version(&[]);
    job.send(["a", "z"].map(|k| version.frame(&json!({"k": k}))));
    copying_offers(job.inlay(), "").run_to_end().exits(0);
    assert_eq!(
        job.outputs(),
        [json!({"k": "a", "offers": offers_of_a}), json!({"k": "z", "offers": null})]
    );

    let job = Framed::with(offers());
    let id = job.registry.register(&subject(&job.pipeline.input), "JSON", &json_schema.to_string());
    job.send([framed(id, br#"{"k":"a"}"#)]);
    copying_offers(job.inlay(), "").run_to_end().exits(0);
    let value = job.pipeline.outputs().remove(0).value.unwrap();
    assert_eq!(value[5..], *json!({"k": "a", "offers": offers_of_a}).to_string().as_bytes());
    let derived = job.registry.schema_of(&value);
    assert!(
        ["offers", "items", "seller", "price"].iter().all(|name| derived.contains(name)),
        "{derived}"
    );
}

#[test]
fn protobuf_gets_a_repeated_message() {
    let job = Framed::with(offers());
    let schema = r#"syntax = "proto3"; message Event { string k = 1; }"#;
    let id = job.registry.register(&subject(&job.pipeline.input), "PROTOBUF", schema);
    job.send([framed(id, b"\0\x0a\x01a")]);
    copying_offers(job.inlay(), "").run_to_end().exits(0);

    let value = job.pipeline.outputs().remove(0).value.unwrap();
    let derived = job.registry.schema_of(&value);
    assert!(derived.contains(" n = 7"), "{derived}");
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("event.proto"), &derived).unwrap();
    let mut compiler = protox::Compiler::new([directory.path()]).unwrap();
    let pool = compiler.open_file("event.proto").unwrap().descriptor_pool();
    let event =
        DynamicMessage::decode(pool.get_message_by_name("Event").unwrap(), &value[6..]).unwrap();
    let offers = event.get_field_by_name("offers").unwrap();
    let member = |name: &str| -> Vec<String> {
        let of = |offer: &prost_reflect::Value| {
            offer.as_message().unwrap().get_field_by_name(name).unwrap().to_string()
        };
        offers.as_list().unwrap().iter().map(of).collect()
    };
    assert_eq!([member("n"), member("price")], [["1", "2"], [r#""9.9""#, r#""""#]]);
}

#[test]
fn json_converter_gets_an_array_of_structs() {
    let things = offers();
    let input = lines(["a", "z"].map(|k| envelope(&[field("k", "string")], json!({"k": k}))));
    let output = copying_offers(things.inlay(), "/payload").enrich(input).exits(0).stdout.clone();
    let hit = "{k=String:a offers=[{n=Long:1 seller={name=String:x} price=String:9.9} {n=Long:2 seller={name=null} price=null}]}";
    assert_eq!(read_by_connect(&output), [hit, "{k=String:z offers=null}"]);
}
