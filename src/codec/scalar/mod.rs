//! Single values: from the wire to JSON, and back without loss or not at all.

mod number;
mod time;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

pub use number::{check_decimal, decimal};
pub use time::{
    MICROS, MILLIS, NANOS, SECOND, date_of_number, is_numeric, is_rfc_3339, search_date,
};

use super::error::{CodecError, Result};
use crate::record::json::{self, Json, Shape};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub wire: Wire,
    pub meaning: Meaning,
}

/// How a value is stored. The integers have Protobuf's names: Avro's are `Sint32` and `Sint64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Boolean,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Float,
    Double,
    Text,
    Bytes,
    Fixed(usize),
    /// Records and messages that stand for one value.
    SecondsAndNanos,
    YearMonthDay,
    ScaleAndDigits,
    /// Debezium's message, which numbers its fields otherwise than Confluent's.
    VariableScaleDecimal,
    /// JSON Schema's, which keep their spelling.
    JsonInteger,
    JsonNumber,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Plain,
    Uuid,
    Decimal {
        precision: u32,
        scale: u32,
    },
    Date,
    /// Each with the nanoseconds that its unit has.
    TimeOfDay(i64),
    Instant(i64),
    /// A date as the document spells it. Milliseconds become ISO 8601.
    DateText,
    /// Takes any value, as its JSON text.
    Json,
}

/// A value as the wire holds it.
pub enum Raw<'a> {
    Boolean(bool),
    Integer(i128),
    Float(f32),
    Double(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// A decimal's scale, and its digits as a big-endian integer.
    Scaled(i32, Cow<'a, [u8]>),
    /// A number as JSON spells it.
    Spelt(Cow<'a, str>),
}

impl Raw<'_> {
    pub fn into_owned(self) -> Raw<'static> {
        match self {
            Self::Boolean(value) => Raw::Boolean(value),
            Self::Integer(value) => Raw::Integer(value),
            Self::Float(value) => Raw::Float(value),
            Self::Double(value) => Raw::Double(value),
            Self::Text(text) => Raw::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Raw::Bytes(bytes.into_owned().into()),
            Self::Scaled(scale, digits) => Raw::Scaled(scale, digits.into_owned().into()),
            Self::Spelt(text) => Raw::Spelt(text.into_owned().into()),
        }
    }
}

impl Wire {
    /// Whether it is a record or a message that stands for one value.
    pub fn has_parts(self) -> bool {
        use Wire::{ScaleAndDigits, SecondsAndNanos, VariableScaleDecimal, YearMonthDay};
        matches!(self, SecondsAndNanos | YearMonthDay | ScaleAndDigits | VariableScaleDecimal)
    }

    pub fn is_integer(self) -> bool {
        self.range().is_some()
    }

    /// `None` unless it is an integer.
    fn range(self) -> Option<RangeInclusive<i128>> {
        Some(match self {
            Self::Int32 | Self::Sint32 | Self::Sfixed32 => i32::MIN.into()..=i32::MAX.into(),
            Self::Int64 | Self::Sint64 | Self::Sfixed64 => i64::MIN.into()..=i64::MAX.into(),
            Self::Uint32 | Self::Fixed32 => 0..=u32::MAX.into(),
            Self::Uint64 | Self::Fixed64 => 0..=u64::MAX.into(),
            _ => return None,
        })
    }
}

impl Scalar {
    pub fn plain(wire: Wire) -> Self {
        Self { wire, meaning: Meaning::Plain }
    }

    /// Whether it holds a date or a timestamp.
    pub fn is_time(self) -> bool {
        matches!(self.meaning, Meaning::Instant(_) | Meaning::Date)
            || self.wire == Wire::YearMonthDay
    }

    /// Whether it holds bytes that mean nothing more, which paths see as Base64.
    pub fn is_bytes(self) -> bool {
        self.meaning == Meaning::Plain && matches!(self.wire, Wire::Bytes | Wire::Fixed(_))
    }

    /// Whether it takes values of this shape as they are. A union tries those branches first.
    pub fn is_meant_for(self, shape: Shape) -> bool {
        match (self.meaning, self.wire) {
            (Meaning::Decimal { .. }, _) => shape == Shape::Number,
            (Meaning::Plain, Wire::Text) => shape == Shape::String,
            (Meaning::Plain, Wire::Boolean) => shape == Shape::Boolean,
            (Meaning::Plain, Wire::Bytes | Wire::Fixed(_) | Wire::YearMonthDay) => false,
            (Meaning::Plain, _) => shape == Shape::Number,
            _ => false,
        }
    }

    /// Appends the value as JSON.
    pub fn show(self, raw: &Raw<'_>, out: &mut String) {
        match (raw, self.meaning) {
            (Raw::Boolean(value), _) => out.push_str(if *value { "true" } else { "false" }),
            // A narrow integer is spelt more quickly.
            (Raw::Integer(number), Meaning::Plain) if let Ok(number) = i64::try_from(*number) => {
                out.push_str(itoa::Buffer::new().format(number))
            }
            (Raw::Integer(count), meaning) => match time::show(meaning, *count) {
                Some(text) => json::push_quoted(out, &text),
                None => out.push_str(itoa::Buffer::new().format(*count)),
            },
            (Raw::Float(value), _) => number::show_float(*value, out),
            (Raw::Double(value), _) => number::show_float(*value, out),
            (Raw::Text(text), _) => json::push_quoted(out, text),
            (Raw::Spelt(text), _) => out.push_str(text),
            (Raw::Scaled(scale, digits), _) => number::show_decimal(digits, *scale, out),
            (Raw::Bytes(digits), Meaning::Decimal { scale, .. }) => {
                number::show_decimal(digits, scale as i32, out)
            }
            (Raw::Bytes(bytes), Meaning::Uuid) if let Ok(uuid) = Uuid::from_slice(bytes) => {
                json::push_quoted(out, &uuid.to_string())
            }
            (Raw::Bytes(bytes), _) => json::push_quoted(out, &BASE64_STANDARD.encode(bytes)),
        }
    }

