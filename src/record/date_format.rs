//! How the `format` of a `date` field reads a number, which the number itself does not say.

#[derive(Clone, Debug, PartialEq)]
pub enum DateFormat {
    Known {
        unit: EpochUnit,
        short_numbers: ShortNumbers,
    },
    /// Completes "the date cannot be read as a time, since ".
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EpochUnit {
    Seconds,
    Milliseconds,
}

/// What a number of under ten digits is, for which a format may come before the epoch's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ShortNumbers {
    SinceEpoch,
    FourDigitsAreYear,
    EightDigitsAreDay,
    Unclear,
}

impl DateFormat {
    pub const DEFAULT: Self = Self::Known {
        unit: EpochUnit::Milliseconds,
        short_numbers: ShortNumbers::FourDigitsAreYear,
    };

    /// `formats` is the mapping's `format`. A server takes the first of them that fits a value.
    pub fn new(formats: Option<&str>) -> Self {
        let Some(formats) = formats else { return Self::DEFAULT };
        let (mut unit, mut short_numbers) = (None, ShortNumbers::SinceEpoch);
        for format in formats.split("||").map(str::trim) {
            let reads = match format {
                "epoch_second" | "epoch_millis" => {
                    let is_seconds = format == "epoch_second";
                    unit.get_or_insert(if is_seconds {
                        EpochUnit::Seconds
                    } else {
                        EpochUnit::Milliseconds
                    });
                    continue;
                }
                "strict_date_optional_time"
                | "strict_date_optional_time_nanos"
                | "strict_year"
                | "yyyy"
                | "uuuu" => ShortNumbers::FourDigitsAreYear,
                "basic_date" | "yyyyMMdd" | "uuuuMMdd" => ShortNumbers::EightDigitsAreDay,
                // Servers differ in how many digits these take for a year.
                "date_optional_time" | "iso8601" | "year" => ShortNumbers::Unclear,
                _ if is_iso_8601_text(format) => continue,
                _ => return Self::Unknown(format!("inlay does not read the format `{format}`")),
            };
            if unit.is_none() {
                let is_only = [ShortNumbers::SinceEpoch, reads].contains(&short_numbers);
                short_numbers = if is_only { reads } else { ShortNumbers::Unclear };
            }
        }
        match (unit, short_numbers) {
            // Such a field holds no numbers.
            (None, ShortNumbers::SinceEpoch) => Self::DEFAULT,
            _ => Self::Known { unit: unit.unwrap_or(EpochUnit::Milliseconds), short_numbers },
        }
    }

    /// For a value that may come from a field of either format.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        match (self, other) {
            (own, other) if own == other => own,
            (unknown @ Self::Unknown(_), _) | (_, unknown @ Self::Unknown(_)) => unknown,
            (Self::Known { unit, .. }, Self::Known { unit: other, .. }) if unit == other => {
                Self::Known { unit, short_numbers: ShortNumbers::Unclear }
            }
            _ => Self::Unknown("only some of its sources count seconds".into()),
        }
    }

    /// Why its values cannot be written as a time, and what to do.
    pub fn refusal(&self) -> Option<String> {
        let Self::Unknown(reason) = self else { return None };
        Some(format!(
            "the date cannot be read as a time, since {reason}; copy it to a new name with `type: string`, and convert that under `output.set`"
        ))
    }
}

/// Whether the format's values are never numbers, and have their parts in the order of ISO 8601.
fn is_iso_8601_text(format: &str) -> bool {
    let name = format.strip_prefix("strict_").unwrap_or(format);
    let pattern = format.strip_prefix("yyyy").or(format.strip_prefix("uuuu")).unwrap_or_default();
    ["date", "date_time", "date_time_no_millis", "year_month", "year_month_day"].contains(&name)
        || name.starts_with("date_hour")
        || name.starts_with("basic_date_time")
        || pattern == "-MM"
        || pattern.starts_with("-MM-dd")
}
