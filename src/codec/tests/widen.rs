//! Widened Avro schemas, judged by `apache-avro`.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema_compatibility::{Compatibility, SchemaCompatibility};
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use serde_json::json;

use super::*;

fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

fn field(ty: Value) -> Value {
    json!([{"name": "a", "type": ty}])
}

/// Writes a record of `own` under the schema that also reads `other`. Gives that, and the record.
fn widened(own: &Value, other: &Value, value: &Value) -> (Value, Result<Value, Rejection>) {
    let rules = compile(&json!({"remove": "/nothing"}));
    let (changes, decoder) = (rules.changes(&[]), decoder(&document(Format::Avro, own)));
    let registered = Arc::new(Parsed::new(document(Format::Avro, other).into()).unwrap());
    let plain = decoder.derive(&changes, Some(&registered), OpenObjects::Leave).ok().unwrap();
    let widened = plain.widenings(&[registered]).remove(0);
    let (derived, encoder) =
        (widened.document.clone(), plain.into_widened(widened).into_encoder(FRAME, &changes));
    let [own, other, wide] = [own.to_string(), other.to_string(), derived.text.clone()]
        .map(|text| Schema::parse_str(&text).unwrap());
    let verdict = SchemaCompatibility::can_read(&other, &wide);
    assert!(matches!(verdict, Ok(Compatibility::Full)), "{verdict:?}: {}", derived.text);

    let value = Avro::try_from(value.clone()).unwrap().resolve(&own).unwrap();
    let bytes =
        GenericDatumWriter::builder(&own).build().unwrap().write_value_to_vec(value).unwrap();
    let schema = serde_json::from_str(&derived.text).unwrap();
    let read = |bytes: Vec<u8>| {
        let mut rest = &bytes[..];
        let value =
            GenericDatumReader::builder(&wide).build().unwrap().read_value(&mut rest).unwrap();
        assert!(rest.is_empty());
        value.try_into().unwrap()
    };
    (schema, Job { rules, decoder, encoder, derived, undeclared: Vec::new() }.run(&bytes).map(read))
}

#[test]
fn any_type_widens_to_read_any_other_and_keeps_its_value() {
    let symbols = |symbols| json!({"type": "enum", "name": "E", "symbols": symbols});
    let samples = [
        (json!("int"), json!(-3)),
        (json!("long"), json!(1_i64 << 40)),
        (json!("double"), json!(0.1)),
        (json!("string"), json!("x")),
        (json!(["null", "int"]), json!(null)),
        (json!(["boolean", "int", "null"]), json!(4)),
        (symbols(json!(["A", "B"])), json!("B")),
        (symbols(json!(["C", "B"])), json!("C")),
        (json!({"type": "array", "items": "string"}), json!(["x", "y"])),
        (json!({"type": "array", "items": ["null", "long"]}), json!([null, 1])),
        (json!({"type": "map", "values": "boolean"}), json!({"x": true})),
        (json!({"type": "map", "values": "long"}), json!({"x": 1, "y": 2})),
        (record("In", field(json!("string"))), json!({"a": "x"})),
        (record("In", field(json!(["null", "In"]))), json!({"a": {"a": null}})),
    ];
    for (own, value) in &samples {
        for (other, _) in &samples {
            let [own, other] = [own, other].map(|ty| record("R", field(ty.clone())));
            let (schema, output) = widened(&own, &other, &json!({"a": value}));
            let output = &output.unwrap()["a"];
            let is_same_number = value.is_number() && output.as_f64() == value.as_f64();
            assert!(output == value || is_same_number, "{value} became {output} under {schema}");
        }
    }
}

#[test]
fn a_field_of_only_one_version_is_optional_or_has_its_default() {
    let own = record("R", json!([{"name": "old", "type": ["int", "null"]}]));
    let other = record(
        "R",
        json!([{"name": "new", "type": "int", "default": 5}, {"name": "bare", "type": "int"}]),
    );
    let (schema, output) = widened(&own, &other, &json!({"old": 1}));
    assert_eq!(output.unwrap(), json!({"old": 1, "new": 5, "bare": null}));
    assert_eq!(
        schema["fields"][0],
        json!({"name": "old", "type": ["null", "int"], "default": null})
    );
    assert_eq!(widened(&own, &schema, &json!({"old": 1})).0, schema, "it settles");
}

#[test]
fn a_renamed_field_takes_its_new_name() {
    let other = record("R", json!([{"name": "b", "type": "int", "aliases": ["a"]}]));
    let (_, output) = widened(&record("R", field(json!("int"))), &other, &json!({"a": 1}));
    assert_eq!(output.unwrap(), json!({"b": 1}));
}

#[test]
fn a_long_is_never_rounded() {
    let [own, other] = ["long", "double"].map(|ty| record("R", field(json!(ty))));
    let (_, output) = widened(&own, &other, &json!({"a": (1_i64 << 53) + 1}));
    assert!(output.unwrap_err().message.contains("`/a` cannot be written"));
}
