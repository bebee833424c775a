//! Record paths that name one place to write to.

use std::collections::HashSet;
use std::fmt;

use super::merge::{self, Depth, Overwrite};
use super::plain::{self, PlainStep};
use super::{Context, Expression, Path, Step, SyntaxError, parse};
use crate::record::json::{self, CHILD_SIZE, Child, Json, Name, Shape};
use crate::record::{Kind, Rejection};

#[derive(Debug)]
pub struct Target {
    source: String,
    /// Members and single elements only.
    pub(super) path: Path,
    /// The first steps of `path`, as far as a null that they lead to is to stay null.
    pub(super) keeps_nulls_along: Vec<PlainStep>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum WriteMode {
    Replace,
    Merge,
    Append,
}

impl Target {
    pub fn parse(source: &str, context: Context<'_>) -> Result<Self, SyntaxError> {
        let is_one_place =
            |step: &Step| matches!(step, Step::Member(_) | Step::Dotted(_) | Step::Element(_));
        match parse::whole(source, context)? {
            Expression::Path(path) if path.steps.iter().all(is_one_place) => {
                Ok(Self::new(source, path))
            }
            _ => Err(SyntaxError::new(
                source,
                0,
                "a path to write to has only field names and single indices, as in `/a/b[0]`",
            )),
        }
    }

    pub(super) fn new(source: &str, path: Path) -> Self {
        Self { source: source.to_owned(), path, keeps_nulls_along: Vec::new() }
    }

    pub fn is_absolute(&self) -> bool {
        self.path.absolute
    }

    /// Whether this is `/` or `.`, where an object's members are merged in.
    pub fn is_whole_object(&self) -> bool {
        self.path.steps.is_empty()
    }

    /// Whether the two have the same steps, however they are spelt.
    pub fn has_steps_of(&self, other: &Self) -> bool {
        format!("{:?}", self.path.steps) == format!("{:?}", other.path.steps)
    }

    /// Roughly the memory that writing to all of these adds to an opened record.
    pub fn cost_of_writing<'t>(targets: impl Iterator<Item = &'t Self>) -> usize {
        let mut members = 0;
        let mut parents = HashSet::new();
        for target in targets {
            members += 1;
            let (steps, _) = plain::leading_steps(&target.path.steps);
            parents.extend((1..steps.len()).map(|length| steps[..length].to_vec()));
        }
        // A new object starts with room for four members.
        (members + 4 * parents.len()) * CHILD_SIZE
    }

    /// Roughly the memory that writing `value` takes beyond that, since its parts become the record's.
    pub fn cost_of_opening(&self, value: &str, mode: WriteMode) -> usize {
        let is_opened = mode != WriteMode::Replace || self.is_whole_object();
        if is_opened { 2 * CHILD_SIZE * json::count_children(value) } else { 0 }
    }

    /// The value now at this place below `object`.
    pub fn find<'n, 'a>(&self, object: &'n Json<'a>) -> Result<Option<&'n Json<'a>>, Rejection> {
        plain::find(&self.path.steps, object, &|node| self.open(node))
    }

