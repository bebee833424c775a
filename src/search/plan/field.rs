//! What the mapping says about how to ask for one field.

use serde_json::Value;

use super::field_type::{Class, FieldType};
use super::form::Form;
use super::mapping::{Definition, Mapping};
use crate::config::Op;
use crate::rules::{Coordinate, Takes};

#[derive(Clone, Debug, PartialEq)]
pub struct MappedField {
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
    /// How many numbers a vector has, if the mapping says so.
    pub dimensions: Option<usize>,
    /// For a percolator, the names of all that its index has.
    pub percolators: Vec<String>,
    /// Whether `match` might cut the value into words.
    pub may_analyse_queries: bool,
    /// Other indices of the lookup map it otherwise, and must not fail the search for it.
    pub is_unmapped_elsewhere: bool,
    /// How inlay can compare its values, or else why it cannot.
    pub form: Result<Form, &'static str>,
}

impl MappedField {
    /// In bytes. Lucene indexes no longer term.
    pub const MAX_TERM_SIZE: usize = 32_766;
    /// In bytes. The server refuses a longer id.
    const MAX_ID_SIZE: usize = 512;

    /// With `whole`, an analysed field is replaced by its keyword sub-field if it has one.
    pub fn find(mapping: &Mapping, name: &str, whole: bool) -> Option<Self> {
        let mut definition = mapping.field(name).filter(|field| !mapping.is_disabled(field))?;
        if whole
            && FieldType::named(definition.type_name()).class.is_analysed()
            && let Some(keyword) = mapping.keyword_of(&definition)
        {
            definition = keyword;
        }
        let FieldType { class, form, .. } = FieldType::named(definition.type_name());
        let parameters = &definition.parameters;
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
        let mut source_names = Vec::new();
        if class.is_analysed() || matches!(form, Some(Form::Range(_))) {
            source_names = mapping.source_names(&definition.name);
        }
        let mut percolators = Vec::new();
        if definition.type_name() == "percolator" {
            let all = mapping.definitions().filter(|other| other.type_name() == "percolator");
            percolators.extend(all.map(|other| other.name.clone()));
        }
        Some(Self {
            dimensions: dimensions(parameters),
            percolators,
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
            source_names,
            may_analyse_queries: class == Class::Unknown
                || parameters["split_queries_on_whitespace"] == true,
            is_unmapped_elsewhere: false,
            form: comparable_form(form, &definition, mapping),
            target: definition.name,
            nested: definition.nested,
        })
    }

    pub fn of_coordinate(mapping: &Mapping, coordinate: &Coordinate) -> Option<Self> {
        let Some(place) = &coordinate.place_in_query else {
            let is_by_words = matches!(coordinate.op, Op::Words | Op::Text);
            return Self::find(mapping, &coordinate.field, !is_by_words);
        };
        // The first of several fields stands for them all only if they read a value alike.
        let mut fields = place.fields.iter().map(|name| Self::find(mapping, name, false));
        let first = fields.next()??;
        fields.all(|other| other.is_some_and(|other| other.class == first.class)).then_some(first)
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
            dimensions: None,
            percolators: Vec::new(),
            may_analyse_queries: false,
            is_unmapped_elsewhere: true,
            form: Ok(Form::Unmapped),
        }
    }

    pub fn is_unmapped(&self) -> bool {
        self.form == Ok(Form::Unmapped)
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
        let takes = coordinate.takes();
        let fix = match (self.class, coordinate.op) {
            _ if takes == Some(Takes::Document) && self.type_name != "percolator" => {
                "`percolate` needs a field of the type percolator, which holds the saved queries"
            }
            _ if takes == Some(Takes::Vector) && !self.type_name.ends_with("_vector") => {
                "a search by vector needs a dense_vector field, or on OpenSearch a knn_vector"
            }
            (Class::Geo, _) if takes == Some(Takes::Point) => return None,
            _ if takes == Some(Takes::Point) => {
                "`geo_distance` needs a geo_point or geo_shape field"
            }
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
            (_, Op::Wildcard) if !self.may_hold_text() => {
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

    fn may_hold_text(&self) -> bool {
        use Class::{Constant, Index, Keyword, Other, Unknown};
        self.class.is_analysed()
            || matches!(self.class, Keyword | Constant | Index | Other | Unknown)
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

/// Elasticsearch and OpenSearch have different names for these parameters.
fn dimensions(parameters: &Value) -> Option<usize> {
    let count = parameters["dims"].as_u64().or(parameters["dimension"].as_u64())? as usize;
    let packs_bits = parameters["element_type"] == "bit" || parameters["data_type"] == "binary";
    Some(if packs_bits { count / 8 } else { count })
}

/// The error says why a hit's values may not tell which keys it answers.
fn comparable_form(
    of_type: Option<Form>,
    definition: &Definition,
    mapping: &Mapping,
) -> Result<Form, &'static str> {
    let parameters = &definition.parameters;
    let normalizer = parameters["normalizer"].as_str();
    let form = match of_type {
        Some(Form::Keyword { .. }) => Form::Keyword { is_lower_case: normalizer.is_some() },
        Some(form) => form,
        None => return Err("is not a keyword, a number, a boolean, a date, an address or a range"),
    };
    let is_range = matches!(form, Form::Range(_));
    let is_sub_field = mapping.name_in_source(&definition.name) != definition.name;
    let doubts = [
        (!definition.nested.is_empty(), "is in a nested object"),
        (
            normalizer.is_some_and(|name| !mapping.lower_case_normalizers.contains(name)),
            "has a normalizer that may do more than put letters in lower case",
        ),
        (parameters["doc_values"] == false, "has no doc values"),
        (
            is_range && (is_sub_field || !mapping.source.is_null()),
            "is a range, and `_source` may lack it",
        ),
        (parameters["split_queries_on_whitespace"] == true, "splits queries into words"),
        (
            parameters["norms"] == true || parameters["index_options"] == "freqs",
            "scores its documents unequally",
        ),
        (parameters["runtime"] == true, "is a runtime field"),
        (definition.name.contains('*'), "has a name that reads as a pattern"),
    ];
    doubts.into_iter().find(|(applies, _)| *applies).map_or(Ok(form), |(_, doubt)| Err(doubt))
}
