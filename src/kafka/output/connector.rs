//! Makes producers, beside the loop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;

use super::watcher::TopicInspector;
use super::{Sink, WriteError};
use crate::config::Delivery;
use crate::kafka::seam::Environment;
use crate::kafka::settings::Settings;
use crate::kafka::task::Task;
use crate::kafka::topics::{WrittenTopics, first_compacted};

const RETRY_DELAY: Duration = Duration::from_secs(1);

pub enum SinkState {
    Working(Sink),
    Connecting(Task<Result<Connected, WriteError>>),
    Closed,
}

pub struct Connected {
    pub sink: Sink,
    /// As they were when the sink was made.
    pub topics: WrittenTopics,
}

#[derive(Clone)]
pub struct Connector {
    pub settings: Arc<Settings>,
    pub environment: Arc<dyn Environment>,
    pub delivery: Delivery,
}

impl Connector {
    pub fn connect(&self, topics: WrittenTopics) -> SinkState {
        let connector = self.clone();
        SinkState::Connecting(Task::start(&*self.environment, move || connector.make_sink(topics)))
    }

    /// Looks at the topics first, since a change in them may be why the last producer failed.
    pub fn reconnect(&self, inspector: TopicInspector) -> SinkState {
        self.reconnect_after(Duration::ZERO, inspector)
    }

    pub fn try_again(&self, reason: &str, inspector: TopicInspector) -> SinkState {
        tracing::warn!(reason, "waiting for Kafka");
        self.reconnect_after(RETRY_DELAY, inspector)
    }

    fn reconnect_after(&self, delay: Duration, inspector: TopicInspector) -> SinkState {
        let connector = self.clone();
        SinkState::Connecting(Task::start(&*self.environment, move || {
            connector.environment.sleep(delay);
            let topics = inspector.inspect();
            connector.make_sink(topics.map_err(|error| WriteError::Restart(error.to_string()))?)
        }))
    }

    fn make_sink(&self, topics: WrittenTopics) -> Result<Connected, WriteError> {
        let error = match Sink::connect(&*self.environment, &self.settings, self.delivery, &topics)
        {
            Ok(sink) => return Ok(Connected { sink, topics }),
            Err(error) => error,
        };
        let compacted = first_compacted(&topics);
        let Some(topic) = compacted.filter(|_| self.settings.config.delivery.is_none()) else {
            return Err(error);
        };
        let with_ways_out = format!(
            "`{}` {}, so kafka.delivery is `exactly_once`, but transactions do not work: {error}; either make them work, or set kafka.delivery to `at_least_once` and accept that a worker which wakes from a freeze can overwrite newer values",
            topic.name,
            topic.compaction()
        );
        Err(match error {
            WriteError::Stop(_) => WriteError::Stop(anyhow!(with_ways_out)),
            WriteError::Restart(_) => WriteError::Restart(with_ways_out),
            other => other,
        })
    }
}
