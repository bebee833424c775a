//! The peers in bench/java.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use super::HEAP_MIB;
use crate::data::format::Format;
use crate::data::{Lookup, Table};
use crate::support::record::Record;
use crate::topics::Topics;

pub const STREAMS: &str = "Streams";

const BUILT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/java/target");
const OPTIONS: [&str; 6] = [
    // The collector with the least CPU per record; its pauses do not matter on a backlog.
    "-XX:+UseParallelGC",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    // A killed Flink leaves its files behind.
    "-Djava.io.tmpdir=.",
    // Flink's own start script opens these too.
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
];

pub fn command(class: &str) -> Command {
    let mut command = java();
    command.arg(format!("-Xmx{HEAP_MIB}m")).args(OPTIONS);
    command.arg("-cp").arg(format!("{BUILT}/classes:{BUILT}/dependency/*"));
    command.arg(format!("bench.{class}"));
    command
}

/// The error says how to get them.
pub fn check_built() -> Result<(), String> {
    if Path::new(BUILT).join("classes/bench/Flink.class").exists() {
        return Ok(());
    }
    Err("error: the Java peers are missing. Build them with: mvn --file bench/java compile".into())
}

/// As in `openjdk 17.0.15`.
pub fn version() -> String {
    let said = String::from_utf8(java().arg("--version").output().unwrap().stdout).unwrap();
    Vec::from_iter(said.split_whitespace().take(2)).join(" ")
}

/// That of the jar on the class path.
pub fn version_of(artifact: &str) -> String {
    let mut jars = fs::read_dir(format!("{BUILT}/dependency")).unwrap().flatten();
    let version = jars.find_map(|jar| {
        let name = jar.file_name().into_string().ok()?;
        Some(name.strip_prefix(artifact)?.strip_prefix('-')?.strip_suffix(".jar")?.to_owned())
    });
    version.unwrap_or_else(|| panic!("{BUILT}/dependency lacks {artifact}"))
}

fn java() -> Command {
    Command::new(env::var("JAVA_HOME").map_or("java".to_owned(), |home| home + "/bin/java"))
}

/// Only the copied members, because Kafka Streams parses a table's value at every join.
pub fn table_as_topic(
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
