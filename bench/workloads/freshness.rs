//! How long it takes until a followed copy gives a document's new version.

use std::time::{Duration, Instant};
use std::{iter, thread};

use serde_json::{Value, json};

use crate::Bench;
use crate::contender::Contender;
use crate::data::Case;
use crate::report::{Goal, Section, count, number};
use crate::topics::HEAD_START;
use crate::trial::Trial;

const VERSIONS: usize = 200;
const BETWEEN_VERSIONS: Duration = Duration::from_millis(110);
const BETWEEN_RECORDS: Duration = Duration::from_millis(5);
/// For the last version to arrive.
const AFTERWARDS: Duration = Duration::from_secs(4);

pub fn run(bench: &Bench) -> Section {
    let (customers, versions) = (bench.customers(), bench.options.scaled(VERSIONS));
    let search = &bench.search;
    let write = |version: usize| {
        search.put("customer", [("probe", json!({"id": "probe", "tier": version}))])
    };
    write(0);
    let trial = Trial::start(bench, Contender::following(), &customers.tables, 0, iter::empty());
    let probe = Case::unchecked(json!({"customer_id": "probe"}));
    // It has joined its group once this is through.
    trial.topics.stream(std::slice::from_ref(&probe), BETWEEN_RECORDS);
    let records =
        (BETWEEN_VERSIONS * versions as u32 + AFTERWARDS).div_duration_f64(BETWEEN_RECORDS);

    let (mut first_seen, start) = (Vec::new(), Instant::now() + HEAD_START);
    let searchable = customers.while_changing(|| {
        thread::scope(|scope| {
            let writer = scope.spawn(move || {
                let write_on_time = |version: usize| {
                    thread::sleep(
                        (start + BETWEEN_VERSIONS * version as u32)
                            .saturating_duration_since(Instant::now()),
                    );
                    write(version);
                    Instant::now()
                };
                Vec::from_iter((1..=versions).map(write_on_time))
            });
            trial.topics.stream_to(
                &vec![probe; records as usize],
                BETWEEN_RECORDS,
                |_, _, output| {
                    let output: Value = serde_json::from_slice(output).unwrap();
                    let version = output["customer"]["tier"].as_u64().unwrap() as usize;
                    first_seen.resize(first_seen.len().max(version), Instant::now());
                },
            );
            writer.join().unwrap()
        })
    });
    assert_eq!(first_seen.len(), versions, "the last version never came");
    let mut delays: Vec<_> =
        iter::zip(first_seen, searchable).map(|(seen, from)| (seen - from).as_secs_f64()).collect();
    delays.sort_by(f64::total_cmp);
    let [p50, p99] = [50, 99].map(|percent| delays[versions * percent / 100]);

    let mut section = Section::default();
    section.text(format!(
        "Over {} writes, p50 is {} s and p99 is {} s.",
        count(versions),
        number(p50),
        number(p99)
    ));
    section.target("p99 from searchable to in the output", p99, Goal::Under(1.5), " s");
    section
}
