//! Any value and header are plain, a rejection, or a frame around the value's last bytes.
#![no_main]

use std::sync::LazyLock;

use inlay_fuzz::codec::{Decoder, Format, Frame, IdKind, VALUE_HEADERS};
use inlay_fuzz::formats::{BOUNDS, Job};
use inlay_fuzz::record::OwnedRecord;

static JOB: LazyLock<Job> =
    LazyLock::new(|| Job::new(Format::Protobuf, include_str!("../schemas/record.proto")));

// A header, if there is one, follows the first bar.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == b'|');
    let (value, header) = (parts.next().unwrap_or_default(), parts.next());
    for (name, long_ids) in
        [("__value_schema_id", None), ("apicurio.value.globalId", Some(IdKind::Global))]
    {
        let headers = vec![(name.to_owned(), header.map(Vec::from))];
        let headers = OwnedRecord { headers, ..OwnedRecord::default() };
        if let Ok(Some(frame)) = Frame::find(value, Some(&headers), &VALUE_HEADERS, long_ids)
            && let Ok((indexes, record)) = JOB.input.split(&frame)
        {
            assert!(value.ends_with(record) && !indexes.is_empty());
            let decoder = Decoder::new(&JOB.input, &indexes);
            let _ = decoder.map(|decoder| decoder.decode(record, None, BOUNDS));
        }
    }
});
