//! A tail after a record's own bytes, against writing the opened record.

use serde_json::json;

use super::*;
use crate::record::ValueType;
use crate::record::path::{Overwrite, WriteMode};

const TARGETS: [(&str, &str); 6] = [
    ("/name", "string"),
    ("/plane/seats", "long"),
    ("/plane/engine/thrust", "double"),
    ("/plane/engine/tags", "array<string>"),
    ("/plane/built", "timestamp"),
    ("/price", "decimal(9,2)"),
];
const VALUES: [&str; 8] =
    ["null", "7", "0", "1.25", r#""a\"é""#, r#"["a"]"#, "[]", r#""2024-03-01T12:00:00Z""#];

fn compare(input: &SchemaDocument, records: &[&[u8]]) {
    let copy = TARGETS.map(|(to, kind)| json!({"from": "$.v", "to": to, "type": kind}));
    let lookup = json!([{"name": "a", "index": "i", "coordinates": "/k => k", "copy": copy}]);
    let rules =
        Rules { lookups: rules::compiled(lookup), output: None, mapped_types: Default::default() };
    let (changes, decoder) = (rules.changes(&[vec![ValueType::Unknown; 6]]), decoder(input));
    let encoder = decoder
        .derive(&changes, None, OpenObjects::Leave)
        .ok()
        .unwrap()
        .into_encoder(FRAME, &changes);
    let (mut rng, mut fitting) = (fastrand::Rng::with_seed(1), 0);
    for original in records.iter().cycle().take(2_000) {
        let written = TARGETS.map(|_| rng.choice(VALUES).filter(|_| rng.u8(..3) == 0));
        let view = decoder.decode(original, encoder.derived(), BOUNDS).unwrap();
        let mut record = Json::trusted(&view);
        for (copy, value) in rules.lookups[0].copies.iter().zip(written) {
            if let Some(value) = value {
                copy.to
                    .write(&mut record, &[], value, WriteMode::Replace, Overwrite::Always)
                    .unwrap();
            }
        }
        let (mut general, mut short) = (Vec::new(), Vec::new());
        let copies = &Copies::default();
        let before = Original { decoder: &decoder, bytes: original, view: &view, copies };
        let general_result = encoder.encode(&record, Some(before), BOUNDS, &mut general).ok();
        let short_result = encoder.encode_with_tail(original, &written, BOUNDS, &mut short);
        assert_eq!(short_result.map(|()| short), general_result.map(|()| general), "{written:?}");
        fitting += usize::from(short_result.is_some());
    }
    assert!((200..1_800).contains(&fitting), "{fitting}");
}

#[test]
fn avro_is_the_same_either_way() {
    let fields = json!([{"name": "n", "type": "long"}, {"name": "k", "type": ["null", "string"]}]);
    let input = document(Format::Avro, json!({"type": "record", "name": "R", "fields": fields}));
    compare(&input, &[&[2, 0], &[0x82, 0, 2, 2, b'k']]);
}

#[test]
fn protobuf_is_the_same_either_way() {
    let text = r#"syntax = "proto3"; message R { int64 n = 1; string k = 2; }"#;
    // Empty, out of order, and with an unknown field.
    compare(&document(Format::Protobuf, text), &[&[], &[18, 1, b'k', 8, 1], &[8, 1, 72, 5]]);
}
