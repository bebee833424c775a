//! librdkafka 2.16 reads on at its old offset when a topic is deleted and made again, and rdkafka
//! 0.40 does not offer the topic ids that show this.
//! See <https://github.com/confluentinc/librdkafka/issues/3255>.

use std::ffi::{CStr, CString};
use std::ptr;
use std::time::Duration;

use rdkafka::bindings::*;
use rdkafka::client::{Client, ClientContext};
use rdkafka::error::{IsError, KafkaError, KafkaResult, RDKafkaErrorCode};

use crate::kafka::partitions::TopicUuid;
use crate::kafka::seam::{TopicDescription, TopicDescriptions};

pub fn describe_topics<C: ClientContext>(
    client: &Client<C>,
    topics: &[String],
    timeout: Duration,
) -> KafkaResult<TopicDescriptions> {
    if topics.is_empty() {
        return Ok(TopicDescriptions::new());
    }
    let names: Vec<_> = topics.iter().filter_map(|name| CString::new(name.as_str()).ok()).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let (native, millis) = (client.native_ptr(), timeout.as_millis() as i32);
    let mut described = Err(KafkaError::MetadataFetch(RDKafkaErrorCode::OperationTimedOut));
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
            let error = rd_kafka_event_error(event);
            described = if error.is_error() {
                Err(KafkaError::MetadataFetch(error.into()))
            } else {
                Ok(read_result(rd_kafka_event_DescribeTopics_result(event)))
            };
            rd_kafka_event_destroy(event);
        }
        rd_kafka_queue_destroy(queue);
        rd_kafka_AdminOptions_destroy(options);
        rd_kafka_TopicCollection_destroy(collection);
    }
    described
}

/// # Safety
///
/// `result` is null, or belongs to an event that is alive.
unsafe fn read_result(result: *const rd_kafka_DescribeTopics_result_t) -> TopicDescriptions {
    let mut described = TopicDescriptions::new();
    if result.is_null() {
        return described;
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
                let halves = [
                    rd_kafka_Uuid_most_significant_bits(id),
                    rd_kafka_Uuid_least_significant_bits(id),
                ];
                let mut partitions = 0;
                rd_kafka_TopicDescription_partitions(topic, &mut partitions);
                let description =
                    TopicDescription { id: known_id(halves), partitions: partitions as i32 };
                described.insert(name, Some(description));
            } else if rd_kafka_error_code(error)
                == rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
            {
                described.insert(name, None);
            }
        }
    }
    described
}

/// Zeros stand for "none". Taken for an id, they would change at an upgrade of the brokers.
fn known_id(id: TopicUuid) -> Option<TopicUuid> {
    Some(id).filter(|id| *id != [0, 0])
}

#[cfg(test)]
mod tests {
    use rdkafka::ClientConfig;
    use rdkafka::producer::{BaseProducer, Producer};
    use rdkafka::types::RDKafkaApiKey;

    use super::*;

    #[test]
    fn a_broker_from_before_topic_ids_gives_none() {
        for (newest_version, has_id) in [(9, false), (12, true)] {
            let host: BaseProducer =
                ClientConfig::new().set("test.mock.num.brokers", "1").create().unwrap();
            let cluster = host.client().mock_cluster().unwrap();
            // SAFETY: the host has a mock cluster, and outlives the calls.
            unsafe {
                let native = rd_kafka_handle_mock_cluster(host.client().native_ptr());
                rd_kafka_mock_set_controller_id(native, 1);
            }
            cluster.apiversion(RDKafkaApiKey::Metadata, Some(0), Some(newest_version)).unwrap();
            cluster.create_topic("input", 3, 1).unwrap();
            let mut config = ClientConfig::new();
            let producer: BaseProducer =
                config.set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
            let described =
                describe_topics(producer.client(), &["input".into()], Duration::from_secs(60));
            let input = described.unwrap().remove("input").unwrap().unwrap();
            assert_eq!((input.id.is_some(), input.partitions), (has_id, 3));
        }
    }
}
