//! Random schemas, values and jobs, judged by `apache-avro`.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

const SEEDS: u64 = 400;

struct Generator {
    rng: Rng,
    names: usize,
    /// The finished records, which later fields may share.
    records: Vec<Value>,
    /// Paths that lead to records.
    paths: Vec<String>,
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("N{}", self.names)
    }

    fn record(&mut self, path: &str, depth: usize) -> Value {
        self.paths.push(path.to_owned());
        let fields = (0..self.rng.usize(2..5)).map(|n| json!({"name": format!("f{n}"), "type": self.schema(&format!("{path}/f{n}"), depth, true)}));
        let fields: Value = fields.collect();
        let record = json!({"type": "record", "name": self.name(), "fields": fields});
        self.records.push(record.clone());
        record
    }

    fn schema(&mut self, path: &str, depth: usize, may_be_union: bool) -> Value {
        match self.rng.u8(..if depth == 0 { 4 } else { 10 }) {
            0 => json!({"type": "enum", "name": self.name(), "symbols": ["A", "B", "C"]}),
            1 => json!({"type": "fixed", "name": self.name(), "size": 3}),
            4 => {
                json!({"type": "array", "items": self.schema(&format!("{path}[*]"), depth - 1, true)})
            }
            5 => {
                json!({"type": "map", "values": self.schema(&format!("{path}/*"), depth - 1, true)})
            }
            6 => self.record(path, depth - 1),
            7 if !self.records.is_empty() => {
                self.rng.choice(&self.records).unwrap()["name"].clone()
            }
            8 | 9 if may_be_union => {
                let mut branches =
                    vec![json!("null"), self.schema(path, depth - 1, false), json!("boolean")];
                branches.truncate(self.rng.usize(2..4));
                branches.dedup();
                // A named type has to be defined before its use, so only the null moves.
                branches.swap(0, self.rng.usize(..2));
                branches.into()
            }
            _ => json!(self.rng.choice(["int", "long", "float", "double", "string", "bytes"])),
        }
    }

    fn value(&mut self, schema: &Value) -> Avro {
        let (rng, count) = (&mut self.rng.fork(), self.rng.usize(..4));
        if let Value::Array(branches) = schema {
            let position = rng.usize(..branches.len());
            return Avro::Union(position as u32, self.value(&branches[position]).into());
        }
        match schema.as_str().or(schema["type"].as_str()).unwrap() {
            "null" => Avro::Null,
            "boolean" => Avro::Boolean(rng.bool()),
            "int" => Avro::Int(rng.i32(..) >> rng.u8(..32)),
            "long" => Avro::Long(rng.i64(..) >> rng.u8(..64)),
            "float" => Avro::Float(f32::from(rng.i8(..)) / 8.0),
            "double" => Avro::Double(f64::from(rng.i32(..)) / 64.0),
            "string" => Avro::String(random_text(rng)),
            "bytes" => Avro::Bytes((0..count).map(|_| rng.u8(..)).collect()),
            "fixed" => Avro::Fixed(3, (0..3).map(|_| rng.u8(..)).collect()),
            "enum" => Avro::Enum(count as u32 % 3, ["A", "B", "C"][count % 3].into()),
            "array" => Avro::Array((0..count).map(|_| self.value(&schema["items"])).collect()),
            "map" => Avro::Map(
                (0..count).map(|n| (format!("k\"{n}"), self.value(&schema["values"]))).collect(),
            ),
            "record" => {
                let fields = schema["fields"].as_array().unwrap().iter();
                Avro::Record(
                    fields
                        .map(|field| {
                            (field["name"].as_str().unwrap().into(), self.value(&field["type"]))
                        })
                        .collect(),
                )
            }
            name => self
                .value(&self.records.iter().find(|record| record["name"] == name).unwrap().clone()),
        }
    }

    fn job(&mut self) -> Value {
        let is_single = |path: &&String| !path.contains('*');
        let singles: Vec<_> = self.paths.iter().filter(is_single).collect();
        let (target, removed) =
            (self.rng.choice(&singles).unwrap(), self.rng.choice(&self.paths).unwrap());
        let removals = [
            format!("{removed}/f1"),
            "/f0[0]".into(),
            "/f2[not(isEmpty(/f0))]".into(),
            "//f3".into(),
        ];
        json!({
            "set": [
                {"from": "'x'", "to": format!("{target}/added/deep"), "when": format!("not(isEmpty({target}/f0))")},
                "/f1 => /copy",
            ],
            "remove": Vec::from_iter(removals.into_iter().filter(|_| self.rng.bool())),
        })
    }
}

