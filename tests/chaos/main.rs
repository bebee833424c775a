//! `make chaos`: four groups read one input through a seeded schedule of faults, and a checker
//! judges what they wrote. docs/development.md has the method.

mod avro;
mod brokers;
mod check;
mod clock;
mod data;
mod doctor;
mod feed;
mod group;
mod ledger;
mod nemesis;
mod schedule;
#[path = "../support/mod.rs"]
mod support;

use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Parser;
use fastrand::Rng;
use nix::sys::signal::Signal::SIGTERM;

use brokers::Brokers;
use check::{History, Sample};
use clock::Ticks;
use feed::Feed;
use group::{Group, WORKERS};
use ledger::Observer;
use nemesis::Nemesis;
use schedule::{Fault, Schedule};
use support::kafka::Kafka;
use support::proxy::Proxy;
use support::registry::{API, Registry};
use support::search::Search;
use support::server::Server;
use support::{wait_for, wait_until};

const VARIANTS: [(&str, &str); 4] = [
    ("at_least_once", "classic"),
    ("at_least_once", "consumer"),
    ("exactly_once", "classic"),
    ("exactly_once", "consumer"),
];

/// librdkafka can stay cut off after an outage. The stream would then take the group for far behind.
const OBSERVER_PATIENCE: Duration = Duration::from_secs(5);

/// Starts servers of its own on loopback, and stops them.
#[derive(Parser)]
#[command(bin_name = "make chaos ARGS=")]
struct Options {
    /// Decides the order of the faults and their victims
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Fewer records, each fault once, and few restarts of servers
    #[arg(long)]
    short: bool,
    /// With --short, strike just these: the gentle ones first, and otherwise in this order
    #[arg(long, value_delimiter = ',', requires = "short")]
    only: Vec<Fault>,
}

fn main() {
    let (options, started) = (Options::parse(), Instant::now());
    let mut rng = Rng::with_seed(options.seed);
    let schedule = match (options.short, &options.only[..]) {
        (false, _) => Schedule::full(&mut rng),
        (true, []) => Schedule::short(&mut rng),
        (true, faults) => Schedule::only(faults),
    };
    println!("Seed {}. Starting the servers. Workers' logs go to {}", options.seed, group::LOGS);

    let mut search_server = Server::search();
    let mut registry_server = Server::registry();
    let mut brokers = Brokers::start();
    registry_server.wait_until_ready();
    let registry = Registry { url: format!("http://{}{API}", registry_server.address()) };
    let registry_proxy = Proxy::new(&registry.url);
    search_server.wait_until_ready();
    let search = Search::new(&format!("http://{}", search_server.address()));
    data::load(&search);
    clock::create(&search);
    let proxy = Proxy::new(&search.url);
    let mut kafka = Kafka::new(&brokers.list());
    kafka.replication = brokers::COUNT as i32;
    avro::register(&registry, &kafka.name("input-value"));
    let feed = Feed::new(&kafka);
    let servers = (&*brokers.relayed_list(), &*registry_proxy.url(), &*proxy.url(), &search);
    let groups = VARIANTS.map(|variant| Group::new(variant, &kafka, &feed, servers));

    let nemesis = Nemesis {
        rng,
        brokers: &mut brokers,
        search: &mut search_server,
        indices: &search,
        proxy: &proxy,
        registry: &registry_proxy,
        kafka: &kafka,
        feed: &feed,
        groups: &groups,
    };
    let (first_harsh_record, (samples, ticks)) = thread::scope(|scope| {
        let play = scope.spawn(|| play(nemesis, &schedule));
        let observed = thread::scope(|scope| {
            let is_over = || play.is_finished();
            let (kafka, feed, per_second) = (&kafka, &feed, schedule.per_second);
            scope.spawn(move || feed.stream(per_second, is_over));
            let search = &search;
            let ticks = scope.spawn(move || Ticks::run(search, is_over));
            let watchers = groups
                .each_ref()
                .map(|group| scope.spawn(move || watch(kafka, feed, group, is_over)));
            (watchers.map(|watcher| watcher.join().unwrap()), ticks.join().unwrap())
        });
        (play.join().unwrap_or_else(|panic| panic::resume_unwind(panic)), observed)
    });
    drain(&kafka, &feed, &groups);
    for group in &groups {
        let answered = group.metric("inlay_preload_keys_total", &[("result", "answered")]);
        assert!(answered > 0.0, "{}: the followed copy answered nothing", group.name);
        let repairs = group.metric("inlay_preload_repairs_total", &[]);
        assert_eq!(repairs, 0.0, "{}: only the audit found a change", group.name);
        (0..WORKERS).for_each(|instance| group.stop(instance, SIGTERM));
    }

    judge(&kafka, &registry, &feed, groups.iter().zip(samples), &ticks, first_harsh_record);
    println!("Passed, in {} s.", started.elapsed().as_secs());
}

