//! The clause for one coordinate. A value goes in as a value, or is refused as `bad_key`.

use serde_json::{Value as Query, json};

use crate::config::{Op, Unit};
use crate::record::json::{Json, Shape};
use crate::record::path::Value;
use crate::record::{Kind, Rejection};
use crate::rules::Coordinate;
use crate::search::plan::{Class, Field};

const MAX_DEPTH: usize = 128;
const NANOS_PER_MILLI: i128 = 1_000_000;

/// `json` is the coordinate's part of the key.
pub fn build(coordinate: &Coordinate, field: &Field, json: &str) -> Result<Query, Rejection> {
    let value = Value::Json(json.into());
    let target = &field.target;
    Ok(match coordinate.op {
        Op::Literal => Operand::new(coordinate, field, &value)?.whole(field)?.literal(field),
        Op::Text if field.class == Class::Text => {
            json!({"match": {target: {"query": value.text()?}}})
        }
        Op::Text => Operand::new(coordinate, field, &value)?.literal(field),
        Op::Lt | Op::Lte | Op::Gt | Op::Gte => {
            Operand::new(coordinate, field, &value)?.range(field, &[&coordinate.op.name()])
        }
        Op::Any => any(coordinate, field, &Json::trusted(json))?,
        Op::Wildcard => json!({"wildcard": {target: {"value": value.text()?}}}),
        Op::Intersects => {
            json!({"geo_shape": {target: {"shape": shape(&value)?, "relation": "intersects"}, "ignore_unmapped": field.partly_unmapped}})
        }
    })
}

/// A value as the server is to read it. It is always sent as a string, which keeps its spelling.
struct Operand {
    text: String,
    is_epoch_millis: bool,
}

impl Operand {
    fn new(coordinate: &Coordinate, field: &Field, value: &Value<'_>) -> Result<Self, Rejection> {
        let text = value.text()?.into_owned();
        let refuse = |reason: &str| {
            Err(Kind::BadKey.because(format!("field `{}` {reason}", coordinate.field)))
        };
        match field.class {
            Class::Date { nanos }
                if value.shape() == Shape::Number
                    || (coordinate.unit.is_some() && text.parse::<f64>().is_ok()) =>
            {
                match epoch_millis(&text, coordinate.unit.unwrap_or(Unit::Ms), nanos) {
                    Some(text) => Ok(Self { text, is_epoch_millis: true }),
                    None => {
                        refuse("cannot hold this number as a date; check the coordinate's `unit`")
                    }
                }
            }
            Class::Date { .. } if text.starts_with("now") || text.contains("||") => {
                refuse("would read the value as date math")
            }
            Class::Ip if text.contains('/') => {
                refuse("would read the value as a network, not an address")
            }
            // Some servers refuse these and others find nothing.
            Class::Integer(bits) if overflows(&text, bits) => {
                refuse("is too narrow for this number")
            }
            Class::Id if text.is_empty() => refuse("cannot be empty"),
            _ if field.type_name == "_index" && text.contains('*') => {
                refuse("would read the value as a pattern")
            }
            _ => Ok(Self { text, is_epoch_millis: false }),
        }
    }

    /// Refuses a value that the index would have left out, since not finding it proves nothing.
    fn whole(self, field: &Field) -> Result<Self, Rejection> {
        match field.ignore_above {
            Some(limit) if self.text.encode_utf16().count() > limit => Err(Kind::BadKey.because(format!(
                "the value is longer than the {limit} characters that `{}` indexes; raise its `ignore_above`",
                field.target
            ))),
            _ => Ok(self),
        }
    }

    fn literal(self, field: &Field) -> Query {
        match field.class {
            // `match` takes no format, and the field's own may not read numbers.
            _ if self.is_epoch_millis => self.range(field, &["gte", "lte"]),
            Class::Text => {
                json!({"match": {&field.target: {"query": self.text, "operator": "and"}}})
            }
            _ => json!({"match": {&field.target: {"query": self.text}}}),
        }
    }

    fn range(self, field: &Field, bounds: &[&str]) -> Query {
        let format = self.is_epoch_millis.then_some(("format", "epoch_millis"));
        let range: Query =
            bounds.iter().map(|bound| (*bound, self.text.as_str())).chain(format).collect();
        json!({"range": {&field.target: range}})
    }
}

