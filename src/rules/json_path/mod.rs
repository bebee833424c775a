//! JsonPath over a hit: RFC 9535, and the spellings that NiFi users type.

mod standardise;
mod typing;

use std::fmt;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_json_path::PathElement;

use crate::record::json::{self, Json, Name, Shape};
use crate::record::path::{PlainPath, PlainStep, SyntaxError};
use crate::record::{Kind, Rejection, ValueType};
use standardise::Standardised;

/// An opened value takes some thirty times the memory of the shortest JSON for it.
const MAX_VALUES: usize = 250_000;

/// One hit. All of it is JSON.
pub struct Document<'a> {
    pub id: &'a str,
    pub index: &'a str,
    pub score: Option<&'a str>,
    pub distance: Option<&'a str>,
    pub source: Json<'a>,
}

/// The part of a hit that a path reads, or what the server works out over all of a key's documents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Document,
    Id,
    Index,
    Score,
    Distance,
    Count,
    Aggregations,
}

impl Source {
    /// Whether it has one value for a key, however many hits there are, and also for a miss.
    pub fn is_aggregate(self) -> bool {
        matches!(self, Self::Count | Self::Aggregations)
    }
}

/// What the meaning of a path depends on, beyond its text.
#[derive(Clone, Copy, Default)]
pub struct Dialect {
    pub dotted_names: bool,
    /// Otherwise `_distance` is a member like any other.
    pub has_distance: bool,
}

#[derive(Debug)]
pub struct JsonPath {
    written: String,
    source: Source,
    /// Walked over the stored text, with no `Value` in between.
    leading: PlainPath,
    /// The part that can select several values.
    general: Option<serde_json_path::JsonPath>,
    /// The steps that follow from each value that `general` selects.
    trailing: PlainPath,
    /// The members that it starts with, before any step that can select several values.
    leading_members: Vec<String>,
    /// The members after those, if only steps into arrays come between.
    trailing_members: Option<Vec<String>>,
    /// Whether it ends in `.length()`.
    measures: bool,
}

impl JsonPath {
    pub fn parse(written: &str, dialect: Dialect) -> Result<Self, SyntaxError> {
        let path = written.strip_suffix(".length()").unwrap_or(written);
        let source = match (path, path.strip_prefix("$.").unwrap_or(path)) {
            (_, "_id") => Source::Id,
            (_, "_index") => Source::Index,
            // Unlike those, these are names that a document can have.
            ("_score", _) => Source::Score,
            ("_count", _) => Source::Count,
            _ if path.split(['.', '[']).next() == Some("_aggregations") => Source::Aggregations,
            (_, "_distance") if dialect.has_distance => Source::Distance,
            _ => Source::Document,
        };
        let mut parsed = Self {
            written: written.to_owned(),
            source,
            leading: PlainPath::default(),
            general: None,
            trailing: PlainPath::default(),
            leading_members: Vec::new(),
            trailing_members: Some(Vec::new()),
            measures: path.len() < written.len(),
        };
        if source != Source::Document && !source.is_aggregate() {
            return Ok(parsed);
        }
        if path.starts_with('/') || path.is_empty() {
            let expected = "expected a JsonPath into the document, such as `$.a.b`";
            return Err(SyntaxError::new(written, 0, expected));
        }
        let standard = Standardised::from(path)?;
        let whole = standard.parse(written)?;
        let (steps, rest) = singular_steps(&standard.text);
        parsed.leading_members = steps.iter().filter_map(member_name).collect();
        parsed.trailing_members = members_past_arrays(rest);
        if rest.is_empty() {
            parsed.leading = PlainPath::new(steps, dialect.dotted_names);
        } else if dialect.dotted_names
            && let Some((middle, trailing)) = split_off_trailing(rest)
        {
            parsed.leading = PlainPath::new(steps, true);
            parsed.general = Some(middle);
            parsed.trailing = PlainPath::new(trailing, true);
        } else {
            parsed.general = Some(whole);
        }
        Ok(parsed)
    }

    /// The field of the mapping in which all that it selects lies. `None` if that is the whole hit.
    pub fn field(&self) -> Option<String> {
        let is_field = self.source == Source::Document && !self.leading_members.is_empty();
        is_field.then(|| self.leading_members.join("."))
    }

    /// The name that follows `_aggregations`.
    pub fn aggregation(&self) -> Option<&str> {
        let name = self.leading_members.get(1).filter(|_| self.source == Source::Aggregations);
        name.map(String::as_str)
    }

    /// The type of each value that it finds in one of this type. `None` if it surely finds none.
    pub fn type_within(&self, whole: &ValueType) -> Option<ValueType> {
        let path = self.written.strip_suffix(".length()").unwrap_or(&self.written);
        typing::type_at(whole, &Standardised::from(path).ok()?.text)
    }

    /// The type of what it selects, if [`Self::field`] has this one in the mapping. For
    /// `_aggregations` it is given the type of an object that holds them.
    pub fn value_type(&self, field: &ValueType) -> ValueType {
        let member = |object: ValueType, name: &String| match object {
            ValueType::Object(members) => {
                members.into_iter().find(|(own, _)| own == name).map(|member| member.1)
            }
            _ => None,
        };
        let single = match self.source {
            _ if self.measures => Some(ValueType::Long),
            Source::Id | Source::Index => Some(ValueType::String),
            Source::Score | Source::Distance => Some(ValueType::Double),
            Source::Count => Some(ValueType::Long),
            Source::Aggregations => self.type_within(field),
            Source::Document => self
                .trailing_members
                .as_ref()
                .and_then(|names| names.iter().try_fold(field.clone(), member)),
        };
        let single = single.unwrap_or(ValueType::Unknown);
        if self.is_singular() { single } else { ValueType::array_of(single) }
    }