    /// Writes `value`, which is valid JSON, below the value at `location` in `record`.
    pub fn write<'a>(
        &'a self,
        record: &mut Json<'a>,
        location: &[usize],
        value: &'a str,
        mode: WriteMode,
        overwrite: Overwrite,
    ) -> Result<(), Rejection> {
        let value = Json::trusted(value);
        let is_onto_object = self.is_whole_object() && record.at(location).shape() == Shape::Object;
        if is_onto_object && value.shape() != Shape::Object {
            return Err(
                self.conflict(format!("only an object can be merged in, not {}", value.shape()))
            );
        }
        if mode == WriteMode::Merge || overwrite == Overwrite::OnlyNull || is_onto_object {
            let present = self.find(record.at(location))?.map_or(Shape::Null, Json::shape);
            let are_objects = present == Shape::Object && value.shape() == Shape::Object;
            if are_objects && (mode == WriteMode::Merge || is_onto_object) {
                let depth = if mode == WriteMode::Merge { Depth::Every } else { Depth::Top };
                let object = self.place(record.at_mut(location))?;
                return merge::merge(0, object, &value, depth, overwrite)
                    .map_err(|error| self.annotate(error));
            }
            if overwrite == Overwrite::OnlyNull && present != Shape::Null {
                return Ok(());
            }
        }
        let place = self.place(record.at_mut(location))?;
        if mode == WriteMode::Append {
            return self.append(place, value);
        }
        *place = value;
        Ok(())
    }

    /// Gives the error that appending `value` below `object` would, and changes nothing.
    pub fn check_append(&self, object: &Json<'_>, value: &str) -> Result<(), Rejection> {
        self.open(&Json::trusted(value))?;
        let null = Json::trusted("null");
        let mut node = object;
        for step in &self.path.steps {
            self.open(node)?;
            let mut names = Vec::new();
            match step {
                Step::Member(name) => names.push(name),
                Step::Dotted(dotted) => {
                    let reached = dotted.furthest(node, &|node| self.open(node))?;
                    node = node.at(&reached.location);
                    names.extend(dotted.names().skip(reached.names));
                }
                Step::Element(index) => node = &node.children()[self.element(node, *index)?].value,
                _ => {}
            }
            for name in names {
                if !matches!(node.shape(), Shape::Object | Shape::Null) {
                    return Err(self.not_an_object(name, node.shape()));
                }
                node = node
                    .find_member(name)
                    .map_or(&null, |position| &node.children()[position].value);
            }
        }
        match node.shape() {
            Shape::Array | Shape::Null => self.open(node),
            other => Err(self.not_an_array(other)),
        }
    }

    fn append<'a>(&self, array: &mut Json<'a>, value: Json<'a>) -> Result<(), Rejection> {
        match array.shape() {
            Shape::Null => *array = Json::empty_array(),
            Shape::Array => self.open(array)?,
            other => return Err(self.not_an_array(other)),
        }
        if value.shape() != Shape::Array {
            array.append(Child { name: "", value });
            return Ok(());
        }
        self.open(&value)?;
        for element in value.children() {
            array.append(element.clone());
        }
        Ok(())
    }

    /// The value at this place, which is null if it had to be created.
    pub(super) fn place<'n, 'a>(
        &'a self,
        object: &'n mut Json<'a>,
    ) -> Result<&'n mut Json<'a>, Rejection> {
        let mut node = object;
        for step in &self.path.steps {
            self.open(node)?;
            match step {
                Step::Member(name) => node = self.member(node, name)?,
                Step::Dotted(names) => {
                    let reached = names.furthest(node, &|node| self.open(node))?;
                    node = node.at_mut(&reached.location);
                    for name in names.names().skip(reached.names) {
                        node = self.member(node, name)?;
                    }
                }
                Step::Element(index) => node = node.child_mut(self.element(node, *index)?),
                _ => {}
            }
        }
        Ok(node)
    }

    fn member<'n, 'a>(
        &self,
        node: &'n mut Json<'a>,
        name: &'a Name,
    ) -> Result<&'n mut Json<'a>, Rejection> {
        match node.shape() {
            Shape::Object => {}
            Shape::Null => *node = Json::empty_object(),
            other => return Err(self.not_an_object(name, other)),
        }
        Ok(node.member_mut(name))
    }

    #[inline]
    pub(super) fn open(&self, node: &Json<'_>) -> Result<(), Rejection> {
        merge::open(node).map_err(|error| self.annotate(error))
    }

    fn not_an_object(&self, name: &Name, parent: Shape) -> Rejection {
        self.conflict(format!("the parent of {} is {parent}, not an object", name.quoted()))
    }

    fn not_an_array(&self, shape: Shape) -> Rejection {
        self.conflict(format!("`append` needs an array there, not {shape}"))
    }

    fn element(&self, array: &Json<'_>, index: i64) -> Result<usize, Rejection> {
        array.find_element(index).ok_or_else(|| match array.shape() {
            Shape::Array | Shape::Null => {
                self.conflict("the index is past the end of the array".into())
            }
            other => self.conflict(format!("the index is applied to {other}")),
        })
    }

    pub(super) fn conflict(&self, reason: String) -> Rejection {
        self.annotate(Kind::Conflict.because(reason))
    }

    fn annotate(&self, error: Rejection) -> Rejection {
        error.kind.because(format!("cannot write to `{self}`: {}", error.message))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
