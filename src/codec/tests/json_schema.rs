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

fn schema(written: &Value) -> SchemaDocument {
    document(Format::JsonSchema, written)
}

fn properties(job: &Job) -> Value {
    serde_json::from_str::<Value>(&job.derived.text).unwrap()["properties"].take()
}

#[test]
fn an_open_object_declares_new_members_on_request_and_keeps_those_that_are_registered() {
    let input = schema(&json!({"type": "object", "properties": {"k": {"type": "string"}}}));
    let output = json!({"set": ["1 => /a/n", "/stray => /a/untyped"]});
    let first = Job::with(&input, output, None, OpenObjects::Declare).unwrap();
    let declared =
        json!({"type": ["null", "object"], "properties": {"n": {"type": ["null", "integer"]}}});
    assert_eq!((&properties(&first)["a"], &first.undeclared), (&declared, &vec!["untyped".into()]));
    assert_eq!(first.output_view(br#"{"stray":[]}"#), r#"{"stray":[],"a":{"n":1,"untyped":[]}}"#);

    let output = json!({"set": ["1 => /a/n", "2 => /a/later", "3 => /gone"], "remove": "/gone"});
    let second = Job::after(&input, output, Some(&first.derived)).unwrap();
    assert_eq!((&second.derived, &second.undeclared), (&first.derived, &vec!["later".into()]));
}

#[test]
fn new_properties_have_what_connect_needs() {
    let small = json!({"type": "integer", "connect.type": "int16"});
    let mut written = closed(json!({"a": small, "b": {"type": "string", "connect.index": 1}}));
    written["properties"]["a"]["connect.index"] = json!(0);
    let set = json!([
        "/a => /renamed",
        {"from": "arrayOf(1)", "to": "/any", "type": "json"},
        {"from": "19.9", "to": "/price", "type": "decimal(9,2)"},
    ]);
    let output = json!({"set": set, "remove": ["/a", "/b[. = 'x']"]});
    let job = Job::new(&schema(&written), output.clone());
    let decimal = json!({
        "type": "number", "title": "org.apache.kafka.connect.data.Decimal", "connect.type": "bytes",
        "connect.version": 1, "connect.parameters": {"scale": "2", "connect.decimal.precision": "9"},
    });
    let expected = json!({
        "b": {"type": ["null", "string"], "connect.index": 1},
        "renamed": {"anyOf": [{"type": "null"}, small], "connect.index": 2},
        "any": {"type": ["null", "string"], "connect.index": 3},
        "price": {"anyOf": [{"type": "null"}, decimal], "connect.index": 4},
    });
    assert_eq!(properties(&job), expected);
    assert_eq!(
        job.output_view(br#"{"a":7,"b":"x"}"#),
        r#"{"renamed":7,"any":"[1]","price":19.90}"#
    );
    assert_eq!(
        Job::after(&schema(&written), output, Some(&job.derived)).unwrap().derived,
        job.derived
    );
}

#[test]
fn a_property_that_was_registered_with_a_wider_type_keeps_it() {
    let input = closed(json!({"a": {"type": "integer"}}));
    let mut registered = input.clone();
    registered["properties"] = json!({
        "a": {"type": "integer"}, "moved": {}, "any": {}, "all": {"type": ["null", "array"], "items": {}},
        "price": {"type": ["null", "number"]},
    });
    let set = json!([
        "/a => /moved",
        {"from": "arrayOf(1)", "to": "/any", "type": "json"},
        "arrayOf(/a) => /all",
        {"from": "19.9", "to": "/price", "type": "decimal(9,2)"},
    ]);
    let job = Job::after(&schema(&input), json!({"set": set}), Some(&schema(&registered))).unwrap();
    assert_eq!(properties(&job), registered["properties"]);
    assert_eq!(
        job.output_view(br#"{"a":7}"#),
        r#"{"a":7,"moved":7,"any":[1],"all":[7],"price":19.9}"#
    );
}

#[test]
fn every_way_to_restrict_members_gives_a_schema_that_fits_or_a_refusal() {
    let integer = json!({"type": ["null", "integer"]});
    let base = json!({"properties": {"k": {"type": "string"}}});
    for (written, set, declared, view) in [
        (json!({"unevaluatedProperties": false}), "1 => /v", &integer, r#"{"v":1}"#),
        (
            json!({"allOf": [base], "unevaluatedProperties": false}),
            "1 => /v",
            &integer,
            r#"{"v":1}"#,
        ),
        (
            json!({"allOf": [base], "unevaluatedProperties": false}),
            "1 => /k",
            &Value::Null,
            r#"{"k":"1"}"#,
        ),
        (json!({"additionalProperties": {"type": "boolean"}}), "1 => /v", &integer, r#"{"v":1}"#),
        (
            json!({"additionalProperties": {"type": "string"}}),
            "1 => /v",
            &Value::Null,
            r#"{"v":"1"}"#,
        ),
        (
            json!({"patternProperties": {"^v": {"type": "string"}}}),
            "1 => /v",
            &Value::Null,
            r#"{"v":"1"}"#,
        ),
        (json!({"propertyNames": {"pattern": "^[a-z]+$"}}), "1 => /v", &Value::Null, r#"{"v":1}"#),
    ] {
        let job = Job::new(&schema(&written), json!({"set": set}));
        assert_eq!(
            (&properties(&job)["v"], &*job.output_view(b"{}")),
            (declared, view),
            "{written}"
        );
    }
    for (written, set, expected) in [
        (json!({"propertyNames": {"pattern": "^[a-z]+$"}}), "1 => /V", "`propertyNames`"),
        (json!({"propertyNames": {"not": {"const": "v"}}}), "1 => /v", "`propertyNames`"),
        (closed(json!({"any": {}})), "/any => /v", "needs a type"),
    ] {
        let message = Job::after(&schema(&written), json!({"set": set}), None).err().unwrap();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_written_value_obeys_the_keywords_of_its_property() {
    for (property, good, bad, keyword) in [
        (json!({"enum": ["a", "b"]}), "'b'", "'c'", "enum"),
        (json!({"type": "string", "pattern": "^a"}), "'ab'", "'ba'", "pattern"),
        (json!({"type": "string", "maxLength": 1}), "'é'", "12", "maxLength"),
        (json!({"type": "number", "minimum": 1.5}), "1.50", "1.49", "minimum"),
        (json!({"type": "integer", "exclusiveMaximum": 3}), "2", "3", "exclusiveMaximum"),
        (json!({"type": "number", "multipleOf": 0.01}), "19.99", "0.001", "multipleOf"),
    ] {
        let input = schema(&json!({"properties": {"v": property}}));
        let run = |value| Job::new(&input, json!({"set": format!("{value} => /v")})).run(b"{}");
        assert!(run(good).is_ok(), "{good} as {property}");
        assert!(run(bad).unwrap_err().message.contains(keyword), "{bad} as {property}");
    }
}

#[test]
fn a_copied_date_keeps_its_spelling() {
    let input = schema(&closed(json!({"at": {"type": "string", "format": "date-time"}})));
    // `kafkaTimestamp()` has the type that a mapping's `date` has.
    let output =
        json!({"set": ["kafkaTimestamp() => /day", "'2024-03-01T10:00:00.50+02:00' => /at"]});
    let first = Job::new(&input, output.clone());
    for job in [&first, &Job::after(&input, output, Some(&first.derived)).unwrap()] {
        assert_eq!(properties(job)["day"], json!({"type": ["null", "string"]}));
        assert_eq!(job.output_view(b"{}"), r#"{"at":"2024-03-01T10:00:00.50+02:00"}"#);
        for (day, expected) in
            [(r#""2024-03""#, r#""2024-03""#), ("0", r#""1970-01-01T00:00:00Z""#)]
        {
            let (record, mut out) = (format!(r#"{{"at":0,"day":{day}}}"#), Vec::new());
            job.encoder.encode(&Json::trusted(&record), None, BOUNDS, &mut out).unwrap();
            assert!(out.ends_with(format!("{expected}}}").as_bytes()), "{day}");
        }
    }
}
