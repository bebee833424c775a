//! Every key is distinct, so that no cache can help: first on an index at rest, then while it changes.

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Section, count};
use crate::trial::{Trial, fastest, race};

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let start = |contender, records| {
        Trial::start(bench, contender, &customers.tables, records, customers.orders())
    };
    let mut live = start(Contender::live(), 100_000);
    let mut bento = start(Contender::BENTO_FOLDED, 40_000);
    let mut flink = start(Contender::FLINK_FOLDED, 50_000);
    let mut java = start(Contender::LOOP_FOLDED, 50_000);
    let mut per_record = start(Contender::BENTO_PER_RECORD, 5_000);
    let at_rest = race([&mut live, &mut bento, &mut flink, &mut java, &mut per_record]);
    drop((live, per_record));
    let mut followed = start(Contender::following(), 400_000);
    let changing =
        customers.while_changing(|| race([&mut followed, &mut bento, &mut flink, &mut java]));

    let mut section = Section::default();
    section
        .text(format!("The index has {} documents, and takes no writes:", count(customers.count)));
    section.figures(&at_rest);
    let [live, peers @ ..] = &at_rest;
    section.compare(live, fastest(peers));
    section.target_speed(live, fastest(peers), 3.0);
    section.target_cpu(live, fastest(peers), 0.2);

    section.text("Now it takes 100 writes a second, a tenth of them deletes:");
    section.figures(&changing);
    let [followed, peers @ ..] = &changing;
    section.compare(followed, fastest(peers));
    section.target_speed(followed, fastest(peers), 15.0);

    let charted = Vec::from_iter([followed].into_iter().chain(&at_rest));
    section
        .plot("Distinct keys: records/s (more is better)", &charted, |row| row.per_second.median());
    section
        .plot("Distinct keys: server CPU, µs per record", &charted, |row| row.server_cpu.median());
    section
}
