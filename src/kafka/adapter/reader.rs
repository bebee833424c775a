//! Reads records for the tools, without joining the group or committing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::runtime::Handle;

use super::admin::partition_counts;
use super::fetch_size::FetchSizer;
use super::log::ErrorCollector;
use super::tokens::TokenFeed;
use super::workarounds::RecordHeaders;
use crate::config::{Problem, Problems, TopicNames};
use crate::kafka::dead_letter::{self, Letter};
use crate::kafka::seam::{PartitionCounts, Side};
use crate::kafka::settings::Settings;
use crate::record::OwnedRecord;
use crate::suggest::{nearest_topic, nearest_written_topic};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Transactions and compaction leave offsets without a record, so a look back that finds too few grows by this.
const LOOK_BACK_GROWTH: i64 = 8;

pub struct Consumed {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
    /// As a worker would see it: a dead letter has its first topic and timestamp, and no headers of inlay's.
    pub record: OwnedRecord,
    pub letter: Option<Letter>,
}

pub struct Reader {
    /// Never dropped, since that can block for ever.
    consumer: &'static BaseConsumer<ErrorCollector>,
    tokens: TokenFeed,
    fetch_sizer: FetchSizer,
    partition_counts: PartitionCounts,
    names: TopicNames,
}

impl Consumed {
    /// As `inlay explain --at` takes it.
    pub fn place(&self) -> String {
        format!("{}:{}:{}", self.topic, self.partition, self.offset)
    }

    fn new(message: &BorrowedMessage<'_>) -> Self {
        let mut headers = message.headers().map(RecordHeaders::copy_of);
        let letter = headers.as_mut().and_then(dead_letter::take);
        let origin = letter.as_ref().and_then(|letter| letter.origin.as_ref());
        let timestamp = message.timestamp().to_millis();
        let header = |(name, value): (&[u8], Option<&[u8]>)| {
            (String::from_utf8_lossy(name).into_owned(), value.map(Vec::from))
        };
        let record = OwnedRecord {
            value: message.payload().map(Vec::from),
            refusal: None,
            key: message.key().map(Vec::from),
            headers: headers.iter().flat_map(RecordHeaders::iter).map(header).collect(),
            topic: Some(origin.map_or(message.topic(), |origin| &origin.topic).to_owned()),
            timestamp: origin.map_or(timestamp, |origin| origin.timestamp),
            now: None,
        };
        let (topic, partition) = (message.topic().to_owned(), message.partition());
        Self { topic, partition, offset: message.offset(), timestamp, record, letter }
    }
}

impl Reader {
    /// To the cluster of the topics that this side reads or writes.
    pub fn connect(settings: &Settings, side: Side, runtime: &Handle) -> anyhow::Result<Self> {
        let properties = match side {
            Side::Consumer => &settings.consumer,
            Side::Producer => &settings.output_reader,
        };
        let partition_counts = partition_counts(properties, runtime)?;
        let consumer = properties
            .reading()
            .create_with_context(ErrorCollector::default())
            .map_err(|error| properties.refused(error))?;
        let consumer: &BaseConsumer<_> = Box::leak(Box::new(consumer));
        let mut tokens = properties.token_feed();
        tokens.supply(consumer.client());
        let fetch_sizer = FetchSizer::new(consumer.client(), properties.largest_fetch());
        Ok(Self { consumer, tokens, fetch_sizer, partition_counts, names: settings.names.clone() })
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.partition_counts.keys().map(String::as_str)
    }

    /// Up to `count` records of at most `max_size` bytes in all, the newest last. Tombstones are left out.
    pub fn newest(
        &mut self,
        topics: &[String],
        count: usize,
        max_size: usize,
    ) -> anyhow::Result<Vec<Consumed>> {
        let mut kept = BTreeMap::new();
        let mut size = 0;
        for (position, topic) in topics.iter().enumerate() {
            let mut unread = self.offsets(topic)?;
            let mut look_back = count.min(i32::MAX as usize) as i64;
            let mut found = vec![0; unread.len()];
            while unread.iter().any(|offsets| !offsets.is_empty()) {
                let mut wanted = Vec::new();
                for offsets in &mut unread {
                    let start = offsets.start.max(offsets.end.saturating_sub(look_back));
                    wanted.push(start..std::mem::replace(&mut offsets.end, start));
                }
                self.read(topic, &wanted, |consumed| {
                    if consumed.record.value.is_some() {
                        found[consumed.partition as usize] += 1;
                        size += consumed.record.size();
                        kept.insert(
                            (consumed.timestamp, position, consumed.partition, consumed.offset),
                            consumed,
                        );
                    }
                    while kept.len() > count || (size > max_size && kept.len() > 1) {
                        size -= kept.pop_first().map_or(0, |(_, oldest)| oldest.record.size());
                    }
                    Ok(())
                })?;
                for (offsets, _) in
                    unread.iter_mut().zip(&found).filter(|(_, found)| **found >= count)
                {
                    offsets.end = offsets.start;
                }
                look_back = look_back.saturating_mul(LOOK_BACK_GROWTH);
            }
        }
        Ok(kept.into_values().collect())
    }

