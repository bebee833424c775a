//! The flights, with three lookups whose answers are all in memory.

use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::report::{Goal, Section, count};
use crate::trial::{Size, Trial};

/// All flights that left New York in 2013.
const YEAR: usize = 336_776;
pub const NATIVE: Size = Size { warm_up: YEAR, round: YEAR };
pub const JAVA: Size = Size { warm_up: 3 * YEAR, round: YEAR };

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let start = |contender| Trial::start(bench, contender, &flights.tables);
    let cached = start(Contender::cached()).measure(NATIVE, flights.repeated());
    let preloaded = start(Contender::preloading()).measure(NATIVE, flights.repeated());
    let batched = start(Contender::BATCHED).measure(JAVA, flights.repeated());
    let streams = start(Contender::STREAMS).measure(JAVA, flights.repeated());
    let floor = start(Contender::FLOOR).measure(NATIVE, flights.repeated().map(Case::unenriched));

    let mut section = Section::default();
    let rows = [&cached, &preloaded, &batched, &streams, &floor];
    section.text(format!("The input repeats {} different flights.", count(flights.count())));
    section.figures(&rows);
    section.plot("Warm: worker CPU, µs per record", &rows, |row| row.worker_cpu);
    section.plot("Warm: peak memory, MiB", &rows, |row| row.memory);
    for inlay in [&cached, &preloaded] {
        let mut target = |what, ratio, goal| {
            section.target(format!("{}: {what}", inlay.name), ratio, goal, "x");
        };
        let thrift = streams.worker_cpu / inlay.worker_cpu;
        target("records per CPU-second against Kafka Streams", thrift, Goal::AtLeast(2.0));
        target("memory against Kafka Streams", inlay.memory / streams.memory, Goal::AtMost(0.25));
        target("CPU against the floor", inlay.worker_cpu / floor.worker_cpu, Goal::AtMost(3.0));
    }
    section
}
