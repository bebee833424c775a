//! Fits a lookup to the mappings of its indices, and builds its searches. Only `metadata` and `unfilled` do I/O.

mod address;
mod aggregations;
mod catalog;
mod cells;
mod clause;
mod closings;
mod condition;
mod dates;
mod field;
mod field_type;
mod filling;
mod form;
mod geo;
mod key_values;
mod mapping;
mod matcher;
mod metadata;
mod narrowest;
pub mod percolation;
mod places;
pub mod query;
mod rank;
mod review;
mod sort;
mod stored;
mod stored_range;
mod unfilled;
mod value_type;
pub mod whole_values;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

pub use address::{Address, names_directly};
pub use aggregations::{DOCUMENTS, SCORED, UNKNOWN_INDICES};
pub use catalog::{Catalog, Indices, Mark};
pub use cells::Cells;
pub use condition::MatchResult;
pub use field::MappedField;
pub use field_type::Class;
pub use form::{Form, Scale};
pub use mapping::{Mapping, members, one_or_many};
pub use matcher::{HitValues, Matcher, PointLimits, Probe};
pub use metadata::Metadata;
pub use stored::{doc_value, text_of, values_of};
pub use value_type::{copied_types, value_type};

use crate::config::{Problem, Problems};
use crate::rules::{Coordinate, Lookup, SortOrder, Source, Takes};
use crate::search::failure::SearchFailure;
use aggregations::AggregationPlan;
use narrowest::Narrowest;
use rank::Ranking;
use review::Review;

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
    pub aggregations: AggregationPlan,
    /// The search's `_source`, unless that is the default.
    pub source: Option<Value>,
    pub warnings: Vec<Problem>,
}

/// Indices that map the coordinates' fields alike, and so are asked alike.
#[derive(Debug)]
pub struct Group {
    pub indices: Vec<String>,
    /// One for each coordinate.
    pub fields: Vec<MappedField>,
}

impl Plan {
    /// `field_names` are those of the whole mappings, for suggestions.
    pub fn new(
        lookup: &Arc<Lookup>,
        indices: &Arc<Indices>,
        field_names: &BTreeSet<String>,
    ) -> Result<Self, Problems> {
        let review = Review { lookup, indices, field_names };
        let mut problems = Vec::new();
        let mut note = |key: &str, message: Option<String>| {
            let key = format!("{}.{key}", lookup.config_key);
            problems.extend(message.map(|message| Problem::new(key, message)));
        };
        for coordinate in &lookup.coordinates {
            note(&coordinate.config_key, review.objection(coordinate));
        }
        let mut sort = Vec::new();
        for (position, entry) in lookup.sort.iter().enumerate() {
            if entry.order == SortOrder::Narrowest {
                continue;
            }
            let key = format!("sort[{position}]");
            match sort::clause(indices, entry) {
                Ok(Some(clause)) => sort.push(clause),
                Ok(None) => note(&key, review.no_such_field(&entry.field)),
                Err(message) => note(&key, Some(message)),
            }
        }
        let groups = group(lookup, indices);
        let narrowest = Narrowest::new(lookup, &groups).unwrap_or_else(|message| {
            note("sort", Some(message));
            None
        });
        let ranking = Ranking::new(&lookup.sort, indices, narrowest);
        if ranking.fields() < sort.len() {
            note("sort", sort::objection_to_sorting_here(indices, &lookup.sort));
        }
        for (position, coordinate) in lookup.coordinates.iter().enumerate() {
            let objection = |group| whole_values::objection(lookup, indices, group, position);
            note(&coordinate.config_key, groups.iter().find_map(objection));
        }
        let lacks_source = |name: &&String| indices.open[*name].source["enabled"] == false;
        if lookup.needs_source()
            && let Some(name) = groups.iter().flat_map(|group| &group.indices).find(lacks_source)
        {
            let fix = "index the documents again with `_source` enabled";
            note(
                "copy",
                Some(format!("`{name}` does not keep the `_source` that this reads; {fix}")),
            );
        }
        problems.extend(review.objections_to_aggregates(&groups));
        if !problems.is_empty() {
            return Err(Problems::from_iter(problems));
        }
        let matchers = Matcher::for_groups(lookup, &groups);
        Ok(Self {
            listed: matchers.as_ref().map_or(Vec::new(), |matchers| listed(lookup, matchers)),
            matchers,
            aggregations: AggregationPlan::new(lookup, indices),
            warnings: review.warnings(&groups),
            source: source(lookup, indices, &groups, &ranking),
            ranking,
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

    pub fn group_of(&self, index: &str) -> Option<usize> {
        self.groups.iter().position(|group| group.indices.iter().any(|name| name == index))
    }

    pub fn fields(&self) -> impl Iterator<Item = &MappedField> {
        self.groups.iter().flat_map(|group| &group.fields)
    }

    /// Whether the server compares some field only roughly, so that hits have to be checked.
    pub fn checks_hits(&self) -> bool {
        let mut groups = self.groups.iter();
        groups.any(|group| whole_values::checked_fields(&self.lookup, group).next().is_some())
    }

    pub fn cannot_preload(&self, message: String) -> SearchFailure {
        SearchFailure::needs_fix(format!("{}.preload", self.lookup.config_key), message)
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
    fields.extend(lookup.coordinates.iter().flat_map(Coordinate::fields).cloned());
    // A percolated document may have any field of the mapping.
    fields.extend(lookup.takes(Takes::Document).then(|| "*".to_owned()));
    fields.extend(lookup.sort.iter().map(|entry| entry.field.clone()));
    fields.extend(review::fields_in_filter(lookup, true).into_iter().map(String::from));
    fields.extend(aggregations::fields_in_use(lookup).into_iter().map(String::from));
    fields
}

fn group(lookup: &Lookup, indices: &Indices) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    for (name, mapping) in &indices.open {
        let usable = |coordinate: &Coordinate| match MappedField::of_coordinate(mapping, coordinate)
        {
            Some(field) => field.objection(coordinate).is_none().then_some(field),
            // No document has the field yet, and this coordinate accepts them all.
            None => coordinate.or_missing.then(|| MappedField::unmapped(&coordinate.field)),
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

fn source(
    lookup: &Lookup,
    indices: &Indices,
    groups: &[Group],
    ranking: &Ranking,
) -> Option<Value> {
    let checked = groups.iter().flat_map(|group| whole_values::checked_fields(lookup, group));
    let checked_names = BTreeSet::from_iter(checked.flat_map(|field| &field.source_names));
    if !lookup.needs_source() && checked_names.is_empty() {
        let ranges =
            BTreeSet::from_iter(ranking.narrowest.iter().flat_map(Narrowest::source_names));
        return Some(if ranges.is_empty() { json!(false) } else { json!(ranges) });
    }
    let mut includes = lookup.source_fields.clone();
    if !includes.is_empty() {
        // No copy can reach those that are not listed: `whole_values::objection` sees to that.
        includes.extend(checked_names.into_iter().cloned());
    }
    let mut omitting = indices.open.values().filter(|mapping| mapping.omits_vectors);
    if omitting.any(|mapping| may_copy_a_vector(lookup, mapping)) {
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
