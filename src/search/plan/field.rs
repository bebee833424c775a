//! What the mapping says about how to ask for one field.

use serde_json::Value;

use super::form::Form;
use super::mapping::{Definition, Mapping};
use crate::config::Op;
use crate::rules::Coordinate;

/// Field types, as far as they need different treatment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Id,
    Index,
    Keyword,
    /// Has the same value in all documents of an index.
    Constant,
    /// Indexed by its words, so that hits have to be checked where the whole value counts.
    Text,
    /// Indexed by a simplified form of its value, so that hits have to be checked.
    Completion,
    /// Signed, of so many bits.
    Integer(u32),
    Number,
    Boolean,
    Date {
        nanos: bool,
    },
    Ip,
    Geo,
    Object,
    /// A type whose term query is known to mean equality, or for a range, containment.
    Other,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// The name in the query: the keyword sub-field's, where that is asked.
    pub target: String,
    pub nested: Vec<String>,
    pub class: Class,
    pub type_name: String,
    /// Longer values were not indexed.
    pub ignore_above: Option<usize>,
    /// The value of a [`Class::Constant`].
    pub constant: Option<String>,
    /// A date's format, if it is not the default.
    pub format: Option<String>,
    /// The analyzer that documents went through, if searches go through another.
    pub index_analyzer: Option<String>,
    /// For a field whose values are read from `_source`, the names that they have there.
    pub source_names: Vec<String>,
    /// Whether `match` might cut the value into words.
    pub may_analyse_queries: bool,
    /// Other indices of the lookup map it otherwise, and must not fail the search for it.
    pub is_unmapped_elsewhere: bool,
    /// How inlay can compare its values, or else why it cannot.
    pub form: Result<Form, &'static str>,
}

impl Field {
    /// In bytes. Lucene indexes no longer term.
    pub const MAX_TERM_SIZE: usize = 32_766;
    /// In bytes. The server refuses a longer id.
    const MAX_ID_SIZE: usize = 512;

