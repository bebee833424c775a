//! Distinct keys of which one in a hundred has a document, as against a list of threats.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Size, Trial};

const INLAY: Size = Size { warm_up: 100_000, round: 100_000 };
const BATCHED: Size = Size { warm_up: 60_000, round: 20_000 };

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let rows =
        [(Contender::live(), INLAY), (Contender::BATCHED, BATCHED)].map(|(contender, size)| {
            let customer =
                |n: usize| if n.is_multiple_of(100) { n / 100 } else { customers.count + n };
            let orders = (0..).map(|n| customers.order(customer(n)));
            Trial::start(bench, contender, &customers.tables).measure(size, orders)
        });
    let mut section = Section::default();
    section.figures(&rows.each_ref());
    section
}
