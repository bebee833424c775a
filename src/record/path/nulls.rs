//! Keeps a null that a lookup's key path runs through, such as the `"after":null` of a delete.
//!
//! A write below it would make it an object, and the delete would look like a row.

use super::plain::{PlainStep, leading_steps};
use super::{Expression, Path, RecordPath, Target, merge};
use crate::record::json::{Json, Shape};

impl Target {
    /// Notes the steps that it shares with the way to a key. Without an `each`, `.` is the record.
    pub fn keep_nulls_on_the_way_to(&mut self, key: &RecordPath, has_each: bool) {
        let (own, _) = leading_steps(&self.path.steps);
        key.expression.for_each_path(false, &mut |path, goes_on| {
            if has_each && path.absolute != self.path.absolute {
                return;
            }
            let (mut way, is_all) = leading_steps(&path.steps);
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
        let goes_on = match self {
            Self::Path(path) => return visit(path, goes_on),
            Self::Within(..) => true,
            Self::Compare(..) => false,
            _ => goes_on,
        };
        self.operands().iter().for_each(|operand| operand.for_each_path(goes_on, visit));
    }
}
