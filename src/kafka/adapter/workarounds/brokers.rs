//! Gives a consumer its brokers back.
//!
//! A cluster that wakes from an outage can reply that it has no brokers. librdkafka 2.16 then forgets
//! them all, `bootstrap.servers` too, and often never connects again.
//! See <https://github.com/confluentinc/librdkafka/issues/5301>.

use std::ffi::CString;

use rdkafka::bindings::{rd_kafka_brokers_add, rd_kafka_brokers_learned_ids, rd_kafka_mem_free};
use rdkafka::client::{Client, ClientContext};

pub fn knows_a_broker<C: ClientContext>(client: &Client<C>) -> bool {
    let (native, mut count) = (client.native_ptr(), 0);
    // SAFETY: the client outlives both calls, and the list is ours to free.
    unsafe { rd_kafka_mem_free(native, rd_kafka_brokers_learned_ids(native, &mut count).cast()) };
    count > 0
}

pub fn add_brokers<C: ClientContext>(client: &Client<C>, brokers: &str) {
    if let Ok(brokers) = CString::new(brokers) {
        // SAFETY: any thread may call this, and librdkafka copies the string.
        unsafe { rd_kafka_brokers_add(client.native_ptr(), brokers.as_ptr()) };
    }
}
