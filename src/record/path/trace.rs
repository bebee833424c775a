//! Finds the parts of an expression's result that are values of the record.

use super::evaluate::visit_within;
use super::functions::FunctionCall;
use super::{Cursor, Expression, Function, RecordPath, Scope};
use crate::record::json::{CHILD_SIZE, Json, Shape};
use crate::record::{Copies, Rejection};

/// The copies of an expression's values, in the order in which it gives them.
type Results<'r, 'n, 'c> = &'r mut dyn Iterator<Item = &'n Json<'c>>;

impl RecordPath {
    /// `result` is what it came to for this record, as an array if it may select several values.
    pub fn trace<'a>(
        &self,
        result: &Json<'_>,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        copies: &mut Copies,
    ) -> Result<(), Rejection> {
        if !self.expression.may_move_a_value() {
            return Ok(());
        }
        if self.may_select_several() {
            self.expression.trace(&mut values_in(result, scope)?, at, scope, copies)
        } else {
            self.expression.trace(&mut [result].into_iter(), at, scope, copies)
        }
    }
}

impl Expression {
    fn may_move_a_value(&self) -> bool {
        match self {
            Self::Path(_) => true,
            Self::Within(inner, _) | Self::Shared(_, inner) => inner.may_move_a_value(),
            Self::Call(
                Function::Coalesce | Function::ArrayOf | Function::ObjectOf { as_text: false },
                arguments,
            ) => arguments.iter().any(Self::may_move_a_value),
            _ => false,
        }
    }

    /// The expression that gives its values for this record: within `coalesce`, one of the arguments.
    fn chosen<'a>(&self, at: &Cursor<'_, 'a>, scope: &Scope<'a>) -> Result<&Self, Rejection> {
        if let Self::Shared(_, inner) = self {
            return inner.chosen(at, scope);
        }
        if let Self::Call(Function::Coalesce, arguments) = self
            && let Some((position, _)) = (FunctionCall { arguments, at, scope }).first_given()?
        {
            return arguments[position].chosen(at, scope);
        }
        Ok(self)
    }

    fn trace<'a>(
        &self,
        results: Results<'_, '_, '_>,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        copies: &mut Copies,
    ) -> Result<(), Rejection> {
        let mut note = |original: &Json<'_>| {
            if original.shape() != Shape::Null
                && let Some(copy) = results.next()
            {
                copies.note(copy, original);
            }
            Ok(())
        };
        let chosen = self.chosen(at, scope)?;
        if let Self::Path(path) = chosen {
            return path.walk(at, scope, &mut |selected| note(selected.node));
        }
        if let Self::Within(call, steps) = chosen
            && let Self::Path(path) = call.chosen(at, scope)?
        {
            return path.walk(at, scope, &mut |selected| {
                visit_within(selected.node.clone(), steps, at, scope, &mut |found, _| note(found))
            });
        }

        for result in results.take(chosen.evaluate(at, scope)?.len()) {
            match chosen {
                Self::Call(Function::ArrayOf, arguments) => {
                    let mut elements = values_in(result, scope)?;
                    for argument in arguments {
                        argument.trace(&mut elements, at, scope, copies)?;
                    }
                }
                Self::Call(Function::ObjectOf { as_text: false }, arguments) => {
                    for (pair, member) in arguments.chunks(2).zip(values_in(result, scope)?) {
                        pair[1].trace(&mut [member].into_iter(), at, scope, copies)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn values_in<'n, 'c>(
    container: &'n Json<'c>,
    scope: &Scope<'_>,
) -> Result<impl Iterator<Item = &'n Json<'c>> + use<'n, 'c>, Rejection> {
    let most = scope.room() / CHILD_SIZE;
    container.open_within(most).ok_or_else(Rejection::out_of_memory)?;
    Ok(container.children().iter().map(|child| &child.value))
}
