//! Records of 10 KB, with distinct keys.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Size, Trial};

const BYTES: usize = 10_000;
const SIZE: Size = Size { warm_up: 20_000, round: 10_000 };

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let rows = [Contender::live(), Contender::BATCHED].map(|contender| {
        let orders = customers.shuffled().map(|customer| customers.large_order(customer, BYTES));
        Trial::start(bench, contender, &customers.tables).measure(SIZE, orders)
    });
    let mut section = Section::default();
    section.figures(&rows.each_ref());
    section
}
