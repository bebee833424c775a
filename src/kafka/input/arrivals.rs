//! When the records that the group has yet to commit came into their partitions.
//!
//! A timestamp may be an event's time of years ago, or absent, so this notes when a partition's end
//! moves. Only for records that were there before the worker does it go by their timestamps.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::kafka::partitions::{Offsets, Partition};
use crate::kafka::seam::KafkaResult;

/// A partition with no record stamped this recently may be one whose timestamps are all old.
const RECENT: Duration = Duration::from_secs(600);
const FIRST_LOOK_BACK: Duration = Duration::from_secs(10);
const LONGEST_LOOK_BACK: Duration = Duration::from_secs(30 * 86_400);
/// Each is a request, and the monitor has other work.
const LOOK_BACKS_PER_TURN: usize = 4;
/// Marks are merged if they lie closer than their age divided by this, so that few are kept.
const RESOLUTION: u32 = 64;

#[derive(Default)]
pub struct Arrivals(BTreeMap<Partition, PartitionArrivals>);

struct PartitionArrivals {
    /// The oldest first. The first one's records begin at the group's offset.
    marks: VecDeque<Mark>,
    done: i64,
    /// `None` once the timestamps have told all that they can.
    look_back: Option<LookBack>,
}

/// The records before `end` were there at that time.
#[derive(Clone, Copy)]
struct Mark {
    at: Instant,
    end: i64,
}

#[derive(Clone, Copy, PartialEq)]
enum LookBack {
    /// Whether the partition has a recent record.
    ForRecent,
    /// Where the records begin that are younger than this.
    By(Duration),
}

impl Arrivals {
    pub fn forget(&mut self, partition: Partition) {
        self.0.remove(&partition);
    }

    /// `done` is the group's offset.
    pub fn note(&mut self, partition: Partition, done: i64, end: i64, now: Instant) {
        let look_back = Some(LookBack::ForRecent);
        let new = || PartitionArrivals { marks: VecDeque::new(), done, look_back };
        let arrivals = self.0.entry(partition).or_insert_with(new);
        // The offsets now stand for other records, or for some that have no mark.
        if done < arrivals.done || arrivals.marks.back().is_some_and(|last| end < last.end) {
            *arrivals = new();
        }
        arrivals.note(done, end, now);
    }

    /// When the oldest record came that is not committed.
    pub fn oldest(&self, partition: Partition) -> Option<Instant> {
        Some(self.0.get(&partition)?.marks.front()?.at)
    }

    /// Goes a few steps further into the time before the first mark. `younger_than` gives each
    /// partition's first record whose timestamp is younger than that, if it has one.
    pub fn look_back(
        &mut self,
        now: Instant,
        younger_than: impl Fn(&[Partition], Duration) -> KafkaResult<Offsets>,
    ) {
        for _ in 0..LOOK_BACKS_PER_TURN {
            let Some(step) = self.0.values().find_map(|arrivals| arrivals.look_back) else {
                return;
            };
            let due = self.0.iter_mut().filter(|(_, arrivals)| arrivals.look_back == Some(step));
            let (partitions, due): (Vec<Partition>, Vec<_>) =
                due.map(|(partition, arrivals)| (*partition, arrivals)).unzip();
            let age = if let LookBack::By(age) = step { age } else { RECENT };
            // After a failure the lag counts from the marks so far, which is never too much.
            let found = younger_than(&partitions, age).ok();
            for (partition, arrivals) in partitions.iter().zip(due) {
                arrivals.look_back = found.as_ref().and_then(|found| {
                    let first = found.get(partition).copied();
                    match step {
                        LookBack::ForRecent => first.map(|_| LookBack::By(FIRST_LOOK_BACK)),
                        LookBack::By(_) => arrivals.add_earlier_mark(now, age, first),
                    }
                });
            }
        }
    }
}

