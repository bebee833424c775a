//! Any bytes are a record or a rejection, and opening a record to the bottom changes no token.
#![no_main]

use inlay_fuzz::assert_is_json;
use inlay_fuzz::record::json::{Json, MemberFilter, compact};

fn open_everything(json: &mut Json<'_>, depth: usize) {
    json.visible_positions();
    for position in (0..json.children().len()).filter(|_| depth < 64) {
        open_everything(json.child_mut(position), depth + 1);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let parsed = inlay_fuzz::record::parse(bytes, 1 << 20);
    if let Ok(text) = str::from_utf8(bytes)
        && inlay_fuzz::record::scan::scan(text, |_| Some(())).is_some()
    {
        assert_is_json(text);
    }
    let filter = MemberFilter::new(["a"], false).expect("the name is not empty");
    if let Some(mut filtered) = inlay_fuzz::record::parse_filtered(bytes, 1 << 20, &filter) {
        let mut whole = parsed.clone().expect("it was valid when it was filtered");
        for record in [&mut filtered, &mut whole] {
            open_everything(record, 0);
        }
        assert_eq!(compact(&filtered.text()), compact(&whole.text()));
    }
    if let Ok(mut record) = parsed {
        let before = compact(record.original_text());
        assert_is_json(record.original_text());
        open_everything(&mut record, 0);
        assert_eq!(compact(&record.text()), before);
    }
});
