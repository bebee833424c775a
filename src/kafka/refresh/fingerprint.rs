//! Short stand-ins for keys and values, so that neither has to be kept, in memory or on disk.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use bytes::{Buf, BufMut};

use crate::kafka::output::TIMESTAMP_HEADER;
use crate::kafka::seam::RecordHeaders;

/// Of a row's value and headers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint {
    hash: u64,
    /// Of the value, in bytes.
    pub size: u32,
}

impl Fingerprint {
    /// A tombstone, or no record at all.
    pub const ABSENT: Self = Self { hash: 0, size: 0 };
    /// Some value, which equals no result.
    pub const UNKNOWN: Self = Self { hash: 1, size: 0 };

    pub fn encode(self, bytes: &mut Vec<u8>) {
        bytes.put_u64(self.hash);
        bytes.put_u32(self.size);
    }

    pub fn decode(bytes: &mut &[u8]) -> Self {
        Self { hash: bytes.get_u64(), size: bytes.get_u32() }
    }
}

/// Seeded anew for each run, so that nobody can make two keys or two values collide.
#[derive(Default)]
pub struct Fingerprinter([RandomState; 2]);

impl Fingerprinter {
    /// Wider than a value's, since each key has to differ from all others.
    pub fn of_key(&self, key: &[u8]) -> u128 {
        let [high, low] = self.0.each_ref().map(|state| u128::from(state.hash_one(key)));
        (high << 64) | low
    }

    /// Leaves out the timestamp and its header, which depend on when the row was written.
    pub fn of_row(&self, value: Option<&[u8]>, headers: Option<&RecordHeaders>) -> Fingerprint {
        let Some(value) = value else { return Fingerprint::ABSENT };
        let mut hasher = self.0[0].build_hasher();
        value.hash(&mut hasher);
        for header @ (name, _) in headers.into_iter().flat_map(RecordHeaders::iter) {
            if name != TIMESTAMP_HEADER.as_bytes() {
                header.hash(&mut hasher);
            }
        }
        Fingerprint { hash: hasher.finish(), size: value.len() as u32 }
    }
}
