//! Keeps an eye on the topics that the worker writes: whether they exist, and how they are set up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::kafka::client::{Admin, Settings, Topic, Unready, WrittenTopics};

const INTERVAL: Duration = Duration::from_secs(3);

/// What it takes to ask about the topics, from any thread.
#[derive(Clone)]
pub struct TopicInspector {
    settings: Arc<Settings>,
    runtime: Handle,
    admin: Arc<Mutex<Option<Admin>>>,
    /// As they were last found.
    known: WrittenTopics,
    /// Also those that do not exist. For a replayed dead letter, no input tells of them.
    wanted: BTreeSet<String>,
}

impl TopicInspector {
    /// Blocks for a bounded time. Of what the brokers do not tell, the known state is kept.
    pub fn inspect(&self) -> Result<WrittenTopics, Unready> {
        // It is put back only if it works, so that a client that has lost its brokers is replaced.
        let idle = self.admin.lock().take();
        let mut admin = idle.map_or_else(|| Admin::new(&self.settings.producer), Ok)?;
        let names = BTreeSet::from_iter(self.wanted.iter().map(String::as_str));
        let descriptions = admin.describe_topics(&names)?;
        let mut all_settings = admin.topic_settings(&names, &self.runtime)?;
        *self.admin.lock() = Some(admin);

        let mut found = self.known.clone();
        for (name, description) in descriptions {
            let known = found.remove(&name);
            let Some(partitions) = description.map(|description| description.partitions) else {
                continue;
            };
            let topic = match (all_settings.remove(&name), known) {
                (None, Some(known)) => Topic { partitions, ..known },
                (own, _) => {
                    Topic::written(&name, partitions, &own.unwrap_or_default(), &self.settings)
                }
            };
            found.insert(name, topic);
        }
        Ok(found)
    }
}

pub struct TopicWatcher {
    inspector: TopicInspector,
    looking: Option<Receiver<Result<WrittenTopics, Unready>>>,
    last_look: Option<Instant>,
}

impl TopicWatcher {
    pub fn new(settings: Arc<Settings>, known: WrittenTopics, runtime: Handle) -> Self {
        let wanted = known.keys().cloned().collect();
        Self {
            inspector: TopicInspector { settings, runtime, admin: Arc::default(), known, wanted },
            looking: None,
            last_look: Some(Instant::now()),
        }
    }

    pub fn inspector(&self) -> TopicInspector {
        self.inspector.clone()
    }

    pub fn known(&self) -> &WrittenTopics {
        &self.inspector.known
    }

    /// Takes in a newer finding than that of any look under way.
    pub fn note_found(&mut self, topics: WrittenTopics) {
        self.inspector.known = topics;
        self.looking = None;
        self.last_look = Some(Instant::now());
    }

    /// A topic that records need is looked for at once, the first time.
    pub fn want(&mut self, topic: String) {
        if self.inspector.wanted.insert(topic) {
            self.last_look = None;
        }
    }

    /// Never blocks. Every few seconds it tells that [`Self::known`] is fresh, or why it is not.
    pub fn poll(&mut self) -> Option<Result<(), Unready>> {
        if let Some(looking) = &self.looking {
            let found = looking.try_recv().ok()?;
            self.looking = None;
            return Some(found.map(|topics| self.inspector.known = topics));
        }
        if self.last_look.is_none_or(|last| last.elapsed() >= INTERVAL) {
            let (inspector, (sender, receiver)) = (self.inspector(), mpsc::channel());
            thread::spawn(move || drop(sender.send(inspector.inspect())));
            self.looking = Some(receiver);
            self.last_look = Some(Instant::now());
        }
        None
    }
}
