//! The flights, with three lookups whose answers are all in memory.

use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::report::{Goal, Section, count};
use crate::trial::{Trial, race};

/// All flights that left New York in 2013.
pub const YEAR: usize = 336_776;

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let start =
        |contender| Trial::start(bench, contender, &flights.tables, YEAR, flights.repeated());
    let rows = race([
        &mut start(Contender::cached()),
        &mut start(Contender::preloading()),
        &mut start(Contender::BATCHED),
        &mut start(Contender::STREAMS),
        &mut Trial::start(
            bench,
            Contender::FLOOR,
            &[],
            YEAR,
            flights.repeated().map(Case::unenriched),
        ),
    ]);
    let [cached, preloaded, _, streams, floor] = &rows;

    let mut section = Section::default();
    section.text(format!("The input repeats {} different flights.", count(flights.count())));
    section.figures(&rows);
    section.plot("Warm: worker CPU, µs per record", &rows.each_ref(), |row| row.worker_cpu.median);
    section.plot("Warm: peak memory, MiB", &rows.each_ref(), |row| row.memory);
    for inlay in [cached, preloaded] {
        let mut target = |what, ratio, goal| {
            section.target(format!("{}: {what}", inlay.name), ratio, goal, "x");
        };
        let cpu = inlay.worker_cpu.median;
        target(
            "records per CPU-second against Kafka Streams",
            streams.worker_cpu.median / cpu,
            Goal::AtLeast(2.5),
        );
        target("memory against Kafka Streams", inlay.memory / streams.memory, Goal::AtMost(0.25));
        target("CPU against the floor", cpu / floor.worker_cpu.median, Goal::AtMost(2.0));
    }
    section
}
