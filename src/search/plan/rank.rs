//! A hit's sort values as bytes that sort as the server would sort the hits.

use super::form::{Form, Scale};
use super::{Field, Indices};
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
            criteria.push(Criterion { scale, is_descending: entry.descending });
        }
        Self(criteria)
    }

    /// `values` is a JSON array, of which so many come before the lookup's own.
    pub fn rank(&self, values: &str, skipped: usize) -> Option<Vec<u8>> {
        let (values, mut rank) = (Json::trusted(values), Vec::new());
        for (position, criterion) in self.0.iter().enumerate() {
            criterion.push(
                values.children().get(skipped + position)?.value.original_text(),
                &mut rank,
            )?;
        }
        rank.truncate(MAX_SIZE);
        Some(rank)
    }
}

impl Criterion {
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
