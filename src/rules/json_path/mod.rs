//! JsonPath over a hit: RFC 9535, and the spellings that NiFi users type.

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_json_path::PathElement;

use crate::record::json::{self, Json, Name, Shape};
use crate::record::path::SyntaxError;
use crate::record::{Kind, Rejection};

/// The library's parser recurses and backtracks on brackets.
const MAX_NESTING: usize = 8;
/// An opened value takes some thirty times the memory of the shortest JSON for it.
const MAX_VALUES: usize = 250_000;

/// One hit.
pub struct Document<'a> {
    /// As JSON strings, quotes included.
    pub id: &'a str,
    pub index: &'a str,
    pub source: Json<'a>,
}

#[derive(Debug)]
pub struct JsonPath {
    source: String,
    selector: Selector,
    /// The members that it starts with, before any step that can select several values.
    leading_members: Vec<String>,
    /// Whether it ends in `.length()`.
    measures: bool,
}

#[derive(Debug)]
enum Selector {
    Id,
    Index,
    /// Walked over the stored text, with no `Value` in between.
    Singular(Vec<Step>),
    General(serde_json_path::JsonPath),
}

#[derive(Debug)]
enum Step {
    Member(Name),
    Element(i64),
}

impl JsonPath {
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        let path = source.strip_suffix(".length()").unwrap_or(source);
        let mut leading_members = Vec::new();
        let selector = match path.strip_prefix("$.").unwrap_or(path) {
            "_id" => Selector::Id,
            "_index" => Selector::Index,
            _ if path.starts_with('/') || path.is_empty() => {
                let expected = "expected a JsonPath into the document, such as `$.a.b`";
                return Err(SyntaxError::new(source, 0, expected));
            }
            _ => {
                let standard = Standardised::from(path)?;
                let general = standard.parse(source)?;
                let (steps, rest) = singular_steps(&standard.text);
                for step in &steps {
                    if let Step::Member(name) = step {
                        leading_members.push(name.plain().to_owned());
                    }
                }
                if rest.is_empty() { Selector::Singular(steps) } else { Selector::General(general) }
            }
        };
        let measures = path.len() < source.len();
        Ok(Self { source: source.to_owned(), selector, leading_members, measures })
    }

    /// The field of the mapping in which all that it selects lies. `None` if that is the whole hit.
    pub fn field(&self) -> Option<String> {
        (!self.leading_members.is_empty()).then(|| self.leading_members.join("."))
    }

    pub fn is_singular(&self) -> bool {
        !matches!(self.selector, Selector::General(_))
    }

    pub fn reads_source(&self) -> bool {
        !matches!(self.selector, Selector::Id | Selector::Index)
    }

    /// The selected JSON, on one line and spelt as in the document.
    pub fn select(&self, document: &Document<'_>) -> Result<Option<String>, Rejection> {
        Ok(match &self.selector {
            _ if self.reads_source() && self.opens_too_much(&document.source) => {
                return Err(Kind::TooLarge.because(format!(
                    "`{self}` would open over {MAX_VALUES} values of the document; leave out what is not copied with `source_fields`"
                )));
            }
            Selector::Id => self.render(&Json::trusted(document.id)),
            Selector::Index => self.render(&Json::trusted(document.index)),
            Selector::Singular(steps) => {
                steps.iter().try_fold(&document.source, descend).and_then(|node| self.render(node))
            }
            Selector::General(path) => Some(self.select_all(path, &document.source)?),
        })
    }

    fn opens_too_much(&self, source: &Json<'_>) -> bool {
        let text = source.text();
        if text.len() < 2 * MAX_VALUES {
            return false;
        }
        let Selector::Singular(steps) = &self.selector else {
            let mut strings = json::StringTracker::default();
            let structure = text.bytes().filter(|byte| !strings.is_in_string(*byte));
            return structure.filter(|byte| b",[{".contains(byte)).count() > MAX_VALUES;
        };
        let mut node = source;
        for step in steps {
            if node.open_within(MAX_VALUES).is_none() {
                return true;
            }
            let Some(child) = descend(node, step) else { return false };
            node = child;
        }
        self.measures && node.open_within(MAX_VALUES).is_none()
    }

    /// The library needs a `Value`, which respells numbers, so only its locations are used.
    fn select_all(
        &self,
        path: &serde_json_path::JsonPath,
        source: &Json<'_>,
    ) -> Result<String, Rejection> {
        let value: Value = serde_json::from_str(&source.text()).map_err(|error| {
            let kind = if error.to_string().contains("recursion limit") {
                Kind::TooDeep
            } else {
                Kind::InvalidJson
            };
            kind.because(format!("`{self}` cannot read the document: {error}"))
        })?;
        let located = path.query_located(&value);
        let found = located.locations().filter_map(|location| {
            location.iter().try_fold(source, |node, element| match element {
                PathElement::Name(name) => descend(node, &Step::Member(Name::new(*name))),
                PathElement::Index(index) => descend(node, &Step::Element(*index as i64)),
            })
        });
        Ok(format!(
            "[{}]",
            found.filter_map(|node| self.render(node)).collect::<Vec<_>>().join(",")
        ))
    }

    fn render(&self, node: &Json<'_>) -> Option<String> {
        let text = node.text();
        match (node.shape(), self.measures) {
            (Shape::Array | Shape::Object, false) => Some(json::compact(&text)),
            (_, false) => Some(text.into_owned()),
            (Shape::Array | Shape::Object, true) => {
                Some(node.visible_positions().len().to_string())
            }
            (Shape::String, true) => Some(json::unquote(&text)?.chars().count().to_string()),
            (_, true) => None,
        }
    }
}

