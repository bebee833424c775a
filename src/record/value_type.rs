//! The type of a value that the job writes, in no format's terms.

use std::str::FromStr;

use super::DateFormat;
use super::path::Move;

/// No number is read or written with more digits, since converting one takes quadratic time.
pub const MAX_DIGITS: u32 = 1_000;
/// The most significant digits that a result of arithmetic has, as in most databases.
pub const PRECISION: u32 = 38;
pub const QUOTIENT_PLACES: u32 = 18;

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
    /// Paths see them as Base64. No `type` names them.
    Bytes,
    /// Any value, written as its JSON text.
    Json,
    Array(Box<ValueType>),
    Object(Vec<(String, ValueType)>),
    /// That of what lies at this path in the record.
    Like(Vec<Move>),
    /// That of the first of these that the record can have.
    FirstOf(Vec<ValueType>),
    /// A number that arithmetic gives.
    Calculated(Box<Formula>),
    /// That of a `date` field. Only a mapping gives it, and [`Self::take_dates`] takes it apart.
    Date {
        copied_as: Box<ValueType>,
        format: DateFormat,
    },
    Unknown,
}

/// Where a written value holds the values of a `date` field.
#[derive(Clone, Debug, PartialEq)]
pub struct CopiedDate {
    /// From the write's target on, through any arrays.
    pub moves: Vec<Move>,
    pub format: DateFormat,
}

/// A calculation, as far as the type of its result depends on it.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Operand(ValueType),
    /// Or a difference.
    Sum(Box<[Formula; 2]>),
    Product(Box<[Formula; 2]>),
    Quotient(Box<[Formula; 2]>),
    Rounded {
        places: u32,
    },
}

impl ValueType {
    /// Whether it or any part of it is a timestamp.
    pub fn has_timestamp(&self) -> bool {
        match self {
            Self::Array(element) => element.has_timestamp(),
            Self::Object(members) => members.iter().any(|(_, member)| member.has_timestamp()),
            other => *other == Self::Timestamp,
        }
    }

    /// Leaves the type that each date within it is copied as.
    pub fn take_dates(&mut self) -> Vec<CopiedDate> {
        match self {
            Self::Date { copied_as, format } => {
                let date = CopiedDate { moves: vec![Move::Predicate], format: format.clone() };
                *self = Self::clone(copied_as);
                vec![date]
            }
            Self::Array(element) => element.take_dates(),
            Self::Object(members) => {
                let mut dates = Vec::new();
                for (name, member) in members {
                    for mut date in member.take_dates() {
                        date.moves =
                            [vec![Move::Predicate, Move::member(name)], date.moves].concat();
                        dates.push(date);
                    }
                }
                dates
            }
            _ => Vec::new(),
        }
    }

    /// The type of its elements where it is an array, and its own where it is not.
    pub fn flattened(self) -> Self {
        match self {
            Self::Array(element) => *element,
            // A predicate takes an array for its elements too.
            Self::Like(moves) => Self::Like([moves, vec![Move::Predicate]].concat()),
            Self::FirstOf(choices) => {
                Self::FirstOf(choices.into_iter().map(Self::flattened).collect())
            }
            single => single,
        }
    }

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
