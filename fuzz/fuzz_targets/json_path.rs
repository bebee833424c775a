//! Any JsonPath is refused or runs, and what it selects is one line of JSON.
#![no_main]

use inlay_fuzz::json_path::{Dialect, Document, JsonPath};
use inlay_fuzz::{assert_is_json, path_and_record};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, record) = path_and_record(input);
    let path = match JsonPath::parse(
        source,
        Dialect { dotted_names: input.len() % 2 == 1, has_distance: true },
    ) {
        Ok(path) => path,
        Err(error) => return drop(error.to_string()),
    };
    if let Ok(Some(text)) = path.select(&Document {
        id: r#""1""#,
        index: r#""i""#,
        score: Some("1.0"),
        distance: None,
        source: record,
    }) {
        assert_is_json(&text);
        assert!(!text.contains('\n'));
    }
});
