//! The producer's side: what a record becomes, sending it, and getting going again after a failure.
//!
//! One recovery serves every failure, whether a delivery timed out, a transaction was aborted or a
//! commit's result is unknown: a new producer, and back to what is committed. It costs some lookups
//! twice, and needs no output to be kept.

mod caution;
mod outgoing;
mod receipt;
mod sink;
mod watcher;

use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread;
use std::time::Duration;

pub use caution::{Caution, Refusal};
pub use outgoing::{Addressed, Addresser};
pub use receipt::Receipt;
pub use sink::Sink;
pub use watcher::TopicWatcher;

use super::client::{Settings, WrittenTopics};
use crate::config::Delivery;
use watcher::TopicInspector;

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Why records could not be written.
pub enum WriteError {
    /// The producer cannot be trusted any more. A new one starts again from what is committed.
    Restart(String),
    /// As `Restart`, and the cause is some record among those that were sent.
    Refused(Refusal),
    /// As `Restart`, and the group does not know this worker.
    UnknownMember,
    /// Restart if the topics turn out to have changed, and otherwise stop.
    StaleTopics(anyhow::Error),
    /// No retry will help. What was sent before is sound.
    Stop(anyhow::Error),
}

pub enum Output {
    Working(Box<Sink>),
    /// On a thread of its own, so that the loop keeps polling and stays in the group.
    Connecting(mpsc::Receiver<Result<Connected, WriteError>>),
    Closed,
}

pub struct Connected {
    pub sink: Sink,
    /// As they were when the sink was made.
    pub topics: WrittenTopics,
}

/// What it takes to make a producer.
#[derive(Clone)]
pub struct Connector {
    pub settings: Arc<Settings>,
    pub delivery: Delivery,
    pub waker: Waker,
}

impl Connector {
    pub fn connect(&self, topics: WrittenTopics) -> Output {
        self.connect_beside(move || Ok(topics))
    }

    /// Looks at the topics first, since a change in them may be why the last producer failed.
    pub fn reconnect(&self, inspector: TopicInspector) -> Output {
        self.reconnect_after(Duration::ZERO, inspector)
    }

    pub fn try_again(&self, reason: &str, inspector: TopicInspector) -> Output {
        tracing::warn!(reason, "waiting for Kafka");
        self.reconnect_after(RETRY_DELAY, inspector)
    }

    fn reconnect_after(&self, delay: Duration, inspector: TopicInspector) -> Output {
        self.connect_beside(move || {
            thread::sleep(delay);
            inspector.inspect().map_err(|error| WriteError::Restart(error.to_string()))
        })
    }

    fn connect_beside(
        &self,
        find_topics: impl FnOnce() -> Result<WrittenTopics, WriteError> + Send + 'static,
    ) -> Output {
        let (connector, (sender, receiver)) = (self.clone(), mpsc::channel());
        thread::spawn(move || {
            let connected = find_topics().and_then(|topics| {
                Ok(Connected { sink: Sink::connect(&connector, &topics)?, topics })
            });
            let _ = sender.send(connected);
            connector.waker.wake();
        });
        Output::Connecting(receiver)
    }
}
