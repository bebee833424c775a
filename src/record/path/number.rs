//! Decimal arithmetic. A result is exact unless it has over 38 digits, or is a quotient.

use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive, Zero};

use crate::record::{self, Kind, MAX_DIGITS, Rejection};

const PRECISION: i64 = record::PRECISION as i64;
const QUOTIENT_PLACES: i64 = record::QUOTIENT_PLACES as i64;
/// As many digits before the point as the largest double has.
const MAX_MAGNITUDE: i64 = 309;
/// No number within the limits needs more bytes, each of which holds over two digits.
const MAX_BYTES: usize = (MAX_MAGNITUDE as usize + MAX_DIGITS as usize) / 2;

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

/// Makes one number of any number of them.
#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Sum,
    Min,
    Max,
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

    /// From big-endian two's complement, whose last `scale` digits stand after the point.
    pub fn from_bytes(bytes: &[u8], scale: i64) -> Result<Self, Rejection> {
        if bytes.len() > MAX_BYTES {
            return Err(out_of_range());
        }
        let value = BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale);
        Self { value, is_whole: scale <= 0 }.in_range()
    }

    /// How many digits it is written with after the point.
    pub fn places(&self) -> i64 {
        scale(&self.value).max(0)
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        self.value.cmp(&other.value)
    }

    /// Without its fraction.
    pub fn to_i64(&self) -> Option<i64> {
        self.value.with_scale(0).to_i64()
    }

    /// `places` below zero round to tens, hundreds and so on.
    pub fn round(self, places: i64, mode: RoundingMode) -> Result<Self, Rejection> {
        Self { value: round_within_precision(&self.value, places, mode), is_whole: places <= 0 }
            .in_range()
    }

    /// The quotient with so many places. Halves go away from zero.
    pub fn divide(self, divisor: &Self, places: i64) -> Result<Self, Rejection> {
        let value = quotient(&self.value, &divisor.value, places)?;
        Self { value, is_whole: places <= 0 }.in_range()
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

    /// For an exact result, which may have any number of digits.
    fn within_precision(self) -> Result<Self, Rejection> {
        let Self { value: exact, is_whole } = self;
        if is_whole {
            // A rounded id or count would be a wrong one.
            let whole = exact.to_i128().ok_or_else(|| {
                Kind::BadKey.because(format!("the result has over {PRECISION} digits"))
            })?;
            return Ok(Self { value: whole.into(), is_whole });
        }
        let value = round_within_precision(&exact, scale(&exact), RoundingMode::HalfUp);
        Ok(Self { value, is_whole }.in_range()?.with_point())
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
        // On the digits, since the crate's operators do not always keep trailing zeros.
        let is_whole = left.is_whole && right.is_whole;
        let (left, right) = (&left.value, &right.value);
        let exact = match self {
            Self::Add => exact_sum(left, right),
            Self::Subtract => exact_sum(left, &-right),
            Self::Multiply => BigDecimal::new(
                digits(left, scale(left)) * digits(right, scale(right)),
                scale(left) + scale(right),
            ),
            Self::Divide if is_whole => cut_quotient(left, right, 0)?,
            Self::Divide => {
                let value = quotient(left, right, QUOTIENT_PLACES)?.normalized();
                return Number { value, is_whole }.in_range();
            }
        };
        Number { value: exact, is_whole }.within_precision()
    }
}

impl Reduction {
    /// A sum keeps every digit until [`Self::finish`], so the order of the numbers does not matter.
    pub fn combine(self, so_far: Number, next: Number) -> Number {
        match self {
            Self::Sum => Number {
                value: exact_sum(&so_far.value, &next.value),
                is_whole: so_far.is_whole && next.is_whole,
            },
            Self::Min if next.compare(&so_far).is_lt() => next,
            Self::Max if next.compare(&so_far).is_gt() => next,
            Self::Min | Self::Max => so_far,
        }
    }

    /// `combined` is `None` if there were no numbers.
    pub fn finish(self, combined: Option<Number>) -> Result<Option<Number>, Rejection> {
        match (self, combined) {
            (Self::Sum, Some(sum)) => sum.within_precision().map(Some),
            (Self::Sum, None) => Ok(Some(Number { value: BigDecimal::zero(), is_whole: true })),
            (Self::Min | Self::Max, chosen) => Ok(chosen.map(Number::with_point)),
        }
    }
}

pub fn read_places(text: &str) -> Result<i64, Rejection> {
    whole_number_within(text, PRECISION, "the places must be")
}

pub fn read_scale(text: &str) -> Result<i64, Rejection> {
    whole_number_within(text, MAX_DIGITS.into(), "the scale must be")
}

/// `subject` begins the error's sentence.
fn whole_number_within(text: &str, most: i64, subject: &str) -> Result<i64, Rejection> {
    let number = text.parse().ok().filter(|number| (-most..=most).contains(number));
    number.ok_or_else(|| {
        Kind::BadKey.because(format!("{subject} a whole number from -{most} to {most}"))
    })
}

fn exact_sum(left: &BigDecimal, right: &BigDecimal) -> BigDecimal {
    let common = scale(left).max(scale(right));
    BigDecimal::new(digits(left, common) + digits(right, common), common)
}

fn quotient(
    dividend: &BigDecimal,
    divisor: &BigDecimal,
    places: i64,
) -> Result<BigDecimal, Rejection> {
    // One further digit decides how a half is rounded.
    let cut = cut_quotient(dividend, divisor, places.max(0) + 1)?;
    Ok(round_within_precision(&cut, places, RoundingMode::HalfUp))
}

/// Drops the digits after `places`, which are not negative.
fn cut_quotient(
    dividend: &BigDecimal,
    divisor: &BigDecimal,
    places: i64,
) -> Result<BigDecimal, Rejection> {
    if divisor.is_zero() {
        return Err(Kind::BadKey.because("the divisor is zero"));
    }
    let common = scale(dividend).max(scale(divisor));
    Ok(BigDecimal::new(digits(dividend, common + places) / digits(divisor, common), places))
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
