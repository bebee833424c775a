//! Turns a record's disposition into what is produced, and foresees what a topic would refuse. No I/O.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::anyhow;
use smallvec::{SmallVec, smallvec};

use super::WriteError;
use super::bisector::Culprit;
use super::error::BrokerRefusal;
use super::outgoing::Outgoing;
use crate::codec::FrameHeader;
use crate::config::{Destination, Partitioning, Timestamp, is_topic_name};
use crate::enrich::Disposition;
use crate::kafka::dead_letter::{self, AddedHeaders};
use crate::kafka::input::ConsumedRecord;
use crate::kafka::settings::Settings;
use crate::kafka::topics::{Topic, WrittenTopics, too_few_partitions};
use crate::record::{Headers as _, Kind, Rejection};
use crate::rules::{Labels, Route};

/// Holds the timestamp that a record came with, in milliseconds, if it leaves with another.
pub const TIMESTAMP_HEADER: &str = "inlay.timestamp";

pub enum Routed<'a> {
    Dropped,
    /// The record itself, and then its copies.
    To(SmallVec<[Outgoing<'a>; 1]>),
    /// Nothing of it can be sent until this topic is known to exist.
    Awaits(String),
}

pub struct OutputRouter<'a> {
    settings: &'a Settings,
    topics: &'a WrittenTopics,
    /// In milliseconds since the epoch.
    pub now: i64,
}

impl<'a> OutputRouter<'a> {
    pub fn new(settings: &'a Settings, topics: &'a WrittenTopics) -> Self {
        Self { settings, topics, now: UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64 }
    }