fn as_json(value: &Avro) -> Value {
    match value {
        Avro::Null => Value::Null,
        Avro::Boolean(value) => json!(value),
        Avro::Int(value) => json!(value),
        Avro::Long(value) => json!(value),
        Avro::Float(value) => json!(value),
        Avro::Double(value) => json!(value),
        Avro::String(text) | Avro::Enum(_, text) => json!(text),
        Avro::Bytes(bytes) | Avro::Fixed(_, bytes) => json!(BASE64_STANDARD.encode(bytes)),
        Avro::Union(_, inner) => as_json(inner),
        Avro::Array(elements) => elements.iter().map(as_json).collect(),
        Avro::Map(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), as_json(value))).collect()
        }
        Avro::Record(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), as_json(value))).collect()
        }
        other => panic!("no schema has {other:?}"),
    }
}

fn read(document: &SchemaDocument, mut bytes: &[u8]) -> Value {
    let schema = Schema::parse_str(&document.text).unwrap();
    let value =
        GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut bytes).unwrap();
    assert_eq!(bytes, [0; 0], "bytes are left over");
    as_json(&value)
}

/// A schema, the bytes of a value, the same as JSON, and a job.
fn case(seed: u64) -> (SchemaDocument, Vec<u8>, Value, Value) {
    let mut generator =
        Generator { rng: Rng::with_seed(seed), names: 0, records: Vec::new(), paths: Vec::new() };
    let written = generator.record("", 3);
    let (schema, value) = (Schema::parse(written.clone()).unwrap(), generator.value(&written));
    let bytes = GenericDatumWriter::builder(&schema)
        .build()
        .unwrap()
        .write_value_to_vec(value.clone())
        .unwrap();
    (document(Format::Avro, written), bytes, as_json(&value), generator.job())
}

#[test]
fn a_view_is_the_value_and_is_written_back_as_it() {
    for seed in 0..SEEDS {
        let (input, bytes, expected, _) = case(seed);
        let text = view(&input, &bytes).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected, "seed {seed}");
        assert_eq!(read(&input, &encode(&input, &text).unwrap()), expected, "seed {seed}");
    }
}

#[test]
fn keeping_the_bytes_gives_what_the_job_makes_of_plain_json() {
    for seed in 0..SEEDS {
        let (input, bytes, record, output) = case(seed);
        let job = Job::new(&input, output);
        let expected = job.run_on_json(&record).map(|json| without(&json, Value::is_null));
        let found =
            job.run(&bytes).map(|bytes| without(&read(&job.derived, &bytes), Value::is_null));
        assert_eq!(found, expected, "seed {seed}");
    }
}

#[test]
fn damage_is_found_whether_or_not_the_job_reads_the_field() {
    for seed in 0..SEEDS {
        let (input, bytes, ..) = case(seed);
        let (job, rng) =
            (Job::new(&input, json!({"set": "1 => /added"})), &mut Rng::with_seed(seed));
        for bytes in (0..10).map(|_| damaged(rng, &bytes)) {
            let expected = view(&input, &bytes).map(|_| [&bytes[..], &[2, 2]].concat());
            assert_eq!(job.run(&bytes), expected, "seed {seed}");
        }
    }
}