    /// What [`Self::convert`] gives for text or a number that is stored as just that. `None` for any
    /// other JSON, whether it fits or not.
    #[inline(always)]
    pub fn convert_plain(self, json: &str) -> Option<Raw<'_>> {
        if self.meaning != Meaning::Plain {
            return None;
        }
        match (self.wire, Shape::of(json)) {
            (Wire::Text, Shape::String) => json::unquote(json).map(Raw::Text),
            (Wire::Double, Shape::Number) => number::float(json, f64::DIGITS).map(Raw::Double),
            (wire, Shape::Number) => {
                let number = json.parse::<i64>().ok()?.into();
                wire.range()?.contains(&number).then_some(Raw::Integer(number))
            }
            _ => None,
        }
    }

    /// The value to store for this JSON.
    pub fn convert<'a>(self, node: &Json<'a>) -> Result<Raw<'a>> {
        if self.meaning == Meaning::Json {
            return Ok(Raw::Text(json::compact(&node.text()).into()));
        }
        let shape = node.shape();
        let text = match shape {
            Shape::String => json::unquote(node.original_text()),
            Shape::Number | Shape::Boolean => Some(node.original_text().into()),
            Shape::Null | Shape::Array | Shape::Object => None,
        };
        text.and_then(|text| self.convert_text(text, shape)).ok_or_else(|| {
            let fix = match shape {
                Shape::Null => "",
                Shape::Array => "; a new field takes one with `type: array<…>`",
                Shape::Object => "; a new field takes one with `type: json`",
                _ => "; a new field takes it with another `type`, such as `string`",
            };
            CodecError::mismatch(format!(
                "{shape} does not fit {} without loss{fix}",
                self.description()
            ))
        })
    }

    fn convert_text<'a>(self, text: Cow<'a, str>, shape: Shape) -> Option<Raw<'a>> {
        let in_range = |number: i128| {
            self.wire
                .range()
                .is_none_or(|range| range.contains(&number))
                .then_some(Raw::Integer(number))
        };
        let bytes = |bytes: Vec<u8>| match self.wire {
            Wire::Fixed(size) if size != bytes.len() => None,
            _ => Some(Raw::Bytes(bytes.into())),
        };
        match (self.meaning, self.wire) {
            (Meaning::Date | Meaning::TimeOfDay(_) | Meaning::Instant(_), _) => {
                in_range(time::parse(self.meaning, &text, shape)?)
            }
            (Meaning::Decimal { precision, scale }, wire) => {
                number::fixed_decimal(&text, precision, scale, wire)
            }
            (Meaning::DateText, _) if shape != Shape::String => {
                let instant = Meaning::Instant(MILLIS);
                Some(Raw::Text(time::show(instant, time::parse(instant, &text, shape)?)?.into()))
            }
            (Meaning::Uuid, _) => bytes(Uuid::parse_str(&text).ok()?.into_bytes().into()),
            (_, Wire::Text) => Some(Raw::Text(text)),
            (_, Wire::Boolean) => text.parse().ok().map(Raw::Boolean),
            (_, Wire::Float) => number::float(&text, f32::DIGITS).map(Raw::Float),
            (_, Wire::Double) => number::float(&text, f64::DIGITS).map(Raw::Double),
            (_, Wire::Bytes | Wire::Fixed(_)) if shape != Shape::String => None,
            (_, Wire::Bytes | Wire::Fixed(_)) => bytes(BASE64_STANDARD.decode(&*text).ok()?),
            (_, Wire::ScaleAndDigits | Wire::VariableScaleDecimal) => number::scaled(&text),
            (_, Wire::YearMonthDay) => time::parse(Meaning::Date, &text, shape)
                .and_then(|days| time::show(Meaning::Date, days))
                .map(|date| Raw::Text(date.into())),
            (_, Wire::JsonNumber) => number::decimal(&text).map(|_| Raw::Spelt(text)),
            (_, Wire::JsonInteger) => {
                number::decimal(&text)?.is_integer().then_some(Raw::Spelt(text))
            }
            _ => in_range(number::integer(&text)?),
        }
    }

    fn description(self) -> String {
        let unit = |nanos: i64| match nanos {
            MILLIS => "milliseconds",
            MICROS => "microseconds",
            _ => "nanoseconds",
        };
        match (self.meaning, self.wire) {
            (Meaning::Decimal { precision, scale }, _) => format!("a decimal({precision},{scale})"),
            (Meaning::TimeOfDay(nanos), _) => format!("a time of day in {}", unit(nanos)),
            (Meaning::Instant(nanos), _) => format!("a timestamp in {}", unit(nanos)),
            (Meaning::Date | Meaning::DateText, _) | (_, Wire::YearMonthDay) => "a date".into(),
            (Meaning::Uuid, _) => "a UUID".into(),
            (_, Wire::Text) => "a string".into(),
            (_, Wire::Boolean) => "a boolean".into(),
            (_, Wire::Float) => "a float".into(),
            (_, Wire::Double) => "a double".into(),
            (_, Wire::Bytes) => "bytes, given in Base64,".into(),
            (_, Wire::Fixed(size)) => format!("{size} bytes, given in Base64,"),
            (_, wire) if let Some(range) = wire.range() => {
                format!("an integer from {} to {}", range.start(), range.end())
            }
            (_, Wire::JsonInteger) => "an integer".into(),
            _ => "a number".into(),
        }
    }
}
