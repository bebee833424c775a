//! Builds the search for one key, and the frame that all of a lookup's searches share.

use std::ops::Range;

use serde_json::{Value, json};

use super::{Class, Group, MappedField, Plan, clause, filling, geo, places};
use crate::config::Op;
use crate::record::Rejection;
use crate::rules::{Coordinate, Key, KeyBuf, Lookup, Part, Source, Takes};

/// Where inlay checks or sorts the hits, most keys are settled by so many.
const FIRST_CANDIDATES: usize = 10;
/// The server's default limit.
const MAX_PAGE_SIZE: usize = 10_000;

/// A coordinate's clause, before any `nested` wrappers.
struct CoordinateClause<'a> {
    coordinate: &'a Coordinate,
    field: &'a MappedField,
    clause: Value,
}

/// What earlier searches for a key have shown about how to ask for it.
#[derive(Clone, Default, PartialEq)]
pub struct Adjustments {
    /// The positions of the groups whose field cannot hold the key. These are not asked.
    pub refusing_groups: Vec<usize>,
    /// Whether the server is to pass over the values of a list that it cannot read.
    pub is_lenient: bool,
    /// How many hits to ask for, if more than the lookup needs.
    pub candidates: usize,
    /// Queries for documents that are known to rank too low, where inlay sorts.
    pub outranked: Vec<Value>,
}

impl Adjustments {
    pub fn for_one_group(plan: &Plan, group: usize) -> Self {
        let others = (0..plan.groups.len()).filter(|other| *other != group);
        Self { refusing_groups: others.collect(), ..Self::default() }
    }
}

/// Asks the groups that can hold the key. If there is none, the key is at fault.
pub fn for_key(plan: &Plan, key: Key<'_>, adjustments: &Adjustments) -> Result<Value, Rejection> {
    let clauses = clauses_by_group(plan, key, 0..plan.lookup.coordinates.len(), adjustments)?;
    let mut body = frame(plan, page_size(plan, adjustments), across_groups(plan, clauses));
    confine_to_routing(plan, key, &mut body);
    if let Some(least) = plan.lookup.min_score {
        body["min_score"] = json!(least);
    }
    if !adjustments.outranked.is_empty() {
        if plan.lookup.aggregates() {
            // Documents that rank too low still count.
            body["post_filter"] = json!({"bool": {"must_not": adjustments.outranked}});
        } else {
            body["query"]["bool"]["must_not"] = json!(adjustments.outranked);
        }
    }
    if plan.ranking.is_left_to_inlay() {
        // Values often grow with time, so this tends to bring the best documents first.
        let order = if plan.lookup.sort[0].is_descending() { "desc" } else { "asc" };
        body["sort"] = plan.sort.iter().cloned().chain([json!({"_doc": order})]).collect();
    }
    sort_by_distance(plan, key, &mut body)?;
    plan.ask_for_aggregates(&mut body);
    Ok(body)
}

/// Leaves out the documents of other routing values that happen to share the key's shard.
pub fn confine_to_routing(plan: &Plan, key: Key<'_>, body: &mut Value) {
    let Some(routing) = plan.address(key).routing else { return };
    body["query"]["bool"]["filter"] =
        plan.lookup.filter.iter().cloned().chain([routed_by(routing)]).collect();
}

/// Matches the documents with this routing value, and those with none.
pub(super) fn routed_by(routing: &str) -> Value {
    either_or_none(json!({"term": {"_routing": routing}}), json!({"exists": {"field": "_routing"}}))
}

/// The server still reads the search's values, which with `match_none` it would not.
pub fn keep_from_finding(body: &mut Value) {
    let nothing = json!({"ids": {"values": ["inlay: no such document"]}});
    body["query"] = json!({"bool": {"must": body["query"].take(), "filter": nothing}});
}

/// The distance comes last among a hit's sort values.
fn sort_by_distance(plan: &Plan, key: Key<'_>, body: &mut Value) -> Result<(), Rejection> {
    for (position, (coordinate, part)) in
        plan.lookup.coordinates.iter().zip(key.parts()).enumerate()
    {
        let (Op::Near, Some(group)) = (coordinate.op, plan.groups.first()) else { continue };
        let mut options =
            json!({&coordinate.field: geo::point(part)?, "unit": "m", "ignore_unmapped": true});
        if let Some(path) = group.fields[position].nested.last() {
            options["nested"] = json!({"path": path});
        }
        body["sort"] =
            plan.sort.iter().cloned().chain([json!({"_geo_distance": options})]).collect();
    }
    Ok(())
}

/// How many hits the search for one key asks for.
pub fn page_size(plan: &Plan, adjustments: &Adjustments) -> usize {
    let needed = plan.lookup.hits.page_size();
    let least = if plan.ranking.is_left_to_inlay() {
        (needed + FIRST_CANDIDATES).min(MAX_PAGE_SIZE)
    } else if plan.checks_hits() {
        FIRST_CANDIDATES
    } else {
        0
    };
    needed.max(least).max(adjustments.candidates)
}

