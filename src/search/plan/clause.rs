//! The clause for one coordinate. A value goes in as a value, or is refused as `bad_key`.

use std::net::{IpAddr, Ipv6Addr};

use serde_json::{Value as Query, json};

use super::key_values::{KeyValue, values_of_part};
use super::{Class, MappedField, geo};
use crate::config::{Op, Unit};
use crate::record::{Kind, Rejection};
use crate::rules::{Coordinate, Part};

const NANOS_PER_MILLI: i128 = 1_000_000;

/// With `is_lenient`, the server passes over the values of a list that it cannot read.
pub fn build(
    coordinate: &Coordinate,
    field: &MappedField,
    part: Part<'_>,
    is_lenient: bool,
) -> Result<Query, Rejection> {
    let target = &field.target;
    Ok(match coordinate.op {
        Op::Literal | Op::Any => equal_to_any(coordinate, field, part, is_lenient)?,
        Op::Words if field.class == Class::Text => {
            json!({"match": {target: {"query": part.text(), "operator": "and"}}})
        }
        Op::Text if field.class == Class::Text => {
            json!({"match": {target: {"query": part.text()}}})
        }
        Op::Words | Op::Text => Operand::new(coordinate, field, part)?.literal(field),
        Op::Lt | Op::Lte | Op::Gt | Op::Gte => {
            Operand::new(coordinate, field, part)?.range(field, &[&coordinate.op.name()])
        }
        // To the server a backslash is an escape.
        Op::Wildcard => {
            let mut options = json!({"value": part.text().replace('\\', r"\\")});
            if coordinate.ignore_case {
                options["case_insensitive"] = json!(true);
            }
            json!({"wildcard": {target: options}})
        }
        Op::Near => json!({"geo_distance": {
            target: geo::point(part)?,
            "distance": coordinate.within,
            "ignore_unmapped": field.is_unmapped_elsewhere,
        }}),
        Op::Intersects => json!({"geo_shape": {
            target: {"shape": geo::shape(part)?, "relation": "intersects"},
            "ignore_unmapped": field.is_unmapped_elsewhere,
        }}),
    })
}

/// What takes the place of a `{$path: …}` in the lookup's `query`: a scalar, or a list of them.
pub fn value_for_query(
    coordinate: &Coordinate,
    field: &MappedField,
    part: Part<'_>,
) -> Result<Query, Rejection> {
    if let Part::Json(_) = part {
        let values = values_of_part(part, false);
        let converted = values.iter().map(|value| value_for_query(coordinate, field, value.part()));
        return unless_all_fail(converted).map(Query::Array);
    }
    Operand::new(coordinate, field, part)?;
    if field.class == Class::Constant && part.text().contains('*') {
        return Err(Kind::BadKey
            .because(format!("field `{}` would read the value as a pattern", coordinate.field)));
    }
    let scalar =
        serde_json::from_str::<Query>(part.text()).ok().filter(|_| !matches!(part, Part::Text(_)));
    // A number that would lose its spelling goes as a string, which the server reads alike.
    let is_as_spelt =
        |scalar: &Query| serde_json::to_string(scalar).is_ok_and(|text| text == part.text());
    Ok(scalar.filter(is_as_spelt).unwrap_or_else(|| part.text().into()))
}

/// Whether a list's clause leaves this value out.
pub fn is_passed_over(field: &MappedField, unit: Option<Unit>, part: Part<'_>) -> bool {
    Operand::read(field, unit, part).map_or(true, |operand| operand.whole(field).is_err())
}

/// A value as the server is to read it. It is always sent as a string, which keeps its spelling.
struct Operand {
    text: String,
    is_epoch_millis: bool,
}

impl Operand {
    fn new(
        coordinate: &Coordinate,
        field: &MappedField,
        part: Part<'_>,
    ) -> Result<Self, Rejection> {
        Self::read(field, coordinate.unit, part).map_err(|reason| {
            Kind::BadKey.because(format!("field `{}` {reason}", coordinate.field))
        })
    }

