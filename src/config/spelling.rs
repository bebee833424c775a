//! Mistakes that show in the file's text, and no longer once YAML has read it.

use bigdecimal::BigDecimal;
use serde::de::IgnoredAny;
use serde_json::Number;
use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::{Marker, TScalarStyle};

use super::Problems;

/// The keys whose values reach a search or a record as YAML has read them.
const FREE_VALUES: [&str; 5] = ["filter", "default", "query", "from", "headers"];
const NO_BREAK_SPACE: char = '\u{a0}';
/// Below these, the server reads text as it would the number, and a keyword keeps its spelling.
const EXACT_QUERIES: [&str; 2] = ["term", "terms"];

/// An unquoted value that YAML reads as a number with another spelling, as it does `007` and `4e845175`.
struct RespeltNumber {
    written: String,
    /// `None` if no double holds it.
    read: Option<String>,
    start: Marker,
    /// The keys that lead to it.
    keys: Vec<String>,
}

/// Gives the text with quotes around each such value that is meant as it is spelt. Notes the others.
pub fn keep_spelling_of_numbers(text: &str, problems: &mut Problems) -> String {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(String::from).collect();
    let mut found = Vec::new();
    // Backwards, so that the columns hold.
    for number in respelt_numbers(text).into_iter().rev() {
        if !number.is_meant_as_text() {
            found.push(number);
        } else if !lines.get_mut(number.start.line() - 1).is_some_and(|line| number.quote_in(line))
        {
            // It may be a secret, so the message does not show it.
            let message =
                "YAML reads a value here as a number, and would change it; put it in quotes";
            problems.add(format!("line {}", number.start.line()), message);
        }
    }
    for number in found.into_iter().rev() {
        number.report(problems);
    }
    lines.concat()
}

impl RespeltNumber {
    /// Every setting reads from text, since the environment gives nothing else.
    fn is_meant_as_text(&self) -> bool {
        let mut keys = self.keys.iter().map(String::as_str);
        if !matches!(keys.next(), Some("lookups" | "output")) {
            return true;
        }
        match keys.find(|key| FREE_VALUES.contains(key)) {
            None => true,
            Some("filter" | "query") => keys.any(|key| EXACT_QUERIES.contains(&key)),
            // A path reads `1.10` as that very number.
            Some("from" | "headers") => self.is_json() && !self.written.contains(['e', 'E']),
            Some(_) => false,
        }
    }

    fn is_json(&self) -> bool {
        serde_json::from_str::<IgnoredAny>(&self.written).is_ok()
    }

    /// Returns whether the line has it where the parser said.
    fn quote_in(&self, line: &mut String) -> bool {
        let start = line.char_indices().nth(self.start.col()).map(|(start, _)| start);
        let Some(start) = start.filter(|start| line[*start..].starts_with(&self.written)) else {
            return false;
        };
        line.replace_range(start..start + self.written.len(), &format!("'{}'", self.written));
        true
    }

    /// Another spelling of the same number is a warning, and whatever may be another value an error.
    fn report(&self, problems: &mut Problems) {
        let (written, key) = (&self.written, format!("line {}", self.start.line()));
        let Some(read) = &self.read else {
            let message = format!(
                "YAML reads {written} as a number that is not finite; if it is text, put it in quotes"
            );
            return problems.add(key, message);
        };
        let message = format!(
            "YAML reads {written} as the number {read}; if it is text, put it in quotes, and otherwise write {read}"
        );
        let value = |text: &str| {
            text.parse::<BigDecimal>()
                .ok()
                .map(|number| number.normalized().into_bigint_and_exponent())
        };
        let may_be_a_code = matches!(written.as_bytes(), [b'+', ..] | [b'0', b'0'..=b'9', ..]);
        if !may_be_a_code && value(written) == value(read) {
            problems.warn(key, message);
        } else {
            problems.add(key, message);
        }
    }
}

fn respelt_numbers(text: &str) -> Vec<RespeltNumber> {
    let mut found = Vec::new();
    let mut parser = Parser::new_from_str(text);
    // For each open collection: whether it is a map, and there the key whose value is being read.
    let mut open: Vec<(bool, Option<String>)> = Vec::new();
    while let Ok((event, start)) = parser.next_token() {
        match event {
            Event::StreamEnd => break,
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                open.push((matches!(event, Event::MappingStart(..)), None));
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => drop(open.pop()),
            Event::Scalar(key, ..) if let Some((true, awaited @ None)) = open.last_mut() => {
                *awaited = Some(key);
                continue;
            }
            Event::Scalar(written, TScalarStyle::Plain, _, None) => {
                let read = match Yaml::from_str(&written) {
                    Yaml::Integer(number) => Some(number.to_string()),
                    real @ Yaml::Real(_) => {
                        real.as_f64().and_then(Number::from_f64).map(|number| number.to_string())
                    }
                    _ => Some(written.clone()),
                };
                if read.as_ref() != Some(&written) {
                    let keys = open.iter().filter_map(|(_, key)| key.clone()).collect();
                    found.push(RespeltNumber { written, read, start, keys });
                }
            }
            _ => {}
        }
        if let Some((_, key)) = open.last_mut() {
            *key = None;
        }
    }
    found
}

/// Text that was copied from a web page often has these in place of spaces.
pub fn no_break_space(text: &str) -> Option<String> {
    let is_in_structure = |line: &str| {
        let line = line.trim_start_matches([' ', '-']);
        line.starts_with(NO_BREAK_SPACE) || line.contains(&format!(":{NO_BREAK_SPACE}"))
    };
    let line = text.lines().position(is_in_structure)? + 1;
    Some(format!(
        "line {line} has a no-break space (U+00A0), which YAML does not take for a space; replace each with a plain one"
    ))
}
