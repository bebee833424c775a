use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use serde_json::json;

use super::*;
use crate::record::Kind;

fn proto3(body: &str) -> SchemaDocument {
    document(Format::Protobuf, format!("syntax = \"proto3\"; package p; {body}"))
}

#[test]
fn untouched_and_unknown_fields_keep_their_bytes_and_their_order() {
    let input = proto3(
        "message M { int32 zero = 1; string card = 2; Inner inner = 3; int32 n = 4; } message Inner { int32 a = 1; }",
    );
    let (unknown_group, explicit_zero, inner) =
        ([0x4b, 8, 1, 0x4c], [8, 0], [0x1a, 4, 0x50, 7, 8, 1]);
    let bytes =
        [&b"\x12\x01x"[..], &unknown_group, &[0x20, 1], &inner, &explicit_zero, b"\x12\x01y"]
            .concat();
    let job = Job::new(
        &input,
        json!({"remove": "/card", "set": ["2 => /n", {"from": 5, "to": "/inner/b", "number": 2}]}),
    );
    let expected =
        [&unknown_group[..], &explicit_zero, &[0x1a, 6, 0x50, 7, 8, 1, 0x10, 5], &[0x20, 2]]
            .concat();
    assert_eq!(job.run(&bytes).unwrap(), expected);
}

#[test]
fn the_derived_schema_keeps_options_and_reserves_what_is_removed() {
    let input = proto3(
        r#"import "confluent/meta.proto"; option java_package = "a\"b";
        message M {
          reserved 8 to 9; reserved "old";
          string card = 1;
          int32 a_b = 2 [(confluent.field_meta) = {params: [{key: "y", value: "2"}, {key: "x", value: "1"}]}, json_name = "c"];
          map<string, Kind> kinds = 3;
          oneof choice { bytes left = 4; }
          enum Kind { option allow_alias = true; NONE = 0; ZERO = 0 [deprecated = true]; }
        }"#,
    );
    let set = json!([{"from": "/card", "to": "/price/net", "type": "decimal(9,2)"}, "kafkaTimestamp() => /at", "/kinds => /copy"]);
    let job = Job::new(&input, json!({"remove": ["/card", "/a_b[. = 1]"], "set": set}));
    insta::assert_snapshot!(job.derived.text);
}

#[test]
fn numbers_and_messages_that_the_subject_has_are_kept() {
    let input = proto3("message M { int32 k = 1; }");
    let earlier =
        Job::new(&input, json!({"set": [{"from": 1, "to": "/v", "number": 77}, "1 => /gone/x"]}))
            .derived;
    let text =
        Job::after(&input, json!({"set": "1 => /v"}), Some(&earlier)).unwrap().derived.text.clone();
    assert!(text.contains("optional int64 v = 77;") && text.contains("message M_gone"), "{text}");
    let taken = Job::after(&input, json!({"set": {"from": 1, "to": "/v", "number": 1}}), None)
        .err()
        .unwrap();
    assert!(taken.contains("`k` has the number 1"), "{taken}");
}

