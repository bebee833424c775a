//! The settings that the environment overrides.

use serde_json::{Map, Value};

use super::layers::lay_over;
use super::{Problem, Problems};

/// A variable's name has lost its letter case, and these hold the names of fields.
const IN_THE_SERVERS_LANGUAGE: [&str; 3] = ["query", "filter", "aggregations"];

/// Each variable `INLAY__A__B` as the key `b` in the map `a`.
pub fn read() -> Result<Map<String, Value>, Problem> {
    // No `try_parsing`: it would turn the password 007 into 7.
    let environment = config::Environment::with_prefix("INLAY").separator("__").ignore_empty(true);
    let read = config::Config::builder().add_source(environment).build();
    read.and_then(config::Config::try_deserialize)
        .map_err(|error| Problem::new("INLAY__", format!("cannot read these variables: {error}")))
}

/// The same tree with a variable's name in place of each value. All of them start with `prefix`.
pub fn names(settings: &Map<String, Value>, prefix: &str) -> Map<String, Value> {
    let name = |(key, value): (&String, &Value)| {
        let variable = format!("{prefix}__{}", key.replace('.', "_").to_uppercase());
        match value {
            Value::Object(below) => (key.clone(), Value::from(names(below, &variable))),
            _ => (key.clone(), Value::from(variable)),
        }
    };
    settings.iter().map(name).collect()
}

/// `by_name` is what the variables have below `lookups`. Gives their [`names`] by each lookup's key.
pub fn override_lookups(
    lookups: Option<&mut Value>,
    by_name: Value,
    problems: &mut Problems,
) -> Map<String, Value> {
    const SHAPE: &str = "names no setting; write it as INLAY__LOOKUPS__NAME__SETTING";
    let mut by_key = Map::new();
    let Value::Object(by_name) = by_name else {
        problems.add("INLAY__LOOKUPS", SHAPE);
        return by_key;
    };
    let entries = match lookups {
        Some(Value::Array(entries)) => entries.as_mut_slice(),
        Some(one) => std::slice::from_mut(one),
        None => &mut [],
    };
    let lookup_names = Vec::from_iter(entries.iter().map(|entry| match &entry["name"] {
        Value::String(name) => in_a_variable(name),
        Value::Number(name) => in_a_variable(&name.to_string()),
        _ => String::new(),
    }));
    for (name, settings) in by_name {
        let variable = format!("INLAY__LOOKUPS__{}", name.to_uppercase());
        let Value::Object(settings) = settings else {
            problems.add(variable, SHAPE);
            continue;
        };
        let first = settings.keys().next().map(|key| key.to_uppercase()).unwrap_or_default();
        let found = position_of(&in_a_variable(&name), &lookup_names);
        let Some(position) = problems.note(format!("{variable}__{first}"), found) else { continue };
        if let Some(key) = IN_THE_SERVERS_LANGUAGE.iter().find(|key| settings.contains_key(**key)) {
            problems.add(
                format!("{variable}__{}", key.to_uppercase()),
                format!(
                    "a variable cannot set `{key}`; change it in a file, and unset this variable"
                ),
            );
        } else if let Value::Object(lookup) = &mut entries[position] {
            by_key.insert(format!("lookups[{position}]"), names(&settings, &variable).into());
            lay_over(lookup, settings);
        }
    }
    by_key
}

fn position_of(name: &str, names: &[String]) -> Result<usize, String> {
    let mut fitting = (0..names.len()).filter(|position| names[*position] == name);
    match (fitting.next(), fitting.next()) {
        (Some(position), None) => Ok(position),
        (Some(_), Some(_)) => {
            Err(format!("several lookups are written as {name} in a variable's name; rename one"))
        }
        (None, _) if names.is_empty() => Err("the job has no lookups; unset this variable".into()),
        (None, _) => Err(format!("no lookup has the name {name}; use one of {}", names.join(", "))),
    }
}

/// A shell takes only letters, digits and `_` in a variable's name.
fn in_a_variable(name: &str) -> String {
    name.replace(|character: char| !character.is_ascii_alphanumeric(), "_").to_uppercase()
}