impl fmt::Display for JsonPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

fn descend<'n, 'a>(node: &'n Json<'a>, step: &Step) -> Option<&'n Json<'a>> {
    let position = match step {
        Step::Member(name) => node.find_member(name),
        Step::Element(index) => node.find_element(*index),
    };
    Some(&node.children()[position?].value)
}

/// A path in RFC 9535's spelling, with every member name in brackets and double quotes.
#[derive(Default)]
struct Standardised {
    text: String,
    /// For each byte of `text`, where in the user's path it came from.
    origins: Vec<usize>,
}

impl Standardised {
    fn from(path: &str) -> Result<Self, SyntaxError> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            let name = r#"[^\s.\[\]()=!<>&|,'"*?]+"#;
            let pattern = format!(
                r#"(?xs) ^\$ | (?<dots>^|\.\.?)(?<name>{name}) | '(?<single>(?:[^'\\]|\\.)*)' | "(?:[^"\\]|\\.)*"
                   | \.\. | \.\[ | [\s\[,(=<>]-?[0-9]+\.[0-9]+ | ."#
            );
            Regex::new(&pattern).expect("a valid pattern")
        });
        let mut standard = Self::default();
        if !path.starts_with('$') {
            standard.push(if path.starts_with('*') { "$." } else { "$" }, 0);
        }
        let mut depth = 0_usize;
        for token in TOKEN.captures_iter(path) {
            let whole = token.get_match();
            let spelling = match (token.name("name"), token.name("single")) {
                (Some(name), _) => {
                    let descent = if &token["dots"] == ".." { ".." } else { "" };
                    format!("{descent}[{}]", json::quote(name.as_str()))
                }
                (_, Some(text)) => {
                    format!("\"{}\"", text.as_str().replace(r"\'", "'").replace('"', "\\\""))
                }
                _ if whole.as_str() == ".[" => "[".to_owned(),
                _ => whole.as_str().to_owned(),
            };
            match spelling.as_bytes() {
                [b'(', ..] | b"[" => depth += 1,
                b")" | b"]" => depth = depth.saturating_sub(1),
                _ => {}
            }
            if depth > MAX_NESTING {
                return Err(SyntaxError::new(
                    path,
                    whole.start(),
                    format!("brackets nest {MAX_NESTING} deep at most"),
                ));
            }
            standard.push(&spelling, whole.start());
        }
        standard.origins.push(path.len());
        Ok(standard)
    }

    fn parse(&self, source: &str) -> Result<serde_json_path::JsonPath, SyntaxError> {
        const NOT_A_STEP: &str = "this step is not RFC 9535 JsonPath, as `.a`, `[0]`, `[*]`, `[?(@.a == 1)]` and `.length()` are";
        serde_json_path::JsonPath::parse(&self.text).map_err(|error| {
            let message = match error.message() {
                "parser error" => NOT_A_STEP.to_owned(),
                reason => format!("this is not JsonPath: {reason}"),
            };
            SyntaxError::new(source, self.origin_of(error.position()), message)
        })
    }

    fn push(&mut self, text: &str, origin: usize) {
        self.text.push_str(text);
        self.origins.resize(self.text.len(), origin);
    }

    fn origin_of(&self, position: usize) -> usize {
        self.origins.get(position).or(self.origins.last()).copied().unwrap_or(0)
    }
}

/// The single names and indices with which a standardised path starts, and the rest of it.
fn singular_steps(path: &str) -> (Vec<Step>, &str) {
    let mut rest = path.strip_prefix('$').unwrap_or(path).trim_start();
    let mut steps = Vec::new();
    loop {
        // Such a step reads as a JSON array of one element.
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<[Value; 1]>();
        match stream.next() {
            Some(Ok([Value::String(name)])) => steps.push(Step::Member(Name::new(name))),
            Some(Ok([index])) if let Some(index) = index.as_i64() => {
                steps.push(Step::Element(index))
            }
            _ => return (steps, rest),
        }
        rest = rest[stream.byte_offset()..].trim_start();
    }
}

#[cfg(test)]
mod tests;
