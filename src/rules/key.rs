//! Reads a lookup's key from a record.
//!
//! A key is each coordinate's value as one line of JSON, so equal values give equal text.

use super::{Coordinate, Lookup};
use crate::config::Op;
use crate::record::json::{Json, Shape};
use crate::record::path::{Cursor, Scope, Value};
use crate::record::{Kind, Rejection};

/// What a record, or one element of it, asks of a lookup.
pub enum Asked<K> {
    Key(K),
    NoKey,
    Skipped,
    Error(Box<Rejection>),
}

impl<K> Asked<K> {
    pub fn map<L>(self, convert: impl FnOnce(K) -> L) -> Asked<L> {
        match self {
            Self::Key(key) => Asked::Key(convert(key)),
            Self::NoKey => Asked::NoKey,
            Self::Skipped => Asked::Skipped,
            Self::Error(error) => Asked::Error(error),
        }
    }
}

/// The JSON of each coordinate's value. For `op: any` it is an array.
pub fn key_parts(key: &str) -> impl Iterator<Item = &str> {
    key.split('\n')
}

impl Lookup {
    /// Calls `found` with the location and the key of the record, or of each of its elements.
    /// `scratch` is reused for the keys, most of which the caller has seen before.
    pub fn ask<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        scratch: &mut String,
        mut found: impl FnMut(Vec<usize>, Asked<&str>),
    ) {
        let mut visit = |at: &Cursor<'_, 'a>| {
            scratch.clear();
            let asked = self
                .read_key(at, scope, scratch)
                .unwrap_or_else(|error| Asked::Error(error.into()));
            found(at.location(), asked.map(|()| scratch.as_str()));
        };
        if let Err(error) = self.for_each_place(record, scope, &mut visit) {
            found(Vec::new(), Asked::Error(error.into()));
        }
    }

    /// Visits the record, or with `each` the objects that it selects.
    pub fn for_each_place<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        visit: &mut impl FnMut(&Cursor<'_, 'a>),
    ) -> Result<(), Rejection> {
        let root = Cursor::root(record);
        match &self.each {
            Some(each) => each.for_each_object(&root, scope, visit)?,
            None => visit(&root),
        }
        Ok(())
    }

    fn read_key<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        key: &mut String,
    ) -> Result<Asked<()>, Rejection> {
        for condition in &self.when {
            if !condition.holds(at, scope)? {
                return Ok(Asked::Skipped);
            }
        }
        // A missing value outranks a bad one, so the order of coordinates does not matter.
        let mut first_error = None;
        for coordinate in &self.coordinates {
            if !key.is_empty() {
                key.push('\n');
            }
            match coordinate.write_value(at, scope, key) {
                Ok(true) => {}
                Ok(false) => return Ok(Asked::NoKey),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.map_or(Ok(Asked::Key(())), Err)
    }
}

impl Coordinate {
    /// Returns whether there was a value to write.
    fn write_value<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        key: &mut String,
    ) -> Result<bool, Rejection> {
        let mut values = self.path.evaluate(at, scope)?;
        if self.op == Op::Any {
            values = Value::flatten(values);
        }
        if values.is_empty() {
            return Ok(false);
        }
        self.write_values(&values, key).map(|()| true).map_err(|error| self.path.blame(error))
    }

    fn write_values(&self, values: &[Value<'_>], key: &mut String) -> Result<(), Rejection> {
        if let Some(container) =
            values.iter().find(|value| value.is_container() && self.op != Op::Intersects)
        {
            let is_list = container.shape() == Shape::Array && self.op != Op::Any;
            let fix = if is_list {
                "for a list of keys use `op: any`"
            } else {
                "select a value inside it"
            };
            return Err(Kind::BadKey
                .because(format!("found {}, which is no key; {fix}", container.shape())));
        }
        match values {
            _ if self.op == Op::Any => {
                for (position, value) in values.iter().enumerate() {
                    key.push(if position == 0 { '[' } else { ',' });
                    value.write_canonical(key)?;
                }
                key.push(']');
                Ok(())
            }
            [value] => value.write_canonical(key),
            _ => Err(Kind::BadKey.because(format!(
                "found {} values; to match any of them use `op: any`",
                values.len()
            ))),
        }
    }
}
