//! Turns a record's fate into what is produced, and foresees what a topic would refuse. No I/O.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::anyhow;

use super::WriteError;
use super::caution::Culprit;
use crate::config::Partitioning;
use crate::enrich::Fate;
use crate::kafka::client::{Settings, Topic, Topics, too_few_partitions};
use crate::kafka::dead_letter::{self, Added};
use crate::kafka::input::Record;
use crate::kafka::librdkafka::Headers;
use crate::record::{Kind, Rejection};
use crate::rules::Route;

/// A record as it is about to be produced.
pub struct Outgoing<'a> {
    pub topic: &'a Topic,
    pub route: Route,
    pub record: &'a Record<'a>,
    pub value: Option<&'a [u8]>,
    pub added: Added,
    /// `None` means the present.
    pub timestamp: Option<i64>,
    pub keeps_partition: bool,
    pub rejected_as: Option<Kind>,
    /// What the broker holds against `max.message.bytes` if it is not compressed.
    pub size: usize,
}

impl Outgoing<'_> {
    /// Whether it fits its topic only if it is compressed well enough.
    pub fn is_doubtful(&self) -> bool {
        self.size > self.topic.max_message_bytes
    }
}

pub struct Addresser<'a> {
    settings: &'a Settings,
    topics: &'a Topics,
    /// In milliseconds since the epoch.
    pub now: i64,
}

impl<'a> Addresser<'a> {
    pub fn new(settings: &'a Settings, topics: &'a Topics) -> Self {
        Self { settings, topics, now: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64 }
    }

