//! What the mapping says about how to ask for one field.

use super::mapping::{Definition, Mapping};
use crate::config::Op;
use crate::rules::Coordinate;

/// Field types, as far as they need different treatment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    Id,
    Keyword,
    Text,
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
    Other,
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
    /// Some of the indices lack the field, and must not fail the search for it.
    pub partly_unmapped: bool,
    /// Why a hit's doc values may not tell which keys it answers.
    pub doubt: Option<&'static str>,
}

impl Field {
    /// With `whole`, a text field is replaced by its keyword sub-field if it has one.
    pub fn find(mapping: &Mapping, name: &str, whole: bool) -> Option<Self> {
        let mapped = mapping.field(name)?;
        let keyword =
            (whole && class_of(&mapped) == Class::Text).then(|| mapping.keyword_of(&mapped));
        let definition = keyword.flatten().unwrap_or(mapped);
        let index_wide = mapping
            .ignore_above
            .filter(|_| matches!(definition.type_name(), "keyword" | "wildcard" | "flattened"));
        Some(Self {
            class: class_of(&definition),
            type_name: definition.type_name().to_owned(),
            ignore_above: definition.parameters["ignore_above"]
                .as_u64()
                .or(index_wide)
                .map(|limit| limit as usize),
            partly_unmapped: false,
            doubt: doubt_about(&definition),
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
            partly_unmapped: true,
            doubt: Some("is not mapped yet"),
        }
    }

    /// The one way to ask for this field in two indices, if there is one.
    pub fn merge(&self, other: &Self) -> Option<Self> {
        let is_plain = |class| {
            matches!(
                class,
                Class::Keyword | Class::Integer(_) | Class::Number | Class::Boolean | Class::Other
            )
        };
        let class = match (self.class, other.class) {
            (mine, theirs) if mine == theirs => mine,
            (mine, theirs) if is_plain(mine) && is_plain(theirs) => Class::Other,
            _ => return None,
        };
        (self.target == other.target && self.nested == other.nested).then(|| Self {
            class,
            ignore_above: self.ignore_above.into_iter().chain(other.ignore_above).min(),
            doubt: self
                .doubt
                .or(other.doubt)
                .or((class != self.class).then_some("has other types in other indices")),
            ..self.clone()
        })
    }

    /// Why the coordinate cannot be asked of this field, whatever the value.
    pub fn objection(&self, coordinate: &Coordinate) -> Option<String> {
        let fix = match (self.class, coordinate.op) {
            (Class::Object, _) => "name a field inside it",
            (Class::Geo, op) if op != Op::Intersects => "use `op: intersects`",
            (class, Op::Intersects) if class != Class::Geo => {
                "`op: intersects` needs a geo_shape or geo_point field"
            }
            (class, Op::Wildcard)
                if !matches!(class, Class::Keyword | Class::Text | Class::Other) =>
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

    pub fn describe(&self) -> String {
        let inside = self.nested.last().map(|path| format!(" in nested `{path}`"));
        format!("`{}` ({}{})", self.target, self.type_name, inside.unwrap_or_default())
    }
}

fn doubt_about(definition: &Definition) -> Option<&'static str> {
    let parameters = &definition.parameters;
    let is_exact_type =
        matches!(class_of(definition), Class::Id | Class::Keyword | Class::Integer(_));
    let doubts = [
        (!is_exact_type, "is not a keyword, an integer or `_id`"),
        (!definition.nested.is_empty(), "is in a nested object"),
        (!parameters["normalizer"].is_null(), "has a normalizer"),
        (parameters["doc_values"] == false, "has no doc values"),
        (parameters["split_queries_on_whitespace"] == true, "splits queries into words"),
        (
            parameters["norms"] == true || parameters["index_options"] == "freqs",
            "scores its documents unequally",
        ),
        (parameters["runtime"] == true, "is a runtime field"),
        (definition.name.contains('*'), "has a name that reads as a pattern"),
    ];
    doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt))
}

fn class_of(definition: &Definition) -> Class {
    match definition.type_name() {
        "_id" => Class::Id,
        "keyword" => Class::Keyword,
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
        _ => Class::Other,
    }
}
