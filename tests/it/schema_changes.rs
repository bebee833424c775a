//! Random changes of the input's schema and of the job, under BACKWARD. None that the input's
//! subject takes may stop a worker or lose a value. `INLAY_TEST_SEED` picks other changes.

use fastrand::Rng;
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Map, Value, json};

use crate::framed::{Framed, subject};
use crate::support::registry::{framed, record_of, write_avro};

const DEPLOYMENTS: usize = 3;
const CHANGES_TRIED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Avro,
    Protobuf,
    JsonSchema { is_closed: bool },
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Int,
    Long,
    Double,
    Text,
    Enum { symbols: usize },
    Object,
}

#[derive(Clone)]
struct Column {
    number: usize,
    kind: Kind,
    is_optional: bool,
}

/// One version of the input's schema. Each has the key `k` besides.
#[derive(Clone, Default)]
struct Table {
    columns: Vec<Column>,
    dropped: Vec<usize>,
}

impl Column {
    fn name(&self) -> String {
        format!("c{}", self.number)
    }

    fn value(&self) -> Value {
        match self.kind {
            Kind::Int | Kind::Long => json!(self.number),
            Kind::Double => json!(0.5),
            Kind::Text => json!("text"),
            Kind::Enum { .. } => json!(self.symbols().last()),
            Kind::Object => json!({"x": 1}),
        }
    }

    fn symbols(&self) -> Vec<String> {
        let Kind::Enum { symbols } = self.kind else { return Vec::new() };
        (0..symbols).map(|symbol| format!("S{}_{symbol}", self.number)).collect()
    }

    fn avro(&self) -> Value {
        let name = self.name().to_uppercase();
        let ty = match self.kind {
            Kind::Int => json!("int"),
            Kind::Long => json!("long"),
            Kind::Double => json!("double"),
            Kind::Text => json!("string"),
            Kind::Enum { .. } => json!({"type": "enum", "name": name, "symbols": self.symbols()}),
            Kind::Object => record_of(&name, &[("x", json!("int"))]),
        };
        if self.is_optional {
            json!({"name": self.name(), "type": ["null", ty], "default": null})
        } else {
            json!({"name": self.name(), "type": ty})
        }
    }

    fn protobuf(&self) -> String {
        let name = self.name().to_uppercase();
        let symbols =
            self.symbols().into_iter().zip(0..).map(|(symbol, n)| format!("{symbol} = {n};"));
        let (definition, ty) = match self.kind {
            Kind::Int => (String::new(), "int32"),
            Kind::Long => (String::new(), "int64"),
            Kind::Double => (String::new(), "double"),
            Kind::Text => (String::new(), "string"),
            Kind::Enum { .. } => {
                (format!("enum {name} {{ {} }}", symbols.collect::<String>()), &*name)
            }
            Kind::Object => (format!("message {name} {{ int32 x = 1; }}"), &*name),
        };
        let field = format!("{ty} {} = {};", self.name(), self.number);
        if self.is_optional {
            format!("{definition}\noneof one{} {{ {field} }}\n", self.number)
        } else {
            format!("{definition}\n{field}\n")
        }
    }

    fn json_schema(&self) -> Value {
        match self.kind {
            Kind::Int => json!({"type": "integer", "maximum": 1000}),
            Kind::Long => json!({"type": "integer"}),
            Kind::Double => json!({"type": "number"}),
            Kind::Text => json!({"type": "string"}),
            Kind::Enum { .. } => json!({"type": "string", "enum": self.symbols()}),
            Kind::Object => json!({"type": "object", "properties": {"x": {"type": "integer"}}}),
        }
    }
}

impl Table {
    fn add(&mut self, rng: &mut Rng, is_optional: bool) {
        let kinds = [Kind::Int, Kind::Long, Kind::Text, Kind::Enum { symbols: 2 }, Kind::Object];
        let number = 2 + self.columns.len() + self.dropped.len();
        self.columns.push(Column { number, kind: rng.choice(kinds).unwrap(), is_optional });
    }

    fn changed(&self, rng: &mut Rng) -> Self {
        let mut table = self.clone();
        let position = rng.usize(..table.columns.len());
        match (rng.u8(..6), table.columns[position].kind) {
            (0 | 1, _) if table.columns.len() > 1 => {
                table.dropped.push(table.columns.remove(position).number)
            }
            (2, _) => table.columns[position].is_optional = true,
            (3 | 4, Kind::Int) => table.columns[position].kind = Kind::Long,
            (3 | 4, Kind::Long) => table.columns[position].kind = Kind::Double,
            (3 | 4, Kind::Enum { symbols }) => {
                table.columns[position].kind = Kind::Enum { symbols: symbols + 1 };
            }
            _ => table.add(rng, true),
        }
        table
    }

    fn schema(&self, format: Format) -> String {
        match format {
            Format::Avro => {
                let key = json!({"name": "k", "type": "string"});
                let fields: Value =
                    [key].into_iter().chain(self.columns.iter().map(Column::avro)).collect();
                json!({"type": "record", "name": "Event", "fields": fields}).to_string()
            }
            Format::Protobuf => {
                let fields: String = self.columns.iter().map(Column::protobuf).collect();
                let reserved: String =
                    self.dropped.iter().map(|n| format!("reserved {n};\n")).collect();
                format!(
                    "syntax = \"proto3\";\nmessage Event {{\nstring k = 1;\n{fields}{reserved}}}"
                )
            }
            Format::JsonSchema { is_closed } => {
                let mut properties = json!({"k": {"type": "string"}});
                let mut required = vec!["k".to_owned()];
                for column in &self.columns {
                    properties[column.name()] = column.json_schema();
                    required.extend((!column.is_optional).then(|| column.name()));
                }
                json!({"type": "object", "properties": properties, "required": required, "additionalProperties": !is_closed}).to_string()
            }
        }
    }

