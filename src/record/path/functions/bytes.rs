//! Bytes, which paths see as Base64: what they can be read as, and which fields hold them.

use std::borrow::Cow;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use crate::record::json::{Json, Shape};
use crate::record::path::number::{self, Number};
use crate::record::path::{Cursor, Move, Scope, Value};
use crate::record::{InputSchema, Kind, Rejection, is_part_of};

#[derive(Clone, Copy, Debug)]
pub enum BytesAs {
    Hex,
    Uuid,
    Address,
    Decimal,
}

impl BytesAs {
    /// `parameters` are the arguments after the first. A null stands for no result.
    pub fn read<'a>(self, value: Value<'a>, parameters: &[String]) -> Result<Value<'a>, Rejection> {
        // Where a schema says that bytes are a UUID or a decimal, paths see them as that already.
        match (self, value.shape()) {
            (Self::Uuid, Shape::String) if let Some(uuid) = hyphenated_uuid(&value.text()?) => {
                return Ok(Value::Text(uuid.to_string().into()));
            }
            (Self::Decimal, Shape::Number) => return already_decimal(value, &parameters[0]),
            _ => {}
        }
        let bytes = bytes_of(&value)?;
        let wrong_length = |wanted: &str| {
            Kind::BadKey.because(format!("found {} bytes, and {wanted}", bytes.len()))
        };
        let text = match self {
            Self::Hex => hex(&bytes),
            // A Protobuf field of bytes that is not set is empty.
            _ if bytes.is_empty() => return Ok(Value::Json("null".into())),
            Self::Uuid => {
                Uuid::from_slice(&bytes).map_err(|_| wrong_length("a UUID has 16"))?.to_string()
            }
            Self::Address => {
                address(&bytes).ok_or_else(|| wrong_length("an address has 4 or 16"))?.to_string()
            }
            Self::Decimal => {
                let scale = number::read_scale(&parameters[0])?;
                return Number::from_bytes(&bytes, scale).map(Value::from);
            }
        };
        Ok(Value::Text(text.into()))
    }
}

/// No other spelling is taken, since 32 hexadecimal digits are valid Base64 too.
fn hyphenated_uuid(text: &str) -> Option<Uuid> {
    text.parse().ok().filter(|_| text.len() == uuid::fmt::Hyphenated::LENGTH)
}

/// Any other number may be a count of cents, and to pass that on would be wrong a hundredfold.
fn already_decimal<'a>(number: Value<'a>, scale: &str) -> Result<Value<'a>, Rejection> {
    if number.number()?.places() == number::read_scale(scale)?.max(0) {
        return Ok(number);
    }
    Err(Kind::BadKey.because(
        "found a number where bytes are needed; to move its point, write `divide(n, 100, 2)`, and to change its places `round(n, 2)`",
    ))
}

/// An IPv4 address that is mapped into IPv6 is given as IPv4, as the search server does.
fn address(bytes: &[u8]) -> Option<IpAddr> {
    let version_4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    let address = version_4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
    address.ok().map(|address| address.to_canonical())
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 0xf]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

pub fn as_base64<'a>(bytes: &[u8]) -> Value<'a> {
    Value::Text(BASE64_STANDARD.encode(bytes).into())
}

/// Reads Base64, or an array of bytes. Those may be signed, as Java writes them.
pub fn bytes_of(value: &Value<'_>) -> Result<Vec<u8>, Rejection> {
    match value.shape() {
        Shape::String => BASE64_STANDARD.decode(&*value.text()?).map_err(|_| {
            Kind::BadKey.because("the text is not padded, standard Base64, so it holds no bytes")
        }),
        Shape::Array => {
            let is_byte = |number: &i16| (-128..=255).contains(number);
            let numbers = serde_json::from_str::<Vec<i16>>(&value.text()?)
                .ok()
                .filter(|numbers| numbers.iter().all(is_byte))
                .ok_or_else(|| Kind::BadKey.because("the array is not one of bytes"))?;
            Ok(numbers.into_iter().map(|number| number as u8).collect())
        }
        other => Err(Kind::BadKey.because(format!("found {other} where bytes are needed"))),
    }
}

/// Whether the value lies in a decoded record or key, at a place where the schema has bytes.
pub fn is_bytes<'a>(
    value: &Value<'a>,
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<bool, Rejection> {
    let Value::Json(Cow::Borrowed(text)) = value else { return Ok(false) };
    let envelope = scope.envelope;
    if let (Some(schema), Some(Ok(key))) = (envelope.key_schema, envelope.decoded_key)
        && is_part_of(text, key)
    {
        return is_bytes_in(&Json::trusted(key), schema, text, scope);
    }
    match envelope.value_schema {
        Some(schema) => is_bytes_in(at.record().node, schema, text, scope),
        None => Ok(false),
    }
}

fn is_bytes_in(
    root: &Json<'_>,
    schema: &dyn InputSchema,
    text: &str,
    scope: &Scope<'_>,
) -> Result<bool, Rejection> {
    let (mut node, mut path) = (root, Vec::new());
    while matches!(node.shape(), Shape::Object | Shape::Array) {
        scope.open(node)?;
        scope.spend(node.children().len() / 8)?;
        let mut children = node.children().iter();
        let Some(child) = children.find(|child| is_part_of(text, child.value.original_text()))
        else {
            return Ok(false);
        };
        let is_element = node.shape() == Shape::Array;
        path.push(if is_element { Move::Children } else { Move::member(&child.plain_name()) });
        node = &child.value;
    }
    schema.has_bytes_at(&path)
}
