//! Maps and indexes a given document, as far as every server does that alike.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::GivenIndex;
use crate::record::json::{self, Shape};
use crate::rules::{Aggregation, Answer, Coordinate, Document, Lookup, SortOrder, Source};
use crate::search::plan::{
    Cells, Form, HitValues, MappedField, Mapping, Plan, Scale, doc_value, members, values_of,
};
use crate::search::preload::RowBuf;

/// Text that a server may take for a date, when it is a field's first value.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\d{4}[-/](0[1-9]|1[0-2])([-/]\d\d([T ].*)?)?$").expect("a valid pattern")
});

/// The given mapping, with a dynamic one for each field that the lookup uses and that it lacks.
pub fn mapping_of(index: &GivenIndex, lookup: &Lookup) -> Result<Mapping, String> {
    let given = Mapping::read(&index.mappings);
    let mut mappings = index.mappings.clone();
    let mut used =
        Vec::from_iter(lookup.coordinates.iter().flat_map(Coordinate::fields).map(String::as_str));
    used.extend(lookup.sort.iter().map(|entry| &*entry.field));
    used.extend(lookup.all_aggregations().into_iter().flat_map(Aggregation::fields));
    for name in used {
        let name = name.strip_suffix(".keyword").unwrap_or(name);
        let mut values =
            index.documents.iter().flat_map(|document| values_of(&document.source, name));
        let (None, Some(first)) = (given.field(name), values.find(|value| *value != "null")) else {
            continue;
        };
        let has_own_rules = members(&index.mappings).any(|(key, _)| key != "properties")
            || given.parents(name).any(|parent| parent.parameters != json!({}));
        if has_own_rules {
            return Err(format!(
                "`mappings` has rules of its own for new fields, and lacks `{name}`"
            ));
        }
        mappings["properties"][name] = dynamic_definition(first);
    }
    let mut mapping = Mapping::read(&mappings);
    // A test has no settings that could define another of this name.
    mapping.lower_case_normalizers.insert("lowercase".into());
    let copies_into_others =
        mapping.definitions().any(|field| !field.parameters["copy_to"].is_null());
    if copies_into_others { Err("`mappings` has `copy_to`".into()) } else { Ok(mapping) }
}

pub fn dynamic_definition(value: &str) -> Value {
    match Shape::of(value) {
        Shape::String if DATE.is_match(value.trim_matches('"')) => json!({"type": "date"}),
        Shape::String => {
            json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}})
        }
        Shape::Number if value.contains(['.', 'e', 'E']) => json!({"type": "float"}),
        Shape::Number => json!({"type": "long"}),
        Shape::Boolean => json!({"type": "boolean"}),
        _ => json!({"type": "object"}),
    }
}

/// Whether the copies would find the same in what a server gives of a document as in all of it.
pub fn copies_what_is_stored(plan: &Plan) -> bool {
    let fetched = &plan.lookup.source_fields;
    let is_fetched = |field: String| {
        fetched.iter().any(|name| {
            field.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    };
    let mut copies =
        plan.lookup.copies.iter().filter(|copy| copy.from.source() == Source::Document);
    plan.indices.open.values().all(|mapping| mapping.source.is_null())
        && (fetched.is_empty() || copies.all(|copy| copy.from.field().is_some_and(is_fetched)))
}

/// `None` if a value is not spelt in the plain way of its field.
pub fn row_of(plan: &Plan, group: usize, index: &str, document: &Document<'_>) -> Option<RowBuf> {
    let mapping = &plan.indices.open[index];
    let source = document.source.original_text();
    let mut fields = json!({});
    for field in &plan.groups[group].fields {
        if matches!(field.form, Ok(Form::Keyword { .. } | Form::Scalar(_))) {
            fields[&field.target] = doc_values(mapping, field, source)?.into();
        }
        if matches!(field.form, Ok(Form::Range(_))) && has_dotted_bounds(source, &field.target) {
            return None;
        }
    }
    let matcher = plan.matcher(group);
    let mut cells = Vec::new();
    let values = HitValues {
        id: document.id,
        index: document.index,
        fields: &fields.to_string(),
        source,
        matched_queries: None,
    };
    matcher.read_cells(&values, &mut cells)?;
    matcher.terms(Cells(&cells), &matcher.with_terms)?;
    let mut rank = plan.ranking.rank(&sort_values(plan, mapping, source)?.to_string(), 0, None)?;
    plan.ranking.insert_least_width(&mut rank, group, Cells(&cells));
    let id = json::unquote(document.id)?;
    let mut row = RowBuf::new(group as u32, &id, &rank, Cells(&cells), None, &[])?;
    row.answer = Some(plan.lookup.copy_from(document).map_or_else(Answer::from, Answer::Hit));
    Some(row)
}

/// As in `{"span.gte": 1}`, which only some servers take for a range.
fn has_dotted_bounds(source: &str, range: &str) -> bool {
    let has = |name: &str| !values_of(source, name).is_empty();
    !has(range) && ["gt", "gte", "lt", "lte"].iter().any(|bound| has(&format!("{range}.{bound}")))
}

pub fn doc_values(mapping: &Mapping, field: &MappedField, source: &str) -> Option<Vec<String>> {
    let mut values = values_of(source, mapping.name_in_source(&field.target));
    let parameters = &mapping.get(&field.target)?.parameters;
    let is_string = |value: &&str| Shape::of(value) == Shape::String;
    if !parameters["script"].is_null()
        || (parameters["coerce"] == false && values.iter().any(is_string))
    {
        return None;
    }
    if parameters["null_value"].is_null() {
        values.retain(|value| *value != "null");
    }
    values.into_iter().map(|value| doc_value(field, value)).collect()
}

fn sort_values(plan: &Plan, mapping: &Mapping, source: &str) -> Option<Value> {
    let mut all = Vec::new();
    for entry in plan.lookup.sort.iter().filter(|entry| entry.order != SortOrder::Narrowest) {
        let find = |mapping: &Mapping| MappedField::find(mapping, &entry.field, true);
        let Some(field) = find(mapping) else {
            let is_mapped_elsewhere = plan.indices.open.values().any(|other| find(other).is_some());
            all.extend(is_mapped_elsewhere.then_some(Value::Null));
            continue;
        };
        all.push(match &doc_values(mapping, &field, source)?[..] {
            [] => Value::Null,
            [only] if field.form == Ok(Form::Scalar(Scale::Boolean)) => {
                json!(u8::from(only == "true"))
            }
            [only] => json!(only),
            _ => return None,
        });
    }
    Some(all.into())
}
