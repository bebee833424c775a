//! Consumed records, copied out of the consumer's buffers.

use std::ops::Range;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

use crate::enrich::{self, Input};
use crate::kafka::dead_letter::{self, Origin};
use crate::kafka::partitions::{Inputs, Position};
use crate::kafka::seam::{PolledRecord, RecordHeaders};
use crate::record::Envelope;

/// What a record costs in memory beyond its bytes, so that tombstones too fill the window.
pub const RECORD_OVERHEAD: usize = 128;

pub struct ConsumedBatch {
    inputs: Inputs,
    /// Keys and values, end to end.
    bytes: Vec<u8>,
    entries: Vec<BatchEntry>,
    header_bytes: usize,
    pub opened: Instant,
    opened_by_clock: SystemTime,
    /// How long after that each record was consumed, if records may wait.
    consumed_after: Option<Vec<Duration>>,
}

#[derive(Clone, Copy, Default)]
pub struct BatchSize {
    bytes: usize,
    records: usize,
}

struct BatchEntry {
    position: Position,
    timestamp: Option<i64>,
    key: Option<Range<usize>>,
    value: Option<Range<usize>>,
    headers: Option<RecordHeaders>,
    /// Where a dead letter that is being replayed first came from.
    replayed: Option<Box<Origin<String>>>,
}

pub struct ConsumedRecord<'a> {
    /// Where it stands in the input, even if it is a replayed dead letter.
    pub position: Position,
    pub origin: Origin<&'a str>,
    /// Whether `origin` comes from the headers of a dead letter.
    pub is_replayed: bool,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Option<&'a RecordHeaders>,
}

impl ConsumedBatch {
    pub fn new(inputs: Inputs, may_wait: bool) -> Self {
        Self {
            inputs,
            bytes: Vec::new(),
            entries: Vec::new(),
            header_bytes: 0,
            opened: Instant::now(),
            opened_by_clock: SystemTime::now(),
            consumed_after: may_wait.then(Vec::new),
        }
    }

    /// Spares it the copying that growing takes, if it comes to this size.
    pub fn reserve(&mut self, size: BatchSize) {
        self.bytes.reserve(size.bytes);
        self.entries.reserve(size.records);
    }

    /// With some room to spare.
    pub fn size_of_successor(&self) -> BatchSize {
        BatchSize { bytes: self.bytes.len() + self.bytes.len() / 16, records: self.len() }
    }

    pub fn push(&mut self, record: PolledRecord<'_>) {
        let PolledRecord { position, timestamp, mut headers, .. } = record;
        let mut keep = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        let key = record.key.map(&mut keep);
        let value = record.value.map(&mut keep);
        self.header_bytes += headers
            .iter()
            .flat_map(RecordHeaders::iter)
            .map(|(name, value)| name.len() + value.map_or(0, <[u8]>::len) + 32)
            .sum::<usize>();
        if let Some(times) = &mut self.consumed_after {
            times.push(self.opened.elapsed());
        }
        self.entries.push(BatchEntry {
            position,
            timestamp,
            key,
            value,
            replayed: headers
                .as_mut()
                .and_then(|headers| dead_letter::take(headers)?.origin)
                .map(Box::new),
            headers,
        });
    }

    pub fn record(&self, index: usize) -> ConsumedRecord<'_> {
        let entry = &self.entries[index];
        let Position { partition, offset } = entry.position;
        let here = Origin {
            topic: self.inputs.name(partition),
            partition: partition.number,
            offset,
            timestamp: entry.timestamp,
        };
        ConsumedRecord {
            position: entry.position,
            origin: entry.replayed.as_ref().map_or(here, |origin| origin.borrowed()),
            is_replayed: entry.replayed.is_some(),
            key: entry.key.clone().map(|range| &self.bytes[range]),
            value: entry.value.clone().map(|range| &self.bytes[range]),
            headers: entry.headers.as_ref(),
        }
    }

    pub fn positions(&self) -> Vec<Position> {
        self.entries.iter().map(|entry| entry.position).collect()
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.header_bytes + self.entries.len() * RECORD_OVERHEAD
    }
}

impl enrich::Batch for ConsumedBatch {
    fn records(&self) -> usize {
        self.len()
    }

    fn input(&self, record: usize) -> Input<'_> {
        let ConsumedRecord { origin, is_replayed, key, value, headers, .. } = self.record(record);
        let headers = headers.map(|headers| headers as _);
        Input {
            value: Ok(value),
            envelope: Envelope {
                key,
                topic: Some(origin.topic),
                timestamp: origin.timestamp,
                headers,
                ..Envelope::default()
            },
            is_dead_letter: is_replayed,
        }
    }

    /// From its timestamp or from when it was consumed, whichever is earlier.
    fn waits_from(&self, record: usize) -> Option<Instant> {
        let after = self.consumed_after.as_ref()?[record];
        let consumed = (self.opened_by_clock + after).duration_since(UNIX_EPOCH).ok()?;
        let stamped =
            self.record(record).origin.timestamp.and_then(|millis| millis.try_into().ok());
        let age = stamped.map_or(Duration::ZERO, |millis| {
            consumed.saturating_sub(Duration::from_millis(millis))
        });
        (self.opened + after).checked_sub(age)
    }
}
