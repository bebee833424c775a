//! A commit whose result can be waited for, or not. In rdkafka 0.40 a synchronous commit has no
//! timeout, and an asynchronous one never tells how it ended.
//! See <https://github.com/fede1024/rust-rdkafka/issues/856>.

use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{IsError, KafkaError, KafkaResult};

pub struct Commit<C: ConsumerContext> {
    queue: *mut rd_kafka_queue_t,
    /// The queue must not outlive it.
    _consumer: Arc<BaseConsumer<C>>,
}

// SAFETY: any thread may use librdkafka's queues.
unsafe impl<C: ConsumerContext> Send for Commit<C> {}

impl<C: ConsumerContext> Commit<C> {
    pub fn send(
        consumer: &Arc<BaseConsumer<C>>,
        offsets: &TopicPartitionList,
    ) -> KafkaResult<Self> {
        let native = consumer.client().native_ptr();
        // SAFETY: the consumer is alive, and the request copies the list.
        unsafe {
            let commit = Self { queue: rd_kafka_queue_new(native), _consumer: consumer.clone() };
            as_result(rd_kafka_commit_queue(
                native,
                offsets.ptr(),
                commit.queue,
                None,
                ptr::null_mut(),
            ))?;
            Ok(commit)
        }
    }

    /// Gives the result once, or `None` if it has not come within `timeout`.
    pub fn wait(&self, timeout: Duration) -> Option<KafkaResult<()>> {
        // SAFETY: the queue is alive, and the event is ours to destroy.
        unsafe {
            let event = rd_kafka_queue_poll(self.queue, timeout.as_millis() as i32);
            if event.is_null() {
                return None;
            }
            let error = rd_kafka_event_error(event);
            rd_kafka_event_destroy(event);
            Some(as_result(error))
        }
    }
}

impl<C: ConsumerContext> Drop for Commit<C> {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. A request that is still under way holds the queue for itself.
        unsafe { rd_kafka_queue_destroy(self.queue) };
    }
}

fn as_result(error: rd_kafka_resp_err_t) -> KafkaResult<()> {
    if error.is_error() { Err(KafkaError::ConsumerCommit(error.into())) } else { Ok(()) }
}
