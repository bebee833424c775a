//! `inlay enrich` on the preloaded flights, plain and shaped: a quick figure with no Kafka in it.

use serde_json::json;

use super::warm::YEAR;
use crate::Bench;
use crate::contender::inlay;
use crate::data::{Case, Shape};
use crate::process::cpu_of_ended_children;
use crate::report::{Goal, Section};
use crate::spread::{ROUNDS, Spread};
use crate::support::inlay::Inlay;

pub fn run(bench: &Bench) -> Section {
    let (flights, records) = (bench.flights(), bench.options.scaled(YEAR));
    let lookups = flights.tables.each_ref().map(|table| table.lookup.clone());
    let job = |shape, cases: Vec<Case>| {
        let config = inlay::config(&bench.search, &lookups, &json!({"preload": {}}), shape, None);
        let input = Vec::from_iter(cases.iter().map(|case| &case.input[..])).join(&b'\n');
        (Inlay::new(config).file("in", input), cases)
    };
    let jobs = [
        job(Shape::Plain, flights.repeated().take(records).collect()),
        job(Shape::Flights, flights.shaped().take(records).collect()),
    ];
    let rounds =
        [(); ROUNDS].map(|()| jobs.each_ref().map(|(inlay, cases)| cpu_per_record(inlay, cases)));
    let [plain, shaped] = [0, 1].map(|job| Spread(rounds.map(|round| round[job])));

    let mut section = Section::default();
    let row = |(name, cpu): (&str, Spread)| [name.to_owned(), cpu.to_string()];
    section.table(
        ["Job", "CPU, µs/record"],
        &[("Only adds fields", plain), ("Shaped", shaped)].map(row),
    );
    section
        .text(format!("The shaped job takes {} times the CPU of the other.", shaped.over(plain)));
    section.target("Shaped: CPU against only adding", shaped.over(plain), Goal::AtMost(1.5), "x");
    section
}

/// In microseconds, the start included.
fn cpu_per_record(inlay: &Inlay, cases: &[Case]) -> f64 {
    let before = cpu_of_ended_children();
    let finished = inlay.execute(&["enrich", "in"], "").exits(0);
    let used = cpu_of_ended_children() - before;
    assert_eq!(finished.stdout.lines().count(), cases.len());
    finished.stdout.lines().zip(cases).for_each(|(line, case)| case.check(line.as_bytes()));
    used.as_secs_f64() * 1e6 / cases.len() as f64
}
