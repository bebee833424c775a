//! Finds the values that the job wrote into a record, and gathers their replacements.

use super::WrittenTexts;
use crate::codec::changes::Write;
use crate::codec::error::{CodecError, Result};
use crate::codec::work_limit::{Bounds, WorkLimit};
use crate::record::json::{Json, Location, MAX_DEPTH, Shape};
use crate::record::path::Move;
use crate::record::{Copies, Respelt, is_part_of};

/// Holds the replacements, which the record then borrows.
pub type Replacements = boxcar::Vec<String>;

pub type EditVisitor<'v> = &'v dyn Fn(&Json<'_>, &mut Edits<'_>) -> Result<()>;

/// Tells where the values of one record come from.
#[derive(Clone, Copy)]
pub struct Origins<'o> {
    /// The record as it came. A value whose text lies in it is left alone.
    pub input: &'o Json<'o>,
    /// Given if `input` is a view of Kafka Connect's envelope.
    pub respelt: Option<&'o Respelt>,
    pub written: &'o WrittenTexts,
    pub copies: &'o Copies,
    pub writes: &'o [Write],
}

impl Origins<'_> {
    /// The write that first gave the value, unless it was moved from the input or converted.
    pub fn first_write_of(&self, value: &Json<'_>) -> Option<&Write> {
        let address = self.copies.first_address(value);
        let write = (0..self.writes.len()).find(|write| self.written.has_address(*write, address));
        write.map(|write| &self.writes[write])
    }

    /// What a moved decimal or time came as, before paths saw it.
    pub fn as_stored(&self, value: &Json<'_>) -> Option<String> {
        let view = self.respelt?;
        let start = self.copies.offset_in(view.text(), value)?;
        view.as_stored(view.text().get(start..start + value.original_text().len())?)
    }
}

pub struct Edits<'o> {
    /// `None` for a lookup's value that is yet to be written.
    pub origins: Option<Origins<'o>>,
    /// The position of the one write whose values are visited, if not all are.
    only_write: Option<usize>,
    /// Bounds the memory for opening values and replacing them.
    limit: WorkLimit,
    /// Where the value stands that is being looked at.
    location: Location,
    replacements: Vec<(Location, String)>,
}

impl<'o> Edits<'o> {
    pub fn in_value(bounds: Bounds) -> Self {
        Self {
            origins: None,
            only_write: None,
            limit: WorkLimit::new(0, bounds),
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
        if !node.is_edited() && is_part_of(node.original_text(), input.original_text()) {
            return false;
        }
        let Some(write) = self.only_write else { return true };
        written.has_address(write, node.original_text().as_ptr().addr())
            || (node.is_edited()
                && node.children().iter().any(|child| self.is_written(&child.value)))
    }

    pub fn open(&mut self, node: &Json<'_>) -> Result<()> {
        if self.location.len() >= MAX_DEPTH {
            return Err(CodecError::too_deep());
        }
        self.limit.open(node)
    }

    /// Visits each member or element that the job wrote, or wrote into. An element's name is empty.
    pub fn for_each_written_child(
        &mut self,
        node: &Json<'_>,
        mut visit: impl FnMut(&str, &Json<'_>, &mut Self) -> Result<()>,
    ) -> Result<()> {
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
        visit: EditVisitor<'_>,
    ) -> Result<()> {
        let Some(Origins { writes, .. }) = self.origins else { return Ok(()) };
        debug_assert!(self.only_write.is_none(), "one write is visited at a time");
        self.only_write = Some(write);
        let moves = &writes[write].to[..];
        let result = match moves.iter().rposition(|step| *step == Move::Parent) {
            // Only the record could tell how far up `..` led, so what follows it is sought at any depth.
            Some(parent) => {
                let rest = &moves[parent + 1..];
                let at_any_depth = [&[Move::Descendants(None)], rest].concat();
                self.follow(record, rest, visit)
                    .and_then(|()| self.follow(record, &at_any_depth, visit))
            }
            None => self.follow(record, moves, visit),
        };
        self.only_write = None;
        result
    }

    /// Visits the written values that the moves lead to.
    pub fn follow(
        &mut self,
        node: &Json<'_>,
        moves: &[Move],
        visit: EditVisitor<'_>,
    ) -> Result<()> {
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
                    .map_err(|error| error.below(if names.len() == 1 { name } else { "*" })),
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
    pub fn replace(&mut self, node: &Json<'_>, text: String) -> Result<()> {
        if node.is_edited() || text != node.original_text() {
            self.limit.occupy(size_of::<(Location, String)>() + text.len())?;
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
        convert: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let mut inner = Self { location: Location::new(), replacements: Vec::new(), ..*self };
        convert(&mut inner)?;
        let texts = Replacements::new();
        let mut element = node.clone().reborrow();
        inner.apply(&mut element, &texts);
        self.replace(node, format!("[{}]", element.text()))
    }

    pub fn apply<'a>(&mut self, record: &mut Json<'a>, texts: &'a Replacements) {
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
