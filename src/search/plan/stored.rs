//! Reads a field's values from a document as it was stored.

use std::borrow::Cow;

use super::form::{Form, NANOS_PER_MILLI, Scale, ZERO, plain_integer};
use super::{MappedField, dates};
use crate::record::json::{self, Json, Shape};

/// As JSON and in order, nulls included. The server reads `a.b` nested or dotted, and through arrays of any depth.
pub fn values_of<'a>(document: &'a str, field: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut left = vec![(document, field)];
    while let Some((text, rest)) = left.pop() {
        let node = Json::trusted(text);
        if node.shape() != Shape::Array && rest.is_empty() {
            values.push(text);
            continue;
        }
        for child in node.children().iter().rev() {
            let below = match node.shape() {
                Shape::Array => Some(rest),
                _ => after_name(rest, &child.plain_name()),
            };
            left.extend(below.map(|below| (child.value.original_text(), below)));
        }
    }
    values
}

fn after_name<'f>(field: &'f str, name: &str) -> Option<&'f str> {
    match field.strip_prefix(name)? {
        "" => Some(""),
        rest => rest.strip_prefix('.'),
    }
}

/// A string's contents, or a number or a boolean as it is spelt.
pub fn text_of(value: &str) -> Option<Cow<'_, str>> {
    match Shape::of(value) {
        Shape::String => json::unquote(value),
        Shape::Number | Shape::Boolean => Some(value.into()),
        _ => None,
    }
}

/// The text of the doc value that a stored value becomes. `None` unless all servers agree on it.
pub fn doc_value(field: &MappedField, stored: &str) -> Option<String> {
    let text = text_of(stored)?.into_owned();
    match field.form.ok()? {
        Form::Keyword { .. } if !field.holds_as_spelt(&text) => None,
        Form::Keyword { is_lower_case: true } => text.is_ascii().then(|| text.to_ascii_lowercase()),
        Form::Keyword { is_lower_case: false } => Some(text),
        Form::Scalar(Scale::Integer(bits)) => plain_integer(&text, bits).map(|_| text),
        Form::Scalar(Scale::Float) => Some(f64::from(text.parse::<f32>().ok()?).to_string()),
        Form::Scalar(Scale::Date { nanos }) => {
            let since_1970 = dates::read_stored(&text, field.format.as_deref())?.first - ZERO;
            let fraction = if nanos { since_1970 % NANOS_PER_MILLI } else { 0 };
            let millis = since_1970 / NANOS_PER_MILLI;
            Some(if fraction == 0 { millis.to_string() } else { format!("{millis}.{fraction:06}") })
        }
        Form::Scalar(scale) => scale.point(&text).map(|_| text),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_nested_dotted_and_in_arrays() {
        let document = r#"{"a":[{"b":1},[{"b":[2,null]}],7],"a.b":{"c":3},"a.bb":4,"ab":5}"#;
        assert_eq!(values_of(document, "a.b"), ["1", "2", "null", r#"{"c":3}"#]);
    }
}
