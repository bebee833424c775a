//! Walks record paths over a record.

use std::cell::{Cell, RefCell};
use std::cmp::Ordering;
use std::ptr;

use smallvec::smallvec;

use super::value::Values;
use super::{Anchor, Comparison, Expression, Path, RecordPath, Step, Value};
use crate::record::json::{CHILD_SIZE, Json, Location, Shape, from_start};
use crate::record::{Envelope, Kind, Rejection};

/// A value in a record, and the way back up from it.
pub struct Cursor<'c, 'a> {
    node: &'c Json<'a>,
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

    fn child(&'c self, position: usize) -> Self {
        Self { node: &self.node.children()[position].value, up: Some((self, position)) }
    }

    fn record(&self) -> &Self {
        self.up.map_or(self, |(container, _)| container.record())
    }

    /// The nearest object around this value: arrays are passed over.
    fn parent(&self) -> Option<&Self> {
        let (container, _) = self.up?;
        if container.node.shape() == Shape::Array { container.parent() } else { Some(container) }
    }
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&Cursor<'_, 'a>) -> Result<(), Rejection>;

/// The state of evaluating paths over one record, which must not change meanwhile.
pub struct Scope<'a> {
    pub(super) envelope: Envelope<'a>,
    /// Work still allowed. It keeps time linear in the record's size, whatever the path.
    fuel: Cell<usize>,
    /// Memory still allowed, in bytes.
    room: Cell<usize>,
    remembered: RefCell<Vec<Remembered<'a>>>,
}

struct Remembered<'a> {
    expression: *const Expression,
    anchor: *const Json<'a>,
    values: Values<'a>,
}

impl<'a> Scope<'a> {
    pub fn new(envelope: Envelope<'a>, record_size: usize, room: usize) -> Self {
        Self {
            envelope,
            fuel: Cell::new(1_000_000 + 64 * record_size),
            room: Cell::new(room),
            remembered: RefCell::default(),
        }
    }

    /// Zero once the record has needed more than it was allowed.
    pub fn room(&self) -> usize {
        self.room.get()
    }

    pub fn occupy(&self, bytes: usize) -> Result<(), Rejection> {
        self.room.set(self.room.get().saturating_sub(bytes));
        if self.room.get() == 0 { Err(Rejection::out_of_memory()) } else { Ok(()) }
    }

    fn open(&self, node: &Json<'_>) -> Result<(), Rejection> {
        self.occupy(node.open_within(self.room.get() / CHILD_SIZE).unwrap_or(usize::MAX))
    }

    /// Replaces each array by its elements.
    pub fn flatten(&self, values: Values<'a>) -> Result<Values<'a>, Rejection> {
        let mut flat = Values::new();
        for value in values {
            match &value {
                Value::Json(text) if value.shape() == Shape::Array => {
                    let array = Json::trusted(text);
                    // Each element is held twice for a moment.
                    if array.open_within(self.room.get() / (2 * CHILD_SIZE)).is_none() {
                        self.occupy(usize::MAX)?;
                    }
                    let elements =
                        array.children().iter().filter_map(|child| Value::of(&child.value));
                    flat.extend(elements.map(Value::into_owned));
                }
                _ => flat.push(value),
            }
        }
        Ok(flat)
    }

    pub(super) fn spend(&self, work: usize) -> Result<(), Rejection> {
        let left = self.fuel.get().checked_sub(work);
        self.fuel.set(left.unwrap_or(0));
        left.map(drop).ok_or_else(|| {
            Kind::BadKey.because(
                "the path goes over the same values too many times for a record of this size",
            )
        })
    }
}

impl RecordPath {
    /// The values selected, nulls left out.
    pub fn evaluate<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        self.expression.evaluate(at, scope).map_err(|error| self.blame(error))
    }

    pub fn holds<'a>(&self, at: &Cursor<'_, 'a>, scope: &Scope<'a>) -> Result<bool, Rejection> {
        self.expression.holds(at, scope).map_err(|error| self.blame(error))
    }

    /// Visits each object selected. An array stands for its elements.
    pub fn for_each_object<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        visit: &mut dyn FnMut(&Cursor<'_, 'a>),
    ) -> Result<(), Rejection> {
        let Expression::Path(path) = &self.expression else {
            return Ok(());
        };
        let mut visit_object = |at: &Cursor<'_, 'a>| {
            if at.node.shape() == Shape::Object {
                visit(at);
            }
            Ok(())
        };
        path.walk(at, scope, &mut |selected| match selected.node.shape() {
            Shape::Array => walk(&[Step::Children], selected, scope, &mut visit_object),
            _ => visit_object(selected),
        })
        .map_err(|error| self.blame(error))
    }

    /// Names this path in an error's message.
    pub fn blame(&self, error: Rejection) -> Rejection {
        error.kind.because(format!("`{self}`: {}", error.message))
    }
}

