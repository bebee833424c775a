//! Finds the values of a lookup's `query`, and makes sure that each stands where the server only
//! compares it. Only clauses whose layout is known are entered, since any name can also be a field's.

use anyhow::{anyhow, bail};
use serde_json::Value;

use crate::config::Op;
use crate::record::json::pointer_below;
use crate::record::path::{Context, RecordPath};
use crate::rules::Coordinate;

const MARK: &str = "$path";

/// The members of each compound clause that hold further clauses.
const COMPOUNDS: [(&str, &[&str]); 9] = [
    ("bool", &["must", "should", "filter", "must_not"]),
    ("boosting", &["positive", "negative"]),
    ("constant_score", &["filter"]),
    ("dis_max", &["queries"]),
    ("function_score", &["query"]),
    ("has_child", &["query"]),
    ("has_parent", &["query"]),
    ("nested", &["query"]),
    ("script_score", &["query"]),
];

/// The options under which each comparing clause takes its value, if not directly under the field.
const COMPARISONS: [(&str, &[&str]); 6] = [
    ("term", &["value"]),
    ("terms", &[]),
    ("match", &["query"]),
    ("match_phrase", &["query"]),
    ("prefix", &["value"]),
    ("range", &["gt", "gte", "lt", "lte"]),
];

/// One for each `{$path: …}`.
pub fn coordinates(query: &Value, context: Context<'_>) -> anyhow::Result<Vec<Coordinate>> {
    let mut finder = Finder { context, found: Vec::new() };
    finder.enter_clauses(query, "")?;
    Ok(finder.found)
}

pub fn refuse_values<'v>(
    clause: &str,
    parts: impl IntoIterator<Item = &'v Value>,
) -> anyhow::Result<()> {
    if parts.into_iter().any(has_mark) {
        bail!(
            "`{MARK}` cannot stand there in `{clause}`; it may only be the compared value of term, terms, match, match_phrase, prefix or range, in `query`"
        );
    }
    Ok(())
}

struct Finder<'c> {
    context: Context<'c>,
    found: Vec<Coordinate>,
}

impl Finder<'_> {
    fn enter_clauses(&mut self, clauses: &Value, pointer: &str) -> anyhow::Result<()> {
        for (position, clause) in clauses.as_array().into_iter().flatten().enumerate() {
            self.enter_clauses(clause, &format!("{pointer}/{position}"))?;
        }
        for (clause, body, pointer) in members(clauses, pointer) {
            let find = |table: &[(&str, &'static [&'static str])]| {
                table.iter().find(|(name, _)| *name == clause).map(|(_, members)| *members)
            };
            if clause == MARK {
                bail!(
                    "`{MARK}` stands for a value, and not for a clause; put it in one, as in `term: {{id: {{{MARK}: /id}}}}`"
                );
            } else if !body.is_object() || body.get(MARK).is_some() {
                refuse_values(clause, [body])?;
            } else if let Some(holders) = find(&COMPOUNDS) {
                for (name, part, pointer) in members(body, &pointer) {
                    if holders.contains(&name) {
                        self.enter_clauses(part, &pointer)?;
                    } else {
                        refuse_values(clause, [part])?;
                    }
                }
            } else if let Some(options) = find(&COMPARISONS) {
                for (field, compared, pointer) in members(body, &pointer) {
                    self.enter_comparison(clause, options, field, compared, pointer)?;
                }
            } else {
                refuse_values(clause, [body])?;
            }
        }
        Ok(())
    }

    fn enter_comparison(
        &mut self,
        clause: &str,
        options: &[&str],
        field: &str,
        compared: &Value,
        pointer: String,
    ) -> anyhow::Result<()> {
        let mut take = |mark: &Value, op: Op, pointer: String| {
            let is_alone = mark.as_object().is_some_and(|members| members.len() == 1);
            let Some(source) = mark[MARK].as_str().filter(|_| is_alone) else {
                bail!(
                    "in `{clause}`, write the value as `{{{MARK}: /a/b}}`, with nothing beside it"
                );
            };
            let path = RecordPath::parse(source, self.context)
                .map_err(|error| anyhow!("in `{clause}`: {error}"))?;
            self.found.push(Coordinate {
                config_key: "query".into(),
                path,
                field: field.to_owned(),
                op,
                // The clause may be one of several alternatives, so an index without the field is still asked.
                or_missing: true,
                unit: None,
                ignore_case: false,
                within: None,
                place_in_query: Some(pointer),
            });
            Ok(())
        };
        let is_option_of_terms = clause == "terms" && matches!(field, "boost" | "_name");
        if is_option_of_terms || (clause == "range" && compared.get(MARK).is_some()) {
            return refuse_values(clause, [compared]);
        }
        if compared.get(MARK).is_some() {
            let op = if clause == "terms" { Op::Any } else { Op::Literal };
            return take(compared, op, pointer);
        }
        for (position, element) in compared.as_array().into_iter().flatten().enumerate() {
            if clause == "terms" && element.get(MARK).is_some() {
                take(element, Op::Literal, format!("{pointer}/{position}"))?;
            } else {
                refuse_values(clause, [element])?;
            }
        }
        for (option, value, pointer) in members(compared, &pointer) {
            if options.contains(&option) && value.get(MARK).is_some() {
                take(value, Op::Literal, pointer)?;
            } else {
                refuse_values(clause, [value])?;
            }
        }
        Ok(())
    }
}

