//! What a record path evaluates to, and how two such values compare.

use std::borrow::Cow;
use std::cmp::Ordering;

use smallvec::SmallVec;

use super::number::Number;
use crate::record::json::{self, Json, Shape};
use crate::record::{Kind, Rejection};

/// Never null: a null counts as nothing selected.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// JSON text, spelt as in the record.
    Json(Cow<'a, str>),
    /// A string that a literal or a function made.
    Text(Cow<'a, str>),
}

pub type Values<'a> = SmallVec<[Value<'a>; 1]>;

impl<'a> Value<'a> {
    pub fn of(node: &Json<'a>) -> Option<Self> {
        (node.shape() != Shape::Null).then(|| Self::Json(node.text()))
    }

    /// Refuses to take more than `room` bytes: selected values may lie within each other.
    pub fn array_of(elements: Values<'a>, room: usize) -> Result<Self, Rejection> {
        if elements.iter().map(Self::size).sum::<usize>() > room {
            return Err(Rejection::out_of_memory());
        }
        let elements: Vec<_> = elements.into_iter().map(Self::into_json).collect();
        Ok(Self::Json(format!("[{}]", elements.join(",")).into()))
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Json(text) => Shape::of(text),
            Self::Text(_) => Shape::String,
        }
    }

    pub fn size(&self) -> usize {
        let (Self::Json(text) | Self::Text(text)) = self;
        text.len()
    }

    pub fn is_container(&self) -> bool {
        matches!(self.shape(), Shape::Array | Shape::Object)
    }

    /// A string's contents, or the spelling of anything else.
    pub fn text(&self) -> Result<Cow<'_, str>, Rejection> {
        match self {
            Self::Json(text) if Shape::of(text) == Shape::String => json::unquote(text)
                .ok_or_else(|| Kind::BadKey.because("the string holds half of a surrogate pair")),
            Self::Json(text) | Self::Text(text) => Ok(Cow::Borrowed(text)),
        }
    }

    /// As [`Self::text`], but an object or an array is an error.
    pub fn scalar_text(&self) -> Result<Cow<'_, str>, Rejection> {
        if self.is_container() {
            return Err(
                Kind::BadKey.because(format!("found {} where one value is needed", self.shape()))
            );
        }
        self.text()
    }

    pub(super) fn number(&self) -> Result<Number, Rejection> {
        Number::parse(&self.scalar_text()?)
    }

    /// Appends the value as JSON on one line, with one spelling for each string.
    pub fn write_canonical(&self, out: &mut String) -> Result<(), Rejection> {
        match self {
            Self::Json(text) if self.is_container() => out.push_str(&json::compact(text)),
            Self::Json(text) if !text.contains('\\') => out.push_str(text),
            _ => out.push_str(&json::quote(&self.text()?)),
        }
        Ok(())
    }

    /// As JSON, spelt as it came.
    pub fn into_json(self) -> Cow<'a, str> {
        match self {
            Self::Json(text) => text,
            Self::Text(text) => json::quote(&text).into(),
        }
    }

    pub fn into_owned<'b>(self) -> Value<'b> {
        match self {
            Self::Json(text) => Value::Json(text.into_owned().into()),
            Self::Text(text) => Value::Text(text.into_owned().into()),
        }
    }

    /// Compares as numbers if either side is one, and otherwise as text.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        let (left, right) = (self.scalar_text().ok()?, other.scalar_text().ok()?);
        if self.shape() != Shape::Number && other.shape() != Shape::Number {
            // As it is, `10:00:01Z` would come after `10:00:01.5Z`.
            let times = without_utc_mark(&left).zip(without_utc_mark(&right));
            return Some(times.map_or_else(|| left.cmp(&right), |(left, right)| left.cmp(right)));
        }
        // Whole numbers first, because an f64 confuses neighbouring 64-bit ids.
        if let (Ok(left), Ok(right)) = (left.parse::<i128>(), right.parse::<i128>()) {
            return Some(left.cmp(&right));
        }
        let rough = left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?)?;
        if rough.is_ne() || left == right {
            return Some(rough);
        }
        // Decimals of over 15 digits may differ, and yet have the same double.
        match (Number::parse(&left), Number::parse(&right)) {
            (Ok(left), Ok(right)) => Some(left.compare(&right)),
            _ => Some(rough),
        }
    }
}

/// `None` unless the text has the form of an ISO 8601 timestamp in UTC.
fn without_utc_mark(text: &str) -> Option<&str> {
    let time = text.strip_suffix('Z')?;
    matches!(time.as_bytes().get(10..17)?, [b'T', _, _, b':', _, _, b':']).then_some(time)
}

impl From<Number> for Value<'_> {
    fn from(number: Number) -> Self {
        Self::Json(number.into_json().into())
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Json(number.to_string().into())
    }
}

impl From<bool> for Value<'_> {
    fn from(value: bool) -> Self {
        Self::Json(if value { "true" } else { "false" }.into())
    }
}
