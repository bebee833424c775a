//! What librdkafka 2.16 gets wrong about a group, and what rdkafka 0.40 does not offer to notice it.

use std::ffi::CStr;

use rdkafka::ClientConfig;
use rdkafka::bindings::{rd_kafka_mem_free, rd_kafka_memberid};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;

/// `None` before the consumer has joined, and from when it learns that the group has dropped it.
/// In the middle of a rebalance, this is its only sign of that.
pub fn member_id<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> Option<Vec<u8>> {
    let native = consumer.client().native_ptr();
    // SAFETY: the consumer outlives both calls, and the string is ours to free.
    unsafe {
        let text = rd_kafka_memberid(native);
        if text.is_null() {
            return None;
        }
        let id = CStr::from_ptr(text).to_bytes().to_vec();
        rd_kafka_mem_free(native, text.cast());
        Some(id).filter(|id| !id.is_empty())
    }
}

/// Has the consumer log the line that [`is_interrupted_revoke`] looks for.
pub fn log_rejoins(config: &mut ClientConfig) {
    let contexts = config.get("debug").map_or("consumer".into(), |own| format!("{own},consumer"));
    config.set("debug", contexts).set_log_level(RDKafkaLogLevel::Debug);
}

/// If an input gains a partition while a `classic` consumer is giving some up, it joins again at once
/// and leaves the revoke half done. From then on it ignores every rebalance, and the group drops it.
pub fn is_interrupted_revoke(log_line: &str) -> bool {
    let state = log_line.split_once("from metadata change: rejoining group in state ");
    matches!(state, Some((_, "wait-unassign-call" | "wait-incr-unassign-to-complete")))
}

/// If the request for the offsets of new partitions fails, as when the coordinator moves during a
/// rebalance, the consumer may not ask again. It never reads them, nor finishes its next revoke.
pub fn is_abandoned_offset_fetch(error_reason: &str) -> bool {
    error_reason.starts_with("Failed to fetch committed offset")
}

/// Starts a rebalance when the current one is over. To be called from the rebalance callback,
/// where a subscription is put off until then, and is applied by joining again.
pub fn rejoin_after_rebalance<C: ConsumerContext>(consumer: &BaseConsumer<C>) -> KafkaResult<()> {
    let subscription = consumer.subscription()?;
    let topics = subscription.elements();
    consumer.subscribe(&Vec::from_iter(topics.iter().map(|topic| topic.topic())))
}
