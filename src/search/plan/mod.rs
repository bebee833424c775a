//! Fits a lookup to the mappings of its indices, and builds its searches. Only `metadata` does I/O.

mod address;
mod catalog;
mod cells;
mod clause;
mod closings;
mod condition;
mod dates;
mod field;
mod form;
mod geo;
mod key_values;
mod mapping;
mod matcher;
mod metadata;
pub mod query;
mod rank;
mod sort;
mod span;
mod stored;
mod types;
mod warnings;
pub mod whole_values;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

pub use address::{Address, names_directly};
pub use catalog::{Catalog, Indices, Mark};
pub use cells::Cells;
pub use condition::Verdict;
pub use field::{Class, Field};
pub use form::{Form, Scale};
pub use mapping::Mapping;
pub use matcher::{HitValues, Limits, Matcher, Probe};
pub use metadata::Metadata;
pub use stored::{doc_value, values_of};
pub use types::value_type;

use crate::config::{Op, Problem};
use crate::rules::{Coordinate, Lookup, Source};
use crate::suggest::did_you_mean;
use rank::Ranking;

/// All that a lookup's searches take from one reading of the mappings.
pub struct Plan {
    pub lookup: Arc<Lookup>,
    pub indices: Arc<Indices>,
    /// Leaves out the indices in which nothing can match. With no group, every key is a miss.
    pub groups: Vec<Group>,
    index_coordinate: Option<usize>,
    /// One for each group, or else the reason that only the server can match keys.
    matchers: Result<Vec<Matcher>, String>,
    /// The positions of the coordinates whose values a fold lists. Empty if keys do not fold.
    pub listed: Vec<usize>,
    pub sort: Vec<Value>,
    pub ranking: Ranking,
    /// The search's `_source`, unless that is the default.
    pub source: Option<Value>,
    pub warnings: Vec<Problem>,
}

/// Indices that map the coordinates' fields alike, and so are asked alike.
#[derive(Debug)]
pub struct Group {
    pub indices: Vec<String>,
    /// One for each coordinate.
    pub fields: Vec<Field>,
}

impl Plan {
    /// `field_names` are those of the whole mappings, for suggestions.
    pub fn new(
        lookup: &Arc<Lookup>,
        indices: &Arc<Indices>,
        field_names: &BTreeSet<String>,
    ) -> Result<Self, Vec<Problem>> {
        let mut problems = Vec::new();
        let mut note = |key: String, message: String| {
            problems.push(Problem::new(format!("{}.{key}", lookup.config_key), message));
        };
        for coordinate in &lookup.coordinates {
            if let Err(message) = check_coordinate(lookup, indices, coordinate, field_names) {
                note(coordinate.config_key.clone(), message);
            }
        }
        let mut sort = Vec::new();
        for (position, entry) in lookup.sort.iter().enumerate() {
            match sort::clause(indices, entry) {
                Ok(Some(clause)) => sort.push(clause),
                Ok(None) if lookup.allow_unmapped => {}
                Ok(None) => {
                    note(
                        format!("sort[{position}]"),
                        no_such_field(lookup, indices, &entry.field, field_names),
                    );
                }
                Err(message) => note(format!("sort[{position}]"), message),
            }
        }
        let ranking = Ranking::new(&lookup.sort, indices);
        if ranking.fields() < sort.len()
            && let Some(message) = sort::objection_to_sorting_here(indices, &lookup.sort)
        {
            note("sort".into(), message);
        }
        let groups = group(lookup, indices);
        for (position, coordinate) in lookup.coordinates.iter().enumerate() {
            let objection = |group| whole_values::objection(lookup, indices, group, position);
            if let Some(message) = groups.iter().find_map(objection) {
                note(coordinate.config_key.clone(), message);
            }
        }
        let lacks_source = |name: &&String| indices.open[*name].source["enabled"] == false;
        if lookup.needs_source()
            && let Some(name) = groups.iter().flat_map(|group| &group.indices).find(lacks_source)
        {
            note(
                "copy".into(),
                format!(
                    "`{name}` does not keep the `_source` that this reads; index the documents again with `_source` enabled"
                ),
            );
        }
        if !problems.is_empty() {
            return Err(problems);
        }
        let matchers = Matcher::for_groups(lookup, &groups);
        Ok(Self {
            listed: matchers.as_ref().map_or(Vec::new(), |matchers| listed(lookup, matchers)),
            matchers,
            ranking,
            warnings: warnings::find(lookup, indices, &groups, field_names),
            source: source(lookup, indices, &groups),
            lookup: lookup.clone(),
            indices: indices.clone(),
            groups,
            index_coordinate: lookup.index_coordinate(),
            sort,
        })
    }

    pub fn why_only_the_server_matches(&self) -> Option<&str> {
        self.matchers.as_ref().err().map(String::as_str)
    }

    /// Empty if only the server can match keys.
    pub fn matchers(&self) -> &[Matcher] {
        self.matchers.as_deref().unwrap_or_default()
    }

    pub fn matcher(&self, group: usize) -> &Matcher {
        &self.matchers()[group]
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.groups.iter().flat_map(|group| &group.fields)
    }

