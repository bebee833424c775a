//! Works out what a record path comes to for a record.

use std::cmp::Ordering;

use smallvec::smallvec;

use super::functions::{Function, FunctionCall};
use super::value::Values;
use super::walk::{Visit, Walk};
use super::{Anchor, Comparison, Cursor, Expression, Path, RecordPath, Scope, Step, Value, plain};
use crate::record::json::{Json, Location, Shape};
use crate::record::{Kind, Rejection};

impl RecordPath {
    /// The values selected, nulls left out.
    pub fn evaluate<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        self.expression.evaluate(at, scope).map_err(|error| self.annotate(error))
    }

    /// The text of the value that a path of members leads to. `None` leaves it to [`Self::evaluate`].
    pub fn member_text<'a>(&self, at: &Cursor<'_, 'a>, scope: &Scope<'a>) -> Option<&'a str> {
        let Expression::Path(path) = &self.expression else { return None };
        path.member_text(at, scope)
    }

    /// The text of the one string, number or boolean selected.
    pub fn single_text<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<String>, Rejection> {
        self.expression.single_text(at, scope).map_err(|error| self.annotate(error))
    }

    pub fn holds<'a>(&self, at: &Cursor<'_, 'a>, scope: &Scope<'a>) -> Result<bool, Rejection> {
        self.expression.holds(at, scope).map_err(|error| self.annotate(error))
    }

    /// Visits each object selected, and `with_scalars` each string, number and boolean.
    /// An array stands for its elements.
    pub fn for_each_element<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        with_scalars: bool,
        visit: &mut dyn FnMut(&Cursor<'_, 'a>),
    ) -> Result<(), Rejection> {
        let Expression::Path(path) = &self.expression else {
            return Ok(());
        };
        let mut visit_element = |at: &Cursor<'_, 'a>| {
            let counts = match at.node.shape() {
                Shape::Object => true,
                Shape::String | Shape::Number | Shape::Boolean => with_scalars,
                Shape::Array | Shape::Null => false,
            };
            if counts {
                scope.enter_element(|| at.location());
                visit(at);
            }
            Ok(())
        };
        path.walk(at, scope, &mut |selected| match selected.node.shape() {
            Shape::Array => Walk { scope, takes_hidden: false, visit: &mut visit_element }
                .follow(&[Step::Children], selected),
            _ => visit_element(selected),
        })
        .map_err(|error| self.annotate(error))
    }

    /// Tells where all that it selects in the record stands: nulls, hidden duplicates and every spelling too.
    pub fn locate_all<'a>(
        &self,
        record: &Json<'a>,
        scope: &Scope<'a>,
        mut found: impl FnMut(Location),
    ) -> Result<(), Rejection> {
        let visit = &mut |selected: &Cursor<'_, 'a>| {
            let location = selected.location();
            scope.occupy(size_of::<Location>() + size_of_val(&location[..]))?;
            if !location.is_empty() {
                found(location);
            }
            Ok(())
        };
        Walk { scope, takes_hidden: true, visit }
            .follow(self.expression.steps(), &Cursor::root(record))
            .map_err(|error| self.annotate(error))
    }

    /// Names this path in an error's message.
    pub fn annotate(&self, error: Rejection) -> Rejection {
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
            Self::Call(Function::Arithmetic(_), _)
                if let Some(number) = self.short_number(at, scope) =>
            {
                smallvec![number.into()]
            }
            Self::Call(function, arguments) => {
                FunctionCall { arguments, at, scope }.apply(function)?
            }
            Self::Compare(comparison, sides) => {
                smallvec![comparison.holds(sides, at, scope)?.into()]
            }
            Self::Within(call, steps) => {
                let mut selected = Values::new();
                for value in call.evaluate(at, scope)? {
                    let text = value.into_json();
                    visit_within(Json::trusted(&text), steps, at, scope, &mut |found, inner| {
                        let value = Value::of(found);
                        inner.occupy(value.as_ref().map_or(0, Value::size))?;
                        selected.extend(value.map(Value::into_owned));
                        Ok(())
                    })?;
                }
                selected
            }
            Self::Shared(anchor, inner) => {
                let parent = at.parent().filter(|_| *anchor == Anchor::Parent);
                scope.once(inner, parent.map(|parent| parent.node), || inner.evaluate(at, scope))?
            }
        };
        scope.spend(values.iter().map(|value| 1 + value.size() / 16).sum())?;
        Ok(values)
    }

    pub(super) fn single_value<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<Value<'a>>, Rejection> {
        let mut values = self.evaluate(at, scope)?;
        if values.len() > 1 {
            return Err(Kind::BadKey.because("found several values where one is needed"));
        }
        Ok(values.pop())
    }

    pub(super) fn single_text<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<String>, Rejection> {
        let value = self.single_value(at, scope)?;
        value.map(|value| Ok(value.scalar_text()?.into_owned())).transpose()
    }

    pub(super) fn holds<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<bool, Rejection> {
        match self {
            Self::Compare(comparison, sides) => comparison.holds(sides, at, scope),
            _ => Ok(self.evaluate(at, scope)?.contains(&true.into())),
        }
    }
}

