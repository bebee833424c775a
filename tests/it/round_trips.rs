//! Confluent's Python client writes the input and checks the output, for every type of each format.

use std::process::Command;

use serde_json::json;

use crate::framed::Framed;
use crate::support::kafka::Topic;

fn client(job: &Framed, format: &str, action: &str, topic: &Topic) {
    let output = Command::new("dev/python")
        .args([
            "-B",
            "tests/clients/round_trip.py",
            format,
            action,
            &job.pipeline.kafka.brokers,
            &job.registry.url,
            &topic.name,
        ])
        .env("NO_PROXY", "*")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Gives the same record as plain JSON, which shows what a round trip alone would hide.
fn round_trip(format: &str) -> String {
    let job = Framed::new();
    let (pipeline, index) = (&job.pipeline, job.pipeline.things.search.name("things"));
    let each = json!({"name": "item", "index": index, "each": "/items", "coordinates": "./k => k", "copy": "$.v => ./v"});
    let lookups = json!([{"name": "thing", "index": index, "coordinates": "/k => k", "copy": "$.v => /thing/v"}, each]);
    let inlay = job.inlay().set("lookups", lookups).set("output/remove", "/card");
    client(&job, format, "write", &pipeline.input);
    inlay.execute(&["check"], "").exits(0);
    inlay.run_to_end().exits(0).counts("item", [1, 1, 0, 0, 0]);
    client(&job, format, "check", &pipeline.output);

    inlay
        .set("output/format", "json")
        .set("kafka/group", pipeline.kafka.name("as-json"))
        .run_to_end()
        .exits(0);
    pipeline.outputs()[1].text().to_owned()
}

const START: &str = r#"{"k":"key-7","items":[{"k":"key-1","v":1},{"k":"none"}],"#;
const END: &str = r#","thing":{"v":7}}"#;

#[test]
fn every_type_of_avro() {
    let members = [
        r#""nothing":null,"flag":true,"small":-2147483648,"large":9007199254740993,"single":0.5,"double":0.1"#,
        r#""raw":"/wA=","three":"YWJj","suit":"CLUBS","choice":"é","counts":{"b":1,"a":2},"chain":{"next":{"next":null}}"#,
        r#""price":-999999999999999999999999999999999999.90,"id":"00000000-0000-0000-0000-000000000001","day":"1969-12-31""#,
        r#""time_ms":"23:59:59.001","time_us":"00:00:00.000001","at_ms":"2025-03-01T10:00:00.123Z""#,
        r#""at_us":"2025-03-01T10:00:00.123456Z","at_ns":"2025-03-01T10:00:00.123456789Z","local":"2025-03-01T10:00:00.123Z""#,
    ];
    assert_eq!(round_trip("avro"), format!("{START}{}{END}", members.join(",")));
}

#[test]
fn every_type_of_protobuf() {
    let members = [
        r#""flag":true,"a":-1,"b":-9223372036854775808,"c":4294967295,"d":18446744073709551615,"e":-2,"f":-3,"g":4,"h":5"#,
        r#""i":-6,"j":-7,"single":0.5,"wide":0.1,"raw":"/wA=","suit":"CLUBS","unknown_suit":9,"packed":[-1,300],"loose":[1,2]"#,
        r#""names":{"-1":"é"},"number":0,"zero":0,"implicit":0,"at":"2025-03-01T10:00:00.123456789Z","wrapped":0"#,
        r#""chain":{"next":{}}"#,
    ];
    assert_eq!(round_trip("protobuf"), format!("{START}{}{END}", members.join(",")));
}

#[test]
fn a_closed_json_schema() {
    assert_eq!(round_trip("json"), format!(r#"{START}"n":18446744073709551616,"x":null{END}"#));
}
