//! Latency from input to output, at a steady rate and with no cache.

use std::time::Duration;

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Goal, Section, count, number};
use crate::trial::{ROUNDS, Trial, median};

const PER_SECOND: usize = 5_000;
const RECORDS: usize = 5 * PER_SECOND;

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let mut orders = customers.shuffled().map(|customer| customers.order(customer));
    let mut trial = Trial::start(bench, Contender::live(), &customers.tables);
    trial.warm_up(RECORDS, &mut orders);

    let records = bench.options.scaled(RECORDS);
    let mut round = || {
        let cases: Vec<_> = orders.by_ref().take(records).collect();
        let streamed = trial.topics.stream(&cases, Duration::from_secs(1) / PER_SECOND as u32);
        let mut latencies: Vec<_> = streamed.into_iter().map(|(_, latency)| latency).collect();
        latencies.sort();
        latencies
    };
    // Many small requests take other paths through the servers than a backlog does.
    round();
    let rounds = [(); ROUNDS].map(|()| round());
    let [p50, p99] = [50, 99].map(|percent| {
        median(rounds.each_ref().map(|sorted| sorted[records * percent / 100].as_secs_f64() * 1e3))
    });

    let mut section = Section::default();
    section.text(format!(
        "At {} records/s, in rounds of {} records, p50 is {} ms and p99 is {} ms.",
        count(PER_SECOND),
        count(records),
        number(p50),
        number(p99),
    ));
    section.target("p99 from input to output", p99, Goal::Under(50.0), " ms");
    section
}