#[test]
fn a_message_of_another_file_is_edited_in_a_new_version_of_that() {
    let input = referring(
        proto3("import \"row.proto\"; message M { q.Row row = 1; }"),
        "row.proto",
        "syntax = \"proto3\"; package q; message Row { int32 k = 1; }",
    );
    let job = Job::new(&input, json!({"set": "'x' => /row/v"}));
    assert_eq!((&job.derived.text, &job.derived.references[0].registered_as), (&input.text, &None));
    assert_eq!(job.output_view(b"\x0a\x02\x08\x01"), r#"{"row":{"k":1,"v":"x"}}"#);
}

#[test]
fn well_known_messages_stand_for_their_values() {
    let schema = proto3(
        r#"import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        import "google/type/date.proto"; import "confluent/type/decimal.proto";
        message M { google.protobuf.Timestamp at = 1; google.protobuf.Int32Value zero = 2; google.type.Date day = 3;
                    confluent.type.Decimal price = 4; google.protobuf.StringValue unset = 5; }"#,
    );
    let text =
        r#"{"at":"1969-12-31T23:59:59.000000001Z","zero":0,"day":"2025-03-01","price":-12.30}"#;
    assert_eq!(view(&schema, &encode(&schema, text).unwrap()).unwrap(), text);
}

#[test]
fn a_map_s_entry_counts_among_the_indexes_of_a_descriptor_only() {
    let text = proto3(
        "message A {} message B { map<string, int32> m = 1; message Inner { int32 k = 1; } }",
    )
    .text;
    let file = protox::file::File::from_source("x.proto", &text).unwrap();
    let descriptor = BASE64_STANDARD.encode(file.file_descriptor_proto().encode_to_vec());
    for (written, indexes) in [(text, [1, 0]), (descriptor, [1, 1])] {
        let parsed = Arc::new(Parsed::new(document(Format::Protobuf, written).into()).unwrap());
        let (decoder, changes) = (
            Decoder::new(&parsed, &indexes).unwrap(),
            compile(&json!({"set": "1 => /v"})).changes(&[]),
        );
        assert_eq!(decoder.record_name(), Some("p.B.Inner"));
        let (encoder, mut out) = (
            decoder
                .derive(&changes, None, OpenObjects::Leave)
                .ok()
                .unwrap()
                .into_encoder(Some(OutputFrame { kind: FrameKind::Confluent, id: 9 }), &changes),
            Vec::new(),
        );
        encoder.encode(&Json::trusted("{}"), None, BOUNDS, &mut out).unwrap();
        assert_eq!(out, [0, 0, 0, 0, 9, 4, 2, 0]);
        assert_eq!(Decoder::new(&parsed, &[5]).err().unwrap().kind, Kind::InvalidRecord);
    }
}

#[test]
fn a_second_value_of_a_oneof_is_refused_and_not_dropped() {
    let input = proto3("message M { oneof o { int32 a = 1; int32 b = 2; } }");
    assert_eq!(
        Job::new(&input, json!({"set": "1 => /b"})).run(&[8, 1]).unwrap_err().kind,
        Kind::WrongType
    );
    assert_eq!(
        Job::new(&input, json!({"set": "1 => /b", "remove": "/a"})).run(&[8, 1]).unwrap(),
        [0x10, 1]
    );
}

#[test]
fn a_null_fits_any_field_and_leaves_it_unset() {
    let input = proto3("message M { M next = 1; repeated int32 list = 2; }");
    let job = Job::new(&input, json!({"set": ["/gone => /next", "/gone => /list"]}));
    for write in 0..2 {
        assert_eq!(job.encoder.check(write, &"", "null", BOUNDS), Ok(()));
        assert_eq!(
            job.encoder.check(write, &"", "true", BOUNDS).unwrap_err().kind,
            Kind::WrongType
        );
    }
    assert_eq!(encode(&input, r#"{"next":null,"list":null}"#).unwrap(), [0; 0]);
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    let deep = format!("syntax = \"proto3\"; option (x) = {};", "{a: /* } */".repeat(100_000));
    decoder(&proto3(&format!("message M {{}} {}", "// x < 5\n".repeat(200))));
    for (text, expected) in [
        ("edition = \"2023\"; message M {}", "editions"),
        ("syntax = \"proto2\"; message M { optional group G = 1 {} }", "is a group"),
        ("syntax = \"proto3\"; import \"gone.proto\";", "gone.proto"),
        (&deep, "nests past"),
    ] {
        let reason = Parsed::new(document(Format::Protobuf, text).into()).err().unwrap();
        assert!(reason.contains(expected), "{reason}");
    }
}

#[test]
fn no_count_length_or_nesting_takes_more_than_the_bounds() {
    let schema = proto3("message M { M next = 1; string s = 2; }");
    let mut nested = Vec::new();
    for _ in 0..200 {
        let mut outer = vec![0x0a];
        crate::codec::wire::put_varint(&mut outer, nested.len() as u64);
        nested = [outer, nested].concat();
    }
    for (bytes, kind) in [
        (nested, Kind::TooDeep),
        ([0x18, 0].repeat(1 << 20), Kind::TooLarge),
        (vec![0x12, 0xff, 0xff, 0xff, 0xff, 0x7f], Kind::InvalidRecord),
        (vec![0x1b; 100_000], Kind::InvalidRecord),
        (vec![0x10, 1], Kind::InvalidRecord),
        (vec![0x12, 1, 0xff], Kind::InvalidRecord),
    ] {
        assert_eq!(view(&schema, &bytes).unwrap_err().kind, kind);
    }
}

#[test]
fn a_reserved_number_is_never_taken() {
    let output = json!({"set": "1 => /v"});
    let earlier = proto3("message M { int64 v = 5; }");
    let job =
        Job::after(&proto3("message M { reserved 5; }"), output.clone(), Some(&earlier)).unwrap();
    assert_eq!(job.output_view(&[]), r#"{"v":1}"#);
    let full =
        Job::after(&proto3("message M { reserved 1000 to max; }"), output, None).err().unwrap();
    assert!(full.contains("give the field a `number`"), "{full}");
}

/// As Confluent's converter spells the option.
fn meta(parameters: &[(&str, &str)]) -> String {
    let entry = |(key, value): &(&str, &str)| format!(r#"{{ value: "{value}", key: "{key}" }}"#);
    let entries = Vec::from_iter(parameters.iter().map(entry));
    format!("[(confluent.field_meta) = {{ params: [{}] }}]", entries.join(", "))
}

#[test]
fn connect_s_types_are_read_without_an_import_and_go_with_a_moved_value() {
    for decimal_file in ["confluent/type/decimal.proto", "confluent/types/decimal.proto"] {
        let input = proto3(&format!(
            r#"import "{decimal_file}"; import "google/protobuf/wrappers.proto";
            message M {{
              int32 small = 1 {};
              confluent.type.Decimal price = 2 {};
              int64 at = 3 {};
              google.protobuf.Int32Value day = 4 {};
              VariableScaleDecimal rate = 5;
              message VariableScaleDecimal {{ int32 scale = 1; bytes value = 2; }}
            }}"#,
            meta(&[("connect.type", "int16")]),
            meta(&[("scale", "2")]),
            meta(&[("connect.name", "io.debezium.time.MicroTimestamp")]),
            meta(&[("connect.name", "io.debezium.time.Date")]),
        ));
        let bytes =
            [&[8, 7][..], &[0x18, 1], &[0x22, 2, 8, 1], &[0x2a, 5, 8, 1, 0x12, 1, 15]].concat();
        let set = json!([
            "19.9 => /price", "/small => /a", "/day => /b", "/rate => /c",
            {"from": 1, "to": "/d", "type": "decimal(9,3)"},
        ]);
        let job = Job::new(&input, json!({"set": set}));
        assert_eq!(
            job.output_view(&bytes),
            r#"{"small":7,"price":19.90,"at":"1970-01-01T00:00:00.000001Z","day":"1970-01-02","rate":1.5,"a":7,"b":"1970-01-02","c":1.5,"d":1.000}"#
        );
        for (field, expected) in [(" a = ", r#""int16""#), (" d = ", r#"key: "scale", value: "3""#)]
        {
            let line = job.derived.text.lines().find(|line| line.contains(field)).unwrap();
            assert!(line.contains(expected), "{line}");
        }
    }
}

#[test]
fn a_name_that_the_job_writes_is_not_left_reserved() {
    let input = proto3(r#"message M { reserved "old", "other"; }"#);
    let text = Job::new(&input, json!({"set": "1 => /old"})).derived.text.clone();
    assert!(!text.contains(r#""old""#) && text.contains(r#"reserved "other";"#), "{text}");
}

#[test]
fn all_of_google_s_common_types_can_be_imported() {
    let names = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng \
        money month phone_number postal_address quaternion timeofday";
    let imports: String =
        names.split(' ').map(|name| format!("import \"google/type/{name}.proto\";")).collect();
    let schema = proto3(&format!("{imports} message M {{ google.type.Month month = 1; }}"));
    assert_eq!(view(&schema, &[8, 3]).unwrap(), r#"{"month":"MARCH"}"#);
}

#[test]
fn beside_wrappers_a_new_field_is_one_unless_it_was_registered_bare() {
    let schema = |added: &str| {
        proto3(&format!(
            r#"import "google/protobuf/wrappers.proto"; message M {{ google.protobuf.BoolValue ok = 1; {added} }}"#
        ))
    };
    let (input, output) = (schema(""), json!({"set": "0 => /v"}));
    let first = Job::new(&input, output.clone());
    assert!(first.derived.text.contains("Int64Value v ="), "{}", first.derived.text);
    assert_eq!(first.output_view(&[]), r#"{"v":0}"#);
    let after = |registered: &SchemaDocument| {
        Job::after(&input, output.clone(), Some(registered)).unwrap().derived
    };
    assert_eq!(after(&first.derived), first.derived);
    assert!(after(&schema("optional int64 v = 5;")).text.contains("optional int64 v = 5;"));
}

#[test]
fn a_new_message_within_a_nested_one_keeps_its_registered_fields() {
    let input = proto3("message M { message Row { int32 k = 1; } Row row = 1; }");
    let first = json!({"set": {"from": 1, "to": "/row/new/v", "type": "double", "number": 77}});
    let earlier = Job::new(&input, first).derived;
    let job = Job::after(&input, json!({"set": "1 => /row/new/v"}), Some(&earlier)).unwrap();
    assert!(job.derived.text.contains("optional double v = 77;"), "{}", job.derived.text);
}

#[test]
fn of_a_string_that_the_job_does_not_read_only_the_last_value_has_to_be_text() {
    let job =
        Job::new(&proto3("message R { string s = 1; int32 n = 2; }"), json!({"remove": "/n"}));
    let (text, damaged, number) = ([10, 2, 0xc3, 0xa9], [10, 2, 0xc3, b'a'], [16, 1]);
    let kept = job.run(&[&damaged[..], &number, &text].concat());
    assert_eq!(kept, Ok([damaged, text].concat()));
    let refused = job.run(&[&text[..], &number, &damaged].concat());
    assert_eq!(refused.unwrap_err().kind, Kind::InvalidRecord);
}

#[test]
fn a_written_message_of_any_length_is_read_back() {
    let input = proto3("message R { M m = 1; } message M { string s = 1; }");
    for length in (120..130).chain(16_375..16_385) {
        let text = json!({"m": {"s": "x".repeat(length)}}).to_string();
        assert_eq!(view(&input, &encode(&input, &text).unwrap()).unwrap(), text);
    }
}