/// Finds out whether any document matches just these coordinates of a key, whatever the filter.
pub fn for_coordinates(
    plan: &Plan,
    key: Key<'_>,
    coordinates: Range<usize>,
    adjustments: &Adjustments,
) -> Result<Value, Rejection> {
    let must = across_groups(plan, clauses_by_group(plan, key, coordinates, adjustments)?);
    Ok(json!({"size": 1, "_source": false, "query": {"bool": {"must": must}}}))
}

/// A search with values that no field refuses. If it fails, no record is to blame.
pub fn probe(plan: &Plan) -> Result<Value, Rejection> {
    let lookup = &*plan.lookup;
    let mut by_group = Vec::new();
    for group in &plan.groups {
        let key = harmless_key(lookup, group);
        let own = clauses(lookup, group, key.as_key(), 0..group.fields.len(), false)?;
        by_group.push((group, if lookup.query.is_some() { own } else { or_any_date(group, own) }));
    }
    let mut body = frame(plan, 1, across_groups(plan, by_group));
    if let Some(group) = plan.groups.first() {
        sort_by_distance(plan, harmless_key(lookup, group).as_key(), &mut body)?;
    }
    // No value is harmless to every script, and a saved query may hold one too.
    if [Takes::Parameter, Takes::Parameters, Takes::Document].iter().any(|kind| lookup.takes(*kind))
    {
        keep_from_finding(&mut body);
    }
    plan.ask_for_aggregates(&mut body);
    // Should the values happen to match a document, it must not spoil the reply.
    body["_source"] = json!(false);
    Ok(body)
}

/// Older servers cannot search a date that is not indexed. They say so for a `term`, but take a
/// `range` on it, and all that has to match with that, for a miss.
fn or_any_date(group: &Group, clauses: Vec<Value>) -> Vec<Value> {
    let dates = group.fields.iter().filter(|it| matches!(&*it.type_name, "date" | "date_nanos"));
    let mut alternatives = Vec::from_iter(dates.map(|date| json!({"term": {&date.target: "now"}})));
    if alternatives.is_empty() {
        return clauses;
    }
    alternatives.push(json!({"bool": {"must": clauses}}));
    vec![json!({"bool": {"should": alternatives}})]
}

/// Any shard that is searched answers this with an aggregation, even an empty one.
pub fn sign_of_life() -> Value {
    let nothing = json!({"match_none": {}});
    json!({"size": 0, "query": nothing, "aggs": {"nothing": {"filter": nothing}}})
}

/// Fetches a few documents as a lookup would, to learn their size.
pub fn sample(plan: &Plan, size: usize) -> Value {
    let everything = plan.groups.iter().map(|group| (group, vec![json!({"match_all": {}})]));
    frame(plan, size, across_groups(plan, everything.collect()))
}

/// A search in one group for whatever passes `filter`, each hit with its cells.
pub fn documents(plan: &Plan, group: usize, size: usize, filter: Value) -> Value {
    let clause = object("constant_score", object("filter", filter));
    let mut body =
        frame(plan, size, across_groups(plan, vec![(&plan.groups[group], vec![clause])]));
    plan.matcher(group).ask_for_cells(&mut body);
    if plan.sort.is_empty() {
        body["sort"] = json!(["_doc"]);
    }
    body
}

/// The same search for a lookup that fetches no document.
pub fn without_documents(plan: &Plan, group: usize, filter: Value) -> Value {
    frame(plan, 0, across_groups(plan, vec![(&plan.groups[group], vec![filter])]))
}

/// Completes the clauses that documents must match with the lookup's filter, order and source.
pub(super) fn frame(plan: &Plan, size: usize, must: Vec<Value>) -> Value {
    let mut clauses = object("must", must.into());
    if !plan.lookup.filter.is_empty() {
        clauses["filter"] = json!(plan.lookup.filter);
    }
    let mut body = json!({"size": size, "track_total_hits": false});
    body["query"] = object("bool", clauses);
    if !plan.sort.is_empty() {
        body["sort"] = json!(plan.sort);
        plan.ranking.ask_for_values(&mut body);
    }
    if plan.lookup.copies_from(Source::Score) {
        body["track_scores"] = json!(true);
    }
    if let Some(source) = &plan.source {
        body["_source"] = source.clone();
    }
    body
}

