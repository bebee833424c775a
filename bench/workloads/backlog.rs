//! Whether time and memory stay in bounds as the backlog and the number of keys grow.

use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Goal, Section};
use crate::trial::{Size, Trial};

const SHORT: Size = Size { warm_up: 100_000, round: 100_000 };
const LONG: Size = Size { round: 10 * SHORT.round, ..SHORT };
const MISSES: Size = Size { warm_up: 50_000, round: 1_000_000 };

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let drain = |name, size| {
        let inlay = Contender::inlay(name, json!({}), &[]);
        Trial::start(bench, inlay, &flights.tables).measure(size, flights.repeated())
    };
    // The long one first, so that a search server that is still warming up cannot flatter it.
    let long = drain("inlay, ten times the backlog", LONG);
    let short = drain("inlay, one backlog", SHORT);

    let customers = bench.customers();
    let cache = json!({"cache": {"ttl": "10m", "max_size": "16MiB"}});
    let inlay = Contender::inlay("inlay, misses in a 16 MiB cache", cache, &[]);
    let strangers = (customers.count..).map(|customer| customers.order(customer));
    let misses = Trial::start(bench, inlay, &customers.tables).measure(MISSES, strangers);

    let mut section = Section::default();
    section.figures(&[&short, &long, &misses]);
    let time = 10.0 * short.per_second / long.per_second;
    section.target("Time for ten times the backlog", time, Goal::AtMost(11.0), "x");
    let growth = long.memory / short.memory;
    section.target("Memory for ten times the backlog", growth, Goal::AtMost(1.25), "x");
    for row in [&long, &misses] {
        section.target(format!("{}: memory", row.name), row.memory, Goal::Under(256.0), " MiB");
    }
    section
}
