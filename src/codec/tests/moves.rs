//! A value that `set` moves stays what it was, by the types of an independent decoder.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use fastrand::Rng;
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, ReflectMessage, Value as Proto};
use serde_json::{Value, json};

use super::*;

const SEEDS: u64 = 300;

/// Types that look alike as JSON, each with a value. No two may be refused as one union's branches.
fn look_alikes(rng: &mut Rng, names: &mut usize, depth: usize) -> Vec<(Value, Avro)> {
    let mut name = || {
        *names += 1;
        format!("N{names}")
    };
    let time = *rng.choice(&[0, 1_709_251_200_000, i64::MAX, i64::MIN]).unwrap();
    let (millis, micros) = ("timestamp-millis", "timestamp-micros");
    let long = rng.choice([
        (json!("long"), Avro::Long(7)),
        (json!({"type": "long", "logicalType": millis}), Avro::TimestampMillis(time)),
        (json!({"type": "long", "logicalType": micros}), Avro::TimestampMicros(time)),
    ]);
    let date = json!({"type": "int", "logicalType": "date"});
    let int = rng.choice([(json!("int"), Avro::Int(7)), (date, Avro::Date(86_400_000))]);
    let mut all = vec![
        long.unwrap(),
        int.unwrap(),
        (json!("float"), Avro::Float(0.5)),
        (json!("double"), Avro::Double(rng.choice([0.5, 0.1, f64::INFINITY]).unwrap())),
        (json!("string"), Avro::String("AAAA".into())),
        (json!("bytes"), Avro::Bytes(vec![0; 3])),
    ];
    for _ in 0..2 {
        all.push((json!({"type": "fixed", "name": name(), "size": 3}), Avro::Fixed(3, vec![0; 3])));
        all.push((
            json!({"type": "enum", "name": name(), "symbols": ["AAAA"]}),
            Avro::Enum(0, "AAAA".into()),
        ));
    }
    if depth > 0 {
        let record_names = [name(), name()];
        for name in record_names {
            let (inner, value) = union(rng, names, depth - 1);
            let record =
                json!({"type": "record", "name": name, "fields": [{"name": "id", "type": inner}]});
            all.push((record, Avro::Record(vec![("id".into(), value)])));
        }
        let (inner, value) = union(rng, names, depth - 1);
        all.push((
            json!({"type": "map", "values": inner}),
            Avro::Map([("id".into(), value)].into()),
        ));
        let (inner, value) = union(rng, names, depth - 1);
        all.push((json!({"type": "array", "items": inner}), Avro::Array(vec![value; 2])));
    }
    all
}

/// Null comes first, as in a new field, so that a branch has the same position in both.
fn union(rng: &mut Rng, names: &mut usize, depth: usize) -> (Value, Avro) {
    let mut all = look_alikes(rng, names, depth);
    rng.shuffle(&mut all);
    all.truncate(rng.usize(1..8));
    all.insert(0, (json!("null"), Avro::Null));
    let position = rng.usize(1..all.len());
    let value = Avro::Union(position as u32, all[position].1.clone().into());
    (all.into_iter().map(|(branch, _)| branch).collect(), value)
}

fn read_avro(document: &SchemaDocument, mut bytes: &[u8]) -> Avro {
    let schema = Schema::parse_str(&document.text).unwrap();
    GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut bytes).unwrap()
}

fn record(fields: &[(&str, &Avro)]) -> Avro {
    Avro::Record(fields.iter().map(|(name, value)| ((*name).into(), (*value).clone())).collect())
}

fn some(value: Avro) -> Avro {
    Avro::Union(1, value.into())
}

struct AvroCase {
    schema: SchemaDocument,
    bytes: Vec<u8>,
    a: Avro,
    b: Avro,
}

impl AvroCase {
    /// `{a, row: {b}}`, where `a` and `b` are random unions.
    fn new(seed: u64) -> Self {
        let (rng, names) = (&mut Rng::with_seed(seed), &mut 0);
        let ((a_type, a), (b_type, b)) = (union(rng, names, 2), union(rng, names, 2));
        let row =
            json!({"type": "record", "name": "Row", "fields": [{"name": "b", "type": b_type}]});
        let fields = json!([{"name": "a", "type": a_type}, {"name": "row", "type": row}]);
        let written = json!({"type": "record", "name": "R", "fields": fields});
        let schema = Schema::parse(written.clone()).unwrap();
        let value = record(&[("a", &a), ("row", &record(&[("b", &b)]))]);
        let writer = GenericDatumWriter::builder(&schema).build().unwrap();
        let bytes = writer.write_value_to_vec(value).unwrap();
        Self { schema: document(Format::Avro, written), bytes, a, b }
    }
}

