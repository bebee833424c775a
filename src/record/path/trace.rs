//! Finds the parts of an expression's result that are values of the record.

use super::evaluate::visit_within;
use super::{Cursor, Expression, Function, Path, RecordPath, Scope};
use crate::record::json::{Child, Json, Shape};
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
            Self::Within(call, _) => call.may_move_a_value(),
            Self::Call(
                Function::Coalesce | Function::ArrayOf | Function::ObjectOf { as_text: false },
                arguments,
            ) => arguments.iter().any(Self::may_move_a_value),
            _ => false,
        }
    }

    /// The path that gives its values for this record, if one does.
    fn chosen_path<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Result<Option<&Path>, Rejection> {
        match self {
            Self::Path(path) => Ok(Some(path)),
            Self::Call(Function::Coalesce, arguments) => {
                for argument in arguments {
                    if !argument.evaluate(at, scope)?.is_empty() {
                        return argument.chosen_path(at, scope);
                    }
                }
                Ok(None)
            }
            _ => Ok(None),
        }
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
        if let Self::Path(path) = self {
            return path.walk(at, scope, &mut |selected| note(selected.node));
        }
        if let Self::Within(call, steps) = self
            && let Some(path) = call.chosen_path(at, scope)?
        {
            return path.walk(at, scope, &mut |selected| {
                visit_within(selected.node.clone(), steps, at, scope, &mut |found, _| note(found))
            });
        }
        if let Self::Call(Function::Coalesce, arguments) = self {
            for argument in arguments {
                if !argument.evaluate(at, scope)?.is_empty() {
                    return argument.trace(results, at, scope, copies);
                }
            }
            return Ok(());
        }
        for result in results.take(self.evaluate(at, scope)?.len()) {
            match self {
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
    let most = scope.room() / size_of::<Child<'_>>();
    container.open_within(most).ok_or_else(Rejection::out_of_memory)?;
    Ok(container.children().iter().map(|child| &child.value))
}
