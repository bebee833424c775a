//! Every record between consuming and committing.
//!
//! The delivery promise lives here, with no I/O. A record is *admitted* with its batch, then *sent*
//! in a chunk, then *retired* when that is acknowledged. Each step keeps the order of a
//! partition, and only retiring makes an offset committable. So every record before a committable
//! offset has been acknowledged. `B` is a batch being enriched, and `A` a chunk's pending acks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::partitions::{Offsets, Partition, Position};

/// Batches of one lane are sent in the order in which they came, and lanes overtake each other.
/// All records of a partition go in one lane: its own, or `None`, which all share.
pub type Lane = Option<Partition>;

pub struct Window<B, A> {
    unsent: BTreeMap<Lane, VecDeque<Unsent<B>>>,
    sent: VecDeque<Sent<A>>,
    /// The next offset to read, for partitions with progress that is not yet committed.
    committable: Offsets,
    /// Where to read from if all that is uncommitted has to be done again.
    restart_at: Offsets,
}

pub struct Unsent<B> {
    pub batch: B,
    positions: Vec<Position>,
    /// How many of its records have been sent.
    cursor: usize,
    revoked: BTreeSet<Partition>,
    bytes: usize,
}

pub struct LaneQueue<'w, B> {
    pub lane: Lane,
    pub oldest: &'w B,
    pub batches: usize,
}

struct Sent<A> {
    acks: A,
    next_offsets: Offsets,
    bytes: usize,
}

impl<B> Unsent<B> {
    /// The records still to send: each one's place in the batch, or `None` if it is no longer ours.
    pub fn remaining(&self) -> impl Iterator<Item = Option<usize>> {
        let is_ours = |record: &usize| !self.revoked.contains(&self.positions[*record].partition);
        (self.cursor..self.positions.len()).map(move |record| Some(record).filter(is_ours))
    }
}

impl<B, A> Window<B, A> {
    pub fn new() -> Self {
        Self {
            unsent: BTreeMap::new(),
            sent: VecDeque::new(),
            committable: Offsets::new(),
            restart_at: Offsets::new(),
        }
    }

    pub fn admit(&mut self, lane: Lane, batch: B, positions: Vec<Position>, bytes: usize) {
        for run in positions.chunk_by(|a, b| a.partition == b.partition) {
            self.restart_at.entry(run[0].partition).or_insert(run[0].offset);
        }
        let unsent = Unsent { batch, positions, cursor: 0, revoked: BTreeSet::new(), bytes };
        self.unsent.entry(lane).or_default().push_back(unsent);
    }

