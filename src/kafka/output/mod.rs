//! The producer's side: what a record becomes, sending it, and getting going again after a failure.
//!
//! One recovery serves every failure, whether a delivery timed out, a transaction was aborted or a
//! commit's result is unknown: a new producer, and back to what is committed. It costs some lookups
//! twice, and needs no output to be kept.

mod caution;
mod lookout;
mod outgoing;
mod receipt;
mod sink;

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::task::Waker;
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;

pub use caution::{Caution, Refusal};
pub use lookout::Lookout;
pub use outgoing::{Addressed, Addresser};
pub use receipt::Receipt;
pub use sink::Sink;

use super::client::{Settings, Topics, inspect};

const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Why records could not be written.
pub enum WriteError {
    /// The producer cannot be trusted any more. A new one starts again from what is committed.
    Restart(String),
    /// As `Restart`, and the cause is some record among those that were sent.
    Refused(Refusal),
    /// Restart if the topics turn out to have changed, and otherwise stop.
    StaleTopics(anyhow::Error),
    /// No retry will help. What was sent before is sound.
    Stop(anyhow::Error),
}

pub enum Output {
    Working(Box<Sink>),
    /// On a thread of its own, so that the loop keeps polling and stays in the group.
    Connecting(mpsc::Receiver<Result<Sink, WriteError>>),
    Closed,
}

/// What it takes to make a producer.
#[derive(Clone)]
pub struct Connector {
    pub settings: Arc<Settings>,
    pub runtime: Handle,
    pub waker: Waker,
    /// Topics that records have needed. For a replayed dead letter, no input tells of them.
    pub needed_topics: BTreeSet<String>,
}

impl Connector {
    /// `topics` is what is known of them, if it is fresh.
    pub fn connect(&self, topics: Option<Topics>) -> Output {
        self.connect_after(Duration::ZERO, topics)
    }

    pub fn try_again(&self, reason: &str) -> Output {
        tracing::warn!(reason, "waiting for Kafka");
        self.connect_after(RETRY_DELAY, None)
    }

    pub fn inspect(&self) -> Result<Topics, super::Unready> {
        inspect(&self.settings, &self.needed_topics, &self.runtime)
            .map(|inspection| inspection.topics)
    }

    fn connect_after(&self, delay: Duration, topics: Option<Topics>) -> Output {
        let (connector, (sender, receiver)) = (self.clone(), mpsc::channel());
        thread::spawn(move || {
            thread::sleep(delay);
            let topics = topics.map_or_else(|| connector.inspect(), Ok);
            let sink =
                topics.map_err(|error| WriteError::Restart(error.to_string())).and_then(|topics| {
                    Sink::connect(connector.settings, topics, connector.waker.clone())
                });
            let _ = sender.send(sink);
            connector.waker.wake();
        });
        Output::Connecting(receiver)
    }
}
