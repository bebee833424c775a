use proptest::prelude::*;

use super::*;
use crate::record::json::tests::seeded;

#[derive(Clone, Debug)]
enum Event {
    Consume(Vec<i32>),
    Send(prop::sample::Index, usize),
    Acknowledge(prop::sample::Index),
    Commit,
    SkipGaps,
    /// The partition leaves and comes back at its committed offset.
    Revoke(i32),
    /// What was sent but not committed may never arrive.
    Fail,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => prop::collection::vec(0..3, 1..6).prop_map(Event::Consume),
        5 => (any::<prop::sample::Index>(), 1..5_usize).prop_map(|(lane, most)| Event::Send(lane, most)),
        5 => any::<prop::sample::Index>().prop_map(Event::Acknowledge),
        3 => Just(Event::Commit),
        1 => Just(Event::SkipGaps),
        1 => (0..3).prop_map(Event::Revoke),
        1 => Just(Event::Fail),
    ];
    prop::collection::vec(event, 0..80)
}

fn partition(number: i32) -> Partition {
    Partition { topic: Default::default(), number }
}

/// Every third offset is a gap.
fn holds_record(offset: i64) -> bool {
    offset % 3 != 2
}

/// A broker and a consumer around a window.
struct World {
    has_lane_per_partition: bool,
    window: Window<Vec<Position>, Vec<Position>>,
    next: Offsets,
    committed: Offsets,
    in_transit: Vec<Position>,
    acknowledged: BTreeSet<Position>,
}

impl World {
    fn happen(&mut self, event: Event) {
        match event {
            Event::Consume(numbers) => {
                let positions: Vec<_> =
                    numbers.into_iter().map(|number| self.consume(partition(number))).collect();
                for run in positions
                    .chunk_by(|a, b| !self.has_lane_per_partition || a.partition == b.partition)
                {
                    self.window.admit(
                        self.has_lane_per_partition.then_some(run[0].partition),
                        run.to_vec(),
                        run.to_vec(),
                        1,
                    );
                }
            }
            Event::Send(which, most) => {
                let lanes: Vec<_> = self.window.lanes().map(|queue| queue.lane).collect();
                if !lanes.is_empty() {
                    self.send(*which.get(&lanes), most);
                }
            }
            Event::Acknowledge(which) if !self.in_transit.is_empty() => {
                self.acknowledged
                    .insert(self.in_transit.remove(which.index(self.in_transit.len())));
            }
            Event::Acknowledge(_) => {}
            Event::Commit => self.commit(),
            Event::SkipGaps => {
                for (&partition, &next) in &self.next {
                    let lane = self.has_lane_per_partition.then_some(partition);
                    self.window.skip_to(lane, partition, next + i64::from(!holds_record(next)));
                }
            }
            Event::Revoke(number) => {
                self.window.revoke(&[partition(number)]);
                self.next.insert(
                    partition(number),
                    self.committed.get(&partition(number)).copied().unwrap_or(0),
                );
            }
            Event::Fail => {
                self.in_transit.clear();
                self.acknowledged.retain(|record| {
                    self.committed.get(&record.partition).is_some_and(|next| record.offset < *next)
                });
                self.window.rewind();
                self.next.extend(self.window.restart_at());
            }
        }
    }

    fn send(&mut self, lane: Lane, most: usize) {
        let unsent = self.window.oldest_unsent(lane).unwrap();
        let records: Vec<_> = unsent.remaining().take(most).collect();
        let sent: Vec<_> = records.iter().flatten().map(|record| unsent.batch[*record]).collect();
        self.in_transit.extend(&sent);
        self.window.mark_sent(lane, records.len(), sent, 1);
    }

    fn consume(&mut self, partition: Partition) -> Position {
        let next = self.next.entry(partition).or_insert(0);
        let offset = *next + i64::from(!holds_record(*next));
        *next = offset + 1;
        Position { partition, offset }
    }

    fn commit(&mut self) {
        while self
            .window
            .retire(|sent| sent.iter().all(|record| self.acknowledged.contains(record)))
            .is_some()
        {}
        for (&partition, &next) in self.window.committable() {
            for offset in (0..next).filter(|offset| holds_record(*offset)) {
                assert!(
                    self.acknowledged.contains(&Position { partition, offset }),
                    "{next} passes {offset}"
                );
            }
            assert!(self.committed.insert(partition, next) <= Some(next), "the offset moved back");
        }
        self.window.mark_committed();
    }
}

#[test]
fn an_offset_that_was_skipped_to_is_committable_again_after_a_rewind() {
    let mut window = Window::<(), ()>::new();
    window.skip_to(None, partition(0), 35);
    window.rewind();
    window.skip_to(None, partition(0), 35);
    assert_eq!(*window.committable(), Offsets::from([(partition(0), 35)]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_offset_passes_an_unacknowledged_record_and_all_are_committed_in_the_end(events in events(), has_lane_per_partition: bool) {
        let mut world = World {
            has_lane_per_partition,
            window: Window::new(),
            next: Offsets::new(),
            committed: Offsets::new(),
            in_transit: Vec::new(),
            acknowledged: BTreeSet::new(),
        };
        events.into_iter().for_each(|event| world.happen(event));

        for lane in Vec::from_iter(world.window.lanes().map(|queue| queue.lane)) {
            while world.window.oldest_unsent(lane).is_some() {
                world.send(lane, 3);
            }
        }
        world.acknowledged.extend(world.in_transit.drain(..));
        world.commit();
        prop_assert_eq!(world.window.bytes(), 0);
        for (partition, next) in &world.next {
            let committed = world.committed.get(partition).copied().unwrap_or(0);
            prop_assert!(!(committed..*next).any(holds_record), "{committed} stays behind {next}");
        }
    }
}
