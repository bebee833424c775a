//! Any bytes are a rejection, or a record whose untouched fields outlast an edit.
#![no_main]

use std::sync::LazyLock;

use inlay_fuzz::codec::Format;
use inlay_fuzz::formats::Job;

static JOB: LazyLock<Job> =
    LazyLock::new(|| Job::new(Format::Avro, include_str!("../schemas/record.avsc")));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| JOB.run(bytes));
