//! Keeps a null that a lookup's key path runs through, such as the `"after":null` of a delete.
//!
//! A write below it would make it an object, and the delete would look like a row.

use super::{Expression, Path, RecordPath, Step, Target, merge};
use crate::record::json::{Json, Name, Shape};

#[derive(Clone, Debug, PartialEq)]
pub enum PlainStep {
    Member(Name),
    Element(i64),
}

impl Target {
    /// Notes the steps that it shares with the way to a key. Without an `each`, `.` is the record.
    pub fn keep_nulls_on_the_way_to(&mut self, key: &RecordPath, has_each: bool) {
        let (own, _) = plain_steps(&self.path.steps);
        key.expression.for_each_path(false, &mut |path, goes_on| {
            if has_each && path.absolute != self.path.absolute {
                return;
            }
            let (mut way, is_all) = plain_steps(&path.steps);
            if is_all && !goes_on {
                // The path ends at the key, and does not run through it.
                way.pop();
            }
            let shared = own.iter().zip(&way).take_while(|(own, other)| own == other).count();
            if shared > self.keeps_nulls_along.len() {
                self.keeps_nulls_along = own[..shared].to_vec();
            }
        });
    }

    /// Whether writing to it below `object` would replace a null that is to stay.
    pub fn meets_kept_null(&self, object: &Json<'_>, absent_is_null: bool) -> bool {
        let mut node = object;
        for step in &self.keeps_nulls_along {
            // The write itself reports a value that is too large to open.
            if merge::open(node).is_err() {
                return false;
            }
            let position = match step {
                PlainStep::Member(name) => node.find_member(name),
                PlainStep::Element(index) => node.find_element(*index),
            };
            let Some(position) = position else {
                return absent_is_null && node.shape() == Shape::Object;
            };
            node = &node.children()[position].value;
            if node.shape() == Shape::Null {
                return true;
            }
        }
        false
    }
}

impl Expression {
    /// `visit` is also told whether further steps go into what the path selects.
    fn for_each_path(&self, goes_on: bool, visit: &mut dyn FnMut(&Path, bool)) {
        match self {
            Self::Literal(_) => {}
            Self::Path(path) => visit(path, goes_on),
            Self::Call(_, arguments) => {
                for argument in arguments {
                    argument.for_each_path(goes_on, visit);
                }
            }
            Self::Within(call, _) => call.for_each_path(true, visit),
            Self::Compare(left, _, right) => {
                left.for_each_path(false, visit);
                right.for_each_path(false, visit);
            }
            Self::Shared(_, inner) => inner.for_each_path(goes_on, visit),
        }
    }
}

/// The leading members and single elements, and whether those are all of the steps.
fn plain_steps(steps: &[Step]) -> (Vec<PlainStep>, bool) {
    let mut plain = Vec::new();
    for step in steps {
        match step {
            Step::Member(name) => plain.push(PlainStep::Member(name.clone())),
            Step::Dotted(names) => plain.extend(names.names().cloned().map(PlainStep::Member)),
            Step::Element(index) => plain.push(PlainStep::Element(*index)),
            // A predicate picks among values, and a target's steps can still follow the path.
            Step::Filter(_) => {}
            _ => return (plain, false),
        }
    }
    (plain, true)
}
