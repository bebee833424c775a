//! The flights, with three lookups whose answers are all in memory.

use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::report::{Section, count};
use crate::trial::{Trial, race, thriftiest};

/// All flights that left New York in 2013.
pub const YEAR: usize = 336_776;
/// About a second's work for a peer in Java, and for Bento.
pub const JAVA_ROUND: usize = 200_000;
pub const BENTO_ROUND: usize = 40_000;

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let start = |contender, records| {
        Trial::start(bench, contender, &flights.tables, records, flights.repeated())
    };
    let unenriched = flights.repeated().map(Case::unenriched);
    let mut trials = [
        start(Contender::cached(), YEAR),
        start(Contender::preloading(), YEAR),
        Trial::start(bench, Contender::FLOOR, &[], YEAR, unenriched),
        start(Contender::STREAMS, JAVA_ROUND),
        start(Contender::FLINK_CACHED, JAVA_ROUND),
        start(Contender::LOOP_CACHED, JAVA_ROUND),
        start(Contender::BENTO_CACHED, BENTO_ROUND),
    ];
    let rows = race(trials.each_mut());
    let [cached, preloaded, floor, peers @ ..] = &rows;

    let mut section = Section::default();
    section.text(format!("The input repeats {} different flights.", count(flights.count())));
    section.figures(&rows);
    section.compare(preloaded, thriftiest(peers));
    section.compare(preloaded, floor);
    section.target_cpu(cached, floor, 1.5);
    section.target_cpu(preloaded, floor, 1.5);
    section.plot("In memory: worker CPU, µs per record", &rows.each_ref(), |row| {
        row.worker_cpu.median()
    });
    section.plot("In memory: peak memory, MiB", &rows.each_ref(), |row| row.memory);
    section
}