/// Beside a number, a time that came as a count is that count.
fn order<'a>(left: &Value<'a>, right: &Value<'a>, scope: &Scope<'a>) -> Option<Ordering> {
    left.order(right).or_else(|| {
        scope.stored_time(left).or(scope.stored_time(right))?;
        scope.counted(left.clone()).order(&scope.counted(right.clone()))
    })
}

type VisitWithin<'v> = &'v mut dyn FnMut(&Json<'_>, &Scope<'_>) -> Result<(), Rejection>;

/// Follows steps from a function's result. An absolute path in a predicate still reads the record.
pub(super) fn visit_within<'a>(
    result: Json<'_>,
    steps: &[Step],
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
    visit: VisitWithin<'_>,
) -> Result<(), Rejection> {
    let select_in_record =
        |path: &Path| Ok(path.select(at, scope)?.into_iter().map(Value::into_owned).collect());
    scope.nested(&select_in_record, |inner| {
        let visit = &mut |found: &Cursor<'_, '_>| visit(found.node, inner);
        Walk { scope: inner, takes_hidden: false, visit }
            .follow(steps, &Cursor::root(&result.reborrow()))
    })
}

impl Path {
    pub(super) fn select<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Values<'a>, Rejection> {
        if self.absolute
            && let Some(select_in_record) = scope.select_in_record
        {
            return Ok(select_in_record(self)?.into_iter().collect());
        }
        let mut values = Values::new();
        if self.has_only_members() {
            if let Some(value) = self.follow_members(at, scope)?.and_then(Value::of) {
                values.push(value);
            }
            return Ok(values);
        }
        self.walk(at, scope, &mut |selected| {
            if let Some(value) = Value::of(selected.node) {
                values.push(value);
            }
            Ok(())
        })?;
        Ok(values)
    }

    pub(super) fn member_text<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Option<&'a str> {
        (self.has_only_members() && scope.select_in_record.is_none()).then_some(())?;
        Some(self.follow_members(at, scope).ok()??.original_text())
    }

    fn has_only_members(&self) -> bool {
        self.steps.iter().all(|step| matches!(step, Step::Member(_)))
    }

    /// Most paths have only members, and are spared the walk.
    #[inline]
    fn follow_members<'c, 'a>(
        &self,
        at: &'c Cursor<'c, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<&'c Json<'a>>, Rejection> {
        plain::find(&self.steps, self.start(at).node, &|object| {
            scope.open(object)?;
            scope.spend(2 + object.children().len() / 8)
        })
    }

    pub(super) fn walk<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        visit: Visit<'_, 'a>,
    ) -> Result<(), Rejection> {
        Walk { scope, takes_hidden: false, visit }.follow(&self.steps, self.start(at))
    }

    fn start<'c, 'a>(&self, at: &'c Cursor<'c, 'a>) -> &'c Cursor<'c, 'a> {
        if self.absolute { at.record() } else { at }
    }
}

impl Comparison {
    /// Whether any value of the one side compares so with any of the other.
    fn holds<'a>(
        self,
        [left, right]: &[Expression; 2],
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<bool, Rejection> {
        if let Some(right) = right.short_number(at, scope)
            && let Some(order) = left.short_number(at, scope).and_then(|left| left.compare(right))
        {
            return Ok(self.accepts(Some(order)));
        }
        let left = scope.flatten(left.evaluate(at, scope)?)?;
        let evaluated;
        let right = match right {
            Expression::Literal(value) => std::slice::from_ref(value),
            _ => {
                evaluated = scope.flatten(right.evaluate(at, scope)?)?;
                &evaluated[..]
            }
        };
        scope.spend(1 + left.len() * right.len())?;
        Ok(left.iter().any(|l| right.iter().any(|r| self.accepts(order(l, r, scope)))))
    }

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
