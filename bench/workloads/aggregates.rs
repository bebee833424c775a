//! A count and a sum for each of many distinct customers: of all their orders, and of the earlier ones.

use crate::Bench;
use crate::contender::Contender;
use crate::data::Histories;
use crate::report::Section;
use crate::trial::{Trial, race};

const PER_KEY: [(&str, &str); 1] = [("elasticsearch.fold", "false")];

pub fn run(bench: &Bench) -> Section {
    let histories = Histories::index(&bench.search, bench.options.scaled(Histories::CUSTOMERS));
    let start = |name, only_earlier, settings: &[_], records| {
        let contender = Contender::inlay(name, Histories::lookup(only_earlier), settings);
        Trial::start(bench, contender, &histories.tables, records, histories.orders(only_earlier))
    };
    let rows = race([
        &mut start("All orders, a search per key", false, &PER_KEY, 5_000),
        &mut start("All orders, folded", false, &[], 50_000),
        &mut start("Earlier orders, a search per key", true, &PER_KEY, 5_000),
        &mut start("Earlier orders, folded", true, &[], 15_000),
    ]);
    let mut section = Section::default();
    section.figures(&rows);
    section.target_speed(&rows[1], &rows[0], 5.0);
    section
}
