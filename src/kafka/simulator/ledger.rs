//! Every record that was fed, what it has to become, and the checks that it did.

use std::collections::{BTreeMap, BTreeSet};
use std::time::UNIX_EPOCH;

use tokio::time::Instant;

use super::log::{ALERTS, DEAD, Log, LogEntry, OUTPUT, RETENTION_MILLIS, SMALL_LIMIT};
use super::log::{TopicPartition, Topics};
use crate::kafka::seam::{ProducedRecord, RecordHeaders};
use crate::record::Headers as _;

const NUMBER_HEADER: &str = "n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Hit,
    /// A route copies it to its input's alerts.
    Alert,
    /// A route takes it to its input's alerts, in place of the output.
    Elsewhere,
    Miss,
    /// Its document comes within `wait_for`.
    Late,
    Tombstone,
    Invalid,
    /// The output refuses it, for a reason that its settings do not show.
    Refused,
    /// Too large for the output, until its limit is raised.
    Large,
    /// Older than the output's retention.
    Old,
}

#[derive(Debug)]
pub struct FedRecord {
    pub shape: Shape,
    pub source: TopicPartition,
    /// Among the keys of its partition.
    pub key: usize,
    pub document_from: Instant,
    /// Whether it was removed from the input, or lies before `kafka.start`.
    pub is_optional: bool,
    pub may_repeat: bool,
    /// Whether it came before the workers could notice that its topic is a new one.
    pub is_in_unnoticed_topic: bool,
    /// Whether the workers have had time to notice every change of the output before it came.
    pub is_after_changes: bool,
    pub written: Written,
}

/// How often a reader of committed records finds it in each topic.
#[derive(Debug, Default)]
pub struct Written {
    output: u32,
    dead: u32,
    alerts: u32,
    in_transactions: u32,
}

#[derive(Default)]
pub struct Ledger {
    /// By their numbers.
    pub records: Vec<FedRecord>,
    /// Each rise changes the value of every document.
    pub document_version: usize,
    /// The offset of each input partition before which all has been found written.
    checked: BTreeMap<TopicPartition, i64>,
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn key(&self, number: usize) -> String {
        let FedRecord { source, key, .. } = &self.records[number];
        format!("{source:?}-{key}")
    }

