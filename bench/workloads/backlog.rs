//! Whether time and memory stay in bounds as the backlog and the number of keys grow.

use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Goal, Section};
use crate::trial::{Trial, race};

const SHORT: usize = 100_000;
const LONG: usize = 10 * SHORT;

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let drain = |name, size| {
        let inlay = Contender::inlay(name, json!({}), &[]);
        Trial::start(bench, inlay, &flights.tables, size, flights.repeated())
    };
    let customers = bench.customers();
    let cache = json!({"cache": {"ttl": "10m", "max_size": "16MiB"}});
    let inlay = Contender::inlay("inlay, misses in a 16 MiB cache", cache, &[]);
    let strangers = (customers.count..).map(|customer| customers.order(customer));
    let rows = race([
        &mut drain("inlay, one backlog", SHORT),
        &mut drain("inlay, ten times the backlog", LONG),
        &mut Trial::start(bench, inlay, &customers.tables, LONG, strangers),
    ]);
    let [short, long, misses] = &rows;

    let mut section = Section::default();
    section.figures(&rows);
    let time = 10.0 * short.per_second.median / long.per_second.median;
    section.target("Time for ten times the backlog", time, Goal::AtMost(11.0), "x");
    let growth = long.memory / short.memory;
    section.target("Memory for ten times the backlog", growth, Goal::AtMost(1.25), "x");
    for row in [long, misses] {
        section.target(format!("{}: memory", row.name), row.memory, Goal::Under(256.0), " MiB");
    }
    section
}
