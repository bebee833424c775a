//! What it costs to sign each request for Amazon OpenSearch Service. The server ignores the signatures.

use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::report::Section;
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let start = |name, settings: &[_]| {
        let inlay = Contender::inlay(name, json!({}), settings);
        Trial::start(bench, inlay, &customers.tables, 100_000, customers.orders())
    };
    let rows = race([
        &mut start("signed", &[("elasticsearch.aws.region", "eu-west-1")]),
        &mut start("not signed", &[]),
    ]);

    let mut section = Section::default();
    section.compare(&rows[0], &rows[1]);
    section.target_speed(&rows[0], &rows[1], 0.95);
    section
}
