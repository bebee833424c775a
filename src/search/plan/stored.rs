//! Finds a field's values in a document as it was stored.

use crate::record::json::{Json, Shape};

/// As JSON, nulls included. The server reads `a.b` nested or dotted, and through arrays of any depth.
pub fn values_of<'a>(document: &'a str, field: &str) -> Vec<&'a str> {
    let (mut values, mut left) = (Vec::new(), vec![(document, field)]);
    while let Some((text, rest)) = left.pop() {
        let node = Json::trusted(text);
        if node.shape() != Shape::Array && rest.is_empty() {
            values.push(text);
            continue;
        }
        for child in node.children() {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_found_nested_dotted_and_in_arrays() {
        let document = r#"{"a":[{"b":1},[{"b":[2,null]}],7],"a.b":{"c":3},"a.bb":4,"ab":5}"#;
        let mut values = values_of(document, "a.b");
        values.sort_unstable();
        assert_eq!(values, ["1", "2", "null", r#"{"c":3}"#]);
    }
}
