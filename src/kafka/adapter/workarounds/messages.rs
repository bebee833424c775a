//! What rdkafka 0.40 does not tell of a record: its leader epoch, and its headers, on whose names
//! the crate's own accessors panic if they are not UTF-8.

use std::ffi::{CStr, CString};
use std::ptr;

use rdkafka::bindings::*;
use rdkafka::error::IsError;
use rdkafka::message::{BorrowedHeaders, BorrowedMessage, Header, OwnedHeaders};

use crate::record;

pub fn leader_epoch(message: &BorrowedMessage<'_>) -> i32 {
    // SAFETY: the message is alive, and the call only reads it.
    unsafe { rd_kafka_message_leader_epoch(message.ptr()) }
}

#[derive(Clone, Default)]
pub struct RecordHeaders(OwnedHeaders);

impl RecordHeaders {
    pub fn copy_of(headers: &BorrowedHeaders) -> Self {
        Self(headers.detach())
    }

    pub fn into_native(self) -> OwnedHeaders {
        self.0
    }

    pub fn with(self, name: &str, value: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        Self(self.0.insert(Header { key: name, value: Some(value.as_ref()) }))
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

impl record::Headers for RecordHeaders {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.iter().filter(|(found, _)| *found == name.as_bytes()).last()?.1
    }
}
