//! Jobs that do more than add members, with their answers in memory.

use super::warm::{BENTO_ROUND, JAVA_ROUND, YEAR};
use crate::Bench;
use crate::contender::Contender;
use crate::data::{Products, Shape};
use crate::report::{Goal, Section};
use crate::trial::{Trial, race, thriftiest};

pub fn run(bench: &Bench) -> Section {
    let mut section = Section::default();
    flights(bench, &mut section);
    orders(bench, &mut section);
    section
}

fn flights(bench: &Bench, section: &mut Section) {
    let flights = bench.flights();
    let start = |contender: Contender, records| {
        let contender = contender.shaping(Shape::Flights);
        Trial::start(bench, contender, &flights.tables, records, flights.shaped())
    };
    let rows = race([
        &mut start(Contender::preloading(), YEAR),
        &mut start(Contender::STREAMS, JAVA_ROUND),
        &mut start(Contender::FLINK_CACHED, JAVA_ROUND),
        &mut start(Contender::LOOP_CACHED, JAVA_ROUND),
        &mut start(Contender::BENTO_CACHED, BENTO_ROUND),
    ]);
    let [inlay, peers @ ..] = &rows;
    let peer = thriftiest(peers);

    section.text("The shaped flights:");
    section.figures(&rows);
    section.compare(inlay, peer);
    let against = |what| format!("{}: {what} against {}", inlay.name, peer.name);
    let per_cpu_second = peer.worker_cpu.over(inlay.worker_cpu);
    section.target(against("records per CPU-second"), per_cpu_second, Goal::AtLeast(3.0), "x");
    section.target(against("memory"), inlay.memory / peer.memory, Goal::AtMost(0.25), "x");
}

fn orders(bench: &Bench, section: &mut Section) {
    let products = Products::index(&bench.search);
    let start = |contender: Contender| {
        let contender = contender.shaping(Shape::Lines);
        Trial::start(bench, contender, &products.tables, JAVA_ROUND, products.orders())
    };
    let rows = race([&mut start(Contender::preloading()), &mut start(Contender::LOOP_CACHED)]);

    section.text("The orders:");
    section.figures(&rows);
    section.compare(&rows[0], &rows[1]);
}
