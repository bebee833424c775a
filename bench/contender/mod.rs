//! Who is measured, and how each is started.

pub mod bento;
pub mod inlay;
pub mod java;

use std::fs;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::data::format::Format;
use crate::data::{Lookup, Shape, Table};
use crate::support::process::Process;
use crate::topics::{PARTITIONS, Topics};
use crate::{Bench, floor};

/// The heap of a JVM, and the limit that Go's collector aims at.
pub const HEAP_MIB: usize = 256;

pub struct Contender {
    pub name: &'static str,
    program: Program,
    shape: Shape,
    /// The format of the records, and the registry's URL. `None` is plain JSON.
    framing: Option<(Format, String)>,
}

enum Program {
    Inlay { each_lookup: Value, settings: Vec<(String, String)> },
    Bento { pipeline: &'static str, tuning: Tuning },
    Java { class: &'static str, tuning: Tuning },
    Floor,
}

/// The settings that matter most to a peer's speed.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tuning {
    /// In records.
    pub batch: usize,
    pub threads: usize,
    /// For each lookup of a Java peer that asks the search server.
    pub cached_keys: usize,
}

impl Contender {
    pub const BENTO_PER_RECORD: Self = Self::bento("Bento, per record", "per-record.yaml", 100, 8);
    pub const BENTO_FOLDED: Self = Self::bento("Bento, folded", "folded.yaml", 5000, 4);
    pub const BENTO_CACHED: Self = Self::bento("Bento, cached", "flights.yaml", 500, 2);
    pub const FLINK_FOLDED: Self = Self::java("Flink, folded", "Flink", 2000, 2, 0);
    pub const FLINK_CACHED: Self = Self::java("Flink, cached", "Flink", 500, 2, 100_000);
    pub const LOOP_FOLDED: Self = Self::java("Java loop, folded", "Loop", 2000, 4, 0);
    pub const LOOP_CACHED: Self = Self::java("Java loop, cached", "Loop", 2000, 4, 100_000);
    pub const STREAMS: Self = Self::java("Kafka Streams", java::STREAMS, 2000, 2, 0);
    pub const FLOOR: Self = Self::new("Floor", Program::Floor);

    const fn new(name: &'static str, program: Program) -> Self {
        Self { name, program, shape: Shape::Plain, framing: None }
    }

    const fn bento(
        name: &'static str,
        pipeline: &'static str,
        batch: usize,
        threads: usize,
    ) -> Self {
        let tuning = Tuning { batch, threads, cached_keys: 0 };
        Self::new(name, Program::Bento { pipeline, tuning })
    }

    const fn java(
        name: &'static str,
        class: &'static str,
        batch: usize,
        threads: usize,
        cached_keys: usize,
    ) -> Self {
        Self::new(name, Program::Java { class, tuning: Tuning { batch, threads, cached_keys } })
    }

    /// `each_lookup` holds more or other keys for every lookup. `settings` are as for `--set`.
    pub fn inlay(name: &'static str, each_lookup: Value, settings: &[(&str, &str)]) -> Self {
        let settings = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        Self::new(name, Program::Inlay { each_lookup, settings })
    }

    pub fn live() -> Self {
        Self::inlay("inlay, live", json!({}), &[])
    }

    /// With the lifetime of the Java peers' caches.
    pub fn cached() -> Self {
        Self::inlay("inlay, cached", json!({"cache": {"ttl": "10m"}}), &[])
    }

    pub fn preloading() -> Self {
        Self::inlay("inlay, preloaded", json!({"preload": {}}), &[])
    }

    pub fn following() -> Self {
        let preload = json!({"preload": {"follow": "1s", "max_size": "256MiB"}});
        Self::inlay("inlay, followed", preload, &[])
    }

    pub fn shaping(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub fn reading(self, name: &'static str, format: Format, registry: &str) -> Self {
        Self { name, framing: Some((format, registry.to_owned())), ..self }
    }

    pub fn tuning(&self) -> Option<Tuning> {
        match self.program {
            Program::Bento { tuning, .. } | Program::Java { tuning, .. } => Some(tuning),
            Program::Inlay { .. } | Program::Floor => None,
        }
    }

    pub fn is_transactional(&self) -> bool {
        matches!(&self.program, Program::Inlay { settings, .. }
            if settings.iter().any(|(_, value)| value == "exactly_once"))
    }

    pub fn compiles_as_it_runs(&self) -> bool {
        matches!(self.program, Program::Java { .. })
    }

    /// Bento has no setting for the isolation level.
    pub fn reads_open_transactions(&self) -> bool {
        matches!(self.program, Program::Bento { .. })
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
            Program::Java { class: java::STREAMS, .. } => {
                java::table_as_topic(topics, table, format)
            }
            _ => table.lookup.clone(),
        };
        let lookups: Vec<_> = tables.iter().map(lookup).collect();
        let mut job = self.job(bench, topics, &lookups);
        let mut command = match &self.program {
            Program::Inlay { each_lookup, settings } => {
                let mut config =
                    inlay::config(&bench.search, &lookups, each_lookup, self.shape, format);
                config["kafka"] = Value::from_iter(
                    ["brokers", "group", "input", "output"].map(|key| (key, job[key].take())),
                );
                if let Some((_, url)) = &self.framing {
                    config["schema_registry"] = json!({"url": url});
                }
                job = config;
                inlay::command(name, settings.iter().chain(&bench.options.settings))
            }
            Program::Bento { pipeline, tuning } => {
                bento::command(pipeline, *tuning, &job, &lookups)
            }
            Program::Java { class, .. } => java::command(class),
            Program::Floor => floor::command(),
        };
        let directory = TempDir::new().unwrap();
        fs::write(directory.path().join("job.json"), job.to_string()).unwrap();
        Process::spawn(&mut command, Arc::new(directory))
    }

    fn job(&self, bench: &Bench, topics: &Topics, lookups: &[Lookup]) -> Value {
        json!({
            "brokers": topics.kafka.brokers,
            "url": bench.search.url,
            "group": topics.kafka.name("group"),
            "input": topics.input.name,
            "output": topics.output.name,
            "partitions": PARTITIONS,
            "lookups": lookups,
            "shape": self.shape,
            "tuning": self.tuning(),
            "schemas": self.framing.as_ref().map(|(format, _)| format.for_java()),
        })
    }
}