impl PartitionArrivals {
    fn note(&mut self, done: i64, end: i64, now: Instant) {
        self.done = done;
        let mut marks = VecDeque::<Mark>::new();
        for mark in self.marks.drain(..).chain([Mark { at: now, end }]) {
            match marks.back_mut() {
                _ if mark.end <= done => self.look_back = None,
                Some(last) if mark.end == last.end => {}
                Some(last) if mark.at - last.at < (now - mark.at) / RESOLUTION => {
                    last.end = mark.end;
                }
                _ => marks.push_back(mark),
            }
        }
        self.marks = marks;
    }

    /// Gives the next step, unless no uncommitted record is that old.
    fn add_earlier_mark(
        &mut self,
        now: Instant,
        age: Duration,
        first_younger: Option<i64>,
    ) -> Option<LookBack> {
        let oldest = *self.marks.front()?;
        let end = first_younger.map_or(oldest.end, |first| first.min(oldest.end));
        if end <= self.done {
            return None;
        }
        self.marks.push_front(Mark { at: now.checked_sub(age)?.min(oldest.at), end });
        (age < LONGEST_LOOK_BACK).then_some(LookBack::By(age + age / 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn partition() -> Partition {
        Partition { topic: Default::default(), number: 0 }
    }

    fn seconds(count: i64) -> Duration {
        Duration::from_secs(count as u64)
    }

    fn lag(arrivals: &Arrivals, now: Instant) -> Option<u64> {
        arrivals.oldest(partition()).map(|oldest| (now - oldest).as_secs())
    }

    /// `ages` has each record's by its timestamp, in seconds.
    fn lag_at_takeover(ages: &[i64], done: i64) -> Option<u64> {
        let (mut arrivals, now) = (Arrivals::default(), Instant::now());
        for _ in 0..20 {
            arrivals.note(partition(), done, ages.len() as i64, now);
            arrivals.look_back(now, |_, age| {
                let first = ages.iter().position(|own| seconds(*own) <= age);
                Ok(Offsets::from_iter(first.map(|first| (partition(), first as i64))))
            });
        }
        lag(&arrivals, now)
    }

    #[test]
    fn a_long_stall_takes_few_marks_and_each_record_keeps_its_age() {
        const STALL: i64 = 5000;
        let (mut arrivals, start) = (Arrivals::default(), Instant::now());
        for second in 0..=STALL {
            arrivals.note(partition(), 0, second + 1, start + seconds(second));
        }
        assert!(arrivals.0[&partition()].marks.len() < 1000);
        let now = start + seconds(STALL);
        for done in (0..=STALL).step_by(37) {
            arrivals.note(partition(), done, STALL + 1, now);
            let age = (STALL - done) as u64;
            assert!((age..=age + age / 25).contains(&lag(&arrivals, now).unwrap()), "{done}");
        }
        arrivals.note(partition(), STALL + 1, STALL + 1, now);
        assert_eq!(lag(&arrivals, now), None);
    }

    #[test]
    fn a_record_after_a_quiet_hour_is_new_and_so_is_one_of_a_topic_that_was_created_again() {
        let (mut arrivals, start) = (Arrivals::default(), Instant::now());
        arrivals.note(partition(), 5, 5, start);
        arrivals.note(partition(), 5, 9, start + seconds(3600));
        assert_eq!(lag(&arrivals, start + seconds(3602)), Some(2));
        arrivals.note(partition(), 0, 3, start + seconds(3700));
        assert_eq!(lag(&arrivals, start + seconds(3701)), Some(1));
    }

    #[test]
    fn a_backlog_from_before_the_worker_is_dated_only_by_timestamps_that_reach_the_present() {
        let steady = Vec::from_iter((0..=7200).rev());
        assert!((2880..=3600).contains(&lag_at_takeover(&steady, 3600).unwrap()));
        assert!((144..=180).contains(&lag_at_takeover(&[180, 180], 0).unwrap()));
        assert_eq!(lag_at_takeover(&steady, 7199), Some(0));
        assert_eq!(lag_at_takeover(&steady, 7201), None);
        assert_eq!(lag_at_takeover(&[400_000_000, 400_000_000], 0), Some(0));
    }
}
