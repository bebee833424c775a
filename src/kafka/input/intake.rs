//! Gathers consumed records into batches, and decides when each goes to the lookups.
//!
//! If records may wait for their documents, each partition has batches of its own, so that a
//! waiting record holds up no other partition.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use prometheus::IntCounter;

use super::batch::{BatchSize, ConsumedBatch};
use crate::config;
use crate::enrich::{Chunk, Enricher, Enrichment};
use crate::kafka::job::Job;
use crate::kafka::partitions::{Inputs, Partition};
use crate::kafka::seam::PolledRecord;
use crate::kafka::window::{Lane, LaneQueue, Window};

/// A batch that takes no more records, and whose lookups have started.
pub struct SealedBatch {
    pub records: Arc<ConsumedBatch>,
    pub enrichment: Enrichment,
    /// The results that are being sent, and how many of them have been.
    pub chunk: Chunk,
    pub chunk_cursor: usize,
}

impl SealedBatch {
    pub fn note_sent(&mut self, count: usize) {
        self.chunk_cursor += count;
        // The next chunk may be waiting for this one's memory.
        if self.chunk_cursor == self.chunk.records() {
            self.chunk = Chunk::default();
            self.chunk_cursor = 0;
        }
    }
}

pub struct Intake {
    inputs: Inputs,
    enricher: Arc<Enricher>,
    batching: config::Batch,
    parallel_batches: usize,
    consumed: IntCounter,
    has_lane_per_partition: bool,
    open: BTreeMap<Lane, ConsumedBatch>,
    /// Of all open batches.
    bytes: usize,
    /// What the next batch is likely to hold. Nothing is known of that if each partition has its own.
    expected: BatchSize,
}

impl Intake {
    pub fn new(job: &Job) -> Self {
        Self {
            inputs: job.settings.inputs.clone(),
            enricher: job.enricher.clone(),
            batching: job.batching,
            parallel_batches: job.parallel_batches,
            consumed: job.metrics.consumed.clone(),
            has_lane_per_partition: job.enricher.may_wait(),
            open: BTreeMap::new(),
            bytes: 0,
            expected: BatchSize::default(),
        }
    }

    pub fn lane_of(&self, partition: Partition) -> Lane {
        self.has_lane_per_partition.then_some(partition)
    }

    /// Breaks if that filled a batch, or the `room` that all have.
    pub fn push(&mut self, record: PolledRecord<'_>, room: usize) -> ControlFlow<()> {
        let lane = self.lane_of(record.position.partition);
        let batch = self.open.entry(lane).or_insert_with(|| {
            let mut batch = ConsumedBatch::new(self.inputs.clone(), lane.is_some());
            batch.reserve(self.expected);
            batch
        });
        self.bytes -= batch.size();
        batch.push(record);
        self.bytes += batch.size();
        let is_filled = is_full(batch, self.batching) || self.bytes >= room;
        if is_filled { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    pub fn is_full<A>(&self, window: &Window<SealedBatch, A>, room: usize) -> bool {
        let blocks_all = |(lane, batch): (&Lane, &ConsumedBatch)| {
            is_full(batch, self.batching) && !is_waiting(window, *lane)
        };
        self.bytes >= room || self.open.iter().any(blocks_all)
    }

    pub fn held_up<A>(&self, window: &Window<SealedBatch, A>) -> BTreeSet<Partition> {
        let mut held_up = BTreeSet::new();
        for (lane, batch) in &self.open {
            if is_full(batch, self.batching) && is_waiting(window, *lane) {
                held_up.extend(*lane);
            }
        }
        held_up
    }

    pub fn linger_left<A>(&self, window: &Window<SealedBatch, A>) -> Option<Duration> {
        let oldest = self.sealable(window).map(|(_, batch)| batch.opened).min()?;
        Some(self.batching.linger.0.saturating_sub(oldest.elapsed()))
    }

    /// The lane whose batch is to be sealed next, if any is due.
    pub fn due<A>(&self, window: &Window<SealedBatch, A>, hurries: bool) -> Option<Lane> {
        let is_due = |batch: &ConsumedBatch| {
            hurries
                || is_full(batch, self.batching)
                || batch.opened.elapsed() >= self.batching.linger.0
        };
        let due = self.sealable(window).filter(|(_, batch)| is_due(batch));
        due.min_by_key(|(_, batch)| batch.opened).map(|(lane, _)| lane)
    }

    /// While other batches occupy the cluster, an open one grows instead of queueing.
    fn sealable<A>(
        &self,
        window: &Window<SealedBatch, A>,
    ) -> impl Iterator<Item = (Lane, &ConsumedBatch)> {
        let mut busy = 0;
        let mut full_lanes = Vec::new();
        for LaneQueue { lane, oldest, batches } in window.lanes() {
            if lane.is_none() || !oldest.enrichment.is_waiting() {
                busy += batches;
            }
            if batches >= self.parallel_batches {
                full_lanes.push(lane);
            }
        }
        let open = self.open.iter().map(|(lane, batch)| (*lane, batch));
        open.filter(move |(lane, _)| busy < self.parallel_batches && !full_lanes.contains(lane))
    }

    /// Starts the lookups of the lane's open batch.
    pub fn seal<A>(&mut self, lane: Lane, window: &mut Window<SealedBatch, A>) {
        let Some(batch) = self.open.remove(&lane).map(Arc::new) else { return };
        let positions = batch.positions();
        let bytes = batch.size();
        self.consumed.inc_by(positions.len() as u64);
        self.bytes -= bytes;
        if lane.is_none() && bytes <= self.batching.max_size.0 {
            self.expected = batch.size_of_successor();
        }
        let enrichment = self.enricher.start(batch.clone());
        let sealed =
            SealedBatch { records: batch, enrichment, chunk: Chunk::default(), chunk_cursor: 0 };
        window.admit(lane, sealed, positions, bytes);
    }

    pub fn seal_all<A>(&mut self, window: &mut Window<SealedBatch, A>) {
        while let Some(&lane) = self.open.keys().next() {
            self.seal(lane, window);
        }
    }

    /// Whether an open batch may have records of this partition.
    pub fn holds(&self, partition: Partition) -> bool {
        self.open.contains_key(&self.lane_of(partition))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn clear(&mut self) {
        self.open.clear();
        self.bytes = 0;
    }
}

fn is_full(batch: &ConsumedBatch, limits: config::Batch) -> bool {
    batch.len() >= limits.max_records.0 || batch.size() >= limits.max_size.0
}

fn is_waiting<A>(window: &Window<SealedBatch, A>, lane: Lane) -> bool {
    lane.is_some()
        && window.lanes().any(|queue| queue.lane == lane && queue.oldest.enrichment.is_waiting())
}
