//! Kafka Connect's JSON envelope, judged by its own `JsonConverter`.

use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, lines};
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::values::run_client;

/// The Java values that a sink connector gets for each record.
pub fn read_by_connect(records: &str) -> Vec<String> {
    run_client(
        Command::new("dev/kafka").args(["java", "tests/clients/ConnectReader.java"]),
        records,
    )
}

pub fn envelope(fields: &[Value], payload: Value) -> String {
    let schema = json!({"type": "struct", "fields": fields, "optional": false});
    json!({"schema": schema, "payload": payload}).to_string()
}

pub fn field(name: &str, type_name: &str) -> Value {
    json!({"type": type_name, "optional": false, "field": name})
}

#[test]
fn json_converter_sees_each_added_field_with_its_type() {
    let properties = json!({"k": {"type": "keyword"}, "text": {"type": "keyword"}, "n": {"type": "long"},
        "share": {"type": "float"}, "ok": {"type": "boolean"}, "at": {"type": "date"}, "place": {"type": "geo_point"},
        "firm": {"properties": {"size": {"type": "short"}}}});
    let document = json!({"k": "a", "text": 7, "n": "12", "share": 0.1, "ok": "true", "at": "1970-01-01T00:00:01.000999Z",
        "place": [1, 2], "firm": {"size": 3}, "price": "19.9", "tags": "x", "unmapped": [{"a": 1}, {"b": [1, 0.5]}]});
    let definition = json!({"mappings": {"dynamic": false, "properties": properties}});
    let pipeline = Pipeline::with(Things::holding(definition, [document]), 1, 1);

    let cost = json!({"type": "bytes", "optional": false, "name": "org.apache.kafka.connect.data.Decimal",
        "version": 1, "parameters": {"scale": "2"}, "field": "cost"});
    let fields = [field("k", "string"), field("card", "string"), cost];
    // Connect spells a decimal in Base64, which may look like a number.
    let input = [("a", "ZA=="), ("z", "1234")]
        .map(|(k, cost)| envelope(&fields, json!({"k": k, "card": "4111", "cost": cost})));
    let mut copy = Vec::from_iter(
        ["text", "n", "share", "ok", "at", "place", "firm", "unmapped"]
            .map(|name| json!(format!("$.{name} => /payload/{name}"))),
    );
    copy.push(json!({"from": "$.price", "to": "/payload/price", "type": "decimal(9,2)"}));
    copy.push(json!({"from": "$.tags", "to": "/payload/tags", "type": "array<string>"}));
    let inlay = pipeline
        .inlay()
        .set("lookups/0/coordinates", "/payload/k => k")
        .set("lookups/0/copy", copy)
        .set("lookups/0/outcome", "/payload/lookup/outcome")
        .set(
            "output/set",
            json!([
                "/payload/cost => /payload/paid",
                "divide(/payload/share, 3) => /payload/third",
                "multiply(/payload/n, 1.10) => /payload/total"
            ]),
        )
        .set("output/remove", json!(["/payload/card", "/payload/cost"]));
    pipeline.send(input.iter().map(|text| Record::new(text.as_str())));
    inlay.run_to_end().exits(0);
    let output = pipeline.output_lines();
    inlay.enrich(lines(&input)).exits(0).prints(&output);

    let hit = "{k=String:a text=String:7 n=Long:12 share=Double:0.1 ok=Boolean:true at=Date:1970-01-01T00:00:01Z \
        place=String:[1,2] firm={size=Long:3} price=BigDecimal:19.90 tags=[String:x] lookup={outcome=String:hit} \
        paid=BigDecimal:1.00 third=Double:0.03333333333333333 total=BigDecimal:13.20 \
        unmapped=[{a=Long:1 b=null} {a=null b=[Double:1.0 Double:0.5]}]}";
    let miss = "{k=String:z text=null n=null share=null ok=null at=null place=null firm=null price=null tags=null \
        lookup={outcome=String:miss} paid=BigDecimal:-26588.24 third=null total=null}";
    assert_eq!(read_by_connect(&output), [hit, miss]);
}

#[test]
fn a_job_that_writes_nothing_routes_by_the_decimals_in_the_value_and_in_the_key() {
    let id = json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal",
        "parameters": {"scale": "0"}, "field": "id"});
    let record = envelope(&[id], json!({"id": "ASw="}));
    let tests = json!({"tests": [
        {"name": "an insert", "key": record, "in": record, "out": record,
            "out_headers": {"id": "300", "key": record}, "topics": ["by-value", "by-key"]},
        {"name": "a tombstone", "key": record, "in": null, "out_headers": {"id": "300"}, "topics": ["by-key"]},
    ]});
    let output = json!({
        "headers": {"id": "kafkaKey('/payload/id')", "key": "kafkaKey()"},
        "routes": [
            {"when": "/payload/id > 299", "topic": "by-value", "also": true},
            {"when": "kafkaKey('/payload/id') = 300", "topic": "by-key"},
        ],
    });
    let inlay = Inlay::new(json!({"output": output})).file("tests.yaml", tests.to_string());
    let finished = inlay.execute(&["test", "tests.yaml"], "");
    assert!(finished.stdout.ends_with("2 passed, 0 failed.\n"), "{}", finished.stdout);
}

#[test]
fn init_proposes_writes_below_the_payload_and_one_beside_it_says_why_it_is_refused() {
    let things = Things::new();
    let input = lines([envelope(&[field("k", "string")], json!({"k": "key-1"}))]);
    let (url, index) = (&things.search.url, things.search.name("things"));
    let init = ["init", "--url", url, "--index", &index, "--file", "in"];
    let proposed =
        Inlay::new(json!({})).file("in", &input).execute(&init, "").exits(0).stdout.clone();
    let inlay = Inlay::new(serde_yaml_ng::from_str(&proposed).unwrap());
    let output = inlay.enrich(&input).exits(0).stdout.clone();
    let read = read_by_connect(&output).remove(0);
    assert!(read.starts_with("{k=String:key-1 ") && read.ends_with("={v=Long:1}}"), "{read}");
    assert!(inlay.execute(&["explain"], &input).exits(0).stdout.contains(output.trim()));

    let beside = things.inlay().set("lookups/0/coordinates", "/payload/k => k");
    beside.enrich(&input).exits(3).says("conflict").says("JsonConverter").says("below `/payload`");
}
