use proptest::prelude::*;

use super::*;
use crate::record::json::tests::seeded;

#[derive(Clone, Debug)]
enum Event {
    Consume(Vec<i32>),
    Send(usize),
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
        5 => (1..5_usize).prop_map(Event::Send),
        5 => any::<prop::sample::Index>().prop_map(Event::Acknowledge),
        3 => Just(Event::Commit),
        1 => Just(Event::SkipGaps),
        1 => (0..3).prop_map(Event::Revoke),
        1 => Just(Event::Fail),
    ];
    prop::collection::vec(event, 0..80)
}

fn partition(number: i32) -> Partition {
    Partition { topic: 0, number }
}

/// Every third offset is a gap.
fn holds_record(offset: i64) -> bool {
    offset % 3 != 2
}

/// A broker and a consumer around a window.
struct World {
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
                self.window.admit(positions.clone(), positions, 1);
            }
            Event::Send(most) => {
                let Some(unsent) = self.window.oldest_unsent() else { return };
                let records: Vec<_> = unsent.remaining().take(most).collect();
                let sent: Vec<_> =
                    records.iter().flatten().map(|record| unsent.batch[*record]).collect();
                self.in_transit.extend(&sent);
                self.window.mark_sent(records.len(), sent, 1);
            }
            Event::Acknowledge(which) if !self.in_transit.is_empty() => {
                self.acknowledged
                    .insert(self.in_transit.remove(which.index(self.in_transit.len())));
            }
            Event::Acknowledge(_) => {}
            Event::Commit => self.commit(),
            Event::SkipGaps => {
                let past_gap = |(partition, next): (&Partition, &i64)| {
                    (*partition, next + i64::from(!holds_record(*next)))
                };
                self.window.skip_to(self.next.iter().map(past_gap).collect());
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
                self.next.extend(self.window.rewind().clone());
            }
        }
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
            self.committed.insert(partition, next);
        }
        self.window.mark_committed();
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_offset_passes_an_unacknowledged_record_and_all_are_committed_in_the_end(events in events()) {
        let mut world = World {
            window: Window::new(),
            next: Offsets::new(),
            committed: Offsets::new(),
            in_transit: Vec::new(),
            acknowledged: BTreeSet::new(),
        };
        events.into_iter().for_each(|event| world.happen(event));

        while world.window.unsent_batches() > 0 {
            world.happen(Event::Send(3));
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
