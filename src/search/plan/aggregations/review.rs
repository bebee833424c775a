//! Finds what cannot be counted or aggregated. The server would answer much of it with a plain 0.

use std::mem::discriminant;

use super::types;
use crate::config::Problem;
use crate::rules::{Aggregation, Source};
use crate::search::plan::mapping::Definition;
use crate::search::plan::review::{Review, collect_fields};
use crate::search::plan::{Class, Group, MappedField, Mapping, members, one_or_many, whole_values};

const NEED_NUMBERS: [&str; 10] = [
    "sum",
    "min",
    "max",
    "avg",
    "stats",
    "extended_stats",
    "weighted_avg",
    "percentiles",
    "range",
    "histogram",
];

impl Review<'_> {
    pub fn objections_to_aggregates(&self, groups: &[Group]) -> Vec<Problem> {
        let lookup = self.lookup;
        let mut problems = Vec::new();
        for group in groups.iter().filter(|_| lookup.aggregates()) {
            for (coordinate, field) in lookup.coordinates.iter().zip(&group.fields) {
                if whole_values::needs_check(coordinate, field) {
                    let message = format!(
                        "`{}` is not indexed whole in `{}`, so the search cluster would also count documents that only resemble the key; give it a keyword sub-field, or use `op: words` to count by its words",
                        coordinate.field, group.indices[0]
                    );
                    problems.push(self.problem(&coordinate.config_key, message));
                }
            }
        }
        for aggregation in lookup.all_aggregations() {
            let of_fields = aggregation.fields().into_iter();
            let of_fields = of_fields.filter_map(|name| self.objection_to_field(aggregation, name));
            let of_path = nested_path(aggregation).and_then(|path| self.objection_to_path(path));
            for message in of_fields.chain(of_path) {
                problems.push(self.problem(&aggregation.config_key, message));
            }
        }
        problems
    }

    pub fn warnings_of_aggregates(&self) -> Vec<Problem> {
        let mut warnings = Vec::new();
        for aggregation in self.lookup.all_aggregations() {
            let of_filters = fields_in_filters(aggregation).into_iter();
            let of_filters = of_filters.filter(|name| !name.starts_with('_'));
            let of_filters = of_filters.filter_map(|name| self.about_filter_field(name));
            for message in of_filters.chain(self.about_precision(aggregation)) {
                warnings.push(self.problem(&aggregation.config_key, message));
            }
        }
        let mappings = Vec::from_iter(self.indices.open.values().map(|mapping| &**mapping));
        let results = types::of_results(self.lookup, &mappings);
        for (position, copy) in self.lookup.copies.iter().enumerate() {
            let from = &copy.from;
            if from.source() == Source::Aggregations && from.type_within(&results).is_none() {
                let message = format!(
                    "the search cluster's result has nothing at `{from}`, so nothing is copied; `inlay explain` shows what it has"
                );
                warnings.push(self.problem(&format!("copy[{position}]"), message));
            }
        }
        warnings
    }

    fn problem(&self, key: &str, message: String) -> Problem {
        Problem::new(format!("{}.{key}", self.lookup.config_key), message)
    }

    fn objection_to_field(&self, aggregation: &Aggregation, name: &str) -> Option<String> {
        let mut first: Option<(&String, MappedField)> = None;
        for (index, mapping) in &self.indices.open {
            let Some(field) = MappedField::find(mapping, name, false) else { continue };
            if let Some(reason) = self.why_unfit(aggregation, &field, mapping) {
                return Some(format!("`{name}` cannot be aggregated in `{index}`: {reason}"));
            }
            let (first_index, first) = first.get_or_insert_with(|| (index, field.clone()));
            let only_counts = matches!(&*aggregation.kind, "value_count" | "missing");
            let is_alike = discriminant(&first.class) == discriminant(&field.class)
                || (first.holds_numbers() && field.holds_numbers())
                || (first.holds_keywords() && field.holds_keywords());
            if !is_alike && !only_counts {
                return Some(format!(
                    "no single aggregation can cover {} in `{first_index}` and {} in `{index}`; map it alike in both, or look them up separately",
                    first.describe(),
                    field.describe()
                ));
            }
        }
        // The mappings do not list the server's own fields, such as `_routing`.
        if first.is_some() || name.starts_with('_') { None } else { self.no_such_field(name) }
    }

    fn why_unfit(
        &self,
        aggregation: &Aggregation,
        field: &MappedField,
        mapping: &Mapping,
    ) -> Option<String> {
        let definition = mapping.field(&field.target)?;
        let Aggregation { kind, .. } = aggregation;
        let needs_numbers = NEED_NUMBERS.contains(&&**kind) && !aggregation.has_script();
        let holds_none = field.holds_keywords()
            || field.class.is_analysed()
            || matches!(field.class, Class::Ip | Class::Geo);
        let gives_values = matches!(&**kind, "min" | "max" | "stats" | "terms");
        Some(if field.class == Class::Object {
            "it is an object; name a field inside it".into()
        } else if needs_numbers && holds_none {
            format!("it has the type {}, and `{kind}` needs numbers or dates", field.type_name)
        } else if field.class.is_analysed() && definition.parameters["fielddata"] != true {
            if kind == "significant_text" {
                return None;
            }
            match mapping.keyword_of(&definition) {
                Some(keyword) => format!("it is text; name `{}`", keyword.name),
                None => "it is text; give it a keyword sub-field, and name that".into(),
            }
        } else if definition.parameters["doc_values"] == false {
            "it has `doc_values: false`; index the documents again with doc values".into()
        } else if field.class == (Class::Date { nanos: true })
            && gives_values
            && !self.lookup.allow_approximate
        {
            "the search cluster would cut its nanoseconds off; `sort` by it and copy it, or set `allow_approximate: true`".into()
        } else {
            return why_out_of_sight(aggregation, &definition, mapping);
        })
    }

    fn objection_to_path(&self, path: &str) -> Option<String> {
        let mut objects =
            self.indices.open.values().filter_map(|mapping| mapping.get(path)).peekable();
        if objects.peek().is_none() {
            return self.no_such_field(path);
        }
        let other = objects.find(|object| object.type_name() != "nested")?.type_name();
        Some(format!("`{path}` has the type {other}, and is not nested; name its fields directly"))
    }

    fn about_precision(&self, aggregation: &Aggregation) -> Option<String> {
        let calculates = matches!(&*aggregation.kind, "sum" | "min" | "max" | "avg" | "stats");
        let name = aggregation.field().filter(|_| calculates && !self.lookup.allow_approximate)?;
        let is_short = |field: &MappedField| matches!(&*field.type_name, "float" | "half_float");
        let field = self.indices.fields_named(name).find(is_short)?;
        Some(format!(
            "{} is indexed with 7 digits at most, so 19.99 counts as 19.989999771118164; for money, map it as `scaled_float`, or as a `long` of cents",
            field.describe()
        ))
    }
}