#[test]
fn every_avro_value_keeps_its_branch_wherever_it_goes() {
    for seed in 0..SEEDS {
        let AvroCase { schema, bytes, a, b } = AvroCase::new(seed);
        let (row, one) = (record(&[("b", &b)]), some(Avro::Long(1)));
        let with_copy = |copy: Avro| record(&[("a", &a), ("row", &row), ("to", &copy)]);
        let jobs = [
            (json!({"set": "/a => /to"}), with_copy(a.clone())),
            (json!({"set": "/row => /to"}), with_copy(some(row.clone()))),
            (json!({"set": "/row/* => /to"}), with_copy(some(Avro::Array(vec![b.clone()])))),
            (json!({"set": "coalesce(/none, /a) => /to"}), with_copy(a.clone())),
            (
                json!({"set": "arrayOf(/a, /a) => /to"}),
                with_copy(some(Avro::Array(vec![a.clone(); 2]))),
            ),
            (
                json!({"set": "recordOf('n', 1, 'a', /a) => /to"}),
                with_copy(some(record(&[("n", &one), ("a", &a)]))),
            ),
            (json!({"set": "/a => /a"}), record(&[("a", &a), ("row", &row)])),
            (json!({"remove": "/a"}), record(&[("row", &row)])),
            (json!({"set": "/a => /to", "remove": "/a"}), record(&[("row", &row), ("to", &a)])),
            (json!({"set": ["/a => /via", "/via => /to"], "remove": "/via"}), with_copy(a.clone())),
            (
                json!({"set": ["/a => /row/a", "/row => /to"], "remove": ["/a", "/row"]}),
                record(&[("to", &some(record(&[("b", &b), ("a", &a)])))]),
            ),
        ];
        let (output, expected) = &jobs[seed as usize % jobs.len()];
        let job = Job::new(&schema, output.clone());
        let written = job.run(&bytes).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(read_avro(&job.derived, &written), *expected, "seed {seed}: {output}");
    }
}

#[test]
fn a_schema_of_the_user_s_gets_the_branches_that_were_read() {
    for seed in 0..SEEDS / 3 {
        let AvroCase { schema, bytes, .. } = AvroCase::new(seed);
        // Across schemas, only a record has a name to be known by.
        let text = &schema.text;
        if text.matches(r#""enum""#).count() > 1 || text.matches(r#""fixed""#).count() > 1 {
            continue;
        }
        let mut job = Job::new(&schema, json!({"set": "/a => /a"}));
        job.encoder = decoder(&schema).as_output().into_encoder(FRAME, &Changes::default());
        assert_eq!(job.run(&bytes).unwrap(), bytes, "seed {seed}");
    }
}

