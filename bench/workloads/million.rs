//! How a followed copy's load time and memory grow with its index.

use std::time::Instant;

use crate::Bench;
use crate::contender::Contender;
use crate::data::Customers;
use crate::report::{Goal, Section, count, number};
use crate::support::search::Search;
use crate::trial::Trial;

const MIB: f64 = (1 << 20) as f64;

pub fn run(bench: &Bench) -> Section {
    // The large one first, so that a search server that is still warming up cannot flatter it.
    let [large, small] = [1_000_000, 100_000].map(|documents| {
        let search = Search::from_env();
        let customers = Customers::index(&search, bench.options.scaled(documents));
        let orders = customers.orders();
        let started = Instant::now();
        let mut trial =
            Trial::start(bench, Contender::following(), &customers.tables, 200_000, orders);
        trial.worker.wait_until("its copy", || trial.worker.log().contains("preloaded"));
        let seconds = started.elapsed().as_secs_f64();
        customers.while_changing(|| trial.warm_up());
        let copy = trial.worker.metric("inlay_preload_bytes", &[]) / MIB;
        [customers.count as f64, seconds, copy, trial.worker.peak_memory() as f64 / MIB]
    });

    let mut section = Section::default();
    let row = |[documents, seconds, copy, peak]: [f64; 4]| {
        [count(documents as usize), number(seconds), number(copy), number(peak)]
    };
    section.table(
        ["Documents", "Start and load, s", "Copy, MiB", "Peak memory, MiB"],
        &[small, large].map(row),
    );
    section.target("Memory with a million", large[3], Goal::Under(300.0), " MiB");
    section.target(
        "Load time for ten times the documents",
        large[1] / small[1],
        Goal::AtMost(11.0),
        "x",
    );
    section.target(
        "Copy for ten times the documents",
        large[2] / small[2],
        Goal::AtMost(11.0),
        "x",
    );
    section
}
