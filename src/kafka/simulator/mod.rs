//! Plays seeded histories of several real workers against a model of Kafka, in simulated time.
//! docs/development.md has the method.
//!
//! `world` holds the state, `scheduler` decides who runs, and `nemesis` strikes the faults. A finding
//! is a panic, mostly from `ledger`.

mod consumer;
mod environment;
mod faults;
mod group;
mod heartbeats;
mod job;
mod ledger;
mod log;
mod nemesis;
mod producer;
mod reader;
mod scheduler;
mod tables;
mod transactions;
mod world;

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use scheduler::Scheduler;
use tables::TableCommand;
use world::{History, World};

/// How much of a failed history is printed, unless `HISTORY` says otherwise.
const HISTORY_LINES: u64 = 60;

#[derive(Debug, PartialEq)]
struct Outcome {
    faults: u64,
    records: usize,
    /// Depends on every choice that was made.
    fingerprint: u64,
    finding: Option<String>,
}

/// With a `command`, the history is that of a table, in which it writes beside the workers.
fn play(seed: u64, command: Option<TableCommand>, history: Option<History>) -> Outcome {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let _entered = runtime.enter();
    let world = Arc::new(Mutex::new(World::new(seed, command, history)));
    match command {
        Some(command) => tables::start(&world, command),
        None => nemesis::start(&world),
    }
    let mut scheduler = Scheduler::default();
    let played = panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(scheduler.run(&world))));
    let finding = played.err().map(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(other) => other.downcast_ref::<&str>().unwrap_or(&"a panic").to_string(),
    });
    drop(scheduler);
    // They hold the world, which holds them.
    let unstarted = std::mem::take(&mut world.lock().spawned);
    drop(unstarted);
    let mut world = world.lock();
    let fingerprint = world.rng.u64(..);
    Outcome { faults: world.faults, records: world.ledger.len(), fingerprint, finding }
}

/// Plays the seed again, with the workers' logs among the world's own events.
fn print_history(seed: u64, command: Option<TableCommand>) {
    let history = History::default();
    let sink = history.clone();
    let logs = tracing_subscriber::fmt().with_writer(move || sink.clone());
    let logs = logs.without_time().with_target(false).with_ansi(false).finish();
    tracing::subscriber::with_default(logs, || play(seed, command, Some(history.clone())));
    let lines = history.lines();
    let shown = lines.len().saturating_sub(setting("HISTORY").unwrap_or(HISTORY_LINES) as usize);
    println!("{}\n{}", lines[0], lines[shown.max(1)..].join("\n"));
}

impl io::Write for History {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.add(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} has to be a whole number")))
}

#[test]
fn no_history_loses_repeats_or_reorders_a_record() {
    play_seeds(None);
}

#[test]
fn no_history_of_a_replay_leaves_an_older_value_in_a_table() {
    play_seeds(Some(TableCommand::Replay));
}

#[test]
fn no_history_of_a_refresh_leaves_an_older_value_in_a_table() {
    play_seeds(Some(TableCommand::Refresh));
}

/// `make simulate` sets the first `SEED`, and how many `FAULTS` to play.
fn play_seeds(command: Option<TableCommand>) {
    let first_seed = setting("SEED").unwrap_or(0);
    let wanted_faults = setting("FAULTS").unwrap_or(if command.is_some() { 100 } else { 300 });
    let started = Instant::now();
    let mut seed = first_seed;
    let mut faults = 0;
    let mut records = 0;
    while faults < wanted_faults {
        let outcome = play(seed, command, None);
        if let Some(finding) = outcome.finding {
            print_history(seed, command);
            let seconds = started.elapsed().as_secs();
            panic!(
                "after {seconds} s: {finding}\nTo play it again: make simulate SEED={seed} FAULTS=1"
            );
        }
        faults += outcome.faults;
        records += outcome.records;
        seed += 1;
    }
    let seconds = started.elapsed().as_secs_f64();
    println!(
        "No finding in seeds {first_seed} to {}: {faults} faults struck {records} records in {seconds:.0} s, which is {:.0} a minute.",
        seed - 1,
        faults as f64 * 60.0 / seconds
    );
}

#[test]
fn a_seed_plays_the_same_history_again() {
    let first = play(1, None, None);
    assert_eq!(first, play(1, None, Some(History::default())));
    assert!(first.faults > 0 && first.records > 0);
}
