//! Records of 10 KB, with distinct keys.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Trial, race};

const BYTES: usize = 10_000;

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let mut trials = [Contender::live(), Contender::BENTO_FOLDED].map(|contender| {
        let orders = customers.shuffled().map(|customer| customers.large_order(customer, BYTES));
        Trial::start(bench, contender, &customers.tables, 6_000, orders)
    });
    let mut section = Section::default();
    section.figures(&race(trials.each_mut()));
    section
}
