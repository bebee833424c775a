//! The flights in Avro and in Protobuf. Both schemas come from the Java peers' `flight.proto`.

use std::sync::LazyLock;

use apache_avro::Schema;
use prost_reflect::prost::Message;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, Kind, MessageDescriptor, Value as Proto,
};
use serde_json::{Value, json};

use super::Case;
use crate::support::registry::{framed, write_avro};

static FLIGHT: LazyLock<MessageDescriptor> = LazyLock::new(|| {
    let files = protox::compile(["flight.proto"], ["bench/java/src/main/protobuf"]).unwrap();
    DescriptorPool::from_file_descriptor_set(files)
        .unwrap()
        .get_message_by_name("bench.Flight")
        .unwrap()
});

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Avro,
    Protobuf,
}

impl Format {
    /// As a registry's `schemaType`.
    pub fn name(self) -> &'static str {
        if self == Self::Avro { "AVRO" } else { "PROTOBUF" }
    }

    pub fn input_schema(self) -> String {
        if self == Self::Avro {
            return avro_schema("Flight", input_fields()).to_string();
        }
        let line = |field: FieldDescriptor| {
            format!("optional {:?} {} = {};", field.kind(), field.name(), field.number())
        };
        format!(
            "syntax = \"proto3\"; message Flight {{ {} }}",
            input_fields().map(line).collect::<String>()
        )
    }

    /// For Kafka Streams, which is spared the registry.
    pub fn for_java(self) -> Value {
        json!({"format": self.name(), "input": self.input_schema(), "output": enriched_schema().to_string()})
    }

    /// The same flights, framed with the input schema's id.
    pub fn cases(self, id: u32, cases: impl Iterator<Item = Case>) -> Vec<Case> {
        let [input, output] = [avro_schema("Flight", input_fields()), enriched_schema()]
            .map(|json| Schema::parse(json).unwrap());
        let encode = |schema, text: &[u8]| {
            self.encode(id, schema, &FLIGHT, &serde_json::from_slice(text).unwrap())
        };
        cases
            .map(|case| Case {
                input: encode(&input, &case.input),
                expected: encode(&output, &case.expected),
            })
            .collect()
    }

    /// Encodes what a lookup adds to a flight.
    pub fn excerpts(self, lookup: &str) -> impl Fn(&Value) -> Vec<u8> {
        let message = added_message(lookup);
        let schema = Schema::parse(avro_schema(message.name(), declared_fields(&message))).unwrap();
        move |excerpt| self.encode(0, &schema, &message, excerpt)
    }

    fn encode(
        self,
        id: u32,
        schema: &Schema,
        descriptor: &MessageDescriptor,
        value: &Value,
    ) -> Vec<u8> {
        match self {
            Self::Avro => framed(id, &write_avro(schema, value)),
            Self::Protobuf => {
                framed(id, &[vec![0], message(descriptor, value).encode_to_vec()].concat())
            }
        }
    }
}

/// The `type` that inlay needs for a copy, since the indices map only their keys.
pub fn type_of_copy(lookup: &str, member: &str) -> &'static str {
    match added_message(lookup).get_field_by_name(member).unwrap().kind() {
        Kind::Int64 => "long",
        Kind::Double => "double",
        _ => "string",
    }
}

/// Whatever the ids, and in Protobuf the order of the fields.
pub fn is_same_record(left: &[u8], right: &[u8]) -> bool {
    let decode = |bytes: &[u8]| DynamicMessage::decode(FLIGHT.clone(), &bytes[6..]).ok();
    left[5..] == right[5..] || decode(left).is_some_and(|left| Some(left) == decode(right))
}

fn added_message(lookup: &str) -> MessageDescriptor {
    FLIGHT.get_field_by_name(lookup).unwrap().kind().as_message().unwrap().clone()
}

fn declared_fields(message: &MessageDescriptor) -> impl Iterator<Item = FieldDescriptor> {
    message
        .descriptor_proto()
        .field
        .iter()
        .map(|field| message.get_field_by_name(field.name()).unwrap())
}

fn input_fields() -> impl Iterator<Item = FieldDescriptor> {
    declared_fields(&FLIGHT).filter(|field| field.kind().as_message().is_none())
}

fn enriched_schema() -> Value {
    avro_schema("Flight", declared_fields(&FLIGHT))
}

fn avro_schema(name: &str, fields: impl Iterator<Item = FieldDescriptor>) -> Value {
    let mut printed = Vec::new();
    for field in fields {
        let kind = match field.kind() {
            Kind::Message(inner) => {
                avro_schema(inner.name(), Vec::from_iter(declared_fields(&inner)).into_iter())
            }
            Kind::Sint32 => json!("int"),
            Kind::Int64 => json!("long"),
            Kind::Double => json!("double"),
            _ => json!("string"),
        };
        printed.push(json!({"name": field.name(), "type": ["null", kind], "default": null}));
    }
    json!({"type": "record", "name": name, "fields": printed})
}

fn message(descriptor: &MessageDescriptor, object: &Value) -> DynamicMessage {
    let mut built = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        let value = match (&object[field.name()], field.kind()) {
            (Value::Null, _) => continue,
            (value, Kind::Message(inner)) => Proto::Message(message(&inner, value)),
            (value, Kind::Sint32) => Proto::I32(value.as_i64().unwrap() as i32),
            (value, Kind::Int64) => Proto::I64(value.as_i64().unwrap()),
            (value, Kind::Double) => Proto::F64(value.as_f64().unwrap()),
            (value, _) => Proto::String(value.as_str().unwrap().into()),
        };
        built.set_field(&field, value);
    }
    built
}
