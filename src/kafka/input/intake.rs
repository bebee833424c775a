//! Gathers consumed records into batches, and decides when each goes to the lookups.
//!
//! If records may wait for their documents, each partition has batches of its own, so that a
//! waiting record holds up no other partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use prometheus::IntCounter;
use rdkafka::message::BorrowedMessage;

use super::Batch;
use crate::config;
use crate::enrich::{Chunk, Enricher, Enrichment};
use crate::kafka::partitions::{Inputs, Partition};
use crate::kafka::window::{Lane, Window};

/// A sealed batch.
pub struct Work {
    pub batch: Arc<Batch>,
    pub enrichment: Enrichment,
    /// One that is partly sent, and how many of its records are.
    pub chunk: Option<(Chunk, usize)>,
}

pub struct Intake {
    inputs: Inputs,
    enricher: Arc<Enricher>,
    batching: config::Batch,
    parallel_batches: usize,
    consumed: IntCounter,
    has_lane_per_partition: bool,
    open: BTreeMap<Lane, Batch>,
    /// Of all open batches.
    bytes: usize,
    /// Partitions that were moved to an earlier offset, and given no record since.
    unread: BTreeSet<Partition>,
}

impl Intake {
    pub fn new(
        inputs: Inputs,
        enricher: Arc<Enricher>,
        batching: config::Batch,
        parallel_batches: usize,
        consumed: IntCounter,
    ) -> Self {
        let (has_lane_per_partition, (open, bytes, unread)) =
            (enricher.may_wait(), Default::default());
        Self {
            inputs,
            enricher,
            batching,
            parallel_batches,
            consumed,
            has_lane_per_partition,
            open,
            bytes,
            unread,
        }
    }

    pub fn lane_of(&self, partition: Partition) -> Lane {
        self.has_lane_per_partition.then_some(partition)
    }

    /// Returns whether that filled a batch, or the `room` that all have.
    pub fn push(
        &mut self,
        partition: Partition,
        message: &BorrowedMessage<'_>,
        room: usize,
    ) -> bool {
        let lane = self.lane_of(partition);
        let batch = self
            .open
            .entry(lane)
            .or_insert_with(|| Batch::new(self.inputs.clone(), lane.is_some()));
        self.bytes -= batch.size();
        batch.push(partition, message);
        self.bytes += batch.size();
        self.unread.remove(&partition);
        is_full(batch, self.batching) || self.bytes >= room
    }

    pub fn is_full<R>(&self, window: &Window<Work, R>, room: usize) -> bool {
        let blocks_all = |(lane, batch): (&Lane, &Batch)| {
            is_full(batch, self.batching) && !is_waiting(window, *lane)
        };
        self.bytes >= room || self.open.iter().any(blocks_all)
    }

    pub fn held_up<R>(&self, window: &Window<Work, R>) -> BTreeSet<Partition> {
        let mut held_up = BTreeSet::new();
        for (lane, batch) in &self.open {
            if is_full(batch, self.batching) && is_waiting(window, *lane) {
                held_up.extend(*lane);
            }
        }
        held_up
    }

    pub fn linger_left<R>(&self, window: &Window<Work, R>) -> Option<Duration> {
        let oldest = self.sealable(window).map(|(_, batch)| batch.opened).min()?;
        Some(self.batching.linger.0.saturating_sub(oldest.elapsed()))
    }

    /// The lane whose batch is to be sealed next, if any is due.
    pub fn due<R>(&self, window: &Window<Work, R>, hurries: bool) -> Option<Lane> {
        let is_due = |batch: &Batch| {
            hurries
                || is_full(batch, self.batching)
                || batch.opened.elapsed() >= self.batching.linger.0
        };
        let due = self.sealable(window).filter(|(_, batch)| is_due(batch));
        due.min_by_key(|(_, batch)| batch.opened).map(|(lane, _)| lane)
    }

    /// While other batches occupy the cluster, an open one grows instead of queueing.
    fn sealable<R>(&self, window: &Window<Work, R>) -> impl Iterator<Item = (Lane, &Batch)> {
        let (mut busy, mut full_lanes) = (0, Vec::new());
        for (lane, oldest, batches) in window.lanes() {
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
    pub fn seal<R>(&mut self, lane: Lane, window: &mut Window<Work, R>) {
        let Some(batch) = self.open.remove(&lane).map(Arc::new) else { return };
        let (positions, bytes) = (batch.positions(), batch.size());
        self.consumed.inc_by(positions.len() as u64);
        self.bytes -= bytes;
        let work = Work { enrichment: self.enricher.start(batch.clone()), batch, chunk: None };
        window.admit(lane, work, positions, bytes);
    }

    pub fn seal_all<R>(&mut self, window: &mut Window<Work, R>) {
        while let Some(&lane) = self.open.keys().next() {
            self.seal(lane, window);
        }
    }

    /// Whether an open batch may have records of this partition.
    pub fn holds(&self, partition: Partition) -> bool {
        self.open.contains_key(&self.lane_of(partition))
    }

    pub fn note_moved(&mut self, partition: Partition) {
        self.unread.insert(partition);
    }

    pub fn has_read_since_move(&self, partition: Partition) -> bool {
        !self.unread.contains(&partition)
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

fn is_full(batch: &Batch, limits: config::Batch) -> bool {
    batch.len() >= limits.max_records.0 || batch.size() >= limits.max_size.0
}

fn is_waiting<R>(window: &Window<Work, R>, lane: Lane) -> bool {
    lane.is_some()
        && window.lanes().any(|(other, oldest, _)| other == lane && oldest.enrichment.is_waiting())
}
