//! A hit's sort values as bytes that sort as the server would sort the hits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::form::{Form, Scale};
use super::{Field, HitValues, Indices, sort, values_of};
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
            let mut forms = indices
                .open
                .values()
                .filter_map(|mapping| Field::find(mapping, &entry.field, true))
                .map(|field| field.form);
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

    /// `values` is a JSON array, of which so many come before the lookup's own.
    pub fn rank(&self, values: &str, skipped: usize) -> Option<Vec<u8>> {
        self.rank_by(self.0.len(), values, skipped, None)
    }

    /// The same for a hit's sort values, which lack those that the server cannot sort by.
    pub fn rank_hit(&self, values: &str, skipped: usize, hit: &HitValues<'_>) -> Option<Vec<u8>> {
        self.rank_by(self.0.len(), values, skipped, Some(hit))
    }

    /// The start of a hit's rank, over the fields by which the server has sorted rightly.
    pub fn rank_on_server(&self, values: &str) -> Option<Vec<u8>> {
        let fields = self.0.iter().take_while(|criterion| criterion.names.is_empty()).count();
        self.rank_by(fields, values, 0, None)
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

    fn rank_by(
        &self,
        fields: usize,
        values: &str,
        skipped: usize,
        hit: Option<&HitValues<'_>>,
    ) -> Option<Vec<u8>> {
        let (values, mut rank) = (Json::trusted(values), Vec::new());
        for (position, criterion) in self.0.iter().enumerate().take(fields) {
            let value = match hit {
                Some(hit) if !criterion.names.is_empty() => {
                    criterion.value_of(hit).unwrap_or("null")
                }
                _ => values.children().get(skipped + position)?.value.original_text(),
            };
            criterion.push(value, &mut rank)?;
        }
        rank.truncate(MAX_SIZE);
        Some(rank)
    }
}

impl Criterion {
    /// For a field that inlay sorts by, the hit's value as JSON. Of several, the best counts.
    fn value_of<'a>(&self, hit: &HitValues<'a>) -> Option<&'a str> {
        let index = json::unquote(hit.index)?;
        let (name, _) =
            self.names.iter().find(|(_, indices)| indices.iter().any(|name| *name == index))?;
        let values = values_of(hit.fields, name).into_iter();
        if self.is_descending {
            values.max_by_key(|value| json::unquote(value))
        } else {
            values.min_by_key(|value| json::unquote(value))
        }
    }

    fn push(&self, value: &str, rank: &mut Vec<u8>) -> Option<()> {
        // What is missing comes last in either direction.
        rank.push((Shape::of(value) == Shape::Null).into());
        let start = rank.len();
        let text = match Shape::of(value) {
            Shape::Null => return Some(()),
            Shape::String => json::unquote(value)?,
            _ => value.into(),
        };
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