    /// Each lane that has unsent batches.
    pub fn lanes(&self) -> impl Iterator<Item = LaneQueue<'_, B>> {
        self.unsent.iter().map(|(lane, batches)| LaneQueue {
            lane: *lane,
            oldest: &batches[0].batch,
            batches: batches.len(),
        })
    }

    pub fn oldest_unsent(&mut self, lane: Lane) -> Option<&mut Unsent<B>> {
        self.unsent.get_mut(&lane)?.front_mut()
    }

    /// Where the lane's next record to send lies.
    pub fn next_unsent(&self, lane: Lane) -> Option<Position> {
        let oldest = self.unsent.get(&lane)?.front()?;
        oldest.positions.get(oldest.cursor).copied()
    }

    /// Notes that the next `count` records of the lane's oldest batch now depend on `acks`.
    pub fn mark_sent(&mut self, lane: Lane, count: usize, acks: A, bytes: usize) {
        let batches = self.unsent.get_mut(&lane).expect("records were sent from a batch");
        let oldest = &mut batches[0];
        let mut next_offsets = Offsets::new();
        let sent = &oldest.positions[oldest.cursor..oldest.cursor + count];
        for run in sent.chunk_by(|a, b| a.partition == b.partition) {
            let last = run[run.len() - 1];
            if !oldest.revoked.contains(&last.partition) {
                next_offsets.insert(last.partition, last.offset + 1);
            }
        }
        self.sent.push_back(Sent { acks, next_offsets, bytes });
        oldest.cursor += count;
        if oldest.cursor == oldest.positions.len() {
            batches.pop_front();
            self.unsent.retain(|_, batches| !batches.is_empty());
        }
    }

    /// Takes out the oldest chunk if it is acknowledged. Later ones wait for it.
    pub fn retire(&mut self, is_acknowledged: impl Fn(&A) -> bool) -> Option<A> {
        let retired = self.sent.pop_front_if(|sent| is_acknowledged(&sent.acks))?;
        debug_assert!(
            retired.next_offsets.keys().all(|partition| self.knows(*partition)),
            "a revoked partition's offset must not be committed"
        );
        self.committable.extend(retired.next_offsets);
        Some(retired.acks)
    }

    /// Whether records of the partition may be in the window.
    pub fn holds(&self, lane: Lane, partition: Partition) -> bool {
        self.unsent.contains_key(&lane)
            || self.sent.iter().any(|sent| sent.next_offsets.contains_key(&partition))
    }

    /// Moves past offsets that hold no record, such as transaction markers, and never back.
    /// Does nothing while it [holds](Self::holds) the partition.
    pub fn skip_to(&mut self, lane: Lane, partition: Partition, offset: i64) {
        if self.holds(lane, partition) {
            return;
        }
        let known = self.committable.get(&partition).or(self.restart_at.get(&partition));
        if known.is_none_or(|known| offset > *known) {
            // `restart_at` must wait for the commit, or after a rewind this offset would pass for committed.
            self.committable.insert(partition, offset);
        }
    }

    /// Whether the window has seen any offset of the partition since it was assigned.
    pub fn knows(&self, partition: Partition) -> bool {
        self.restart_at.contains_key(&partition)
    }

    /// For a partition whose records are no longer those that were read: it begins at `first`.
    pub fn start_over(&mut self, partition: Partition, first: i64) {
        self.revoke(&[partition]);
        self.restart_at.insert(partition, first);
        self.committable.insert(partition, first);
    }

    pub fn committable(&self) -> &Offsets {
        &self.committable
    }

    pub fn mark_committed(&mut self) {
        self.restart_at.append(&mut self.committable);
    }

    /// Forgets these partitions. Should one come back, only batches admitted from then on count.
    pub fn revoke(&mut self, partitions: &[Partition]) {
        for partition in partitions {
            self.committable.remove(partition);
            self.restart_at.remove(partition);
            for sent in &mut self.sent {
                sent.next_offsets.remove(partition);
            }
        }
        self.drop_unsent(partitions);
    }

    /// Gives up the records of these partitions that are not yet sent. They have to be read again
    /// before any later one is admitted.
    pub fn drop_unsent(&mut self, partitions: &[Partition]) {
        for batches in self.unsent.values_mut() {
            for unsent in batches.iter_mut() {
                unsent.revoked.extend(partitions);
            }
            batches.retain(|unsent| unsent.remaining().any(|record| record.is_some()));
        }
        self.unsent.retain(|_, batches| !batches.is_empty());
    }

    /// Gives up all that is not committed. It is to be read again from [`Self::restart_at`].
    pub fn rewind(&mut self) {
        self.unsent.clear();
        self.sent.clear();
        self.committable.clear();
    }

    pub fn restart_at(&self) -> &Offsets {
        &self.restart_at
    }

    /// Takes in offsets that the brokers hold: a commit whose result was unknown has succeeded.
    pub fn note_committed(&mut self, committed: Offsets) {
        for (partition, committed) in committed {
            self.restart_at.entry(partition).and_modify(|offset| *offset = committed.max(*offset));
        }
    }

    pub fn oldest_acks(&self) -> Option<&A> {
        self.sent.front().map(|sent| &sent.acks)
    }

    pub fn awaits_acknowledgement(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.unsent.is_empty() && self.sent.is_empty()
    }

    pub fn sent_bytes(&self) -> usize {
        self.sent.iter().map(|sent| sent.bytes).sum()
    }

    pub fn bytes(&self) -> usize {
        self.sent_bytes() + self.unsent.values().flatten().map(|unsent| unsent.bytes).sum::<usize>()
    }
}

#[cfg(test)]
mod tests;
