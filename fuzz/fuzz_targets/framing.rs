//! Any value and header are plain, a rejection, or a frame around the value's last bytes.
#![no_main]

use std::sync::LazyLock;

use inlay_fuzz::codec::{Decoder, Format, Frame};
use inlay_fuzz::formats::{BOUNDS, Job};

static JOB: LazyLock<Job> =
    LazyLock::new(|| Job::new(Format::Protobuf, include_str!("../schemas/record.proto")));

// A header, if there is one, follows the first bar.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == b'|');
    let (value, header) = (parts.next().unwrap_or_default(), parts.next());
    if let Ok(Some(frame)) = Frame::read(value, header)
        && let Ok((indexes, record)) = JOB.input.split(&frame)
    {
        assert!(value.ends_with(record) && !indexes.is_empty());
        let _ =
            Decoder::new(&JOB.input, &indexes).map(|decoder| decoder.decode(record, None, BOUNDS));
    }
});
