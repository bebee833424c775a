//! A record's headers, read without rdkafka 0.40's accessors, which panic on a name that is not UTF-8.

use std::ffi::{CStr, CString};
use std::ptr;

use rdkafka::bindings::{rd_kafka_header_get_all, rd_kafka_header_remove, rd_kafka_headers_t};
use rdkafka::error::IsError;
use rdkafka::message::{BorrowedHeaders, OwnedHeaders};

use crate::record;

pub struct Headers(OwnedHeaders);

impl Headers {
    pub fn copy_of(headers: &BorrowedHeaders) -> Self {
        Self(headers.detach())
    }

    pub fn for_producer<'n>(&self, left_out: impl Iterator<Item = &'n str>) -> OwnedHeaders {
        let mut copy = Self(self.0.clone());
        for name in left_out {
            copy.remove(name);
        }
        copy.0
    }

    /// Each header's name and value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        (0..).map_while(|index| {
            let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
            // SAFETY: the list lives as long as `self`. On success librdkafka points `name` at a
            // C string and `value` at `size` bytes or null, both owned by the list.
            unsafe {
                let error =
                    rd_kafka_header_get_all(self.native(), index, &mut name, &mut value, &mut size);
                (!error.is_error()).then(|| {
                    let value =
                        (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast(), size));
                    (CStr::from_ptr(name).to_bytes(), value)
                })
            }
        })
    }

    pub fn remove(&mut self, name: &str) {
        if let Ok(name) = CString::new(name) {
            // SAFETY: `&mut self` rules out any slice that `iter` gave.
            unsafe { rd_kafka_header_remove(self.native(), name.as_ptr()) };
        }
    }

    /// rdkafka's `&BorrowedHeaders` is the native list's address.
    fn native(&self) -> *mut rd_kafka_headers_t {
        ptr::from_ref(self.0.as_borrowed()).cast_mut().cast()
    }
}

impl record::Headers for Headers {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|(found, _)| *found == name.as_bytes()).last()?.1
    }
}
