//! Compiles a lookup's `aggregations`, and refuses what would pass an estimate off as exact.

use anyhow::{bail, ensure};
use serde_json::{Map, Value};

use super::{Notes, query};
use crate::rules::aggregation::flattened;
use crate::rules::{Aggregation, Lookup, Source};
use crate::suggest::did_you_mean;

/// The kinds whose result is exact, or says when it is not.
const EXACT_KINDS: [&str; 42] = [
    "sum",
    "min",
    "max",
    "avg",
    "value_count",
    "stats",
    "extended_stats",
    "weighted_avg",
    "geo_bounds",
    "geo_centroid",
    "top_hits",
    "top_metrics",
    "scripted_metric",
    "filter",
    "filters",
    "adjacency_matrix",
    "missing",
    "nested",
    "reverse_nested",
    "children",
    "parent",
    "range",
    "date_range",
    "ip_range",
    "geo_distance",
    "histogram",
    "date_histogram",
    "auto_date_histogram",
    "terms",
    "multi_terms",
    "sum_bucket",
    "min_bucket",
    "max_bucket",
    "avg_bucket",
    "stats_bucket",
    "percentiles_bucket",
    "bucket_script",
    "bucket_selector",
    "bucket_sort",
    "cumulative_sum",
    "derivative",
    "moving_fn",
];
const ACCEPT_ESTIMATES: &str = "set `allow_approximate: true` if an estimate will do";

/// The rest of the lookup has to be compiled. `written_query` is its `query`.
pub fn compile(
    written: &Map<String, Value>,
    written_query: Option<&Value>,
    lookup: &Lookup,
    notes: &mut Notes<'_>,
) -> Vec<Aggregation> {
    check_copies(written, lookup, notes);
    if lookup.aggregates() && !lookup.allow_approximate && written_query.is_some_and(has_knn) {
        let message = format!(
            "`knn` finds only some of the nearest documents of each shard, so nothing is counted exactly; {ACCEPT_ESTIMATES}"
        );
        notes.add("query", &message);
    }
    notes.note("aggregations", query::refuse_values("aggregations", written.values()));
    let mut aggregations = compile_all(written, "aggregations", None, lookup, notes);
    if !aggregations.is_empty() && !lookup.copies_from(Source::Aggregations) {
        let name = &aggregations[0].name;
        let message =
            format!("no `copy` reads them; add one, as in `_aggregations.{name} => /{name}`");
        notes.problems.warn(format!("{}.aggregations", notes.section), message);
        return Vec::new();
    }
    let has_pipeline = flattened(&aggregations).into_iter().any(Aggregation::is_pipeline);
    for aggregation in &mut aggregations {
        let mut sources = lookup.copies.iter().map(|copy| &copy.from);
        let is_counted =
            sources.any(|from| from.measures() && from.aggregation() == Some(&*aggregation.name));
        if has_pipeline || is_counted {
            demand_all_buckets(aggregation);
        }
    }
    aggregations
}

fn check_copies(written: &Map<String, Value>, lookup: &Lookup, notes: &mut Notes<'_>) {
    for copy in lookup.copies.iter().filter(|copy| copy.from.source() == Source::Aggregations) {
        let from = &copy.from;
        if written.is_empty() {
            let example = "aggregations: {spent: {sum: {field: total}}}";
            notes.add(
                "copy",
                &format!("`{from}` has nothing to read; add an aggregation, as in `{example}`"),
            );
        } else if let Some(name) = from.aggregation().filter(|name| !written.contains_key(*name)) {
            let hint = did_you_mean(name, written.keys().map(String::as_str));
            notes.add("copy", &format!("`{from}` names none of the `aggregations`{hint}"));
        }
    }
}

/// A field may be named `knn` too, but its clause then has no vector.
fn has_knn(query: &Value) -> bool {
    let is_knn = |body: &Value| body.is_object() && body.to_string().contains("vector");
    match query {
        Value::Array(clauses) => clauses.iter().any(has_knn),
        Value::Object(members) => is_knn(&query["knn"]) || members.values().any(has_knn),
        _ => false,
    }
}

/// What is worked out from the buckets would be wrong without some of them.
fn demand_all_buckets(aggregation: &mut Aggregation) {
    aggregation.takes_first_buckets = false;
    aggregation.inner.iter_mut().for_each(demand_all_buckets);
}

fn compile_all(
    written: &Map<String, Value>,
    section: &str,
    nested: Option<&str>,
    lookup: &Lookup,
    notes: &mut Notes<'_>,
) -> Vec<Aggregation> {
    let mut compiled = Vec::new();
    for (name, body) in written {
        let config_key = format!("{section}.{name}");
        let Some((kind, parameters)) = notes.note(&config_key, kind_of(name, body, lookup)) else {
            continue;
        };
        let nested_inside =
            if kind.ends_with("nested") { parameters["path"].as_str() } else { nested };
        let mut inner = Vec::new();
        for key in ["aggs", "aggregations"] {
            if let Some(written) = body[key].as_object() {
                let section = format!("{config_key}.{key}");
                inner.extend(compile_all(written, &section, nested_inside, lookup, notes));
            }
        }
        compiled.push(Aggregation {
            name: name.clone(),
            config_key,
            kind: kind.to_owned(),
            parameters: parameters.clone(),
            meta: body.get("meta").cloned(),
            inner,
            nested: nested.map(String::from),
            takes_first_buckets: !parameters["size"].is_null(),
        });
    }
    compiled
}

/// With its parameters.
fn kind_of<'b>(
    name: &str,
    body: &'b Value,
    lookup: &Lookup,
) -> anyhow::Result<(&'b str, &'b Value)> {
    const FORM: &str = "is not one aggregation; write it as in `spent: {sum: {field: total}}`, with any inner ones under `aggs`";
    ensure!(
        !name.starts_with("inlay_"),
        "names that begin with `inlay_` are taken; choose another"
    );
    let members = || body.as_object().into_iter().flatten();
    let mut kinds =
        members().filter(|(key, _)| !matches!(&***key, "aggs" | "aggregations" | "meta"));
    let (Some((kind, parameters)), None) = (kinds.next(), kinds.next()) else { bail!(FORM) };
    ensure!(members().all(|(_, value)| value.is_object()), FORM);
    ensure!(
        kind != "global",
        "`global` reads every document, whatever the key; use a lookup of its own for those"
    );
    if lookup.allow_approximate || EXACT_KINDS.contains(&&**kind) {
        return Ok((kind, parameters));
    }
    match &**kind {
        "cardinality" => bail!(
            "`cardinality` is an estimate, even of a few values; use `terms` with a `size` that holds them all and copy its `buckets.length()`, or {ACCEPT_ESTIMATES}"
        ),
        _ => bail!(
            "`{kind}` is not known to give an exact and whole result; {ACCEPT_ESTIMATES}{}",
            did_you_mean(kind, EXACT_KINDS)
        ),
    }
}