fn any(coordinate: &Coordinate, field: &Field, values: &Json<'_>) -> Result<Query, Rejection> {
    let operand = |value: &Json<'_>| {
        Operand::new(coordinate, field, &Value::Json(value.text()))?.whole(field)
    };
    let operands = values.children().iter().map(|element| operand(&element.value));
    // One `terms` clause takes 65,536 values, where a `bool` takes 1,024.
    if matches!(field.class, Class::Id | Class::Keyword | Class::Integer(_) | Class::Number)
        || field.type_name == "ip"
    {
        let terms = operands.map(|operand| Ok(operand?.text)).collect::<Result<Vec<_>, _>>()?;
        return Ok(json!({"terms": {&field.target: terms}}));
    }
    let clauses =
        operands.map(|operand| Ok(operand?.literal(field))).collect::<Result<Vec<_>, _>>()?;
    Ok(json!({"bool": {"should": clauses}}))
}

fn overflows(number: &str, bits: u32) -> bool {
    let whole =
        number.parse::<i128>().or_else(|_| number.parse::<f64>().map(|number| number as i128));
    whole.is_ok_and(|whole| !matches!(whole >> (bits - 1), 0 | -1))
}

/// Only a `date_nanos` field gets the fraction of a millisecond.
fn epoch_millis(number: &str, unit: Unit, keep_fraction: bool) -> Option<String> {
    let nanos_per_unit: i128 = match unit {
        Unit::Days => 86_400_000 * NANOS_PER_MILLI,
        Unit::S => 1000 * NANOS_PER_MILLI,
        Unit::Ms => NANOS_PER_MILLI,
        Unit::Us => 1000,
        Unit::Ns => 1,
    };
    // Decimal digits are scaled as integers: as an f64, 0.123 s is just short of 123 ms.
    let plain = if number.contains(['e', 'E']) {
        number.parse::<f64>().ok()?.to_string()
    } else {
        number.to_owned()
    };
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let fraction = fraction.get(..12).unwrap_or(fraction);
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let nanos = digits.checked_mul(nanos_per_unit)? / 10_i128.pow(fraction.len() as u32);
    let (millis, rest) = (nanos.div_euclid(NANOS_PER_MILLI), nanos.rem_euclid(NANOS_PER_MILLI));
    // Years past 9999 are a wrong unit, not a date.
    (millis.abs() < 253_402_300_800_000).then(|| {
        if keep_fraction && millis >= 0 {
            format!("{millis}.{rest:06}")
        } else {
            millis.to_string()
        }
    })
}

/// WKT as a string or GeoJSON as an object. The server recurses on both, so depth is bounded here.
fn shape(value: &Value<'_>) -> Result<Query, Rejection> {
    let too_deep = || Kind::TooDeep.because(format!("the shape nests past {MAX_DEPTH} levels"));
    let text = value.text()?;
    match value.shape() {
        Shape::Object => serde_json::from_str(&text).map_err(|error| {
            if error.to_string().contains("recursion limit") {
                too_deep()
            } else {
                Kind::BadKey.because(format!("the shape cannot be read: {error}"))
            }
        }),
        Shape::String => {
            let mut depths = text.bytes().scan(0_usize, |depth, byte| {
                *depth =
                    (*depth + usize::from(byte == b'(')).saturating_sub(usize::from(byte == b')'));
                Some(*depth)
            });
            if depths.any(|depth| depth > MAX_DEPTH) { Err(too_deep()) } else { Ok(json!(text)) }
        }
        other => {
            Err(Kind::BadKey
                .because(format!("a shape is WKT text or a GeoJSON object, not {other}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_field_holds_its_whole_range_and_no_more() {
        assert!(
            !overflows("2147483647", 32) && !overflows("-2147483648", 32) && !overflows("7.5", 8)
        );
        assert!(
            overflows("2147483648", 32)
                && overflows("9223372036854775808", 64)
                && overflows("1e30", 64)
        );
    }

    #[test]
    fn numbers_become_milliseconds_exactly() {
        for (number, unit, keep_fraction, expected) in [
            ("19787", Unit::Days, false, Some("1709596800000")),
            ("1709632800.123", Unit::S, false, Some("1709632800123")),
            ("1.7096328e9", Unit::S, false, Some("1709632800000")),
            ("1709632800123456", Unit::Us, false, Some("1709632800123")),
            ("1709632800123456789", Unit::Ns, true, Some("1709632800123.456789")),
            ("-1", Unit::Us, false, Some("-1")),
            ("1709632800123456", Unit::Ms, false, None),
            ("1e999", Unit::Days, false, None),
        ] {
            assert_eq!(epoch_millis(number, unit, keep_fraction).as_deref(), expected, "{number}");
        }
    }
}
