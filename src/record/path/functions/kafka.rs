//! Reads a record's Kafka key and headers.

use crate::record::json::{CHILD_SIZE, Json};
use crate::record::path::value::Values;
use crate::record::path::{Cursor, Path, Scope, Value};
use crate::record::{Kind, Rejection};

/// What a message says of a key or a header that is not text.
pub struct BinaryPart {
    name: &'static str,
    /// The call that gives its bytes.
    bytes: &'static str,
}

pub const KEY: BinaryPart = BinaryPart { name: "key", bytes: "kafkaKeyBytes()" };
pub const HEADER: BinaryPart = BinaryPart { name: "header", bytes: "kafkaHeaderBytes(name)" };

pub fn text<'a>(bytes: Option<&'a [u8]>, part: &BinaryPart) -> Result<Values<'a>, Rejection> {
    bytes.into_iter().map(|bytes| Ok(Value::Text(as_text(bytes, part)?.into()))).collect()
}

pub(super) fn select_in_key<'a>(path: &Path, scope: &Scope<'a>) -> Result<Values<'a>, Rejection> {
    let key = match (scope.envelope.decoded_key, scope.envelope.key) {
        (Some(decoded), _) => decoded.as_ref().map_err(Clone::clone)?,
        (None, _) if let Some(view) = scope.envelope.respelt_key => view.text(),
        (None, Some(key)) => as_text(key, &KEY)?,
        (None, None) => return Ok(Values::new()),
    };
    let json = Json::parse_within(key, scope.room() / CHILD_SIZE)
        .map_err(|_| Kind::BadKey.because("the Kafka key is not JSON"))?;
    // A scope of its own, since what the record's scope remembers is about the record.
    let inner = Scope::new(scope.envelope, key.len(), scope.room());
    path.select(&Cursor::root(&json), &inner)
}

/// A small binary number is valid UTF-8, and as text it would miss in silence.
fn as_text<'a>(bytes: &'a [u8], part: &BinaryPart) -> Result<&'a str, Rejection> {
    // Zero bytes lead most numbers. Other control characters may be separators in a text key.
    let starts_as_number = matches!(bytes, [0, ..] | [1..=8, _, _, _]);
    let BinaryPart { name, bytes: call } = part;
    let problem = match (str::from_utf8(bytes), bytes.len()) {
        (Ok(text), _) if !starts_as_number => return Ok(text),
        (_, length @ (4 | 8)) => {
            let serializer = if length == 4 { "IntegerSerializer" } else { "LongSerializer" };
            format!(
                "is not text, but {length} bytes such as Java's {serializer} writes; read that with `toDecimal({call}, 0)`"
            )
        }
        _ if starts_as_number => format!(
            "is not text: it starts with a zero byte, as a binary number or Confluent's wire format does; a key with a schema id needs schema_registry.url, and `{call}` gives the bytes"
        ),
        _ => format!("is not UTF-8; `{call}` gives its bytes"),
    };
    Err(Kind::BadKey.because(format!("the Kafka {name} {problem}")))
}
