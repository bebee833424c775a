//! Arithmetic as NiFi does it: whole numbers stay whole, and any other makes a double.

use crate::record::path::Value;
use crate::record::{Kind, Rejection};

#[derive(Clone, Copy)]
pub enum Number {
    Whole(i128),
    /// Always finite.
    Double(f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Number {
    pub fn read(value: &Value<'_>) -> Result<Self, Rejection> {
        let text = value.scalar_text()?;
        let text = text.trim();
        if let Ok(whole) = text.parse() {
            return Ok(Self::Whole(whole));
        }
        match text.parse::<f64>() {
            Ok(double) if double.is_finite() => Ok(Self::Double(double)),
            _ => Err(Kind::BadKey.because("the value is not a number")),
        }
    }

    fn as_double(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Double(double) => double,
        }
    }
}

impl Operation {
    pub fn apply(self, left: Number, right: Number) -> Result<Number, Rejection> {
        if matches!(self, Self::Divide) && right.as_double() == 0.0 {
            return Err(Kind::BadKey.because("the divisor is zero"));
        }
        let result = if let (Number::Whole(left), Number::Whole(right)) = (left, right) {
            let whole = match self {
                Self::Add => left.checked_add(right),
                Self::Subtract => left.checked_sub(right),
                Self::Multiply => left.checked_mul(right),
                Self::Divide => left.checked_div(right),
            };
            whole.map(Number::Whole)
        } else {
            let (left, right) = (left.as_double(), right.as_double());
            let double = match self {
                Self::Add => left + right,
                Self::Subtract => left - right,
                Self::Multiply => left * right,
                Self::Divide => left / right,
            };
            double.is_finite().then_some(Number::Double(double))
        };
        result.ok_or_else(|| Kind::BadKey.because("the result is too large for a number"))
    }
}

impl From<Number> for Value<'_> {
    fn from(number: Number) -> Self {
        let text = match number {
            Number::Whole(whole) => whole.to_string(),
            Number::Double(double) => serde_json::Value::from(double).to_string(),
        };
        Self::Json(text.into())
    }
}
