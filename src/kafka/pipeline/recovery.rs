//! Gets going again after the producer has failed: a new producer, and back to what is committed.
//!
//! One way serves every failure, whether a delivery timed out, a transaction was aborted or a
//! commit's result is unknown. It costs some lookups twice, and needs no output to be kept.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaResult;

use super::{Output, Pipeline};
use crate::kafka::sink::{Sink, Trouble};
use crate::kafka::topics::{self, Topics};

const RETRY_DELAY: Duration = Duration::from_secs(1);
const BROKER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Recovery {
    next_try: Option<Instant>,
    /// What is known of the topics, if it is fresh.
    topics: Option<Topics>,
}

impl Recovery {
    pub fn first(topics: Topics) -> Self {
        Self { next_try: Some(Instant::now()), topics: Some(topics) }
    }

    pub fn never() -> Self {
        Self { next_try: None, topics: None }
    }

    fn after(delay: Duration) -> Self {
        Self { next_try: Some(Instant::now() + delay), topics: None }
    }
}

impl Pipeline {
    /// Returns an error if the worker has to stop.
    pub(super) fn handle<C: ConsumerContext>(
        &mut self,
        trouble: Trouble,
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        let (Trouble::StaleTopics(_), Output::Working(sink)) = (&trouble, &self.output) else {
            return self.break_off(trouble);
        };
        match topics::inspect(&self.job.settings, &self.job.enricher.runtime) {
            Ok((fresh, _)) if fresh != sink.topics => {}
            Err(topics::Unready::Unreachable { .. }) => {}
            _ => return self.break_off(trouble),
        }
        // Spares the records before this one a repeat; if it fails, they are sent again.
        let _ = self.settle(consumer);
        self.break_off(Trouble::Restart("the topics have changed".into()))
    }

    /// Drops the producer, and with it all that it has not yet delivered.
    pub(super) fn break_off(&mut self, trouble: Trouble) -> anyhow::Result<()> {
        match trouble {
            Trouble::Stop(error) | Trouble::StaleTopics(error) => Err(error),
            Trouble::Restart(reason) => {
                tracing::warn!(
                    reason,
                    "starting again from the committed offsets, with a new producer"
                );
                self.job.enricher.metrics.producer_restarts.inc();
                self.output = Output::Broken(Recovery::after(Duration::ZERO));
                Ok(())
            }
        }
    }

    pub(super) fn recover<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
    ) -> anyhow::Result<()> {
        let topics = match &mut self.output {
            Output::Broken(recovery)
                if recovery.next_try.is_some_and(|due| due <= Instant::now()) =>
            {
                recovery.topics.take()
            }
            _ => return Ok(()),
        };
        self.output = match self.reconnect(topics, consumer) {
            Ok(sink) => Output::Working(Box::new(sink)),
            Err(Trouble::Restart(reason)) => {
                tracing::warn!(reason, "waiting for Kafka");
                Output::Broken(Recovery::after(RETRY_DELAY))
            }
            Err(Trouble::Stop(error) | Trouble::StaleTopics(error)) => return Err(error),
        };
        self.waker.wake_by_ref();
        Ok(())
    }

    fn reconnect<C: ConsumerContext>(
        &mut self,
        known: Option<Topics>,
        consumer: &BaseConsumer<C>,
    ) -> Result<Sink, Trouble> {
        let inspect = || {
            topics::inspect(&self.job.settings, &self.job.enricher.runtime)
                .map(|(topics, _)| topics)
        };
        let topics =
            known.map_or_else(inspect, Ok).map_err(|error| Trouble::Restart(error.to_string()))?;
        let sink = Sink::connect(self.job.settings.clone(), topics, self.waker.clone())?;
        self.rewind(consumer, sink.is_transactional())
            .map_err(|error| Trouble::Restart(error.to_string()))?;
        Ok(sink)
    }

    fn rewind<C: ConsumerContext>(
        &mut self,
        consumer: &BaseConsumer<C>,
        is_transactional: bool,
    ) -> KafkaResult<()> {
        self.seal();
        self.reached.clear();
        let inputs = &self.job.settings.inputs;
        let restart_at = self.window.rewind();
        if restart_at.is_empty() {
            return Ok(());
        }
        // A commit whose result was unknown is decided now that the new producer has started.
        if is_transactional {
            let asked =
                inputs.list(restart_at.keys().map(|partition| (*partition, Offset::Invalid)));
            let committed = consumer.committed_offsets(asked, BROKER_TIMEOUT)?;
            committed.elements().iter().try_for_each(|entry| entry.error())?;
            for (partition, committed) in inputs.offsets(&committed) {
                restart_at.entry(partition).and_modify(|offset| *offset = committed.max(*offset));
            }
        }
        let sought = consumer.seek_partitions(inputs.list_offsets(restart_at), BROKER_TIMEOUT)?;
        sought.elements().iter().try_for_each(|entry| entry.error())
    }
}
