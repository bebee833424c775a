//! Targets with `[*]`, which write one member in each element of an array.

use super::merge::Overwrite;
use super::{Context, Expression, Path, Step, SyntaxError, Target, WriteMode, parse};
use crate::record::Rejection;
use crate::record::json::{CHILD_SIZE, Child, Json, Shape};

/// What `/offers[*]/price` names: the array `/offers`, and in each of its elements `./price`.
pub struct ElementTarget {
    pub array: Target,
    /// `None` for the elements themselves.
    pub member: Option<Target>,
}

impl ElementTarget {
    /// `None` if the path has no `[*]`.
    pub fn parse(source: &str, context: Context<'_>) -> Result<Option<Self>, SyntaxError> {
        let Expression::Path(mut path) = parse::whole(source, context)? else { return Ok(None) };
        let star = path.steps.iter().position(|step| matches!(step, Step::Children));
        let (Some(star), Some((array_source, _))) = (star, source.split_once("[*]")) else {
            return Ok(None);
        };
        let below = path.steps.split_off(star + 1);
        path.steps.pop();
        let is_member = |step: &Step| matches!(step, Step::Member(_) | Step::Dotted(_));
        if path.steps.is_empty() || !path.steps.iter().chain(&below).all(is_member) {
            let message =
                "a path to write to has only field names around one `[*]`, as in `/a[*]/b`";
            return Err(SyntaxError::new(source, 0, message));
        }
        let member = (!below.is_empty())
            .then(|| Target::new(source, Path { absolute: false, steps: below }));
        Ok(Some(Self { array: Target::new(array_source, path), member }))
    }
}

impl Target {
    /// Roughly the memory that writing each of these values to this member of a new object takes.
    pub fn cost_in_each_element(&self, values: &str) -> usize {
        let object = (2 + 4 * self.path.steps.len()) * CHILD_SIZE;
        object * Json::trusted(values).children().len()
    }

    /// Puts an array of so many nulls at this place below `object`.
    pub fn write_nulls<'a>(&'a self, object: &mut Json<'a>, count: usize) -> Result<(), Rejection> {
        let array = self.place(object)?;
        *array = Json::empty_array();
        for _ in 0..count {
            array.append(Child { name: "", value: Json::trusted("null") });
        }
        Ok(())
    }

    /// Writes each value to `member` in the element at its position, in the array at this place.
    pub fn write_to_elements<'a>(
        &'a self,
        object: &mut Json<'a>,
        member: &'a Self,
        values: &[&'a str],
    ) -> Result<(), Rejection> {
        let array = self.place(object)?;
        self.open(array)?;
        if array.shape() != Shape::Array || array.children().len() != values.len() {
            return Err(self.conflict("it is not an array with one element for each hit".into()));
        }
        for (position, value) in values.iter().enumerate() {
            member.write(array, &[position], value, WriteMode::Replace, Overwrite::Always)?;
        }
        Ok(())
    }
}
