//! What evaluating paths over one record may read, and how much it may spend.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::Arc;

use indexmap::IndexMap;

use super::value::Values;
use super::{Expression, Path, Value};
use crate::record::json::{CHILD_SIZE, Json, Location, Shape};
use crate::record::{Envelope, Kind, Rejection, RespeltValue};

/// The outcomes that a record has had, as JSON, by lookup and place. Only those that some path
/// reads are noted, and most records have none.
#[derive(Clone, Default)]
pub struct Outcomes(Option<Arc<Vec<OutcomeByPlace>>>);

type OutcomeByPlace = IndexMap<Location, &'static str, foldhash::fast::RandomState>;

impl Outcomes {
    /// Roughly the memory that noting one takes.
    pub const ENTRY_SIZE: usize = 128;

    pub fn note(&mut self, lookup: usize, location: &[usize], outcome: &'static str) {
        let lookups = Arc::make_mut(self.0.get_or_insert_default());
        if lookups.len() <= lookup {
            lookups.resize_with(lookup + 1, IndexMap::default);
        }
        lookups[lookup].insert(location.into(), outcome);
    }
}

type SelectInRecord<'a> = &'a dyn Fn(&Path) -> Result<Vec<Value<'static>>, Rejection>;

/// The state of evaluating paths over one record, which must not change meanwhile.
pub struct Scope<'a> {
    pub(super) envelope: Envelope<'a>,
    outcomes: Outcomes,
    /// The element under `each`.
    element: RefCell<Location>,
    /// Given while steps go into a call's result, since `/` still means the record.
    pub(super) select_in_record: Option<SelectInRecord<'a>>,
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
            outcomes: Outcomes::default(),
            element: RefCell::default(),
            select_in_record: None,
            fuel: Cell::new(1_000_000 + 64 * record_size),
            room: Cell::new(room),
            remembered: RefCell::default(),
        }
    }

    pub fn with_outcomes(self, outcomes: &Outcomes) -> Self {
        Self { outcomes: outcomes.clone(), ..self }
    }

    pub fn enter_element(&self, location: impl FnOnce() -> Location) {
        if self.outcomes.0.is_some() {
            self.element.replace(location());
        }
    }

    pub(super) fn outcomes_of(&self, lookup: usize, of_this_element: bool) -> Values<'a> {
        let Some(by_place) = self.outcomes.0.as_ref().and_then(|lookups| lookups.get(lookup))
        else {
            return Values::new();
        };
        let value = |outcome: &&'static str| Value::Json((*outcome).into());
        if of_this_element {
            return by_place.get(&*self.element.borrow()).map(value).into_iter().collect();
        }
        by_place.values().map(value).collect()
    }

    /// Runs `work` on JSON that lives less long than the record, at this scope's cost.
    pub(super) fn nested<'n, T>(
        &self,
        select_in_record: SelectInRecord<'n>,
        work: impl FnOnce(&Scope<'n>) -> Result<T, Rejection>,
    ) -> Result<T, Rejection>
    where
        'a: 'n,
    {
        let fuel = self.fuel.get();
        let inner = Scope {
            envelope: self.envelope,
            outcomes: self.outcomes.clone(),
            element: self.element.clone(),
            select_in_record: Some(select_in_record),
            fuel: Cell::new(fuel),
            room: self.room.clone(),
            remembered: RefCell::default(),
        };
        let result = work(&inner)?;
        self.spend(fuel - inner.fuel.get())?;
        Ok(result)
    }

    /// What `evaluate` gives, unless it is known for this expression and anchor.
    pub(super) fn once(
        &self,
        expression: &Expression,
        anchor: Option<&Json<'a>>,
        evaluate: impl FnOnce() -> Result<Values<'a>, Rejection>,
    ) -> Result<Values<'a>, Rejection> {
        let anchor = anchor.map_or(ptr::null(), ptr::from_ref);
        let is_mine = |remembered: &Remembered<'a>| ptr::eq(remembered.expression, expression);
        if let Some(known) =
            self.remembered.borrow().iter().find(|r| is_mine(r) && r.anchor == anchor)
        {
            return Ok(known.values.clone());
        }
        let values = evaluate()?;
        // Siblings are visited together, so only the latest anchor is worth keeping.
        let mut remembered = self.remembered.borrow_mut();
        remembered.retain(|r| !is_mine(r));
        remembered.push(Remembered { expression, anchor, values: values.clone() });
        Ok(values)
    }

    /// Zero once the record has needed more than it was allowed.
    pub fn room(&self) -> usize {
        self.room.get()
    }

    pub fn occupy(&self, bytes: usize) -> Result<(), Rejection> {
        self.room.set(self.room.get().saturating_sub(bytes));
        if self.room.get() == 0 { Err(Rejection::out_of_memory()) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn open(&self, node: &Json<'_>) -> Result<(), Rejection> {
        self.occupy(node.open_within(self.room.get() / CHILD_SIZE).unwrap_or(usize::MAX))
    }

    pub fn has_stored_times(&self) -> bool {
        self.envelope.respelt_value.is_some() || self.envelope.respelt_key.is_some()
    }

    /// What the value came as, if it is a time that paths see as text in place of its count.
    pub fn stored_time(&self, value: &Value<'_>) -> Option<&'a RespeltValue> {
        let views = [self.envelope.respelt_value, self.envelope.respelt_key];
        views.into_iter().flatten().find_map(|view| match value {
            Value::Json(text) if value.shape() == Shape::String => view.values_in(text).first(),
            _ => None,
        })
    }

    /// The count that such a time came as. Any other value stays as it is.
    pub fn counted(&self, value: Value<'a>) -> Value<'a> {
        self.stored_time(&value).map_or(value, |time| Value::Json(Cow::Borrowed(&time.stored)))
    }

    /// Replaces each array by its elements.
    pub fn flatten(&self, values: Values<'a>) -> Result<Values<'a>, Rejection> {
        if values.iter().all(|value| value.shape() != Shape::Array) {
            return Ok(values);
        }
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

    #[inline]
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
