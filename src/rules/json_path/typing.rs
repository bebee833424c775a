//! Follows a path through a type that shows every member and array of its values.

use super::singular_steps;
use crate::record::ValueType;
use crate::record::json::StringTracker;
use crate::record::path::PlainStep;

/// The type of each value that a standardised path selects. `None` if it surely selects none.
pub fn type_at(mut current: &ValueType, path: &str) -> Option<ValueType> {
    let (steps, rest) = singular_steps(path);
    for step in steps {
        current = match (current, step) {
            (ValueType::Object(members), PlainStep::Member(name)) => {
                &members.iter().find(|(own, _)| own == name.plain())?.1
            }
            (ValueType::Array(element), PlainStep::Element(_)) => element,
            (ValueType::Json | ValueType::Unknown, _) => return Some(ValueType::Unknown),
            _ => return None,
        };
    }
    match (current, after_selector(rest)) {
        _ if rest.is_empty() => Some(current.clone()),
        (ValueType::Array(element), Some(rest)) => type_at(element, rest),
        _ => Some(ValueType::Unknown),
    }
}

/// What follows the wildcard, slice or filter with which the path starts.
pub fn after_selector(path: &str) -> Option<&str> {
    if !path.starts_with('[') {
        return path.strip_prefix(".*");
    }
    let (mut strings, mut depth) = (StringTracker::default(), 0);
    let closes_it = |byte| {
        match byte {
            _ if strings.is_in_string(byte) => {}
            b'[' => depth += 1,
            b']' => depth -= 1,
            _ => {}
        }
        depth == 0
    };
    path.bytes().position(closes_it).map(|end| &path[end + 1..])
}
