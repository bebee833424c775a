//! Numbers. None is ever rounded.

use std::fmt::{Debug, Display, LowerExp, Write};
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
pub fn float<F>(text: &str, sure_digits: u32) -> Option<F>
where
    F: FromStr + Display + LowerExp + Into<f64> + Copy,
{
    let value: F = text.parse().ok()?;
    if matches!(text, "NaN" | "Infinity" | "-Infinity") {
        return Some(value);
    }
    let is_plain = !text.bytes().any(|byte| matches!(byte, b'e' | b'E'))
        && matches!(
            text.as_bytes(),
            [b'1'..=b'9', ..]
                | [b'0']
                | [b'-', b'1'..=b'9']
                | [b'-', b'1'..=b'9', .., b'0'..=b'9']
                | [b'0', b'.', _, ..]
                | [b'-', b'0', b'.', _, ..]
        );
    if is_plain && text.len() <= sure_digits as usize {
        return Some(value);
    }
    // A long number was mostly printed from a float, in the shortest spelling that reads as it.
    ((is_plain && value.to_string() == text) || keeps_every_digit(value, text)?).then_some(value)
}

/// `None` if the text is no number of JSON.
fn keeps_every_digit(value: impl LowerExp, text: &str) -> Option<bool> {
    let number = decimal(text)?.normalized();
    let spellings = [format!("{value:e}"), format!("{value:.*e}", number.digits() as usize - 1)];
    Some(spellings.iter().any(|kept| BigDecimal::from_str(kept).is_ok_and(|kept| kept == number)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_is_taken_quickly_only_if_it_keeps_every_digit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..3_000 {
            let number = (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-8..20));
            let mut text = format!("{number}{}", rng.choice(["", "0", "7", "e2"]).unwrap());
            text.truncate(rng.usize(1..30));
            // Only a string can end so, and one with a positive number is taken.
            if text.ends_with('.') && !text.starts_with(['-', '0']) {
                continue;
            }
            let kept = |value: &f64| keeps_every_digit(value, &text) == Some(true);
            assert_eq!(float(&text, f64::DIGITS), text.parse().ok().filter(kept), "{text}");
            let kept = |value: &f32| keeps_every_digit(value, &text) == Some(true);
            assert_eq!(float(&text, f32::DIGITS), text.parse().ok().filter(kept), "{text}");
        }
    }
}
