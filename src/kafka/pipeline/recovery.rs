//! Gets going again after a failed write: a new producer, and back to what is committed.

use std::time::Instant;

use rdkafka::consumer::{BaseConsumer, ConsumerContext};

use super::{Pipeline, UNKNOWN_MEMBER};
use crate::kafka::client::Unready;
use crate::kafka::output::{Caution, Connected, Output, WriteError};

impl Pipeline {
    /// Waits for a producer that is being made, which would otherwise fence its own successor.
    pub fn abandon_connecting(&mut self) {
        if let Output::Connecting(connecting) = &self.output {
            drop(connecting.recv());
            self.output = Output::Closed;
        }
    }

    pub(super) fn handle<C: ConsumerContext>(
        &mut self,
        error: WriteError,
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        if !matches!(error, WriteError::StaleTopics(_)) {
            return self.break_off(error);
        }
        match self.topics.inspector().inspect() {
            Ok(fresh) if fresh != *self.topics.known() => {}
            Err(Unready::Unreachable { .. }) => {}
            _ => return self.break_off(error),
        }
        self.caution = Caution::default();
        let restart = self.restart_for_changed_topics(consumer);
        self.break_off(restart)
    }

    pub(super) fn restart_for_changed_topics<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> WriteError {
        // Spares the records before this one a repeat; if it fails, they are sent again.
        let _ = self.settle(consumer);
        WriteError::Restart("the topics have changed".into())
    }

    /// Drops the producer, and with it all that it has not yet delivered.
    pub(super) fn break_off(&mut self, error: WriteError) -> anyhow::Result<()> {
        const RESTARTING: &str = "starting again from the committed offsets, with a new producer";
        match error {
            WriteError::Stop(error) | WriteError::StaleTopics(error) => return Err(error),
            WriteError::Restart(reason) => tracing::warn!(reason, "{RESTARTING}"),
            WriteError::UnknownMember => {
                tracing::warn!(reason = UNKNOWN_MEMBER, "{RESTARTING}");
                self.membership.note_unknown_member(Instant::now());
            }
            WriteError::Refused(refusal) => {
                tracing::warn!(
                    reason = refusal.reason,
                    "the brokers refuse a record, which is now singled out"
                );
                self.caution.note_refusal(refusal);
            }
        }
        self.metrics.producer_restarts.inc();
        self.caution.note_restart();
        // In two steps, so that the old producer is gone before the new one starts.
        self.output = Output::Closed;
        self.output = self.connector.reconnect(self.topics.inspector());
        Ok(())
    }

    pub(super) fn recover<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> Result<(), WriteError> {
        let Output::Connecting(connecting) = &self.output else { return Ok(()) };
        let Ok(connected) = connecting.try_recv() else { return Ok(()) };
        let failing_since = self.rewind_failing_since.take();
        let retry_reason = match connected {
            Ok(Connected { sink, topics }) => {
                self.topics.note_found(topics);
                let is_transactional = sink.is_transactional();
                self.output = Output::Working(sink.into());
                let rewound = self.positions.rewind(
                    is_transactional,
                    consumer,
                    &mut self.intake,
                    &mut self.window,
                );
                if rewound.is_err() {
                    self.rewind_failing_since = failing_since.or(Some(Instant::now()));
                }
                rewound.err().map(|error| error.to_string())
            }
            Err(WriteError::Restart(reason)) => Some(reason),
            Err(error) => return Err(error),
        };
        if let Some(reason) = retry_reason {
            self.output = self.connector.try_again(&reason, self.topics.inspector());
        }
        self.waker.wake_by_ref();
        Ok(())
    }
}
