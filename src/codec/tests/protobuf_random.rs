//! Random schemas, messages and jobs, judged by `prost-reflect`.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use prost_reflect::prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, Kind, MapKey, MessageDescriptor, ReflectMessage, Value as Proto,
};
use serde_json::{Value, json};

use super::*;

const SEEDS: u64 = 150;
const MESSAGES: usize = 3;
const SCALARS: [&str; 16] = [
    "double", "float", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32",
    "fixed64", "sfixed32", "sfixed64", "bool", "string", "bytes", "E",
];
/// Field 1000, which no schema has, holding 7.
pub const UNKNOWN: [u8; 3] = [0xc0, 0x3e, 7];

/// Each message has `next`, so that types are shared or recursive.
pub fn schema(rng: &mut Rng) -> String {
    let mut text = "syntax = \"proto3\"; package p;".to_owned();
    let kind = |rng: &mut Rng| match rng.u8(..4) {
        0 => format!("M{}", rng.usize(..MESSAGES)),
        _ => rng.choice(SCALARS).unwrap().to_owned(),
    };
    for message in 0..MESSAGES {
        text += &format!("message M{message} {{ M{} next = 9;", rng.usize(..MESSAGES));
        for n in 0..4 {
            let field = format!("f{n} = {}", 4 - n);
            text += &match rng.u8(..7) {
                0 => format!("optional {} {field};", kind(rng)),
                1 => format!("repeated {} {field};", kind(rng)),
                2 => format!("repeated sint64 {field} [packed = false];"),
                3 => format!(
                    "map<{}, {}> {field};",
                    rng.choice(["string", "int32", "bool"]).unwrap(),
                    kind(rng)
                ),
                _ => format!("{} {field};", kind(rng)),
            };
        }
        text += &format!("oneof choice {{ {} a = 6; {} b = 7; }} }}", kind(rng), kind(rng));
    }
    text + "enum E { ZERO = 0; ONE = 1; BELOW = -1; }"
}

pub fn descriptor(document: &SchemaDocument) -> MessageDescriptor {
    let file = protox::file::File::from_source("test.proto", &document.text).unwrap();
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(file.file_descriptor_proto().clone()).unwrap();
    pool.get_message_by_name("p.M0").unwrap()
}

pub fn message(rng: &mut Rng, descriptor: &MessageDescriptor, depth: usize) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields().filter(|_| depth > 0) {
        let count = rng.usize(..3);
        let value = match field.kind() {
            _ if rng.u8(..3) == 0 => continue,
            Kind::Message(entry) if field.is_map() => {
                let (key, kind) =
                    (entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind());
                let entries = (0..count).map(|_| {
                    (value(rng, &key, 0).into_map_key().unwrap(), value(rng, &kind, depth - 1))
                });
                Proto::Map(entries.collect())
            }
            kind if field.is_list() => {
                Proto::List((0..count).map(|_| value(rng, &kind, depth - 1)).collect())
            }
            kind => value(rng, &kind, depth - 1),
        };
        message.set_field(&field, value);
    }
    message
}

fn value(rng: &mut Rng, kind: &Kind, depth: usize) -> Proto {
    let number = rng.i64(..) >> rng.u8(..64);
    match kind {
        Kind::Message(descriptor) => Proto::Message(message(rng, descriptor, depth)),
        Kind::Enum(_) => Proto::EnumNumber(rng.i32(-1..3)),
        Kind::Double => Proto::F64(f64::from(number as i32) / 64.0),
        Kind::Float => Proto::F32(f32::from(number as i8) / 8.0),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Proto::I32(number as i32),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Proto::I64(number),
        Kind::Uint32 | Kind::Fixed32 => Proto::U32(number as u32),
        Kind::Uint64 | Kind::Fixed64 => Proto::U64(number as u64),
        Kind::Bool => Proto::Bool(rng.bool()),
        Kind::String => Proto::String(random_text(rng)),
        Kind::Bytes => Proto::Bytes(random_text(rng).into_bytes().into()),
    }
}

