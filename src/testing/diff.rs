//! Tells where two JSON values differ. The order of members and the spelling of numbers do not count.

use indexmap::IndexMap;

use crate::record::json::{self, Json, Shape};
use crate::record::path::spell_member;

/// Adds a line with `-` for what was expected, and one with `+` for what was found.
pub fn compare(name: &str, expected: &str, found: &str, lines: &mut Vec<String>) {
    let found = found.trim_start_matches('\u{feff}').trim();
    let mut left = vec![(name.to_owned(), Some(expected), Some(found))];
    while let Some((path, expected, found)) = left.pop() {
        match expected.zip(found) {
            Some((expected, found)) if are_equal_scalars(expected, found) => {}
            Some((expected, found)) if are_like_containers(expected, found) => {
                let mut children = IndexMap::<_, (_, _)>::new();
                for (step, value) in steps(expected) {
                    children.entry(step).or_default().0 = Some(value);
                }
                for (step, value) in steps(found) {
                    children.entry(step).or_default().1 = Some(value);
                }
                left.extend(
                    children.into_iter().rev().map(|(step, (expected, found))| {
                        (format!("{path}{step}"), expected, found)
                    }),
                );
            }
            _ => {
                let path = if path.is_empty() { "/" } else { &path };
                lines.extend(expected.map(|value| format!("- {path}: {}", json::compact(value))));
                lines.extend(found.map(|value| format!("+ {path}: {}", json::compact(value))));
            }
        }
    }
}

fn are_equal_scalars(one: &str, other: &str) -> bool {
    match (Shape::of(one), Shape::of(other)) {
        _ if one == other => true,
        (Shape::String, Shape::String) => {
            json::unquote(one).is_some_and(|one| Some(one) == json::unquote(other))
        }
        (Shape::Number, Shape::Number) => json::is_same_number(one, other),
        _ => false,
    }
}

fn are_like_containers(one: &str, other: &str) -> bool {
    Shape::of(one) == Shape::of(other) && matches!(Shape::of(one), Shape::Object | Shape::Array)
}

fn steps(container: &str) -> Vec<(String, &str)> {
    let (container, mut steps) = (Json::trusted(container), Vec::new());
    for (position, child) in container.children().iter().enumerate() {
        let step = match container.shape() {
            Shape::Array => format!("[{position}]"),
            _ => spell_member(&child.plain_name()),
        };
        steps.push((step, child.value.original_text()));
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_differences_are_told_each_at_its_path() {
        let mut lines = Vec::new();
        let expected =
            r#"{"a":18,"b":{"c":["x",1]},"d":"\u00e9","id":9007199254740993,"gone":null}"#;
        compare(
            "",
            expected,
            r#"{"d":"é","a":18.00,"b":{"c":["x","1",2]},"id":9007199254740992}"#,
            &mut lines,
        );
        let told = [
            "- /b/c[1]: 1",
            r#"+ /b/c[1]: "1""#,
            "+ /b/c[2]: 2",
            "- /id: 9007199254740993",
            "+ /id: 9007199254740992",
            "- /gone: null",
        ];
        assert_eq!(lines, told);
    }
}
