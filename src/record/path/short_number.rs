//! Sums, products and comparisons of numbers that fit in 64 bits, as nearly all prices and counts do.
//!
//! It gives what [`Number`](super::number::Number) would, without allocating, or else `None`.

use std::cmp::Ordering;

use super::functions::Function;
use super::number::Operation;
use super::{Cursor, Expression, Scope, Value};

/// Ten to this power still fits.
const MAX_PLACES: u32 = 18;

#[derive(Clone, Copy, Default)]
pub struct ShortNumber {
    digits: i64,
    /// How many of them stand after the point.
    places: u32,
}

impl ShortNumber {
    /// `None` for JSON that is no number, or that has an exponent.
    pub fn parse(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        let mut number = Self::default();
        for (position, byte) in unsigned.bytes().enumerate() {
            if byte == b'.' {
                number.places = u32::try_from(unsigned.len() - position - 1).ok()?;
                continue;
            }
            let digit = char::from(byte).to_digit(10)?;
            number.digits = number.digits.checked_mul(10)?.checked_add(digit.into())?;
        }
        if unsigned.len() < json.len() {
            number.digits = -number.digits;
        }
        (number.places <= MAX_PLACES).then_some(number)
    }

    /// `None` for a quotient, which may have to be rounded.
    pub fn apply(self, operation: Operation, other: Self) -> Option<Self> {
        let mut places = self.places.max(other.places);
        let digits = match operation {
            Operation::Add => self.digits_at(places)?.checked_add(other.digits_at(places)?)?,
            Operation::Subtract => self.digits_at(places)?.checked_sub(other.digits_at(places)?)?,
            Operation::Multiply => {
                places = self.places + other.places;
                self.digits.checked_mul(other.digits)?
            }
            Operation::Divide => return None,
        };
        (places <= MAX_PLACES).then_some(Self { digits, places })
    }

    pub fn sum(values: &[Value<'_>]) -> Option<Self> {
        let mut sum = Self::default();
        for value in values {
            let Value::Json(json) = value else { return None };
            sum = sum.apply(Operation::Add, Self::parse(json)?)?;
        }
        Some(sum)
    }

    pub fn compare(self, other: Self) -> Option<Ordering> {
        Some(self.apply(Operation::Subtract, other)?.digits.cmp(&0))
    }

    fn digits_at(self, places: u32) -> Option<i64> {
        self.digits.checked_mul(10_i64.pow(places - self.places))
    }
}

impl From<ShortNumber> for Value<'_> {
    fn from(ShortNumber { digits, places }: ShortNumber) -> Self {
        let (mut buffer, places) = (itoa::Buffer::new(), places as usize);
        let text = buffer.format(digits.unsigned_abs());
        let (whole, fraction) = text.split_at(text.len().saturating_sub(places));
        let mut json = String::with_capacity("-0.".len() + text.len().max(places));
        json.push_str(if digits < 0 { "-" } else { "" });
        json.push_str(if whole.is_empty() { "0" } else { whole });
        if places > 0 {
            json.push('.');
            json.extend(std::iter::repeat_n('0', places - fraction.len()));
            json.push_str(fraction);
        }
        Self::Json(json.into())
    }
}

impl Expression {
    /// For a literal, a member or a calculation of those, if every number in it is short.
    pub(super) fn short_number<'a>(
        &self,
        at: &Cursor<'_, 'a>,
        scope: &Scope<'a>,
    ) -> Option<ShortNumber> {
        match self {
            Self::Literal(Value::Json(json)) => ShortNumber::parse(json),
            Self::Path(path) => ShortNumber::parse(path.member_text(at, scope)?),
            Self::Call(Function::Arithmetic(operation), arguments) => {
                let [left, right] = &arguments[..] else { return None };
                left.short_number(at, scope)?.apply(*operation, right.short_number(at, scope)?)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::record::json::tests::seeded;
    use crate::record::path::number::{Number, Reduction};

    fn numbers() -> impl Strategy<Value = String> {
        prop_oneof![
            r"-?(0|[1-9][0-9]{0,2})(\.[0-9]{1,3})?",
            r"-?(0|[1-9][0-9]{0,19})(\.0{0,12}[0-9]{1,9})?",
            r"-?0(\.0{1,20})?",
        ]
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 3000, ..seeded() })]

        #[test]
        fn it_gives_what_numbers_of_any_length_give(left in numbers(), right in numbers()) {
            let values = [&left, &right].map(|json| Value::Json(json.into()));
            let long = |json: &str| Number::parse(json).unwrap();
            if let Some(sum) = ShortNumber::sum(&values) {
                let combined = Reduction::Sum.combine(long(&left), long(&right));
                let expected = Reduction::Sum.finish(Some(combined)).unwrap().unwrap();
                prop_assert_eq!(Value::from(sum), Value::from(expected));
            }
            let Some((one, other)) = ShortNumber::parse(&left).zip(ShortNumber::parse(&right)) else {
                prop_assert!(left.len() > 18 || right.len() > 18);
                return Ok(());
            };
            if let Some(order) = one.compare(other) {
                prop_assert_eq!(Some(order), values[0].order(&values[1]));
            }
            for operation in [Operation::Add, Operation::Subtract, Operation::Multiply] {
                let Some(short) = one.apply(operation, other) else {
                    prop_assert!(left.len() + right.len() > 18);
                    continue;
                };
                let expected = operation.apply(long(&left), long(&right)).unwrap();
                prop_assert_eq!(Value::from(short), Value::from(expected));
            }
        }
    }
}
