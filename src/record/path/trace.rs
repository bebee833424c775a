//! Finds the parts of an expression's result that are values of the record.

use super::{Cursor, Expression, Function, RecordPath, Scope};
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
        if self.may_select_several() {
            self.expression.trace(&mut values_in(result, scope)?, at, scope, copies)
        } else {
            self.expression.trace(&mut [result].into_iter(), at, scope, copies)
        }
    }
}

impl Expression {
    fn trace<'a>(
        &self,
        results: Results<'_, '_, '_>,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
        copies: &mut Copies,
    ) -> Result<(), Rejection> {
        if let Self::Path(path) = self {
            return path.walk(at, scope, &mut |selected| {
                if selected.node.shape() != Shape::Null
                    && let Some(copy) = results.next()
                {
                    copies.note(copy, selected.node);
                }
                Ok(())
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
