//! The terms under which a table files a document.
//!
//! A term has a value for each coordinate, so arrays in several fields multiply: two of 200 values
//! give 40,000 terms. Such a document is filed under the values of its longest array alone.

use smallvec::SmallVec;

use crate::rules::Term;
use crate::search::plan::{Cells, Matcher};

/// A document never has more terms than this many times its values.
const MAX_TERMS_PER_VALUE: usize = 4;

#[derive(Default)]
pub struct Terms {
    /// The one coordinate that the terms are made of. `None` if they are made of all.
    pub sole_coordinate: Option<usize>,
    pub terms: SmallVec<[Term; 1]>,
}

impl Terms {
    /// `None` if they are too many even so.
    pub fn of(matcher: &Matcher, cells: Cells<'_>) -> Option<Self> {
        let sole_coordinate = sole_coordinate(matcher, cells);
        let terms = matcher.terms(cells, coordinates(matcher, &sole_coordinate))?;
        Some(Self { sole_coordinate, terms })
    }
}

/// The positions of the coordinates that a term is made of.
pub fn coordinates<'a>(matcher: &'a Matcher, sole_coordinate: &'a Option<usize>) -> &'a [usize] {
    if sole_coordinate.is_some() { sole_coordinate.as_slice() } else { &matcher.with_terms }
}

fn sole_coordinate(matcher: &Matcher, cells: Cells<'_>) -> Option<usize> {
    if matcher.with_terms.len() < 2 {
        return None;
    }
    let count = |position: &usize| cells.values(*position).count().max(1);
    let values: usize = matcher.with_terms.iter().map(count).sum();
    let combinations = matcher.with_terms.iter().map(count).fold(1, usize::saturating_mul);
    if combinations <= MAX_TERMS_PER_VALUE * values {
        return None;
    }
    matcher.with_terms.iter().copied().max_by_key(count)
}
