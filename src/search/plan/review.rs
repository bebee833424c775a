//! Finds the coordinates that cannot be asked, and what the server accepts but was probably not meant.

use std::collections::BTreeSet;

use serde_json::Value;

use super::mapping::{covers, members, strings};
use super::{Class, Group, Indices, MappedField, Mapping};
use crate::config::{Op, Problem};
use crate::rules::{Coordinate, Lookup, Takes};
use crate::suggest::did_you_mean;

pub struct Review<'a> {
    pub lookup: &'a Lookup,
    pub indices: &'a Indices,
    /// Those of the whole mappings, for suggestions.
    pub field_names: &'a BTreeSet<String>,
}

impl Review<'_> {
    /// Some index has to have the field, with a type that fits the coordinate.
    pub fn objection(&self, coordinate: &Coordinate) -> Option<String> {
        let mut first_objection = None;
        for mapping in self.indices.open.values() {
            if let Some(field) = MappedField::of_coordinate(mapping, coordinate) {
                first_objection.get_or_insert(field.objection(coordinate)?);
            }
        }
        let mut unknown =
            coordinate.fields().filter(|name| self.indices.fields_named(name).next().is_none());
        first_objection.or_else(|| {
            let name = unknown.next()?;
            let message = self.no_such_field(name)?;
            Some(self.about_missing_percolator(coordinate).unwrap_or(message))
        })
    }

    fn about_missing_percolator(&self, coordinate: &Coordinate) -> Option<String> {
        let mut fields = self.indices.open.values().flat_map(|mapping| mapping.definitions());
        let is_missing = coordinate.takes() == Some(Takes::Document)
            && !fields.any(|field| field.type_name() == "percolator");
        is_missing.then(|| {
            format!(
                "`{}` has no percolator; map `{}` with `type: percolator`, and store the saved queries in it",
                self.lookup.index, coordinate.field
            )
        })
    }

    /// `None` if the lookup allows that.
    pub fn no_such_field(&self, name: &str) -> Option<String> {
        if self.lookup.allow_unmapped {
            return None;
        }
        let mut fix = self.did_you_mean(name);
        if fix.is_empty() {
            fix = "; check its spelling, or set `allow_unmapped: true` if it comes later".into();
        }
        let index = &self.lookup.index;
        self.about_disabled(name).or(Some(format!("`{index}` has no field `{name}`{fix}")))
    }

    pub fn warnings(&self, groups: &[Group]) -> Vec<Problem> {
        let lookup = self.lookup;
        let mut warnings = Vec::new();
        let mut warn = |key: &str, message: Option<String>| {
            let warning =
                message.map(|message| Problem::new(format!("{}{key}", lookup.config_key), message));
            warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
        };
        if groups.is_empty() {
            let absence = format!("`{}` or one of its fields does not exist yet", lookup.index);
            warn("", Some(format!("{absence}; until then every lookup is a miss")));
        }
        for closed in self.indices.closed() {
            let fix = format!("open it, or leave it out with `-{closed}`");
            warn(".index", Some(format!("`{closed}` is closed, so its documents miss; {fix}")));
        }
        for (position, coordinate) in lookup.coordinates.iter().enumerate() {
            let key = format!(".{}", coordinate.config_key);
            warn(&key, self.about_disabled(&coordinate.field));
            warn(&key, self.about_unfit_index(coordinate));
            for group in groups.iter().filter(|_| lookup.query.is_none()) {
                warn(&key, about_field(coordinate, &group.fields[position]));
            }
        }
        if groups.is_empty() {
            return warnings;
        }
        for (position, copy) in lookup.copies.iter().enumerate() {
            if let Some(field) = copy.from.field() {
                let key = format!(".copy[{position}]");
                warn(&key, self.about_unknown_source(&field));
                warn(&key, self.about_source_left_out(&field));
            }
        }
        for name in fields_in_filter(lookup, true).into_iter().filter(|name| !name.starts_with('_'))
        {
            warn(".filter", self.about_filter_field(name));
        }
        warnings.extend(self.warnings_of_aggregates());
        warnings
    }

    fn did_you_mean(&self, name: &str) -> String {
        did_you_mean(name, self.field_names.iter().map(String::as_str))
    }

    /// Names the object around a field that keeps it from being indexed, if there is one.
    fn about_disabled(&self, name: &str) -> Option<String> {
        let mut parents = self.indices.open.values().flat_map(|mapping| mapping.parents(name));
        let parent = parents.find(|parent| parent.parameters["enabled"] == false)?;
        Some(format!(
            "`{}` has `enabled: false`, so `{name}` is not indexed and matches nothing; index the documents again with it enabled",
            parent.name
        ))
    }

    fn about_unfit_index(&self, coordinate: &Coordinate) -> Option<String> {
        self.indices.open.iter().find_map(|(index, mapping)| {
            let objection =
                MappedField::of_coordinate(mapping, coordinate)?.objection(coordinate)?;
            Some(format!("no document of `{index}` can match: in that index, {objection}"))
        })
    }

    fn about_unknown_source(&self, name: &str) -> Option<String> {
        let mappings = || self.indices.open.values();
        let mut definitions = mappings().filter_map(|mapping| mapping.get(name)).peekable();
        if definitions.peek().is_some() {
            let real = definitions.find_map(|definition| definition.alias_of())?;
            return Some(format!(
                "`{name}` is a field alias, which documents do not hold; copy `$.{real}`"
            ));
        }
        let below = format!("{name}.");
        let may_hold_it = |mapping: &Mapping| {
            mapping.names().any(|field| field.starts_with(&below))
                || mapping.parents(name).any(|parent| parent.hides_members())
        };
        if mappings().any(|mapping| may_hold_it(mapping)) {
            return None;
        }
        let mut fix = match name {
            "_distance" => "; a distance needs a coordinate with `op: near`".to_owned(),
            "_score" => "; for the hit's score write `_score`, without `$.`".to_owned(),
            _ if name == "_count" || name.starts_with("_aggregations") => {
                format!("; for a count or an aggregation write `{name}`, without `$.`")
            }
            _ => self.did_you_mean(name),
        };
        if fix.is_empty() {
            if mappings().any(|mapping| mapping.ignores_new_fields) {
                return None;
            }
            fix = "; check its spelling".to_owned();
        }
        Some(format!(
            "the mapping of `{}` has no field `{name}`, so there may be nothing to copy{fix}",
            self.lookup.index
        ))
    }

    fn about_source_left_out(&self, name: &str) -> Option<String> {
        if !is_included(name, self.lookup.source_fields.iter().map(String::as_str)) {
            return Some(format!(
                "`source_fields` leaves out `{name}`, so nothing is copied; add it there"
            ));
        }
        for (index, mapping) in &self.indices.open {
            let patterns = |list: &str| strings(&mapping.source[list]);
            let cause = if patterns("excludes").any(|pattern| covers(pattern, name)) {
                "excludes"
            } else if !is_included(name, patterns("includes")) {
                "includes"
            } else {
                continue;
            };
            return Some(format!(
                "`_source.{cause}` of `{index}` leaves out `{name}`, so nothing is copied; index the documents again with it kept"
            ));
        }
        None
    }

    pub fn about_filter_field(&self, name: &str) -> Option<String> {
        if let Some(message) = self.about_disabled(name) {
            return Some(message);
        }
        let Some(field) = self.indices.open.values().find_map(|mapping| mapping.field(name)) else {
            let hint = self.did_you_mean(name);
            return Some(format!(
                "`{}` has no field `{name}`, so no document matches that clause{hint}",
                self.lookup.index
            ));
        };
        let path = field.nested.last()?;
        fields_in_filter(self.lookup, false).contains(&name).then(|| {
format!(
            "`{name}` is in the nested object `{path}`, so no document matches that clause; wrap it in `nested: {{path: {path}, query: …}}`"
        )
    })
    }
}

