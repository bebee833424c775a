//! A dead letter in memory, and which ones a command takes.

use crate::kafka::beside::{Command, Write};
use crate::kafka::dead_letter::{self, Letter, Origin, UNKNOWN_KIND};
use crate::kafka::partitions::Position;
use crate::kafka::seam::PolledRecord;

/// The default takes all.
#[derive(Default, PartialEq)]
pub struct Choice {
    pub kind: Option<String>,
    pub lookup: Option<String>,
    /// In milliseconds since the epoch.
    pub since: Option<i64>,
}

impl Choice {
    /// `timestamp` is the dead letter's own, and not that of its source.
    pub fn takes(&self, letter: Option<&Letter>, timestamp: Option<i64>) -> bool {
        let kind = letter.map_or(UNKNOWN_KIND, |letter| &letter.kind);
        let lookup = letter.and_then(|letter| letter.lookup.as_ref());
        self.kind.as_ref().is_none_or(|wanted| wanted == kind)
            && self.lookup.as_ref().is_none_or(|wanted| Some(wanted) == lookup)
            && timestamp >= self.since
    }
}

pub struct OpenLetter {
    pub position: Position,
    /// As it stands in its topic, which is not named.
    pub record: Write,
    pub origin: Option<Origin<String>>,
    pub is_chosen: bool,
    pub standing: Standing,
}

/// How a letter stands to the other records of its key.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Also if it can reach no table.
    Newest,
    Superseded,
    /// With the reason, which follows "held back, since".
    Unknown(&'static str),
}

impl OpenLetter {
    pub fn new(polled: PolledRecord<'_>, choice: &Choice) -> Self {
        let PolledRecord { position, timestamp, key, value, headers, .. } = polled;
        let letter = headers.clone().as_mut().and_then(dead_letter::take);
        Self {
            position,
            record: Write {
                topic: String::new(),
                partition: Some(position.partition.number),
                timestamp,
                key: key.map(Vec::from),
                value: value.map(Vec::from),
                headers,
            },
            is_chosen: choice.takes(letter.as_ref(), timestamp),
            origin: letter.and_then(|letter| letter.origin),
            standing: Standing::Newest,
        }
    }

    /// Roughly the memory that it takes, with what is noted about its key.
    pub fn size(&self) -> usize {
        self.record.size() + 2 * size_of::<Self>()
    }

    pub fn polled(&self) -> PolledRecord<'_> {
        PolledRecord {
            position: self.position,
            leader_epoch: 0,
            timestamp: self.record.timestamp,
            key: self.record.key.as_deref(),
            value: self.record.value.as_deref(),
            headers: self.record.headers.clone(),
        }
    }

    /// What keeps it open. It keeps its time for `--since`, unless the topic might refuse that.
    pub fn copy(&self, command: &Command<'_>) -> Write {
        let topic = command.job.settings.inputs.name(self.position.partition);
        let limit = command.topics.written[topic].max_age;
        let now = command.router().now;
        let is_taken = |time: &i64| *time > 0 && limit.is_none_or(|limit| now - time < limit / 2);
        let timestamp = self.record.timestamp.filter(is_taken);
        Write { topic: topic.to_owned(), timestamp, ..self.record.clone() }
    }
}
