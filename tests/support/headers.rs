//! Headers whose names need not be UTF-8, which rdkafka's own accessors can neither write nor read.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::{ptr, slice};

use rdkafka::bindings::{rd_kafka_header_add, rd_kafka_header_get_all};
use rdkafka::message::{BorrowedHeaders, Headers, OwnedHeaders};

pub type Header = (Vec<u8>, Option<Vec<u8>>);

pub fn write(headers: &[Header]) -> OwnedHeaders {
    let list = OwnedHeaders::new();
    for (name, value) in headers {
        let (value, size) =
            value.as_ref().map_or((ptr::null(), 0), |value| (value.as_ptr(), value.len()));
        // SAFETY: a `&BorrowedHeaders` is the native list's address, and both slices are copied.
        unsafe {
            rd_kafka_header_add(
                ptr::from_ref(list.as_borrowed()).cast_mut().cast(),
                name.as_ptr().cast(),
                name.len().cast_signed(),
                value.cast(),
                size.cast_signed(),
            )
        };
    }
    list
}

pub fn read(list: &BorrowedHeaders) -> Vec<Header> {
    let header = |index| {
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        // SAFETY: the index is in range, so `name` becomes a C string and `value` null or `size` bytes.
        unsafe {
            let list = ptr::from_ref(list).cast();
            rd_kafka_header_get_all(list, index, &mut name, &mut value, &mut size);
            let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast::<u8>(), size));
            (CStr::from_ptr(name).to_bytes().to_vec(), value.map(Vec::from))
        }
    };
    (0..list.count()).map(header).collect()
}
