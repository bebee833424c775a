//! Reads the file and the environment into a [`Config`], noting every mistake on the way.

use std::fs::File;
use std::path::Path;
use std::{env, io};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::source::{FileSource, not_a_map};
use super::{Config, DottedNames, Kafka, Lookup, OnMiss, Output, OutputFormat, Problem, Problems};
use crate::suggest::unknown_key;

const SECTIONS: [&str; 11] = [
    "kafka",
    "schema_registry",
    "schema",
    "elasticsearch",
    "lookups",
    "output",
    "dotted_names",
    "batch",
    "limits",
    "http",
    "log",
];

/// What could be read, with the problems of the rest. Fails only if nothing could be read.
pub fn load(path: &Path) -> Result<(Config, Problems), Problems> {
    let about_file = |message: String| Problem::new(path.display().to_string(), message);
    let text = read_text(path).map_err(|error| {
        about_file(format!(
            "cannot read the configuration: {error}; name a UTF-8 file with --config"
        ))
    })?;
    let (mut config, problems) = load_text(&text, &path.display().to_string(), &[])?;
    if let Some((schema, directory)) = config.schema.as_mut().zip(path.parent()) {
        schema.directory = directory.to_owned();
    }
    Ok((config, problems))
}

/// `name` is where the text came from. `unused` are sections that the environment must not bring in.
pub fn load_text(text: &str, name: &str, unused: &[&str]) -> Result<(Config, Problems), Problems> {
    let about_file = |message: String| Problem::new(name, message);
    if let Some(variable) = lookup_variables().next() {
        let message = "lookups cannot be overridden from the environment; change them in the file, and unset this";
        return Err(Problem::new(variable, message).into());
    }
    let mut of_numbers = Problems::default();
    let loaded =
        FileSource::parse(text, &mut of_numbers).and_then(with_environment).map(|mut tree| {
            tree.retain(|section, _| !unused.contains(&section.as_str()));
            read_config(tree)
        });
    let has_errors = !loaded.as_ref().is_ok_and(|(_, problems)| problems.errors.is_empty());
    // The other errors would only be its consequences.
    if has_errors && let Some(message) = no_break_space(text) {
        return Err(about_file(message).into());
    }
    let (config, mut problems) = loaded.map_err(about_file)?;
    problems.absorb(of_numbers);
    Ok((config, problems))
}

/// The variables that would override a part of `lookups`.
fn lookup_variables() -> impl Iterator<Item = String> {
    let set = env::vars_os().filter(|(_, value)| !value.is_empty());
    set.map(|(name, _)| name.to_string_lossy().into_owned())
        .filter(|name| name.to_uppercase().starts_with("INLAY__LOOKUPS"))
}

fn read_config(mut tree: Map<String, Value>) -> (Config, Problems) {
    let mut problems = Problems::default();
    take_out_run_on_keys(&mut tree, "", &mut problems);
    for key in tree.keys().filter(|key| !SECTIONS.contains(&key.as_str())) {
        problems.add(key, unknown_key(key, &SECTIONS));
    }
    let has_output = tree.get("output").is_some_and(|output| !output.is_null());
    let hash = hash(&tree);
    let mut take = |key: &str| tree.remove(key).unwrap_or_default();
    let config = Config {
        hash,
        kafka: read_section(with_dotted_properties(take("kafka")), "kafka", &mut problems),
        schema_registry: read_section(take("schema_registry"), "schema_registry", &mut problems),
        schema: read_section(take("schema"), "schema", &mut problems),
        elasticsearch: read_section(take("elasticsearch"), "elasticsearch", &mut problems)
            .unwrap_or_default(),
        lookups: read_lookups(take("lookups"), has_output, &mut problems),
        output: read_section(take("output"), "output", &mut problems),
        dotted_names: read_dotted_names(take("dotted_names"), &mut problems),
        batch: read_section(take("batch"), "batch", &mut problems).unwrap_or_default(),
        limits: read_section(take("limits"), "limits", &mut problems).unwrap_or_default(),
        http: read_section(take("http"), "http", &mut problems).unwrap_or_default(),
        log: read_section(take("log"), "log", &mut problems).unwrap_or_default(),
    };
    if let Some(kafka) = &config.kafka {
        kafka.validate(&mut problems);
        check_routes(kafka, &config.lookups, &mut problems);
    }
    check_schema_sections(&config, &mut problems);
    (config, problems)
}

