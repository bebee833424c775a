//! The shared job with a registry, which stands behind a proxy.

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things};
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use crate::support::registry::{Registered, Registry, record_of};

pub struct Framed {
    pub pipeline: Pipeline,
    pub dead: Topic,
    pub registry: Registry,
    pub proxy: Proxy,
}

pub fn subject(topic: &Topic) -> String {
    format!("{}-value", topic.name)
}

impl Framed {
    pub fn new() -> Self {
        Self::with(Things::new())
    }

    pub fn with(things: Things) -> Self {
        let job = Self::with_default_compatibility(things);
        // Confluent's default. Apicurio's is NONE, under which every schema is taken.
        for topic in [&job.pipeline.input, &job.pipeline.output] {
            job.registry.set_compatibility(&subject(topic), "BACKWARD");
        }
        job
    }

    pub fn with_default_compatibility(things: Things) -> Self {
        let (pipeline, registry) = (Pipeline::with(things, 1, 1), Registry::from_env());
        Self {
            dead: pipeline.kafka.create("dead", 1),
            proxy: Proxy::new(&registry.url),
            pipeline,
            registry,
        }
    }

    pub fn inlay(&self) -> Inlay {
        self.pipeline
            .inlay()
            .set("schema_registry/url", self.proxy.url())
            .set("kafka/dead_letter", &*self.dead.name)
    }

    /// A version of the input's schema that has `k`, and then these fields.
    pub fn version(&self, fields: &[(&str, Value)]) -> Registered {
        self.registry.register_avro(&subject(&self.pipeline.input), &schema_with(fields))
    }

    pub fn send(&self, values: impl IntoIterator<Item = Vec<u8>>) {
        self.pipeline.send(values.into_iter().map(Record::new));
    }

    /// Each as JSON, whether it is that or Avro.
    pub fn read(&self, topic: &Topic) -> Vec<Value> {
        let read = |record: Record| match record.value.unwrap() {
            framed if framed[0] == 0 => self.registry.read(&framed),
            plain => serde_json::from_slice(&plain).unwrap(),
        };
        self.pipeline.kafka.read(topic).into_iter().map(read).collect()
    }

    pub fn outputs(&self) -> Vec<Value> {
        self.read(&self.pipeline.output)
    }

    pub fn dead_letters(&self) -> Vec<Record> {
        self.pipeline.kafka.read(&self.dead)
    }

    pub fn rejections(&self) -> Vec<String> {
        self.dead_letters()
            .iter()
            .map(|letter| letter.header("inlay.error.kind").unwrap().to_owned())
            .collect()
    }
}

pub fn schema_with(fields: &[(&str, Value)]) -> Value {
    record_of("Event", &[&[("k", json!("string"))], fields].concat())
}
