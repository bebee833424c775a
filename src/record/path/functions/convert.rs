//! The functions that turn one kind of value into another.

use bigdecimal::RoundingMode;
use encoding_rs::{Encoding, UTF_16BE};
use serde_json::value::RawValue;

use super::bytes::{BytesAs, bytes_of};
use super::date::{self, DatePattern};
use super::text;
use crate::record::json::{self, Shape};
use crate::record::path::{Value, number};
use crate::record::{Kind, Rejection};

#[derive(Debug)]
pub enum ValueConversion {
    /// With a charset, an array of bytes or a field of bytes is decoded.
    ToString(Option<&'static Encoding>),
    ToNumber,
    Round(RoundingMode),
    /// Without a pattern it reads ISO 8601.
    ToDate(Option<DatePattern>),
    Format(DatePattern),
    EscapeJson,
    UnescapeJson,
    FromBytes(BytesAs),
    Split,
    Suffixes,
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
                Value::Text(decode(&bytes_of(&value)?, encoding)?.into())
            }
            (Self::ToString(Some(encoding)), Shape::String) if is_bytes(&value)? => {
                Value::Text(decode(&bytes_of(&value)?, encoding)?.into())
            }
            (Self::ToString(_), _) => Value::Text(value.text()?.into_owned().into()),
            (Self::ToNumber | Self::ToDate(None), Shape::Number) => value,
            // Any other number is taken for a date already.
            (Self::ToDate(Some(pattern)), Shape::Number) if !pattern.may_spell(&value.text()?) => {
                value
            }
            (Self::ToNumber, _) => value.number()?.with_point().into(),
            (Self::Round(mode), _) => {
                let places = parameters.first().map_or(Ok(0), |text| number::read_places(text))?;
                value.number()?.round(places, *mode)?.into()
            }
            (Self::FromBytes(reading), _) => reading.read(value, parameters)?,
            (Self::Split, _) => {
                Value::Json(text::split(&value.scalar_text()?, &parameters[0])?.into())
            }
            (Self::Suffixes, _) => {
                Value::Json(text::suffixes(&value.scalar_text()?, &parameters[0])?.into())
            }
            (Self::ToDate(None), _) => date::read_iso_8601(&value.scalar_text()?)?.into(),
            (Self::ToDate(Some(pattern)), _) => pattern.read(&value.scalar_text()?, zone)?.into(),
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

fn decode(bytes: &[u8], encoding: &'static Encoding) -> Result<String, Rejection> {
    match encoding.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Kind::BadKey.because(format!("the bytes are not {}", encoding.name()))),
    }
}
