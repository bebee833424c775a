//! Watches the topics that the worker writes: whether they exist, and how they are set up.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Failure;
use crate::kafka::seam::{Environment, Side, TopicSettings};
use crate::kafka::settings::Settings;
use crate::kafka::task::Task;
use crate::kafka::topics::{Topic, WrittenTopics};

const INTERVAL: Duration = Duration::from_secs(3);

/// What it takes to ask about the topics, from any thread.
#[derive(Clone)]
pub struct TopicInspector {
    settings: Arc<Settings>,
    environment: Arc<dyn Environment>,
    /// As they were last found.
    known: WrittenTopics,
    /// Also those that do not exist. For a replayed dead letter, no input tells of them.
    wanted: Vec<String>,
}

impl TopicInspector {
    /// Blocks for a bounded time. Of what the brokers do not tell, the known state is kept.
    pub fn inspect(&self) -> Result<WrittenTopics, Failure> {
        let descriptions = self.environment.describe_topics(Side::Producer, &self.wanted)?;
        let mut all_settings = self.environment.topic_settings(Side::Producer, &self.wanted)?;
        let mut found = self.known.clone();
        for (name, description) in descriptions {
            let known = found.remove(&name);
            let Some(partitions) = description.map(|description| description.partitions) else {
                continue;
            };
            let own = all_settings.as_mut().map(|all| all.remove(&name).unwrap_or_default());
            let topic = match known {
                Some(known) if own.as_ref().is_none_or(TopicSettings::is_empty) => {
                    Topic { partitions, ..known }
                }
                _ => Topic::written(&name, partitions, own.as_ref(), &self.settings),
            };
            found.insert(name, topic);
        }
        Ok(found)
    }
}

pub struct TopicWatcher {
    inspector: TopicInspector,
    looking: Option<Task<Result<WrittenTopics, Failure>>>,
    last_look: Option<Instant>,
    last_failure: Option<Failure>,
}

impl TopicWatcher {
    pub fn new(
        settings: Arc<Settings>,
        environment: Arc<dyn Environment>,
        known: WrittenTopics,
    ) -> Self {
        let wanted = known.keys().cloned().collect();
        Self {
            inspector: TopicInspector { settings, environment, known, wanted },
            looking: None,
            last_look: Some(Instant::now()),
            last_failure: None,
        }
    }

    pub fn inspector(&self) -> TopicInspector {
        self.inspector.clone()
    }

    pub fn known(&self) -> &WrittenTopics {
        &self.inspector.known
    }

    /// Why the latest look has failed, if it has.
    pub fn last_failure(&self) -> Option<&Failure> {
        self.last_failure.as_ref()
    }

    /// Takes in a newer finding than that of any look under way.
    pub fn note_found(&mut self, topics: WrittenTopics) {
        self.inspector.known = topics;
        self.last_failure = None;
        self.looking = None;
        self.last_look = Some(Instant::now());
    }

    /// A topic that records need is looked for at once, the first time.
    pub fn want(&mut self, topic: &str) {
        if !self.inspector.wanted.iter().any(|wanted| wanted == topic) {
            self.inspector.wanted.push(topic.to_owned());
            self.last_look = None;
        }
    }

    /// Never blocks. Every few seconds it tells that [`Self::known`] is fresh, or why it is not.
    pub fn poll(&mut self) -> Option<Result<(), Failure>> {
        if let Some(looking) = &self.looking {
            let found = looking.try_result()?;
            self.looking = None;
            self.last_failure = found.as_ref().err().cloned();
            return Some(found.map(|topics| self.inspector.known = topics));
        }
        if self.last_look.is_none_or(|last| last.elapsed() >= INTERVAL) {
            let inspector = self.inspector();
            let environment = &*self.inspector.environment;
            self.looking = Some(Task::start(environment, move || inspector.inspect()));
            self.last_look = Some(Instant::now());
        }
        None
    }
}
