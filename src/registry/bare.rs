//! Names the records that a job with `schema` is given, and that are not bare Avro or Protobuf.

use serde::de::IgnoredAny;

use crate::codec::{Format, VALUE_HEADERS};
use crate::record::{Envelope, Kind, Rejection, foreign};

const USE_REGISTRY: &str = "use `schema_registry` in place of `schema`";

/// For a record that might decode by chance.
pub fn refusal(format: Format, bytes: &[u8], envelope: &Envelope<'_>) -> Option<Rejection> {
    if let Some(explanation) = VALUE_HEADERS.explain(envelope.headers) {
        let message = format!("the value {explanation}, in place of `schema`");
        return Some(Kind::InvalidRecord.because(message));
    }
    // To Protobuf a brace starts an unknown group, and a bar ends one.
    (format == Format::Protobuf && bytes.starts_with(b"{") && is_json(bytes)).then(not_for_json)
}

/// Adds the likely cause to the rejection of bytes that did not decode.
pub fn explain_misfit(format: Format, bytes: &[u8], misfit: Rejection) -> Rejection {
    if misfit.kind != Kind::InvalidRecord {
        return misfit;
    }
    if is_json(bytes) {
        return not_for_json();
    }
    let is_after_length = || {
        let split = foreign::split_sized(bytes);
        split.is_some_and(|(message, rest)| rest.is_empty() && foreign::is_protobuf(message))
    };
    let cause = match (foreign::explain_by_first_bytes(bytes), bytes) {
        (Some(explanation), _) => format!("it {explanation}"),
        (None, [0, 0, _, _, _, ..]) => {
            format!("it looks like Confluent's wire format; if it has a schema id, {USE_REGISTRY}")
        }
        _ if format == Format::Protobuf && is_after_length() => {
            "it starts with its own length, as a delimited message does; have the producer leave that out".into()
        }
        _ => "is schema.file exactly the schema that its producer uses?".into(),
    };
    Rejection { message: format!("{}; {cause}", misfit.message), ..misfit }
}

fn is_json(bytes: &[u8]) -> bool {
    let text = str::from_utf8(bytes).unwrap_or_default().trim_start_matches('\u{feff}');
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

fn not_for_json() -> Rejection {
    Kind::InvalidRecord.because(
        "the value is JSON, and with `schema` every value is read by schema.file; read JSON with a job that has no `schema`",
    )
}
