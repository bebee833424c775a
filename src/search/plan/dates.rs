//! The spellings of a date that every server reads alike.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::Offset;

use super::form::{NANOS_PER_DAY, NANOS_PER_MILLI, Point, Scale, Span, ZERO};

/// Formats that read a date with a time as ISO 8601 does, and those that read only a date so.
const TIME_FORMATS: [&str; 3] =
    ["strict_date_optional_time", "strict_date_optional_time_nanos", "date_optional_time"];
const DAY_FORMATS: [&str; 3] = ["strict_date", "date", "yyyy-MM-dd"];

/// `formats` are those of the field, of which the server tries the first one first.
fn first_format(formats: Option<&str>) -> &str {
    formats.and_then(|all| all.split("||").next()).unwrap_or(TIME_FORMATS[0])
}

/// A date in a document, from 1970 on: the day, the second or the instant that it names.
pub fn read_stored(text: &str, formats: Option<&str>) -> Option<Span> {
    // Four digits would be a year.
    let (first, nanos) = if text.len() > 4 && text.bytes().all(|byte| byte.is_ascii_digit()) {
        matches!(formats, None | Some("epoch_millis")).then_some(())?;
        (Scale::Date { nanos: false }.point(text)?, 1)
    } else if let Some(day) = read_day(text, formats) {
        (day, NANOS_PER_DAY)
    } else {
        (read_instant(text, formats)?, if text.contains('.') { 1 } else { 1000 * NANOS_PER_MILLI })
    };
    (first >= ZERO).then(|| Span { first, last: first + nanos - 1 })
}

/// The start of a day such as `2024-03-01`.
pub fn read_day(text: &str, formats: Option<&str>) -> Option<Point> {
    let format = first_format(formats);
    let is_known = TIME_FORMATS.contains(&format) || DAY_FORMATS.contains(&format);
    (is_known && has_shape(text, "0000-00-00")).then_some(())?;
    point_of_time(text.parse::<Date>().ok()?.into(), Offset::UTC)
}

/// Whether `text` is `shape` with any digits in place of its zeros.
fn has_shape(text: &str, shape: &str) -> bool {
    text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte }).eq(shape.bytes())
}

/// A time such as `2024-03-01T12:00:00.5+01:00`.
pub fn read_instant(text: &str, formats: Option<&str>) -> Option<Point> {
    TIME_FORMATS.contains(&first_format(formats)).then_some(())?;
    let (whole_seconds, rest) = text.split_at_checked(19)?;
    let (fraction, zone) = rest.split_at(rest.find(['Z', '+', '-']).unwrap_or(rest.len()));
    let is_usual = has_shape(whole_seconds, "0000-00-00T00:00:00")
        && !whole_seconds.ends_with("60")
        && fraction != "."
        && has_shape(fraction, ".000000000".get(..fraction.len())?);
    let offset = match zone {
        "" | "Z" => Offset::UTC,
        _ if has_shape(&zone[1..], "00:00") && !zone.starts_with('Z') && zone[1..] <= *"18:00" => {
            DateTimeParser::new().parse_time_zone(zone).ok()?.to_fixed_offset().ok()?
        }
        _ => return None,
    };
    point_of_time(text[..19 + fraction.len()].parse().ok().filter(|_| is_usual)?, offset)
}

fn point_of_time(time: DateTime, offset: Offset) -> Option<Point> {
    ZERO.checked_add_signed(offset.to_timestamp(time).ok()?.as_nanosecond())
}
