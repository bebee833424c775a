//! A record as it is about to be produced. No I/O.

use std::sync::Arc;

use crate::codec::{FrameHeader, KEY_HEADERS, VALUE_HEADERS};
use crate::config::RouteId;
use crate::kafka::dead_letter::AddedHeaders;
use crate::kafka::input::ConsumedRecord;
use crate::kafka::seam::{ProducedRecord, RecordHeaders};
use crate::kafka::topics::Topic;
use crate::record::Kind;
use crate::rules::Route;

pub struct Outgoing<'a> {
    pub topic: &'a Topic,
    /// What the record counts as. `None` for a copy.
    pub route: Option<Route>,
    /// The entry of `output.routes` that sends it here.
    pub by_route: Option<RouteId>,
    pub record: &'a ConsumedRecord<'a>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Headers that replace the record's own of their names, and those that inlay adds.
    pub replacing: &'a [(Arc<str>, String)],
    pub added: AddedHeaders,
    /// Those that name the new value's schema.
    pub frame_headers: &'a [FrameHeader],
    /// Whether the headers that describe the record's own value, or its own key, no longer hold.
    pub has_new_frame: bool,
    pub has_new_key: bool,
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

    /// Sets `size` to that of a batch of this one record, uncompressed.
    pub fn measured(self) -> Self {
        const BATCH_HEADER: usize = 61;
        const ATTRIBUTES_AND_DELTAS: usize = 3;
        let varint = |number: usize| (2 * number).max(1).ilog2() as usize / 7 + 1;
        let field =
            |bytes: Option<&[u8]>| bytes.map_or(1, |bytes| varint(bytes.len()) + bytes.len());
        let kept = self.own_headers().filter(|(name, _)| self.left_out(name).is_none());
        let new = self.new_headers().map(|(name, value)| (name.as_bytes(), Some(value)));
        let mut headers = 0;
        let mut header_bytes = 0;
        for (name, value) in kept.chain(new) {
            headers += 1;
            header_bytes += field(Some(name)) + field(value);
        }
        let body = ATTRIBUTES_AND_DELTAS
            + field(self.key)
            + field(self.value)
            + varint(headers)
            + header_bytes;
        Self { size: BATCH_HEADER + varint(body) + body, ..self }
    }

    pub fn produced(&self) -> ProducedRecord<'_> {
        let mut headers = self.record.headers.cloned();
        if let Some(headers) = &mut headers {
            for name in self.own_headers().filter_map(|(name, _)| self.left_out(name)) {
                headers.remove(name);
            }
        }
        for (name, value) in self.new_headers() {
            headers = Some(headers.unwrap_or_default().with(name, value));
        }
        // Keyless records of one input partition stay together, which keeps their order.
        let partition = (self.keeps_partition || self.key.is_none())
            .then(|| self.record.origin.partition % self.topic.partitions.max(1));
        let Self { topic, timestamp, key, value, .. } = *self;
        ProducedRecord { topic: &topic.name, partition, timestamp, key, value, headers }
    }

    /// The name as text, if the record loses its own headers of that name.
    fn left_out(&self, name: &[u8]) -> Option<&str> {
        // A reader that goes by headers still wants the class that it knows.
        let is_stale =
            |own: &&str| self.frame_headers.is_empty() || *own != VALUE_HEADERS.java_class;
        let mut replaced = self.replacing.iter().map(|(name, _)| &**name);
        replaced
            .find(|own| own.as_bytes() == name)
            .or_else(|| VALUE_HEADERS.find(name).filter(|_| self.has_new_frame).filter(is_stale))
            .or_else(|| KEY_HEADERS.find(name).filter(|_| self.has_new_key))
    }

    fn own_headers(&self) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
        self.record.headers.into_iter().flat_map(RecordHeaders::iter)
    }

    fn new_headers(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let replacing = self.replacing.iter().map(|(name, value)| (&**name, value.as_bytes()));
        let frame = self.frame_headers.iter().map(|header| (header.name, &header.value[..]));
        let added = self.added.iter().map(|(name, value)| (*name, value.as_bytes()));
        replacing.chain(frame).chain(added)
    }
}
