//! The kinds of field whose values inlay can compare just as the server does.

use std::net::{IpAddr, Ipv6Addr};

/// A value's place in its field's order.
pub type Point = u128;

pub const NANOS_PER_MILLI: u128 = 1_000_000;
pub const NANOS_PER_DAY: u128 = 86_400_000 * NANOS_PER_MILLI;
/// The point of the integer 0, and of the start of 1970. Dates count nanoseconds from there.
pub const ZERO: Point = 1 << 126;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Id,
    Index,
    Keyword {
        is_lower_case: bool,
    },
    Scalar(Scale),
    Range(Scale),
    /// No document has the field.
    Unmapped,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Signed, of so many bits.
    Integer(u32),
    Float,
    Double,
    Boolean,
    Date {
        nanos: bool,
    },
    Ip,
}

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub first: Point,
    pub last: Point,
}

impl Span {
    pub const ALL: Self = Self { first: 0, last: Point::MAX };
    /// No span meets it but [`Self::ALL`], and joining it changes nothing.
    pub const NONE: Self = Self { first: Point::MAX, last: 0 };

    pub fn at(point: Point) -> Self {
        Self { first: point, last: point }
    }

    pub fn meets(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    pub fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

impl Scale {
    /// For a value as the server spells it, with a date in milliseconds.
    pub fn point(self, text: &str) -> Option<Point> {
        match self {
            Self::Integer(_) => ZERO.checked_add_signed(text.parse().ok()?),
            // Doc values come widened to doubles.
            Self::Float => Some(point_of_float(text.parse::<f64>().ok()? as f32)),
            Self::Double => {
                let bits = text.parse::<f64>().ok()?.to_bits();
                Some(if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }.into())
            }
            Self::Boolean => Some(text.parse::<bool>().ok()?.into()),
            Self::Date { .. } => {
                let (millis, fraction) = text.split_once('.').unwrap_or((text, ""));
                let mut nanos = i128::from(millis.parse::<i64>().ok()?) * NANOS_PER_MILLI as i128;
                if !fraction.is_empty() {
                    nanos = format!("{millis}{fraction:0<6.6}").parse().ok()?;
                }
                ZERO.checked_add_signed(nanos)
            }
            Self::Ip => Some(match text.parse().ok()? {
                IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
                IpAddr::V6(address) => address.to_bits(),
            }),
        }
    }

    /// The floating-point number at this point, if the scale has those.
    pub fn number(self, point: Point) -> Option<f64> {
        match self {
            Self::Float => {
                let bits = point as u32;
                Some(f32::from_bits(if bits >> 31 == 1 { bits ^ 1 << 31 } else { !bits }).into())
            }
            Self::Double => {
                let bits = point as u64;
                Some(f64::from_bits(if bits >> 63 == 1 { bits ^ 1 << 63 } else { !bits }))
            }
            _ => None,
        }
    }

    /// How far apart the points of neighbouring values are.
    pub fn step(self) -> u128 {
        if self == (Self::Date { nanos: false }) { NANOS_PER_MILLI } else { 1 }
    }

    /// The text that equal values share. For a date that is its day, since a key may be a whole day.
    pub fn term(self, point: Point) -> String {
        let from_zero = point.wrapping_sub(ZERO) as i128;
        match self {
            Self::Integer(_) => from_zero.to_string(),
            Self::Float | Self::Double => point.to_string(),
            Self::Boolean => (point == 1).to_string(),
            Self::Date { .. } => from_zero.div_euclid(NANOS_PER_DAY as i128).to_string(),
            Self::Ip => Ipv6Addr::from_bits(point).to_canonical().to_string(),
        }
    }
}

/// The bits, changed so that they sort as the numbers do.
pub fn point_of_float(number: f32) -> Point {
    let bits = number.to_bits();
    if bits >> 31 == 0 { bits | 1 << 31 } else { !bits }.into()
}

/// Takes only an integer's one plain spelling: a field would also read "007" and 7.0 as 7.
pub fn plain_integer(text: &str, bits: u32) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_plain = text == "0" || digits.starts_with(|first| matches!(first, '1'..='9'));
    text.parse().ok().filter(|number: &i64| is_plain && matches!(number >> (bits - 1), 0 | -1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_keep_the_order_of_their_values() {
        for (scale, ascending) in [
            (Scale::Integer(64), ["-9223372036854775808", "-1", "0", "9223372036854775807"]),
            (Scale::Float, ["-Infinity", "-0.0", "0.0", "0.1"]),
            (Scale::Double, ["-2", "-1e-300", "0", "1e300"]),
            (Scale::Date { nanos: true }, ["-1", "-0.5", "0.000001", "0.1"]),
            (Scale::Ip, ["::1", "0.0.0.0", "::ffff:10.0.0.1", "2001:db8::"]),
        ] {
            let points = ascending.map(|text| scale.point(text).unwrap());
            assert!(points.is_sorted_by(|a, b| a < b), "{scale:?}");
        }
    }
}
