//! Latency from input to output, at a steady rate.

use std::time::Duration;

use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::report::{Goal, Section, count};
use crate::spread::{ROUNDS, Spread};
use crate::trial::Trial;

const PER_SECOND: usize = 5_000;
const RECORDS: usize = 3 * PER_SECOND;

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let start =
        |contender| Trial::start(bench, contender, &customers.tables, RECORDS, customers.orders());
    let mut trials = [
        start(Contender::live()),
        start(Contender::following()),
        Trial::start(
            bench,
            Contender::FLOOR,
            &[],
            RECORDS,
            customers.orders().map(Case::unenriched),
        ),
    ];
    // Many small requests take other paths through the servers than a backlog does.
    for trial in &mut trials {
        trial.warm_up();
        percentiles(trial);
    }
    let rounds =
        customers.while_changing(|| [(); ROUNDS].map(|()| trials.each_mut().map(percentiles)));
    let spreads =
        |trial: usize| [0, 1].map(|which| Spread(rounds.map(|round| round[trial][which])));

    let mut section = Section::default();
    section.text(format!(
        "At {} records/s, while the index takes 100 writes a second:",
        count(PER_SECOND)
    ));
    let row = |trial: usize| {
        let [p50, p99] = spreads(trial).map(|spread| spread.to_string());
        [trials[trial].contender.name.to_owned(), p50, p99]
    };
    section.table(["Contender", "p50, ms", "p99, ms"], &[0, 1, 2].map(row));
    let ratio = spreads(1)[1].over(spreads(2)[1]);
    section.target("inlay, followed: p99 against the floor's", ratio, Goal::AtMost(2.0), "x");
    section
}

/// Streams one round, and gives its p50 and p99 in milliseconds.
fn percentiles(trial: &mut Trial<'_>) -> [f64; 2] {
    let cases = trial.next_cases();
    let streamed = trial.topics.stream(&cases, Duration::from_secs(1) / PER_SECOND as u32);
    let mut latencies: Vec<_> = streamed.into_iter().map(|(_, latency)| latency).collect();
    latencies.sort();
    [50, 99].map(|percent| latencies[cases.len() * percent / 100].as_secs_f64() * 1e3)
}
