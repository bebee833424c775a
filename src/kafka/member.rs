//! The consumer's callbacks, and the state that they share with the loop.

use std::sync::{Arc, mpsc};
use std::task::Waker;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{ClientContext, TopicPartitionList};

use super::Job;
use super::client_log::ClientLog;
use super::pipeline::Pipeline;
use super::progress::Reset;
use super::topics::Topics;

/// The locks are never contended.
pub(super) struct Member {
    job: Arc<Job>,
    pub pipeline: Mutex<Pipeline>,
    is_paused: Mutex<bool>,
    /// A reason to stop that arose in a callback.
    pub failure: Mutex<Option<anyhow::Error>>,
    resets: mpsc::Sender<Reset>,
    log: ClientLog,
    /// A poll that serves a callback gives nothing, as an empty queue does. So each one wakes the loop.
    waker: Waker,
}

impl Member {
    pub fn new(job: &Arc<Job>, topics: Topics, resets: mpsc::Sender<Reset>, waker: Waker) -> Self {
        Self {
            job: job.clone(),
            pipeline: Mutex::new(Pipeline::new(job.clone(), topics, waker.clone())),
            is_paused: Mutex::new(false),
            failure: Mutex::default(),
            resets,
            log: ClientLog::default(),
            waker,
        }
    }

    pub fn set_paused(&self, pause: bool, consumer: &BaseConsumer<Self>) {
        if std::mem::replace(&mut *self.is_paused.lock(), pause) == pause {
            return;
        }
        if pause {
            tracing::info!("partitions paused until the records in flight get through");
        } else {
            tracing::info!("partitions resumed");
        }
        self.apply_pause(consumer);
    }

    /// A pause outlives an assignment, so each new one is told the present state, either way.
    fn apply_pause(&self, consumer: &BaseConsumer<Self>) {
        let is_paused = *self.is_paused.lock();
        let applied = consumer.assignment().and_then(|assigned| {
            if is_paused { consumer.pause(&assigned) } else { consumer.resume(&assigned) }
        });
        if let Err(error) = applied {
            tracing::warn!(
                is_paused,
                reason = error.to_string(),
                "partitions could not be paused or resumed"
            );
        }
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.waker.wake_by_ref();
        match Reset::from_log(&self.job.settings.inputs, message) {
            Some(reset) => drop(self.resets.send(reset)),
            None => self.log.log(level, facility, message),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.log.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        if let Rebalance::Revoke(list) = rebalance {
            tracing::info!(
                partitions = list.count(),
                lost = consumer.assignment_lost(),
                "partitions revoked"
            );
            if let Err(error) =
                self.pipeline.lock().revoke(&self.job.settings.inputs.partitions(list), consumer)
            {
                self.failure.lock().get_or_insert(error);
            }
        }
    }

    fn commit_callback(&self, _: KafkaResult<()>, _: &TopicPartitionList) {
        self.waker.wake_by_ref();
    }

    fn post_rebalance(&self, consumer: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.waker.wake_by_ref();
        if let Rebalance::Assign(list) = rebalance
            && list.count() > 0
        {
            tracing::info!(partitions = list.count(), "partitions assigned");
            self.apply_pause(consumer);
        }
    }
}
