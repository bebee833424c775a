//! The types that the results of functions get in a derived schema, also under `each`.

use serde_json::{Value, json};

use super::*;

const ORDER: &str = r#"{"items":[{"qty":3,"price":19.90},{"qty":1,"price":0.57}],"rate":0.9137,"counts":[1,2],"host":"a.b","raw":"wAACBw=="}"#;

fn decimal(precision: u32, scale: u32) -> Value {
    json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
}

fn avro_record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields = fields.iter().map(|(name, field)| json!({"name": name, "type": field}));
    json!({"type": "record", "name": name, "fields": Value::from_iter(fields)})
}

fn array_of(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

/// [`ORDER`]'s schema in Avro and in Protobuf.
fn order_schemas() -> [SchemaDocument; 2] {
    let item = avro_record("Item", &[("qty", json!("int")), ("price", decimal(9, 2))]);
    let fields = [
        ("items", array_of(item)),
        ("rate", decimal(9, 4)),
        ("counts", array_of(json!("int"))),
        ("host", json!("string")),
        ("raw", json!("bytes")),
    ];
    let protobuf = r#"syntax = "proto3"; import "confluent/type/decimal.proto";
        message Order {
          repeated Item items = 1;
          confluent.type.Decimal rate = 2 [(confluent.field_meta) = {params: [{key: "scale", value: "4"}]}];
          repeated int32 counts = 3; string host = 4; bytes raw = 5; }
        message Item {
          int32 qty = 1;
          confluent.type.Decimal price = 2 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}]; }"#;
    [document(Format::Avro, avro_record("Order", &fields)), document(Format::Protobuf, protobuf)]
}

/// Gives the output as JSON, which has to be the same in both formats, and the derived Avro schema.
fn in_both_formats(set: &Value) -> (String, Value) {
    let [(output, avro), (as_protobuf, _)] = order_schemas().map(|input| {
        let job = Job::new(&input, json!({"set": set}));
        (job.output_view(&encode(&input, ORDER).unwrap()), job.derived)
    });
    assert_eq!(output, as_protobuf, "{set}");
    (output, serde_json::from_str(&avro.text).unwrap())
}

#[test]
fn each_function_gives_a_type_that_holds_its_result() {
    let texts = array_of(json!(["null", "string"]));
    for (expression, expected, avro_type) in [
        ("sum(/items[*]/price)", "20.47", decimal(38, 2)),
        ("sum(/counts, /items[*]/qty)", "7", json!("long")),
        ("sum(/absent)", "0", json!("long")),
        ("sum(/counts, coalesce(/absent, 0.5))", "3.5", decimal(38, 1)),
        ("min(/items[*]/price, /rate)", "0.5700", decimal(38, 4)),
        ("max(/items[*]/price, 20)", "20.00", decimal(38, 2)),
        ("divide(/counts[0], 3, 3)", "0.333", decimal(38, 3)),
        ("floor(/rate, 2)", "0.91", decimal(38, 2)),
        ("ceiling(/rate)", "1", json!("long")),
        ("split(/host, '.')", r#"["a","b"]"#, texts.clone()),
        ("suffixes(/host, '.')", r#"["a.b","b"]"#, texts),
        ("split(/host, '.')[-1]", r#""b""#, json!("string")),
        ("toHex(/raw)", r#""c0000207""#, json!("string")),
        ("toAddress(/raw)", r#""192.0.2.7""#, json!("string")),
        ("toDecimal(/raw, 2)", "-10737413.05", decimal(38, 2)),
        ("toDecimal(/rate, 4)", "0.9137", decimal(38, 4)),
        ("coalesce(kafkaKeyBytes(), /raw)", r#""wAACBw==""#, json!("bytes")),
    ] {
        let (output, derived) = in_both_formats(&json!(format!("{expression} => /v")));
        assert!(output.ends_with(&format!(r#""v":{expected}}}"#)), "{expression}: {output}");
        assert_eq!(derived["fields"][5]["type"][1], avro_type, "{expression}");
    }
}

#[test]
fn under_each_a_type_follows_from_the_element_its_parent_and_the_record() {
    for each in ["/items", "/items[*]", "/items[./qty > 0]"] {
        let set = json!([
            {"each": each, "from": "multiply(./qty, ./price)", "to": "./total"},
            {"each": each, "from": "multiply(./total, ../rate)", "to": "./converted"},
            {"each": each, "from": "/raw", "to": "./raw"},
            {"each": each, "from": "./qty", "to": "/counts", "mode": "append"},
            "sum(/items[*]/total) => /total",
        ]);
        let (output, derived) = in_both_formats(&set);
        let [first, second] =
            [("59.70", "54.547890"), ("0.57", "0.520809")].map(|(total, converted)| {
                format!(r#""total":{total},"converted":{converted},"raw":"wAACBw==""#)
            });
        for part in [first.as_str(), second.as_str(), r#""counts":[1,2,3,1]"#, r#""total":60.27}"#]
        {
            assert!(output.contains(part), "{each}: {output}");
        }
        let added = &derived["fields"][0]["type"]["items"]["fields"].as_array().unwrap()[2..];
        let types = Vec::from_iter(added.iter().map(|field| field["type"][1].clone()));
        assert_eq!(types, [decimal(38, 2), decimal(38, 6), json!("bytes")], "{each}");
    }
}

#[test]
fn a_value_that_each_moves_keeps_its_branch() {
    let union = json!(["null", "string", "bytes"]);
    let item = avro_record("Item", &[("own", union.clone())]);
    let input = avro_record("R", &[("shared", union), ("items", array_of(item))]);
    let set = json!([
        {"each": "/items", "from": "./own", "to": "./a"},
        {"each": "/items", "from": "/shared", "to": "./b"},
    ]);
    let job = Job::new(&document(Format::Avro, input), json!({"set": set}));
    // Both are `"AAAA"` to a path.
    let (text, bytes) = (&b"\x02\x08AAAA"[..], &b"\x04\x06\0\0\0"[..]);
    let record = [bytes, b"\x04", text, bytes, b"\0"].concat();
    let expected = [bytes, b"\x04", text, text, bytes, bytes, bytes, bytes, b"\0"].concat();
    assert_eq!(job.run(&record).unwrap(), expected);
}

#[test]
fn hexadecimal_digits_are_not_taken_for_the_base64_of_a_field_of_bytes() {
    for input in order_schemas() {
        let refusal =
            Job::after(&input, json!({"set": "toHex(/raw) => /raw"}), None).err().unwrap();
        assert!(
            refusal.starts_with("output.set[0]") && refusal.contains("a new name"),
            "{refusal}"
        );
    }
}