#[test]
fn a_field_that_is_removed_from_a_moved_record_does_not_take_its_default() {
    let card = json!({"name": "card", "type": "string", "default": "none"});
    let row = json!({"type": "record", "name": "Row", "fields": [card]});
    let written = json!({"type": "record", "name": "R", "fields": [{"name": "a", "type": row}]});
    let job =
        Job::new(&document(Format::Avro, written), json!({"set": "/a => /b", "remove": "/b/card"}));
    assert_eq!(job.output_view(b"\x02x"), r#"{"a":{"card":"x"},"b":{"card":null}}"#);
}

/// Gives every message within it an unknown field.
fn add_unknown_fields(value: &mut Proto) {
    match value {
        Proto::Message(message) => {
            message.fields_mut().for_each(|(_, value)| add_unknown_fields(value));
            message.merge(&protobuf_random::UNKNOWN[..]).unwrap();
        }
        Proto::List(elements) => elements.iter_mut().for_each(add_unknown_fields),
        Proto::Map(entries) => entries.values_mut().for_each(add_unknown_fields),
        _ => {}
    }
}

/// Values are compared under the input's schema, since messages of two pools are never equal.
fn under_input(value: &Proto, input: &DynamicMessage) -> Proto {
    match value {
        Proto::Message(message) => {
            let pool = input.descriptor().parent_pool().clone();
            let descriptor = pool.get_message_by_name(message.descriptor().full_name()).unwrap();
            let reread = |message: &DynamicMessage| {
                DynamicMessage::decode(descriptor.clone(), &*message.encode_to_vec()).unwrap()
            };
            // The second time drops the zeros that only a field with presence spells out.
            Proto::Message(reread(&reread(message)))
        }
        Proto::List(elements) => {
            Proto::List(elements.iter().map(|element| under_input(element, input)).collect())
        }
        Proto::Map(entries) => Proto::Map(
            entries.iter().map(|(key, value)| (key.clone(), under_input(value, input))).collect(),
        ),
        other => other.clone(),
    }
}

#[test]
fn every_protobuf_value_keeps_its_unknown_fields_wherever_it_goes() {
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let schema = document(Format::Protobuf, protobuf_random::schema(rng));
        let descriptor = protobuf_random::descriptor(&schema);
        let mut value = Proto::Message(protobuf_random::message(rng, &descriptor, 3));
        add_unknown_fields(&mut value);
        let input = value.as_message().unwrap();
        let moved = rng.choice(["next", "f0", "f1", "a"]).unwrap();
        let removed = rng.choice([moved, "f2", "none"]).unwrap();
        let job = Job::new(
            &schema,
            json!({"set": format!("/{moved} => /to"), "remove": format!("/{removed}")}),
        );
        let bytes = job.run(&input.encode_to_vec()).unwrap();
        let output =
            DynamicMessage::decode(protobuf_random::descriptor(&job.derived), &*bytes).unwrap();

        assert_eq!(output.unknown_fields().count(), 1, "seed {seed}");
        assert!(!output.has_field_by_name(removed), "seed {seed}");
        let names = descriptor.fields().map(|field| field.name().to_owned());
        let kept = names.filter(|name| name != removed).map(|name| (name.clone(), name));
        for (from, to) in kept.chain([(moved.into(), "to".into())]) {
            let [before, after] = [(input, &from), (&output, &to)].map(|(message, name)| {
                under_input(&message.get_field_by_name(name).unwrap(), input)
            });
            // Not `assert_eq!`, whose report of a recursive type never ends.
            assert!(after == before, "seed {seed}: {from} was {before:#}, and {to} is {after:#}");
        }
    }
}

#[test]
fn a_protobuf_value_that_json_cannot_show_keeps_its_bytes() {
    let never = [&[0x0a, 10, 8][..], &[0xff; 8], &[0x7f]].concat();
    for (file, kind, field) in [
        ("google/protobuf/timestamp", "google.protobuf.Timestamp", &never[..]),
        // A birthday without a year, a decimal with its precision, and a NaN with a payload.
        ("google/type/date", "google.type.Date", &[0x0a, 4, 0x10, 2, 0x18, 30]),
        ("confluent/type/decimal", "confluent.type.Decimal", &[0x0a, 5, 0x0a, 1, 7, 0x10, 9]),
        ("google/type/date", "float", &[0x0d, 1, 0, 0xc0, 0x7f]),
    ] {
        let text =
            format!(r#"syntax = "proto3"; import "{file}.proto"; message M {{ {kind} a = 1; }}"#);
        let output = json!({"set": {"from": "/a", "to": "/b", "number": 2}, "remove": "/a"});
        let written = Job::new(&document(Format::Protobuf, text), output).run(field).unwrap();
        assert_eq!(written, [&[field[0] + 8], &field[1..]].concat(), "{kind}");
    }
}

#[test]
fn connect_s_base64_decimal_is_written_so_and_moved_as_it_is() {
    let decimal = json!({
        "type": "string", "title": "org.apache.kafka.connect.data.Decimal",
        "connect.type": "bytes", "connect.parameters": {"scale": "2"},
    });
    let written = json!({"properties": {"a": decimal}, "additionalProperties": false});
    let job = Job::new(
        &document(Format::JsonSchema, written),
        json!({"set": ["/a => /b", "19.9 => /a"]}),
    );
    assert_eq!(job.output_view(br#"{"a":"1990"}"#), r#"{"a":"B8Y=","b":"1990"}"#);
}