    /// The error says what is wrong with the value, after the field's name.
    fn read(field: &MappedField, unit: Option<Unit>, part: Part<'_>) -> Result<Self, &'static str> {
        let text = part.text();
        let is_number =
            matches!(part, Part::Number(_)) || (unit.is_some() && text.parse::<f64>().is_ok());
        match field.class {
            Class::Date { nanos } if is_number => {
                match epoch_millis(text, unit.unwrap_or(Unit::Ms), nanos) {
                    Some(text) => Ok(Self { text, is_epoch_millis: true }),
                    None => Err("cannot hold this number as a date; check the coordinate's `unit`"),
                }
            }
            Class::Date { .. } if text.starts_with("now") || text.contains("||") => {
                Err("would read the value as date math")
            }
            Class::Date { .. } if field.format.is_none() && !has_digit(text) => {
                Err("holds only dates")
            }
            // Without the bars, the server would take `10:00:00` for that whole second.
            Class::Date { .. } if has_time_of_day(text) => {
                Ok(Self { text: format!("{text}||"), is_epoch_millis: false })
            }
            Class::Ip if text.contains('/') => {
                Err("would read the value as a network, not an address")
            }
            Class::Ip if !is_address(text) => Err("holds only IP addresses"),
            Class::Boolean if !matches!(text, "true" | "false" | "") => {
                Err("holds only `true` and `false`")
            }
            // Some servers refuse these and others find nothing.
            Class::Integer(bits) if overflows(text, bits) => Err("is too narrow for this number"),
            _ if field.holds_numbers() && cannot_be_a_number(text) => Err("holds only numbers"),
            Class::Id if text.is_empty() => Err("cannot be empty"),
            Class::Index if !MappedField::is_one_index_name(text) => {
                Err("would read the value as a pattern or a list, and not as one name")
            }
            _ => Ok(Self { text: text.to_owned(), is_epoch_millis: false }),
        }
    }

    /// Refuses a value that the index would have left out, since not finding it proves nothing.
    fn whole(self, field: &MappedField) -> Result<Self, Rejection> {
        let target = &field.target;
        if let Some(limit) = field.ignore_above
            && self.text.encode_utf16().count() > limit
        {
            return Err(Kind::BadKey.because(format!(
                "the value is longer than the {limit} characters that `{target}` indexes; raise its `ignore_above`"
            )));
        }
        if field.class == Class::Keyword && self.text.len() > MappedField::MAX_TERM_SIZE {
            return Err(Kind::BadKey.because(format!(
                "the value is longer than the {} bytes that a keyword such as `{target}` can hold",
                MappedField::MAX_TERM_SIZE
            )));
        }
        Ok(self)
    }

    fn literal(self, field: &MappedField) -> Query {
        let target = &field.target;
        match (field.class, &field.constant) {
            // The server would read a `*` in the value as a pattern.
            (_, Some(constant)) if *constant == self.text => json!({"match_all": {}}),
            (_, Some(_)) => json!({"match_none": {}}),
            // `match` takes no format, and the field's own may not read numbers.
            _ if self.is_epoch_millis => self.range(field, &["gte", "lte"]),
            (Class::Text, _) => self.candidates(field),
            (Class::Completion, _) => {
                json!({"match": {target: {"query": self.text, "operator": "and"}}})
            }
            _ if field.may_analyse_queries => json!({"term": {target: {"value": self.text}}}),
            _ => json!({"match": {target: {"query": self.text}}}),
        }
    }

    /// Finds at least each document that has the value in a text field, even a value without words.
    fn candidates(self, field: &MappedField) -> Query {
        let mut options = json!({"query": self.text, "operator": "and", "zero_terms_query": "all"});
        if let Some(analyzer) = &field.index_analyzer {
            options["analyzer"] = json!(analyzer);
        }
        json!({"match": {&field.target: options}})
    }

    fn in_any_case(self, field: &MappedField) -> Query {
        match &field.constant {
            Some(constant) if constant.eq_ignore_ascii_case(&self.text) => json!({"match_all": {}}),
            Some(_) => json!({"match_none": {}}),
            // Elasticsearch 7 and OpenSearch 1 never find an empty keyword when told to ignore case.
            None if self.text.is_empty() => self.literal(field),
            None if field.class == Class::Text => self.candidates(field),
            None => {
                json!({"term": {&field.target: {"value": self.text, "case_insensitive": true}}})
            }
        }
    }

    fn range(self, field: &MappedField, bounds: &[&str]) -> Query {
        let format = self.is_epoch_millis.then_some(("format", "epoch_millis"));
        let range: Query =
            bounds.iter().map(|bound| (*bound, self.text.as_str())).chain(format).collect();
        json!({"range": {&field.target: range}})
    }
}

/// Passes over the rejections, unless there is nothing else. It then gives the first.
pub fn unless_all_fail<T>(
    results: impl Iterator<Item = Result<T, Rejection>>,
) -> Result<Vec<T>, Rejection> {
    let mut usable = Vec::new();
    let mut first_rejection = None;
    for result in results {
        match result {
            Ok(value) => usable.push(value),
            Err(rejection) => first_rejection = first_rejection.or(Some(rejection)),
        }
    }
    match first_rejection {
        Some(rejection) if usable.is_empty() => Err(rejection),
        _ => Ok(usable),
    }
}

fn equal_to_any(
    coordinate: &Coordinate,
    field: &MappedField,
    part: Part<'_>,
    is_lenient: bool,
) -> Result<Query, Rejection> {
    let values = values_of_part(part, coordinate.or_missing);
    let read = |value: &KeyValue<'_>| Operand::new(coordinate, field, value.part())?.whole(field);
    let operands = unless_all_fail(values.iter().map(read))?;
    let is_list = coordinate.op == Op::Any;
    // Ids and keywords can hold any text, so they keep their `terms`.
    let is_lenient = is_lenient && is_list && !matches!(field.class, Class::Id | Class::Keyword);
    // One `terms` clause takes 65,536 values, where a `bool` takes 1,024.
    let takes_terms =
        matches!(field.class, Class::Id | Class::Keyword | Class::Integer(_) | Class::Number)
            || field.type_name == "ip";
    if is_list && takes_terms && !is_lenient && !coordinate.ignore_case {
        let terms: Vec<_> = operands.into_iter().map(|operand| operand.text).collect();
        return Ok(json!({"terms": {&field.target: terms}}));
    }
    let mut clauses = Vec::new();
    for operand in operands {
        let mut clause = if coordinate.ignore_case {
            operand.in_any_case(field)
        } else {
            operand.literal(field)
        };
        if is_lenient && let Some(by_field) = clause.get_mut("match") {
            by_field[&field.target]["lenient"] = json!(true);
        }
        clauses.push(clause);
    }
    Ok(if clauses.len() == 1 { clauses.remove(0) } else { json!({"bool": {"should": clauses}}) })
}

fn has_digit(text: &str) -> bool {
    text.chars().any(char::is_numeric)
}

/// Unlike Rust, the server also reads an IPv6 address with a zone, or with extra zeros in a group.
fn is_address(text: &str) -> bool {
    if text.parse::<IpAddr>().is_ok() {
        return true;
    }
    let without_zone = match text.split_once('%') {
        Some((address, zone)) if !zone.is_empty() && !address.contains('.') => address,
        _ => text,
    };
    let mut groups = Vec::new();
    for mut group in without_zone.split(':') {
        if !group.contains('.') {
            while group.len() > 4 && group.starts_with('0') {
                group = &group[1..];
            }
        }
        groups.push(group);
    }
    groups.join(":").parse::<Ipv6Addr>().is_ok()
}

/// In any format, a date alone has eight digits at most.
fn has_time_of_day(date: &str) -> bool {
    date.contains(':') || date.bytes().filter(u8::is_ascii_digit).count() > 8
}

/// The server also reads Java's padded, suffixed and hexadecimal numbers. The last are left to it.
fn cannot_be_a_number(text: &str) -> bool {
    let text = text.trim_matches(|c| c <= ' ');
    let unsigned = text.trim_start_matches(['+', '-']);
    let is_hexadecimal =
        (unsigned.starts_with("0x") || unsigned.starts_with("0X")) && text.contains(['p', 'P']);
    let decimal = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text);
    let is_decimal = has_digit(decimal) && decimal.parse::<f64>().is_ok();
    !is_decimal && !is_hexadecimal
}

