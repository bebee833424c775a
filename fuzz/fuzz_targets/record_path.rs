//! Any record path is refused or runs, and what it gives or writes is JSON.
#![no_main]

use inlay_fuzz::record::Envelope;
use inlay_fuzz::record::path::{Cursor, Overwrite, RecordPath, Scope, Target};
use inlay_fuzz::{assert_is_json, path_and_record};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, record) = path_and_record(input);
    let path = match RecordPath::parse(source) {
        Ok(path) => path.per_element(),
        Err(error) => return drop(error.to_string()),
    };
    let envelope =
        Envelope { key: Some(br#"{"a":1}"#), topic: Some("t"), timestamp: Some(1), headers: None };
    let scope = Scope::new(envelope, input.len(), 1 << 24);
    for value in path.evaluate(&Cursor::root(&record), &scope).unwrap_or_default() {
        let mut text = String::new();
        if value.write_canonical(&mut text).is_ok() {
            assert_is_json(&text);
        }
    }
    if let Ok(target) = Target::parse(source) {
        let (_, mut record) = path_and_record(input);
        if target.write(&mut record, &[], r#"{"a":1}"#, Overwrite::Always).is_ok() {
            assert_is_json(&record.text());
        }
    }
});
