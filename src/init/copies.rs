//! Chooses what to copy from a hit.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::joins::Join;
use super::secrets::{is_secret_name, is_secret_value};
use super::walk::{ELEMENT, walk};
use crate::record::json::{self, Json, Shape};
use crate::search::Profile;

const MOST_COPIES: usize = 10;

/// Objects are copied member by member, so that none takes along a secret that it gains later.
#[derive(Default)]
pub struct CopyChoice {
    /// By their dotted names.
    pub fields: Vec<String>,
    pub secrets: Vec<String>,
    /// Whether one of `fields` needs `dotted_names: either`.
    pub is_dotted: bool,
}

/// A scalar or an array in the documents.
#[derive(Default)]
struct SeenField {
    names: Vec<String>,
    is_array: bool,
    is_dotted: bool,
    is_secret: bool,
}

impl CopyChoice {
    /// With `needs_types`, only single values whose type the mapping gives are chosen.
    pub fn of(profile: &Profile, join: &Join, needs_types: bool) -> Self {
        let mut choice = Self::default();
        for seen in seen_fields(&profile.documents) {
            let field = seen.names.join(".");
            let is_key = join.pairs.iter().any(|pair| pair.field == field);
            if is_key || !seen.names.iter().all(|name| is_identifier(name)) {
                continue;
            }
            if seen.is_secret {
                choice.secrets.push(field);
                continue;
            }
            let has_type = !seen.is_array && profile.typed_fields.contains(&field);
            // `a.b` and `a_b` would have one column.
            let overlaps = |other: &String| {
                is_below(other, &field)
                    || is_below(&field, other)
                    || other.replace('.', "_") == field.replace('.', "_")
            };
            if (has_type || !needs_types)
                && choice.fields.len() < MOST_COPIES
                && !choice.fields.iter().any(overlaps)
            {
                choice.is_dotted |= seen.is_dotted;
                choice.fields.push(field);
            }
        }
        choice
    }
}

fn seen_fields(documents: &[String]) -> impl Iterator<Item = SeenField> {
    let mut fields = IndexMap::<String, SeenField>::new();
    let mut secret_paths = HashMap::new();
    for document in documents {
        walk(&Json::trusted(document), |spot, value| {
            let shape = value.shape();
            if matches!(shape, Shape::Null | Shape::Object) {
                return;
            }
            // An array is copied whole, so it answers for all that is in it.
            let path = spot.path.split_once(ELEMENT).map_or(spot.path.as_str(), |(array, _)| array);
            let new = || SeenField { names: spot.names.clone(), ..SeenField::default() };
            let seen = fields.entry(path.to_owned()).or_insert_with(new);
            seen.is_array |= shape == Shape::Array;
            seen.is_dotted |= spot.is_dotted && spot.element.is_none();
            seen.is_secret |= *secret_paths
                .entry(spot.path.clone())
                .or_insert_with(|| is_secret_name(&spot.path));
            seen.is_secret |= shape == Shape::String
                && json::unquote(value.original_text()).is_some_and(|text| is_secret_value(&text));
        });
    }
    fields.into_values()
}

fn is_below(field: &str, object: &str) -> bool {
    field.strip_prefix(object).is_some_and(|rest| rest.starts_with('.'))
}

/// Such a name needs no quotes in a path, and suits every format.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
