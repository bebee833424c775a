//! The search that percolates many documents at once, and the conditions under which each gets
//! the answer that it would get alone.

use serde_json::{Value, json};

use super::mapping::{Definition, members, one_or_many};
use super::query::{self, object};
use super::{MappedField, Plan, places, values_of};
use crate::rules::{Key, Source, Takes, Template};

/// A saved query is matched with these as if each document were alone.
const PLAIN_CLAUSES: [&str; 19] = [
    "exists",
    "geo_bounding_box",
    "geo_distance",
    "geo_polygon",
    "geo_shape",
    "match",
    "match_all",
    "match_bool_prefix",
    "match_none",
    "match_phrase",
    "multi_match",
    "prefix",
    "query_string",
    "range",
    "regexp",
    "simple_query_string",
    "term",
    "terms",
    "wildcard",
];
/// These choose among the words of all the documents, of which a fuzzy query takes only the 50 nearest.
const CHOOSING_OPTIONS: [&str; 3] = ["fuzziness", "rewrite", "cutoff_frequency"];

/// A lookup whose `query` is one `percolate`, and which needs no scores. Those depend on the other documents.
pub struct Percolator<'p> {
    plan: &'p Plan,
    field: &'p MappedField,
    /// Whether a search for one document orders its hits by something else than their scores.
    pub has_known_order: bool,
}

impl<'p> Percolator<'p> {
    /// `None` if the plan's keys cannot be percolated together.
    pub fn of(plan: &'p Plan) -> Option<Self> {
        let lookup = &*plan.lookup;
        let query = lookup.query.as_ref()?;
        let unscored = query.member("constant_score").and_then(|clause| clause.member("filter"));
        let [group] = &plan.groups[..] else { return None };
        let [field] = &group.fields[..] else { return None };
        let needs_scores = lookup.min_score.is_some()
            || lookup.copies_from(Source::Score)
            || lookup.sort.iter().any(|entry| entry.field == "_score");
        let mut definitions =
            group.indices.iter().flat_map(|name| plan.indices.open[name].definitions());
        let folds = matches!(unscored.unwrap_or(query), Template::Typed { .. })
            && lookup.takes(Takes::Document)
            && !field.is_unmapped()
            && !needs_scores
            && !lookup.aggregates()
            && !plan.ranking.is_left_to_inlay()
            // Each saved query has to be read.
            && lookup.source_fields.is_empty()
            && !definitions.any(is_matched_by_source);
        let has_known_order = unscored.is_some() || !plan.sort.is_empty();
        folds.then_some(Self { plan, field, has_known_order })
    }

    /// Finds the saved queries that match any of the documents, which get a score of 1.
    ///
    /// With a score of 0 it also finds all that are more than a combination of terms. One of those
    /// may match a document alone and none of them together, and would otherwise go unnoticed.
    /// `None` if a key is refused.
    pub fn search(&self, keys: &[Key<'_>], size: usize) -> Option<Value> {
        let Self { plan, field, .. } = *self;
        let document = |key: &Key<'_>| {
            places::value(&plan.lookup.coordinates[0], field, key.parts().next()?).ok()
        };
        let mut percolate = json!({"field": field.target});
        percolate["documents"] = keys.iter().map(document).collect::<Option<_>>()?;
        let matching = object("constant_score", object("filter", object("percolate", percolate)));
        let only_terms =
            json!({"term": {format!("{}.extraction_result", field.target): "complete"}});
        let others =
            json!({"constant_score": {"filter": {"bool": {"must_not": only_terms}}, "boost": 0}});
        let either = object("bool", object("should", vec![matching, others].into()));
        let must = query::across_groups(plan, vec![(&plan.groups[0], vec![either])]);
        let mut body = query::frame(plan, size, must);
        if let Some(sort) = body.get_mut("sort").and_then(Value::as_array_mut) {
            sort.push(json!("_score"));
        }
        if body["_source"] == false {
            body["_source"] = json!([field.target]);
        }
        // All keys of a fold have the same address.
        query::confine_to_routing(plan, keys[0], &mut body);
        Some(body)
    }

    /// Whether the hit's saved query is known to match a document whatever others are beside it.
    pub fn ignores_other_documents(&self, source: &str) -> bool {
        let [saved] = values_of(source, &self.field.target)[..] else { return false };
        serde_json::from_str(saved).is_ok_and(|saved| is_plain(&saved))
    }
}

/// The server has no `_source` of a percolated document, and so nothing is known of these.
fn is_matched_by_source(field: &Definition) -> bool {
    matches!(field.type_name(), "match_only_text" | "wildcard")
        || field.parameters["runtime"] == true
}

fn is_plain(query: &Value) -> bool {
    members(query).all(|(clause, body)| {
        let inner: &[&str] = match clause.as_str() {
            "bool" => &["must", "should", "filter", "must_not"],
            "boosting" => &["positive", "negative"],
            "constant_score" => &["filter"],
            "dis_max" => &["queries"],
            "nested" => &["query"],
            leaf => {
                let has_fuzzy_syntax = leaf.ends_with("query_string")
                    && body["query"].as_str().is_some_and(|text| text.contains('~'));
                return PLAIN_CLAUSES.contains(&leaf) && !has_fuzzy_syntax && !chooses_words(body);
            }
        };
        // A spelling that is not known, such as `mustNot`, may hold anything.
        members(body).all(|(name, part)| match inner.contains(&name.as_str()) {
            true => one_or_many(part).iter().all(is_plain),
            false => !part.is_object() && !part.is_array(),
        })
    })
}

fn chooses_words(options: &Value) -> bool {
    members(options).any(|(name, value)| {
        CHOOSING_OPTIONS.contains(&name.as_str())
            || (name == "type" && value == "phrase_prefix")
            || chooses_words(value)
    })
}
