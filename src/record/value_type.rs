//! The type of a value that the job writes, in no format's terms.

use std::str::FromStr;

use super::path::Move;

/// No number is read or written with more digits, since converting one takes quadratic time.
pub const MAX_DIGITS: u32 = 1_000;

#[derive(Clone, Debug, PartialEq)]
pub enum ValueType {
    String,
    Long,
    Double,
    Boolean,
    Timestamp,
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Any value, written as its JSON text.
    Json,
    Array(Box<ValueType>),
    Object(Vec<(String, ValueType)>),
    /// That of what lies at this path in the record.
    Like(Vec<Move>),
    /// That of the first of these that the record can have.
    FirstOf(Vec<ValueType>),
    /// A number that arithmetic gives, whose precision and scale only the user knows.
    Calculated,
    Unknown,
}

impl ValueType {
    pub fn array_of(element: Self) -> Self {
        Self::Array(element.into())
    }
}

impl FromStr for ValueType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let between = |start: &str, end: char| text.strip_prefix(start)?.strip_suffix(end);
        if let Some(element) = between("array<", '>') {
            return element.parse().map(Self::array_of);
        }
        if let Some(numbers) = between("decimal(", ')') {
            let (precision, scale) = numbers.split_once(',').unwrap_or((numbers, "0"));
            return match (precision.trim().parse(), scale.trim().parse()) {
                (Ok(precision @ 1..=MAX_DIGITS), Ok(scale)) if scale <= precision => {
                    Ok(Self::Decimal { precision, scale })
                }
                _ => Err(format!(
                    "`{text}` needs a precision from 1 to {MAX_DIGITS} and a scale that is no greater, as in `decimal(12,2)`"
                )),
            };
        }
        match text {
            "string" => Ok(Self::String),
            "long" => Ok(Self::Long),
            "double" => Ok(Self::Double),
            "boolean" => Ok(Self::Boolean),
            "timestamp" => Ok(Self::Timestamp),
            "json" => Ok(Self::Json),
            _ => Err(format!(
                "`{text}` is not one of the types string, long, double, boolean, timestamp, decimal(P,S), json and array<…>; inside `{{…}}`, put a type that has a comma in quotes"
            )),
        }
    }
}