    /// `None` for a record that is dropped.
    pub fn address(
        &self,
        record: &'a Record<'a>,
        fate: Fate<&'a str>,
        culprit: Option<&Culprit>,
    ) -> Result<Option<Outgoing<'a>>, WriteError> {
        let (route, topic, rewritten) = match fate {
            Fate::Output(value) => (Route::Output, &self.topics.output, value),
            Fate::Unmatched(value) => {
                (Route::Unmatched, self.topics.unmatched.as_ref().expect("checked at start"), value)
            }
            Fate::Rejected(rejection) => {
                return self.dead_letter(record, &rejection, culprit).map(Some);
            }
            Fate::Dropped => return Ok(None),
        };
        let value = rewritten.map(str::as_bytes).or(record.value);
        let outgoing = Outgoing {
            topic,
            route,
            record,
            value,
            added: Added::new(),
            timestamp: record.origin.timestamp,
            keeps_partition: self.settings.config.partitioning == Partitioning::Same,
            rejected_as: None,
            size: size(record, value, &Added::new()),
        };
        if let Some(rejection) = self.objection(&outgoing, culprit) {
            return self.dead_letter(record, &rejection, culprit).map(Some);
        }
        if outgoing.keeps_partition
            && route == Route::Output
            && record.origin.partition >= topic.partitions
        {
            let message = too_few_partitions(topic, record.origin.partition.saturating_add(1));
            return Err(WriteError::StaleTopics(anyhow!("kafka.partitioning: {message}")));
        }
        Ok(Some(outgoing))
    }

    /// Why the topic would refuse the record, or has.
    fn objection(&self, outgoing: &Outgoing<'_>, culprit: Option<&Culprit>) -> Option<Rejection> {
        let Outgoing { topic, record, size, .. } = outgoing;
        let refusal = culprit.map(|culprit| &culprit.refusal);
        if refusal.is_some_and(|refusal| refusal.is_about_size) || !self.may_fit(outgoing) {
            return Some(
                Kind::TooLarge
                    .because(format!("the record takes {size} bytes, and {}", too_small(topic))),
            );
        }
        let age = outgoing.timestamp.map_or(0, |timestamp| self.now.saturating_sub(timestamp));
        let span = |millis: i64| humantime::format_duration(Duration::from_millis(millis as u64));
        let reason = if topic.is_compacted && record.key.is_none() {
            "is compacted, and the record has no key".to_owned()
        } else if let Some(limit) = topic.max_age.filter(|limit| age > *limit) {
            format!(
                "takes no timestamp that is over {} old; raise its message.timestamp.before.max.ms",
                span(limit)
            )
        } else if let Some(limit) = topic.max_lead.filter(|limit| -age > *limit) {
            format!(
                "takes no timestamp that is over {} ahead; raise its message.timestamp.after.max.ms",
                span(limit)
            )
        } else {
            format!("refuses the record: {}", refusal?.reason)
        };
        Some(Kind::Refused.because(format!("`{}` {reason}", topic.name)))
    }

    /// The broker counts after compression. Where that cannot be estimated, it is left to decide.
    fn may_fit(&self, outgoing: &Outgoing<'_>) -> bool {
        if !outgoing.is_doubtful() {
            return true;
        }
        let producer = &self.settings.producer;
        if producer.number("message.max.bytes").is_some_and(|limit| outgoing.size > limit) {
            return false;
        }
        match producer.config.get("compression.type") {
            Some("none") => false,
            Some("lz4" | "snappy") => {
                let parts = [outgoing.record.key, outgoing.value].into_iter().flatten();
                let compressed: usize = parts.map(|bytes| lz4_flex::compress(bytes).len()).sum();
                // Another implementation may do a little better.
                compressed - compressed / 10 <= outgoing.topic.max_message_bytes
            }
            _ => true,
        }
    }

    fn dead_letter(
        &self,
        record: &'a Record<'a>,
        rejection: &Rejection,
        culprit: Option<&Culprit>,
    ) -> Result<Outgoing<'a>, WriteError> {
        let stopped = |fix: &str| {
            let (partition, offset) = (record.position.partition, record.position.offset);
            let (topic, number) = (self.settings.inputs.name(partition), partition.number);
            anyhow!(
                "stopped at offset {offset} of `{topic}` partition {number}, rejected as {rejection}; {fix}"
            )
        };
        let Some(topic) = &self.topics.dead_letter else {
            return Err(WriteError::Stop(stopped(
                "set kafka.dead_letter to put such records aside",
            )));
        };
        let with_headers = |added: Added| Outgoing {
            topic,
            route: Route::DeadLetter,
            record,
            value: record.value,
            size: size(record, record.value, &added),
            added,
            // So that retention does not take an old record at once.
            timestamp: None,
            keeps_partition: false,
            rejected_as: Some(rejection.kind),
        };
        let mut choices: Vec<_> = dead_letter::headers_longest_first(rejection, record.origin)
            .map(with_headers)
            .collect();
        let outgoing = choices
            .swap_remove(choices.iter().position(|choice| !choice.is_doubtful()).unwrap_or(0));
        match self.objection(&outgoing, culprit.filter(|culprit| culprit.as_dead_letter)) {
            None => Ok(outgoing),
            Some(objection) => Err(WriteError::StaleTopics(stopped(&format!(
                "kafka.dead_letter does not take it either: {}",
                objection.message
            )))),
        }
    }
}

fn too_small(topic: &Topic) -> String {
    format!(
        "`{}` takes {} bytes at most, once compressed; raise its max.message.bytes, and kafka.producer.message.max.bytes if that is set",
        topic.name, topic.max_message_bytes
    )
}

/// The size of a batch of this one record, uncompressed.
fn size(record: &Record<'_>, value: Option<&[u8]>, added: &Added) -> usize {
    const BATCH_HEADER: usize = 61;
    const ATTRIBUTES_AND_DELTAS: usize = 3;
    let varint = |number: usize| (2 * number).max(1).ilog2() as usize / 7 + 1;
    let field = |bytes: Option<&[u8]>| bytes.map_or(1, |bytes| varint(bytes.len()) + bytes.len());
    let added = added.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
    let (mut headers, mut header_bytes) = (0, 0);
    for (name, value) in record.headers.into_iter().flat_map(Headers::iter).chain(added) {
        headers += 1;
        header_bytes += field(Some(name)) + field(value);
    }
    let body =
        ATTRIBUTES_AND_DELTAS + field(record.key) + field(value) + varint(headers) + header_bytes;
    BATCH_HEADER + varint(body) + body
}
