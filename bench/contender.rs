//! Who is measured, and how each is started.

use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::data::format::{Format, type_of_copy};
use crate::data::{Lookup, Table};
use crate::support::process::Process;
use crate::support::record::Record;
use crate::topics::{PARTITIONS, Topics};
use crate::{Bench, floor};

const JAVA_OPTIONS: [&str; 4] = [
    "-Xmx256m",
    // The collector with the least CPU per record; its pauses do not matter on a backlog.
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];

pub struct Contender {
    pub name: &'static str,
    program: Program,
    /// The format of the records, and the registry's URL. `None` is plain JSON.
    framing: Option<(Format, String)>,
}

enum Program {
    Inlay {
        each_lookup: Value,
        settings: Vec<(String, String)>,
    },
    /// The class, and its arguments.
    Java(&'static [&'static str]),
    Streams,
    Floor,
}

impl Contender {
    pub const BASELINE: Self =
        Self { name: "Java baseline", program: Program::Java(&["Baseline"]), framing: None };
    pub const BATCHED: Self = Self {
        name: "Java batched",
        program: Program::Java(&["Batched", "100000"]),
        framing: None,
    };
    /// For keys that never repeat, where a cache only costs.
    pub const BATCHED_WITHOUT_CACHE: Self =
        Self { name: "Java batched", program: Program::Java(&["Batched", "0"]), framing: None };
    pub const STREAMS: Self =
        Self { name: "Kafka Streams", program: Program::Streams, framing: None };
    pub const FLOOR: Self = Self { name: "Floor", program: Program::Floor, framing: None };

    /// `each_lookup` holds more or other keys for every lookup. `settings` are as for `--set`.
    pub fn inlay(name: &'static str, each_lookup: Value, settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Self { name, program: Program::Inlay { each_lookup, settings }, framing: None }
    }

    pub fn preloading() -> Self {
        Self::inlay("inlay, preloaded", json!({"preload": {}}), &[])
    }

    pub fn following() -> Self {
        Self::inlay(
            "inlay, followed",
            json!({"preload": {"follow": "1s", "max_size": "256MiB"}}),
            &[],
        )
    }

    pub fn reading(self, name: &'static str, format: Format, registry: &str) -> Self {
        Self { name, framing: Some((format, registry.to_owned())), ..self }
    }

    pub fn live() -> Self {
        Self::inlay("inlay, live", json!({}), &[])
    }

    /// With the lifetime of the Java contender's cache.
    pub fn cached() -> Self {
        Self::inlay("inlay, cached", json!({"cache": {"ttl": "10m"}}), &[])
    }

    pub fn is_transactional(&self) -> bool {
        matches!(&self.program, Program::Inlay { settings, .. }
            if settings.iter().any(|(_, value)| value == "exactly_once"))
    }

    pub fn start(&self, bench: &Bench, topics: &Topics, tables: &[Table]) -> Process {
        self.start_command("run", bench, topics, tables)
    }

    /// `name` is one of inlay's commands. The peers have only one.
    pub fn start_command(
        &self,
        name: &str,
        bench: &Bench,
        topics: &Topics,
        tables: &[Table],
    ) -> Process {
        let format = self.framing.as_ref().map(|(format, _)| *format);
        let lookup = |table: &Table| match self.program {
            Program::Streams => table_as_topic(topics, table, format),
            _ => table.lookup.clone(),
        };
        let lookups: Vec<_> = tables.iter().map(lookup).collect();
        let (mut command, mut job) = match &self.program {
            Program::Inlay { each_lookup, settings } => (
                inlay(name, settings.iter().chain(&bench.options.settings)),
                inlay_config(bench, topics, &lookups, each_lookup, format),
            ),
            Program::Java(arguments) => (java(arguments), job(bench, topics, &lookups)),
            Program::Streams => (java(&["Streams"]), job(bench, topics, &lookups)),
            Program::Floor => (floor::command(), job(bench, topics, &lookups)),
        };
        match (&self.framing, &self.program) {
            (Some((_, url)), Program::Inlay { .. }) => job["schema_registry"] = json!({"url": url}),
            (Some((format, _)), _) => job["schemas"] = format.for_java(),
            (None, _) => {}
        }
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("job.json"), job.to_string()).unwrap();
        Process::spawn(&mut command, Arc::new(directory))
    }
}

