//! The names by which Kafka Connect and Debezium mark logical types, in every format.

use super::scalar::{MICROS, MILLIS, Meaning, NANOS};
use crate::record::MAX_DIGITS;

pub const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
pub const TIMESTAMP: &str = "org.apache.kafka.connect.data.Timestamp";
pub const VARIABLE_SCALE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";
/// The parameter that holds a decimal's precision.
pub const PRECISION: &str = "connect.decimal.precision";
/// The parameter that names the column which a field was read from. Debezium's JDBC sink writes to
/// the column of that name, so a new field must not inherit it.
pub const SOURCE_COLUMN: &str = "__debezium.source.column.name";

/// What an integer under this name counts.
pub fn time_meaning(name: &str) -> Option<Meaning> {
    Some(match name {
        "org.apache.kafka.connect.data.Date" | "io.debezium.time.Date" => Meaning::Date,
        "org.apache.kafka.connect.data.Time" | "io.debezium.time.Time" => {
            Meaning::TimeOfDay(MILLIS)
        }
        "io.debezium.time.MicroTime" => Meaning::TimeOfDay(MICROS),
        "io.debezium.time.NanoTime" => Meaning::TimeOfDay(NANOS),
        TIMESTAMP | "io.debezium.time.Timestamp" => Meaning::Instant(MILLIS),
        "io.debezium.time.MicroTimestamp" => Meaning::Instant(MICROS),
        "io.debezium.time.NanoTimestamp" => Meaning::Instant(NANOS),
        _ => return None,
    })
}

/// Connect spells parameters as text, and may leave out the precision.
pub fn decimal_meaning(precision: Option<&str>, scale: Option<&str>) -> Option<Meaning> {
    let precision = precision.and_then(|text| text.parse().ok()).filter(|digits| *digits > 0);
    let precision = precision.unwrap_or(MAX_DIGITS).min(MAX_DIGITS);
    let scale = scale?.parse().ok().filter(|scale| *scale <= MAX_DIGITS)?;
    Some(Meaning::Decimal { precision, scale })
}
