//! Notes what rdkafka tells a consumer from within `poll`, to be acted on once that has returned.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, RebalanceProtocol};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::log::ClientLog;
use super::workarounds::{self, OffsetReset};

pub enum Callback {
    Assign(TopicPartitionList),
    Revoke(TopicPartitionList),
    OutOfRange(OffsetReset),
    CommitFailed(KafkaError),
    /// A log line, or a commit that succeeded.
    Other,
}

#[derive(Default)]
pub struct ConsumerCallbacks {
    /// A poll that does not wait serves one at most.
    last: Mutex<Option<Callback>>,
    pub has_interrupted_revoke: AtomicBool,
    pub has_abandoned_offset_fetch: AtomicBool,
    /// Whether only the consumer's own drop still polls it, which waits for its last revoke.
    pub is_abandoned: AtomicBool,
    log: ClientLog,
}

impl ConsumerCallbacks {
    pub fn take(&self) -> Option<Callback> {
        self.last.lock().take()
    }
}

/// Gives the consumer the partitions of a rebalance, or takes them from it.
pub fn change_assignment(
    consumer: &BaseConsumer<ConsumerCallbacks>,
    list: &TopicPartitionList,
    is_assign: bool,
) {
    let changed = match (consumer.rebalance_protocol(), is_assign) {
        (RebalanceProtocol::Cooperative, true) => consumer.incremental_assign(list),
        (RebalanceProtocol::Cooperative, false) => consumer.incremental_unassign(list),
        (_, true) => consumer.assign(list),
        (_, false) => consumer.unassign(),
    };
    // A pause outlives an assignment.
    let resumed = if is_assign && list.count() > 0 { consumer.resume(list) } else { Ok(()) };
    if let Err(error) = changed.and(resumed) {
        tracing::warn!(reason = error.to_string(), "the assignment could not be changed");
    }
}

impl ClientContext for ConsumerCallbacks {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        if workarounds::is_interrupted_revoke(message) {
            self.has_interrupted_revoke.store(true, Relaxed);
        }
        let reset = OffsetReset::from_log(message);
        if reset.is_none() {
            self.log.log(level, facility, message);
        }
        *self.last.lock() = Some(reset.map_or(Callback::Other, Callback::OutOfRange));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if workarounds::is_abandoned_offset_fetch(reason) {
            self.has_abandoned_offset_fetch.store(true, Relaxed);
        }
        self.log.error(error, reason);
    }
}

impl ConsumerContext for ConsumerCallbacks {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let is_assign = kind == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        if self.is_abandoned.load(Relaxed) {
            return change_assignment(consumer, list, is_assign);
        }
        let callback = if is_assign { Callback::Assign } else { Callback::Revoke };
        *self.last.lock() = Some(callback(list.clone()));
    }

    /// For the commit of partitions that are handed over.
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        *self.last.lock() = Some(match result {
            Ok(()) | Err(KafkaError::ConsumerCommit(Code::NoOffset)) => Callback::Other,
            Err(error) => Callback::CommitFailed(error),
        });
    }
}
