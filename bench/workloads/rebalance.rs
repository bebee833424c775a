//! How long records are held up when a third worker joins two, and when it leaves.

use std::collections::BTreeSet;
use std::thread;
use std::time::Duration;

use crate::Bench;
use crate::data::Case;
use crate::group::Group;
use crate::report::{Goal, Section, number};
use crate::spread::ROUNDS;
use crate::topics::HEAD_START;

const INTERVAL: Duration = Duration::from_millis(1);
/// Enough to last through a rebalance, at any `--scale`.
const RECORDS: usize = 5_000;

/// The longest latencies, in milliseconds.
#[derive(Default)]
struct Stall {
    stayed: f64,
    moved: f64,
}

pub fn run(bench: &Bench) -> Section {
    let cases: Vec<_> = bench.customers().orders().take(RECORDS).collect();

    let (mut rows, mut stalls) = (Vec::new(), Vec::new());
    for delivery in ["at_least_once", "exactly_once"] {
        for protocol in ["classic", "consumer"] {
            let settings =
                [("kafka.delivery", delivery), ("kafka.consumer.group.protocol", protocol)];
            let group = Group::start(bench, &settings, 2);
            group.topics.stream(&cases[..RECORDS / 3], INTERVAL);
            let (mut join, mut leave) = (Stall::default(), Stall::default());
            for _ in 0..ROUNDS {
                join.observe(&group, &cases, Group::grow);
                leave.observe(&group, &cases, Group::shrink);
            }
            stalls.push((format!("`{delivery}`, `{protocol}`"), join.stayed.max(leave.stayed)));
            let [a, b, c, d] = [join.stayed, leave.stayed, join.moved, leave.moved].map(number);
            rows.push([format!("`{delivery}`"), format!("`{protocol}`"), a, b, c, d]);
        }
    }

    let mut section = Section::default();
    let header =
        ["Delivery", "Protocol", "Stays, join", "Stays, leave", "Moves, join", "Moves, leave"];
    section.table(header, &rows);
    for (variant, stall) in stalls {
        section.target(
            format!("{variant}: a partition that stays"),
            stall,
            Goal::Under(1000.0),
            " ms",
        );
    }
    section
}

impl Stall {
    fn observe<'a>(&mut self, group: &Group<'a>, cases: &[Case], change: fn(&Group<'a>)) {
        let before = group.owners();
        let latencies = thread::scope(|scope| {
            let topics = &group.topics;
            let stream = scope.spawn(|| topics.stream(cases, INTERVAL));
            thread::sleep(HEAD_START + Duration::from_millis(500));
            change(group);
            assert!(!stream.is_finished(), "the rebalance outlasted the stream");
            stream.join().unwrap()
        });
        let after = group.owners();
        let moved: BTreeSet<_> =
            before.keys().filter(|number| before[number] != after[number]).collect();
        assert!(!moved.is_empty() && moved.len() < before.len());
        for (partition, latency) in latencies {
            let longest =
                if moved.contains(&partition) { &mut self.moved } else { &mut self.stayed };
            *longest = longest.max(latency.as_secs_f64() * 1e3);
        }
    }
}
