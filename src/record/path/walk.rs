//! Follows a path's steps through a record.

use super::{Scope, Step};
use crate::record::json::{Json, Location, MAX_DEPTH, Name, Shape, from_start};
use crate::record::{Kind, Rejection};

/// A value in a record, and the way back up from it.
pub struct Cursor<'c, 'a> {
    pub node: &'c Json<'a>,
    /// The container, and this value's position in it.
    up: Option<(&'c Cursor<'c, 'a>, usize)>,
}

impl<'c, 'a> Cursor<'c, 'a> {
    pub fn root(record: &'c Json<'a>) -> Self {
        Self { node: record, up: None }
    }

    /// The positions that lead from the record to this value.
    pub fn location(&self) -> Location {
        let Some((container, position)) = self.up else {
            return Location::new();
        };
        let mut location = container.location();
        location.push(position);
        location
    }

    /// The member that it is, or whose array it lies in. As spelt, with its quotes.
    pub(super) fn member_name(&self) -> Option<&'a str> {
        let (container, position) = self.up?;
        match container.node.shape() {
            Shape::Object => Some(container.node.children()[position].name),
            _ => container.member_name(),
        }
    }

    fn child(&'c self, position: usize) -> Self {
        Self { node: &self.node.children()[position].value, up: Some((self, position)) }
    }

    pub(super) fn record(&self) -> &Self {
        self.up.map_or(self, |(container, _)| container.record())
    }

    /// The nearest object around this value: arrays are passed over.
    pub(super) fn parent(&self) -> Option<&Self> {
        let (container, _) = self.up?;
        if container.node.shape() == Shape::Array { container.parent() } else { Some(container) }
    }
}

pub type Visit<'v, 'a> = &'v mut dyn FnMut(&Cursor<'_, 'a>) -> Result<(), Rejection>;

pub struct Walk<'w, 'a> {
    pub scope: &'w Scope<'a>,
    /// Whether to visit what a reader never sees too: earlier members of a name, and losing spellings.
    pub takes_hidden: bool,
    pub visit: Visit<'w, 'a>,
}

impl<'a> Walk<'_, 'a> {
    pub fn follow(&mut self, steps: &[Step], at: &Cursor<'_, 'a>) -> Result<(), Rejection> {
        let (scope, node) = (self.scope, at.node);
        scope.spend(1)?;
        let Some((step, rest)) = steps.split_first() else {
            return (self.visit)(at);
        };
        if !matches!(step, Step::Parent) {
            scope.open(node)?;
        }
        match step {
            Step::Member(name) => self.follow_member(name, rest, at)?,
            Step::Members(names) => {
                for name in names {
                    self.follow_member(name, rest, at)?;
                }
            }
            Step::Dotted(names) => {
                let open = |node: &Json<'_>| {
                    scope.open(node)?;
                    scope.spend(node.children().len() / 8)
                };
                if self.takes_hidden {
                    for location in names.find_all(node, rest.is_empty(), &open)? {
                        self.follow_from(&location, rest, at)?;
                    }
                } else if let Some(location) = names.find(node, &open)? {
                    self.follow_from(&location, rest, at)?;
                }
            }
            Step::Descendants { name, dotted_names } => {
                let is_wanted = |member: &str| match name {
                    Some(name) => member.strip_suffix(name.plain()).is_some_and(|before| {
                        before.is_empty() || (*dotted_names && before.ends_with('.'))
                    }),
                    None => true,
                };
                self.follow_descendants(&is_wanted, rest, at, at.location().len())?;
            }
            Step::Element(index) => {
                if let Some(position) = node.find_element(*index) {
                    self.follow(rest, &at.child(position))?;
                }
            }
            Step::Elements(ranges) if node.shape() == Shape::Array => {
                let length = node.children().len();
                for (first, last) in ranges {
                    let last = from_start(*last, length).min(length as i64 - 1);
                    for position in from_start(*first, length).max(0)..=last {
                        self.follow(rest, &at.child(position as usize))?;
                    }
                }
            }
            Step::Children => {
                for position in self.positions(node) {
                    self.follow(rest, &at.child(position))?;
                }
            }
            Step::Parent => {
                if let Some(parent) = at.parent() {
                    self.follow(rest, parent)?;
                }
            }
            Step::Filter(predicate) if node.shape() == Shape::Array => {
                for position in 0..node.children().len() {
                    let element = at.child(position);
                    if predicate.holds(&element, scope)? {
                        self.follow(rest, &element)?;
                    }
                }
            }
            Step::Filter(predicate) if predicate.holds(at, scope)? => self.follow(rest, at)?,
            Step::Elements(_) | Step::Filter(_) => {}
        }
        Ok(())
    }

    fn follow_member(
        &mut self,
        name: &Name,
        rest: &[Step],
        at: &Cursor<'_, 'a>,
    ) -> Result<(), Rejection> {
        self.scope.spend(at.node.children().len() / 8)?;
        let mut end = usize::MAX;
        while let Some(position) = at.node.find_member_before(name, end) {
            self.follow(rest, &at.child(position))?;
            if !self.takes_hidden {
                break;
            }
            end = position;
        }
        Ok(())
    }

    fn follow_from(
        &mut self,
        location: &[usize],
        rest: &[Step],
        at: &Cursor<'_, 'a>,
    ) -> Result<(), Rejection> {
        match location.split_first() {
            Some((position, below)) => self.follow_from(below, rest, &at.child(*position)),
            None => self.follow(rest, at),
        }
    }

    fn follow_descendants(
        &mut self,
        is_wanted: &dyn Fn(&str) -> bool,
        rest: &[Step],
        at: &Cursor<'_, 'a>,
        depth: usize,
    ) -> Result<(), Rejection> {
        self.scope.open(at.node)?;
        for position in self.positions(at.node) {
            if depth >= MAX_DEPTH {
                return Err(
                    Kind::TooDeep.because(format!("`//` goes {MAX_DEPTH} levels deep at most"))
                );
            }
            self.scope.spend(1)?;
            let child = at.child(position);
            if at.node.shape() == Shape::Object
                && is_wanted(&at.node.children()[position].plain_name())
            {
                self.follow(rest, &child)?;
            }
            self.follow_descendants(is_wanted, rest, &child, depth + 1)?;
        }
        Ok(())
    }

    /// Only an object can hide a child, so only that needs a list.
    fn positions(&self, node: &Json<'_>) -> impl Iterator<Item = usize> + use<> {
        if self.takes_hidden || node.shape() != Shape::Object {
            (0..node.children().len()).chain(Vec::new())
        } else {
            (0..0).chain(node.visible_positions())
        }
    }
}
