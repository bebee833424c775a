use serde_json::{Value, json};

use super::*;
use crate::record::Kind;

fn closed(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

#[test]
fn an_open_object_takes_new_members_under_the_same_schema() {
    let input = document(
        Format::JsonSchema,
        json!({"type": "object", "properties": {"n": {"type": "integer"}}}),
    );
    let job = Job::new(&input, json!({"set": ["/x => /a/b", "'12' => /n"]}));
    assert_eq!(*job.derived, input);
    assert_eq!(job.output_view(br#"{"x":1.10,"n":1}"#), r#"{"x":1.10,"n":12,"a":{"b":1.10}}"#);
    assert_eq!(job.run(b"{").unwrap_err().kind, Kind::InvalidRecord);
    assert_eq!(
        Job::new(&input, json!({"set": "'x' => /n"})).run(b"{}").unwrap_err().kind,
        Kind::WrongType
    );
}

#[test]
fn a_closed_object_gains_and_loses_members_behind_any_reference() {
    let root = closed(
        json!({"card": {"type": "string"}, "row": {"oneOf": [{"type": "null"}, {"$ref": "row.json#/definitions/Row"}]}}),
    );
    let other = json!({"definitions": {"Row": closed(json!({"k": {"type": "string"}}))}});
    let input = referring(document(Format::JsonSchema, root), "row.json", other);
    let job = Job::new(&input, json!({"set": "1 => /row/v", "remove": "/card"}));
    let [root, other] = [&job.derived, &job.derived.references[0].document]
        .map(|document| serde_json::from_str::<Value>(&document.text).unwrap());
    assert_eq!((&root["required"], &root["properties"]["card"]), (&json!(["row"]), &Value::Null));
    assert_eq!(
        other["definitions"]["Row"]["properties"]["v"],
        json!({"type": ["null", "integer"]})
    );
    assert_eq!(job.output_view(br#"{"card":"1","row":{"k":"a"}}"#), r#"{"row":{"k":"a","v":1}}"#);
    assert!(job.run(br#"{"card":"1","row":null}"#).unwrap_err().message.contains("`/row/k`"));
}

#[test]
fn references_that_lead_in_a_circle_end() {
    let input = document(
        Format::JsonSchema,
        json!({"properties": {"a": {"$ref": "#/x"}}, "x": {"allOf": [{"$ref": "#/x"}]}}),
    );
    assert_eq!(Job::new(&input, json!({"set": "1 => /a"})).output_view(b"{}"), r#"{"a":1}"#);
}

#[test]
fn a_value_is_not_converted_for_one_branch_if_it_fits_another() {
    let branch = |kind| json!({"properties": {"x": {"type": kind}}});
    let input =
        document(Format::JsonSchema, json!({"oneOf": [branch("string"), branch("integer")]}));
    assert_eq!(Job::new(&input, json!({"set": "12 => /x"})).output_view(b"{}"), r#"{"x":12}"#);
}

#[test]
fn the_derived_schema_keeps_what_is_referred_to_and_declares_what_no_pattern_covers() {
    let mut written = closed(
        json!({"billing": {"type": "string"}, "shipping": {"$ref": "#/properties/billing"}}),
    );
    written["patternProperties"] = json!({"^x-": {}});
    let job = Job::new(
        &document(Format::JsonSchema, &written),
        json!({"set": "true => /v", "remove": "/billing"}),
    );
    (written["required"], written["properties"]["v"]) =
        (json!(["shipping"]), json!({"type": ["null", "boolean"]}));
    assert_eq!(serde_json::from_str::<Value>(&job.derived.text).unwrap(), written);
}