/// An aggregation sees the fields of documents, or else those of one nested object's elements.
fn why_out_of_sight(
    aggregation: &Aggregation,
    field: &Definition,
    mapping: &Mapping,
) -> Option<String> {
    let is_copied_up = |parent: &Definition| {
        ["include_in_parent", "include_in_root"].iter().any(|name| parent.parameters[name] == true)
    };
    if field.nested.last() == aggregation.nested.as_ref()
        || mapping.parents(&field.name).any(is_copied_up)
    {
        return None;
    }
    Some(match field.nested.last() {
        Some(path) => format!(
            "it is in the nested object `{path}`; put this under the `aggs` of `nested: {{path: {path}}}`"
        ),
        None => "it is outside the nested object; move this out, or under `reverse_nested`".into(),
    })
}

pub fn nested_path(aggregation: &Aggregation) -> Option<&str> {
    aggregation.parameters["path"].as_str().filter(|_| aggregation.kind.ends_with("nested"))
}

pub fn fields_in_filters(aggregation: &Aggregation) -> Vec<&str> {
    let parameters = &aggregation.parameters;
    let clauses = match &*aggregation.kind {
        "filter" => vec![parameters],
        "filters" if parameters["filters"].is_object() => {
            members(&parameters["filters"]).map(|(_, clause)| clause).collect()
        }
        "filters" => one_or_many(&parameters["filters"]).iter().collect(),
        _ => Vec::new(),
    };
    let mut fields = Vec::new();
    for clause in clauses {
        collect_fields(clause, true, &mut fields);
    }
    fields
}
