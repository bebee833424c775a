//! Tells which partitions are being read at an offset of a topic that was since made again.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::kafka::librdkafka::TopicId;
use crate::kafka::partitions::Partition;

#[derive(Default)]
pub struct Incarnations {
    /// The id that each topic had when it was last seen. None for one that was missing.
    latest: BTreeMap<usize, Option<TopicId>>,
    owned: BTreeMap<Partition, Reading>,
}

enum Reading {
    Of(TopicId),
    /// Of whichever topic has the name from this moment on.
    Since(Instant),
}

impl Incarnations {
    /// An id that is out of date here costs repeats, where taking the next one could lose records.
    pub fn note_assigned(&mut self, partition: Partition) {
        let id = self.latest.get(&partition.topic).copied().flatten();
        self.owned.insert(partition, id.map_or(Reading::Since(Instant::now()), Reading::Of));
    }

    pub fn note_revoked(&mut self, partition: Partition) {
        self.owned.remove(&partition);
    }

    pub fn note_started_over(&mut self, partition: Partition) {
        self.owned.insert(partition, Reading::Since(Instant::now()));
    }

    pub fn owns(&self, partition: Partition) -> bool {
        self.owned.contains_key(&partition)
    }

    pub fn owns_any(&self) -> bool {
        !self.owned.is_empty()
    }

    /// Gives the partitions that have to start over, until they have.
    pub fn note_id(
        &mut self,
        topic: usize,
        id: Option<TopicId>,
        asked_at: Instant,
    ) -> Vec<Partition> {
        self.latest.insert(topic, id);
        let mut outdated = Vec::new();
        let Some(id) = id else { return outdated };
        for (partition, reading) in
            self.owned.iter_mut().filter(|(partition, _)| partition.topic == topic)
        {
            match *reading {
                Reading::Of(old) if old != id => outdated.push(*partition),
                Reading::Since(since) if since <= asked_at => *reading = Reading::Of(id),
                _ => {}
            }
        }
        outdated
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_partition_that_has_not_started_over_is_outdated_by_a_new_id() {
        let [first, second] = [0, 1].map(|number| Partition { topic: 0, number });
        let mut incarnations = Incarnations::default();
        incarnations.note_id(0, Some((1, 1)), Instant::now());
        incarnations.note_assigned(first);
        incarnations.note_assigned(second);
        assert_eq!(incarnations.note_id(0, None, Instant::now()), []);
        incarnations.note_started_over(second);
        assert_eq!(incarnations.note_id(0, Some((2, 2)), Instant::now()), [first]);
    }
}
