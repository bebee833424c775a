//! How a worker's CPU divides between its threads, and so how far more cores could take it.

use std::time::Duration;

use super::warm::YEAR;
use crate::Bench;
use crate::contender::Contender;
use crate::process::{Thread, threads};
use crate::report::{Section, number};
use crate::spread::ROUNDS;
use crate::trial::{Trial, race};

/// As in src/cli/threads.rs.
const MOST_ENRICHING_THREADS: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Loop,
    KafkaClient,
    Enriching,
}

impl Work {
    /// Linux keeps 15 bytes of a thread's name.
    fn of(thread: &Thread) -> Self {
        match &*thread.name {
            "inlay-loop" => Self::Loop,
            name if name.starts_with("rdk:") || name.starts_with("producer pollin") => {
                Self::KafkaClient
            }
            _ => Self::Enriching,
        }
    }
}

pub fn run(bench: &Bench) -> Section {
    let flights = bench.flights();
    let mut trial =
        Trial::start(bench, Contender::preloading(), &flights.tables, YEAR, flights.repeated());
    trial.warm_up();
    let before = threads(trial.worker.id());
    race([&mut trial]);
    let mut used = threads(trial.worker.id());
    for (id, thread) in &mut used {
        thread.cpu -= before.get(id).map_or(Duration::ZERO, |earlier| earlier.cpu);
    }

    let of = |work| {
        used.values().filter(move |thread| Work::of(thread) == work).map(|thread| thread.cpu)
    };
    let all: Duration = used.values().map(|thread| thread.cpu).sum();
    let records = (ROUNDS * bench.options.scaled(YEAR)) as f64;
    let parts = [
        ("The loop, which reads and writes the records", Work::Loop),
        ("The threads of the Kafka client", Work::KafkaClient),
        ("The threads that enrich", Work::Enriching),
    ];
    let most_per_second = |work| {
        let busiest = match work {
            Work::Enriching => of(work).sum::<Duration>() / MOST_ENRICHING_THREADS,
            Work::Loop | Work::KafkaClient => of(work).max().unwrap_or_default(),
        };
        records / busiest.as_secs_f64()
    };
    let row = |(name, work): (&str, Work)| {
        let share = of(work).sum::<Duration>().div_duration_f64(all);
        [name.to_owned(), format!("{:.0}%", 100.0 * share), roughly(most_per_second(work))]
    };
    let limit =
        parts.map(|(_, work)| most_per_second(work)).into_iter().fold(f64::INFINITY, f64::min);

    let mut section = Section::default();
    section.table(["Threads", "Share of the CPU", "Records/s that they allow"], &parts.map(row));
    section.text(format!(
        "So one worker would top out at about {} of these records a second, and keep {} cores busy.",
        roughly(limit),
        format_args!("{:.1}", limit * all.as_secs_f64() / records),
    ));
    section
}

fn roughly(rate: f64) -> String {
    number((rate / 1e4).round() * 1e4)
}
