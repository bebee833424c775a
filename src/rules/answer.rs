//! Reduces a key's hits to the values that its lookup copies.

use std::sync::Arc;

use super::{Document, Lookup};
use crate::config::Hits;
use crate::record::{Kind, Rejection};

/// The counts of an `Arc`, and the allocator's share.
const ALLOCATION_OVERHEAD: usize = 32;

/// The JSON for each of a lookup's copies, one to a line. The line of a missing value is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Copied(Arc<str>);

impl Copied {
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        // The lines are short, so a search by `char` costs more to set up than it saves.
        self.0.split(['\n']).map(|line| (!line.is_empty()).then_some(line))
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        if self.0.is_empty() { 0 } else { ALLOCATION_OVERHEAD + self.0.len() }
    }
}

/// All that a key can do to a record. Clones share their values.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Hit(Copied),
    Miss,
    Error(Arc<Rejection>),
}

impl Answer {
    pub fn size(&self) -> usize {
        match self {
            Self::Hit(copied) => copied.size(),
            Self::Miss => 0,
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
                None if copy.required => {
                    let message = format!("the document has no `{}`, which is required", copy.from);
                    return Err(Kind::MissingValue.because(message));
                }
                None => {}
            }
        }
        Ok(Copied(lines.into()))
    }

    /// `hits` are those of one key, best first. Only the ones that count are evaluated.
    pub fn answer(
        &self,
        mut hits: impl ExactSizeIterator<Item = Result<Copied, Rejection>>,
    ) -> Answer {
        let copied = match (self.hits, hits.len()) {
            (_, 0) => return Answer::Miss,
            (Hits::Only, 2..) => {
                Err(Kind::TooManyHits.because("several documents match, and `hits` is `only`"))
            }
            (Hits::All, count) if count > Hits::MOST_FOR_ALL => Err(Kind::TooManyHits.because(
                "over 1,000 documents match; set `hits` to a number to take the first so many",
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
            for (array, value) in arrays.iter_mut().zip(hit?.values()) {
                array.push(if array.is_empty() { '[' } else { ',' });
                array.push_str(value.unwrap_or("null"));
            }
        }
        for array in &mut arrays {
            array.push(']');
        }
        Ok(Copied(arrays.join("\n").into()))
    }
}
