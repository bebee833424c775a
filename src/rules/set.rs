//! One entry of `output.set`: what it gives for a record, or for each of its elements, and where that goes.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use super::NewField;
use crate::record::json::{Json, Location};
use crate::record::path::{Cursor, Overwrite, RecordPath, Scope, Target, Value, WriteMode};
use crate::record::{Copies, Rejection};

#[derive(Debug)]
pub struct SetRule {
    pub each: Option<RecordPath>,
    /// Whether strings, numbers and booleans count as elements under `each`.
    pub takes_scalars: bool,
    pub from: RecordPath,
    pub gives_array: bool,
    pub to: Target,
    pub when: Vec<RecordPath>,
    pub mode: WriteMode,
    pub overwrite: Overwrite,
    pub field: NewField,
    /// Roughly the memory that one write adds to an opened record.
    pub cost_of_writing: usize,
}

/// What `explain` is told.
pub enum SetStep<'s, 'a> {
    /// How many elements `each` selected. One of the other steps follows for each.
    Selected(&'s RecordPath, usize),
    /// With the record or the element that the target lies in; `None` if the rule gave nothing.
    Wrote(Option<&'s Json<'a>>),
    Skipped(&'s RecordPath),
}

/// What a rule comes to for the record, or for one of its elements.
pub struct SetResult<'r> {
    location: Location,
    given: Given<'r>,
}

/// In the order in which `each` selects the elements.
type SetResults<'r> = SmallVec<[SetResult<'r>; 4]>;

enum Given<'r> {
    /// Where its JSON lies among the rule's values.
    Value(Range<usize>),
    Nothing,
    FalseCondition(&'r RecordPath),
}

impl SetRule {
    /// Every path that it reads from the record or an element, `each` aside.
    pub fn paths(&self) -> impl Iterator<Item = &RecordPath> {
        self.when.iter().chain([&self.from])
    }

    /// Visits the record, or with `each` the elements that it selects, until a visit fails.
    pub fn for_each_place<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        mut visit: impl FnMut(&Cursor<'_, 'a>) -> Result<(), Rejection>,
    ) -> Result<(), Rejection> {
        let root = Cursor::root(record);
        let Some(each) = &self.each else { return visit(&root) };
        let mut visited = Ok(());
        let selected = each.for_each_element(&root, scope, self.takes_scalars, &mut |at| {
            if visited.is_ok() {
                visited = visit(at).map_err(|error| each.in_element(record, &at.location(), error));
            }
        });
        visited.and(selected)
    }

    /// Appends each value to `values`. Nothing is written yet, so no element sees what another gains.
    pub(super) fn evaluate<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        values: &mut String,
    ) -> Result<SetResults<'_>, Rejection> {
        let mut results = SetResults::new();
        self.for_each_place(record, scope, |at| {
            let (location, given) = (at.location(), self.give(at, scope, values)?);
            scope.occupy(2 * size_of::<SetResult<'_>>() + size_of_val(&location[..]))?;
            results.push(SetResult { location, given });
            Ok(())
        })?;
        Ok(results)
    }

    fn give<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        values: &mut String,
    ) -> Result<Given<'_>, Rejection> {
        if let Some(condition) = first_false(&self.when, at, scope)? {
            return Ok(Given::FalseCondition(condition));
        }
        let Some(json) = self.select(at, scope)? else { return Ok(Given::Nothing) };
        let start = values.len();
        values.push_str(&json);
        Ok(Given::Value(start..values.len()))
    }

    /// What it writes for the record or the element, as JSON.
    pub(super) fn value<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<Cow<'a, str>>, Rejection> {
        match first_false(&self.when, at, scope)? {
            Some(_) => Ok(None),
            None => self.select(at, scope),
        }
    }

    fn select<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<Cow<'a, str>>, Rejection> {
        let mut selected = self.from.evaluate(at, scope)?;
        let value = if self.gives_array && !selected.is_empty() {
            Some(Value::array_of(selected, scope.room())?)
        } else {
            selected.pop()
        };
        let Some(json) = value.map(Value::into_json) else { return Ok(None) };
        scope.occupy(
            json.len() + self.cost_of_writing + self.to.cost_of_opening(&json, self.mode),
        )?;
        Ok(Some(json))
    }

    /// Notes which parts of the values are copies from the record, which is as yet unchanged.
    pub(super) fn trace<'a>(
        &self,
        results: &[SetResult<'_>],
        values: &str,
        record: &Json<'a>,
        scope: &Scope<'a>,
        copies: &mut Copies,
    ) -> Result<(), Rejection> {
        let mut results = results.iter();
        self.for_each_place(record, scope, |at| {
            let Some(SetResult { given: Given::Value(range), .. }) = results.next() else {
                return Ok(());
            };
            let before = copies.size();
            self.from.trace(&Json::trusted(&values[range.clone()]), at, scope, copies)?;
            scope.occupy(copies.size() - before)
        })
    }

    pub(super) fn write<'a>(
        &'a self,
        mut results: SetResults<'_>,
        values: &'a str,
        record: &mut Json<'a>,
        mut tell: impl FnMut(SetStep<'_, '_>),
    ) -> Result<(), Rejection> {
        if let Some(each) = &self.each {
            tell(SetStep::Selected(each, results.len()));
        }
        if !self.to.is_absolute() {
            // Inner elements first, since a write to one around them could take their place away.
            results.sort_by_key(|result| Reverse(result.location.len()));
        }
        for SetResult { location, given } in results {
            let base: &[usize] = if self.to.is_absolute() { &[] } else { &location };
            match given {
                Given::Nothing => tell(SetStep::Wrote(None)),
                Given::FalseCondition(condition) => tell(SetStep::Skipped(condition)),
                Given::Value(range) => {
                    let value = &values[range];
                    if let Err(error) =
                        self.to.write(record, base, value, self.mode, self.overwrite)
                    {
                        return Err(match &self.each {
                            Some(each) => each.in_element(record, &location, error),
                            None => error,
                        });
                    }
                    tell(SetStep::Wrote(Some(record.at(base))));
                }
            }
        }
        Ok(())
    }
}

pub fn first_false<'p, 'a>(
    conditions: &'p [RecordPath],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<Option<&'p RecordPath>, Rejection> {
    for condition in conditions {
        if !condition.holds(at, scope)? {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}