fn inlay<'a>(name: &str, settings: impl Iterator<Item = &'a (String, String)>) -> Command {
    let variable = |key: &str| {
        // Past a section and its key, dots belong to the name of a Kafka property.
        format!("INLAY__{}", key.replacen('.', "__", 2).replace('.', "_").to_uppercase())
    };
    let mut command = Command::new(env!("CARGO_BIN_EXE_inlay"));
    // The developer's own variables must not redirect or tune it.
    command.env_clear().envs(settings.map(|(key, value)| (variable(key), value)));
    // Only a contender that signs reads these.
    command.env("AWS_ACCESS_KEY_ID", "made-up").env("AWS_SECRET_ACCESS_KEY", "made-up");
    command.env("AWS_EC2_METADATA_DISABLED", "true");
    command.args([name, "--config", "job.json"]);
    command
}

fn inlay_config(
    bench: &Bench,
    topics: &Topics,
    lookups: &[Lookup],
    each_lookup: &Value,
    format: Option<Format>,
) -> Value {
    json!({
        "kafka": {
            "brokers": topics.kafka.brokers,
            "group": topics.kafka.name("group"),
            "input": topics.input.name,
            "output": topics.output.name,
        },
        "elasticsearch": {"url": bench.search.url},
        "http": {"listen": "127.0.0.1:0"},
        "lookups": inlay_lookups(lookups, each_lookup, format),
    })
}

pub fn inlay_lookups(lookups: &[Lookup], each_lookup: &Value, format: Option<Format>) -> Value {
    let lookup = |Lookup { name, index, key, field, copy }: &Lookup| {
        let mut lookup = each_lookup.clone();
        lookup["name"] = json!(name);
        lookup["index"] = json!(index);
        if lookup["coordinates"].is_null() && lookup["query"].is_null() {
            lookup["coordinates"] = json!(format!("/{key} => {field}"));
        }
        let entry = |from: &&str| {
            let mut entry = json!({"from": format!("$.{from}"), "to": format!("/{name}/{from}")});
            if format.is_some() {
                entry["type"] = json!(type_of_copy(name, from));
            }
            entry
        };
        if lookup["copy"].is_null() {
            lookup["copy"] = copy.iter().map(entry).collect();
        }
        lookup
    };
    lookups.iter().map(lookup).collect()
}

fn java(arguments: &[&str]) -> Command {
    let java = env::var("JAVA_HOME").map_or("java".to_owned(), |home| home + "/bin/java");
    let built = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/java/target");
    let mut command = Command::new(java);
    command.args(JAVA_OPTIONS).arg("-cp").arg(format!("{built}/classes:{built}/dependency/*"));
    command.arg(format!("bench.{}", arguments[0])).args(&arguments[1..]);
    command
}

fn job(bench: &Bench, topics: &Topics, lookups: &[Lookup]) -> Value {
    json!({
        "brokers": topics.kafka.brokers,
        "url": bench.search.url,
        "group": topics.kafka.name("group"),
        "input": topics.input.name,
        "output": topics.output.name,
        "partitions": PARTITIONS,
        "lookups": lookups,
    })
}

/// Only the copied members, because Kafka Streams parses a table's value at every join.
fn table_as_topic(
    Topics { kafka, .. }: &Topics,
    Table { lookup, excerpts }: &Table,
    format: Option<Format>,
) -> Lookup {
    let topic = kafka.create(lookup.name, 1);
    let encode = format.map(|format| format.excerpts(lookup.name));
    let bytes = |value: &Value| {
        encode.as_ref().map_or_else(|| value.to_string().into(), |encode| encode(value))
    };
    let records = excerpts.iter().map(|(key, value)| Record::new(bytes(value)).with_key(&**key));
    kafka.producer(&[]).send(&topic, records);
    Lookup { index: topic.name, ..lookup.clone() }
}
