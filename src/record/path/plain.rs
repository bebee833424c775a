//! Paths that lead to one value at most, as a target does, and most of a JsonPath.

use super::Step;
use crate::record::Rejection;
use crate::record::dotted::{DottedPath, Open};
use crate::record::json::{Json, Name};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PlainStep {
    Member(Name),
    Element(i64),
}

/// Members and single elements only.
#[derive(Debug, Default)]
pub struct PlainPath(Vec<Step>);

impl PlainPath {
    pub fn new(steps: impl IntoIterator<Item = PlainStep>, dotted_names: bool) -> Self {
        let steps = steps.into_iter().map(|step| match step {
            PlainStep::Member(name) => Step::Member(name),
            PlainStep::Element(index) => Step::Element(index),
        });
        Self(if dotted_names { with_dotted_names(steps.collect()) } else { steps.collect() })
    }

    pub fn find<'n, 'a>(
        &self,
        start: &'n Json<'a>,
        open: Open<'_>,
    ) -> Result<Option<&'n Json<'a>>, Rejection> {
        find(&self.0, start, open)
    }
}

#[inline]
pub(super) fn find<'n, 'a>(
    steps: &[Step],
    mut node: &'n Json<'a>,
    open: Open<'_>,
) -> Result<Option<&'n Json<'a>>, Rejection> {
    for step in steps {
        open(node)?;
        let child = |position: usize| &node.children()[position].value;
        let found = match step {
            Step::Member(name) => node.find_member(name).map(child),
            Step::Element(index) => node.find_element(*index).map(child),
            Step::Dotted(names) => names.find(node, open)?.map(|location| node.at(&location)),
            _ => None,
        };
        let Some(found) = found else { return Ok(None) };
        node = found;
    }
    Ok(Some(node))
}

/// Makes one step of each run of members.
pub(super) fn with_dotted_names(steps: Vec<Step>) -> Vec<Step> {
    let mut joined = Vec::new();
    let mut run = Vec::new();
    let mut steps = steps.into_iter().peekable();
    while let Some(step) = steps.next() {
        let Step::Member(name) = step else {
            joined.push(step);
            continue;
        };
        run.push(name);
        if !matches!(steps.peek(), Some(Step::Member(_))) {
            joined.push(Step::Dotted(DottedPath::new(&run)));
            run.clear();
        }
    }
    joined
}

/// The leading members and single elements, and whether those are all of the steps.
pub(super) fn leading_steps(steps: &[Step]) -> (Vec<PlainStep>, bool) {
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
