//! Finds the record that the brokers refuse. No I/O.
//!
//! A refusal fails a whole batch of the producer's, and names no record. So after one, records go
//! in steps that double from a single record, each sent only when all before it is committed. A
//! step of one that is refused has found its culprit. A record that is likely to be refused is a
//! step by itself from the start, so that nothing is repeated on its account.

use std::collections::BTreeMap;

use super::error::BrokerRefusal;
use crate::kafka::partitions::{Partition, Position};

/// Past this, steps are no longer limited.
const LONGEST_STEP: usize = 1 << 14;

/// A record that was refused when it was sent alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Culprit {
    pub refusal: BrokerRefusal,
    /// If so, there is nowhere left for it to go.
    pub as_dead_letter: bool,
}

#[derive(Default)]
pub struct RefusalBisector {
    step_limit: Option<usize>,
    /// How many records were sent since all was last committed.
    uncommitted: usize,
    /// The first of those.
    first: Option<Position>,
    is_first_dead_letter: bool,
    is_step_over: bool,
    culprits: BTreeMap<Position, Culprit>,
}

impl RefusalBisector {
    /// Whether the record may be sent now. If not, all before it has to be committed first.
    pub fn admits(&mut self, position: Position, is_dead_letter: bool, is_doubtful: bool) -> bool {
        let goes_alone = is_doubtful || self.culprits.contains_key(&position);
        if self.is_step_over || (goes_alone && self.uncommitted > 0) {
            self.is_step_over = true;
            return false;
        }
        if self.first.is_none() {
            self.first = Some(position);
            self.is_first_dead_letter = is_dead_letter;
        }
        self.uncommitted += 1;
        self.is_step_over =
            goes_alone || self.step_limit.is_some_and(|limit| self.uncommitted >= limit);
        true
    }

    /// Whether nothing more may be sent until [`Self::note_all_committed`].
    pub fn awaits_commit(&self) -> bool {
        self.is_step_over
    }

    pub fn culprit(&self, position: Position) -> Option<&Culprit> {
        self.culprits.get(&position)
    }

    pub fn note_all_committed(&mut self) {
        if let Some(position) = self.first {
            self.culprits.remove(&position);
            self.step_limit =
                self.step_limit.map(|limit| limit * 2).filter(|limit| *limit <= LONGEST_STEP);
        }
        self.note_restart();
    }

    pub fn note_refusal(&mut self, refusal: BrokerRefusal) {
        match self.first {
            Some(position) if self.uncommitted == 1 => {
                let as_dead_letter = self.is_first_dead_letter;
                self.culprits.insert(position, Culprit { refusal, as_dead_letter });
            }
            _ => self.step_limit = Some(1),
        }
    }

    /// For a partition whose offsets may stand for other records when it is next read.
    pub fn forget(&mut self, partition: Partition) {
        self.culprits.retain(|position, _| position.partition != partition);
        self.first.take_if(|first| first.partition == partition);
    }

    pub fn note_restart(&mut self) {
        self.uncommitted = 0;
        self.first = None;
        self.is_step_over = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RECORDS: i64 = 5_000;

    /// Gives the offsets that became dead letters, and how often the worker had to start again.
    fn deliver(
        is_refused: impl Fn(i64) -> bool,
        is_doubtful: impl Fn(i64) -> bool,
    ) -> (Vec<i64>, usize) {
        let at = |offset| Position {
            partition: Partition { topic: Default::default(), number: 0 },
            offset,
        };
        let mut bisector = RefusalBisector::default();
        let (mut committed, mut dead_letters, mut restarts) = (0, Vec::new(), 0);
        while committed < RECORDS {
            let is_culprit = bisector.culprit(at(committed)).is_some();
            let admitted = (committed..RECORDS).take_while(|offset| {
                bisector.admits(at(*offset), is_culprit, is_doubtful(*offset))
            });
            let step: Vec<_> = admitted.collect();
            if !is_culprit && step.iter().any(|offset| is_refused(*offset)) {
                bisector.note_refusal(BrokerRefusal {
                    reason: String::new(),
                    is_about_size: false,
                    topic: None,
                });
                bisector.note_restart();
                restarts += 1;
            } else {
                dead_letters.extend(step.iter().filter(|_| is_culprit));
                committed += step.len() as i64;
                bisector.note_all_committed();
            }
        }
        (dead_letters, restarts)
    }

    #[test]
    fn exactly_the_refused_records_are_blamed_after_few_restarts() {
        for culprits in [vec![0], vec![4_999], vec![17, 18, 3_000]] {
            let (dead_letters, restarts) = deliver(|offset| culprits.contains(&offset), |_| false);
            assert_eq!(dead_letters, culprits);
            assert!(restarts <= 14 * culprits.len(), "{restarts} restarts");
        }
    }

    #[test]
    fn a_record_of_a_new_topic_is_not_taken_for_the_refused_one_at_its_offset() {
        let partition = Partition { topic: Default::default(), number: 0 };
        let position = Position { partition, offset: 7 };
        let mut bisector = RefusalBisector::default();
        assert!(bisector.admits(position, false, false));
        bisector.note_refusal(BrokerRefusal {
            reason: String::new(),
            is_about_size: false,
            topic: None,
        });
        assert!(bisector.culprit(position).is_some());
        bisector.forget(partition);
        assert_eq!(bisector.culprit(position), None);
    }

    #[test]
    fn a_doubtful_record_goes_alone_and_is_blamed_only_if_it_is_refused() {
        assert_eq!(deliver(|offset| offset == 700, |offset| offset % 100 == 0), (vec![700], 1));
    }
}
