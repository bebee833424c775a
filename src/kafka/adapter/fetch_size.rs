//! Chooses how much a consumer fetches at a time.
//!
//! librdkafka decompresses a whole fetch at once, outside any budget, and repetitive records can
//! grow thousands of times. So the better the records compress, the less is fetched.

use std::time::{Duration, Instant};

use rdkafka::client::{Client, ClientContext};
use rdkafka::message::{BorrowedMessage, Message};

use super::workarounds::set_fetch_size;

/// A broker sends one of the producer's batches even if it is larger.
const SMALLEST: usize = 4 << 10;
/// So many bytes in a row are compressed, of every `SAMPLE_DISTANCE`.
const SAMPLE_SIZE: usize = 64 << 10;
const SAMPLE_DISTANCE: usize = 2 << 20;
/// Records that LZ4 shrinks no more than this are fetched at the largest size.
const ORDINARY_RATIO: usize = 16;
/// Fetches stay small for this long after the first sample. If a sudden change in the input has
/// cost a worker its memory, its successor meets those records in that time.
const SLOW_START: Duration = Duration::from_secs(1);
/// A size is kept this long after the last sample that asked for it, since partitions take turns.
const MEMORY: Duration = Duration::from_secs(30);

pub struct FetchSizer {
    largest: usize,
    size: usize,
    may_grow_from: Option<Instant>,
    sample: Vec<u8>,
    bytes_until_sample: usize,
}

impl FetchSizer {
    pub fn new<C: ClientContext>(client: &Client<C>, largest: usize) -> Self {
        let size = SMALLEST.min(largest);
        set_fetch_size(client, size);
        Self { largest, size, may_grow_from: None, sample: Vec::new(), bytes_until_sample: 0 }
    }

    pub fn note<C: ClientContext>(&mut self, message: &BorrowedMessage<'_>, client: &Client<C>) {
        let size = message.key_len() + message.payload_len();
        if size < self.bytes_until_sample {
            self.bytes_until_sample -= size;
            return;
        }
        self.bytes_until_sample = 0;
        for bytes in [message.key(), message.payload()].into_iter().flatten() {
            // From the middle, since what repeats in a large record seldom stands at its start.
            let length = bytes.len().min(SAMPLE_SIZE - self.sample.len());
            self.sample.extend_from_slice(&bytes[(bytes.len() - length) / 2..][..length]);
        }
        if self.sample.len() == SAMPLE_SIZE {
            self.resize(size_for(&self.sample, self.largest), client);
            self.sample.clear();
            self.bytes_until_sample = SAMPLE_DISTANCE;
        }
    }

    fn resize<C: ClientContext>(&mut self, wanted: usize, client: &Client<C>) {
        let now = Instant::now();
        let may_grow = now >= *self.may_grow_from.get_or_insert(now + SLOW_START);
        if wanted <= self.size || may_grow {
            self.may_grow_from = Some(now + MEMORY);
            self.size = wanted;
            set_fetch_size(client, wanted);
        }
    }
}

/// LZ4 cannot shrink anything more than 255 times, where zstd can. So the size falls with the square.
fn size_for(sample: &[u8], largest: usize) -> usize {
    let ratio = sample.len() / lz4_flex::compress(sample).len();
    let excess = ratio.div_ceil(ORDINARY_RATIO).max(1);
    (largest / excess.pow(2)).max(SMALLEST).min(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repetitive_records_are_fetched_in_small_parts() {
        let flights = include_bytes!("../../../examples/flights/flights.jsonl");
        assert_eq!(size_for(&flights[..SAMPLE_SIZE], 256 << 10), 256 << 10);
        assert_eq!(size_for(&[b'x'; SAMPLE_SIZE], 256 << 10), SMALLEST);
        assert_eq!(size_for(&[b'x'; SAMPLE_SIZE], 1000), 1000);
    }
}
