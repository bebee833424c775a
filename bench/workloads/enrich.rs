//! `inlay enrich` on the preloaded flights: a quick figure to steer by, with no Kafka in it.

use serde_json::json;

use super::warm::YEAR;
use crate::Bench;
use crate::contender::inlay_lookups;
use crate::process::cpu_of_ended_children;
use crate::report::Section;
use crate::support::inlay::Inlay;
use crate::trial::{ROUNDS, Spread};

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let cases: Vec<_> = flights.repeated().take(bench.options.scaled(YEAR)).collect();
    let lookups = inlay_lookups(
        &flights.tables.each_ref().map(|table| table.lookup.clone()),
        &json!({"preload": {}}),
        None,
    );
    let input = Vec::from_iter(cases.iter().map(|case| &case.input[..])).join(&b'\n');
    let inlay = Inlay::new(json!({"elasticsearch": {"url": bench.search.url}, "lookups": lookups}))
        .file("in", input);
    let round = |()| {
        let before = cpu_of_ended_children();
        let finished = inlay.execute(&["enrich", "in"], "").exits(0);
        let used = cpu_of_ended_children() - before;
        assert_eq!(finished.stdout.lines().count(), cases.len());
        assert!(
            finished.stdout.lines().zip(&cases).all(|(line, case)| case.accepts(line.as_bytes()))
        );
        used.as_secs_f64() * 1e6 / cases.len() as f64
    };
    let mut section = Section::default();
    section.text(format!(
        "{} µs of CPU per record, start-up included.",
        Spread::of([(); ROUNDS].map(round))
    ));
    section
}
