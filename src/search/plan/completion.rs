//! A completion field is indexed by a simplified form of its values, so its hits are checked.

use std::borrow::Cow;

use super::{Class, Group, Plan};
use crate::config::Op;
use crate::record::json::{self, Json, Name, Shape};
use crate::rules::Key;

/// Whether a hit has the key's very text in each field that the server compares only roughly.
pub fn is_equal_in_source(plan: &Plan, group: &Group, key: Key<'_>, source: &Json<'_>) -> bool {
    let fields = plan.lookup.coordinates.iter().zip(&group.fields).zip(key.parts());
    for ((coordinate, field), part) in
        fields.filter(|((_, field), _)| field.class == Class::Completion)
    {
        let mut held = Vec::new();
        collect_inputs(source, &field.target, &mut held);
        let is_equal = match coordinate.op {
            _ if held.is_empty() => coordinate.or_missing,
            Op::Literal => held.iter().any(|text| text == part.text()),
            Op::Any => {
                let mut wanted = Vec::new();
                collect_inputs(&Json::trusted(part.text()), "", &mut wanted);
                held.iter().any(|text| wanted.contains(text))
            }
            _ => true,
        };
        if !is_equal {
            return false;
        }
    }
    true
}

/// A completion field holds text, a list, or objects with either under `input`.
fn collect_inputs(node: &Json<'_>, path: &str, texts: &mut Vec<String>) {
    match node.shape() {
        Shape::Array => {
            for element in
                node.children().iter().filter(|child| child.value.shape() != Shape::Array)
            {
                collect_inputs(&element.value, path, texts);
            }
        }
        Shape::Object if path.is_empty() => {
            if let Some(position) = node.find_member(&Name::new("input")) {
                collect_inputs(&node.children()[position].value, ".", texts);
            }
        }
        Shape::Object => {
            for member in node.children() {
                match path.strip_prefix(&*member.plain_name()) {
                    Some("") => collect_inputs(&member.value, "", texts),
                    Some(rest) if rest.starts_with('.') => {
                        collect_inputs(&member.value, &rest[1..], texts)
                    }
                    _ => {}
                }
            }
        }
        Shape::String => texts.extend(json::unquote(node.original_text()).map(Cow::into_owned)),
        Shape::Null => {}
        Shape::Number | Shape::Boolean => texts.push(node.original_text().to_owned()),
    }
}
