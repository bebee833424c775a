//! Bento, as `dev/bento` builds it, with the pipelines in bench/bento.

use std::process::Command;

use serde_json::Value;

use super::{HEAP_MIB, Tuning};
use crate::data::Lookup;

const PIPELINES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/bento");

pub fn command(pipeline: &str, tuning: Tuning, job: &Value, lookups: &[Lookup]) -> Command {
    let text = |key: &str| job[key].as_str().unwrap();
    let mut command = Command::new(program().unwrap());
    command.env_clear();
    command
        .envs(["brokers", "group", "input", "output"].map(|key| (key.to_uppercase(), text(key))));
    command.env("SEARCH_URL", text("url")).env("SHAPE", text("shape").to_lowercase());
    for Lookup { name, index, .. } in lookups {
        command.env(format!("{}_INDEX", name.to_uppercase()), index);
    }
    command.env("BATCH", tuning.batch.to_string()).env("THREADS", tuning.threads.to_string());
    // It collects garbage only when its heap is as large as that of the Java peers.
    command.env("GOGC", "off").env("GOMEMLIMIT", format!("{HEAP_MIB}MiB"));
    command.args(["--set", "http.enabled=false", "--set", "metrics.type=none"]);
    command.arg("--resources").arg(format!("{PIPELINES}/kafka.yaml"));
    command.arg("--config").arg(format!("{PIPELINES}/{pipeline}"));
    command
}

/// The error says how to get it.
pub fn program() -> Result<String, String> {
    let script = Command::new("dev/bento").arg("path").output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if script.status.success() { Ok(text(&script.stdout)) } else { Err(text(&script.stderr)) }
}

pub fn version() -> &'static str {
    let (_, rest) = include_str!("../bento/go.mod").split_once("warpstreamlabs/bento v").unwrap();
    rest.split_whitespace().next().unwrap()
}
