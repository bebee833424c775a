//! Any record path is refused or runs, and what it gives or writes is JSON.
#![no_main]

use inlay_fuzz::record::Envelope;
use inlay_fuzz::record::path::{Context, Cursor, Overwrite, RecordPath, Scope, Target, WriteMode};
use inlay_fuzz::{assert_is_json, path_and_record};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (source, record) = path_and_record(input);
    let context = Context { dotted_names: input.len() % 2 == 1, each: Some("/a"), earlier: &[] };
    let path = match RecordPath::parse(source, context) {
        Ok(path) => path,
        Err(error) => return drop(error.to_string()),
    };
    let envelope = Envelope {
        key: Some(br#"{"a":1}"#),
        topic: Some("t"),
        timestamp: Some(1),
        now: Some(2),
        ..Envelope::default()
    };
    let scope = Scope::new(envelope, input.len(), 1 << 24);
    for value in path.evaluate(&Cursor::root(&record), &scope).unwrap_or_default() {
        let mut text = String::new();
        if value.write_canonical(&mut text).is_ok() {
            assert_is_json(&text);
        }
    }
    if let Ok(target) = Target::parse(source, context) {
        for mode in [WriteMode::Replace, WriteMode::Merge, WriteMode::Append] {
            let (_, mut record) = path_and_record(input);
            if target.write(&mut record, &[], r#"{"a":1}"#, mode, Overwrite::Always).is_ok() {
                assert_is_json(&record.text());
            }
        }
    }
    if let Ok(selector) = RecordPath::parse_selector(source, Context { each: None, ..context }) {
        let (_, mut record) = path_and_record(input);
        let scope = Scope::new(envelope, input.len(), 1 << 24);
        let mut locations = Vec::new();
        let _ = selector.locate_all(&record, &scope, |location| locations.push(location));
        locations.sort_unstable();
        record.remove(&Vec::from_iter(locations.iter().map(|location| &location[..])));
        assert_is_json(&record.text());
    }
});
