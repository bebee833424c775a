//! What exactly-once delivery costs, with the search server as the limit and without.

use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let (customers, flights) = (bench.customers(), bench.flights());
    let cold = |name, delivery| {
        let inlay = Contender::inlay(name, json!({}), &[("kafka.delivery", delivery)]);
        Trial::start(bench, inlay, &customers.tables, 100_000, customers.orders())
    };
    let warm = |name, delivery| {
        let inlay = Contender::inlay(name, json!({"preload": {}}), &[("kafka.delivery", delivery)]);
        Trial::start(bench, inlay, &flights.tables, 500_000, flights.repeated())
    };
    let mut trials = [
        cold("live, exactly once", "exactly_once"),
        cold("live, at least once", "at_least_once"),
        warm("preloaded, exactly once", "exactly_once"),
        warm("preloaded, at least once", "at_least_once"),
    ];
    let rows = race(trials.each_mut());

    let mut section = Section::default();
    for [exact, plain] in rows.as_chunks().0 {
        section.compare(exact, plain);
        section.target_speed(exact, plain, 0.8);
    }
    section
}
