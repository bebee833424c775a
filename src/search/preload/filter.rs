//! Fits a lookup's `filter` to following. No I/O.
//!
//! Polls see only writes, so what the server filters must not change without one. Comparisons with
//! `now` are taken out and decided in memory. Any other clause that may change so is refused.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::time_filter::TimeFilter;
use crate::search::plan::{Class, Field, Indices, members, one_or_many};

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

pub struct FollowedFilter {
    /// Passes every document that the lookup's filter passes now, or will later.
    pub for_server: Vec<Value>,
    pub by_time: TimeFilter,
    /// Those that the clauses name.
    pub fields: BTreeSet<String>,
}

impl FollowedFilter {
    /// The error says why the filter cannot be followed, and what to do.
    pub fn new(clauses: &[Value], indices: &Indices) -> Result<Self, String> {
        let mut for_server = Vec::new();
        let mut by_time = TimeFilter::new();
        let mut fields = BTreeSet::new();
        for clause in clauses {
            let survey = Survey::of(clause, indices);
            if let Some(cause) = survey.unstable {
                return Err(format!(
                    "`filter` has {cause}, whose result can change without a write; store that result in the documents"
                ));
            }
            fields.extend(survey.fields);
            for_server.push(if survey.uses_now {
                by_time.add(clause, indices)?
            } else {
                clause.clone()
            });
        }
        Ok(Self { for_server, by_time, fields })
    }
}

/// The server adds an alias's filter to every search, so no part of it can be left out.
pub fn check_alias_filter(filter: &Value, indices: &Indices) -> Result<(), String> {
    match Survey::of(filter, indices) {
        Survey { unstable: Some(cause), .. } => Err(format!(
            "its alias filters by {cause}, whose result can change without a write; name the index itself"
        )),
        Survey { uses_now: true, .. } => {
            Err("its alias filters by `now`; name the index itself and put that clause in `filter`"
                .into())
        }
        _ => Ok(()),
    }
}

pub fn uses_now(clause: &Value, indices: &Indices) -> bool {
    Survey::of(clause, indices).uses_now
}

/// What a clause depends on.
#[derive(Default)]
struct Survey {
    fields: BTreeSet<String>,
    uses_now: bool,
    /// Something else than the time that can change the result.
    unstable: Option<String>,
}

impl Survey {
    fn of(clause: &Value, indices: &Indices) -> Self {
        let mut survey = Self::default();
        survey.add_clause(clause, indices);
        survey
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
        let mut fields = indices
            .open
            .values()
            .filter_map(|mapping| Field::find(mapping, name, false))
            .peekable();
        let may_be_date = match fields.peek() {
            Some(_) => fields.any(|field| matches!(field.class, Class::Date { .. })),
            None => kind == "range",
        };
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde_json::json;

    use super::*;
    use crate::search::plan::Mapping;

    #[test]
    fn a_clause_is_left_to_the_server_decided_in_memory_or_refused() {
        let mapping = Mapping::read(&json!({
            "properties": {"at": {"type": "date"}, "word": {"type": "keyword"}, "valid": {"type": "date_range"}},
            "runtime": {"age": {"type": "long"}},
        }));
        let indices = Indices::given("i".into(), BTreeMap::from([("i".into(), mapping.into())]));
        let outcome =
            |clause: Value| match FollowedFilter::new(std::slice::from_ref(&clause), &indices) {
                Ok(filter) if filter.for_server == [clause] => "on the server".to_owned(),
                Ok(_) => "in memory".to_owned(),
                Err(reason) => reason,
            };
        let past = json!({"range": {"at": {"lt": "now"}}});
        for (clause, expected) in [
            (json!({"term": {"word": "now"}}), "on the server"),
            (json!({"range": {"at": {"lt": "2030-01-01"}}}), "on the server"),
            (json!({"terms": {"word": ["a"], "boost": 2}}), "on the server"),
            (json!({"bool": {"must_not": past}}), "in memory"),
            (json!({"term": {"at": "now/d"}}), "in memory"),
            (json!({"range": {"valid": {"gte": "now"}}}), "`valid`"),
            (json!({"query_string": {"query": "at:[* TO now]"}}), "`query_string`"),
            (json!({"nested": {"path": "p", "query": past}}), "`nested`"),
            (
                json!({"bool": {"should": [past, past], "minimum_should_match": 2}}),
                "`minimum_should_match`",
            ),
            (json!({"bool": {"filter": [{"script": {}}]}}), "a `script` clause"),
            (
                json!({"terms": {"word": {"index": "a", "id": "1", "path": "p"}}}),
                "a `terms` lookup",
            ),
            (json!({"has_child": {}}), "a `has_child` clause"),
            (json!({"range": {"age": {"lt": 3}}}), "the runtime field `age`"),
        ] {
            let found = outcome(clause.clone());
            assert!(found.contains(expected), "{clause}: {found}");
        }
    }
}
