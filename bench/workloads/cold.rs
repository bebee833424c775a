//! Every key is distinct, so that no cache can help.

use crate::Bench;
use crate::contender::Contender;
use crate::data::Customers;
use crate::report::{Goal, Section, count};
use crate::trial::{ROUNDS, Size, Trial};

const INLAY: Size = Size { warm_up: 200_000, round: 200_000 };
const BATCHED: Size = Size { warm_up: 80_000, round: 40_000 };
const BASELINE: Size = Size { warm_up: 40_000, round: 10_000 };

// The contender with a cache must never meet a key again.
const _: () = assert!(BATCHED.warm_up + ROUNDS * BATCHED.round <= Customers::COUNT);

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let measure = |contender, size| {
        let orders = customers.shuffled().map(|customer| customers.order(customer));
        Trial::start(bench, contender, &customers.tables).measure(size, orders)
    };
    let inlay = measure(Contender::live(), INLAY);
    let batched = measure(Contender::BATCHED, BATCHED);
    let baseline = measure(Contender::BASELINE, BASELINE);

    let mut section = Section::default();
    let rows = [&inlay, &batched, &baseline];
    section.text(format!("The index holds {} documents.", count(customers.count)));
    section.figures(&rows);
    section.plot("Cold: records/s (more is better)", &rows, |row| row.per_second);
    section.plot("Cold: search server CPU, µs per record", &rows, |row| row.server_cpu);
    for (peer, times) in [(&baseline, 20.0), (&batched, 5.0)] {
        let what = format!("Records/s against {}", peer.name);
        section.target(what, inlay.per_second / peer.per_second, Goal::AtLeast(times), "x");
    }
    let load = inlay.server_cpu / batched.server_cpu;
    section.target("Server CPU against Java batched", load, Goal::AtMost(0.2), "x");
    section
}
