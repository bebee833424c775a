//! The fold of a lookup that fetches no document: one search, with a bucket for each key.
//!
//! Where one field's term decides a key, the buckets are those of `terms`. Otherwise each key's own
//! clauses are a filter, which the server tries on every document that the fold finds.

use serde_json::{Map, Value, json};

use super::aggregates::{self, doc_count, member};
use super::client::Search;
use super::fold::Fold;
use super::reply::Page;
use crate::record::json::Json;
use crate::rules::{Aggregates, Answer, Key};
use crate::search::plan::query::{self, object};
use crate::search::plan::{Form, Plan, Scale, text_of};

/// The work on filters grows with the square of their number.
const MAX_FILTERS: usize = 100;
/// The server tries so many filters on a document in the time that it takes to send one.
const FILTERS_PER_HIT: usize = 2_000;
/// Some servers read an integer in `include` as a double, which holds so many digits.
const EXACT_DIGITS: usize = 15;

const KEYS: &str = "inlay_keys";
/// The results of a key that has no bucket.
const NOTHING: &str = "inlay_nothing";
/// A bucket counts a document as often as its `_doc_count` says, and `_count` does so once.
const EVERYTHING: &str = "inlay_everything";

pub fn most_keys(plan: &Plan) -> usize {
    let most = Fold::most_keys(plan, false);
    if term_position(plan).is_some() { most } else { most.min(MAX_FILTERS) }
}

/// The position of the one coordinate whose term tells the keys of a fold apart, if there is one.
fn term_position(plan: &Plan) -> Option<usize> {
    let coordinates = plan.lookup.coordinates.len();
    // All keys of a fold have the same index.
    let mut others =
        (0..coordinates).filter(|other| Some(*other) != plan.lookup.index_coordinate());
    let (Some(position), None) = (others.next(), others.next()) else { return None };
    let form = plan.matcher(0).conditions[position].form;
    let is_spelt_as_term = matches!(form, Form::Keyword { .. } | Form::Scalar(Scale::Integer(_)));
    // Under `terms`, a shard gives no bucket for a key that it does not have.
    let is_enough = plan.listed.len() == coordinates && !plan.aggregations.needs_every_shard;
    (is_spelt_as_term && is_enough).then_some(position)
}

/// The plan has one group. `None` if some key cannot be asked for.
pub fn search(plan: &Plan, fold: &Fold, keys: &[Key<'_>]) -> Option<Search> {
    let with_own = |kind: &str, parameters: Value| {
        let mut aggregation = object(kind, parameters);
        if !plan.aggregations.own.is_empty() {
            aggregation["aggs"] = plan.aggregations.own.clone().into();
        }
        aggregation
    };
    let mut aggs = Map::new();
    if let Some(position) = term_position(plan) {
        aggs.insert(KEYS.into(), with_own("terms", terms(plan, fold, position, keys.len())));
        aggs.insert(NOTHING.into(), with_own("filter", json!({"match_none": {}})));
    } else {
        let filters = keys.iter().map(|key| filter(plan, *key)).collect::<Option<_>>()?;
        aggs.insert(KEYS.into(), with_own("filters", object("filters", filters)));
    }
    aggs.insert(EVERYTHING.into(), json!({"filter": {"match_all": {}}}));
    let mut body = query::without_documents(plan, 0, fold.filter(plan, 0, keys));
    plan.ask_with_checks(aggs, &mut body);
    query::confine_to_routing(plan, keys[0], &mut body);
    Some(Search::new(plan, plan.address(keys[0]), &body))
}

fn terms(plan: &Plan, fold: &Fold, position: usize, keys: usize) -> Value {
    let condition = &plan.matcher(0).conditions[position];
    // `map` spares the server an index of all the field's values after each refresh.
    let mut terms = json!({
        "field": condition.field.target,
        "size": 2 * keys,
        "order": {"_key": "asc"},
        "execution_hint": "map",
        "collect_mode": "depth_first",
    });
    // Without it, a document's other values get buckets too, and may crowd out those of the keys.
    let listed = Vec::from_iter((0..keys).map(|member| term_text(fold, member, position)));
    let is_keyword = matches!(condition.form, Form::Keyword { .. });
    if is_keyword || listed.iter().all(|term| term.len() <= EXACT_DIGITS) {
        terms["include"] = json!(listed);
    }
    terms
}

fn term_text(fold: &Fold, member: usize, position: usize) -> &str {
    fold.term(member).parts().nth(position).expect("every coordinate is listed").text()
}

fn filter(plan: &Plan, key: Key<'_>) -> Option<Value> {
    let all = 0..plan.lookup.coordinates.len();
    let clauses = query::clauses(&plan.lookup, &plan.groups[0], key, all, false).ok()?;
    Some(object("bool", object("filter", clauses.into())))
}

/// An answer for each of so many keys. `None` if only a search for each alone can tell.
pub fn answers(plan: &Plan, fold: &Fold, keys: usize, page: &Page<'_>) -> Option<Vec<Answer>> {
    let results = aggregates::results_in(page);
    let total = aggregates::count(plan, page, &results).ok()?;
    aggregates::check_integers(plan, &results).ok()?;
    if doc_count(member(&results, EVERYTHING)?)? != total {
        return None;
    }
    let by_key = member(&results, KEYS)?;
    let buckets = member(by_key, "buckets")?.children().iter();
    // Each is opened apart, so that only one at a time takes memory.
    let buckets = buckets.map(|bucket| Json::trusted(bucket.value.original_text()));
    let answer = |aggregates: Aggregates| plan.lookup.answer_from(&aggregates);
    let read = |bucket: &Json<'_>| aggregates::of_bucket(plan, doc_count(bucket)?, bucket);
    let Some(position) = term_position(plan) else {
        let answers = buckets.map(|bucket| read(&bucket).map(answer));
        return answers.collect::<Option<Vec<_>>>().filter(|answers| answers.len() == keys);
    };

    if member(by_key, "sum_other_doc_count")?.original_text() != "0" {
        return None;
    }
    let terms = (0..keys).map(|member| (term_text(fold, member, position), None));
    let mut by_term = foldhash::HashMap::<&str, Option<Answer>>::from_iter(terms);
    let mut counted = 0;
    for bucket in buckets {
        if let Some(place) = by_term.get_mut(&*text_of(member(&bucket, "key")?.original_text())?) {
            let aggregates = read(&bucket)?;
            counted += aggregates.count;
            *place = Some(answer(aggregates));
        }
    }
    // Some document is in no key's bucket, so the server matches otherwise than the plan expects.
    if counted < total {
        return None;
    }
    let miss = answer(read(member(&results, NOTHING)?)?);
    let of_member = |member| by_term[term_text(fold, member, position)].as_ref().unwrap_or(&miss);
    Some((0..keys).map(|member| of_member(member).clone()).collect())
}

/// What the server spent on trying filters, in the terms of hits that no key needed.
pub fn hits_in_vain(plan: &Plan, keys: usize, page: &Page<'_>) -> usize {
    let tries = page.total.unwrap_or(0).saturating_mul(keys);
    if term_position(plan).is_some() { 0 } else { tries / FILTERS_PER_HIT }
}