fn as_json(value: &Proto, kind: &Kind) -> Value {
    match (value, kind) {
        (Proto::Message(message), _) => {
            let descriptor = message.descriptor();
            let shown = descriptor
                .fields()
                .filter(|field| !field.supports_presence() || message.has_field(field));
            shown
                .map(|field| {
                    (field.name().to_owned(), as_json(&message.get_field(&field), &field.kind()))
                })
                .collect()
        }
        (Proto::List(elements), _) => {
            elements.iter().map(|element| as_json(element, kind)).collect()
        }
        (Proto::Map(entries), Kind::Message(entry)) => {
            let name = |key: &MapKey| {
                key.as_str().map_or_else(|| Proto::from(key.clone()).to_string(), String::from)
            };
            entries
                .iter()
                .map(|(key, value)| {
                    (name(key), as_json(value, &entry.map_entry_value_field().kind()))
                })
                .collect()
        }
        (Proto::EnumNumber(number), Kind::Enum(symbols)) => {
            symbols.get_value(*number).map_or(json!(number), |symbol| json!(symbol.name()))
        }
        (Proto::F32(number), _) => json!(number),
        (Proto::F64(number), _) => json!(number),
        (Proto::String(text), _) => json!(text),
        (Proto::Bytes(bytes), _) => json!(BASE64_STANDARD.encode(bytes)),
        (other, _) => serde_json::from_str(&other.to_string()).unwrap(),
    }
}

/// Also gives the number of its unknown fields.
fn read(document: &SchemaDocument, bytes: &[u8]) -> (Value, usize) {
    let message = DynamicMessage::decode(descriptor(document), bytes).unwrap();
    let unknown = message.unknown_fields().count();
    (as_json(&Proto::Message(message), &Kind::Bool), unknown)
}

/// Two messages end to end are one, in which fields repeat and merge.
fn case(seed: u64) -> (SchemaDocument, Vec<u8>, Rng) {
    let mut rng = Rng::with_seed(seed);
    let input = document(Format::Protobuf, schema(&mut rng));
    let descriptor = descriptor(&input);
    let [first, second] =
        [3, rng.usize(..3)].map(|depth| message(&mut rng, &descriptor, depth).encode_to_vec());
    (input, [&first, &UNKNOWN[..], &second].concat(), rng)
}

fn is_void(value: &Value) -> bool {
    *value == json!([]) || *value == json!({})
}

#[test]
fn a_view_is_the_message_and_is_written_back_as_it() {
    for seed in 0..SEEDS {
        let (input, bytes, _) = case(seed);
        let (text, (expected, _)) = (view(&input, &bytes).unwrap(), read(&input, &bytes));
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected, "seed {seed}");
        assert_eq!(read(&input, &encode(&input, &text).unwrap()).0, expected, "seed {seed}");
    }
}

#[test]
fn keeping_the_bytes_gives_what_the_job_makes_of_plain_json() {
    for seed in 0..SEEDS {
        let (input, bytes, mut rng) = case(seed);
        let removals = ["/next/f1", "/f2[not(isEmpty(/f0))]", "//f3", "/a", "/next/next"];
        let output = json!({
            "set": [{"from": "'x'", "to": "/next/added/deep", "when": "not(isEmpty(/next))"}, "/f1 => /copy"],
            "remove": Vec::from_iter(removals.into_iter().filter(|_| rng.bool())),
        });
        let job = Job::new(&input, output);
        let expected = job.run_on_json(&read(&input, &bytes).0).unwrap();
        let (found, unknown) = read(&job.derived, &job.run(&bytes).unwrap());
        assert_eq!(
            (without(&found, is_void), unknown),
            (without(&expected, is_void), 1),
            "seed {seed}"
        );
    }
}

#[test]
fn damage_is_found_whether_or_not_the_job_reads_the_field() {
    for seed in 0..SEEDS {
        let (input, bytes, mut rng) = case(seed);
        let (job, decoder) = (Job::new(&input, json!({"set": "1 => /added"})), decoder(&input));
        for bytes in (0..10).map(|_| damaged(&mut rng, &bytes)) {
            assert_eq!(
                job.run(&bytes).err(),
                decoder.decode(&bytes, None, BOUNDS).err(),
                "seed {seed}"
            );
        }
    }
}
