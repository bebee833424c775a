//! Records: lazily opened JSON, record paths, and the reasons to reject a record. No I/O.

pub mod json;
pub mod path;
mod rejection;

pub use rejection::{Kind, Rejection};

use json::Json;

/// What Kafka carries around a record's value. A record from a file has none of it.
#[derive(Clone, Copy, Default)]
pub struct Envelope<'a> {
    pub key: Option<&'a [u8]>,
    pub topic: Option<&'a str>,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub headers: Option<&'a dyn Headers>,
}

pub trait Headers: Sync {
    /// The value of the last header of this name.
    fn last(&self, name: &str) -> Option<&[u8]>;
}

/// Checks that `bytes` are one JSON object, and opens its top level.
pub fn parse(bytes: &[u8]) -> Result<Json<'_>, Rejection> {
    if let [0, _, _, _, _, ..] = bytes {
        return Err(Kind::InvalidJson.because(
            "the value starts with a zero byte, as Schema Registry framing does; \
             inlay reads plain JSON only",
        ));
    }
    let text = str::from_utf8(bytes)
        .map_err(|error| Kind::InvalidJson.because(format!("the value is not UTF-8: {error}")))?;
    let json = Json::parse(text.trim_start_matches('\u{feff}')).map_err(|error| {
        Kind::InvalidJson.because(format!("the value is not JSON: {error} of the value"))
    })?;
    match json.shape() {
        json::Shape::Object => Ok(json),
        other => Err(Kind::NotAnObject.because(format!("a record must be an object, not {other}"))),
    }
}
