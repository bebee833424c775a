//! A Kafka record as plain data, to write and to compare.

use rdkafka::message::{BorrowedMessage, Message};
use rdkafka::producer::BaseRecord;

use super::headers::{self, Header};

/// The default is a tombstone without a key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    /// Left to the producer if absent, like the timestamp.
    pub partition: Option<i32>,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header>,
}

impl Record {
    pub fn new(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub fn with_key(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.key = Some(key.into());
        self
    }

    pub fn with_header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        self.headers.push((name.into(), value.map(Vec::from)));
        self
    }

    pub fn at(mut self, timestamp: i64) -> Self {
        self.timestamp = Some(timestamp);
        self
    }

    pub fn on(mut self, partition: i32) -> Self {
        self.partition = Some(partition);
        self
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.value.as_ref().expect("a tombstone has no text")).unwrap()
    }

    /// The last header of this name, as text.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(key, _)| key == name.as_bytes())?;
        str::from_utf8(value.as_ref()?).ok()
    }

    pub(super) fn addressed_to<'a>(&'a self, topic: &'a str) -> BaseRecord<'a, [u8], [u8]> {
        BaseRecord {
            partition: self.partition,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            payload: self.value.as_deref(),
            ..BaseRecord::to(topic).headers(headers::write(&self.headers))
        }
    }
}

impl From<BorrowedMessage<'_>> for Record {
    fn from(message: BorrowedMessage<'_>) -> Self {
        Self {
            partition: Some(message.partition()),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: message.headers().map(headers::read).unwrap_or_default(),
        }
    }
}
