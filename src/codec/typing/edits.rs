//! Finds the values that the job wrote into a record, and gathers their replacements.

use super::{ConnectSchema, Target, WrittenTexts};
use crate::codec::effort::Bounds;
use crate::codec::flaw::Flaw;
use crate::record::json::{CHILD_SIZE, Json, Location, MAX_DEPTH, Shape};
use crate::record::path::Move;
use crate::record::{Copies, is_part_of};

/// Holds the replacements, which the record then borrows.
pub type Texts = boxcar::Vec<String>;

type Visit<'v, 'o> = &'v dyn Fn(&Json<'_>, &mut Edits<'o>) -> Result<(), Flaw>;

/// Tells where the values of one record come from.
#[derive(Clone, Copy)]
pub struct Origins<'o> {
    /// The record as it came. A value whose text lies in it is left alone.
    pub input: &'o Json<'o>,
    pub written: &'o WrittenTexts,
    pub copies: &'o Copies,
    pub targets: &'o [Target],
    pub connect: Option<&'o ConnectSchema>,
}

impl Origins<'_> {
    /// The target of the write that first gave the value, unless it was moved from the input or converted.
    pub fn first_target_of(&self, value: &Json<'_>) -> Option<&Target> {
        let address = self.copies.first_address(value);
        let write = (0..self.targets.len()).find(|write| self.written.has_address(*write, address));
        write.map(|write| &self.targets[write])
    }
}

pub struct Edits<'o> {
    /// `None` for a lookup's value that is yet to be written.
    pub origins: Option<Origins<'o>>,
    /// The position of the one write whose values are visited, if not all are.
    only_write: Option<usize>,
    /// The memory that opening values and replacing them may still take.
    room: usize,
    /// Where the value stands that is being looked at.
    location: Location,
    replacements: Vec<(Location, String)>,
}

impl<'o> Edits<'o> {
    pub fn in_value(bounds: Bounds) -> Self {
        Self {
            origins: None,
            only_write: None,
            room: bounds.room,
            location: Location::new(),
            replacements: Vec::new(),
        }
    }

    pub fn in_record(origins: Origins<'o>, bounds: Bounds) -> Self {
        Self { origins: Some(origins), ..Self::in_value(bounds) }
    }

    /// Whether the job wrote it, or something in it.
    fn is_written(&self, node: &Json<'_>) -> bool {
        let Some(Origins { input, written, .. }) = self.origins else { return true };
        match self.only_write {
            Some(write) => written.has_part_in(write, node),
            None => node.is_edited() || !is_part_of(node.original_text(), input.original_text()),
        }
    }

    pub fn open(&mut self, node: &Json<'_>) -> Result<(), Flaw> {
        if self.location.len() >= MAX_DEPTH {
            return Err(Flaw::too_deep());
        }
        self.occupy(node.open_within(self.room / CHILD_SIZE).unwrap_or(usize::MAX))
    }

    pub fn occupy(&mut self, bytes: usize) -> Result<(), Flaw> {
        self.room = self.room.checked_sub(bytes).ok_or_else(Flaw::too_large)?;
        Ok(())
    }

    /// Visits each member or element that the job wrote, or wrote into. An element's name is empty.
    pub fn for_each_written_child(
        &mut self,
        node: &Json<'_>,
        mut visit: impl FnMut(&str, &Json<'_>, &mut Self) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        self.open(node)?;
        for (position, child) in node.children().iter().enumerate() {
            if self.is_written(&child.value) {
                self.location.push(position);
                visit(&child.plain_name(), &child.value, self)?;
                self.location.pop();
            }
        }
        Ok(())
    }

    /// Visits the values that the write at this position gave its target.
    pub fn for_each_written_by(
        &mut self,
        write: usize,
        record: &Json<'_>,
        visit: Visit<'_, 'o>,
    ) -> Result<(), Flaw> {
        let Some(Origins { targets, .. }) = self.origins else { return Ok(()) };
        self.only_write = Some(write);
        let result = self.follow_from_record(record, &targets[write].write.to, visit);
        self.only_write = None;
        result
    }

    fn follow_from_record(
        &mut self,
        record: &Json<'_>,
        moves: &[Move],
        visit: Visit<'_, 'o>,
    ) -> Result<(), Flaw> {
        // Only the record could tell how far up `..` led, so what follows it is sought at any depth.
        if let Some(parent) = moves.iter().rposition(|step| *step == Move::Parent) {
            let rest = &moves[parent + 1..];
            self.follow(record, rest, visit)?;
            return self.follow(record, &[&[Move::Descendants(None)], rest].concat(), visit);
        }
        self.follow(record, moves, visit)
    }

    /// Visits the written values that the moves lead to.
    pub fn follow(
        &mut self,
        node: &Json<'_>,
        moves: &[Move],
        visit: Visit<'_, 'o>,
    ) -> Result<(), Flaw> {
        let Some((step, rest)) = moves.split_first() else { return visit(node, self) };
        let is_array = node.shape() == Shape::Array;
        if *step == Move::Predicate && !is_array {
            return self.follow(node, rest, visit);
        }
        self.for_each_written_child(node, |name, child, edits| match step {
            Move::Members(_) if is_array => Ok(()),
            Move::Members(names) => match after_member(moves, name) {
                Some(rest) => edits
                    .follow(child, rest, visit)
                    .map_err(|flaw| flaw.below(if names.len() == 1 { name } else { "*" })),
                None => Ok(()),
            },
            Move::Descendants(wanted) => {
                if !is_array && wanted.as_ref().is_none_or(|wanted| wanted == name) {
                    edits.follow(child, rest, visit)?;
                }
                edits.follow(child, moves, visit)
            }
            Move::SomeElements if !is_array => Ok(()),
            _ => edits.follow(child, rest, visit),
        })
    }

    /// Notes new JSON for the value that is being looked at.
    pub fn replace(&mut self, node: &Json<'_>, text: String) -> Result<(), Flaw> {
        if node.is_edited() || text != node.original_text() {
            self.occupy(size_of::<(Location, String)>() + text.len())?;
            self.replacements.push((self.location.clone(), text));
        }
        Ok(())
    }

    /// Notes new JSON for a member of the record.
    pub fn replace_member(&mut self, position: usize, text: String) {
        self.replacements.push((Location::from_slice(&[position]), text));
    }

    /// Puts the single value that `convert` looks at into an array.
    pub fn wrap_in_array(
        &mut self,
        node: &Json<'_>,
        convert: impl FnOnce(&mut Self) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        let mut inner = Self { location: Location::new(), replacements: Vec::new(), ..*self };
        convert(&mut inner)?;
        let texts = Texts::new();
        let mut element = node.clone().reborrow();
        inner.apply(&mut element, &texts);
        self.replace(node, format!("[{}]", element.text()))
    }

    pub fn apply<'a>(&mut self, record: &mut Json<'a>, texts: &'a Texts) {
        // Inner values first, since replacing one around them would move them.
        self.replacements.sort_by_key(|(location, _)| std::cmp::Reverse(location.len()));
        for (location, text) in self.replacements.drain(..) {
            *record.at_mut(&location) = Json::trusted(&texts[texts.push(text)]);
        }
    }
}

/// The moves that are left once a member of this name is entered. A dotted name takes several.
fn after_member<'m>(moves: &'m [Move], name: &str) -> Option<&'m [Move]> {
    let take = |moves: &'m [Move], name: &str| match moves {
        [Move::Members(names), rest @ ..] if names.iter().any(|own| own == name) => Some(rest),
        _ => None,
    };
    take(moves, name).or_else(|| name.split('.').try_fold(moves, take))
}
