//! A few keys are very common, and most are rare.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Size, Trial};

/// The same for all, so that the two caches meet the same keys.
const SIZE: Size = Size { warm_up: 100_000, round: 50_000 };

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let rows = [Contender::live(), Contender::cached(), Contender::BATCHED].map(|contender| {
        let orders = customers.skewed().map(|customer| customers.order(customer));
        Trial::start(bench, contender, &customers.tables).measure(SIZE, orders)
    });
    let mut section = Section::default();
    section.figures(&rows.each_ref());
    section
}
