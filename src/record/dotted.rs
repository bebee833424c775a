//! `dotted_names: either`: finds `a`, `b`, `c` however a record or a document joins them by dots.

use super::Rejection;
use super::json::{Json, Location, Name, Shape};

/// Consecutive member names of a path.
#[derive(Debug)]
pub struct DottedPath {
    /// `joined[first][more]` is the name at `first`, with so many more joined to it.
    joined: Vec<Vec<Name>>,
}

/// Called before a value's members are read, so that the memory for them can be refused.
pub type Open<'o> = &'o dyn Fn(&Json<'_>) -> Result<(), Rejection>;

/// A value that some of the names lead to.
#[derive(Default)]
pub struct Reached {
    pub location: Location,
    /// How many of the names that took.
    pub names: usize,
}

impl DottedPath {
    pub fn new(names: &[Name]) -> Self {
        let names = Vec::from_iter(names.iter().map(Name::plain));
        let starting_at = |first: usize| {
            (first..names.len()).map(|last| Name::new(names[first..=last].join("."))).collect()
        };
        Self { joined: (0..names.len()).map(starting_at).collect() }
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Name> {
        self.joined.iter().map(|joined| &joined[0])
    }

    /// Where the value is. The most nested spelling wins, unless it is null and another is not.
    pub fn find(&self, object: &Json<'_>, open: Open<'_>) -> Result<Option<Location>, Rejection> {
        let reached = self.furthest(object, open)?;
        Ok((reached.names == self.joined.len()).then_some(reached.location))
    }

    /// The value if there is one, and otherwise the innermost object that it would lie in.
    pub fn furthest(&self, object: &Json<'_>, open: Open<'_>) -> Result<Reached, Rejection> {
        let mut best = Reached::default();
        let mut candidates = vec![(object, Reached::default())];
        while let Some((node, reached)) = candidates.pop() {
            let Some(spellings) = self.joined.get(reached.names) else {
                if node.shape() != Shape::Null {
                    return Ok(reached);
                }
                if best.names < reached.names {
                    best = reached;
                }
                continue;
            };
            if node.shape() != Shape::Object {
                continue;
            }
            open(node)?;
            // Backwards, so that the shortest name is taken off the stack first.
            for (more, name) in spellings.iter().enumerate().rev() {
                if let Some(position) = node.find_member(name) {
                    candidates
                        .push((&node.children()[position].value, reached.then(position, more)));
                }
            }
            if best.names < reached.names {
                best = reached;
            }
        }
        Ok(best)
    }

    /// Every spelling, hidden duplicates too. `with_parts` adds members such as `a.b.c.more`.
    pub fn find_all(
        &self,
        object: &Json<'_>,
        with_parts: bool,
        open: Open<'_>,
    ) -> Result<Vec<Location>, Rejection> {
        let (mut found, mut candidates) = (Vec::new(), vec![(object, Reached::default())]);
        while let Some((node, reached)) = candidates.pop() {
            let Some(spellings) = self.joined.get(reached.names) else {
                found.push(reached.location);
                continue;
            };
            open(node)?;
            for (more, name) in spellings.iter().enumerate() {
                let takes_parts = with_parts && more + 1 == spellings.len();
                let is_wanted = |member: &str| match member.strip_prefix(name.plain()) {
                    Some(rest) => rest.is_empty() || (takes_parts && rest.starts_with('.')),
                    None => false,
                };
                for position in node.find_members(is_wanted) {
                    candidates
                        .push((&node.children()[position].value, reached.then(position, more)));
                }
            }
        }
        Ok(found)
    }
}

impl Reached {
    fn then(&self, position: usize, more_names: usize) -> Self {
        let mut location = self.location.clone();
        location.push(position);
        Self { location, names: self.names + 1 + more_names }
    }
}
