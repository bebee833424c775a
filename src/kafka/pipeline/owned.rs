//! What the worker knows of a partition from its assignment to its revoke. No I/O.

use tokio::time::Instant;

use crate::kafka::partitions::TopicUuid;

pub struct OwnedPartition {
    pub topic: TopicBeingRead,
    /// `None` until a record has come since the partition was assigned or moved.
    pub last_read: Option<LogPlace>,
    /// Whether the group's offset has been looked at, which has to come before its first record.
    pub is_start_confirmed: bool,
    /// The brokers hold nothing more to read before this offset. It stays noted, since records
    /// from before it can still come out of the prefetch.
    pub passed: Option<i64>,
    /// Whether it is read from its start again, while the group's offset may still be the old one.
    pub has_started_over: bool,
    /// While it is held, none of its records is taken in.
    pub held: Option<Held>,
    pub is_paused: bool,
}

pub struct Held {
    /// To go on from.
    pub offset: i64,
    pub awaited: Awaited,
}

pub enum Awaited {
    Topic(String),
    /// The partition is read again from this time on.
    Turn(Instant),
}

#[derive(Clone, Copy)]
pub struct LogPlace {
    pub leader_epoch: i32,
    pub offset: i64,
}

/// Which of the topics that have had one name a partition's offsets refer to.
pub enum TopicBeingRead {
    With(TopicUuid),
    /// Whichever has the name from this moment on.
    Since(Instant),
}

impl OwnedPartition {
    pub fn new(topic: TopicBeingRead) -> Self {
        Self {
            topic,
            last_read: None,
            is_start_confirmed: false,
            passed: None,
            has_started_over: false,
            held: None,
            is_paused: false,
        }
    }

    /// Returns false for a record that has come before.
    ///
    /// At a rebalance librdkafka 2.16 pauses every partition from its own thread, and later goes on
    /// after the last record that `poll` has noted. One that was taken but not yet noted comes again.
    pub fn note_read(&mut self, place: LogPlace) -> bool {
        let is_new = self.last_read.is_none_or(|last| {
            place.offset > last.offset || place.leader_epoch > last.leader_epoch
        });
        if is_new {
            self.last_read = Some(place);
        }
        is_new
    }
}

impl TopicBeingRead {
    pub fn uuid(&self) -> Option<TopicUuid> {
        match self {
            Self::With(uuid) => Some(*uuid),
            Self::Since(_) => None,
        }
    }

    /// Takes in the id that the brokers gave for the name, to a question from `asked_at`.
    pub fn is_replaced_by(&mut self, uuid: TopicUuid, asked_at: Instant) -> bool {
        if matches!(*self, Self::Since(since) if since <= asked_at) {
            *self = Self::With(uuid);
        }
        matches!(*self, Self::With(own) if own != uuid)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_record_comes_again_only_in_a_later_epoch() {
        let at = |leader_epoch, offset| LogPlace { leader_epoch, offset };
        let mut owned = OwnedPartition::new(TopicBeingRead::With([1, 1]));
        let places = [at(1, 5), at(1, 5), at(1, 4), at(1, 7), at(2, 6), at(2, 6)];
        let verdicts = places.map(|place| owned.note_read(place));
        assert_eq!(verdicts, [true, false, false, true, true, false]);
    }

    #[test]
    fn an_id_from_before_a_partition_started_over_is_not_taken_for_its_own() {
        let now = Instant::now();
        let mut topic = TopicBeingRead::Since(now + Duration::from_secs(1));
        assert!(!topic.is_replaced_by([1, 1], now));
        assert!(!topic.is_replaced_by([2, 2], now + Duration::from_secs(2)));
        assert!(topic.is_replaced_by([3, 3], now + Duration::from_secs(3)));
    }
}
