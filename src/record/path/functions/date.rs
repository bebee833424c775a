//! Reads and writes dates by Java's pattern letters. A date's value is its milliseconds since 1970.

use std::sync::LazyLock;

use jiff::civil::Date;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ZonedDateTime};
use regex::Regex;

use crate::record::path::Value;
use crate::record::{Kind, Rejection};

/// Java's `DecimalFormat` and `printf`, some of which would pass for dates that have much fixed text.
static NUMBER_PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[^A-Za-z]*$|#[.,][#0]|##|^[#0.,]+E0+$|^%[-+ ,0-9.]*[defg]$")
        .expect("a valid pattern")
});

#[derive(Debug)]
pub struct DatePattern {
    /// As the user wrote it.
    source: String,
    /// In `strftime`'s spelling.
    with_offset: String,
    /// The same with `Z` or `UTC` for the offset, if the pattern spells a zero offset so.
    in_utc: Option<String>,
}

impl DatePattern {
    pub fn new(source: &str) -> Result<Self, String> {
        let unquoted: String = source.split('\'').step_by(2).collect();
        if source.matches('\'').count().is_multiple_of(2) && NUMBER_PATTERN.is_match(&unquoted) {
            return Err(format!(
                "`{source}` is not a date pattern such as 'yyyy-MM-dd'; to give a number two decimal places, write `round(number, 2)`"
            ));
        }
        let (mut with_offset, mut in_utc) = (String::new(), String::new());
        let mut rest = source;
        while let Some(first) = rest.chars().next() {
            let (piece, length) = if first == '\'' {
                quoted(rest)?
            } else if first.is_ascii_alphabetic() {
                let count = rest.len() - rest.trim_start_matches(first).len();
                (directive(first, count)?, count)
            } else {
                (first.to_string().replace('%', "%%"), first.len_utf8())
            };
            with_offset += &piece;
            in_utc += match first {
                'X' => "Z",
                'z' => "UTC",
                _ => &piece,
            };
            rest = &rest[length..];
        }
        let in_utc = Some(in_utc).filter(|in_utc| *in_utc != with_offset);
        Ok(Self { source: source.to_owned(), with_offset, in_utc })
    }

    /// Whether the number has a digit for each letter, as 20250301 has for `yyyyMMdd`.
    pub fn may_spell(&self, number: &str) -> bool {
        number.len() == self.source.len()
            && number.bytes().all(|byte| byte.is_ascii_digit())
            && self.source.bytes().all(|byte| byte.is_ascii_alphabetic())
    }

    /// `zone` counts unless the text has an offset or a zone of its own. Short names such as CST
    /// are ambiguous, so of those only UTC is read.
    pub fn read(&self, text: &str, zone: Option<&str>) -> Result<i64, Rejection> {
        let in_utc = self.in_utc.as_ref().and_then(|pattern| strtime::parse(pattern, text).ok());
        let read = match in_utc {
            Some(fields) => instant(&fields, TimeZone::UTC),
            None => {
                let zone = zone.map_or(Ok(TimeZone::UTC), self::zone)?;
                strtime::parse(&self.with_offset, text).and_then(|fields| instant(&fields, zone))
            }
        };
        // The library's message would quote the record.
        let unfit = |_| {
            Kind::BadKey
                .because(format!("the value is not a date in the pattern `{}`", self.source))
        };
        Ok(read.map_err(unfit)?.timestamp().as_millisecond())
    }

    pub fn write(&self, date: &Value<'_>, zone: Option<&str>) -> Result<String, Rejection> {
        let no_date = || {
            Kind::BadKey.because(
                "a date is milliseconds since 1970 or ISO 8601 text; for other text use toDate",
            )
        };
        let instant = match date.number() {
            Ok(millis) => millis.to_i64().and_then(|ms| Timestamp::from_millisecond(ms).ok()),
            Err(_) => from_iso_8601(&date.scalar_text()?),
        };
        let zoned = instant
            .ok_or_else(no_date)?
            .to_zoned_datetime(zone.map_or(Ok(TimeZone::UTC), self::zone)?);
        let in_utc = self.in_utc.as_ref().filter(|_| zoned.offset().is_zero());
        strtime::format(in_utc.unwrap_or(&self.with_offset), &zoned).map_err(|_| no_date())
    }
}

