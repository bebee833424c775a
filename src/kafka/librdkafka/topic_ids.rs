//! librdkafka 2.16 reads on at its old offset when a topic is deleted and made again, and rdkafka
//! 0.40 does not offer the topic ids that show this.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::IsError;

pub type TopicId = (i64, i64);

/// Each topic's id, or `None` if it does not exist. Leaves out those of which the brokers cannot tell.
pub fn topic_ids<C: ClientContext>(
    client: &Client<C>,
    topics: &[&str],
    timeout: Duration,
) -> BTreeMap<String, Option<TopicId>> {
    let names: Vec<_> = topics.iter().filter_map(|name| CString::new(*name).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (native, millis) = (client.native_ptr(), timeout.as_millis() as i32);
    let mut ids = BTreeMap::new();
    // SAFETY: the request copies the collection and the options, and holds the queue for itself.
    // The event owns all that is read from it, and each object is destroyed once.
    unsafe {
        let collection =
            rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
        let options = rd_kafka_AdminOptions_new(
            native,
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        );
        rd_kafka_AdminOptions_set_request_timeout(options, millis, ptr::null_mut(), 0);
        let queue = rd_kafka_queue_new(native);
        rd_kafka_DescribeTopics(native, collection, options, queue);
        // The request's own timeout brings an event.
        let event = rd_kafka_queue_poll(queue, 2 * millis);
        if !event.is_null() {
            if !rd_kafka_event_error(event).is_error() {
                read_result(rd_kafka_event_DescribeTopics_result(event), &mut ids);
            }
            rd_kafka_event_destroy(event);
        }
        rd_kafka_queue_destroy(queue);
        rd_kafka_AdminOptions_destroy(options);
        rd_kafka_TopicCollection_destroy(collection);
    }
    ids
}

/// # Safety
///
/// `result` is null, or belongs to an event that is alive.
unsafe fn read_result(
    result: *const rd_kafka_DescribeTopics_result_t,
    ids: &mut BTreeMap<String, Option<TopicId>>,
) {
    if result.is_null() {
        return;
    }
    // SAFETY: the result holds `count` descriptions, each with a name, and with an error or an id.
    unsafe {
        let mut count = 0;
        let topics = rd_kafka_DescribeTopics_result_topics(result, &mut count);
        for position in 0..count {
            let topic = *topics.add(position);
            let name = CStr::from_ptr(rd_kafka_TopicDescription_name(topic))
                .to_string_lossy()
                .into_owned();
            let error = rd_kafka_TopicDescription_error(topic);
            if error.is_null() || !rd_kafka_error_code(error).is_error() {
                let id = rd_kafka_TopicDescription_topic_id(topic);
                let halves = (
                    rd_kafka_Uuid_most_significant_bits(id),
                    rd_kafka_Uuid_least_significant_bits(id),
                );
                ids.insert(name, Some(halves));
            } else if rd_kafka_error_code(error)
                == rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
            {
                ids.insert(name, None);
            }
        }
    }
}
