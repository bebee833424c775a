//! A record to produce that outlives its batch.

use crate::kafka::input::RECORD_OVERHEAD;
use crate::kafka::output::Outgoing;
use crate::kafka::seam::{ProducedRecord, RecordHeaders};

#[derive(Clone)]
pub struct Write {
    pub topic: String,
    /// `None` leaves it to the key's hash.
    pub partition: Option<i32>,
    /// `None` means the present.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Option<RecordHeaders>,
}

/// One key of a table.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub topic: String,
    pub key: Vec<u8>,
}

impl From<&Outgoing<'_>> for Write {
    fn from(outgoing: &Outgoing<'_>) -> Self {
        let ProducedRecord { topic, partition, timestamp, key, value, headers } =
            outgoing.produced();
        let (key, value) = (key.map(Vec::from), value.map(Vec::from));
        Self { topic: topic.to_owned(), partition, timestamp, key, value, headers }
    }
}

impl Write {
    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let headers = self.headers.iter().flat_map(RecordHeaders::iter);
        let header_bytes = headers.map(|(name, value)| name.len() + value.map_or(0, <[u8]>::len));
        let bytes = self.key.iter().chain(&self.value).map(Vec::len);
        RECORD_OVERHEAD + bytes.chain(header_bytes).sum::<usize>()
    }

    pub(super) fn produced(&self) -> ProducedRecord<'_> {
        ProducedRecord {
            topic: &self.topic,
            partition: self.partition,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: self.headers.clone(),
        }
    }
}
