//! A hit's sort values as bytes that sort as the server would sort the hits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::form::{Form, Scale};
use super::stored::text_of;
use super::{HitValues, Indices, MappedField, Mapping, sort, values_of};
use crate::record::json::{self, Json, Shape};
use crate::rules::SortField;

/// Ranks that agree so far count as tied.
const MAX_SIZE: usize = 1_000;

/// It ends before the first field whose order inlay does not know, so that such hits tie.
pub struct Ranking(Vec<Criterion>);

struct Criterion {
    /// `None` for text.
    scale: Option<Scale>,
    is_descending: bool,
    /// See [`sort::differing_names`].
    names: BTreeMap<String, Vec<String>>,
}

impl Ranking {
    pub fn new(sort: &[SortField], indices: &Indices) -> Self {
        let mut criteria = Vec::new();
        for entry in sort {
            let find =
                |mapping: &Arc<Mapping>| Some(MappedField::find(mapping, &entry.field, true)?.form);
            let mut forms = indices.open.values().filter_map(find);
            // A field that no index has is left out of the search's sort too.
            let Some(first) = forms.next() else { continue };
            let scale = match first {
                _ if forms.any(|other| other != first) => break,
                Ok(Form::Keyword { .. }) => None,
                Ok(Form::Scalar(Scale::Float | Scale::Double)) => Some(Scale::Double),
                Ok(Form::Scalar(Scale::Ip)) => Some(Scale::Ip),
                Ok(Form::Scalar(_)) => Some(Scale::Integer(64)),
                _ => break,
            };
            let names = sort::differing_names(indices, entry);
            criteria.push(Criterion { scale, is_descending: entry.descending, names });
        }
        Self(criteria)
    }

    /// How many of the sort's fields it covers.
    pub fn fields(&self) -> usize {
        self.0.len()
    }

    /// Whether the server cannot put the hits in order, so that inlay has to.
    pub fn is_left_to_inlay(&self) -> bool {
        self.0.iter().any(|criterion| !criterion.names.is_empty())
    }

    /// Makes a search give the values that the server cannot sort by.
    pub fn ask_for_values(&self, body: &mut Value) {
        if self.is_left_to_inlay() {
            let names = self.0.iter().flat_map(|criterion| criterion.names.keys());
            body["fields"] = names.map(String::as_str).collect();
        }
    }

    /// `values` is a JSON array, of which so many come before the lookup's own. Those of a `hit`
    /// lack the values that the server cannot sort by.
    pub fn rank(
        &self,
        values: &str,
        skipped: usize,
        hit: Option<&HitValues<'_>>,
    ) -> Option<Vec<u8>> {
        rank_by(&self.0, values, skipped, hit)
    }

    /// The start of a hit's rank, over the fields by which the server has sorted rightly.
    pub fn rank_on_server(&self, values: &str) -> Option<Vec<u8>> {
        let fields = self.0.iter().take_while(|criterion| criterion.names.is_empty()).count();
        rank_by(&self.0[..fields], values, 0, None)
    }

    /// Queries for documents that rank below this hit by the first field, if inlay sorts by that.
    pub fn worse_than(&self, hit: &HitValues<'_>) -> Vec<Value> {
        let Some(first) = self.0.first() else { return Vec::new() };
        let Some(value) = first.value_of(hit).and_then(json::unquote) else { return Vec::new() };
        let bound = if first.is_descending { "gte" } else { "lte" };
        let mut queries = Vec::new();
        for (name, indices) in &first.names {
            let as_good = json!({"range": {name: {bound: value}}});
            let in_indices = json!({"terms": {"_index": indices}});
            queries.push(json!({"bool": {"filter": in_indices, "must_not": as_good}}));
        }
        queries
    }
}

fn rank_by(
    criteria: &[Criterion],
    values: &str,
    skipped: usize,
    hit: Option<&HitValues<'_>>,
) -> Option<Vec<u8>> {
    let values = Json::trusted(values);
    let mut rank = Vec::new();
    for (position, criterion) in criteria.iter().enumerate() {
        let value = match hit {
            Some(hit) if !criterion.names.is_empty() => criterion.value_of(hit).unwrap_or("null"),
            _ => values.children().get(skipped + position)?.value.original_text(),
        };
        criterion.push(value, &mut rank)?;
    }
    rank.truncate(MAX_SIZE);
    Some(rank)
}

impl Criterion {
    /// For a field that inlay sorts by, the hit's value as JSON. Of several, the best counts.
    fn value_of<'a>(&self, hit: &HitValues<'a>) -> Option<&'a str> {
        let index = json::unquote(hit.index)?;
        let holds_hit = |indices: &[String]| indices.iter().any(|name| *name == index);
        let (name, _) = self.names.iter().find(|(_, indices)| holds_hit(indices))?;
        let values = values_of(hit.fields, name).into_iter();
        if self.is_descending {
            values.max_by_key(|value| json::unquote(value))
        } else {
            values.min_by_key(|value| json::unquote(value))
        }
    }

    fn push(&self, value: &str, rank: &mut Vec<u8>) -> Option<()> {
        // What is missing comes last in either direction.
        let is_missing = Shape::of(value) == Shape::Null;
        rank.push(is_missing.into());
        if is_missing {
            return Some(());
        }
        let start = rank.len();
        let text = text_of(value)?;
        match self.scale {
            Some(scale) => rank.extend(scale.point(&text)?.to_be_bytes()),
            // UTF-8 has no byte 255, so this frees 0 to end the text.
            None => rank.extend(text.bytes().map(|byte| byte + 1).chain([0])),
        }
        if self.is_descending {
            rank[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
        Some(())
    }
}
