//! One coordinate, decided in memory. Wherever the server might decide otherwise, this gives up.

use std::borrow::Cow;

use smallvec::{SmallVec, smallvec};

use super::cells::Cells;
use super::form::{Form, NANOS_PER_DAY, Point, Scale, Span, ZERO, plain_integer, point_of_float};
use super::key_values::{KeyValue, values_of_part};
use super::stored::text_of;
use super::stored_range::StoredRange;
use super::{MappedField, clause, dates, values_of};
use crate::config::{Op, Unit};
use crate::rules::{Coordinate, Part};

pub struct Condition {
    position: usize,
    pub op: Op,
    pub or_missing: bool,
    ignore_case: bool,
    unit: Option<Unit>,
    pub form: Form,
    pub field: MappedField,
}

/// One way in which a document can meet a condition for a key.
#[derive(Clone)]
pub enum Wanted<'k> {
    Missing,
    /// To be compared by the condition's `op`.
    Text(Cow<'k, str>),
    Within(Span),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MatchResult {
    No,
    OnlyTheServerKnows,
    Yes,
}

impl Condition {
    /// The error says why only the server can decide it.
    pub fn new(
        position: usize,
        coordinate: &Coordinate,
        field: &MappedField,
    ) -> Result<Self, String> {
        let Coordinate { op, or_missing, ignore_case, unit, .. } = *coordinate;
        let refuse = |reason: &str| format!("{} {reason}", field.describe());
        let form = field.form.map_err(refuse)?;
        let is_decided = match (op, form) {
            (Op::Wildcard | Op::Intersects | Op::Near, _) => false,
            (Op::Literal | Op::Words | Op::Text, _) | (Op::Any, Form::Id) => true,
            (_, form) => !matches!(form, Form::Id | Form::Index | Form::Scalar(Scale::Boolean)),
        };
        if !is_decided {
            return Err(refuse(&format!("is compared with `op: {}`", op.name())));
        }
        // It is the field as written that has to exist, and a text can do so without its keyword.
        if or_missing && (field.target != coordinate.field || form == Form::Index) {
            return Err(refuse("has `or_missing`"));
        }
        Ok(Self { position, op, or_missing, ignore_case, unit, form, field: field.clone() })
    }

    /// Whether a document and a key that meet it have the same [`Self::term`].
    pub fn has_terms(&self) -> bool {
        matches!(self.op, Op::Literal | Op::Words | Op::Text | Op::Any)
            && !matches!(self.form, Form::Range(_) | Form::Unmapped)
    }

    /// Whether that is also enough.
    pub fn is_decided_by_terms(&self) -> bool {
        self.has_terms() && !matches!(self.form, Form::Scalar(Scale::Date { .. }))
    }

    /// Whether the server can be asked for many keys by a list of their terms.
    pub fn can_be_listed(&self) -> bool {
        self.is_decided_by_terms()
            && !(self.op == Op::Any || self.or_missing || self.ignore_case)
            && !matches!(self.form, Form::Scalar(Scale::Float | Scale::Double))
    }

    /// The key's text, if that is its one term, and a document meets it just when it has that text as a cell.
    pub fn plain_value<'k>(&self, part: Part<'k>) -> Option<&'k str> {
        let text = part.text();
        let is_plain = match self.form {
            Form::Id | Form::Keyword { is_lower_case: false } => self.field.holds_as_spelt(text),
            Form::Scalar(Scale::Integer(bits)) => plain_integer(text, bits).is_some(),
            _ => false,
        };
        (is_plain && self.can_be_listed() && !matches!(part, Part::Json(_))).then_some(text)
    }

    /// Adds one of a hit's values, which is JSON, to its cells.
    pub fn push_cell(&self, value: &str, cells: &mut Vec<u8>) -> Option<()> {
        let mut text = text_of(value)?;
        if let Form::Scalar(scale) = self.form {
            scale.point(&text)?;
        } else if self.ignore_case {
            text.to_mut().make_ascii_lowercase();
        }
        Cells::push(cells, self.position, text.as_bytes())
    }

    /// Adds the ranges that a hit's `_source` has. `is_indexed` is whether the index has any, if known.
    ///
    /// The two differ if the mapping has changed since the document was written.
    pub fn push_ranges(
        &self,
        scale: Scale,
        source: &str,
        is_indexed: Option<bool>,
        cells: &mut Vec<u8>,
    ) -> Option<()> {
        if is_indexed == Some(false) {
            return Some(());
        }
        let mut ranges = Vec::new();
        let mut names_in_use = 0;
        for name in &self.field.source_names {
            let before = ranges.len();
            for value in values_of(source, name).into_iter().filter(|value| *value != "null") {
                let range = StoredRange::read(value, scale, self.field.format.as_deref());
                ranges.push(range.unwrap_or(StoredRange::UNKNOWN));
            }
            names_in_use += usize::from(ranges.len() > before);
        }
        if ranges.is_empty() && is_indexed == Some(true) {
            ranges.push(StoredRange::UNKNOWN);
        }
        for mut range in ranges {
            // Any one `copy_to` may be newer than the document.
            if names_in_use > 1 {
                range.sure = Span::NONE;
            }
            Cells::push(cells, self.position, &range.to_bytes())?;
        }
        Some(())
    }

    /// What a document may have for it. `None` if the server might read the key otherwise, or refuse it.
    pub fn wanted<'k>(&self, part: Part<'k>) -> Option<SmallVec<[Wanted<'k>; 1]>> {
        let mut all = smallvec![];
        if self.form != Form::Unmapped {
            for value in values_of_part(part, self.or_missing && self.op == Op::Literal) {
                if let Some(wanted) = self.read(&value) {
                    all.push(wanted);
                } else if self.op != Op::Any
                    || !clause::is_passed_over(&self.field, self.unit, value.part())
                {
                    return None;
                }
            }
            (!all.is_empty()).then_some(())?;
        }
        all.extend(self.or_missing.then_some(Wanted::Missing));
        Some(all)
    }

    /// `None` for every value that a list's clause passes over, among others.
    fn read<'k>(&self, value: &KeyValue<'k>) -> Option<Wanted<'k>> {
        let is_number = matches!(value.part(), Part::Number(_));
        // The server reads `42.0` as 42.
        let is_integer =
            matches!(self.form, Form::Scalar(Scale::Integer(_)) | Form::Range(Scale::Integer(_)));
        let plain = if is_integer { value.part().plain_number() } else { None };
        let mut text = plain.map_or_else(|| value.text.clone(), Cow::Owned);
        let (Form::Scalar(scale) | Form::Range(scale)) = self.form else {
            if self.ignore_case || self.form == (Form::Keyword { is_lower_case: true }) {
                // Servers differ on the case of other letters.
                text.is_ascii().then(|| text.to_mut().make_ascii_lowercase())?;
            }
            return self.field.holds_as_spelt(&text).then_some(Wanted::Text(text));
        };
        let own = match scale {
            Scale::Date { nanos } => self.read_date(&text, is_number, nanos)?,
            _ => Span::at(self.read_point(&text, scale)?),
        };
        Some(Wanted::Within(match self.op {
            Op::Lt => Span { first: 0, last: own.first.checked_sub(1)? },
            Op::Lte => Span { first: 0, ..own },
            Op::Gt => Span { first: own.last.checked_add(1)?, last: Point::MAX },
            Op::Gte => Span { last: Point::MAX, ..own },
            _ => own,
        }))
    }

    fn read_point(&self, text: &str, scale: Scale) -> Option<Point> {
        let is_ordinary =
            |number: f64| number.is_normal() || text.bytes().all(|byte| b"0.".contains(&byte));
        match scale {
            Scale::Integer(bits) => {
                let number = plain_integer(text, bits)?;
                let most = i64::MAX >> (64 - bits);
                // A step past the end of a range's type overflows on the server.
                let is_at_an_end = number == most || number == -most - 1;
                let is_doubtful = is_at_an_end && matches!(self.form, Form::Range(_));
                ZERO.checked_add_signed(number.into()).filter(|_| !is_doubtful)
            }
            Scale::Float => {
                let number = text.parse::<f32>().ok()?;
                is_ordinary(number.into()).then(|| point_of_float(number))
            }
            Scale::Double => scale.point(text).filter(|_| text.parse().is_ok_and(is_ordinary)),
            _ => scale.point(text),
        }
    }

    /// An instant, or a whole day.
    fn read_date(&self, text: &str, is_number: bool, nanos: bool) -> Option<Span> {
        let scale = Scale::Date { nanos };
        let mut length = 1;
        let formats = self.field.format.as_deref();
        let point = if is_number {
            let millis = clause::epoch_millis(text, self.unit.unwrap_or(Unit::Ms), nanos)?;
            scale.point(&millis).filter(|_| !text.starts_with('-'))?
        } else if let Some(day) = dates::read_day(text, formats) {
            length = NANOS_PER_DAY;
            Some(day).filter(|_| !matches!(self.form, Form::Range(_)))?
        } else {
            dates::read_instant(text, formats)?
        };
        // Outside the years from 1970 to 2262, some servers round or refuse.
        let since_1970 =
            point.checked_sub(ZERO).filter(|nanos| nanos + length < i64::MAX as u128)?;
        let first = point - since_1970 % scale.step();
        Some(Span { first, last: first + length - 1 })
    }

    /// `None` for a missing value.
    pub fn term<'w>(&self, wanted: &'w Wanted<'_>) -> Option<Cow<'w, str>> {
        match (wanted, self.form) {
            (Wanted::Text(text), _) => Some(Cow::Borrowed(text)),
            (Wanted::Within(span), Form::Scalar(scale)) => Some(scale.term(span.first).into()),
            _ => None,
        }
    }

    /// Each different [`Self::term`] of a key that the document could meet.
    pub fn terms_of<'c>(&self, cells: Cells<'c>) -> SmallVec<[Option<Cow<'c, str>>; 1]> {
        let mut terms: SmallVec<[_; 1]> = smallvec![];
        for value in cells.values(self.position) {
            terms.push(Some(match self.form {
                Form::Scalar(scale) => scale.term(self.range_of(value).sure.first).into(),
                _ if self.ignore_case && !value.is_ascii() => with_ascii_twins(value).into(),
                _ => String::from_utf8_lossy(value),
            }));
        }
        terms.sort_unstable();
        terms.dedup();
        terms.extend((terms.is_empty() && self.or_missing).then_some(None));
        terms
    }

    pub fn judge(&self, wanted: &Wanted<'_>, cells: Cells<'_>) -> MatchResult {
        let mut values = cells.values(self.position);
        let holds = match wanted {
            Wanted::Missing => values.next().is_none(),
            Wanted::Text(text) => values.any(|value| match self.op {
                Op::Lt => value < text.as_bytes(),
                Op::Lte => value <= text.as_bytes(),
                Op::Gt => value > text.as_bytes(),
                Op::Gte => value >= text.as_bytes(),
                _ => value == text.as_bytes(),
            }),
            Wanted::Within(span) => {
                let judge = |value| match self.range_of(value) {
                    StoredRange { possible, .. } if !possible.meets(*span) => MatchResult::No,
                    StoredRange { sure, .. } if sure.meets(*span) => MatchResult::Yes,
                    _ => MatchResult::OnlyTheServerKnows,
                };
                return values.map(judge).max().unwrap_or(MatchResult::No);
            }
        };
        match wanted {
            _ if holds => MatchResult::Yes,
            Wanted::Text(text) if self.ignore_case => {
                let is_twin = |value: &[u8]| !value.is_ascii() && with_ascii_twins(value) == *text;
                if cells.values(self.position).any(is_twin) {
                    MatchResult::OnlyTheServerKnows
                } else {
                    MatchResult::No
                }
            }
            _ => MatchResult::No,
        }
    }

    /// A document can meet the condition only if its extent meets the key's [`Self::reach`].
    pub fn extent(&self, cells: Cells<'_>) -> Span {
        let spans = cells.values(self.position).map(|value| self.range_of(value).possible);
        spans.reduce(Span::join).unwrap_or(if self.or_missing { Span::ALL } else { Span::NONE })
    }

    pub fn reach(&self, wanted: &Wanted<'_>) -> Span {
        match wanted {
            Wanted::Missing => Span::NONE,
            Wanted::Text(text) => Span::at(point_of_text(text.as_bytes())),
            Wanted::Within(span) => *span,
        }
    }

    fn range_of(&self, value: &[u8]) -> StoredRange {
        let span = Span::at(match self.form {
            Form::Range(_) => return StoredRange::from_bytes(value),
            Form::Scalar(scale) => {
                let point = str::from_utf8(value).ok().and_then(|text| scale.point(text));
                point.expect("it was read when its cell was made")
            }
            _ => point_of_text(value),
        });
        StoredRange { possible: span, sure: span }
    }
}

/// Four letters beyond ASCII have one within it as their other case. Whether `ignore_case` takes
/// them for it depends on the server, and on whether the field is indexed.
fn with_ascii_twins(text: &[u8]) -> String {
    let twin = |letter| match letter {
        '\u{130}' | '\u{131}' => 'i',
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        other => other,
    };
    String::from_utf8_lossy(text).chars().map(twin).collect()
}

/// Keeps the order of texts, and ties those that begin alike.
fn point_of_text(text: &[u8]) -> Point {
    Point::from_be_bytes(std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)))
}