/// A name such as `Europe/Berlin`, or an offset such as `+08:00` or `GMT+8`.
pub fn zone(name: &str) -> Result<TimeZone, Rejection> {
    let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
    let found = match offset.split_at_checked(1) {
        _ if name == "Z" => Some(TimeZone::UTC),
        Some(("+", size)) => fixed_zone(1, size),
        Some(("-", size)) => fixed_zone(-1, size),
        _ => TimeZone::get(name).ok(),
    };
    found.ok_or_else(|| {
        Kind::BadKey.because("the time zone is unknown; write one as `Europe/Berlin` or `+08:00`")
    })
}

fn fixed_zone(sign: i32, size: &str) -> Option<TimeZone> {
    let (hours, minutes) = match size.split_once(':') {
        Some(parts) => parts,
        None if size.len() == 4 => size.split_at_checked(2)?,
        None => (size, "0"),
    };
    let minutes =
        i32::from(hours.parse::<u8>().ok()?) * 60 + i32::from(minutes.parse::<u8>().ok()?);
    Offset::from_seconds(sign * minutes * 60).ok().map(TimeZone::fixed)
}

/// As milliseconds since 1970.
pub fn read_iso_8601(text: &str) -> Result<i64, Rejection> {
    from_iso_8601(text).map(Timestamp::as_millisecond).ok_or_else(|| {
        Kind::BadKey.because("the text is not an ISO 8601 date; give `toDate` its pattern")
    })
}

/// Without an offset it is in UTC, as it is to the search server.
fn from_iso_8601(text: &str) -> Option<Timestamp> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    offset.to_timestamp(pieces.date().to_datetime(pieces.time().unwrap_or_default())).ok()
}

/// What the pattern leaves out is that of 1970-01-01 at midnight.
fn instant(fields: &BrokenDownTime, zone: TimeZone) -> Result<ZonedDateTime, jiff::Error> {
    let date = match fields.day_of_year() {
        Some(_) => fields.to_date()?,
        None => Date::new(
            fields.year().unwrap_or(1970),
            fields.month().unwrap_or(1),
            fields.day().unwrap_or(1),
        )?,
    };
    let zone = match (fields.offset(), fields.iana_time_zone()) {
        (Some(offset), _) => TimeZone::fixed(offset),
        (None, Some(name)) => TimeZone::get(name)?,
        (None, None) => zone,
    };
    date.to_datetime(fields.to_time()?).to_zoned_datetime(zone)
}

fn directive(letter: char, count: usize) -> Result<String, String> {
    let directive = match (letter, count) {
        ('S', 1..=9) => return Ok(format!("%{count}f")),
        ('y' | 'u', 2) => "%y",
        ('y' | 'u', _) => "%Y",
        ('M' | 'L', 1) => "%-m",
        ('M' | 'L', 2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', 4) => "%B",
        ('d', 1) => "%-d",
        ('d', 2) => "%d",
        ('D', 1) => "%-j",
        ('D', 3) => "%j",
        ('E', 1..=3) => "%a",
        ('E', 4) => "%A",
        ('H', 1) => "%-H",
        ('H', 2) => "%H",
        ('h', 1) => "%-I",
        ('h', 2) => "%I",
        ('a', _) => "%p",
        ('m', 1) => "%-M",
        ('m', 2) => "%M",
        ('s', 1) => "%-S",
        ('s', 2) => "%S",
        ('X' | 'x', 1) => "%:::z",
        ('X' | 'x', 2) | ('Z', 1..=3) => "%z",
        ('X' | 'x', 3) => "%:z",
        ('z', 1..=3) => "%Z",
        ('V', 2) => "%Q",
        _ => {
            return Err(format!(
                "`{}` is not supported in a pattern; use y, M, d, D, E, H, h, a, m, s, S, X, x, Z, z or VV, and put other letters in single quotes",
                letter.to_string().repeat(count)
            ));
        }
    };
    Ok(directive.to_owned())
}

/// The text in the quotes with which `pattern` starts, and how long that part is. `''` is a quote.
fn quoted(pattern: &str) -> Result<(String, usize), String> {
    if pattern.starts_with("''") {
        return Ok(("'".into(), 2));
    }
    let mut end = 1;
    loop {
        end += pattern[end..].find('\'').ok_or("a quote in the pattern is not closed")? + 1;
        if !pattern[end..].starts_with('\'') {
            return Ok((pattern[1..end - 1].replace("''", "'").replace('%', "%%"), end));
        }
        end += 1;
    }
}
