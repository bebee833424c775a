//! Builds the search for one key.

mod clause;

use serde_json::{Value, json};

use super::failure::ServerError;
use super::plan::{Class, Field, Plan};
use crate::config::Op;
use crate::record::{Kind, Rejection};
use crate::rules::{Coordinate, Lookup, key_parts};

/// A coordinate's clause, before any `nested` wrappers.
struct Condition<'a> {
    coordinate: &'a Coordinate,
    field: &'a Field,
    clause: Value,
}

impl Plan {
    pub fn search_for(&self, lookup: &Lookup, key: &str) -> Result<Value, Rejection> {
        let must = wrap_nested(self.conditions(lookup, key).collect::<Result<_, _>>()?, 0);
        Ok(self.body(lookup, lookup.hits.page_size(), json!({"must": must})))
    }

    /// Whether any document matches just these coordinates of a key that `search_for` accepts.
    pub fn search_by(&self, lookup: &Lookup, key: &str, coordinates: &[usize]) -> Value {
        let conditions = self.conditions(lookup, key).flatten().enumerate();
        let chosen = conditions
            .filter(|(position, _)| coordinates.contains(position))
            .map(|(_, condition)| condition);
        json!({"size": 1, "_source": false, "query": {"bool": {"must": wrap_nested(chosen.collect(), 0)}}})
    }

    /// The server's reason is left out, since it quotes the value.
    pub fn refusal(&self, lookup: &Lookup, error: &ServerError) -> Rejection {
        let paths: Vec<_> =
            lookup.coordinates.iter().map(|coordinate| format!("`{}`", coordinate.path)).collect();
        let fields: Vec<_> = self.fields.iter().map(Field::describe).collect();
        Kind::BadKey.because(format!(
            "the server refuses the value of {} for {}: {}",
            paths.join(", "),
            fields.join(", "),
            error.kind
        ))
    }

    /// A search with values that no field refuses. If it fails, no record is to blame.
    pub fn probe(&self, lookup: &Lookup) -> Result<Value, Rejection> {
        let sample = |(coordinate, field): (&Coordinate, &Field)| {
            let value = match field.class {
                Class::Date { .. } => "0",
                Class::Boolean => "true",
                Class::Ip => r#""0.0.0.0""#,
                Class::Geo => r#""BBOX (0, 1, 1, 0)""#,
                _ => r#""0""#,
            };
            if coordinate.op == Op::Any { format!("[{value}]") } else { value.to_owned() }
        };
        let parts: Vec<_> = lookup.coordinates.iter().zip(&self.fields).map(sample).collect();
        self.search_for(lookup, &parts.join("\n"))
    }

    /// Completes the clauses of a `bool` query with the lookup's filter, order and source fields.
    pub fn body(&self, lookup: &Lookup, size: usize, mut clauses: Value) -> Value {
        if !lookup.filter.is_empty() {
            clauses["filter"] = json!(lookup.filter);
        }
        let mut body = json!({"size": size, "track_total_hits": false, "query": {"bool": null}});
        body["query"]["bool"] = clauses;
        if !self.sort.is_empty() {
            body["sort"] = json!(self.sort);
        }
        if !lookup.needs_source() {
            body["_source"] = json!(false);
        } else if !lookup.source_fields.is_empty() {
            body["_source"] = json!(lookup.source_fields);
        }
        body
    }

    fn conditions<'a>(
        &'a self,
        lookup: &'a Lookup,
        key: &'a str,
    ) -> impl Iterator<Item = Result<Condition<'a>, Rejection>> {
        lookup.coordinates.iter().zip(&self.fields).zip(key_parts(key)).map(
            |((coordinate, field), value)| {
                let mut clause = clause::build(coordinate, field, value)
                    .map_err(|error| coordinate.path.blame(error))?;
                if coordinate.or_missing {
                    clause = either_or_none(clause, json!({"exists": {"field": coordinate.field}}));
                }
                Ok(Condition { coordinate, field, clause })
            },
        )
    }
}

/// Conditions under one nested path share its wrapper, so that one element must meet them all.
fn wrap_nested(mut conditions: Vec<Condition<'_>>, depth: usize) -> Vec<Value> {
    let mut clauses = Vec::new();
    while !conditions.is_empty() {
        let Some(path) = conditions[0].field.nested.get(depth) else {
            clauses.push(conditions.remove(0).clause);
            continue;
        };
        let inside: Vec<_> = conditions
            .extract_if(.., |condition| condition.field.nested.get(depth) == Some(path))
            .collect();
        let is_optional = inside.iter().all(|condition| condition.coordinate.or_missing);
        let partly_unmapped = inside.iter().any(|condition| condition.field.partly_unmapped);
        let nested = |query: Value| {
            let mut nested = json!({"nested": {"path": path, "query": query}});
            if partly_unmapped {
                nested["nested"]["ignore_unmapped"] = json!(true);
            }
            nested
        };
        let clause = nested(json!({"bool": {"must": wrap_nested(inside, depth + 1)}}));
        clauses.push(if is_optional {
            either_or_none(clause, nested(json!({"match_all": {}})))
        } else {
            clause
        });
    }
    clauses
}

/// Matches what `clause` matches, and what `presence` does not.
fn either_or_none(clause: Value, presence: Value) -> Value {
    json!({"bool": {"should": [clause, {"bool": {"must_not": presence}}]}})
}
