//! The kinds of field whose values inlay can compare just as the server does.

use std::net::{IpAddr, Ipv6Addr};

use super::mapping::{Definition, Mapping};

/// A value's place in its field's order.
pub type Point = u128;

pub const MILLIS_PER_DAY: u128 = 86_400_000;
pub const NANOS_PER_MILLI: u128 = 1_000_000;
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

impl Form {
    /// The error says why a hit's values may not tell which keys it answers.
    pub fn of(definition: &Definition, mapping: &Mapping) -> Result<Self, &'static str> {
        let parameters = &definition.parameters;
        let normalizer = parameters["normalizer"].as_str();
        let form = match definition.type_name() {
            "_id" => Some(Self::Id),
            "_index" => Some(Self::Index),
            "keyword" => Some(Self::Keyword { is_lower_case: normalizer.is_some() }),
            name => match name.strip_suffix("_range") {
                Some(bound) => Scale::of(bound).map(Self::Range),
                None => Scale::of(name).map(Self::Scalar),
            },
        };
        let form =
            form.ok_or("is not a keyword, a number, a boolean, a date, an address or a range")?;
        let is_range = matches!(form, Self::Range(_));
        let is_sub_field = mapping.name_in_source(&definition.name) != definition.name;
        let doubts = [
            (!definition.nested.is_empty(), "is in a nested object"),
            (
                normalizer.is_some_and(|name| !mapping.lower_case_normalizers.contains(name)),
                "has a normalizer that may do more than put letters in lower case",
            ),
            (parameters["doc_values"] == false, "has no doc values"),
            (
                is_range && (is_sub_field || !mapping.source.is_null()),
                "is a range, and `_source` may lack it",
            ),
            (parameters["split_queries_on_whitespace"] == true, "splits queries into words"),
            (
                parameters["norms"] == true || parameters["index_options"] == "freqs",
                "scores its documents unequally",
            ),
            (parameters["runtime"] == true, "is a runtime field"),
            (definition.name.contains('*'), "has a name that reads as a pattern"),
        ];
        doubts.into_iter().find(|(applies, _)| *applies).map_or(Ok(form), |(_, doubt)| Err(doubt))
    }
}

impl Scale {
    pub fn of(type_name: &str) -> Option<Self> {
        Some(match type_name {
            "long" => Self::Integer(64),
            "integer" => Self::Integer(32),
            "short" => Self::Integer(16),
            "byte" => Self::Integer(8),
            "float" => Self::Float,
            "double" => Self::Double,
            "boolean" => Self::Boolean,
            "date" => Self::Date { nanos: false },
            "date_nanos" => Self::Date { nanos: true },
            "ip" => Self::Ip,
            _ => return None,
        })
    }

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
            Self::Date { .. } => {
                from_zero.div_euclid((MILLIS_PER_DAY * NANOS_PER_MILLI) as i128).to_string()
            }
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
