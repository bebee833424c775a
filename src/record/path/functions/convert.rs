//! The functions that turn one kind of value into another.

use base64::prelude::{BASE64_STANDARD, Engine};
use bigdecimal::RoundingMode;
use encoding_rs::{Encoding, UTF_16BE};
use serde_json::value::RawValue;

use super::date::DatePattern;
use crate::record::json::{self, Shape};
use crate::record::path::Value;
use crate::record::{Kind, Rejection};

#[derive(Debug)]
pub enum ValueConversion {
    /// With a charset, an array of bytes or a field of bytes is decoded.
    ToString(Option<&'static Encoding>),
    ToNumber,
    Round(RoundingMode),
    ToDate(DatePattern),
    Format(DatePattern),
    EscapeJson,
    UnescapeJson,
}

impl ValueConversion {
    pub fn to_string(charset: Option<&str>) -> Result<Self, String> {
        let encoding = |name: &str| {
            // Java takes this name for big-endian, and the web's standard for little-endian.
            let is_utf_16 = name.eq_ignore_ascii_case("UTF-16");
            let encoding =
                if is_utf_16 { Some(UTF_16BE) } else { Encoding::for_label(name.as_bytes()) };
            encoding.ok_or(format!("unknown charset `{name}`; use one such as UTF-8 or ISO-8859-1"))
        };
        charset.map(encoding).transpose().map(Self::ToString)
    }

    pub fn round(mode: Option<&str>) -> Result<Self, String> {
        match mode {
            None => Ok(Self::Round(RoundingMode::HalfUp)),
            Some("half_even") => Ok(Self::Round(RoundingMode::HalfEven)),
            Some(other) => Err(format!(
                "`{other}` is no way to round; write 'half_even', or leave it out to round halves away from zero"
            )),
        }
    }

    pub fn takes_number(&self) -> bool {
        matches!(self, Self::ToNumber | Self::Round(_))
    }

    /// `parameters` are the arguments after the first. `is_bytes` tells Base64 from other text.
    pub fn apply<'a>(
        &self,
        value: Value<'a>,
        parameters: &[String],
        is_bytes: impl FnOnce(&Value<'a>) -> Result<bool, Rejection>,
    ) -> Result<Value<'a>, Rejection> {
        let zone = parameters.get(1).map(String::as_str);
        Ok(match (self, value.shape()) {
            (Self::ToString(Some(encoding)), Shape::Array) => {
                Value::Text(decode(&bytes_of_array(&value.text()?)?, encoding)?.into())
            }
            (Self::ToString(Some(encoding)), Shape::String) if is_bytes(&value)? => {
                let bytes = BASE64_STANDARD
                    .decode(&*value.text()?)
                    .map_err(|_| Kind::BadKey.because("the bytes are not Base64"))?;
                Value::Text(decode(&bytes, encoding)?.into())
            }
            (Self::ToString(_), _) => Value::Text(value.text()?.into_owned().into()),
            (Self::ToNumber, Shape::Number) => value,
            // Any other number is taken for a date already.
            (Self::ToDate(pattern), Shape::Number) if !pattern.may_spell(&value.text()?) => value,
            (Self::ToNumber, _) => value.number()?.with_point().into(),
            (Self::Round(mode), _) => value.number()?.round(&parameters[0], *mode)?.into(),
            (Self::ToDate(pattern), _) => {
                Value::Json(pattern.read(&value.scalar_text()?, zone)?.to_string().into())
            }
            (Self::Format(pattern), _) => Value::Text(pattern.write(&value, zone)?.into()),
            (Self::EscapeJson, _) => Value::Text(json::compact(&value.into_json()).into()),
            (Self::UnescapeJson, Shape::String) => {
                let text = value.text()?;
                let json: &RawValue = serde_json::from_str(&text).map_err(|error| {
                    Kind::BadKey.because(format!("the text is not JSON: {error}"))
                })?;
                Value::Json(json::compact(json.get()).into())
            }
            (Self::UnescapeJson, other) => {
                return Err(Kind::BadKey
                    .because(format!("found {other} where text that holds JSON is needed")));
            }
        })
    }
}

/// Bytes may be signed, as Java writes them.
fn bytes_of_array(array: &str) -> Result<Vec<u8>, Rejection> {
    let numbers: Vec<i16> = serde_json::from_str(array)
        .ok()
        .filter(|numbers: &Vec<i16>| numbers.iter().all(|number| (-128..=255).contains(number)))
        .ok_or_else(|| Kind::BadKey.because("the array is not one of bytes"))?;
    Ok(numbers.into_iter().map(|number| number as u8).collect())
}

fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String, Rejection> {
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Kind::BadKey.because(format!("the bytes are not {}", encoding.name()))),
    }
}