    /// With `whole`, an analysed field is replaced by its keyword sub-field if it has one.
    pub fn find(mapping: &Mapping, name: &str, whole: bool) -> Option<Self> {
        let mut definition = mapping.field(name).filter(|field| !mapping.is_disabled(field))?;
        if whole
            && matches!(class_of(&definition), Class::Text | Class::Completion)
            && let Some(keyword) = mapping.keyword_of(&definition)
        {
            definition = keyword;
        }
        let (class, parameters) = (class_of(&definition), &definition.parameters);
        let text = |parameter: &str| match &parameters[parameter] {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        let constant = text("value").filter(|_| class == Class::Constant);
        // It takes its value from the first document, so no document has it yet.
        if class == Class::Constant && constant.is_none() {
            return None;
        }
        let index_wide = mapping
            .ignore_above
            .filter(|_| matches!(definition.type_name(), "keyword" | "wildcard" | "flattened"));
        let ignore_above = parameters["ignore_above"].as_u64().or(index_wide);
        let is_read_from_source = matches!(class, Class::Text | Class::Completion)
            || definition.type_name().ends_with("_range");
        Some(Self {
            class,
            type_name: definition.type_name().to_owned(),
            ignore_above: ignore_above
                .filter(|limit| *limit < i32::MAX as u64)
                .map(|limit| limit as usize),
            constant,
            format: text("format"),
            index_analyzer: text("search_analyzer")
                .filter(|_| class == Class::Text)
                .map(|_| text("analyzer").unwrap_or_else(|| "default".to_owned())),
            source_names: if is_read_from_source {
                mapping.source_names(&definition.name)
            } else {
                Vec::new()
            },
            may_analyse_queries: class == Class::Unknown
                || parameters["split_queries_on_whitespace"] == true,
            is_unmapped_elsewhere: false,
            form: Form::of(&definition, mapping),
            target: definition.name,
            nested: definition.nested,
        })
    }

    pub fn unmapped(name: &str) -> Self {
        Self {
            target: name.to_owned(),
            nested: Vec::new(),
            class: Class::Other,
            type_name: "unmapped".to_owned(),
            ignore_above: None,
            constant: None,
            format: None,
            index_analyzer: None,
            source_names: Vec::new(),
            may_analyse_queries: false,
            is_unmapped_elsewhere: true,
            form: Ok(Form::Unmapped),
        }
    }

    /// Whether the index would hold this text as it is, and the server read it as it is spelt.
    pub fn holds_as_spelt(&self, text: &str) -> bool {
        match self.class {
            Class::Index => Self::is_one_index_name(text),
            Class::Id => (1..=Self::MAX_ID_SIZE).contains(&text.len()),
            // Bytes are never fewer than characters, so this errs towards the plain way, which is precise.
            _ => text.len() <= self.ignore_above.unwrap_or(usize::MAX).min(Self::MAX_TERM_SIZE),
        }
    }

    /// Why the coordinate cannot be asked of this field, whatever the value.
    pub fn objection(&self, coordinate: &Coordinate) -> Option<String> {
        let fix = match (self.class, coordinate.op) {
            (Class::Object, _) => "name a field inside it",
            (_, Op::Near) if self.type_name != "geo_point" => "`op: near` needs a geo_point field",
            (Class::Geo, op) if !matches!(op, Op::Intersects | Op::Near) => {
                "use `op: intersects` or `op: near`"
            }
            // These ignore case anyway.
            (Class::Text, Op::Literal | Op::Any) if coordinate.unit.is_none() => return None,
            _ if coordinate.ignore_case && !self.holds_keywords() => {
                "`ignore_case` needs a keyword field"
            }
            (class, Op::Intersects) if class != Class::Geo => {
                "`op: intersects` needs a geo_shape or geo_point field"
            }
            (class, Op::Wildcard)
                if !matches!(
                    class,
                    Class::Keyword
                        | Class::Constant
                        | Class::Index
                        | Class::Text
                        | Class::Completion
                        | Class::Other
                        | Class::Unknown
                ) =>
            {
                "`op: wildcard` needs a keyword or text field"
            }
            (class, _) if coordinate.unit.is_some() && !matches!(class, Class::Date { .. }) => {
                "remove `unit`, which is for dates"
            }
            _ => return None,
        };
        Some(format!("`{}` has the type {}; {fix}", coordinate.field, self.type_name))
    }

    /// The server reads any other value of `_index` as a pattern, a list, a cluster or date math.
    pub fn is_one_index_name(text: &str) -> bool {
        !text.contains(['*', ',', ':', '<']) && !matches!(text, "" | "_all")
    }

    pub fn holds_keywords(&self) -> bool {
        matches!(self.class, Class::Keyword | Class::Constant) || self.type_name == "wildcard"
    }

    pub fn holds_numbers(&self) -> bool {
        matches!(self.class, Class::Integer(_) | Class::Number)
            || (self.class == Class::Other && self.type_name.ends_with("_range"))
    }

    pub fn describe(&self) -> String {
        let inside = self.nested.last().map(|path| format!(" in nested `{path}`"));
        let format = match (self.class, &self.format) {
            (Class::Date { .. }, Some(format)) => format!(" in the format `{format}`"),
            (Class::Date { .. }, None) => " in the default format, ISO 8601".to_owned(),
            _ => String::new(),
        };
        format!("`{}` ({}{format}{})", self.target, self.type_name, inside.unwrap_or_default())
    }
}

fn class_of(definition: &Definition) -> Class {
    match definition.type_name() {
        "_id" => Class::Id,
        "_index" => Class::Index,
        "keyword" => Class::Keyword,
        "constant_keyword" => Class::Constant,
        "completion" => Class::Completion,
        "text" | "match_only_text" | "search_as_you_type" | "annotated_text" => Class::Text,
        "long" => Class::Integer(64),
        "integer" => Class::Integer(32),
        "short" => Class::Integer(16),
        "byte" => Class::Integer(8),
        "unsigned_long" | "double" | "float" | "half_float" | "scaled_float" => Class::Number,
        "boolean" => Class::Boolean,
        "date" | "date_range" => Class::Date { nanos: false },
        "date_nanos" => Class::Date { nanos: true },
        "ip" | "ip_range" => Class::Ip,
        "geo_shape" | "geo_point" => Class::Geo,
        "object" | "nested" => Class::Object,
        "wildcard" | "version" | "flattened" | "flat_object" | "join" | "integer_range"
        | "long_range" | "float_range" | "double_range" => Class::Other,
        _ => Class::Unknown,
    }
}
