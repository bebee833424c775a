//! Drops what the consumer gives a second time without having been asked to.
//!
//! At a rebalance librdkafka 2.16 pauses every partition from its own thread, and later goes on
//! after the last record that `poll` has noted. A record that `poll` has taken but not yet noted is
//! then fetched again. A record of a partition that was handed over is someone else's to write.

use std::collections::BTreeMap;

use rdkafka::bindings::rd_kafka_message_leader_epoch;
use rdkafka::message::{BorrowedMessage, Message};

use crate::kafka::partitions::Partition;

/// Where a record lies. After a log is cut short, its offsets come again under a later epoch.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    leader_epoch: i32,
    offset: i64,
}

impl Place {
    pub fn of(message: &BorrowedMessage<'_>) -> Self {
        // SAFETY: the message is alive, and the call only reads it.
        let leader_epoch = unsafe { rd_kafka_message_leader_epoch(message.ptr()) };
        Self { leader_epoch, offset: message.offset() }
    }

    fn follows(self, earlier: Self) -> bool {
        self.offset > earlier.offset || self.leader_epoch > earlier.leader_epoch
    }
}

#[derive(Default)]
pub struct Repeats {
    /// The last record of each assigned partition, unless it has been moved since.
    last: BTreeMap<Partition, Option<Place>>,
}

impl Repeats {
    pub fn note_assigned(&mut self, partition: Partition) {
        self.last.insert(partition, None);
    }

    pub fn note_revoked(&mut self, partition: Partition) {
        self.last.remove(&partition);
    }

    pub fn note_moved(&mut self, partition: Partition) {
        self.last.entry(partition).and_modify(|last| *last = None);
    }

    pub fn is_new(&mut self, partition: Partition, place: Place) -> bool {
        let Some(last) = self.last.get_mut(&partition) else { return false };
        let is_new = last.is_none_or(|last| place.follows(last));
        if is_new {
            *last = Some(place);
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_comes_again_only_after_a_move_or_in_a_later_epoch() {
        let partition = Partition { topic: 0, number: 0 };
        let at = |leader_epoch, offset| Place { leader_epoch, offset };
        let mut repeats = Repeats::default();
        assert!(!repeats.is_new(partition, at(1, 5)));
        repeats.note_assigned(partition);
        let places = [at(1, 5), at(1, 5), at(1, 4), at(1, 7), at(2, 6), at(2, 6)];
        let verdicts = places.map(|place| repeats.is_new(partition, place));
        assert_eq!(verdicts, [true, false, false, true, true, false]);
        repeats.note_moved(partition);
        assert!(repeats.is_new(partition, at(1, 5)));
        repeats.note_revoked(partition);
        repeats.note_moved(partition);
        assert!(!repeats.is_new(partition, at(2, 8)));
    }
}
