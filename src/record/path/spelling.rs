//! The paths that a record has and that an expression asks for, spelt alike so that they can be compared.

use std::collections::VecDeque;

use super::parse::is_name_char;
use super::{Cursor, Expression, Move, Path, RecordPath, Scope, Step};
use crate::record::Rejection;
use crate::record::json::{Json, Shape};

/// These bound the work on a record that is very deep, wide or long.
const MOST_STEPS: usize = 8;
const LONGEST_PATH: usize = 512;
const MOST_MEMBERS: usize = 1000;
const MOST_ELEMENTS: usize = 10;

pub fn spell_member(name: &str) -> String {
    if name.chars().all(is_name_char) && !matches!(name, "" | "." | "..") {
        return format!("/{name}");
    }
    format!("/'{}'", name.replace('\\', r"\\").replace('\'', r"\'").replace('\n', r"\n"))
}

/// Visits each value below `start` with its path, in which `[*]` stands for an element.
pub fn visit_values(start: &Json<'_>, prefix: &str, visit: &mut impl FnMut(&str, &Json<'_>)) {
    let mut left = VecDeque::from([(start, prefix.to_owned(), 0)]);
    while let Some((node, path, steps)) = left.pop_front() {
        if steps > 0 {
            visit(&path, node);
        }
        if steps == MOST_STEPS || node.open_within(MOST_MEMBERS).is_none() {
            continue;
        }
        let is_array = node.shape() == Shape::Array;
        for child in
            node.children().iter().take(if is_array { MOST_ELEMENTS } else { MOST_MEMBERS })
        {
            let step = if is_array { "[*]".to_owned() } else { spell_member(&child.plain_name()) };
            if path.len() + step.len() <= LONGEST_PATH {
                left.push_back((&child.value, format!("{path}{step}"), steps + 1));
            }
        }
    }
}

impl RecordPath {
    /// Names in an error's message the element that this `each` selected. The record itself is none.
    pub fn in_element(
        &self,
        record: &Json<'_>,
        location: &[usize],
        mut error: Rejection,
    ) -> Rejection {
        if !location.is_empty() {
            let element = self.spell_location(record, location);
            error.message = format!("in the element `{element}`: {}", error.message);
        }
        error
    }

    /// The path of one value that it selected, for a message. A name that only the record has may be
    /// private, as a map's key is, so the member's position stands for it.
    fn spell_location(&self, record: &Json<'_>, location: &[usize]) -> String {
        let (mut node, mut path) = (record, String::new());
        for &position in location {
            let child = &node.children()[position];
            if node.shape() == Shape::Array {
                path += &format!("[{position}]");
            } else if self.names_member(&child.plain_name()) {
                path += &spell_member(&child.plain_name());
            } else {
                path += &format!("/(field {})", position + 1);
            }
            node = &child.value;
        }
        path
    }

    fn names_member(&self, name: &str) -> bool {
        self.moves().iter().any(|step| match step {
            Move::Members(names) => names.iter().any(|own| own == name),
            Move::Descendants(own) => own.as_deref() == Some(name),
            _ => false,
        })
    }

    /// Each path in it that has only names and `[*]`, and whether that finds a value from `at`.
    pub fn find_plain_paths<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Vec<(String, bool)> {
        let (mut found, mut left) = (Vec::new(), vec![&self.expression]);
        while let Some(expression) = left.pop() {
            if let Expression::Path(path) = expression {
                let is_there =
                    !expression.evaluate(at, scope).is_ok_and(|values| values.is_empty());
                found.extend(path.spelling().map(|spelling| (spelling, is_there)));
            }
            left.extend(expression.operands());
        }
        found
    }
}

impl Path {
    fn spelling(&self) -> Option<String> {
        let mut text = String::from(if self.absolute { "" } else { "." });
        for step in &self.steps {
            match step {
                Step::Member(name) => text += &spell_member(name.plain()),
                Step::Dotted(names) => {
                    text.extend(names.names().map(|name| spell_member(name.plain())))
                }
                Step::Children => text += "[*]",
                _ => return None,
            }
        }
        (!self.steps.is_empty()).then_some(text)
    }
}
