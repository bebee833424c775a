//! Schemas in a real registry, and Avro records framed for it by `apache-avro`.

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value as Avro;
use apache_avro::writer::datum::GenericDatumWriter;
use reqwest::Method;
use serde_json::{Value, json};

use super::{http, wait_for};

/// Apicurio's path for Confluent's API.
pub const API: &str = "/apis/ccompat/v6";

pub struct Registry {
    pub url: String,
}

/// A registered Avro schema.
pub struct Registered {
    pub id: u32,
    pub schema: Schema,
}

impl Registry {
    pub fn from_env() -> Self {
        Self {
            url: std::env::var("INLAY_TEST_REGISTRY_URL")
                .unwrap_or(format!("http://127.0.0.1:8081{API}")),
        }
    }

    /// Gives its id. `kind` is `AVRO`, `PROTOBUF` or `JSON`.
    pub fn register(&self, subject: &str, kind: &str, text: &str) -> u32 {
        self.register_as(subject, json!({"schema": text, "schemaType": kind}))
    }

    /// `None` if the subject refuses it.
    pub fn try_register(&self, subject: &str, kind: &str, text: &str) -> Option<u32> {
        self.try_register_as(subject, json!({"schema": text, "schemaType": kind}))
    }

    pub fn try_register_as(&self, subject: &str, body: Value) -> Option<u32> {
        let reply = self.post_version(subject, &body);
        reply["id"].as_u64().map(|id| id as u32)
    }

    pub fn register_as(&self, subject: &str, body: Value) -> u32 {
        let reply = self.post_version(subject, &body);
        reply["id"].as_u64().unwrap_or_else(|| panic!("not registered: {reply}")) as u32
    }

    /// Beside other registrations, Apicurio can say that a version exists which it has not stored.
    fn post_version(&self, subject: &str, body: &Value) -> Value {
        super::wait_for("the registry to take its turn", || {
            let path = format!("subjects/{subject}/versions");
            let reply = self.send(Method::POST, &path, body.clone());
            let message = reply["message"].as_str().unwrap_or_default();
            (!message.ends_with("already exists.")).then_some(reply)
        })
    }

    pub fn register_avro(&self, subject: &str, schema: &Value) -> Registered {
        Registered {
            id: self.register(subject, "AVRO", &schema.to_string()),
            schema: Schema::parse(schema.clone()).unwrap(),
        }
    }

    pub fn set_compatibility(&self, subject: &str, level: &str) {
        let reply =
            self.send(Method::PUT, &format!("config/{subject}"), json!({"compatibility": level}));
        assert_eq!(reply["compatibility"], level);
    }

    /// The text of each version, oldest first.
    pub fn versions(&self, subject: &str) -> Vec<String> {
        let numbers = self.send(Method::GET, &format!("subjects/{subject}/versions"), Value::Null);
        let text = |number: &Value| self.text(&format!("subjects/{subject}/versions/{number}"));
        numbers.as_array().into_iter().flatten().map(text).collect()
    }

    pub fn schema_of(&self, framed: &[u8]) -> String {
        self.text(&format!("schemas/ids/{}", id_of(framed)))
    }

    /// A schema's text, and the name and the text of each that it refers to directly.
    pub fn with_references(&self, id: u32) -> (String, Vec<(String, String)>) {
        let reply = self.send(Method::GET, &format!("schemas/ids/{id}"), Value::Null);
        let mut references = Vec::new();
        for reference in reply["references"].as_array().into_iter().flatten() {
            let [name, subject] = ["name", "subject"].map(|key| reference[key].as_str().unwrap());
            let text = self.text(&format!("subjects/{subject}/versions/{}", reference["version"]));
            references.push((name.to_owned(), text));
        }
        (reply["schema"].as_str().unwrap().to_owned(), references)
    }

    /// Reads an Avro record by the schema that it names.
    pub fn read(&self, framed: &[u8]) -> Value {
        read_avro(&Schema::parse_str(&self.schema_of(framed)).unwrap(), &framed[5..])
    }

    fn text(&self, path: &str) -> String {
        self.send(Method::GET, path, Value::Null)["schema"].as_str().unwrap().to_owned()
    }

    fn send(&self, method: Method, path: &str, body: Value) -> Value {
        // Apicurio fails one of two writes that race.
        wait_for("the registry to answer", || {
            let mut request =
                http::client().request(method.clone(), format!("{}/{path}", self.url));
            if !body.is_null() {
                request = request.json(&body);
            }
            let response = request.send().expect("no schema registry: run `make up`");
            (!response.status().is_server_error()).then(|| response.json().unwrap())
        })
    }
}

impl Registered {
    pub fn frame(&self, record: &Value) -> Vec<u8> {
        framed(self.id, &write_avro(&self.schema, record))
    }
}

pub fn framed(id: u32, payload: &[u8]) -> Vec<u8> {
    [&[0], &id.to_be_bytes()[..], payload].concat()
}

pub fn id_of(framed: &[u8]) -> u32 {
    u32::from_be_bytes(framed[1..5].try_into().unwrap())
}

pub fn write_avro(schema: &Schema, record: &Value) -> Vec<u8> {
    let value = Avro::try_from(record.clone()).unwrap().resolve(schema).unwrap();
    GenericDatumWriter::builder(schema).build().unwrap().write_value_to_vec(value).unwrap()
}

pub fn read_avro(schema: &Schema, mut bytes: &[u8]) -> Value {
    let value =
        GenericDatumReader::builder(schema).build().unwrap().read_value(&mut bytes).unwrap();
    assert!(bytes.is_empty(), "bytes are left over");
    value.try_into().unwrap()
}

/// A record's schema.
pub fn record_of(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Value =
        fields.iter().map(|(name, field)| json!({"name": name, "type": field})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}
