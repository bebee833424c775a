//! inlay's command and configuration.

use std::process::Command;

use serde_json::{Value, json};

use crate::data::format::{Format, type_of_copy};
use crate::data::{Lookup, Shape};
use crate::support::search::Search;

pub fn command<'a>(name: &str, settings: impl Iterator<Item = &'a (String, String)>) -> Command {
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

/// All but the topics. `each_lookup` holds more or other keys for every lookup.
pub fn config(
    search: &Search,
    lookups: &[Lookup],
    each_lookup: &Value,
    shape: Shape,
    format: Option<Format>,
) -> Value {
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
    let mut config = json!({
        "elasticsearch": {"url": search.url},
        "http": {"listen": "127.0.0.1:0"},
        "lookups": Value::from_iter(lookups.iter().map(lookup)),
    });
    shape.configure(&mut config);
    config
}