fn about_field(coordinate: &Coordinate, field: &MappedField) -> Option<String> {
    let name = &coordinate.field;
    if field.class == Class::Text && coordinate.op == Op::Wildcard {
        return Some(format!(
            "`{name}` is a text field with no keyword sub-field, so a pattern has to fit one of its words; to match whole values, add a keyword sub-field and fill it with `_update_by_query`"
        ));
    }
    if field.class == Class::Unknown {
        return Some(format!(
            "`{name}` has the type {}, of which inlay cannot tell whether a match means equality; try it with `inlay explain`, or use a keyword field",
            field.type_name
        ));
    }
    let limit = field.ignore_above?;
    let consequence = if coordinate.op == Op::Wildcard {
        "fits no pattern"
    } else if coordinate.or_missing && field.target == *name {
        "counts as missing, and so matches every lookup key"
    } else {
        return None;
    };
    Some(format!(
        "`{}` has `ignore_above: {limit}`, so a longer value {consequence}; raise it if documents have such values",
        field.target
    ))
}

/// With no pattern, all is included. A pattern may also name something inside the field.
fn is_included<'a>(name: &str, patterns: impl Iterator<Item = &'a str>) -> bool {
    let mut patterns = patterns.peekable();
    let inside = format!("{name}.");
    patterns.peek().is_none()
        || patterns.any(|pattern| {
            covers(pattern, name) || pattern.starts_with(&inside) || pattern.starts_with("*.")
        })
}

/// The fields that the commonest clauses of the lookup's filter name.
pub fn fields_in_filter(lookup: &Lookup, enters_nested: bool) -> Vec<&str> {
    let mut fields = Vec::new();
    for clause in &lookup.filter {
        collect_fields(clause, enters_nested, &mut fields);
    }
    fields
}

pub fn collect_fields<'a>(query: &'a Value, enters_nested: bool, fields: &mut Vec<&'a str>) {
    for inner in query.as_array().into_iter().flatten() {
        collect_fields(inner, enters_nested, fields);
    }
    for (kind, body) in members(query) {
        match kind.as_str() {
            "exists" => fields.extend(body["field"].as_str().filter(|name| !name.contains('*'))),
            "term" | "terms" | "match" | "match_phrase" | "range" | "prefix" | "wildcard" => {
                let names = members(body).map(|(name, _)| name.as_str());
                fields.extend(names.filter(|name| *name != "boost"));
            }
            "nested" if !enters_nested => {}
            _ => collect_fields(body, enters_nested, fields),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The servers of the tests have no searchable type that inlay does not know.
    #[test]
    fn a_type_that_is_not_known_is_warned_of() {
        let mapping =
            Mapping::read(&json!({"properties": {"k": {"type": "icu_collation_keyword"}}}));
        let lookups =
            crate::rules::compiled(json!([{"name": "a", "index": "i", "coordinates": "/k => k"}]));
        let field = MappedField::find(&mapping, "k", true).unwrap();
        let warning = about_field(&lookups[0].coordinates[0], &field).unwrap();
        assert!(warning.contains("cannot tell whether a match means equality"), "{warning}");
    }
}
