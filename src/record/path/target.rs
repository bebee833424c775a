//! Record paths that name one place to write to.

use std::collections::HashSet;
use std::fmt;

use super::{Expression, Path, Step, SyntaxError, parse};
use crate::record::json::{CHILD_SIZE, Child, Json, Shape};
use crate::record::{Kind, Rejection};

/// The most members or elements of a value that only a write opens.
const MAX_CHILDREN: usize = 500_000;

#[derive(Debug)]
pub struct Target {
    source: String,
    /// Members and single elements only.
    pub(super) path: Path,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Overwrite {
    Always,
    OnlyNull,
}

impl Target {
    pub fn parse(source: &str) -> Result<Self, SyntaxError> {
        match parse::whole(source)? {
            Expression::Path(path)
                if path
                    .steps
                    .iter()
                    .all(|step| matches!(step, Step::Member(_) | Step::Element(_))) =>
            {
                Ok(Self { source: source.to_owned(), path })
            }
            _ => Err(SyntaxError::new(
                source,
                0,
                "a path to write to has only members and single indices, as in `/a/b[0]`",
            )),
        }
    }

    pub fn is_absolute(&self) -> bool {
        self.path.absolute
    }

    /// Whether this is `/` or `.`, where an object's members are merged in.
    pub fn is_whole_object(&self) -> bool {
        self.path.steps.is_empty()
    }

    /// Roughly the memory that writing to all of these adds to an opened record.
    pub fn cost_of_writing<'t>(targets: impl Iterator<Item = &'t Self>) -> usize {
        let (mut members, mut parents) = (0, HashSet::new());
        for target in targets {
            members += 1;
            for depth in 1..target.path.steps.len() {
                parents.insert(format!("{:?}", &target.path.steps[..depth]));
            }
        }
        // A new object starts with room for four members.
        (members + 4 * parents.len()) * CHILD_SIZE
    }

    /// The value now at this place below `object`.
    pub fn find<'n, 'a>(&self, object: &'n Json<'a>) -> Option<&'n Json<'a>> {
        self.path
            .steps
            .iter()
            .try_fold(object, |node, step| Some(&node.children()[find(node, step)?].value))
    }

    /// Writes `value`, which is valid JSON, below the object at `location` in `record`.
    pub fn write<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        value: &'a str,
        overwrite: Overwrite,
    ) -> Result<(), Rejection> {
        if self.is_whole_object() {
            return self.merge(record, location, value, overwrite);
        }
        self.open_parents(record.at(location))?;
        if overwrite == Overwrite::OnlyNull
            && self.find(record.at(location)).is_some_and(|value| value.shape() != Shape::Null)
        {
            return Ok(());
        }
        let mut node = record.at_mut(location);
        for step in &self.path.steps {
            let position = self.find_or_create(node, step)?;
            node = node.child_mut(position);
        }
        *node = Json::trusted(value);
        Ok(())
    }

    fn open_parents(&self, object: &Json<'_>) -> Result<(), Rejection> {
        let mut node = object;
        for step in &self.path.steps {
            if node.original_text().len() < 2 * MAX_CHILDREN {
                break;
            }
            if node.open_within(MAX_CHILDREN).is_none() {
                let message =
                    format!("`{self}` leads into over {MAX_CHILDREN} members or elements");
                return Err(Kind::TooLarge.because(message));
            }
            let Some(position) = find(node, step) else { break };
            node = &node.children()[position].value;
        }
        Ok(())
    }

    fn find_or_create<'a>(&self, node: &mut Json<'a>, step: &'a Step) -> Result<usize, Rejection> {
        if let Some(position) = find(node, step) {
            return Ok(position);
        }
        match (step, node.shape()) {
            (Step::Member(name), shape @ (Shape::Object | Shape::Null)) => {
                if shape == Shape::Null {
                    *node = Json::empty_object();
                }
                Ok(node.append(Child { name: name.quoted(), value: Json::trusted("null") }))
            }
            (Step::Member(name), other) => {
                Err(self
                    .conflict(format!("the parent of {} is {other}, not an object", name.quoted())))
            }
            (_, Shape::Array | Shape::Null) => {
                Err(self.conflict("the index is past the end of the array".into()))
            }
            (_, other) => Err(self.conflict(format!("the index is applied to {other}"))),
        }
    }

    fn merge<'a>(
        &self,
        record: &mut Json<'a>,
        location: &[usize],
        value: &'a str,
        overwrite: Overwrite,
    ) -> Result<(), Rejection> {
        let source = Json::trusted(value);
        if source.shape() != Shape::Object {
            return Err(
                self.conflict(format!("only an object can be merged in, not {}", source.shape()))
            );
        }
        let existing = record.at(location).children().iter().enumerate();
        let positions: foldhash::HashMap<_, _> =
            existing.map(|(position, member)| (member.plain_name(), position)).collect();
        for member in
            source.visible_positions().into_iter().map(|position| &source.children()[position])
        {
            let is_kept = |position: usize| {
                overwrite == Overwrite::OnlyNull
                    && record.at(location).children()[position].value.shape() != Shape::Null
            };
            match positions.get(&member.plain_name()) {
                Some(&position) if is_kept(position) => {}
                Some(&position) => {
                    *record.at_mut(location).child_mut(position) = member.value.clone()
                }
                None => _ = record.at_mut(location).append(member.clone()),
            }
        }
        Ok(())
    }

    fn conflict(&self, reason: String) -> Rejection {
        Kind::Conflict.because(format!("cannot write to `{self}`: {reason}"))
    }
}

fn find(node: &Json<'_>, step: &Step) -> Option<usize> {
    match step {
        Step::Member(name) => node.find_member(name),
        Step::Element(index) => node.find_element(*index),
        _ => None,
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