impl Expression {
    pub(super) fn evaluate<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        let values = match self {
            Self::Literal(value) => smallvec![value.clone().into_owned()],
            Self::Path(path) => path.select(at, scope)?,
            Self::Call(function, arguments) => function.call(arguments, at, scope)?,
            Self::Compare(left, comparison, right) => {
                let left = scope.flatten(left.evaluate(at, scope)?)?;
                let right = scope.flatten(right.evaluate(at, scope)?)?;
                scope.spend(left.len() * right.len())?;
                let holds =
                    left.iter().any(|l| right.iter().any(|r| comparison.accepts(l.order(r))));
                smallvec![holds.into()]
            }
            Self::Shared(anchor, inner) => inner.evaluate_once(*anchor, at, scope)?,
        };
        scope.spend(values.iter().map(|value| 1 + value.size() / 16).sum())?;
        Ok(values)
    }

    pub(super) fn holds<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<bool, Rejection> {
        Ok(self.evaluate(at, scope)?.contains(&true.into()))
    }

    fn evaluate_once<'a>(
        &self,
        anchor: Anchor,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        let parent = at.parent().filter(|_| anchor == Anchor::Parent);
        let anchor = parent.map_or(ptr::null(), |parent| ptr::from_ref(parent.node));
        let is_mine = |remembered: &Remembered<'a>| ptr::eq(remembered.expression, self);
        if let Some(known) =
            scope.remembered.borrow().iter().find(|r| is_mine(r) && r.anchor == anchor)
        {
            return Ok(known.values.clone());
        }
        let values = self.evaluate(at, scope)?;
        // Siblings are visited together, so only the latest anchor is worth keeping.
        let mut remembered = scope.remembered.borrow_mut();
        remembered.retain(|r| !is_mine(r));
        remembered.push(Remembered { expression: self, anchor, values: values.clone() });
        Ok(values)
    }
}

impl Path {
    pub(super) fn select<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        let mut values = Values::new();
        self.walk(at, scope, &mut |selected| {
            values.extend(Value::of(selected.node));
            Ok(())
        })?;
        Ok(values)
    }

    fn walk<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        visit: Visit<'_, 'a>,
    ) -> Result<(), Rejection> {
        walk(&self.steps, if self.absolute { at.record() } else { at }, scope, visit)
    }
}

fn walk<'a>(
    steps: &[Step],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
    visit: Visit<'_, 'a>,
) -> Result<(), Rejection> {
    scope.spend(1)?;
    let Some((step, rest)) = steps.split_first() else {
        return visit(at);
    };
    if !matches!(step, Step::Parent) {
        scope.open(at.node)?;
    }
    let mut descend = |position| walk(rest, &at.child(position), scope, visit);
    match step {
        Step::Member(name) => {
            scope.spend(at.node.children().len() / 8)?;
            at.node.find_member(name).map_or(Ok(()), descend)
        }
        Step::Element(index) => at.node.find_element(*index).map_or(Ok(()), descend),
        Step::Elements(ranges) if at.node.shape() == Shape::Array => {
            let length = at.node.children().len();
            let within = |(first, last): &(i64, i64)| {
                from_start(*first, length).max(0)..=from_start(*last, length).min(length as i64 - 1)
            };
            ranges.iter().flat_map(within).try_for_each(|position| descend(position as usize))
        }
        Step::Children => at.node.visible_positions().into_iter().try_for_each(descend),
        Step::Parent => at.parent().map_or(Ok(()), |parent| walk(rest, parent, scope, visit)),
        Step::Filter(predicate) if at.node.shape() == Shape::Array => (0..at.node.children().len())
            .map(|position| at.child(position))
            .try_for_each(|element| {
                if predicate.holds(&element, scope)? {
                    walk(rest, &element, scope, visit)
                } else {
                    Ok(())
                }
            }),
        Step::Filter(predicate) if predicate.holds(at, scope)? => walk(rest, at, scope, visit),
        Step::Elements(_) | Step::Filter(_) => Ok(()),
    }
}

impl Comparison {
    /// `None` stands for values that cannot be compared, such as a number and a word.
    fn accepts(self, order: Option<Ordering>) -> bool {
        match self {
            Self::Equal => order.is_some_and(Ordering::is_eq),
            Self::NotEqual => order.is_none_or(Ordering::is_ne),
            Self::Less => order.is_some_and(Ordering::is_lt),
            Self::LessOrEqual => order.is_some_and(Ordering::is_le),
            Self::Greater => order.is_some_and(Ordering::is_gt),
            Self::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        }
    }
}