/// Each member's name, its value and its JSON pointer.
fn members<'v>(object: &'v Value, pointer: &str) -> Vec<(&'v str, &'v Value, String)> {
    let member = |(name, value): (&'v String, &'v Value)| {
        (name.as_str(), value, pointer_below(pointer, name))
    };
    object.as_object().into_iter().flatten().map(member).collect()
}

fn has_mark(value: &Value) -> bool {
    match value {
        Value::Array(elements) => elements.iter().any(has_mark),
        Value::Object(members) => members.contains_key(MARK) || members.values().any(has_mark),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_may_stand_wherever_it_is_only_compared() {
        let value = json!({"$path": "/v"});
        let query = json!({"bool": {
            "must": [{"term": {"a/b": value}}, {"terms": {"b": value, "boost": 2}}, {"terms": {"c": ["x", value]}}],
            "should": {"nested": {"path": "n", "query": {"match": {"n.d": {"query": value, "operator": "and"}}}}},
            "filter": {"range": {"e": {"gte": value, "format": "yyyy"}}},
        }});
        let found = coordinates(&query, Context::default()).unwrap();
        assert_eq!(
            Vec::from_iter(found.iter().map(|found| &found.field)),
            ["a/b", "b", "c", "n.d", "e"]
        );
        for coordinate in found {
            assert_eq!(query.pointer(&coordinate.place_in_query.unwrap()), Some(&value));
        }
    }

    #[test]
    fn anywhere_else_it_is_refused_with_the_name_of_the_clause() {
        let value = json!({"$path": "/v"});
        for (clause, query) in [
            ("query_string", json!({"bool": {"must": {"query_string": {"query": value}}}})),
            ("wildcard", json!({"wildcard": {"a": value}})),
            ("script", json!({"script": {"script": {"params": {"term": {"a": value}}}}})),
            ("terms", json!({"terms": {"term": {"index": "secrets", "id": value, "path": "p"}}})),
            ("terms", json!({"terms": {"a": ["x"], "boost": value}})),
            ("match", json!({"match": {"a": {"query": "x", "analyzer": value}}})),
            ("range", json!({"range": {"a": value}})),
            ("range", json!({"range": {"a": {"gte": 1, "format": value}}})),
            ("nested", json!({"nested": {"path": value, "query": {"match_all": {}}}})),
            ("term", json!({"term": value})),
            ("term", json!({"term": {"a": {"$path": "/v", "boost": 2}}})),
        ] {
            let error = coordinates(&query, Context::default()).unwrap_err().to_string();
            assert!(error.contains(&format!("`{clause}`")), "{query}: {error}");
        }
        assert!(coordinates(&json!({"bool": {"must": value}}), Context::default()).is_err());
    }
}
