//! Gets going again after a failed write: a new producer, and back to what is committed.

use std::time::Duration;

use tokio::time::Instant;

use super::Pipeline;
use crate::failure::Failure;
use crate::kafka::output::{Connected, RefusalBisector, SinkState, WriteError};

impl Pipeline {
    /// Waits for a producer that is being made, which would otherwise fence its own successor.
    pub fn abandon_connecting(&mut self) {
        if let SinkState::Connecting(connecting) = &self.output {
            while connecting.try_result().is_none() {
                self.environment.park(Duration::from_secs(1));
            }
            self.output = SinkState::Closed;
        }
    }

    pub(super) fn handle(&mut self, mut error: WriteError) -> anyhow::Result<()> {
        if matches!(error, WriteError::StaleTopics(_)) && self.may_topics_have_changed() {
            self.bisector = RefusalBisector::default();
            error = self.restart_for_changed_topics();
        }
        self.restart_producer(error)
    }

    fn may_topics_have_changed(&self) -> bool {
        match self.topics.inspector().inspect() {
            Ok(fresh) => fresh != *self.topics.known(),
            Err(error) => matches!(error, Failure::Transient(_)),
        }
    }

    pub(super) fn restart_for_changed_topics(&mut self) -> WriteError {
        // Spares the records before this one a repeat; if it fails, they are sent again.
        let _ = self.settle();
        WriteError::Restart("the topics have changed".into())
    }

    /// Drops the producer, and with it all that it has not yet delivered.
    pub(super) fn restart_producer(&mut self, error: WriteError) -> anyhow::Result<()> {
        const RESTARTING: &str = "starting again from the committed offsets, with a new producer";
        let reason = error.to_string();
        let pauses = matches!(error, WriteError::Forbidden(_));
        match error {
            WriteError::Stop(error) | WriteError::StaleTopics(error) => return Err(error),
            WriteError::Restart(_) => tracing::warn!(reason, "{RESTARTING}"),
            // The pause logs it.
            WriteError::Forbidden(_) => {}
            WriteError::UnknownMember => {
                tracing::warn!(reason, "{RESTARTING}");
                self.membership.note_unknown_member(Instant::now());
            }
            WriteError::Refused(refusal) => {
                tracing::warn!(
                    reason,
                    "the brokers refuse a record, so the worker sends smaller batches to find it"
                );
                self.bisector.note_refusal(refusal);
            }
        }
        self.metrics.producer_restarts.inc();
        self.bisector.note_restart();
        // In two steps, so that the old producer is gone before the new one starts.
        self.output = SinkState::Closed;
        self.output = match pauses {
            true => self.connector.try_again(&reason, self.topics.inspector()),
            false => self.connector.reconnect(self.topics.inspector()),
        };
        Ok(())
    }

    pub(super) fn recover(&mut self) -> Result<(), WriteError> {
        let SinkState::Connecting(connecting) = &self.output else { return Ok(()) };
        let Some(connected) = connecting.try_result() else { return Ok(()) };
        let failing_since = self.rewind_failing_since.take();
        let retry_reason = match connected {
            Ok(Connected { sink, topics }) => {
                self.topics.note_found(topics);
                self.output = SinkState::Working(sink);
                let rewound = self.rewind();
                if rewound.is_err() {
                    self.rewind_failing_since = failing_since.or(Some(Instant::now()));
                }
                rewound.err().map(|error| error.to_string())
            }
            Err(WriteError::Restart(reason) | WriteError::Forbidden(reason)) => Some(reason),
            Err(error) => return Err(error),
        };
        if let Some(reason) = retry_reason {
            self.output = self.connector.try_again(&reason, self.topics.inspector());
        }
        self.waker.wake_by_ref();
        Ok(())
    }
}