    pub fn record_at(
        &mut self,
        topic: &str,
        partition: usize,
        offset: i64,
    ) -> anyhow::Result<Consumed> {
        let place = format!("{topic}:{partition}:{offset}");
        let absent =
            |reason: String| anyhow::Error::from(Problems::from(Problem::new(&place, reason)));
        let held = self.offsets(topic)?;
        let Some(offsets) = held.get(partition) else {
            return Err(absent(format!(
                "there is no such partition; the last is {}",
                held.len() - 1
            )));
        };
        if offsets.is_empty() {
            return Err(absent("the partition is empty".into()));
        }
        if !offsets.contains(&offset) {
            return Err(absent(format!(
                "the partition holds the offsets from {} to {}",
                offsets.start,
                offsets.end - 1
            )));
        }
        let mut wanted = vec![0..0; held.len()];
        let mut found = None;
        wanted[partition] = offset..offset + 1;
        self.read(topic, &wanted, |consumed| {
            found = Some(consumed);
            Ok(())
        })?;
        found.ok_or_else(|| {
            absent("no record is there; it was compacted away or aborted, or the offset ends a transaction".into())
        })
    }

    /// All that the topic holds now, or what is stamped from `since` on. `firsts` has the
    /// offsets before which nothing is wanted, for the partitions that have one.
    pub fn read_since(
        &mut self,
        topic: &str,
        since: Option<i64>,
        firsts: &BTreeMap<i32, i64>,
        mut take: impl FnMut(Consumed) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut wanted = self.offsets(topic)?;
        if let Some(since) = since {
            let mut times = TopicPartitionList::new();
            times.add_partition_range(topic, 0, wanted.len() as i32 - 1);
            times.set_all_offsets(Offset::Offset(since))?;
            for first in self.consumer.offsets_for_times(times, TIMEOUT)?.elements() {
                first.error()?;
                let offsets = &mut wanted[first.partition() as usize];
                offsets.start =
                    if let Offset::Offset(offset) = first.offset() { offset } else { offsets.end };
            }
        }
        for (partition, offsets) in (0..).zip(&mut wanted) {
            offsets.start = offsets.start.max(firsts.get(&partition).copied().unwrap_or(0));
        }
        self.read(
            topic,
            &wanted,
            |consumed| if consumed.timestamp >= since { take(consumed) } else { Ok(()) },
        )
    }

    /// The offsets that each partition holds.
    fn offsets(&self, topic: &str) -> anyhow::Result<Vec<Range<i64>>> {
        let Some(&count) = self.partition_counts.get(topic).filter(|count| **count > 0) else {
            let hint = match self.names.may_write(topic) {
                true => nearest_written_topic(topic, &self.names.inputs, self.topics()),
                false => nearest_topic(topic, self.topics()),
            };
            let message = format!("this topic does not exist, or this user may not see it{hint}");
            bail!(Problems::from(Problem::new(topic, message)));
        };
        let mut held = Vec::new();
        for partition in 0..count {
            let (start, end) = (self.consumer.fetch_watermarks(topic, partition, TIMEOUT))
                .with_context(|| format!("cannot read the offsets of `{topic}`"))?;
            held.push(start..end);
        }
        Ok(held)
    }

    /// `wanted` has the offsets to read from each partition.
    fn read(
        &mut self,
        topic: &str,
        wanted: &[Range<i64>],
        mut take: impl FnMut(Consumed) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut assignment = TopicPartitionList::new();
        let mut unfinished = BTreeSet::new();
        for (partition, offsets) in (0..).zip(wanted).filter(|(_, offsets)| !offsets.is_empty()) {
            assignment.add_partition_offset(topic, partition, Offset::Offset(offsets.start))?;
            unfinished.insert(partition);
        }
        self.consumer.assign(&assignment)?;
        let mut last_record = Instant::now();
        let mut reason = "the brokers do not answer".to_owned();
        while !unfinished.is_empty() {
            self.tokens.supply(self.consumer.client());
            match self.consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) if unfinished.contains(&message.partition()) => {
                    self.fetch_sizer.note(&message, self.consumer.client());
                    let offsets = &wanted[message.partition() as usize];
                    if message.offset() + 1 >= offsets.end {
                        unfinished.remove(&message.partition());
                    }
                    if offsets.contains(&message.offset()) {
                        take(Consumed::new(&message))?;
                    }
                    last_record = Instant::now();
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => _ = unfinished.remove(&partition),
                Some(Err(KafkaError::MessageConsumption(
                    RDKafkaErrorCode::TopicAuthorizationFailed,
                ))) => {
                    bail!(Problems::from(Problem::new(
                        topic,
                        "this user may not read the topic; grant Read on it"
                    )))
                }
                Some(Err(error)) => reason = error.to_string(),
                Some(Ok(_)) | None => {}
            }
            if last_record.elapsed() > TIMEOUT {
                bail!("cannot read `{topic}`: {reason}");
            }
        }
        Ok(self.consumer.unassign()?)
    }
}
