//! Reads a record's Kafka key and headers.

use crate::record::json::{CHILD_SIZE, Json};
use crate::record::path::value::Values;
use crate::record::path::{Cursor, Path, Scope, Value};
use crate::record::{Kind, Rejection};

/// `what` is the key, a header or the topic.
pub fn text<'a>(bytes: Option<&'a [u8]>, what: &str) -> Result<Values<'a>, Rejection> {
    bytes.into_iter().map(|bytes| Ok(Value::Text(as_text(bytes, what)?.into()))).collect()
}

pub(super) fn select_in_key<'a>(path: &Path, scope: &Scope<'a>) -> Result<Values<'a>, Rejection> {
    let key = match (scope.envelope.decoded_key, scope.envelope.key) {
        (Some(decoded), _) => decoded.as_ref().map_err(Clone::clone)?,
        (None, _) if let Some(view) = scope.envelope.respelt_key => view.text(),
        (None, Some(key)) => as_text(key, "key")?,
        (None, None) => return Ok(Values::new()),
    };
    let json = Json::parse_within(key, scope.room() / CHILD_SIZE)
        .map_err(|_| Kind::BadKey.because("the Kafka key is not JSON"))?;
    // A scope of its own, since what the record's scope remembers is about the record.
    let inner = Scope::new(scope.envelope, key.len(), scope.room());
    path.select(&Cursor::root(&json), &inner)
}

/// A small binary number is valid UTF-8, and as text it would miss in silence.
fn as_text<'a>(bytes: &'a [u8], what: &str) -> Result<&'a str, Rejection> {
    // Zero bytes lead most numbers. Other control characters may be separators in a text key.
    let starts_as_number = matches!(bytes, [0, ..] | [1..=8, _, _, _]);
    let problem = match (str::from_utf8(bytes), bytes.len()) {
        (Ok(text), _) if !starts_as_number => return Ok(text),
        (_, 8) => {
            "is not text, but 8 bytes such as Java's LongSerializer writes; have the producer use StringSerializer, or read the number from the record's value"
        }
        (_, 4) => {
            "is not text, but 4 bytes such as Java's IntegerSerializer writes; have the producer use StringSerializer, or read the number from the record's value"
        }
        _ if starts_as_number => {
            "is not text: it starts with a zero byte, as a binary number or Schema Registry framing does; a framed key needs schema_registry.url"
        }
        _ => "is not UTF-8",
    };
    Err(Kind::BadKey.because(format!("the Kafka {what} {problem}")))
}
