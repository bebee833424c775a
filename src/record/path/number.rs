//! Decimal arithmetic. A result is exact unless it has over 38 digits, or is a quotient.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::record::{self, Kind, MAX_DIGITS, Rejection};

const PRECISION: i64 = record::PRECISION as i64;
const QUOTIENT_PLACES: i64 = record::QUOTIENT_PLACES as i64;
/// As many digits before the point as the largest double has.
const MAX_MAGNITUDE: i64 = 309;

/// Its exponent is bounded, so that no operation on it takes long.
pub struct Number {
    value: BigDecimal,
    /// Whether it was written without a point or an exponent, or comes from two that were.
    is_whole: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Number {
    pub fn parse(text: &str) -> Result<Self, Rejection> {
        let text = text.trim();
        if let Ok(whole) = text.parse::<i128>() {
            return Ok(Self { value: whole.into(), is_whole: true });
        }
        // A double has the same grammar, but for `NaN` and `inf`.
        if text.parse::<f64>().is_err() || !text.contains(|c: char| c.is_ascii_digit()) {
            return Err(Kind::BadKey.because("the value is not a number"));
        }
        if text.len() > 2 * MAX_DIGITS as usize {
            return Err(out_of_range());
        }
        let value = text.parse().map_err(|_| out_of_range())?;
        Self { value, is_whole: !text.contains(['.', 'e', 'E']) }.in_range()
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }

    /// Without its fraction.
    pub fn to_i64(&self) -> Option<i64> {
        self.value.with_scale(0).to_i64()
    }

    /// `places` below zero round to tens, hundreds and so on.
    pub fn round(self, places: &str, mode: RoundingMode) -> Result<Self, Rejection> {
        let places = read_places(places)?;
        Self { value: round_within_precision(&self.value, places, mode), is_whole: places <= 0 }
            .in_range()
    }

    /// Spells `1e3` as `1000.0`, so that it is still no whole number to whoever reads it next.
    pub fn with_point(mut self) -> Self {
        if !self.is_whole && scale(&self.value) <= 0 && magnitude(&self.value) < PRECISION {
            self.value = self.value.with_scale(1);
        }
        self
    }

    pub fn into_json(self) -> String {
        let Self { value, is_whole } = self;
        if !is_whole && scale(&value) <= 0 && magnitude(&value) > PRECISION {
            let (digits, scale) = value.normalized().into_bigint_and_exponent();
            return format!("{digits}e{}", -scale);
        }
        value.with_scale(scale(&value).max(0)).to_plain_string()
    }

    fn in_range(mut self) -> Result<Self, Rejection> {
        if self.value.is_zero() && scale(&self.value) < 0 {
            self.value = BigDecimal::zero();
        }
        if scale(&self.value) > MAX_DIGITS.into() || magnitude(&self.value) > MAX_MAGNITUDE {
            return Err(out_of_range());
        }
        Ok(self)
    }
}

impl Operation {
    pub fn apply(self, left: Number, right: Number) -> Result<Number, Rejection> {
        if matches!(self, Self::Divide) && right.value.is_zero() {
            return Err(Kind::BadKey.because("the divisor is zero"));
        }
        // On the digits, since the crate's operators do not always keep trailing zeros.
        let is_whole = left.is_whole && right.is_whole;
        let (left, right) = (&left.value, &right.value);
        let common = scale(left).max(scale(right));
        let exact = match self {
            Self::Add => BigDecimal::new(digits(left, common) + digits(right, common), common),
            Self::Subtract => BigDecimal::new(digits(left, common) - digits(right, common), common),
            Self::Multiply => BigDecimal::new(
                digits(left, scale(left)) * digits(right, scale(right)),
                scale(left) + scale(right),
            ),
            Self::Divide if is_whole => (digits(left, 0) / digits(right, 0)).into(),
            Self::Divide => return Number { value: quotient(left, right), is_whole }.in_range(),
        };
        if is_whole {
            // A rounded id or count would be a wrong one.
            let whole = exact.to_i128().ok_or_else(|| {
                Kind::BadKey.because(format!("the result has over {PRECISION} digits"))
            })?;
            return Ok(Number { value: whole.into(), is_whole });
        }
        let value = round_within_precision(&exact, scale(&exact), RoundingMode::HalfUp);
        Ok(Number { value, is_whole }.in_range()?.with_point())
    }
}

pub fn read_places(text: &str) -> Result<i64, Rejection> {
    let places = text.parse().ok().filter(|places| (-PRECISION..=PRECISION).contains(places));
    places.ok_or_else(|| {
        Kind::BadKey
            .because(format!("the places are a whole number from -{PRECISION} to {PRECISION}"))
    })
}

fn quotient(dividend: &BigDecimal, divisor: &BigDecimal) -> BigDecimal {
    // One further digit decides how a half is rounded.
    let places = QUOTIENT_PLACES + 1;
    let common = scale(dividend).max(scale(divisor));
    let cut = BigDecimal::new(digits(dividend, common + places) / digits(divisor, common), places);
    round_within_precision(&cut, QUOTIENT_PLACES, RoundingMode::HalfUp).normalized()
}

/// Keeps fewer than `places` where the result would otherwise have too many digits.
fn round_within_precision(value: &BigDecimal, places: i64, mode: RoundingMode) -> BigDecimal {
    let most_places = if value.is_zero() { places } else { PRECISION - magnitude(value) };
    value.with_scale_round(places.min(most_places), mode)
}

fn scale(value: &BigDecimal) -> i64 {
    value.fractional_digit_count()
}

/// How many digits stand before the point. Below 0.1 it is negative.
fn magnitude(value: &BigDecimal) -> i64 {
    (value.digits() as i64).saturating_sub(scale(value))
}

/// The value times ten to the `scale`, which is at least its own.
fn digits(value: &BigDecimal, scale: i64) -> BigInt {
    value.with_scale(scale).into_bigint_and_exponent().0
}

fn out_of_range() -> Rejection {
    Kind::BadKey.because(format!(
        "a number has at most {MAX_MAGNITUDE} digits before the point and {MAX_DIGITS} after it"
    ))
}
