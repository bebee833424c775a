//! A record that a tool holds, from a topic, a file or the command line.

use super::{Envelope, Headers, Rejection};

/// A name, and a value unless that is null.
pub type OwnedHeader = (String, Option<Vec<u8>>);

#[derive(Clone, Default)]
pub struct OwnedRecord {
    /// `None` for a tombstone.
    pub value: Option<Vec<u8>>,
    /// Given if its reader already refused it.
    pub refusal: Option<Box<Rejection>>,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<OwnedHeader>,
    pub topic: Option<String>,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    /// What `now()` is to give, if not the present time.
    pub now: Option<i64>,
}

impl OwnedRecord {
    pub fn envelope(&self) -> Envelope<'_> {
        Envelope {
            key: self.key.as_deref(),
            topic: self.topic.as_deref(),
            timestamp: self.timestamp,
            headers: Some(self),
            now: self.now,
            ..Envelope::default()
        }
    }

    /// Roughly the memory that it takes.
    pub fn size(&self) -> usize {
        let values = self.headers.iter().map(|(_, value)| value).chain([&self.key, &self.value]);
        size_of::<Self>() + values.flatten().map(Vec::len).sum::<usize>()
    }
}

impl Headers for OwnedRecord {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|(found, _)| found == name)?.1.as_deref()
    }
}
