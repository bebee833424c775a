//! What exactly-once delivery costs, with the search server as the limit and without.

use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Goal, Section};
use crate::trial::{Size, Trial};

const COLD: Size = Size { warm_up: 400_000, round: 200_000 };
const WARM: Size = Size { warm_up: 200_000, round: 1_000_000 };

pub fn run(bench: &Bench) -> Section {
    let (customers, flights) = (bench.customers(), bench.flights());
    let cold = |name, delivery| {
        let inlay = Contender::inlay(name, json!({}), &[("kafka.delivery", delivery)]);
        let orders = customers.shuffled().map(|customer| customers.order(customer));
        Trial::start(bench, inlay, &customers.tables).measure(COLD, orders)
    };
    let warm = |name, delivery| {
        let inlay = Contender::inlay(name, json!({"preload": {}}), &[("kafka.delivery", delivery)]);
        Trial::start(bench, inlay, &flights.tables).measure(WARM, flights.repeated())
    };
    // Exactly once first, so that servers that are still warming up cannot flatter it.
    let rows = [
        cold("Cold, exactly once", "exactly_once"),
        cold("Cold, at least once", "at_least_once"),
        warm("Preloaded, exactly once", "exactly_once"),
        warm("Preloaded, at least once", "at_least_once"),
    ];

    let mut section = Section::default();
    section.figures(&rows.each_ref());
    for [exact, plain] in rows.as_chunks().0 {
        let what = format!("{}: records/s against at least once", exact.name);
        section.target(what, exact.per_second / plain.per_second, Goal::AtLeast(0.8), "x");
    }
    section
}
