//! Dates and times as ISO 8601 text, in UTC.
//!
//! The arithmetic is on civil times, since jiff's timestamps end a day before the year 9999 does,
//! and databases use that last day for "never".

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use regex::Regex;

use super::{Meaning, number};
use crate::record::json::{self, Json, Shape};
use crate::record::{EpochUnit, ShortNumbers};

pub const NANOS: i64 = 1;
pub const MICROS: i64 = 1_000;
pub const MILLIS: i64 = 1_000_000;
pub const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// `None` if the number is no time, or lies outside the calendar.
pub fn show(meaning: Meaning, count: i128) -> Option<String> {
    match meaning {
        Meaning::Date => Some(after_epoch(count * DAY)?.date().to_string()),
        Meaning::Instant(unit) => Some(format!("{}Z", after_epoch(count * i128::from(unit))?)),
        Meaning::TimeOfDay(unit) => {
            let nanos = Some(count * i128::from(unit)).filter(|nanos| (0..DAY).contains(nanos))?;
            Some(after_epoch(nanos)?.time().to_string())
        }
        _ => None,
    }
}

/// Gives the count of the meaning's unit, if it is whole. A number is milliseconds since 1970.
pub fn parse(meaning: Meaning, text: &str, shape: Shape) -> Option<i128> {
    let (nanos, unit) = match meaning {
        // The parser would drop a date or an offset.
        Meaning::TimeOfDay(unit) if text.contains(':') && !text.contains(['-', '+', '[']) => {
            (text.parse::<Time>().ok()?.duration_since(Time::midnight()).as_nanos(), unit.into())
        }
        Meaning::Instant(unit) => (since_epoch(text, shape)?, unit.into()),
        Meaning::Date => (since_epoch(text, shape)?, DAY),
        _ => return None,
    };
    (nanos % unit == 0).then_some(nanos / unit)
}

/// Whether text that is known to be a time has the form that JSON Schema's `date-time` asks for.
pub fn is_rfc_3339(text: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$")
            .expect("a valid pattern")
    });
    FORM.is_match(text)
}

fn after_epoch(nanos: i128) -> Option<DateTime> {
    let seconds = nanos.div_euclid(SECOND).try_into().ok()?;
    EPOCH.checked_add(SignedDuration::new(seconds, nanos.rem_euclid(SECOND) as i32)).ok()
}

fn since_epoch(text: &str, shape: Shape) -> Option<i128> {
    // No format but milliseconds has 13 digits. Fewer may be seconds, or a date without hyphens.
    if shape == Shape::Number || (text.len() == 13 && is_digits(text)) {
        let nanos = number::unscaled(text, MILLIS.ilog10())?.try_into().ok()?;
        return after_epoch(nanos).map(|_| nanos);
    }
    let is_month =
        text.split_once('-').is_some_and(|(year, month)| (year.len(), month.len()) == (4, 2));
    let text: Cow<'_, str> = if is_month { format!("{text}-01").into() } else { text.into() };
    let pieces = Pieces::parse(&*text).ok()?;
    if pieces.offset().is_none() && pieces.time_zone_annotation().is_some() {
        return None;
    }
    let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    Some(local.duration_since(EPOCH).as_nanos() - i128::from(offset) * SECOND)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a value is spelt as a number, which only its field's format can make a time of.
pub fn is_numeric(text: &str) -> bool {
    is_digits(text) || number::decimal(text).is_some()
}

/// The time that a number in a `date` field stands for, in ISO 8601.
pub fn date_of_number(text: &str, unit: EpochUnit, short_numbers: ShortNumbers) -> Option<String> {
    let digits = if is_digits(text) { text.len() } else { 0 };
    let nanos = match (short_numbers, digits, unit) {
        (ShortNumbers::FourDigitsAreYear, 4, _) => {
            since_epoch(&format!("{text}-01-01"), Shape::String)?
        }
        (ShortNumbers::EightDigitsAreDay, 8, _) => since_epoch(text, Shape::String)?,
        (ShortNumbers::Unclear, 1..10, _) => return None,
        (.., EpochUnit::Seconds) => number::unscaled(text, SECOND.ilog10())?.try_into().ok()?,
        (.., EpochUnit::Milliseconds) => {
            number::unscaled(text, MILLIS.ilog10())?.try_into().ok()?
        }
    };
    show(Meaning::Instant(NANOS), nanos)
}

/// The JSON of a `date` field's value as its index reads it, where `parse` would read it otherwise.
/// The default format takes four digits for a year and others for milliseconds, and an index keeps
/// nothing finer than those.
pub fn search_date(node: &Json<'_>, target: Meaning) -> Option<String> {
    let text = json::unquote(node.original_text()).unwrap_or(node.original_text().into());
    if node.shape() == Shape::String && text.len() == 4 && is_digits(&text) {
        return Some(format!("\"{text}-01-01\""));
    }
    let is_number = number::decimal(&text).is_some();
    if target != Meaning::Instant(MILLIS) {
        return is_number.then(|| text.into_owned());
    }
    let nanos = since_epoch(&text, if is_number { Shape::Number } else { node.shape() })?;
    Some(nanos.div_euclid(MILLIS.into()).to_string())
}
