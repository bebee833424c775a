//! Reduces a key's hits to the values that its lookup copies.

use super::Lookup;
use crate::config::Hits;
use crate::record::json::Json;
use crate::record::{Kind, Rejection};

/// One hit.
pub struct Document<'a> {
    /// As JSON strings, quotes included.
    pub id: &'a str,
    pub index: &'a str,
    pub source: Json<'a>,
}

/// The JSON text for each of a lookup's copies, where there is one.
pub type Extract = Box<[Option<Box<str>>]>;

/// All that a key can do to a record. It is immutable, so records and caches share it.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Hit(Extract),
    Miss,
    Error(Box<Rejection>),
}

/// Roughly the memory that the values take, the allocator's share included.
pub fn extract_size(values: &[Option<Box<str>>]) -> usize {
    values.iter().map(|value| 16 + value.as_ref().map_or(0, |text| 24 + text.len())).sum()
}

impl Answer {
    pub fn size(&self) -> usize {
        match self {
            Self::Hit(values) => extract_size(values),
            Self::Miss | Self::Error(_) => 0,
        }
    }
}

impl From<Rejection> for Answer {
    fn from(rejection: Rejection) -> Self {
        Self::Error(rejection.into())
    }
}

impl Lookup {
    pub fn extract(&self, document: &Document<'_>) -> Result<Extract, Rejection> {
        let select = |copy: &super::CopyRule| match copy.from.select(document)? {
            None if copy.required => Err(Kind::MissingValue
                .because(format!("the document has no `{}`, which is required", copy.from))),
            value => Ok(value.map(String::into_boxed_str)),
        };
        self.copies.iter().map(select).collect()
    }

    /// `hits` are those of one key, best first. Only the ones that count are evaluated.
    pub fn answer(
        &self,
        mut hits: impl ExactSizeIterator<Item = Result<Extract, Rejection>>,
    ) -> Answer {
        let answer = match (self.hits, hits.len()) {
            (_, 0) => return Answer::Miss,
            (Hits::Only, 2..) => {
                Err(Kind::TooManyHits.because("several documents match, and `hits` is `only`"))
            }
            (Hits::All, count) if count > Hits::MOST_FOR_ALL => Err(Kind::TooManyHits.because(
                "over 1,000 documents match; set `hits` to a number to take the first so many",
            )),
            (Hits::First | Hits::Only, _) => hits.next().unwrap_or(Ok(Extract::default())),
            (Hits::All | Hits::Top(_), _) => hits
                .take(self.hits.page_size())
                .collect::<Result<Vec<_>, _>>()
                .map(|hits| self.entry_per_hit(&hits)),
        };
        answer.map_or_else(Answer::from, Answer::Hit)
    }

    fn entry_per_hit(&self, hits: &[Extract]) -> Extract {
        let array = |copy: usize| {
            let entries: Vec<_> =
                hits.iter().map(|hit| hit[copy].as_deref().unwrap_or("null")).collect();
            Some(format!("[{}]", entries.join(",")).into())
        };
        (0..self.copies.len()).map(array).collect()
    }
}
