//! The parsers that meet users' text, compiled from inlay's own sources without its clients.
#![allow(dead_code, clippy::new_without_default)]

#[path = "../../src/codec/mod.rs"]
pub mod codec;
pub mod formats;
#[path = "../../src/rules/json_path/mod.rs"]
pub mod json_path;
#[path = "../../src/record/mod.rs"]
pub mod record;
#[path = "../../src/suggest.rs"]
mod suggest;

/// An input is a path, a line break, and a record to try it on.
pub fn path_and_record(input: &str) -> (&str, record::json::Json<'_>) {
    const FALLBACK: &str =
        r#"{"a":{"b":[1,"x",null,{"c":1.50}],"a.b":"\u00e9"},"b":"2025-03-01","c":[[]]}"#;
    let (path, text) = input.split_once('\n').unwrap_or((input, FALLBACK));
    let parse = |text: &'_ str| record::parse(text.as_bytes(), 1 << 20).is_ok();
    let text = if parse(text) { text } else { FALLBACK };
    (path, record::parse(text.as_bytes(), 1 << 20).expect("tried just above"))
}

pub fn assert_is_json(text: &str) {
    assert!(serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok(), "not JSON: {text}");
}
