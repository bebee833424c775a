//! The consumer's callbacks, and the state that they share with the loop.

use std::collections::BTreeSet;
use std::sync::mpsc::{Sender, SyncSender};
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::Notice;
use crate::kafka::client::ClientLog;
use crate::kafka::librdkafka::Reset;
use crate::kafka::partitions::{Inputs, Partition};
use crate::kafka::pipeline::Pipeline;

/// The locks are never contended.
pub struct Member {
    inputs: Inputs,
    pub pipeline: Mutex<Pipeline>,
    /// A reason to stop that arose in a callback.
    pub failure: Mutex<Option<anyhow::Error>>,
    /// Since when the group has not been heard from, after it took this worker's partitions away.
    pub outside_since: Mutex<Option<Instant>>,
    assigned: Mutex<BTreeSet<Partition>>,
    paused: Mutex<BTreeSet<Partition>>,
    notices: Sender<Notice>,
    rebalances: SyncSender<()>,
    log: ClientLog,
    /// A poll that serves a callback gives nothing, as an empty queue does. So each one wakes the loop.
    waker: Waker,
}

impl Member {
    pub fn new(
        inputs: Inputs,
        pipeline: Pipeline,
        notices: Sender<Notice>,
        rebalances: SyncSender<()>,
        waker: Waker,
    ) -> Self {
        Self {
            inputs,
            pipeline: Mutex::new(pipeline),
            failure: Mutex::default(),
            outside_since: Mutex::default(),
            assigned: Mutex::default(),
            paused: Mutex::default(),
            notices,
            rebalances,
            log: ClientLog::default(),
            waker,
        }
    }

    pub fn assigned(&self) -> BTreeSet<Partition> {
        self.assigned.lock().clone()
    }

    /// Pauses these partitions, and resumes all others.
    pub fn pause_only(&self, wanted: BTreeSet<Partition>, consumer: &BaseConsumer<Self>) {
        let mut paused = self.paused.lock();
        if *paused != wanted {
            self.set_paused(wanted.difference(&paused), true, consumer);
            self.set_paused(paused.difference(&wanted), false, consumer);
            *paused = wanted;
        }
    }

    fn set_paused<'p>(
        &self,
        partitions: impl Iterator<Item = &'p Partition>,
        pause: bool,
        consumer: &BaseConsumer<Self>,
    ) {
        let list = self.inputs.list(partitions.map(|partition| (*partition, Offset::Invalid)));
        if list.count() > 0
            && let Err(error) = if pause { consumer.pause(&list) } else { consumer.resume(&list) }
        {
            tracing::warn!(
                pause,
                reason = error.to_string(),
                "partitions could not be paused or resumed"
            );
        }
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.waker.wake_by_ref();
        match Reset::from_log(message) {
            Some(reset) => drop(self.notices.send(Notice::Reset(reset))),
            None => self.log.log(level, facility, message),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let Rebalance::Revoke(list) = rebalance else { return };
        let (partitions, lost) = (self.inputs.partitions(list), consumer.assignment_lost());
        tracing::info!(partitions = partitions.len(), lost, "partitions revoked");
        if lost {
            self.outside_since.lock().get_or_insert_with(Instant::now);
        }
        self.assigned.lock().retain(|partition| !partitions.contains(partition));
        self.paused.lock().retain(|partition| !partitions.contains(partition));
        if let Err(error) = self.pipeline.lock().revoke(&partitions, consumer) {
            self.failure.lock().get_or_insert(error);
        }
    }

    fn commit_callback(&self, _: KafkaResult<()>, _: &TopicPartitionList) {
        self.waker.wake_by_ref();
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.waker.wake_by_ref();
        let _ = self.rebalances.try_send(());
        let Rebalance::Assign(list) = rebalance else { return };
        *self.outside_since.lock() = None;
        let partitions = self.inputs.partitions(list);
        if !partitions.is_empty() {
            tracing::info!(partitions = partitions.len(), "partitions assigned");
            // A pause outlives an assignment. The loop pauses them again if it has to.
            self.set_paused(partitions.iter(), false, consumer);
            self.pipeline.lock().assign(&partitions);
            self.assigned.lock().extend(partitions);
        }
    }
}
