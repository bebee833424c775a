//! Visits the values of a record or a document, with `{"a.b":1}` taken for `{"a":{"b":1}}`.

use std::collections::VecDeque;

use crate::record::json::{Json, Shape};
use crate::record::path::spell_member;

/// The step of a path that stands for any element.
pub const ELEMENT: &str = "[*]";

/// These bound the work on a value that is very deep, wide or long.
const MOST_NAMES: usize = 12;
const LONGEST_PATH: usize = 512;
const MOST_MEMBERS: usize = 1000;
const MOST_ELEMENTS: usize = 10;

/// Where a value stands.
#[derive(Clone, Default)]
pub struct Spot {
    pub path: String,
    /// The members on the way.
    pub names: Vec<String>,
    /// Whether the path needs `dotted_names: either`.
    pub is_dotted: bool,
    /// Tells the innermost element on the way from all others of this walk.
    pub element: Option<usize>,
}

/// The outer values come first.
pub fn walk(start: &Json<'_>, mut visit: impl FnMut(&Spot, &Json<'_>)) {
    let mut elements = 0;
    let mut left = VecDeque::from([(start, Spot::default())]);
    while let Some((node, spot)) = left.pop_front() {
        if spot.names.len() > MOST_NAMES || spot.path.len() > LONGEST_PATH {
            continue;
        }
        visit(&spot, node);
        if node.open_within(MOST_MEMBERS).is_none() {
            continue;
        }
        if node.shape() == Shape::Array {
            for child in node.children().iter().take(MOST_ELEMENTS) {
                elements += 1;
                let path = format!("{}{ELEMENT}", spot.path);
                left.push_back((
                    &child.value,
                    Spot { path, element: Some(elements), ..spot.clone() },
                ));
            }
            continue;
        }
        for child in node.children().iter().take(MOST_MEMBERS) {
            let name = child.plain_name();
            // A path is cut at its elements, which such a name would be taken for.
            if !name.contains(ELEMENT) {
                left.push_back((&child.value, spot.member(&name)));
            }
        }
    }
}

impl Spot {
    fn member(&self, name: &str) -> Self {
        let is_dotted = name.contains('.') && !name.split('.').any(str::is_empty);
        let mut below = Self { is_dotted: self.is_dotted || is_dotted, ..self.clone() };
        for name in if is_dotted { name.split('.').collect() } else { vec![name] } {
            below.path += &spell_member(name);
            below.names.push(name.to_owned());
        }
        below
    }
}

/// The path up to its last element, if it has one.
pub fn each_of(path: &str) -> Option<&str> {
    path.rfind(ELEMENT).map(|at| &path[..at + ELEMENT.len()])
}
