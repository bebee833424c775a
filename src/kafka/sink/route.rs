//! Sends one record to the topic and partition that its fate calls for.

use std::sync::atomic::Ordering;

use anyhow::anyhow;
use rdkafka::message::Header;
use rdkafka::producer::BaseRecord;

use super::{Sink, Trouble};
use crate::config::Partitioning;
use crate::enrich::Fate;
use crate::kafka::batch::{RECORD_OVERHEAD, Record};
use crate::kafka::dead_letter::{self, Added};
use crate::kafka::headers::Headers;
use crate::kafka::receipt::Receipt;
use crate::kafka::topics::{Topic, too_few_partitions};
use crate::record::{Kind, Rejection};
use crate::rules::Route;

/// A record as it is about to be produced.
struct Outgoing<'a> {
    record: &'a Record<'a>,
    value: Option<&'a [u8]>,
    added: Added,
}

impl Sink {
    pub(in crate::kafka) fn send(
        &self,
        record: &Record<'_>,
        fate: Fate<&str>,
        receipt: &mut Receipt,
    ) -> Result<(), Trouble> {
        let output = &self.topics.output;
        let (route, topic, rewritten) = match fate {
            Fate::Output(value) => (Route::Output, output, value),
            Fate::Unmatched(value) => {
                (Route::Unmatched, self.topics.unmatched.as_ref().expect("checked at start"), value)
            }
            Fate::Rejected(rejection) => return self.reject(record, &rejection, receipt),
            Fate::Dropped => {
                receipt.routed[Route::Dropped as usize] += 1;
                return Ok(());
            }
        };
        let outgoing = Outgoing {
            record,
            value: rewritten.map(str::as_bytes).or(record.value),
            added: Added::new(),
        };
        let size = outgoing.size();
        if size > topic.max_message_bytes {
            let message = format!("the record takes {size} bytes, and {}", too_small(topic));
            return self.reject(record, &Kind::TooLarge.because(message), receipt);
        }
        let keeps_partition = self.settings.config.partitioning == Partitioning::Same;
        if keeps_partition && route == Route::Output && record.origin.partition >= output.partitions
        {
            let message = too_few_partitions(output, record.origin.partition.saturating_add(1));
            return Err(Trouble::StaleTopics(anyhow!("kafka.partitioning: {message}")));
        }
        self.produce(topic, outgoing, keeps_partition, record.origin.timestamp, receipt)?;
        receipt.routed[route as usize] += 1;
        Ok(())
    }

    fn reject(
        &self,
        record: &Record<'_>,
        rejection: &Rejection,
        receipt: &mut Receipt,
    ) -> Result<(), Trouble> {
        let stopped = |fix: String| {
            let (partition, offset) = (record.position.partition, record.position.offset);
            let topic = self.settings.inputs.name(partition);
            anyhow!(
                "stopped at offset {offset} of `{topic}` partition {}, rejected as {rejection}; {fix}",
                partition.number
            )
        };
        let Some(topic) = &self.topics.dead_letter else {
            return Err(Trouble::Stop(stopped(
                "set kafka.dead_letter to put such records aside".into(),
            )));
        };
        let outgoing = dead_letter::headers_longest_first(rejection, record.origin)
            .map(|added| Outgoing { record, value: record.value, added })
            .find(|outgoing| outgoing.size() <= topic.max_message_bytes)
            .ok_or_else(|| {
                Trouble::StaleTopics(stopped(format!(
                    "it does not fit kafka.dead_letter either: {}",
                    too_small(topic)
                )))
            })?;
        // No timestamp means the present, so that retention does not take an old record at once.
        self.produce(topic, outgoing, false, None, receipt)?;
        receipt.routed[Route::DeadLetter as usize] += 1;
        receipt.rejected.push(rejection.kind);
        Ok(())
    }

    fn produce(
        &self,
        topic: &Topic,
        outgoing: Outgoing<'_>,
        keeps_partition: bool,
        timestamp: Option<i64>,
        receipt: &mut Receipt,
    ) -> Result<(), Trouble> {
        let Outgoing { record, value, added } = &outgoing;
        let mut headers = record.headers.map(Headers::for_producer);
        for (key, value) in added {
            headers = Some(headers.unwrap_or_default().insert(Header { key, value: Some(value) }));
        }
        // Keyless records of one input partition stay together, which keeps their order.
        let partition = (keeps_partition || record.key.is_none())
            .then(|| record.origin.partition % topic.partitions.max(1));
        let delivery_opaque = receipt.outstanding.clone();
        receipt.outstanding.fetch_add(1, Ordering::Relaxed);
        receipt.bytes += outgoing.size() + RECORD_OVERHEAD;
        let message = BaseRecord {
            topic: &topic.name,
            partition,
            payload: *value,
            key: record.key,
            timestamp,
            headers,
            delivery_opaque,
        };
        self.producer.send(message).map_err(|(error, _)| {
            receipt.outstanding.fetch_sub(1, Ordering::Relaxed);
            self.judge(&error, Some(&topic.name))
        })
    }
}

fn too_small(topic: &Topic) -> String {
    format!(
        "`{}` takes {} bytes at most; raise its max.message.bytes, and kafka.producer.message.max.bytes if that is set",
        topic.name, topic.max_message_bytes
    )
}

impl Outgoing<'_> {
    /// What the broker holds against `max.message.bytes`: a batch of this one record, uncompressed.
    fn size(&self) -> usize {
        const BATCH_HEADER: usize = 61;
        const ATTRIBUTES_AND_DELTAS: usize = 3;
        let varint = |number: usize| (2 * number).max(1).ilog2() as usize / 7 + 1;
        let field =
            |bytes: Option<&[u8]>| bytes.map_or(1, |bytes| varint(bytes.len()) + bytes.len());
        let added =
            self.added.iter().map(|(name, value)| (name.as_bytes(), Some(value.as_bytes())));
        let headers = self.record.headers.into_iter().flat_map(Headers::iter).chain(added);
        let (count, bytes) = headers.fold((0, 0), |(count, bytes), (name, value)| {
            (count + 1, bytes + field(Some(name)) + field(value))
        });
        let body = ATTRIBUTES_AND_DELTAS
            + field(self.record.key)
            + field(self.value)
            + varint(count)
            + bytes;
        BATCH_HEADER + varint(body) + body
    }
}
