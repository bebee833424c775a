use serde_json::{Value, json};

use super::*;
use crate::codec::Frame;
use crate::codec::scalar::{Scalar, Wire};
use crate::record::Kind;

/// What the value reads as once it is written to an Avro field of this type. `None` if it does not fit.
fn stored(field: &Value, value: &str) -> Option<String> {
    let schema = document(
        Format::Avro,
        json!({"type": "record", "name": "R", "fields": [{"name": "v", "type": field}]}),
    );
    let bytes = encode(&schema, &format!(r#"{{"v":{value}}}"#))
        .inspect_err(|error| assert_eq!(error.kind, Kind::WrongType));
    let text = view(&schema, &bytes.ok()?).unwrap();
    Some(text[5..text.len() - 1].to_owned())
}

fn logical(base: &str, name: &str) -> Value {
    json!({"type": base, "logicalType": name})
}

#[test]
fn a_value_is_converted_only_without_loss() {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 2});
    let fixed =
        json!({"type": "fixed", "name": "F", "size": 4, "logicalType": "decimal", "precision": 9});
    let uuid = json!({"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"});
    let debezium = json!({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"});
    let (millis, nines) = (logical("long", "timestamp-millis"), format!("-{}.99", "9".repeat(36)));
    for (field, value, expected) in [
        (json!("long"), "9007199254740993", Some("9007199254740993")),
        (json!("long"), r#""12""#, Some("12")),
        (json!("long"), "1.20e1", Some("12")),
        (json!("long"), r#""007""#, None),
        (json!("long"), "12.5", None),
        (json!("long"), "9223372036854775808", None),
        (json!("long"), "1e999999999", None),
        (json!("long"), "[1]", None),
        (json!("long"), "null", None),
        (json!("int"), "2147483648", None),
        (json!("double"), "0.1", Some("0.1")),
        (json!("double"), "0.10000000000000001", Some("0.1")),
        (json!("double"), "-0", Some("-0.0")),
        (json!("double"), r#""NaN""#, Some(r#""NaN""#)),
        (json!("double"), "5.684341886080802e-14", Some("5.684341886080802e-14")),
        (logical("int", "time-millis"), r#""10:00:00+02:00""#, None),
        (logical("int", "time-millis"), r#""2025-03-01T10:00:00""#, None),
        (json!("double"), "9007199254740993", None),
        (json!("double"), "1e400", None),
        (json!("double"), "1e-400", None),
        (json!("float"), "16777217", None),
        (json!("string"), "1.10", Some(r#""1.10""#)),
        (json!("string"), r#""\ud800""#, None),
        (json!("boolean"), r#""true""#, Some("true")),
        (json!("bytes"), r#""/w==""#, Some(r#""/w==""#)),
        (json!(["null", "bytes", "long", "string"]), r#""1234""#, Some(r#""1234""#)),
        (json!({"type": "array", "items": "string"}), r#""x""#, Some(r#"["x"]"#)),
        (json!({"type": "array", "items": "string"}), "null", None),
        (json!([{"type": "array", "items": "long"}, "string"]), "5", Some(r#""5""#)),
        (millis.clone(), r#""1709251200000""#, Some(r#""2024-03-01T00:00:00Z""#)),
        (millis.clone(), r#""2024-03""#, Some(r#""2024-03-01T00:00:00Z""#)),
        (millis.clone(), r#""1709251200""#, None),
        (json!(["int", "double"]), "1.5", Some("1.5")),
        (decimal.clone(), "12.3", Some("12.30")),
        (decimal.clone(), &nines, Some(&nines)),
        (decimal.clone(), "1e36", None),
        (decimal, "0.001", None),
        (fixed, "-1", Some("-1")),
        (
            uuid,
            r#""354AFE16-939a-4ea8-8e17-8bb0840b6886""#,
            Some(r#""354afe16-939a-4ea8-8e17-8bb0840b6886""#),
        ),
        (millis.clone(), r#""2025-03-01T12:00:00.5+02:00""#, Some(r#""2025-03-01T10:00:00.5Z""#)),
        (millis.clone(), r#""2025-03-01""#, Some(r#""2025-03-01T00:00:00Z""#)),
        (millis.clone(), r#""9999-12-31T23:59:59Z""#, Some(r#""9999-12-31T23:59:59Z""#)),
        (millis, r#""2025-03-01T10:00:00.0001Z""#, None),
        (debezium, "-1", Some(r#""1969-12-31T23:59:59.999Z""#)),
        (logical("long", "timestamp-nanos"), r#""2300-01-01""#, None),
        (logical("int", "date"), r#""1969-12-31""#, Some(r#""1969-12-31""#)),
        (logical("int", "date"), r#""2025-03-01T10:00:00Z""#, None),
        (logical("long", "time-micros"), r#""23:59:59.000001""#, Some(r#""23:59:59.000001""#)),
        (logical("long", "unheard-of"), "5", Some("5")),
    ] {
        assert_eq!(stored(&field, value).as_deref(), expected, "{value} as {field}");
    }
}

#[test]
fn a_header_counts_before_a_prefix_and_plain_json_has_no_frame() {
    let read = |bytes, header| {
        Frame::read(bytes, header)
            .map(|frame| frame.map(|frame| (frame.id.to_string(), frame.payload)))
    };
    assert_eq!(read(b"\0\0\0\x01\x02x", None), Ok(Some(("258".into(), &b"x"[..]))));
    assert_eq!(
        read(b"\0x", Some(&[1; 17])),
        Ok(Some(("01010101-0101-0101-0101-010101010101".into(), &b"\0x"[..])))
    );
    assert_eq!(read(b"{}", None), Ok(None));
    assert!(
        read(b"\x03\0a schema's UUID and a record", None).unwrap_err().message.contains("AWS Glue")
    );
    for (bytes, header) in
        [(&b"\0\0"[..], None), (b"x", Some(&b"\x01short"[..])), (b"x", Some(b""))]
    {
        assert_eq!(read(bytes, header).unwrap_err().kind, Kind::InvalidRecord);
    }
}

#[test]
fn one_value_fits_an_array_in_every_format() {
    let output = json!({"set": {"from": "'x'", "to": "/tags", "type": "array<string>"}});
    for (format, schema, empty) in [
        (Format::Avro, r#"{"type":"record","name":"R","fields":[]}"#, ""),
        (Format::Protobuf, r#"syntax = "proto3"; message M {}"#, ""),
        (Format::JsonSchema, r#"{"additionalProperties":false}"#, "{}"),
    ] {
        let job = Job::new(&document(format, schema), output.clone());
        assert_eq!(job.output_view(empty.as_bytes()), r#"{"tags":["x"]}"#, "{format:?}");
    }
}

#[test]
fn encodings_that_inlay_does_not_read_are_named() {
    let message = b"\x0a\x06N14228\x10\x07";
    for (bytes, name) in [
        (&b"\x1f\x8b\x08\0\0\0"[..], "gzip"),
        (b"Obj\x01\x04\x16avro.schema", "an Avro container"),
        (b"\xc3\x01fingerprint", "single-object encoding"),
        (message, "Protobuf without a schema id"),
        (b"hi", "not JSON"),
        (b"\n{\"a\":", "not JSON"),
    ] {
        // With a registry too, what has no frame is parsed as JSON.
        assert!(Frame::read(bytes, None).unwrap().is_none());
        let rejection = record::parse(bytes, BOUNDS.room).unwrap_err();
        assert!(rejection.message.contains(name), "{rejection}");
    }
    let text = r#"syntax = "proto3"; message M { string tailnum = 1; int32 n = 2; }"#;
    let parsed = Parsed::new(document(Format::Protobuf, text).into()).unwrap();
    for payload in [&message[..], &message[8..]] {
        let bytes = [b"\0\0\0\0\x01", payload].concat();
        let with_registry = parsed.split(&Frame::read(&bytes, None).unwrap().unwrap()).unwrap_err();
        for rejection in [with_registry, record::parse(&bytes, BOUNDS.room).unwrap_err()] {
            assert!(rejection.message.contains("without its message indexes"), "{rejection}");
        }
    }
}

#[test]
fn digits_from_a_date_field_are_read_as_its_format_reads_them() {
    let schema = document(Format::Avro, r#"{"type":"record","name":"R","fields":[]}"#);
    // `kafkaTimestamp()` has the type that a mapping's `date` has.
    let job = Job::new(&schema, json!({"set": "kafkaTimestamp() => /at"}));
    for (stored, expected) in [
        ("2024", "2024-01-01T00:00:00Z"),
        ("86400000", "1970-01-02T00:00:00Z"),
        ("-1", "1969-12-31T23:59:59.999Z"),
        ("20240301", "1970-01-01T05:37:20.301Z"),
        ("2024-03-01T10:00:00.123456", "2024-03-01T10:00:00.123Z"),
        ("2024-03-01T10", "2024-03-01T10:00:00Z"),
    ] {
        let (record, mut out) = (json!({"at": stored}).to_string(), Vec::new());
        job.encoder.encode(&Json::trusted(&record), None, BOUNDS, &mut out).unwrap();
        assert_eq!(view(&job.derived, &out[5..]).unwrap(), json!({"at": expected}).to_string());
    }
}

#[test]
fn a_result_of_arithmetic_gets_a_type_that_holds_it_exactly() {
    let price = json!({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2});
    let fields =
        [("price", json!(["null", price])), ("n", json!("int")), ("share", json!("double"))];
    let fields = fields.map(|(name, field)| json!({"name": name, "type": field}));
    let avro = document(Format::Avro, json!({"type": "record", "name": "R", "fields": fields}));
    let protobuf = document(
        Format::Protobuf,
        r#"syntax = "proto3"; import "confluent/type/decimal.proto"; message M {
          confluent.type.Decimal price = 1 [(confluent.field_meta) = {params: [{key: "scale", value: "2"}]}];
          int32 n = 2; double share = 3; }"#,
    );
    let decimal =
        |scale| json!({"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": scale});
    for (expression, expected, avro_type) in [
        ("multiply(/price, 3)", "59.70", decimal(2)),
        ("add(multiply(/price, 1.195), /n)", "26.78050", decimal(5)),
        ("divide(/price, /n)", "6.633333333333333333", decimal(18)),
        ("round(multiply(/price, /share), 2)", "9.95", decimal(2)),
        ("divide(7, /n)", "2", json!("long")),
        ("subtract(/n, /share)", "2.5", json!("double")),
    ] {
        for input in [&avro, &protobuf] {
            let job = Job::new(input, json!({"set": format!("{expression} => /v")}));
            let record = encode(input, r#"{"price":19.90,"n":3,"share":0.5}"#).unwrap();
            let written = job.output_view(&record);
            assert!(written.ends_with(&format!(r#""v":{expected}}}"#)), "{expression}: {written}");
            if let Ok(derived) = serde_json::from_str::<Value>(&job.derived.text) {
                assert_eq!(derived["fields"][3]["type"][1], avro_type, "{expression}");
            }
        }
    }
}

#[test]
fn a_plain_value_is_converted_as_any_other() {
    use Wire::*;
    let numbers =
        ["0", "-0", "-1", "2147483648", "-2147483649", "4294967296", "9223372036854775808"];
    let others =
        ["1.0", "-0.25", "1e400", "true", "null", "[1]", r#""12""#, r#""a\"é""#, r#""\ud800""#];
    let mut taken = 0;
    for wire in [Boolean, Int32, Sint64, Uint32, Fixed64, Float, Double, Text, Bytes, JsonInteger] {
        let scalar = Scalar::plain(wire);
        let shown = |raw| {
            let mut text = String::new();
            scalar.show(&raw, &mut text);
            text
        };
        for json in numbers.into_iter().chain(others) {
            let Some(plain) = scalar.convert_plain(json) else { continue };
            let converted = scalar.convert(&Json::trusted(json)).ok();
            assert_eq!(Some(shown(plain)), converted.map(shown), "{json} as {wire:?}");
            taken += 1;
        }
    }
    assert!(taken > 20, "{taken}");
}
