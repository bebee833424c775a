//! Records: lazily opened JSON, record paths, and the reasons to reject a record. No I/O.

mod copies;
mod date_format;
pub mod dotted;
pub mod foreign;
pub mod json;
mod named;
mod owned;
pub mod path;
mod rejection;
mod respelt;
pub mod scan;
mod tail;
mod value_type;

pub use copies::Copies;
pub use date_format::{DateFormat, EpochUnit, ShortNumbers};
pub(crate) use named::named_enum;
pub use owned::{OwnedHeader, OwnedRecord};
pub use rejection::{Kind, Rejection};
pub use respelt::{Respelt, RespeltKind, RespeltValue};
pub use tail::{Addition, Tail, Written};
pub use value_type::{CopiedDate, Formula, MAX_DIGITS, PRECISION, QUOTIENT_PLACES, ValueType};

use json::Json;

/// What paths read beside a record's value. A record from a file has only `now`.
#[derive(Clone, Copy, Default)]
pub struct Envelope<'a> {
    pub key: Option<&'a [u8]>,
    /// The key as JSON, if it is framed and some path reads it.
    pub decoded_key: Option<&'a Result<String, Rejection>>,
    /// The schemas that the key and the value were decoded by, if they were.
    pub key_schema: Option<&'a dyn InputSchema>,
    pub value_schema: Option<&'a dyn InputSchema>,
    /// The key and the value as paths see them, if Kafka Connect wrote a decimal or a time there.
    pub respelt_key: Option<&'a Respelt>,
    pub respelt_value: Option<&'a Respelt>,
    pub topic: Option<&'a str>,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub headers: Option<&'a dyn Headers>,
    /// What `now()` gives. Unless a tool names it, it is set before the record is opened.
    pub now: Option<i64>,
}

pub trait Headers: Sync {
    /// The value of the last header of this name.
    fn last(&self, name: &str) -> Option<&[u8]>;
}

/// What the JSON of a decoded record does not show.
pub trait InputSchema: Sync {
    /// Whether the string at this path is Base64 that stands for bytes.
    fn has_bytes_at(&self, path: &[path::Move]) -> Result<bool, Rejection>;

    /// Whether a null is left out of the JSON, as an unset Protobuf field is.
    fn omits_nulls(&self) -> bool;
}

/// Whether `part` is a slice of this very text, and not merely equal to one.
pub fn is_part_of(part: &str, text: &str) -> bool {
    text.as_bytes().as_ptr_range().contains(&part.as_ptr())
}

/// Checks that `bytes` are one JSON object, and opens its top level within `room` bytes.
pub fn parse(bytes: &[u8], room: usize) -> Result<Json<'_>, Rejection> {
    parse_for_job(bytes, room, false)
}

/// The same for a job, which may also take arrays.
pub fn parse_for_job(bytes: &[u8], room: usize, takes_arrays: bool) -> Result<Json<'_>, Rejection> {
    let not_json = |reason: String| {
        Kind::InvalidJson
            .because(format!("the value {}", foreign::explain(bytes).unwrap_or(reason)))
    };
    let text = str::from_utf8(bytes).map_err(|error| not_json(format!("is not UTF-8: {error}")))?;
    let text = text.trim_start_matches('\u{feff}');
    let json = Json::parse_within(text, room / json::CHILD_SIZE).map_err(|error| {
        if error.is_data() {
            return Rejection::out_of_memory();
        }
        let hint = if is_at_non_finite_number(text, &error) {
            "; JSON has no NaN or Infinity, so the producer has to write null"
        } else {
            ""
        };
        not_json(format!("is not JSON: {error} of the value{hint}"))
    })?;
    match json.shape() {
        json::Shape::Object => Ok(json),
        json::Shape::Array if takes_arrays => {
            json.open_within(room / json::CHILD_SIZE).ok_or_else(Rejection::out_of_memory)?;
            Ok(json)
        }
        json::Shape::Array => Err(Kind::NotAnObject.because(
            "a record must be an object, not an array, unless every lookup has `each: /*`",
        )),
        other => Err(Kind::NotAnObject.because(format!("a record must be an object, not {other}"))),
    }
}

/// Opens only the members that pass the filter. `None` if [`parse_for_job`] has to do it.
pub fn parse_filtered<'a>(
    bytes: &'a [u8],
    room: usize,
    filter: &json::MemberFilter,
) -> Option<Json<'a>> {
    Json::parse_filtered(str::from_utf8(bytes).ok()?, room / json::CHILD_SIZE, filter)
}

fn is_at_non_finite_number(text: &str, error: &serde_json::Error) -> bool {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    rest.starts_with("NaN") || rest.starts_with("Infinity")
}
