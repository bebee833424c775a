//! Reads YAML for the configuration and for test files. Values know their lines and their spelling.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::de::IgnoredAny;
use yaml_rust2::parser::Parser;
use yaml_rust2::scanner::TScalarStyle;
use yaml_rust2::{Event, ScanError, Yaml};

use crate::record::json::{self, MAX_DEPTH, Shape};
use crate::suggest::unknown_key;

/// Aliases can make a small file stand for any size.
const MAX_SIZE: usize = 256 << 20;

pub struct Mistake {
    pub line: usize,
    pub message: String,
    /// Given if the text is not YAML at all.
    pub syntax_error: Option<ScanError>,
}

pub struct YamlNode {
    pub line: usize,
    pub json: String,
    /// A scalar as it was written, without any quotes.
    pub(super) text: String,
    /// Whether it is a scalar with no quotes, so that YAML decides its type.
    pub(super) is_plain: bool,
    /// A map's keys and values take turns.
    children: Vec<Rc<YamlNode>>,
}

impl Mistake {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into(), syntax_error: None }
    }
}

impl From<ScanError> for Mistake {
    fn from(error: ScanError) -> Self {
        let fix =
            "indent with spaces, close each bracket, and quote text that holds `: `, `#` or commas";
        Self {
            line: error.marker().line(),
            message: format!("this is not YAML: {}; {fix}", error.info()),
            syntax_error: Some(error),
        }
    }
}

pub fn parse(text: &str) -> Result<Rc<YamlNode>, Mistake> {
    let mut builder =
        TreeBuilder { parser: Parser::new_from_str(text), anchors: BTreeMap::new(), size: 0 };
    let Some(document) = builder.next_node(0)? else {
        return Ok(YamlNode::scalar(1, String::new(), true).into());
    };
    match builder.next_node(0)? {
        Some(second) => {
            Err(second.mistake("a second document begins here; give it a file of its own"))
        }
        None => Ok(document),
    }
}

struct TreeBuilder<'t> {
    parser: Parser<std::str::Chars<'t>>,
    anchors: BTreeMap<usize, Rc<YamlNode>>,
    size: usize,
}

impl TreeBuilder<'_> {
    /// `None` at the end of a list, a map or the text.
    fn next_node(&mut self, depth: usize) -> Result<Option<Rc<YamlNode>>, Mistake> {
        let (event, marker) = self.parser.next_token()?;
        let line = marker.line();
        let (node, anchor): (Rc<YamlNode>, _) = match event {
            Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
            _ if depth > MAX_DEPTH => {
                return Err(Mistake::new(
                    line,
                    "this nests too deeply; write it as JSON in quotes",
                ));
            }
            Event::Alias(anchor) => match self.anchors.get(&anchor) {
                Some(node) => (node.clone(), 0),
                None => return Err(Mistake::new(line, "this alias is inside its own anchor")),
            },
            Event::Scalar(text, style, anchor, tag) => {
                let is_plain =
                    style == TScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                (YamlNode::scalar(line, text, is_plain).into(), anchor)
            }
            Event::SequenceStart(anchor, _) => {
                (YamlNode::list(line, self.children(depth)?).into(), anchor)
            }
            Event::MappingStart(anchor, _) => {
                (YamlNode::map(line, self.children(depth)?)?.into(), anchor)
            }
            // The start of the text, or the start or the end of a document.
            _ => return self.next_node(depth),
        };
        self.size += node.json.len();
        if self.size > MAX_SIZE {
            return Err(node.mistake(
                "the file is too large at this point, with its aliases expanded; split it",
            ));
        }
        self.anchors.insert(anchor, node.clone());
        Ok(Some(node))
    }

    fn children(&mut self, depth: usize) -> Result<Vec<Rc<YamlNode>>, Mistake> {
        std::iter::from_fn(|| self.next_node(depth + 1).transpose()).collect()
    }
}

impl YamlNode {
    /// Only what JSON spells as a number is one, so `007` stays text.
    fn scalar(line: usize, text: String, is_plain: bool) -> Self {
        let is_number = || {
            text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                && serde_json::from_str::<IgnoredAny>(&text).is_ok()
        };
        let json = match Yaml::from_str(&text) {
            Yaml::Null if is_plain => "null".to_owned(),
            Yaml::Boolean(value) if is_plain => value.to_string(),
            _ if is_plain && is_number() => text.clone(),
            _ => json::quote(&text),
        };
        Self { line, json, text, is_plain, children: Vec::new() }
    }

    fn list(line: usize, children: Vec<Rc<Self>>) -> Self {
        let elements: Vec<_> = children.iter().map(|child| child.json.as_str()).collect();
        let json = format!("[{}]", elements.join(","));
        Self { line, json, text: String::new(), is_plain: false, children }
    }

    fn map(line: usize, children: Vec<Rc<Self>>) -> Result<Self, Mistake> {
        let (mut names, mut members) = (BTreeSet::new(), Vec::new());
        for [key, value] in children.as_chunks().0 {
            let name = key.text()?;
            if name == "<<" {
                return Err(key.mistake("YAML's merge key is not supported; write the fields out"));
            }
            if !names.insert(name) {
                return Err(key.mistake(format!(
                    "`{name}` is there twice; remove one, or start a new entry with `- `"
                )));
            }
            members.push(format!("{}:{}", json::quote(name), value.json));
        }
        let line = children.first().map_or(line, |key| key.line);
        let json = format!("{{{}}}", members.join(","));
        Ok(Self { line, json, text: String::new(), is_plain: false, children })
    }

    pub fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake::new(self.line, message)
    }

    pub fn shape(&self) -> Shape {
        Shape::of(&self.json)
    }

    pub fn text(&self) -> Result<&str, Mistake> {
        match self.shape() {
            Shape::Array | Shape::Object => {
                Err(self.mistake("expected text here; put it in quotes"))
            }
            _ => Ok(&self.text),
        }
    }

    /// Anything but a list stands for a list of itself, and null for an empty one.
    pub fn elements(&self) -> Vec<&Self> {
        match self.shape() {
            Shape::Array => self.children.iter().map(|child| &**child).collect(),
            Shape::Null => Vec::new(),
            _ => vec![self],
        }
    }

    /// Each key with its value. `example` shows what is expected.
    pub fn entries(&self, example: &str) -> Result<Vec<(&Self, &Self)>, Mistake> {
        if !matches!(self.shape(), Shape::Object | Shape::Null) {
            return Err(self.mistake(format!("expected a map here, as in `{example}`")));
        }
        Ok(self.members().collect())
    }

    pub(super) fn members(&self) -> impl Iterator<Item = (&Self, &Self)> {
        self.children.as_chunks().0.iter().map(|[key, value]| (&**key, &**value))
    }

    /// The values of a map that may have only these keys.
    pub fn fields<const N: usize>(
        &self,
        names: [&str; N],
        example: &str,
    ) -> Result<[Option<&Self>; N], Mistake> {
        let mut values = [None; N];
        for (key, value) in self.entries(example)? {
            let position = names.iter().position(|name| *name == key.text);
            values[position.ok_or_else(|| {
                key.mistake(format!("`{}`: {}", key.text, unknown_key(&key.text, &names)))
            })?] = Some(value);
        }
        Ok(values)
    }
}
