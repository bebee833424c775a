//! Every key is distinct, so that no cache can help: first on an index at rest, then while it changes.

use crate::Bench;
use crate::contender::Contender;
use crate::report::{Goal, Section, count};
use crate::trial::{Trial, race};

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let start = |contender, records| {
        Trial::start(bench, contender, &customers.tables, records, customers.orders())
    };
    let mut live = start(Contender::live(), 200_000);
    let mut batched = start(Contender::BATCHED_WITHOUT_CACHE, 40_000);
    let mut baseline = start(Contender::BASELINE, 10_000);
    let at_rest = race([&mut live, &mut batched, &mut baseline]);
    drop(live);
    let mut followed = start(Contender::following(), 400_000);
    let changing = customers.while_changing(|| race([&mut followed, &mut batched, &mut baseline]));

    let mut section = Section::default();
    section.text(format!("With {} documents, and no writes:", count(customers.count)));
    section.figures(&at_rest);
    section.text("While the index takes 100 writes a second, a tenth of them deletes:");
    section.figures(&changing);
    let ([live, batched_at_rest, _], [followed, batched, baseline]) = (&at_rest, &changing);
    let charted = [followed, live, batched_at_rest, &at_rest[2]];
    section
        .plot("Distinct keys: records/s (more is better)", &charted, |row| row.per_second.median);
    section
        .plot("Distinct keys: server CPU, µs per record", &charted, |row| row.server_cpu.median);
    for (inlay, peer, times) in
        [(live, batched_at_rest, 4.0), (followed, baseline, 50.0), (followed, batched, 12.0)]
    {
        section.target_speed(inlay, peer, times);
    }
    let load = followed.server_cpu.median / batched.server_cpu.median;
    section.target(
        "inlay, followed: server CPU against Java batched",
        load,
        Goal::AtMost(0.05),
        "x",
    );
    section
}
