//! Fits a lookup to the mappings of its indices.

mod field;
mod mapping;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use field::{Class, Field};
pub use mapping::{fetch as fetch_mappings, index_in_url};

use crate::config::{Op, Problem};
use crate::rules::{Coordinate, Lookup, SortField};
use crate::suggest::did_you_mean;
use mapping::Mapping;

type Mappings = BTreeMap<String, Mapping>;

/// All that a lookup's queries take from the mapping.
#[derive(Debug, PartialEq)]
pub struct Plan {
    /// One for each coordinate.
    pub fields: Vec<Field>,
    pub sort: Vec<Value>,
    pub warnings: Vec<Problem>,
    /// The indices whose mappings were read.
    pub indices: BTreeSet<String>,
}

impl Plan {
    /// `None` if nothing can match yet, and `allow_unmapped` accepts that.
    pub fn new(lookup: &Lookup, mappings: &Mappings) -> Result<Option<Self>, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut note = |key: String, message| {
            problems.push(Problem::new(format!("{}.{key}", lookup.config_key), message))
        };
        let mut fields = Vec::new();
        let mut sort = Vec::new();
        for (position, coordinate) in lookup.coordinates.iter().enumerate() {
            match coordinate_field(lookup, mappings, coordinate) {
                Ok(field) => fields.extend(field),
                Err(message) => note(format!("coordinates[{position}]"), message),
            }
        }
        for (position, entry) in lookup.sort.iter().enumerate() {
            match sort_clause(lookup, mappings, entry) {
                Ok(clause) => sort.extend(clause),
                Err(message) => note(format!("sort[{position}]"), message),
            }
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let warnings = warnings::find(lookup, &fields, mappings);
        Ok((fields.len() == lookup.coordinates.len() && !mappings.is_empty()).then_some(Self {
            fields,
            sort,
            warnings,
            indices: mappings.keys().cloned().collect(),
        }))
    }
}

fn coordinate_field(
    lookup: &Lookup,
    mappings: &Mappings,
    coordinate: &Coordinate,
) -> Result<Option<Field>, String> {
    match common_field(lookup, mappings, &coordinate.field, coordinate.op != Op::Text)? {
        Some(field) => field.objection(coordinate).map_or(Ok(Some(field)), Err),
        // No document has the field yet, and this coordinate accepts them all.
        None => Ok(coordinate.or_missing.then(|| Field::unmapped(&coordinate.field))),
    }
}

fn sort_clause(
    lookup: &Lookup,
    mappings: &Mappings,
    entry: &SortField,
) -> Result<Option<Value>, String> {
    let mut options = json!({"order": if entry.descending { "desc" } else { "asc" }});
    if entry.field == "_score" {
        return Ok(Some(json!({"_score": options})));
    }
    let Some(field) = common_field(lookup, mappings, &entry.field, true)? else {
        return Ok(None);
    };
    if field.partly_unmapped {
        options["unmapped_type"] = json!(field.type_name);
    }
    if let Some(path) = field.nested.last() {
        options["nested"] = json!({"path": path});
    }
    Ok(Some(json!({field.target: options})))
}

/// The field as all the indices that have it agree on it.
fn common_field(
    lookup: &Lookup,
    mappings: &Mappings,
    name: &str,
    whole: bool,
) -> Result<Option<Field>, String> {
    let found: Vec<_> = mappings
        .iter()
        .filter_map(|(index, mapping)| Some((index, Field::find(mapping, name, whole)?)))
        .collect();
    let Some(((first_index, first), others)) = found.split_first() else {
        if lookup.allow_unmapped {
            return Ok(None);
        }
        let hint = did_you_mean(name, mappings.values().flat_map(Mapping::names));
        let fix = if hint.is_empty() {
            "; check its spelling, or set `allow_unmapped: true` if it comes later"
        } else {
            &hint
        };
        return Err(format!("`{}` has no field `{name}`{fix}", lookup.index));
    };
    let common = others.iter().try_fold(first.clone(), |common, (index, field)| {
        common.merge(field).ok_or_else(|| {
            format!(
                "the indices need different clauses for `{name}`: {} in `{first_index}`, but {} in `{index}`; \
                 map it alike in both, or look them up separately",
                first.describe(),
                field.describe()
            )
        })
    })?;
    Ok(Some(Field { partly_unmapped: found.len() < mappings.len(), ..common }))
}
