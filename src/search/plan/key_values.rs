//! The values that one part of a key stands for.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::stored::text_of;
use crate::record::json::{Json, Shape};
use crate::rules::Part;

pub struct KeyValue<'k> {
    pub text: Cow<'k, str>,
    shape: Shape,
}

impl KeyValue<'_> {
    pub fn part(&self) -> Part<'_> {
        Part::new(self.shape, &self.text)
    }
}

/// The part itself, or the elements of its list. A document needs any one of them.
///
/// A key that misses as `42.0` is asked again as `42`. But a list may hit by another value, and
/// `or_missing` by a document that has none, so these get both spellings at once.
pub fn values_of_part(part: Part<'_>, or_missing: bool) -> SmallVec<[KeyValue<'_>; 1]> {
    let mut values = SmallVec::<[KeyValue<'_>; 1]>::new();
    match part {
        Part::Text(text) => values.push(KeyValue { text: text.into(), shape: Shape::String }),
        Part::Number(text) => values.push(KeyValue { text: text.into(), shape: Shape::Number }),
        Part::Boolean(text) => values.push(KeyValue { text: text.into(), shape: Shape::Boolean }),
        Part::Json(list) => {
            for element in Json::trusted(list).children() {
                let json = element.value.original_text();
                let text = text_of(json).unwrap_or(json.into());
                values.push(KeyValue { text, shape: element.value.shape() });
            }
        }
    }
    if or_missing || matches!(part, Part::Json(_)) {
        for position in 0..values.len() {
            if let Some(plain) = values[position].part().plain_number() {
                values.push(KeyValue { text: plain.into(), shape: Shape::Number });
            }
        }
    }
    values
}
