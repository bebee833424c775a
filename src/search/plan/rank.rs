//! A hit's sort values as bytes that sort as the server would sort the hits.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::form::{Form, Scale};
use super::narrowest::Narrowest;
use super::stored::text_of;
use super::stored_range::Width;
use super::{Cells, HitValues, Indices, MappedField, Mapping, sort, values_of};
use crate::record::json::{self, Json, Shape};
use crate::rules::{SortField, SortOrder};

/// Ranks that agree so far count as tied.
const MAX_SIZE: usize = 1_000;

/// A mark for a missing value, and a point or a width.
const FIXED_SIZE: usize = 1 + size_of::<Width>();

pub struct Ranking {
    /// They end before the first field whose order inlay does not know, so that such hits tie.
    criteria: Vec<Criterion>,
    pub narrowest: Option<Narrowest>,
    /// How many of the criteria count before the range's width.
    before_width: usize,
}

struct Criterion {
    /// `None` for text.
    scale: Option<Scale>,
    is_descending: bool,
    /// See [`sort::differing_names`].
    names: BTreeMap<String, Vec<String>>,
}

impl Ranking {
    pub fn new(sort: &[SortField], indices: &Indices, narrowest: Option<Narrowest>) -> Self {
        let mut criteria = Vec::new();
        let mut before_width = None;
        for entry in sort {
            if entry.order == SortOrder::Narrowest {
                before_width = Some(criteria.len());
                continue;
            }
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
            criteria.push(Criterion { scale, is_descending: entry.is_descending(), names });
        }
        Self { before_width: before_width.unwrap_or(criteria.len()), criteria, narrowest }
    }

    /// How many of the sort's fields it covers.
    pub fn fields(&self) -> usize {
        self.criteria.len()
    }

    /// Whether the server cannot put the hits in order, so that inlay has to.
    pub fn is_left_to_inlay(&self) -> bool {
        self.narrowest.is_some() || self.has_differing_names()
    }

    fn has_differing_names(&self) -> bool {
        self.criteria.iter().any(|criterion| !criterion.names.is_empty())
    }

    /// Makes a search give the values that the server cannot sort by.
    pub fn ask_for_values(&self, body: &mut Value) {
        if self.has_differing_names() {
            let names = self.criteria.iter().flat_map(|criterion| criterion.names.keys());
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
        rank_by(&self.criteria, values, skipped, hit)
    }

    /// Under `narrowest`, completes a [rank](Self::rank) with the width of the document's range.
    pub fn insert_width(&self, rank: &mut Vec<u8>, width: Option<Width>) {
        let start = self.start_of_width(rank);
        rank.splice(start..start, bytes_of(width));
    }

    /// Changes the width in a rank that has one.
    pub fn replace_width(&self, rank: &mut Vec<u8>, width: Option<Width>) {
        let start = self.start_of_width(&rank[..rank.len() - FIXED_SIZE]);
        rank.splice(start..start + FIXED_SIZE, bytes_of(width));
    }

    /// For a row of a table: the best rank that any key gives it.
    pub fn insert_least_width(&self, rank: &mut Vec<u8>, group: usize, cells: Cells<'_>) {
        if let Some(narrowest) = &self.narrowest {
            self.insert_width(rank, narrowest.least_width(group, cells));
        }
    }

    fn start_of_width(&self, rank: &[u8]) -> usize {
        let mut rest = rank;
        for criterion in &self.criteria[..self.before_width] {
            rest = rest.get(criterion.length_in(rest)..).unwrap_or_default();
        }
        rank.len() - rest.len()
    }

    /// The start of a hit's rank, over the fields by which the server has sorted rightly.
    pub fn rank_on_server(&self, values: &str) -> Option<Vec<u8>> {
        let leading = &self.criteria[..self.before_width];
        let fields = leading.iter().take_while(|criterion| criterion.names.is_empty()).count();
        rank_by(&leading[..fields], values, 0, None)
    }

    /// Queries for documents that rank below this hit by the first field, if inlay sorts by that.
    pub fn worse_than(&self, hit: &HitValues<'_>) -> Vec<Value> {
        let Some(first) = self.criteria[..self.before_width].first() else { return Vec::new() };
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

/// A document that has no range comes last.
fn bytes_of(width: Option<Width>) -> impl Iterator<Item = u8> {
    [u8::from(width.is_none())].into_iter().chain(width.unwrap_or_default().to_be_bytes())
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

    /// How many bytes at the start of `rank` [`Self::push`] has written.
    fn length_in(&self, rank: &[u8]) -> usize {
        let end_of_text = if self.is_descending { u8::MAX } else { 0 };
        match (rank, self.scale) {
            ([] | [1, ..], _) => 1,
            (_, Some(_)) => FIXED_SIZE,
            ([_, text @ ..], None) => {
                2 + text.iter().position(|byte| *byte == end_of_text).unwrap_or(text.len())
            }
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