    /// Whether the server compares some field only roughly, so that hits have to be checked.
    pub fn checks_hits(&self) -> bool {
        let mut groups = self.groups.iter();
        groups.any(|group| whole_values::checked_fields(&self.lookup, group).next().is_some())
    }

    /// Whether `index` may come to stand for other indices than it does now.
    pub fn is_indirect(&self) -> bool {
        !self.indices.expression.split(',').all(|entry| self.indices.open.contains_key(entry))
    }
}

fn listed(lookup: &Lookup, matchers: &[Matcher]) -> Vec<usize> {
    let mut listed = Vec::from_iter(0..lookup.coordinates.len());
    listed.retain(|position| {
        matchers.iter().all(|matcher| matcher.conditions[*position].can_be_listed())
    });
    // The index alone would fetch all of its documents.
    if listed.iter().all(|position| lookup.coordinates[*position].field == "_index") {
        listed.clear();
    }
    listed
}

/// The fields whose mapping bears on the lookup or on its warnings.
fn fields_in_use(lookup: &Lookup) -> Vec<String> {
    let mut fields: Vec<_> = lookup.copies.iter().filter_map(|copy| copy.from.field()).collect();
    fields.extend(lookup.coordinates.iter().map(|coordinate| coordinate.field.clone()));
    fields.extend(lookup.sort.iter().map(|entry| entry.field.clone()));
    fields.extend(warnings::fields_in_filter(lookup).into_iter().map(String::from));
    fields
}

fn field_for(mapping: &Mapping, coordinate: &Coordinate) -> Option<Field> {
    Field::find(
        mapping,
        &coordinate.field,
        !matches!(coordinate.op, Op::Words | Op::Text) && coordinate.place_in_query.is_none(),
    )
}

/// Some index has to have the field, with a type that fits the coordinate.
fn check_coordinate(
    lookup: &Lookup,
    indices: &Indices,
    coordinate: &Coordinate,
    field_names: &BTreeSet<String>,
) -> Result<(), String> {
    let mut first_objection = None;
    for field in indices.open.values().filter_map(|mapping| field_for(mapping, coordinate)) {
        let Some(objection) = field.objection(coordinate) else { return Ok(()) };
        first_objection.get_or_insert(objection);
    }
    match first_objection {
        Some(objection) => Err(objection),
        None if lookup.allow_unmapped => Ok(()),
        None => Err(no_such_field(lookup, indices, &coordinate.field, field_names)),
    }
}

fn no_such_field(
    lookup: &Lookup,
    indices: &Indices,
    name: &str,
    field_names: &BTreeSet<String>,
) -> String {
    if let Some(message) = warnings::disabled(indices, name) {
        return message;
    }
    let mut fix = did_you_mean(name, field_names.iter().map(String::as_str));
    if fix.is_empty() {
        fix = "; check its spelling, or set `allow_unmapped: true` if it comes later".into();
    }
    format!("`{}` has no field `{name}`{fix}", lookup.index)
}

fn group(lookup: &Lookup, indices: &Indices) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (name, mapping) in &indices.open {
        let usable = |coordinate: &Coordinate| match field_for(mapping, coordinate) {
            Some(field) => field.objection(coordinate).is_none().then_some(field),
            // No document has the field yet, and this coordinate accepts them all.
            None => coordinate.or_missing.then(|| Field::unmapped(&coordinate.field)),
        };
        let Some(fields) = lookup.coordinates.iter().map(usable).collect() else { continue };
        match groups.iter_mut().find(|group| group.fields == fields) {
            Some(group) => group.indices.push(name.clone()),
            None => groups.push(Group { indices: vec![name.clone()], fields }),
        }
    }
    for group in groups.iter_mut().filter(|group| group.indices.len() < indices.open.len()) {
        for field in &mut group.fields {
            field.is_unmapped_elsewhere = true;
        }
    }
    groups
}

fn source(lookup: &Lookup, indices: &Indices, groups: &[Group]) -> Option<Value> {
    let checked = groups.iter().flat_map(|group| whole_values::checked_fields(lookup, group));
    let checked_names = BTreeSet::from_iter(checked.flat_map(|field| &field.source_names));
    if !lookup.needs_source() && checked_names.is_empty() {
        return Some(json!(false));
    }
    let mut includes = lookup.source_fields.clone();
    if !includes.is_empty() {
        // No copy can reach those that are not listed: `whole_values::objection` sees to that.
        includes.extend(checked_names.into_iter().cloned());
    }
    if indices
        .open
        .values()
        .any(|mapping| mapping.omits_vectors && may_copy_a_vector(lookup, mapping))
    {
        return Some(json!({"exclude_vectors": false, "includes": includes}));
    }
    (!includes.is_empty()).then(|| json!(includes))
}

fn may_copy_a_vector(lookup: &Lookup, mapping: &Mapping) -> bool {
    lookup.copies.iter().filter(|copy| copy.from.source() == Source::Document).any(|copy| {
        let Some(field) = copy.from.field() else { return true };
        let mut vectors =
            mapping.definitions().filter(|found| found.type_name().contains("_vector"));
        vectors.any(|vector| vector.name.starts_with(&field) || field.starts_with(&vector.name))
    })
}