fn overflows(number: &str, bits: u32) -> bool {
    let whole =
        number.parse::<i128>().or_else(|_| number.parse::<f64>().map(|number| number as i128));
    whole.is_ok_and(|whole| !matches!(whole >> (bits - 1), 0 | -1))
}

/// Only a `date_nanos` field gets the fraction of a millisecond.
pub fn epoch_millis(number: &str, unit: Unit, keep_fraction: bool) -> Option<String> {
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
    let millis = nanos.div_euclid(NANOS_PER_MILLI);
    // Years past 9999 are a wrong unit, not a date.
    (millis.abs() < 253_402_300_800_000).then(|| {
        if keep_fraction && millis >= 0 {
            format!("{millis}.{:06}", nanos % NANOS_PER_MILLI)
        } else {
            millis.to_string()
        }
    })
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
    fn an_address_is_what_the_servers_take_for_one() {
        for text in ["192.0.2.7", "::1%eth0", "00001::1", "::ffff:1.2.3.4", "1:2:3:4:5:6:7::"] {
            assert!(is_address(text), "{text}");
        }
        for text in ["999.1.1.1", "01.2.3.4", "1.2.3.4%eth0", "::1%", "::ffff:01.2.3.4", "1:2:3"] {
            assert!(!is_address(text), "{text}");
        }
    }

    #[test]
    fn a_number_is_what_java_takes_for_one() {
        for text in ["7", " +7 ", "7.", ".5", "-1E-3", "1.5f", "0x1p3"] {
            assert!(!cannot_be_a_number(text), "{text}");
        }
        for text in ["", "1-2", "1.2.3", "1e", "a1", "0x1f", "1 2", "NaN"] {
            assert!(cannot_be_a_number(text), "{text}");
        }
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
