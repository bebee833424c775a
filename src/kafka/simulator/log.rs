//! Topics and their logs.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;

use super::job::Scenario;
use crate::kafka::partitions::{GroupOffset, TopicUuid};
use crate::kafka::seam::{Code, TopicSettings};

pub const INPUTS: [&str; 2] = ["a", "b"];
pub const OUTPUT: &str = "out";
pub const DEAD: &str = "dead";
/// One for each input. The second may be missing at first.
pub const ALERTS: [&str; 2] = ["alerts-a", "alerts-b"];
pub const SMALL_LIMIT: usize = 1_000;
pub const LARGE_LIMIT: usize = 10_000;
pub const RETENTION_MILLIS: i64 = 7 * 86_400_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TopicPartition {
    pub topic: &'static str,
    pub number: i32,
}

impl fmt::Debug for TopicPartition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.topic, self.number)
    }
}

/// Each topic that exists, by its name.
pub struct Topics(pub BTreeMap<&'static str, ModelTopic>);

pub struct ModelTopic {
    /// `None` until the brokers are upgraded.
    pub uuid: Option<TopicUuid>,
    pub max_message_bytes: usize,
    pub is_compacted: bool,
    pub logs: Vec<Log>,
}

/// An entry's offset is its position. Those before `start` have expired.
#[derive(Default)]
pub struct Log {
    pub start: i64,
    pub entries: Vec<LogEntry>,
}

#[derive(Clone, Copy)]
pub enum LogEntry {
    /// With its number in the ledger.
    Record(usize),
    /// The same in a transaction that is still open.
    Uncommitted(usize),
    /// A transaction's marker or an aborted record. A consumer's position moves past it.
    Marker,
    /// What compaction leaves.
    Gap,
}

impl Topics {
    pub fn new(scenario: &Scenario, rng: &mut Rng) -> Self {
        let mut topics = Self(BTreeMap::new());
        for name in INPUTS.into_iter().chain(ALERTS).chain([OUTPUT, DEAD]) {
            if name != ALERTS[1] || rng.bool() {
                topics.create(name, rng.usize(1..4), scenario.has_topic_ids.then_some([1, 1]));
            }
        }
        topics.get(OUTPUT).max_message_bytes = SMALL_LIMIT;
        topics.get(OUTPUT).is_compacted = scenario.is_output_compacted;
        for input in INPUTS {
            topics.get(input).is_compacted = scenario.command.is_some();
        }
        topics
    }

    pub fn create(&mut self, name: &'static str, partitions: usize, uuid: Option<TopicUuid>) {
        let logs = (0..partitions).map(|_| Log::default()).collect();
        let topic = ModelTopic { uuid, max_message_bytes: LARGE_LIMIT, is_compacted: false, logs };
        self.0.insert(name, topic);
    }

    pub fn get(&mut self, name: &str) -> &mut ModelTopic {
        self.0.get_mut(name).expect("this topic is never deleted")
    }

    pub fn log(&mut self, partition: TopicPartition) -> Result<&mut Log, Code> {
        let topic = self.0.get_mut(partition.topic);
        let log = topic.and_then(|topic| topic.logs.get_mut(partition.number as usize));
        log.ok_or(Code::UnknownTopicOrPartition)
    }

    pub fn is_of_earlier_topic(&self, partition: TopicPartition, committed: GroupOffset) -> bool {
        let present = self.0.get(partition.topic).and_then(|topic| topic.uuid);
        committed.uuid.is_some() && committed.uuid != present
    }

    pub fn partitions(&self, names: &[&'static str]) -> Vec<TopicPartition> {
        let mut partitions = Vec::new();
        for &topic in names {
            let count = self.0.get(topic).map_or(0, |topic| topic.logs.len() as i32);
            partitions.extend((0..count).map(|number| TopicPartition { topic, number }));
        }
        partitions
    }
}

impl ModelTopic {
    pub fn settings(&self) -> TopicSettings {
        let policy = if self.is_compacted { "compact,delete" } else { "delete" };
        TopicSettings::from([
            ("max.message.bytes".into(), self.max_message_bytes.to_string()),
            ("cleanup.policy".into(), policy.into()),
            ("message.timestamp.type".into(), "CreateTime".into()),
            ("retention.ms".into(), RETENTION_MILLIS.to_string()),
        ])
    }
}

impl Log {
    pub fn end(&self) -> i64 {
        self.entries.len() as i64
    }

    /// No open transaction has a record before it.
    pub fn stable_end(&self) -> i64 {
        let open = self.entries.iter().position(|it| matches!(it, LogEntry::Uncommitted(_)));
        open.map_or(self.end(), |offset| offset as i64)
    }
}

pub fn topic_named(name: &str) -> &'static str {
    let mut all = INPUTS.into_iter().chain(ALERTS).chain([OUTPUT, DEAD]);
    all.find(|known| *known == name).expect("the job names no other topic")
}
