//! The consumer's callbacks, and the state that they share with the loop.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, SyncSender};
use std::task::Waker;
use std::time::Instant;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::Notice;
use super::committer::CommitFailures;
use crate::kafka::client::{ClientLog, Settings};
use crate::kafka::librdkafka::{self, Reset};
use crate::kafka::partitions::{Inputs, Partition};
use crate::kafka::pipeline::Pipeline;
use crate::telemetry::Metrics;

/// The locks are never contended.
pub struct Member {
    inputs: Inputs,
    pub pipeline: Mutex<Pipeline>,
    /// A reason to stop that arose in a callback.
    pub failure: Mutex<Option<anyhow::Error>>,
    /// Since when the group has not been heard from, after it took this worker's partitions away.
    pub outside_since: Mutex<Option<Instant>>,
    /// Whether the last poll served a log line or a commit's result, and so told nothing of the queue.
    pub has_served_event: AtomicBool,
    /// Whether the consumer would ignore the next rebalance, and the current one is over.
    pub ignores_rebalances: AtomicBool,
    has_interrupted_revoke: AtomicBool,
    /// A static member that was killed in a rebalance comes back without the second round, which
    /// gives an owner to the partitions that it let go. So its first assignment starts a rebalance.
    owes_rebalance: AtomicBool,
    commit_failures: CommitFailures,
    assigned: Mutex<BTreeSet<Partition>>,
    paused: Mutex<BTreeSet<Partition>>,
    notices: Sender<Notice>,
    rebalances: SyncSender<()>,
    log: ClientLog,
    /// A poll that serves a rebalance gives nothing, as an empty queue does. So each one wakes the loop.
    waker: Waker,
}

impl Member {
    pub fn new(
        settings: &Settings,
        metrics: &Metrics,
        pipeline: Pipeline,
        notices: Sender<Notice>,
        rebalances: SyncSender<()>,
        waker: Waker,
    ) -> Self {
        Self {
            inputs: settings.inputs.clone(),
            pipeline: Mutex::new(pipeline),
            failure: Mutex::default(),
            outside_since: Mutex::default(),
            has_served_event: AtomicBool::new(false),
            ignores_rebalances: AtomicBool::new(false),
            has_interrupted_revoke: AtomicBool::new(false),
            owes_rebalance: AtomicBool::new(settings.joins_without_rebalance()),
            commit_failures: CommitFailures::new(metrics.commit_failures.clone()),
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
        self.has_served_event.store(true, Ordering::Relaxed);
        if librdkafka::is_interrupted_revoke(message) {
            self.has_interrupted_revoke.store(true, Ordering::Relaxed);
        }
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
        if self.owes_rebalance.swap(false, Ordering::Relaxed)
            && let Err(error) = librdkafka::rejoin_after_rebalance(consumer)
        {
            self.failure.lock().get_or_insert(error.into());
        }
        let Rebalance::Revoke(list) = rebalance else { return };
        let partitions = self.inputs.partitions(list);
        let lost = consumer.assignment_lost() || self.pipeline.lock().dropped_since().is_some();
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

    /// For the commit of partitions that are handed over.
    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        self.has_served_event.store(true, Ordering::Relaxed);
        match result {
            Ok(()) | Err(KafkaError::ConsumerCommit(Code::NoOffset)) => {}
            Err(error) => self.commit_failures.note(&error),
        }
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.waker.wake_by_ref();
        let _ = self.rebalances.try_send(());
        let Rebalance::Assign(list) = rebalance else { return };
        *self.outside_since.lock() = None;
        let has_interrupted_revoke = self.has_interrupted_revoke.load(Ordering::Relaxed);
        self.ignores_rebalances.store(has_interrupted_revoke, Ordering::Relaxed);
        let partitions = self.inputs.partitions(list);
        if !partitions.is_empty() {
            tracing::info!(partitions = partitions.len(), "partitions assigned");
            // A pause outlives an assignment. The loop pauses them again if it has to.
            self.set_paused(partitions.iter(), false, consumer);
            self.pipeline.lock().assign(&partitions, consumer);
            self.assigned.lock().extend(partitions);
        }
    }
}
