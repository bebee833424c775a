//! Exact keys: those for which inlay itself can tell which hits are theirs.
//!
//! A key and a hit are both reduced to a term. A hit's terms come from its doc values and not its
//! `_source`, where the same value may be an array, a number, a dotted name, a `null_value` or a
//! `copy_to`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Class, Field, Group, Plan, query};
use crate::config::{Hits, Op};
use crate::record::json::{self, Json, Name, Shape};
use crate::rules::{Key, Lookup, Source, Term};

/// Arrays in several fields of one document multiply.
const MAX_TERMS_PER_HIT: usize = 100_000;

/// Why none of the lookup's keys is exact, if that is so.
pub fn inexactness(plan: &Plan) -> Option<String> {
    if plan.lookup.query.is_some() {
        return Some("only the server can decide a `query`".to_owned());
    }
    if plan.lookup.copies_from(Source::Score) {
        return Some("`copy` uses `_score`".to_owned());
    }
    for group in &plan.groups {
        for (coordinate, field) in plan.lookup.coordinates.iter().zip(&group.fields) {
            let reason = match (coordinate.op, field.doubt) {
                _ if coordinate.ignore_case => "has `ignore_case`".to_owned(),
                (Op::Literal | Op::Text, _) if coordinate.or_missing => {
                    "has `or_missing`".to_owned()
                }
                (Op::Literal | Op::Text, Some(doubt)) => doubt.to_owned(),
                (Op::Literal | Op::Text, None) => continue,
                (other, _) => format!("is compared with `op: {}`", other.name()),
            };
            return Some(format!("{} {reason}", field.describe()));
        }
    }
    let is_by_score = plan.lookup.sort.iter().any(|sort| sort.field == "_score");
    is_by_score.then(|| "`sort` uses `_score`".to_owned())
}

/// `None` if the server might read the key otherwise than it is spelt, or refuse it.
pub fn of_key<'k>(plan: &Plan, key: Key<'k>) -> Option<Term<'k>> {
    let groups = &plan.groups[plan.groups_at(plan.address(key))];
    let (key, _) = plan.lookup.split_routing(key);
    for (position, part) in key.parts().enumerate() {
        if !groups.iter().all(|group| group.fields[position].holds_as_spelt(part.text())) {
            return None;
        }
    }
    Some(key.to_term())
}

/// What a hit's terms are read from, each as JSON.
pub struct HitValues<'a> {
    pub id: &'a str,
    pub index: &'a str,
    pub doc_values: &'a str,
}

/// Every term that finds this hit. `None` if that is in doubt.
pub fn of_hit(group: &Group, hit: &HitValues<'_>) -> Option<Vec<Term<'static>>> {
    let doc_values = Json::trusted(hit.doc_values);
    let mut terms = vec![Term::empty()];
    for field in &group.fields {
        let values = values_of(field, hit, &doc_values)?;
        if values.len() * terms.len() > MAX_TERMS_PER_HIT {
            return None;
        }
        terms = terms.iter().flat_map(|term| values.iter().map(|value| term.with(value))).collect();
    }
    Some(terms)
}

fn values_of<'a>(
    field: &Field,
    hit: &HitValues<'a>,
    doc_values: &Json<'a>,
) -> Option<Vec<Cow<'a, str>>> {
    match field.class {
        Class::Id => return Some(vec![json::unquote(hit.id)?]),
        Class::Index => return Some(vec![json::unquote(hit.index)?]),
        _ => {}
    }
    let mut values = Vec::new();
    let is_field = |name: &str| json::unquote(name).is_some_and(|name| name == field.target);
    for member in doc_values.children().iter().filter(|member| is_field(member.name)) {
        for element in member.value.children() {
            let text = element.value.original_text();
            values.push(if Shape::of(text) == Shape::String {
                json::unquote(text)?
            } else {
                text.into()
            });
        }
    }
    // Doc values are sorted, and a number may repeat.
    values.dedup();
    Some(values)
}

/// A search in one group for many terms' hits, each with the doc values that [`of_hit`] reads.
pub fn search(plan: &Plan, group: &Group, size: usize, filter: Value) -> Value {
    let clause = query::object("constant_score", query::object("filter", filter));
    let mut body =
        query::frame(plan, size, query::across_groups(plan, vec![(group, vec![clause])]));
    let has_doc_values = |field: &&Field| !matches!(field.class, Class::Id | Class::Index);
    body["docvalue_fields"] =
        group.fields.iter().filter(has_doc_values).map(|field| field.target.as_str()).collect();
    if plan.sort.is_empty() {
        body["sort"] = json!(["_doc"]);
    }
    body
}

/// How the hits of one key came to be listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OneShard,
    SeveralShards,
    SeveralSearches,
}

impl Order {
    /// Whether a search for the key alone could have given its several hits in this order.
    /// Unsorted hits tie within a shard, but each shard scores a term by its own statistics.
    pub fn will_do_for(self, lookup: &Lookup) -> bool {
        let is_irrelevant = lookup.hits == Hits::Only || lookup.copies.is_empty();
        match self {
            Self::OneShard => true,
            Self::SeveralShards => is_irrelevant || !lookup.sort.is_empty(),
            Self::SeveralSearches => is_irrelevant,
        }
    }
}

/// Whether a hit has the key's very text in each field that the server compares only roughly.
pub fn is_equal_in_source(plan: &Plan, group: &Group, key: Key<'_>, source: &Json<'_>) -> bool {
    let fields = plan.lookup.coordinates.iter().zip(&group.fields).zip(key.parts());
    for ((coordinate, field), part) in
        fields.filter(|((_, field), _)| field.class == Class::Completion)
    {
        let mut held = Vec::new();
        collect_inputs(source, &field.target, &mut held);
        let is_equal = match coordinate.op {
            _ if held.is_empty() => coordinate.or_missing,
            Op::Literal => held.iter().any(|text| text == part.text()),
            Op::Any => {
                let mut wanted = Vec::new();
                collect_inputs(&Json::trusted(part.text()), "", &mut wanted);
                held.iter().any(|text| wanted.contains(text))
            }
            _ => true,
        };
        if !is_equal {
            return false;
        }
    }
    true
}

/// A completion field holds text, a list, or objects with either under `input`.
fn collect_inputs(node: &Json<'_>, path: &str, texts: &mut Vec<String>) {
    match node.shape() {
        Shape::Array => {
            for element in
                node.children().iter().filter(|child| child.value.shape() != Shape::Array)
            {
                collect_inputs(&element.value, path, texts);
            }
        }
        Shape::Object if path.is_empty() => {
            if let Some(position) = node.find_member(&Name::new("input")) {
                collect_inputs(&node.children()[position].value, ".", texts);
            }
        }
        Shape::Object => {
            for member in node.children() {
                match path.strip_prefix(&*member.plain_name()) {
                    Some("") => collect_inputs(&member.value, "", texts),
                    Some(rest) if rest.starts_with('.') => {
                        collect_inputs(&member.value, &rest[1..], texts)
                    }
                    _ => {}
                }
            }
        }
        Shape::String => texts.extend(json::unquote(node.original_text()).map(Cow::into_owned)),
        Shape::Null => {}
        Shape::Number | Shape::Boolean => texts.push(node.original_text().to_owned()),
    }
}