/// Gives the number of the first record that a harsh fault may have touched.
fn play(mut nemesis: Nemesis<'_>, schedule: &Schedule) -> u64 {
    let Nemesis { kafka, feed, groups, .. } = nemesis;
    nemesis.heal_search();
    for group in groups {
        (0..WORKERS).for_each(|instance| group.start(instance));
        // Servers that have just started are too slow for twelve new workers at once.
        group.wait_for_output(0);
    }
    let mut strike = |fault: &Fault| {
        let (started, bytes) = (Instant::now(), nemesis.strike(*fault));
        let seconds = started.elapsed().as_secs();
        println!("{:<27}{bytes:>8} bytes or more in flight, {seconds:>3} s", format!("{fault:?}"));
    };
    schedule.gentle.iter().for_each(&mut strike);
    let first_harsh_record = feed.while_held(|| drain(kafka, feed, groups));
    schedule.harsh.iter().for_each(&mut strike);
    while feed.committed() < schedule.least_records {
        strike(&Fault::Kill);
    }
    first_harsh_record
}

fn watch(kafka: &Kafka, feed: &Feed<'_>, group: &Group, is_over: impl Fn() -> bool) -> Vec<Sample> {
    let mut observer = Observer::new(kafka, group);
    let mut samples = Vec::new();
    let mut last_answer = Instant::now();
    while !is_over() {
        if let Some(sample) = observer.sample(feed, group) {
            feed.note_progress(&group.name, sample.committed.values().sum::<i64>() as u64);
            samples.push(sample);
            last_answer = Instant::now();
        } else if last_answer.elapsed() > OBSERVER_PATIENCE {
            let stuck = std::mem::replace(&mut observer, Observer::new(kafka, group));
            // Dropping a consumer can block for ever.
            thread::spawn(move || drop(stuck));
            last_answer = Instant::now();
        }
        thread::sleep(Duration::from_millis(250));
    }
    samples
}

/// Waits until every group has committed every partition to its end.
fn drain(kafka: &Kafka, feed: &Feed<'_>, groups: &[Group]) {
    for group in groups {
        let observer = Observer::new(kafka, group);
        let ends = wait_for("the input's ends", || observer.ends(&ledger::inputs(feed)));
        wait_until(&format!("{} to drain", group.name), || {
            observer.committed(feed).is_some_and(|committed| {
                ends.iter().all(|(partition, end)| committed.get(partition) >= Some(end))
            })
        });
    }
}

fn judge<'a>(
    kafka: &Kafka,
    registry: &Registry,
    feed: &Feed<'_>,
    groups: impl Iterator<Item = (&'a Group, Vec<Sample>)>,
    ticks: &Ticks,
    first_harsh_record: u64,
) {
    let inputs = ledger::read(kafka, ledger::inputs(feed));
    assert_eq!(inputs.len() as u64, feed.committed(), "the brokers lost or repeated input");
    println!("\n{} records, {first_harsh_record} before the first harsh fault.\n", inputs.len());
    println!(
        "| Delivery | Protocol | Dead letters | Repeats | Offset samples | Peak memory, MiB |"
    );
    println!("|---|---|---|---|---|---|");
    for (position, (group, samples)) in groups.enumerate() {
        let outputs = ledger::read(kafka, ledger::outputs(group));
        let is_exact = group.delivery == "exactly_once";
        let history = History {
            inputs: &inputs,
            outputs: outputs.iter().collect(),
            samples,
            ticks,
            may_repeat_from: if is_exact { u64::MAX } else { first_harsh_record },
        };
        let repeats = check::check(&history).unwrap_or_else(|(flaw, n)| {
            panic!("{}: record {n} is {flaw:?}\n{}", group.name, history.trace(n))
        });
        let is_framed = |entry: &&check::Entry| {
            matches!(data::fate(check::number(entry)), data::Fate::Framed(_))
        };
        avro::check_ids(registry, outputs.iter().filter(is_framed));
        let dead = outputs.iter().filter(|entry| entry.partition.0 == check::Role::Dead).count();
        let (samples, memory) = (history.samples.len(), group.peak_memory() >> 20);
        let Group { delivery, protocol, .. } = group;
        println!("| `{delivery}` | `{protocol}` | {dead} | {repeats} | {samples} | {memory} |");
        if position == VARIANTS.len() - 1 {
            doctor::assert_forgeries_are_caught(&history);
            println!("\nThe checker caught every forgery of the last history.");
        }
    }
}
