//! librdkafka 2.16 offers no way to change the size of a running consumer's fetches, although it
//! reads that setting anew for each one.

use std::ffi::CString;
use std::ptr;

use rdkafka::bindings::{rd_kafka_conf, rd_kafka_conf_set};
use rdkafka::client::{Client, ClientContext};

pub fn set_fetch_size<C: ClientContext>(client: &Client<C>, bytes: usize) {
    let value = CString::new(bytes.to_string()).expect("digits are not NUL");
    // SAFETY: the settings live as long as the client. For this property the call stores one
    // aligned integer, and the threads that fetch may use either the old value or the new.
    unsafe {
        let settings = rd_kafka_conf(client.native_ptr()).cast_mut();
        rd_kafka_conf_set(
            settings,
            c"fetch.max.bytes".as_ptr(),
            value.as_ptr(),
            ptr::null_mut(),
            0,
        );
    }
}
