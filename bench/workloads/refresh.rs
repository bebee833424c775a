//! `inlay refresh` over tables of a million and of ten million keys, in which few rows are out of date.

use std::thread;
use std::time::{Duration, Instant};

use crate::Bench;
use crate::contender::Contender;
use crate::data::{Case, Customers, Table};
use crate::process::peak_memory;
use crate::report::{Goal, Section, count, number};
use crate::support::search::Search;
use crate::topics::Topics;

const MILLION: usize = 1_000_000;
/// One row in so many has not been enriched.
const STALE_EVERY: usize = 100;
/// The keys take their records in turn from so many.
const DISTINCT_RECORDS: usize = 10_000;
const LONGEST_REFRESH: Duration = Duration::from_secs(600);

struct Refreshed {
    records: &'static str,
    keys: usize,
    seconds: f64,
    /// In MiB.
    memory: f64,
}

impl Refreshed {
    fn per_second(&self) -> f64 {
        self.keys as f64 / self.seconds
    }
}

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let search = Search::from_env();
    let customers = Customers::index(&search, DISTINCT_RECORDS);
    let of_orders = |keys| refresh(bench, "Orders", &customers.tables, customers.orders(), keys);
    let of_flights = refresh(bench, "Flights", &flights.tables, flights.repeated(), MILLION);
    let [small, large] = [MILLION, 10 * MILLION].map(of_orders);

    let mut section = Section::default();
    let row = |run: &Refreshed| {
        let [seconds, per_second, memory] = [run.seconds, run.per_second(), run.memory].map(number);
        [run.records.to_owned(), count(run.keys), seconds, per_second, memory]
    };
    section.table(
        ["Records", "Keys", "Time, s", "Keys/s", "Peak memory, MiB"],
        &[&of_flights, &small, &large].map(row),
    );
    for run in [&of_flights, &large] {
        let what = format!("{}, {} keys: keys/s", run.records, count(run.keys));
        section.target(what, run.per_second(), Goal::AtLeast(100_000.0), "");
    }
    section.target("Memory with ten million keys", large.memory, Goal::Under(256.0), " MiB");
    let growth = large.seconds / small.seconds;
    section.target("Time for ten times the keys", growth, Goal::AtMost(11.0), "x");
    section
}

/// Demands that exactly the stale rows are written, each with its expected value.
fn refresh(
    bench: &Bench,
    records: &'static str,
    tables: &[Table],
    cases: impl Iterator<Item = Case>,
    keys: usize,
) -> Refreshed {
    let (keys, cases) = (bench.options.scaled(keys), Vec::from_iter(cases.take(DISTINCT_RECORDS)));
    let case = |position: usize| &cases[position % cases.len()];
    let is_stale = |position: usize| position.is_multiple_of(STALE_EVERY);
    let topics = Topics::create();
    topics.kafka.configure(&topics.output, "cleanup.policy", "compact");
    topics.fill(&topics.input, keys, |position| &case(position).input[..]);
    topics.fill(&topics.output, keys, |position| {
        let Case { input, expected } = case(position);
        if is_stale(position) { &input[..] } else { &expected[..] }
    });
    let filled_to = topics.output_ends();

    let started = Instant::now();
    let command = Contender::preloading().start_command("refresh", bench, &topics, tables);
    let mut memory = 0;
    while let Some(peak) = peak_memory(command.id()) {
        assert!(started.elapsed() < LONGEST_REFRESH, "the refresh did not finish");
        memory = peak;
        thread::sleep(Duration::from_millis(20));
    }
    let seconds = started.elapsed().as_secs_f64();
    println!("{}", command.finish().exits(0).stderr);

    let mut written = topics.outputs_since(&filled_to);
    written.sort_unstable();
    let stale = (0..keys).filter(|position| is_stale(*position));
    assert!(written.iter().map(|(position, _)| *position).eq(stale), "other rows were written");
    written.iter().for_each(|(position, value)| case(*position).check(value));
    Refreshed { records, keys, seconds, memory: memory as f64 / f64::from(1 << 20) }
}
