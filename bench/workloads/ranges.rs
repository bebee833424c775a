//! Keys that are not exact: the price at a time, and the narrowest network of an address.

use serde_json::{Value, json};

use crate::Bench;
use crate::contender::Contender;
use crate::data::{Networks, Prices};
use crate::report::Section;
use crate::trial::{Trial, race};

const PER_KEY: [(&str, &str); 1] = [("elasticsearch.fold", "false")];

fn preloading(mut lookup: Value) -> Value {
    lookup["preload"] = json!({});
    lookup
}

pub fn run(bench: &Bench) -> Section {
    let mut section = Section::default();
    let prices = Prices::index(&bench.search, bench.options.scaled(Prices::PRODUCTS));
    let start = |name, lookup, settings: &[_], records| {
        let contender = Contender::inlay(name, lookup, settings);
        Trial::start(bench, contender, &prices.tables, records, prices.orders())
    };
    let rows = race([
        &mut start("Price, a search per key", Prices::lookup(), &PER_KEY, 10_000),
        &mut start("Price, live", Prices::lookup(), &[], 50_000),
        &mut start("Price, preloaded", preloading(Prices::lookup()), &[], 200_000),
    ]);
    section.target_speed(&rows[1], &rows[0], 3.0);
    section.target_speed(&rows[2], &rows[0], 15.0);

    let networks = Networks::index(&bench.search, bench.options.scaled(Networks::COUNT));
    let start = |name, lookup, records| {
        Trial::start(
            bench,
            Contender::inlay(name, lookup, &[]),
            &networks.tables,
            records,
            networks.events(),
        )
    };
    let [per_key, preloaded, narrowest] = race([
        &mut start("Network, a search per key", Networks::lookup(), 10_000),
        &mut start("Network, preloaded", preloading(Networks::lookup()), 200_000),
        &mut start("Network, preloaded, `narrowest`", preloading(Networks::narrowest()), 200_000),
    ]);
    section.target_speed(&preloaded, &per_key, 15.0);
    section.target_speed(&narrowest, &preloaded, 1.0);
    section.figures(&Vec::from_iter(rows.into_iter().chain([per_key, preloaded, narrowest])));
    section
}