    pub fn value(&self, number: usize) -> Option<String> {
        let shape = self.records[number].shape;
        let padding = " ".repeat(if shape == Shape::Large { SMALL_LIMIT } else { 0 });
        match shape {
            Shape::Tombstone => None,
            Shape::Invalid => Some("{".into()),
            _ => Some(format!(r#"{{"k":"{number}","shape":"{padding}{shape:?}"}}"#)),
        }
    }

    pub fn document_value(&self, number: usize) -> usize {
        number + self.document_version * 1_000_000
    }

    pub fn headers(&self, number: usize) -> RecordHeaders {
        RecordHeaders::default().with(NUMBER_HEADER, &number.to_string())
    }

    /// The others have none, which keeps the real clock out of `wait_for`.
    pub fn timestamp(&self, number: usize) -> Option<i64> {
        let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        (self.records[number].shape == Shape::Old).then_some(now - 2 * RETENTION_MILLIS)
    }

    /// Demands that a record is right for its topic, and gives its number.
    pub fn check_produced(&self, record: &ProducedRecord<'_>) -> usize {
        let number = number_of(record);
        let fed = &self.records[number];
        let is_its_topic = match record.topic {
            DEAD => matches!(fed.shape, Shape::Invalid | Shape::Refused | Shape::Large),
            OUTPUT => fed.shape != Shape::Invalid,
            alerts => fed.shape == Shape::Alert && alerts.ends_with(fed.source.topic),
        };
        assert!(is_its_topic, "record {number} went to `{}`: {fed:?}", record.topic);

        let mut value = self.value(number);
        if record.topic != DEAD && fed.shape != Shape::Miss {
            value = value.map(|value| value.replace('}', &format!(r#","v":{number}}}"#)));
        }
        let text = |bytes: Option<&[u8]>| bytes.map(|bytes| String::from_utf8_lossy(bytes).into());
        assert_eq!(text(record.value), value, "record {number} is wrong");
        assert_eq!(text(record.key), Some(self.key(number)), "record {number} has another key");
        assert_eq!(record.timestamp, None, "retention would delete record {number} at once");
        number
    }

    pub fn note_written(&mut self, number: usize, topic: &str, is_in_transaction: bool) {
        let fed = &mut self.records[number];
        let written = &mut fed.written;
        match topic {
            OUTPUT => written.output += 1,
            DEAD => written.dead += 1,
            _ => written.alerts += 1,
        }
        written.in_transactions += u32::from(is_in_transaction);
        let is_repeated = written.output + written.dead > 1 || written.alerts > 1;
        let may_repeat = fed.may_repeat || fed.is_in_unnoticed_topic;
        assert!(may_repeat || !is_repeated, "record {number} is repeated: {fed:?}");
    }

    /// Demands that all records before a committed offset are written.
    pub fn check_commit(&mut self, partition: TopicPartition, log: &Log, offset: i64) {
        let checked = self.checked.entry(partition).or_default();
        while *checked < offset.min(log.end()) {
            if let LogEntry::Record(number) = log.entries[*checked as usize] {
                let fed = &self.records[number];
                assert!(
                    fed.is_optional || fed.is_written(),
                    "{partition:?} is committed at {offset}, past record {number} at {checked}: {fed:?}"
                );
            }
            *checked += 1;
        }
    }

    /// For an input that was deleted. What it held may or may not have been read.
    pub fn forget_input(&mut self, topic: &str) {
        for fed in self.records.iter_mut().filter(|fed| fed.source.topic == topic) {
            fed.is_optional = true;
            fed.may_repeat = true;
        }
        self.checked.retain(|partition, _| partition.topic != topic);
    }

    /// Demands that nothing is lost, and that the last records show each change of the output.
    pub fn check_end(&self, fits_large: bool, needs_transactions: bool) {
        for (number, fed) in self.records.iter().enumerate().filter(|(_, fed)| !fed.is_optional) {
            assert!(fed.is_written(), "record {number} is lost: {fed:?}");
            if fed.is_after_changes {
                let is_rejected = fed.shape == Shape::Large && fed.written.dead > 0;
                assert!(!(fits_large && is_rejected), "record {number} fits the raised limit");
                let is_safe = fed.written.in_transactions > 0 || !needs_transactions;
                assert!(is_safe, "record {number} went to a compacted topic with no transaction");
            }
        }
    }

    /// Demands that the first appearances of each key's records are in order in each partition.
    pub fn check_order(&self, topics: &mut Topics) {
        // After the output has gained a partition, a repeat can go to another than the record did.
        let mut output_partitions = BTreeMap::<usize, BTreeSet<_>>::new();
        for partition in topics.partitions(&[OUTPUT]) {
            for entry in &topics.log(partition).unwrap().entries {
                if let LogEntry::Record(number) = *entry {
                    output_partitions.entry(number).or_default().insert(partition);
                }
            }
        }
        for partition in topics.partitions(&[OUTPUT, DEAD, ALERTS[0], ALERTS[1]]) {
            let mut seen = BTreeSet::new();
            let mut latest_of_key = BTreeMap::new();
            for entry in &topics.log(partition).unwrap().entries {
                if let LogEntry::Record(number) = *entry
                    && self.records[number].keeps_order()
                    && output_partitions.get(&number).is_none_or(|all| all.len() == 1)
                    && seen.insert(number)
                {
                    let latest = latest_of_key.insert(self.key(number), number);
                    assert!(
                        latest < Some(number),
                        "record {number} follows {latest:?} in {partition:?}"
                    );
                }
            }
        }
    }
}

pub fn number_of(record: &ProducedRecord<'_>) -> usize {
    let header = record.headers.as_ref().and_then(|headers| headers.last(NUMBER_HEADER));
    str::from_utf8(header.unwrap()).unwrap().parse().unwrap()
}

impl FedRecord {
    fn keeps_order(&self) -> bool {
        // Its second try can go to another topic than its first, which later records have reached.
        let may_change_topic =
            self.may_repeat && matches!(self.shape, Shape::Refused | Shape::Large);
        !(self.is_optional || self.is_in_unnoticed_topic || may_change_topic)
    }

    fn is_written(&self) -> bool {
        let Written { output, dead, alerts, .. } = self.written;
        output + dead > 0 && (alerts > 0 || self.shape != Shape::Alert)
    }
}
