//! The file as a source for the `config` crate, in which no number has changed its spelling unnoticed.

use config::{ConfigError, Map, Source, Value, ValueKind};
use yaml_rust2::Yaml;

use super::Problems;
use super::yaml::{self, YamlNode};
use crate::record::json::{self, Shape};

/// The keys whose values reach a search or a record as YAML has read them.
const FREE_VALUES: [&str; 5] = ["filter", "default", "query", "from", "headers"];
/// Below these, the server reads text as it would the number, and a keyword keeps its spelling.
const EXACT_QUERIES: [&str; 2] = ["term", "terms"];

#[derive(Clone, Debug)]
pub struct FileSource(Map<String, Value>);

impl FileSource {
    /// Notes each number that YAML would change where a number may be meant.
    pub fn parse(text: &str, problems: &mut Problems) -> Result<Self, String> {
        let root = yaml::parse(text).map_err(|mistake| match mistake.syntax_error {
            Some(error) => not_a_map(error),
            None => format!("line {}: {}", mistake.line, mistake.message),
        })?;
        if !matches!(root.shape(), Shape::Object | Shape::Null) {
            return Err(not_a_map("it has no `key: value` lines"));
        }
        Ok(Self(table(&root, &[], problems)))
    }
}

impl Source for FileSource {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<Map<String, Value>, ConfigError> {
        Ok(self.0.clone())
    }
}

pub fn not_a_map(cause: impl std::fmt::Display) -> String {
    format!(
        "this is not a YAML map: {cause}; indent with spaces, and quote values that hold `: `, `#`, or brackets and commas inside a `[…]` list"
    )
}

/// `keys` are those that lead to the map.
fn table(map: &YamlNode, keys: &[&str], problems: &mut Problems) -> Map<String, Value> {
    let mut table = Map::new();
    for (key, node) in map.members() {
        table.insert(key.text.clone(), value(node, &[keys, &[&key.text]].concat(), problems));
    }
    table
}

fn value(node: &YamlNode, keys: &[&str], problems: &mut Problems) -> Value {
    let (number, respelt): (Value, _) = match (node.shape(), Yaml::from_str(&node.text)) {
        (Shape::Null, _) => return ValueKind::Nil.into(),
        (Shape::Boolean, read) => return read.as_bool().into(),
        (Shape::Object, _) => return table(node, keys, problems).into(),
        (Shape::Array, _) => {
            let elements = node.elements().into_iter();
            return Vec::from_iter(elements.map(|element| value(element, keys, problems))).into();
        }
        (_, Yaml::Integer(integer)) if node.is_plain => (integer.into(), Some(integer.into())),
        (_, read) => match read.as_f64().filter(|_| node.is_plain) {
            Some(real) => (real.into(), serde_json::Number::from_f64(real)),
            None => return node.text.clone().into(),
        },
    };
    let respelt = respelt.map(|number: serde_json::Number| number.to_string());
    if respelt.as_ref() != Some(&node.text) {
        if is_meant_as_text(node, keys) {
            return node.text.clone().into();
        }
        report_respelling(node, respelt, problems);
    }
    number
}

/// Every setting reads from text, since the environment gives nothing else.
fn is_meant_as_text(number: &YamlNode, keys: &[&str]) -> bool {
    let mut keys = keys.iter().copied();
    if !matches!(keys.next(), Some("lookups" | "output")) {
        return true;
    }
    match keys.find(|key| FREE_VALUES.contains(key)) {
        None => true,
        Some("filter" | "query") => keys.any(|key| EXACT_QUERIES.contains(&key)),
        // A path reads `1.10` as that very number.
        Some("from" | "headers") => {
            number.shape() == Shape::Number && !number.text.contains(['e', 'E'])
        }
        Some(_) => false,
    }
}

/// Another spelling of the same number is a warning, and whatever may be another value an error.
/// `read` is `None` if no double holds the number.
fn report_respelling(number: &YamlNode, read: Option<String>, problems: &mut Problems) {
    let written = &number.text;
    let key = format!("line {}", number.line);
    let Some(read) = read else {
        let message = format!(
            "YAML reads {written} as a number that is not finite; if it is text, put it in quotes"
        );
        return problems.add(key, message);
    };
    let message = format!(
        "YAML reads {written} as the number {read}; if it is text, put it in quotes, and otherwise write {read}"
    );
    let may_be_a_code = matches!(written.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
    if !may_be_a_code && json::is_same_number(written, &read) {
        problems.warn(key, message);
    } else {
        problems.add(key, message);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<(serde_json::Value, Problems), String> {
        let mut problems = Problems::default();
        let source = FileSource::parse(text, &mut problems)?;
        let merged = config::Config::builder().add_source(source).build().unwrap();
        Ok((merged.try_deserialize().unwrap(), problems))
    }

    #[test]
    fn a_number_keeps_its_spelling_where_text_is_meant() {
        let (tree, problems) = read(
            "kafka: {group: &g 4e845175, input: [007, 7, '7', True, ~], properties: {a.b: 1.10}}
lookups: [{name: *g, filter: {term: {zip: 01234}}, copy: {default: 1.5}}]
output: {set: {from: 1.10}}",
        )
        .unwrap();
        let expected = json!({
            "kafka": {"group": "4e845175", "input": ["007", 7, "7", true, null], "properties": {"a.b": "1.10"}},
            "lookups": [{"name": "4e845175", "filter": {"term": {"zip": "01234"}}, "copy": {"default": 1.5}}],
            "output": {"set": {"from": "1.10"}},
        });
        assert_eq!(tree, expected);
        assert_eq!((problems.errors, problems.warnings), (vec![], vec![]));
    }

    #[test]
    fn where_a_number_may_be_meant_a_change_is_told_once_with_its_line() {
        let text = "lookups:\n- default: 01\n- default: &n 9.90\n- default: *n\n- default: .inf";
        let (_, problems) = read(text).unwrap();
        let keys = |found: &[super::super::Problem]| {
            Vec::from_iter(found.iter().map(|one| one.key.clone()))
        };
        assert_eq!(keys(&problems.errors), ["line 2", "line 5"]);
        assert_eq!(keys(&problems.warnings), ["line 3"]);
    }

    #[test]
    fn a_file_that_is_no_map_is_refused_without_being_quoted() {
        let aliases: String =
            (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
        for (text, message) in [
            ("hunter2", "it has no `key: value` lines"),
            ("a: [hunter2", "this is not a YAML map: while parsing"),
            ("a: 1\na: hunter2", "line 2: `a` is there twice"),
            (&"- ".repeat(1000), "nests too deeply"),
            (&format!("a0: &a0 {}\n{aliases}", "x".repeat(1000)), "too large at this point"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(message) && !error.contains("hunter2"), "{error}");
        }
        assert_eq!(read("# Nothing.").unwrap().0, json!({}));
    }
}
