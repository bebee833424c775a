//! Mistakes that show in the file's text, and no longer once YAML has read it.

use yaml_rust2::Yaml;
use yaml_rust2::parser::{Event, Parser};
use yaml_rust2::scanner::TScalarStyle;

use super::Problem;

/// The keys whose values reach a search or a record as YAML has read them.
const FREE_VALUES: [&str; 5] = ["filter", "default", "query", "from", "headers"];
const NO_BREAK_SPACE: char = '\u{a0}';

/// Warns of each unquoted number that would lose its spelling, such as the zip code `01234`.
pub fn respelt_numbers(text: &str) -> Vec<Problem> {
    let mut warnings = Vec::new();
    let mut parser = Parser::new_from_str(text);
    // For each open collection: whether it is a map, and there the key whose value is being read.
    let mut open: Vec<(bool, Option<String>)> = Vec::new();
    while let Ok((event, marker)) = parser.next_token() {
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
            Event::Scalar(written, TScalarStyle::Plain, ..) => {
                let mut keys = open.iter().filter_map(|(_, key)| key.as_deref());
                let is_free = matches!(keys.next(), Some("lookups" | "output"))
                    && keys.any(|key| FREE_VALUES.contains(&key));
                if is_free && let Some(read) = as_number(&written).filter(|read| *read != written) {
                    let message = format!(
                        "YAML reads {written} as the number {read}; if it is text, put it in quotes, and otherwise write {read}"
                    );
                    warnings.push(Problem::new(format!("line {}", marker.line()), message));
                }
            }
            _ => {}
        }
        if let Some((_, key)) = open.last_mut() {
            *key = None;
        }
    }
    warnings
}

fn as_number(written: &str) -> Option<String> {
    match Yaml::from_str(written) {
        Yaml::Integer(number) => Some(number.to_string()),
        real => Some(serde_json::Value::from(real.as_f64()?).to_string()),
    }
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
