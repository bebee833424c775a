//! The load time and the memory of a followed copy of a million documents.

use std::time::Instant;

use crate::Bench;
use crate::contender::Contender;
use crate::data::Customers;
use crate::report::{Goal, Section, count, number};
use crate::spread::{ROUNDS, Spread};
use crate::support::search::Search;
use crate::trial::Trial;

const MIB: f64 = (1 << 20) as f64;
const RECORDS: usize = 300_000;

struct Loaded {
    seconds: f64,
    /// In MiB, like `peak`.
    copy: f64,
    peak: f64,
}

pub fn run(bench: &Bench) -> Section {
    let search = Search::from_env();
    let customers = Customers::index(&search, bench.options.scaled(1_000_000));
    let rounds = [(); ROUNDS].map(|()| load(bench, &customers));
    let spread = |figure: fn(&Loaded) -> f64| Spread(rounds.each_ref().map(figure));
    let [seconds, copy, peak] =
        [spread(|run| run.seconds), spread(|run| run.copy), spread(|run| run.peak)];

    let mut section = Section::default();
    section.table(
        ["Documents", "Start and load, s", "Followed index, MiB", "Peak memory, MiB"],
        &[[count(customers.count), seconds.to_string(), number(copy.median()), peak.to_string()]],
    );
    section.target("Memory with a million", peak, Goal::Under(200.0), " MiB");
    section
}

/// Starts a worker, and then has it enrich a backlog while the index changes.
fn load(bench: &Bench, customers: &Customers) -> Loaded {
    let mut trial =
        Trial::start(bench, Contender::following(), &customers.tables, RECORDS, customers.orders());
    let started = Instant::now();
    trial.worker.wait_until("its copy", || trial.worker.log().contains("preloaded lookup="));
    let seconds = started.elapsed().as_secs_f64();
    customers.while_changing(|| trial.round(&[]));
    let copy = trial.worker.metric("inlay_preload_bytes", &[]) / MIB;
    Loaded { seconds, copy, peak: trial.worker.peak_memory() as f64 / MIB }
}