fn check_schema_sections(config: &Config, problems: &mut Problems) {
    let names_subject =
        matches!(config.output, Some(Output { format: OutputFormat::Registered { .. }, .. }));
    match (&config.schema_registry, &config.schema) {
        (Some(_), Some(_)) => problems.add(
            "schema",
            "excludes `schema_registry`; keep that for records that a registry frames, or this for records with no frame",
        ),
        (None, Some(_)) if names_subject => problems.add(
            "output.format",
            "names a subject, and a job with `schema` has no registry; use `same` or `json`",
        ),
        (None, None) if names_subject => problems.add(
            "schema_registry",
            "is required when output.format names a subject; add it, with its `url`",
        ),
        _ => {}
    }
}

/// Leaves out what differs between workers, and what may hold a secret, which a hash would help to guess.
fn hash(tree: &Map<String, Value>) -> String {
    const LEFT_OUT: [&str; 9] = [
        "instance",
        "properties",
        "consumer",
        "producer",
        "url",
        "password",
        "api_key",
        "bearer_token",
        "headers",
    ];
    let mut tree = Value::from(tree.clone());
    for section in ["/kafka", "/kafka/output_cluster", "/elasticsearch", "/schema_registry"] {
        if let Some(Value::Object(settings)) = tree.pointer_mut(section) {
            settings.retain(|key, _| !LEFT_OUT.contains(&key.as_str()));
        }
    }
    tree.sort_all_objects();
    let digest = openssl::sha::sha256(tree.to_string().as_bytes());
    digest[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file's text, without its byte-order mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}

/// For a message about a file of secrets, whose setting may have been given the secret itself.
pub fn shown_path(path: &Path) -> String {
    if path.is_absolute() || path.exists() {
        path.display().to_string()
    } else {
        "the file that this names".to_owned()
    }
}

fn with_environment(file: FileSource) -> Result<Map<String, Value>, String> {
    // No `try_parsing`: it would turn the password 007 into 7.
    let environment = config::Environment::with_prefix("INLAY").separator("__").ignore_empty(true);
    let merged = config::Config::builder().add_source(file).add_source(environment).build();
    merged.and_then(config::Config::try_deserialize).map_err(not_a_map)
}

/// Text that was copied from a web page often has these in place of spaces.
fn no_break_space(text: &str) -> Option<String> {
    let is_in_structure = |line: &str| {
        let line = line.trim_start_matches([' ', '-']);
        line.starts_with('\u{a0}') || line.contains(":\u{a0}")
    };
    let line = text.lines().position(is_in_structure)? + 1;
    Some(format!(
        "line {line} has a no-break space (U+00A0), which YAML does not take for a space; replace each with a plain one"
    ))
}

/// `password=hunter2` and `password:hunter2` are keys to YAML, and must not be quoted as such.
fn take_out_run_on_keys(map: &mut Map<String, Value>, parent: &str, problems: &mut Problems) {
    map.retain(|key, value| {
        if let Some((name, _)) = key.split_once(['=', ':', ' ']) {
            problems.add_unreadable(
                format!("{parent}{name}"),
                "runs on into its value; write `name: value`, with a space after the colon",
            );
            return false;
        }
        // A lookup's filter and defaults are free in their keys, and hold no secrets.
        if let Some(map) = value.as_object_mut().filter(|_| key != "lookups") {
            take_out_run_on_keys(map, &format!("{parent}{key}."), problems);
        }
        true
    });
}

/// A variable's name has no dots, so in the property maps `_` stands for one.
fn with_dotted_properties(mut kafka: Value) -> Value {
    for map in ["/properties", "/consumer", "/producer", "/output_cluster/properties"] {
        if let Some(Value::Object(properties)) = kafka.pointer_mut(map) {
            let from_environment: Vec<_> = properties
                .keys()
                .filter(|name| name.contains('_') && !name.contains('.'))
                .cloned()
                .collect();
            for name in from_environment {
                let value = properties.remove(&name).unwrap_or_default();
                properties.insert(name.replace('_', "."), value);
            }
        }
    }
    kafka
}

fn read_dotted_names(value: Value, problems: &mut Problems) -> DottedNames {
    let read = Option::deserialize(value).map_err(|_| "is not one of exact, either");
    problems.note("dotted_names", read).flatten().unwrap_or_default()
}

fn read_lookups(value: Value, has_output: bool, problems: &mut Problems) -> Vec<(String, Lookup)> {
    let entries = match value {
        Value::Array(entries) => entries,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    if !has_output && entries.iter().all(Value::is_null) {
        problems.add("lookups", "is missing; add a lookup with `name`, `index` and `coordinates`");
    }
    let read = |(position, entry)| {
        let key = format!("lookups[{position}]");
        read_section(entry, &key, problems).map(|lookup| (key, lookup))
    };
    entries.into_iter().enumerate().filter_map(read).collect()
}

/// serde stops at the first mistake, so each is noted and taken out before the next try.
fn read_section<T: DeserializeOwned>(
    mut value: Value,
    section: &str,
    problems: &mut Problems,
) -> Option<T> {
    match &mut value {
        Value::Null => return None,
        Value::Object(entries) => entries.retain(|_, value| !value.is_null()),
        _ => {
            problems.add_unreadable(
                section.to_owned(),
                "must be a map; write its keys below it, indented",
            );
            return None;
        }
    }
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(parsed) => return Some(parsed),
            Err(error) => error,
        };
        let path: Vec<_> = error.path().iter().collect();
        let mut key = if path.is_empty() {
            section.to_owned()
        } else {
            format!("{section}.{}", error.path())
        };
        let message = error.inner().to_string();
        // serde puts the names that it speaks of in backticks.
        let names: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        let advice = match names.as_slice() {
            [typed, known @ ..] if message.starts_with("unknown field") => {
                unknown_key(typed, known)
            }
            [typed, known @ ..] if message.starts_with("unknown variant") => {
                format!("`{typed}` is not one of {}", known.join(", "))
            }
            [name] if message.starts_with("missing field") => {
                key = format!("{key}.{name}");
                "is required; add it".to_owned()
            }
            _ if message.contains("expected a string") => {
                format!("{message}; put the value in quotes")
            }
            _ => message.clone(),
        };
        problems.add_unreadable(key, advice);
        take_out(&mut value, &path)?;
    }
}

/// Removes the value at `path`. One in a list is blanked, so that the others keep their numbers.
fn take_out(value: &mut Value, path: &[&Segment]) -> Option<()> {
    match path {
        [Segment::Map { key }] => value.as_object_mut()?.shift_remove(key).map(drop),
        [Segment::Seq { index }] => {
            let entry = value.get_mut(index).filter(|entry| *entry != "")?;
            *entry = "".into();
            Some(())
        }
        [Segment::Map { key }, rest @ ..] => take_out(value.get_mut(key)?, rest),
        [Segment::Seq { index }, rest @ ..] => take_out(value.get_mut(index)?, rest),
        _ => None,
    }
}

fn check_routes(kafka: &Kafka, lookups: &[(String, Lookup)], problems: &mut Problems) {
    for (key, lookup) in lookups {
        let key = format!("{key}.on_miss");
        if lookup.on_miss == OnMiss::Unmatched && kafka.unmatched.is_none() {
            problems.add(key, "`unmatched` needs a topic; set kafka.unmatched");
        } else if lookup.on_miss == OnMiss::DeadLetter && kafka.dead_letter.is_none() {
            problems.warn(key, "the first miss will stop the worker; set kafka.dead_letter");
        }
    }
}
