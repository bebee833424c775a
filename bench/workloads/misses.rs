//! Distinct keys of which one in a hundred has a document, as against a list of threats.

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let customer = |n: usize| if n.is_multiple_of(100) { n / 100 } else { customers.count + n };
    let mut trials = [(Contender::live(), 100_000), (Contender::BATCHED_WITHOUT_CACHE, 20_000)]
        .map(|(contender, records)| {
            Trial::start(
                bench,
                contender,
                &customers.tables,
                records,
                (0..).map(move |n| customers.order(customer(n))),
            )
        });
    let mut section = Section::default();
    section.figures(&race(trials.each_mut()));
    section
}
