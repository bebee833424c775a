//! Reduces a key's hits and aggregates to the values that its lookup copies.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use super::{Aggregates, Document, Lookup};
use crate::config::Hits;
use crate::record::json::Json;
use crate::record::{Kind, Rejection};

/// The counts of an `Arc`, and the allocator's share.
const ALLOCATION_OVERHEAD: usize = 32;

/// The JSON for each of a lookup's copies, one to a line. The line of a missing value is empty.
#[derive(Clone, Debug, Default)]
pub struct Copied {
    /// It may also hold the lines of other answers.
    text: Arc<str>,
    lines: Range<usize>,
}

impl PartialEq for Copied {
    fn eq(&self, other: &Self) -> bool {
        self.lines() == other.lines()
    }
}

impl Copied {
    pub fn new(lines: impl Into<Arc<str>>) -> Self {
        let text = lines.into();
        Self { lines: 0..text.len(), text }
    }

    /// For one of many answers that are freed together.
    pub fn within(text: &Arc<str>, lines: Range<usize>) -> Self {
        Self { text: text.clone(), lines }
    }

    pub fn lines(&self) -> &str {
        &self.text[self.lines.clone()]
    }

    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        let mut rest = Some(self.lines());
        iter::from_fn(move || {
            let text = rest?;
            let end = memchr::memchr(b'\n', text.as_bytes()).unwrap_or(text.len());
            rest = text.get(end + 1..);
            Some((end > 0).then(|| &text[..end]))
        })
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        if self.lines.is_empty() { 0 } else { ALLOCATION_OVERHEAD + self.lines.len() }
    }
}

/// All that a key can do to a record. Clones share their values.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Hit(Copied),
    /// It has values only for copies of `_count` and `_aggregations`.
    Miss(Option<Copied>),
    Error(Arc<Rejection>),
}

impl Answer {
    pub fn is_miss(&self) -> bool {
        matches!(self, Self::Miss(_))
    }

    pub fn copied(&self) -> Option<&Copied> {
        match self {
            Self::Hit(copied) | Self::Miss(Some(copied)) => Some(copied),
            Self::Miss(None) | Self::Error(_) => None,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Hit(copied) | Self::Miss(Some(copied)) => copied.size(),
            Self::Miss(None) => 0,
            Self::Error(rejection) => ALLOCATION_OVERHEAD + rejection.size(),
        }
    }
}

impl From<Rejection> for Answer {
    fn from(rejection: Rejection) -> Self {
        Self::Error(rejection.into())
    }
}

impl Lookup {
    pub fn copy_from(&self, document: &Document<'_>) -> Result<Copied, Rejection> {
        let mut lines = String::new();
        for (position, copy) in self.copies.iter().enumerate() {
            if position > 0 {
                lines.push('\n');
            }
            match copy.from.select(document)? {
                Some(value) => lines.push_str(&value),
                None if copy.required && !copy.from.source().is_aggregate() => {
                    let message = format!("the document has no `{}`, which is required", copy.from);
                    return Err(Kind::MissingValue.because(message));
                }
                None => {}
            }
        }
        Ok(Copied::new(lines))
    }

    /// `hits` are those of one key, best first. Only the ones that count are evaluated.
    pub fn answer(
        &self,
        mut hits: impl ExactSizeIterator<Item = Result<Copied, Rejection>>,
    ) -> Answer {
        let copied = match (self.hits, hits.len()) {
            (_, 0) => return Answer::Miss(None),
            (Hits::Only, 2..) => {
                Err(Kind::TooManyHits.because("several documents match, and `hits` is `only`"))
            }
            (Hits::All, count) if count > Hits::MOST_FOR_ALL => Err(Kind::TooManyHits.because(
                "over 1,000 documents match; set `hits` to a number to take only that many",
            )),
            (Hits::First | Hits::Only, _) => hits.next().unwrap_or(Ok(Copied::default())),
            (Hits::All | Hits::Top(_), _) => self.array_per_copy(hits.take(self.hits.page_size())),
        };
        copied.map_or_else(Answer::from, Answer::Hit)
    }

    fn array_per_copy(
        &self,
        hits: impl Iterator<Item = Result<Copied, Rejection>>,
    ) -> Result<Copied, Rejection> {
        let mut arrays = vec![String::new(); self.copies.len()];
        for hit in hits {
            let hit = hit?;
            for ((array, copy), value) in arrays.iter_mut().zip(&self.copies).zip(hit.values()) {
                // In a hit's own object, a default stands for that hit's value.
                let default = copy.per_hit.as_ref().and(copy.default.as_deref());
                array.push(if array.is_empty() { '[' } else { ',' });
                array.push_str(value.or(default).unwrap_or("null"));
            }
        }
        for array in &mut arrays {
            array.push(']');
        }
        Ok(Copied::new(arrays.join("\n")))
    }
}

impl Lookup {
    /// For a lookup that fetches no document.
    pub fn answer_from(&self, aggregates: &Aggregates) -> Answer {
        // Two are enough to break `hits: only`, and `hits: all` limits only what is fetched.
        let hits = iter::repeat_n(Ok(Copied::default()), aggregates.count.min(2));
        self.with_aggregates(self.answer(hits), aggregates)
    }

    /// The miss of a key that no index is asked for, since none has its fields.
    pub fn answer_without_index(&self) -> Answer {
        if !self.aggregates() {
            return Answer::Miss(None);
        }
        let results = self.aggregations.iter().filter_map(|aggregation| {
            Some((aggregation.name.as_str(), aggregation.result_over(&[])?))
        });
        self.answer_from(&Aggregates::new(0, results))
    }

    /// Completes the answer that a key's hits gave.
    pub fn with_aggregates(&self, found: Answer, aggregates: &Aggregates) -> Answer {
        let answer = match &found {
            Answer::Hit(copied) => self.copy_aggregates(Some(copied), aggregates).map(Answer::Hit),
            Answer::Miss(_) => self.copy_aggregates(None, aggregates).map(Some).map(Answer::Miss),
            Answer::Error(_) => return found,
        };
        answer.unwrap_or_else(Answer::from)
    }

    fn copy_aggregates(
        &self,
        of_hits: Option<&Copied>,
        Aggregates { count, results }: &Aggregates,
    ) -> Result<Copied, Rejection> {
        let text = format!(r#"{{"_count":{count},"_aggregations":{results}}}"#);
        let (aggregates, mut lines) = (Json::trusted(&text), String::new());
        let mut values_of_hits = of_hits.into_iter().flat_map(Copied::values);
        for (position, copy) in self.copies.iter().enumerate() {
            if position > 0 {
                lines.push('\n');
            }
            let value_of_hits = values_of_hits.next().flatten();
            if !copy.from.source().is_aggregate() {
                lines.extend(value_of_hits);
                continue;
            }
            let value = copy.from.select_in(&aggregates)?;
            // Null is how the server says that there is no such figure, as for the least of no values.
            let is_lacking = value.as_deref().is_none_or(|value| value == "null");
            if is_lacking && copy.required && of_hits.is_some() {
                let message = format!("the documents give no `{}`, which is required", copy.from);
                return Err(Kind::MissingValue.because(message));
            }
            lines.extend(value.filter(|_| !is_lacking || copy.default.is_none()));
        }
        Ok(Copied::new(lines))
    }
}
