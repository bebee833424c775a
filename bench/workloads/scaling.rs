//! One, two and four workers in a group, each held back by a slow search server and not by CPU.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Bench;
use crate::group::Group;
use crate::report::{Goal, Section, count, number};
use crate::spread::{ROUNDS, Spread};
use crate::support::proxy::Proxy;

const DELAY: Duration = Duration::from_millis(250);
/// For each worker, so that all rounds last about as long, and their start and end weigh the same.
const RECORDS: usize = 3_200;

pub fn run(bench: &Bench) -> Section {
    let customers = bench.customers();
    let mut orders = customers.orders();
    let proxy = Proxy::new(&bench.search.url);
    proxy.intercept(|_, reply| {
        sleep(DELAY);
        reply
    });
    let settings = [
        ("elasticsearch.url", &*proxy.url()),
        ("elasticsearch.concurrency", "2"),
        ("batch.max_records", "100"),
    ];

    let rates = [1, 2, 4].map(|workers: usize| {
        let group = Group::start(bench, &settings, workers);
        let records = bench.options.scaled(RECORDS) * workers;
        let mut round = || {
            let cases: Vec<_> = orders.by_ref().take(records).collect();
            let (from, mut took) = (group.topics.output_ends(), Duration::ZERO);
            group.topics.load(&cases);
            let start = Instant::now();
            group.topics.release();
            group.topics.check(&from, &cases, |_, _, _| took = start.elapsed());
            records as f64 / took.as_secs_f64()
        };
        round();
        (workers, Spread([(); ROUNDS].map(|()| round())))
    });

    let mut section = Section::default();
    let gain = |rate: Spread| rate.over(rates[0].1);
    let row = |(workers, rate): (_, Spread)| {
        [count(workers), rate.to_string(), number(gain(rate).median()) + "x"]
    };
    section.table(["Workers", "Records/s", "Against one"], &rates.map(row));
    section.target("Four workers against one", gain(rates[2].1), Goal::AtLeast(3.5), "x");
    section
}