    fn record(&self) -> Map<String, Value> {
        let columns = self.columns.iter().map(|column| (column.name(), column.value()));
        columns.chain([("k".to_owned(), json!("key-7"))]).collect()
    }

    fn payload(&self, format: Format) -> Vec<u8> {
        let (schema, record) = (self.schema(format), Value::Object(self.record()));
        match format {
            Format::Avro => write_avro(&apache_avro::Schema::parse_str(&schema).unwrap(), &record),
            Format::Protobuf => {
                let field = |column: &Column| {
                    let value = column.value().to_string();
                    let value =
                        if column.kind == Kind::Text { value } else { value.replace('"', "") };
                    format!(" {}: {value}", column.name())
                };
                let text =
                    "k: 'key-7'".to_owned() + &self.columns.iter().map(field).collect::<String>();
                let message = DynamicMessage::parse_text_format(event_in(&schema), &text).unwrap();
                [vec![0], message.encode_to_vec()].concat()
            }
            Format::JsonSchema { .. } => record.to_string().into(),
        }
    }
}

fn event_in(schema: &str) -> MessageDescriptor {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("event.proto"), schema).unwrap();
    let mut compiler = protox::Compiler::new([directory.path()]).unwrap();
    compiler.open_file("event.proto").unwrap();
    compiler.descriptor_pool().get_message_by_name("Event").unwrap()
}

fn read_protobuf(schema: &str, framed: &[u8]) -> Value {
    assert_eq!(framed[5], 0, "it is the file's first message");
    message_as_json(&DynamicMessage::decode(event_in(schema), &framed[6..]).unwrap())
}

fn message_as_json(message: &DynamicMessage) -> Value {
    use prost_reflect::{Kind, Value as Field};
    let member = |(field, value): (prost_reflect::FieldDescriptor, &Field)| {
        let value = match (value, field.kind()) {
            (Field::Message(inner), _) => message_as_json(inner),
            (Field::EnumNumber(number), Kind::Enum(symbols)) => {
                json!(symbols.get_value(*number).unwrap().name())
            }
            (other, _) => serde_json::from_str(&other.to_string()).unwrap(),
        };
        (field.name().to_owned(), value)
    };
    message.fields().map(member).collect()
}

/// A whole number may come out as a double.
#[track_caller]
fn assert_same(found: &Value, expected: &Value, context: &str) {
    let is_same_number = expected.is_number() && found.as_f64() == expected.as_f64();
    assert!(found == expected || is_same_number, "{found} is not {expected}: {context}");
}

fn survives_changes(format: Format) {
    let seed = std::env::var("INLAY_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (job, mut rng) = (Framed::new(), Rng::with_seed(seed));
    let kind = match format {
        Format::Avro => "AVRO",
        Format::Protobuf => "PROTOBUF",
        Format::JsonSchema { .. } => "JSON",
    };
    let input = subject(&job.pipeline.input);
    let register = |table: &Table| job.registry.try_register(&input, kind, &table.schema(format));
    let mut first = Table::default();
    (0..5).for_each(|_| first.add(&mut rng, false));
    let mut versions = vec![(register(&first).unwrap(), first)];
    for _ in 0..DEPLOYMENTS {
        for _ in 0..CHANGES_TRIED {
            let table = versions.last().unwrap().1.changed(&mut rng);
            versions.extend(register(&table).map(|id| (id, table)));
        }
        let mut targets = vec!["/v", "/w", "/thing/v", "/other/deep/v"];
        rng.shuffle(&mut targets);
        targets.truncate(rng.usize(1..4));
        let copies = Vec::from_iter(targets.iter().map(|target| format!("$.v => {target}")));
        let removed = format!("c{}", rng.usize(2..12));
        let mut sent = versions.clone();
        rng.shuffle(&mut sent);
        job.send(sent.iter().map(|(id, table)| framed(*id, &table.payload(format))));
        let before = job.pipeline.output_count();
        let inlay =
            job.inlay().set("lookups/0/copy", copies).set("output/remove", format!("/{removed}"));
        inlay.run_to_end().exits(0);

        let outputs = job.pipeline.outputs().split_off(before);
        assert_eq!(outputs.len(), sent.len(), "{:?}", job.rejections());
        for (output, (_, table)) in outputs.into_iter().zip(sent) {
            let bytes = output.value.unwrap();
            let schema = job.registry.schema_of(&bytes);
            let output = match format {
                Format::Avro => job.registry.read(&bytes),
                Format::Protobuf => read_protobuf(&schema, &bytes),
                Format::JsonSchema { .. } => serde_json::from_slice(&bytes[5..]).unwrap(),
            };
            let context = format!("seed {seed}, {output} under {schema}");
            for target in &targets {
                assert_same(output.pointer(target).unwrap_or(&Value::Null), &json!(7), &context);
            }
            // A field whose number was reserved since may be known only to the record's own schema.
            let own =
                (format == Format::Protobuf).then(|| read_protobuf(&table.schema(format), &bytes));
            for (name, value) in table.record() {
                let expected = if name == removed { Value::Null } else { value };
                assert_same(&own.as_ref().unwrap_or(&output)[&name], &expected, &context);
            }
        }
    }
}

#[test]
fn avro() {
    survives_changes(Format::Avro);
}

#[test]
fn protobuf() {
    survives_changes(Format::Protobuf);
}

#[test]
fn an_open_json_schema() {
    survives_changes(Format::JsonSchema { is_closed: false });
}

#[test]
fn a_closed_json_schema() {
    survives_changes(Format::JsonSchema { is_closed: true });
}
