//! Numbers. None is ever rounded.

use std::fmt::{Debug, LowerExp, Write};
use std::str::FromStr;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use serde_json::value::RawValue;

use super::{Raw, Wire};
use crate::codec::error::{CodecError, Result};
use crate::record::MAX_DIGITS;
use crate::record::json::Shape;

/// Holds [`MAX_DIGITS`], with a sign.
const MAX_DECIMAL_BYTES: usize = MAX_DIGITS as usize * 416 / 1000 + 1;

/// Refuses a stored decimal that would take long to spell.
pub fn check_decimal(digits: &[u8], scale: i32) -> Result<()> {
    if digits.len() > MAX_DECIMAL_BYTES || scale.unsigned_abs() > MAX_DIGITS {
        return Err(CodecError::invalid(format!("a decimal has over {MAX_DIGITS} digits")));
    }
    Ok(())
}

pub fn show_decimal(digits: &[u8], scale: i32, out: &mut String) {
    let number = BigDecimal::new(BigInt::from_signed_bytes_be(digits), scale.into());
    // Otherwise a zero would be spelt `000`.
    out.push_str(&number.with_scale(scale.max(0).into()).to_plain_string());
}

/// JSON has no number for NaN and the infinities, so they become strings.
pub fn show_float<F: Into<f64> + Debug + Copy>(value: F, out: &mut String) {
    match value.into() {
        f64::INFINITY => out.push_str(r#""Infinity""#),
        f64::NEG_INFINITY => out.push_str(r#""-Infinity""#),
        wide if wide.is_nan() => out.push_str(r#""NaN""#),
        _ => _ = write!(out, "{value:?}"),
    }
}

/// Takes only JSON's spelling, so that the text `007` does not lose its zeros.
pub fn decimal(text: &str) -> Option<BigDecimal> {
    let is_number = Shape::of(text) == Shape::Number
        && text.len() <= 2 * MAX_DIGITS as usize
        && serde_json::from_str::<&RawValue>(text).is_ok_and(|raw| raw.get() == text);
    let number = BigDecimal::from_str(is_number.then_some(text)?).ok()?;
    (number.fractional_digit_count().unsigned_abs() <= MAX_DIGITS.into()).then_some(number)
}

pub fn integer(text: &str) -> Option<i128> {
    if let Ok(number) = text.parse::<i64>()
        && itoa::Buffer::new().format(number) == text
    {
        return Some(number.into());
    }
    unscaled(text, 0)?.try_into().ok()
}

/// The number times ten to the `scale`, if that is whole.
pub fn unscaled(text: &str, scale: u32) -> Option<BigInt> {
    let number = decimal(text)?;
    let rescaled = number.with_scale(scale.into());
    (rescaled == number).then(|| rescaled.into_bigint_and_exponent().0)
}

/// Takes a number of which the float keeps every digit. It keeps `sure_digits` of any.
pub fn float<F: FromStr + LowerExp + Into<f64> + Copy>(text: &str, sure_digits: u32) -> Option<F> {
    let value: F = text.parse().ok()?;
    if matches!(text, "NaN" | "Infinity" | "-Infinity") {
        return Some(value);
    }
    let is_plain = text.starts_with(|c| matches!(c, '1'..='9')) && !text.contains(['e', 'E']);
    if is_plain && text.len() <= sure_digits as usize {
        return Some(value);
    }
    let number = decimal(text)?.normalized();
    let spellings = [format!("{value:e}"), format!("{value:.*e}", number.digits() as usize - 1)];
    spellings
        .iter()
        .any(|kept| BigDecimal::from_str(kept).is_ok_and(|kept| kept == number))
        .then_some(value)
}

pub fn fixed_decimal(text: &str, precision: u32, scale: u32, wire: Wire) -> Option<Raw<'static>> {
    let digits = unscaled(text, scale)?;
    if digits.magnitude().to_string().len() > precision as usize {
        return None;
    }
    let bytes = digits.to_signed_bytes_be();
    Some(match wire {
        Wire::Fixed(size) => {
            let sign = if bytes[0] >= 0x80 { 0xff } else { 0 };
            Raw::Bytes([vec![sign; size.checked_sub(bytes.len())?], bytes].concat().into())
        }
        Wire::ScaleAndDigits => Raw::Scaled(scale as i32, bytes.into()),
        Wire::JsonNumber => {
            Raw::Spelt(BigDecimal::new(digits, scale.into()).to_plain_string().into())
        }
        _ => Raw::Bytes(bytes.into()),
    })
}

/// A decimal that keeps the scale with which it is spelt.
pub fn scaled(text: &str) -> Option<Raw<'static>> {
    let (digits, scale) = decimal(text)?.into_bigint_and_exponent();
    let (digits, scale) = (digits.to_signed_bytes_be(), scale as i32);
    check_decimal(&digits, scale).ok().map(|()| Raw::Scaled(scale, digits.into()))
}