    pub fn route(
        &self,
        record: &'a ConsumedRecord<'a>,
        disposition: Disposition<&'a [u8]>,
        labels: Option<&'a Labels>,
        frame_headers: &'a [FrameHeader],
        culprit: Option<&Culprit>,
    ) -> Result<Routed<'a>, WriteError> {
        let names = &self.settings.names;
        let (route, usual, rewritten) = match disposition {
            Disposition::Output(value) => (Route::Output, &names.output, value),
            Disposition::Unmatched(value) => {
                (Route::Unmatched, names.unmatched.as_ref().expect("checked at start"), value)
            }
            Disposition::Rejected(rejection) => {
                return self.dead_letter(record, &rejection, culprit);
            }
            Disposition::Dropped => return Ok(Routed::Dropped),
        };
        let taken_by = labels.and_then(|labels| labels.route);
        let copies = labels.iter().flat_map(|labels| &labels.copies).map(|id| (None, Some(*id)));
        let mut all = SmallVec::new();
        for (route, by_route) in [(Some(route), taken_by)].into_iter().chain(copies) {
            let topic =
                match self.topic(by_route.map_or(usual, |id| &names.routes[id.0]), record)? {
                    Ok(topic) => topic,
                    Err(name) => return Ok(Routed::Awaits(name)),
                };
            let (timestamp, added) = self.timestamp(record, topic);
            let outgoing = Outgoing {
                topic,
                route,
                by_route,
                record,
                key: labels
                    .and_then(|labels| labels.key.as_deref())
                    .map(str::as_bytes)
                    .or(record.key),
                value: rewritten.or(record.value),
                replacing: labels.map_or(&[], |labels| &labels.headers),
                added,
                frame_headers,
                has_new_frame: self.settings.has_registry && rewritten.is_some(),
                has_new_key: labels.is_some_and(|labels| labels.key.is_some()),
                timestamp,
                keeps_partition: self.settings.config.partitioning == Partitioning::Same,
                rejected_as: None,
                size: 0,
            }
            .measured();
            if let Some(rejection) = self.objection(&outgoing) {
                return self.dead_letter(record, &rejection, culprit);
            }
            let is_for_output = route == Some(Route::Output) && by_route.is_none();
            if outgoing.keeps_partition
                && is_for_output
                && record.origin.partition >= topic.partitions
            {
                let message = too_few_partitions(topic, record.origin.partition.saturating_add(1));
                return Err(WriteError::StaleTopics(anyhow!("kafka.partitioning: {message}")));
            }
            all.push(outgoing);
        }
        if let Some(Culprit { refusal, .. }) = culprit {
            let is_refused =
                |outgoing: &&Outgoing<'_>| refusal.topic.as_ref() == Some(&outgoing.topic.name);
            let rejection = rejection_for(refusal, all.iter().find(is_refused).unwrap_or(&all[0]));
            return self.dead_letter(record, &rejection, culprit);
        }
        Ok(Routed::To(all))
    }

    /// The timestamp to write, or `None` for the present, and the header that then keeps the record's own.
    fn timestamp(&self, record: &ConsumedRecord<'_>, topic: &Topic) -> (Option<i64>, AddedHeaders) {
        let own = match (self.settings.timestamp, record.origin.timestamp) {
            (Timestamp::Auto, Some(own)) => own,
            (Timestamp::Now, _) => return (None, AddedHeaders::new()),
            (_, own) => return (own, AddedHeaders::new()),
        };
        let age = self.now.saturating_sub(own);
        let is_expiring = topic.retention.is_some_and(|retention| age > retention - retention / 10);
        // librdkafka reads 0 as "none".
        if !is_expiring && own != 0 {
            return (Some(own), AddedHeaders::new());
        }
        // An earlier job has stamped it anew, and knew a time nearer to the truth.
        if record.headers.is_some_and(|headers| headers.last(TIMESTAMP_HEADER).is_some()) {
            return (None, AddedHeaders::new());
        }
        (None, vec![(TIMESTAMP_HEADER, own.to_string())])
    }

    /// The topic, or its name while it is not known to exist.
    fn topic(
        &self,
        destination: &Destination,
        record: &ConsumedRecord<'_>,
    ) -> Result<Result<&'a Topic, String>, WriteError> {
        let mut input = record.origin.topic;
        // That of a replayed dead letter comes from a header, and can be any text.
        if destination.depends_on_input() && !is_topic_name(input) {
            input = self.settings.inputs.name(record.position.partition);
        }
        let name = destination.for_input(input);
        if destination.depends_on_input() && self.settings.names.would_loop(&name) {
            return Err(WriteError::Stop(anyhow!(
                "{}: for a dead letter from `{input}` this is `{name}`, which is also in kafka.input, so records would loop; use another topic",
                destination.key
            )));
        }
        Ok(self.topics.get(&*name).ok_or_else(|| name.into_owned()))
    }

    /// Why the topic would refuse the record.
    fn objection(&self, outgoing: &Outgoing<'_>) -> Option<Rejection> {
        const OLD_NAME: &str = "message.timestamp.difference.max.ms before Kafka 3.6";
        let topic = outgoing.topic;
        if !self.may_fit(outgoing) {
            return Some(too_large(outgoing));
        }
        let age = outgoing.timestamp.map_or(0, |timestamp| self.now.saturating_sub(timestamp));
        let span = |millis: i64| humantime::format_duration(Duration::from_millis(millis as u64));
        let reason = if topic.is_compacted && outgoing.key.is_none() {
            "is compacted, and the record has no key".to_owned()
        } else if let Some(limit) = topic.max_age.filter(|limit| age > *limit) {
            format!(
                "takes no timestamp that is over {} old; raise its message.timestamp.before.max.ms ({OLD_NAME}), or set output.timestamp to `now`",
                span(limit)
            )
        } else if let Some(limit) = topic.max_lead.filter(|limit| -age > *limit) {
            format!(
                "takes no timestamp that is over {} ahead; raise its message.timestamp.after.max.ms ({OLD_NAME})",
                span(limit)
            )
        } else {
            return None;
        };
        Some(Kind::Refused.because(format!("`{}` {reason}", topic.name)))
    }

    /// The broker counts after compression. Where that cannot be estimated, it is left to decide.
    fn may_fit(&self, outgoing: &Outgoing<'_>) -> bool {
        if !outgoing.is_doubtful() {
            return true;
        }
        let producer = &self.settings.producer;
        // Brokers that do not tell their limit may not tell of a breach either.
        if outgoing.topic.are_settings_untold
            || producer.number("message.max.bytes").is_some_and(|limit| outgoing.size > limit)
        {
            return false;
        }
        match producer.get("compression.type") {
            Some("none") => false,
            Some("lz4" | "snappy") => {
                let parts = [outgoing.key, outgoing.value].into_iter().flatten();
                let compressed: usize = parts.map(|bytes| lz4_flex::compress(bytes).len()).sum();
                // Another implementation may do a little better.
                compressed - compressed / 10 <= outgoing.topic.max_message_bytes
            }
            _ => true,
        }
    }

    fn dead_letter(
        &self,
        record: &'a ConsumedRecord<'a>,
        rejection: &Rejection,
        culprit: Option<&Culprit>,
    ) -> Result<Routed<'a>, WriteError> {
        let stopped = |fix: &str| {
            let (partition, offset) = (record.position.partition, record.position.offset);
            let (topic, number) = (self.settings.inputs.name(partition), partition.number);
            anyhow!(
                "stopped at offset {offset} of `{topic}` partition {number}, rejected as {rejection}; {fix}"
            )
        };
        let Some(destination) = &self.settings.names.dead_letter else {
            return Err(WriteError::Stop(stopped(
                "set kafka.dead_letter to put such records aside",
            )));
        };
        let topic = match self.topic(destination, record)? {
            Ok(topic) => topic,
            Err(name) => return Ok(Routed::Awaits(name)),
        };
        let with_headers = |added: AddedHeaders| {
            let outgoing = Outgoing {
                topic,
                route: Some(Route::DeadLetter),
                by_route: None,
                record,
                key: record.key,
                value: record.value,
                replacing: &[],
                added,
                frame_headers: &[],
                has_new_frame: false,
                has_new_key: false,
                // So that retention does not take an old record at once.
                timestamp: None,
                keeps_partition: false,
                rejected_as: Some(rejection.kind),
                size: 0,
            };
            outgoing.measured()
        };
        let mut choices: Vec<_> = dead_letter::headers_longest_first(rejection, record.origin)
            .map(with_headers)
            .collect();
        let outgoing = choices
            .swap_remove(choices.iter().position(|choice| !choice.is_doubtful()).unwrap_or(0));
        let refused = culprit
            .filter(|culprit| culprit.as_dead_letter)
            .map(|culprit| rejection_for(&culprit.refusal, &outgoing));
        match self.objection(&outgoing).or(refused) {
            None => Ok(Routed::To(smallvec![outgoing])),
            Some(objection) => Err(WriteError::StaleTopics(stopped(&format!(
                "kafka.dead_letter does not take it either: {}",
                objection.message
            )))),
        }
    }
}

fn rejection_for(refusal: &BrokerRefusal, outgoing: &Outgoing<'_>) -> Rejection {
    if refusal.is_about_size {
        return too_large(outgoing);
    }
    Kind::Refused
        .because(format!("`{}` refuses the record: {}", outgoing.topic.name, refusal.reason))
}

fn too_large(Outgoing { topic, size, .. }: &Outgoing<'_>) -> Rejection {
    if topic.has_limit_of_event_hubs() {
        return Kind::TooLarge.because(format!(
            "the record takes {size} bytes, and `{}` is taken to allow {}, as Azure Event Hubs does; if it allows more, set kafka.producer.message.max.bytes to that",
            topic.name, topic.max_message_bytes
        ));
    }
    Kind::TooLarge.because(format!(
        "the record takes {size} bytes, and `{}` takes {} bytes at most, once compressed; raise its max.message.bytes, and kafka.producer.message.max.bytes if that is set",
        topic.name, topic.max_message_bytes
    ))
}
