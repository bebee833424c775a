//! What a clause of a filter depends on: which fields, the time, or something else. No I/O.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::search::plan::{Class, Indices, members, one_or_many};

/// Clauses whose members are named after fields.
const BY_FIELD: [&str; 16] = [
    "term",
    "terms",
    "terms_set",
    "range",
    "prefix",
    "wildcard",
    "regexp",
    "fuzzy",
    "match",
    "match_phrase",
    "match_phrase_prefix",
    "match_bool_prefix",
    "geo_bounding_box",
    "geo_distance",
    "geo_polygon",
    "geo_shape",
];
/// Clauses whose text may name any field.
const BY_TEXT: [&str; 4] =
    ["query_string", "simple_query_string", "multi_match", "combined_fields"];
/// The members in which a compound clause holds other clauses.
const INNER: [&str; 6] = ["must", "filter", "should", "must_not", "query", "queries"];

static NOW: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bnow\b").expect("it is valid"));

/// The server adds an alias's filter to every search, so no part of it can be left out.
pub fn check_alias_filter(filter: &Value, indices: &Indices) -> Result<(), String> {
    match Dependencies::of(filter, indices) {
        Dependencies { unstable: Some(cause), .. } => Err(format!(
            "its alias filters by {cause}, whose result can change without a write; name the index itself"
        )),
        Dependencies { uses_now: true, .. } => {
            Err("its alias filters by `now`; name the index itself and put that clause in `filter`"
                .into())
        }
        _ => Ok(()),
    }
}

#[derive(Default)]
pub struct Dependencies {
    pub fields: BTreeSet<String>,
    pub uses_now: bool,
    /// Something else than the time that can change the result.
    pub unstable: Option<String>,
}

impl Dependencies {
    pub fn of(clause: &Value, indices: &Indices) -> Self {
        let mut dependencies = Self::default();
        dependencies.add_clause(clause, indices);
        dependencies
    }

    fn add_clause(&mut self, clause: &Value, indices: &Indices) {
        for (kind, body) in members(clause) {
            match kind.as_str() {
                "match_all" | "match_none" | "ids" | "parent_id" => {}
                "bool" | "constant_score" | "dis_max" | "nested" => {
                    for inner in INNER.iter().flat_map(|member| one_or_many(&body[member])) {
                        self.add_clause(inner, indices);
                    }
                }
                "exists" => self.add_field(body["field"].as_str().unwrap_or_default(), indices),
                kind if BY_TEXT.contains(&kind) => {
                    self.uses_now |= has_date_math(kind, &body["query"])
                }
                kind if BY_FIELD.contains(&kind) => {
                    for (name, operand) in members(body) {
                        self.add_comparison(kind, name, operand, indices);
                    }
                }
                kind => self.unstable = Some(format!("a `{kind}` clause")),
            }
        }
    }

    fn add_comparison(&mut self, kind: &str, name: &str, operand: &Value, indices: &Indices) {
        self.add_field(name, indices);
        if (kind == "terms" && operand.is_object()) || operand.get("indexed_shape").is_some() {
            self.unstable = Some(format!("a `{kind}` lookup"));
        }
        if operand.get("minimum_should_match_script").is_some() {
            self.unstable = Some("a script".into());
        }
        // To a keyword, `now` is a word like any other. The field of an alias's filter may not have been read.
        let fields = Vec::from_iter(indices.fields_named(name));
        let may_be_date = fields.iter().any(|field| matches!(field.class, Class::Date { .. }))
            || (fields.is_empty() && kind == "range");
        self.uses_now |= may_be_date && NOW.is_match(&operand.to_string());
    }

    fn add_field(&mut self, name: &str, indices: &Indices) {
        let mut definitions = indices.open.values().filter_map(|mapping| mapping.field(name));
        if definitions.any(|definition| definition.parameters["runtime"] == true) {
            self.unstable = Some(format!("the runtime field `{name}`"));
        }
        self.fields.insert(name.to_owned());
    }
}

/// Only a query string can compare a field with a date amid other words.
fn has_date_math(kind: &str, text: &Value) -> bool {
    let text = text.as_str().unwrap_or_default();
    NOW.find(text).is_some_and(|found| kind == "query_string" || found.start() == 0)
}