    pub fn is_singular(&self) -> bool {
        self.general.is_none()
    }

    /// Whether it gives the length of what it finds.
    pub fn measures(&self) -> bool {
        self.measures
    }

    pub fn source(&self) -> Source {
        self.source
    }

    /// The selected JSON, on one line and spelt as in the document.
    pub fn select(&self, document: &Document<'_>) -> Result<Option<String>, Rejection> {
        let scalar = match self.source {
            Source::Document => return self.select_in(&document.source),
            Source::Id => Some(document.id),
            Source::Index => Some(document.index),
            Source::Score => document.score,
            Source::Distance => document.distance,
            Source::Count | Source::Aggregations => None,
        };
        Ok(scalar.and_then(|text| self.render(&Json::trusted(text))))
    }

    /// `source` is a document's, or an object that holds `_count` and `_aggregations`.
    pub fn select_in(&self, source: &Json<'_>) -> Result<Option<String>, Rejection> {
        let open = |node: &Json<'_>| self.open(node);
        let node = self.leading.find(source, &open)?;
        let Some(path) = &self.general else {
            if let Some(node) = node.filter(|_| self.measures) {
                self.open(node)?;
            }
            return Ok(node.and_then(|node| self.render(node)));
        };
        let mut found = Vec::new();
        for node in node.map(|node| self.select_all(path, node)).transpose()?.into_iter().flatten()
        {
            found.extend(self.trailing.find(node, &open)?.and_then(|node| self.render(node)));
        }
        Ok(Some(format!("[{}]", found.join(","))))
    }

    fn open(&self, node: &Json<'_>) -> Result<(), Rejection> {
        let fits =
            node.original_text().len() < 2 * MAX_VALUES || node.open_within(MAX_VALUES).is_some();
        if fits { Ok(()) } else { Err(self.too_many_values()) }
    }

    fn too_many_values(&self) -> Rejection {
        Kind::TooLarge.because(format!(
            "`{self}` would open over {MAX_VALUES} values of the document; leave out what is not copied with `source_fields`"
        ))
    }

    /// The library needs a `Value`, which respells numbers, so only its locations are used.
    fn select_all<'n, 'a>(
        &self,
        path: &serde_json_path::JsonPath,
        start: &'n Json<'a>,
    ) -> Result<Vec<&'n Json<'a>>, Rejection> {
        let text = start.original_text();
        if text.len() >= 2 * MAX_VALUES && json::count_children(text) > MAX_VALUES {
            return Err(self.too_many_values());
        }
        let value: Value = serde_json::from_str(text).map_err(|error| {
            let kind = if error.to_string().contains("recursion limit") {
                Kind::TooDeep
            } else {
                Kind::InvalidJson
            };
            kind.because(format!("`{self}` cannot read the document: {error}"))
        })?;
        let mut found = Vec::new();
        for location in path.query_located(&value).locations() {
            let steps = location.iter().map(|element| match element {
                PathElement::Name(name) => PlainStep::Member(Name::new(*name)),
                PathElement::Index(index) => PlainStep::Element(*index as i64),
            });
            found.extend(PlainPath::new(steps, false).find(start, &|node| self.open(node))?);
        }
        Ok(found)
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
        f.write_str(&self.written)
    }
}

/// Cuts the members with which a standardised path ends off the part before them, which starts a
/// path of its own. `None` if a filter in it reads `$`, whose meaning that would change.
fn split_off_trailing(path: &str) -> Option<(serde_json_path::JsonPath, Vec<PlainStep>)> {
    static TRAILING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"[\]*]((?:\["(?:[^"\\]|\\.)*"\])*)$"#).expect("a valid pattern")
    });
    let mut strings = json::StringTracker::default();
    if path.bytes().any(|byte| !strings.is_in_string(byte) && byte == b'$') {
        return None;
    }
    let (middle, trailing) = path.split_at(TRAILING.captures(path)?.get(1)?.start());
    let middle = serde_json_path::JsonPath::parse(&format!("${middle}")).ok()?;
    Some((middle, singular_steps(trailing).0))
}

/// The members in the rest of a standardised path, between and after its steps into arrays.
fn members_past_arrays(mut rest: &str) -> Option<Vec<String>> {
    let mut members = Vec::new();
    while !rest.is_empty() {
        let steps;
        (steps, rest) = singular_steps(typing::after_selector(rest)?);
        members.extend(steps.iter().filter_map(member_name));
    }
    Some(members)
}

fn member_name(step: &PlainStep) -> Option<String> {
    if let PlainStep::Member(name) = step { Some(name.plain().to_owned()) } else { None }
}

/// The single names and indices with which a standardised path starts, and the rest of it.
fn singular_steps(path: &str) -> (Vec<PlainStep>, &str) {
    let mut rest = path.strip_prefix('$').unwrap_or(path).trim_start();
    let mut steps = Vec::new();
    loop {
        // Such a step reads as a JSON array of one element.
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<[Value; 1]>();
        match stream.next() {
            Some(Ok([Value::String(name)])) => steps.push(PlainStep::Member(Name::new(name))),
            Some(Ok([index])) if let Some(index) = index.as_i64() => {
                steps.push(PlainStep::Element(index))
            }
            _ => return (steps, rest),
        }
        rest = rest[stream.byte_offset()..].trim_start();
    }
}

#[cfg(test)]
mod tests;
