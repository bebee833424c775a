//! Every record between consuming and committing, oldest first.
//!
//! The delivery promise lives here: an offset becomes committable only once every record before it
//! has been acknowledged. `B` is a batch being enriched, `R` the receipt for records that were sent.

use std::collections::{BTreeSet, VecDeque};

use super::{Offsets, Partition};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub partition: Partition,
    pub offset: i64,
}

pub(super) struct Window<B, R> {
    unsent: VecDeque<Unsent<B>>,
    sent: VecDeque<Sent<R>>,
    /// The next offset to read, for partitions with progress that is not yet committed.
    committable: Offsets,
    /// Where to read from if all that is uncommitted has to be done again.
    restart_at: Offsets,
}

pub(super) struct Unsent<B> {
    pub batch: B,
    positions: Vec<Position>,
    /// How many of its records have been sent.
    cursor: usize,
    revoked: BTreeSet<Partition>,
    bytes: usize,
}

struct Sent<R> {
    receipt: R,
    next_offsets: Offsets,
    bytes: usize,
}

impl<B> Unsent<B> {
    /// The records still to send: each one's place in the batch, or `None` if it is no longer ours.
    pub fn remaining(&self) -> impl Iterator<Item = Option<usize>> {
        (self.cursor..self.positions.len()).map(|record| {
            (!self.revoked.contains(&self.positions[record].partition)).then_some(record)
        })
    }
}

impl<B, R> Window<B, R> {
    pub fn new() -> Self {
        Self {
            unsent: VecDeque::new(),
            sent: VecDeque::new(),
            committable: Offsets::new(),
            restart_at: Offsets::new(),
        }
    }

    pub fn admit(&mut self, batch: B, positions: Vec<Position>, bytes: usize) {
        for run in positions.chunk_by(|a, b| a.partition == b.partition) {
            self.restart_at.entry(run[0].partition).or_insert(run[0].offset);
        }
        self.unsent.push_back(Unsent {
            batch,
            positions,
            cursor: 0,
            revoked: BTreeSet::new(),
            bytes,
        });
    }

    pub fn oldest_unsent(&mut self) -> Option<&mut Unsent<B>> {
        self.unsent.front_mut()
    }

    /// Notes that the next `count` records of the oldest unsent batch now depend on `receipt`.
    pub fn mark_sent(&mut self, count: usize, receipt: R, bytes: usize) {
        let front = self.unsent.front_mut().expect("records were sent from a batch");
        let runs = front.positions[front.cursor..front.cursor + count]
            .chunk_by(|a, b| a.partition == b.partition);
        let last_of_runs =
            runs.filter_map(<[_]>::last).filter(|last| !front.revoked.contains(&last.partition));
        let mut next_offsets = Offsets::new();
        next_offsets.extend(last_of_runs.map(|last| (last.partition, last.offset + 1)));
        self.sent.push_back(Sent { receipt, next_offsets, bytes });
        front.cursor += count;
        if front.cursor == front.positions.len() {
            self.unsent.pop_front();
        }
    }

    /// Takes out the oldest receipt if it is acknowledged. Later ones wait for it.
    pub fn retire(&mut self, is_acknowledged: impl Fn(&R) -> bool) -> Option<R> {
        let retired = self.sent.pop_front_if(|sent| is_acknowledged(&sent.receipt))?;
        self.committable.extend(retired.next_offsets);
        Some(retired.receipt)
    }

    /// Moves past offsets that hold no record, such as transaction markers. Only an empty window can.
    pub fn skip_to(&mut self, positions: Offsets) {
        if self.is_empty() {
            for (partition, offset) in positions {
                if self
                    .committable
                    .get(&partition)
                    .or(self.restart_at.get(&partition))
                    .is_none_or(|known| offset > *known)
                {
                    self.restart_at.entry(partition).or_insert(offset);
                    self.committable.insert(partition, offset);
                }
            }
        }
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
            self.sent.iter_mut().for_each(|sent| _ = sent.next_offsets.remove(partition));
            self.unsent.iter_mut().for_each(|unsent| _ = unsent.revoked.insert(*partition));
        }
        self.unsent.retain(|unsent| unsent.remaining().any(|record| record.is_some()));
    }

    /// Gives up all that is not committed, and returns the offsets from which to read it again.
    pub fn rewind(&mut self) -> &mut Offsets {
        self.unsent.clear();
        self.sent.clear();
        self.committable.clear();
        &mut self.restart_at
    }

    pub fn unsent_batches(&self) -> usize {
        self.unsent.len()
    }

    pub fn oldest_receipt(&self) -> Option<&R> {
        self.sent.front().map(|sent| &sent.receipt)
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
        self.sent_bytes() + self.unsent.iter().map(|unsent| unsent.bytes).sum::<usize>()
    }
}

#[cfg(test)]
mod tests;
