//! Reads the files and the environment into a [`Config`], noting every mistake on the way.

use std::fs::File;
use std::io;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::layers::{ConfigFiles, Layer, Layers, lay_over, value_at};
use super::source::{FileSource, not_a_map};
use super::variables;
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
pub fn load(files: &ConfigFiles) -> Result<(Config, Problems), Problems> {
    load_texts(files, &read_files(&files.paths())?, &[])
}

/// Lays `text` over the named files. `name` is where it came from. `unused` are sections that
/// neither the files nor the environment may bring in.
pub fn load_text(
    files: &ConfigFiles,
    text: &str,
    name: &str,
    unused: &[&str],
) -> Result<(Config, Problems), Problems> {
    let mut texts = read_files(&files.named())?;
    texts.push(ConfigText { file: None, name: name.to_owned(), text: text.to_owned() });
    load_texts(files, &texts, unused)
}

/// The named files as one, before any setting is checked.
pub struct FileSettings(Map<String, Value>);

impl FileSettings {
    pub fn read(files: &ConfigFiles) -> Result<Self, Problems> {
        let mut tree = Map::new();
        for text in read_files(&files.named())? {
            lay_over(&mut tree, text.parse(&mut Problems::default())?);
        }
        Ok(Self(tree))
    }

    /// Whether a key such as `kafka.brokers` has a value.
    pub fn has(&self, key: &str) -> bool {
        value_at(&self.0, key).is_some_and(|value| !value.is_null())
    }
}

struct ConfigText<'p> {
    file: Option<&'p Path>,
    name: String,
    text: String,
}

impl ConfigText<'_> {
    fn parse(&self, problems: &mut Problems) -> Result<Map<String, Value>, Problem> {
        let tree = FileSource::parse(&self.text, problems).and_then(|source| {
            let read = config::Config::builder().add_source(source).build();
            read.and_then(config::Config::try_deserialize).map_err(not_a_map)
        });
        let explain = |message| self.no_break_space().unwrap_or(Problem::new(&self.name, message));
        tree.map(with_dotted_properties).map_err(explain)
    }

    /// Text that was copied from a web page often has these in place of spaces.
    fn no_break_space(&self) -> Option<Problem> {
        let is_in_structure = |line: &str| {
            let line = line.trim_start_matches([' ', '-']);
            line.starts_with('\u{a0}') || line.contains(":\u{a0}")
        };
        let line = self.text.lines().position(is_in_structure)? + 1;
        let message = format!(
            "line {line} has a no-break space (U+00A0), which YAML does not take for a space; replace each with a plain one"
        );
        Some(Problem::new(&self.name, message))
    }
}

fn read_files<'p>(paths: &[&'p Path]) -> Result<Vec<ConfigText<'p>>, Problem> {
    let mut texts = Vec::new();
    for &path in paths {
        let name = path.display().to_string();
        let text = read_text(path).map_err(|error| {
            let fix = "name a UTF-8 file with --config";
            Problem::new(&name, format!("cannot read the configuration: {error}; {fix}"))
        })?;
        texts.push(ConfigText { file: Some(path), name, text });
    }
    Ok(texts)
}

fn load_texts(
    files: &ConfigFiles,
    texts: &[ConfigText<'_>],
    unused: &[&str],
) -> Result<(Config, Problems), Problems> {
    let without_unused = |mut tree: Map<String, Value>| {
        tree.retain(|section, _| !unused.contains(&section.as_str()));
        tree
    };
    let (mut tree, mut layers) = (Map::new(), Vec::new());
    let mut of_sources = Problems::default();
    for text in texts {
        let mut of_numbers = Problems::default();
        let own = without_unused(text.parse(&mut of_numbers)?);
        if texts.len() > 1 {
            for problem in of_numbers.errors.iter_mut().chain(&mut of_numbers.warnings) {
                problem.key = format!("{}: {}", text.name, problem.key);
            }
        }
        of_sources.absorb(of_numbers);
        lay_over(&mut tree, own.clone());
        layers.push(Layer { file: text.file.map(Path::to_owned), tree: own });
    }
    let mut overrides = without_unused(with_dotted_properties(variables::read()?));
    let of_lookups = overrides.shift_remove("lookups");
    let mut names = variables::names(&overrides, "INLAY");
    lay_over(&mut tree, overrides);
    if let Some(by_name) = of_lookups {
        let lookups = tree.get_mut("lookups");
        names.extend(variables::override_lookups(lookups, by_name, &mut of_sources));
    }
    files.layers.get_or_init(|| Layers { texts: layers, variables: names });

    let (mut config, mut problems) = read_config(tree);
    // The other errors would only be its consequences.
    if !problems.errors.is_empty()
        && let Some(problem) = texts.iter().find_map(ConfigText::no_break_space)
    {
        return Err(problem.into());
    }
    problems.absorb(of_sources);
    if let Some(schema) = &mut config.schema {
        schema.set_directories(files);
    }
    Ok((config, problems))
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
        kafka: read_section(take("kafka"), "kafka", &mut problems),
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
            "cannot be used with `schema_registry`; keep `schema_registry` for records with a schema id, or `schema` for records without a registry",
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
fn with_dotted_properties(mut tree: Map<String, Value>) -> Map<String, Value> {
    let Some(kafka) = tree.get_mut("kafka") else { return tree };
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
    tree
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
