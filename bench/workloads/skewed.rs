//! A few keys are very common, and most are rare.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let mut trials =
        [Contender::live(), Contender::cached(), Contender::BATCHED].map(|contender| {
            let orders = customers.skewed().map(|customer| customers.order(customer));
            Trial::start(bench, contender, &customers.tables, 50_000, orders)
        });
    let mut section = Section::default();
    section.figures(&race(trials.each_mut()));
    section
}