/// Confines each group's clauses to its indices.
///
/// Where an alias or a pattern may have come to stand for an index that the plan does not know,
/// all documents of such an index match too. So it shows in the hits, and is never taken for a miss.
pub(super) fn across_groups(plan: &Plan, mut by_group: Vec<(&Group, Vec<Value>)>) -> Vec<Value> {
    let spans_all = |group: &Group| group.indices.len() == plan.indices.open.len();
    if !plan.is_indirect() && by_group.len() == 1 && spans_all(by_group[0].0) {
        return by_group.remove(0).1;
    }
    let mut branches = Vec::new();
    for (group, clauses) in by_group {
        let mut branch = object("must", clauses.into());
        if !spans_all(group) {
            branch["filter"] = json!({"terms": {"_index": group.indices}});
        }
        branches.push(object("bool", branch));
    }
    if plan.is_indirect() {
        let known = Vec::from_iter(plan.indices.open.keys());
        let unknown = json!({"bool": {"must_not": {"terms": {"_index": known}}}});
        branches.push(match plan.lookup.min_score {
            Some(least) => json!({"constant_score": {"filter": unknown, "boost": least}}),
            None => unknown,
        });
    }
    if branches.is_empty() {
        return vec![json!({"match_none": {}})];
    }
    vec![object("bool", object("should", branches.into()))]
}

/// Unlike `json!`, this moves a large value and does not copy it.
pub fn object(name: &str, value: Value) -> Value {
    let mut object = json!({});
    object[name] = value;
    object
}

fn clauses_by_group<'p>(
    plan: &'p Plan,
    key: Key<'_>,
    coordinates: Range<usize>,
    adjustments: &Adjustments,
) -> Result<Vec<(&'p Group, Vec<Value>)>, Rejection> {
    let positions = plan.groups_at(plan.address(key));
    let asked = positions.filter(|position| !adjustments.refusing_groups.contains(position));
    clause::unless_all_fail(asked.map(|position| &plan.groups[position]).map(|group| {
        Ok((group, clauses(&plan.lookup, group, key, coordinates.clone(), adjustments.is_lenient)?))
    }))
}

/// Those of a key's coordinates at these positions.
pub fn clauses(
    lookup: &Lookup,
    group: &Group,
    key: Key<'_>,
    coordinates: Range<usize>,
    is_lenient: bool,
) -> Result<Vec<Value>, Rejection> {
    if let Some(query) = &lookup.query {
        return Ok(vec![filling::filled_in(query, lookup, group, key)?]);
    }
    let mut unwrapped = Vec::new();
    for (position, part) in coordinates.clone().zip(key.parts().skip(coordinates.start)) {
        let coordinate = &lookup.coordinates[position];
        let field = &group.fields[position];
        let mut clause = clause::build(coordinate, field, part, is_lenient)
            .map_err(|error| coordinate.path.annotate(error))?;
        if coordinate.or_missing {
            clause = either_or_none(clause, json!({"exists": {"field": coordinate.field}}));
        }
        unwrapped.push(CoordinateClause { coordinate, field, clause });
    }
    Ok(wrap_nested(unwrapped, 0))
}

fn harmless_key(lookup: &Lookup, group: &Group) -> KeyBuf {
    let mut key = KeyBuf::default();
    for (coordinate, field) in lookup.coordinates.iter().zip(&group.fields) {
        if let Some(json) = coordinate.takes().and_then(|takes| places::harmless(takes, field)) {
            key.push(Part::Json(&json));
            continue;
        }
        let (part, list) = match field.class {
            Class::Date { .. } => (Part::Number("0"), "[0]"),
            Class::Boolean => (Part::Boolean("true"), "[true]"),
            Class::Ip => (Part::Text("0.0.0.0"), r#"["0.0.0.0"]"#),
            _ if coordinate.op == Op::Near => (Part::Text("0,0"), "[]"),
            Class::Geo => (Part::Text("BBOX (0, 1, 1, 0)"), "[]"),
            _ => (Part::Text("0"), r#"["0"]"#),
        };
        key.push(if coordinate.op == Op::Any { Part::Json(list) } else { part });
    }
    key
}

/// Conditions under one nested path share its wrapper, so that one element must meet them all.
fn wrap_nested(mut unwrapped: Vec<CoordinateClause<'_>>, depth: usize) -> Vec<Value> {
    let mut clauses = Vec::new();
    while !unwrapped.is_empty() {
        let Some(path) = unwrapped[0].field.nested.get(depth) else {
            clauses.push(unwrapped.remove(0).clause);
            continue;
        };
        let inside: Vec<_> =
            unwrapped.extract_if(.., |own| own.field.nested.get(depth) == Some(path)).collect();
        let is_optional = inside.iter().all(|own| own.coordinate.or_missing);
        let may_be_unmapped = inside.iter().any(|own| own.field.is_unmapped_elsewhere);
        let nested = |query: Value| {
            let mut nested = json!({"nested": {"path": path, "query": query}});
            if may_be_unmapped {
                nested["nested"]["ignore_unmapped"] = json!(true);
            }
            nested
        };
        let clause = nested(json!({"bool": {"must": wrap_nested(inside, depth + 1)}}));
        clauses.push(if is_optional {
            either_or_none(clause, nested(json!({"match_all": {}})))
        } else {
            clause
        });
    }
    clauses
}

/// Matches what `clause` matches, and what `presence` does not.
fn either_or_none(clause: Value, presence: Value) -> Value {
    json!({"bool": {"should": [clause, {"bool": {"must_not": presence}}]}})
}
