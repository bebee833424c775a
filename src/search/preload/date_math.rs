//! Dates such as `now-7d/d`, worked out as the server does.

use jiff::civil::Time;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, Unit, ZonedDateTime};

/// More than a date can go back while the clock goes on: `now-1M` does at the end of March, and a day does in a zone.
const LONGEST_STEP_BACK: SignedDuration = SignedDuration::from_hours(48);

pub struct DateMath {
    steps: Vec<DateStep>,
    zone: TimeZone,
    rounding: Rounding,
}

/// Whether `/d` gives the first or the last millisecond of the day.
#[derive(Clone, Copy)]
pub enum Rounding {
    Down,
    Up,
}

enum DateStep {
    Add(i64, Unit),
    Round(Unit),
}

/// A name such as `Europe/Berlin`, or an offset such as `+01:00`.
pub fn zone(name: &str) -> Option<TimeZone> {
    if name == "Z" {
        return Some(TimeZone::UTC);
    }
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok()
}

impl DateMath {
    pub fn parse(text: &str, zone: TimeZone, rounding: Rounding) -> Option<Self> {
        let mut rest = text.strip_prefix("now")?;
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (operator, operand) = rest.split_at_checked(1)?;
            let (digits, after) = operand.split_at(operand.find(|c: char| !c.is_ascii_digit())?);
            let (unit, after) = after.split_at_checked(1)?;
            let unit = parse_unit(unit)?;
            let count = if digits.is_empty() { 1 } else { digits.parse().ok()? };
            steps.push(match operator {
                "+" => DateStep::Add(count, unit),
                "-" => DateStep::Add(-count, unit),
                "/" if count == 1 => DateStep::Round(unit),
                _ => return None,
            });
            rest = after;
        }
        Some(Self { steps, zone, rounding })
    }

    /// In milliseconds since 1970. `None` beyond the year 9999.
    pub fn millis_at(&self, now: Timestamp) -> Option<i64> {
        let now = Timestamp::from_millisecond(now.as_millisecond()).ok()?;
        let mut date = now.to_zoned_datetime(self.zone.clone());
        for step in &self.steps {
            date = match (step, self.rounding) {
                (DateStep::Add(count, unit), _) => add(*count, *unit, &date)?,
                (DateStep::Round(unit), Rounding::Down) => start_of(*unit, &date)?,
                (DateStep::Round(unit), Rounding::Up) => {
                    let next = add(1, *unit, &start_of(*unit, &date)?)?;
                    next.checked_sub(SignedDuration::from_millis(1)).ok()?
                }
            };
        }
        Some(date.timestamp().as_millisecond())
    }

    /// At no time after `from` is the date earlier than this.
    pub fn least_millis_from(&self, from: Timestamp) -> Option<i64> {
        let adds_months =
            |step: &DateStep| matches!(step, DateStep::Add(_, Unit::Year | Unit::Month));
        let may_step_back =
            self.steps.iter().any(adds_months) || self.zone.to_fixed_offset().is_err();
        self.millis_at(if may_step_back { from.checked_sub(LONGEST_STEP_BACK).ok()? } else { from })
    }
}

fn parse_unit(letter: &str) -> Option<Unit> {
    Some(match letter {
        "y" => Unit::Year,
        "M" => Unit::Month,
        "w" => Unit::Week,
        "d" => Unit::Day,
        "h" | "H" => Unit::Hour,
        "m" => Unit::Minute,
        "s" => Unit::Second,
        _ => return None,
    })
}

fn add(count: i64, unit: Unit, date: &ZonedDateTime) -> Option<ZonedDateTime> {
    let span = match unit {
        Unit::Year => Span::new().try_years(count),
        Unit::Month => Span::new().try_months(count),
        Unit::Week => Span::new().try_weeks(count),
        Unit::Day => Span::new().try_days(count),
        Unit::Hour => Span::new().try_hours(count),
        Unit::Minute => Span::new().try_minutes(count),
        _ => Span::new().try_seconds(count),
    };
    date.checked_add(span.ok()?).ok()
}

fn start_of(unit: Unit, date: &ZonedDateTime) -> Option<ZonedDateTime> {
    let midnight = date.with().time(Time::midnight());
    let start = match unit {
        Unit::Year => midnight.month(1).day(1),
        Unit::Month => midnight.day(1),
        Unit::Week => {
            let since_monday = Span::new().days(date.weekday().to_monday_zero_offset());
            midnight.date(date.date().checked_sub(since_monday).ok()?)
        }
        Unit::Day => midnight,
        Unit::Hour => date.with().minute(0).second(0).subsec_nanosecond(0),
        Unit::Minute => date.with().second(0).subsec_nanosecond(0),
        _ => date.with().subsec_nanosecond(0),
    };
    start.build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_taken_in_order_and_in_the_zone() {
        // A Sunday, on which Berlin's clocks have gone forward.
        let now = "2024-03-31T10:20:30.456789Z".parse().unwrap();
        for (text, name, rounding, expected) in [
            ("now", "Z", Rounding::Up, "2024-03-31T10:20:30.456Z"),
            ("now-1M", "UTC", Rounding::Down, "2024-02-29T10:20:30.456Z"),
            ("now/w", "Z", Rounding::Down, "2024-03-25T00:00:00Z"),
            ("now/M+1d", "Z", Rounding::Up, "2024-04-01T23:59:59.999Z"),
            ("now+90m/h", "+05:30", Rounding::Down, "2024-03-31T11:30:00Z"),
            ("now-d", "Europe/Berlin", Rounding::Down, "2024-03-30T11:20:30.456Z"),
            ("now/d", "Europe/Berlin", Rounding::Down, "2024-03-30T23:00:00Z"),
            ("now/d", "Europe/Berlin", Rounding::Up, "2024-03-31T21:59:59.999Z"),
        ] {
            let date = DateMath::parse(text, zone(name).unwrap(), rounding).unwrap();
            let found = Timestamp::from_millisecond(date.millis_at(now).unwrap()).unwrap();
            assert_eq!(found.to_string(), expected, "{text} in {name}");
        }
    }

    #[test]
    fn other_text_is_no_date() {
        for text in
            ["nowhere", "now-", "now-1", "now/2d", "now-1é", "nowé", "now-99999999999999999999d"]
        {
            assert!(DateMath::parse(text, TimeZone::UTC, Rounding::Down).is_none(), "{text}");
        }
    }
}
