//! The functions that work out one number from several.

use super::{Function, FunctionCall};
use crate::record::Rejection;
use crate::record::path::number::{self, Number, Operation, Reduction};
use crate::record::path::short_number::ShortNumber;
use crate::record::path::{Expression, Value};

impl FunctionCall<'_, '_> {
    /// `None` if an argument is missing.
    pub(super) fn calculate(&self, operation: Operation) -> Result<Option<Number>, Rejection> {
        match (self.operand(0).transpose(), self.operand(1).transpose()) {
            (Some(left), Some(right)) => operation.apply(left?, right?).map(Some),
            _ => Ok(None),
        }
    }

    /// `None` if an argument is missing.
    pub(super) fn divide_to_places(&self) -> Result<Option<Number>, Rejection> {
        let places = self.arguments[2].single_text(self.at, self.scope).transpose();
        match (self.operand(0).transpose(), self.operand(1).transpose(), places) {
            (Some(dividend), Some(divisor), Some(places)) => {
                dividend?.divide(&divisor?, number::read_places(&places?)?).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Over all values of all arguments. An array stands for its elements.
    pub(super) fn reduce(&self, reduction: Reduction) -> Result<Option<Value<'static>>, Rejection> {
        let mut so_far = None;
        for position in 0..self.arguments.len() {
            let values = self.scope.flatten(self.argument(position)?)?;
            self.scope.spend(values.len())?;
            if let (Reduction::Sum, [_]) = (reduction, self.arguments)
                && let Some(sum) = ShortNumber::sum(&values)
            {
                return Ok(Some(sum.into()));
            }
            for value in values {
                let number = self.scope.counted(value).number()?;
                so_far = Some(match so_far {
                    Some(so_far) => reduction.combine(so_far, number),
                    None => number,
                });
            }
        }
        Ok(reduction.finish(so_far)?.map(Value::from))
    }

    fn operand(&self, position: usize) -> Result<Option<Number>, Rejection> {
        match &self.arguments[position] {
            // An inner result stays a number: as text, the quotient `3` of 6.0 and 2 would pass for whole.
            Expression::Call(Function::Arithmetic(inner), arguments) => {
                FunctionCall { arguments, ..*self }.calculate(*inner)
            }
            other => {
                let value = other.single_value(self.at, self.scope)?;
                value.map(|value| self.scope.counted(value).number()).transpose()
            }
        }
    }
}
