//! Lookups that the server accepts, and that probably do not do what was meant.

use serde_json::Value;

use super::{Class, Field, Mapping, Mappings};
use crate::config::{Op, Problem};
use crate::rules::Lookup;
use crate::suggest::did_you_mean;

pub fn find(lookup: &Lookup, fields: &[Field], mappings: &Mappings) -> Vec<Problem> {
    let mut warnings = Vec::new();
    for (position, (coordinate, field)) in lookup.coordinates.iter().zip(fields).enumerate() {
        let consequence = match coordinate.op {
            _ if field.class != Class::Text => continue,
            Op::Text => continue,
            Op::Literal | Op::Any => {
                "it is matched by its words and `AB-200` will find `AB-200-XL`"
            }
            _ => "each of its words is compared alone",
        };
        let message = format!(
            "`{}` is a text field with no keyword sub-field, so {consequence}; add a keyword sub-field to match whole values",
            coordinate.field
        );
        warnings
            .push(Problem::new(format!("{}.coordinates[{position}]", lookup.config_key), message));
    }
    let is_unmapped = |name: &&str| {
        !name.starts_with('_') && mappings.values().all(|mapping| mapping.field(name).is_none())
    };
    for name in lookup.filter.iter().flat_map(fields_in).filter(is_unmapped) {
        let hint = did_you_mean(name, mappings.values().flat_map(Mapping::names));
        let message = format!(
            "`{}` has no field `{name}`, so no document matches that clause{hint}",
            lookup.index
        );
        warnings.push(Problem::new(format!("{}.filter", lookup.config_key), message));
    }
    warnings
}

/// The fields that a query's commonest clauses name.
fn fields_in(query: &Value) -> Vec<&str> {
    let of_clause = |(kind, body): (&String, _)| fields_of_clause(kind, body);
    match query {
        Value::Array(queries) => queries.iter().flat_map(fields_in).collect(),
        Value::Object(clauses) => clauses.iter().flat_map(of_clause).collect(),
        _ => Vec::new(),
    }
}

fn fields_of_clause<'a>(kind: &str, body: &'a Value) -> Vec<&'a str> {
    match kind {
        "exists" => body["field"].as_str().filter(|name| !name.contains('*')).into_iter().collect(),
        "term" | "terms" | "match" | "match_phrase" | "range" | "prefix" | "wildcard" => body
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .filter(|name| *name != "boost")
            .collect(),
        _ => fields_in(body),
    }
}
