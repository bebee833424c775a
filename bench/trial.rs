//! Contenders at work: each started once and warmed up, and then timed on backlogs in turn.

use std::fmt;
use std::thread;
use std::time::{Duration, Instant};

use crate::Bench;
use crate::contender::Contender;
use crate::data::{Case, Table};
use crate::process::cpu;
use crate::report::number;
use crate::support::PATIENCE;
use crate::support::process::Process;
use crate::topics::Topics;

pub const ROUNDS: usize = 3;
/// Warming up ends after so many rounds in a row that were hardly better than the best before them.
const LEVEL_ROUNDS: usize = 2;
const HARDLY_BETTER: f64 = 1.05;
const MOST_WARM_UP_ROUNDS: usize = 15;

/// A figure over the timed rounds.
#[derive(Clone, Copy)]
pub struct Spread {
    least: f64,
    pub median: f64,
    most: f64,
}

impl Spread {
    pub fn of(mut values: [f64; ROUNDS]) -> Self {
        values.sort_by(f64::total_cmp);
        Self { least: values[0], median: values[ROUNDS / 2], most: values[ROUNDS - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({}–{})", number(self.median), number(self.least), number(self.most))
    }
}

pub struct Figures {
    pub name: &'static str,
    pub per_second: Spread,
    /// In microseconds per record, like `server_cpu`.
    pub worker_cpu: Spread,
    pub server_cpu: Spread,
    /// The peak of the whole trial, in MiB.
    pub memory: f64,
}

#[derive(Clone, Copy)]
struct Round {
    per_second: f64,
    worker_cpu: f64,
    server_cpu: f64,
}

pub struct Trial<'a> {
    bench: &'a Bench,
    pub name: &'static str,
    is_transactional: bool,
    /// In a round.
    records: usize,
    cases: Box<dyn Iterator<Item = Case> + 'a>,
    is_warm: bool,
    // Before the topics, so that it ends before they are deleted.
    pub worker: Process,
    pub topics: Topics,
}

/// The contenders take turns, so that a machine or a server whose speed drifts favours none.
pub fn race<const N: usize>(mut trials: [&mut Trial<'_>; N]) -> [Figures; N] {
    for trial in &mut trials {
        trial.warm_up();
    }
    let rounds = [(); ROUNDS].map(|()| trials.each_mut().map(|trial| trial.round()));
    std::array::from_fn(|position| {
        let spread = |figure: fn(Round) -> f64| Spread::of(rounds.map(|all| figure(all[position])));
        Figures {
            name: trials[position].name,
            per_second: spread(|round| round.per_second),
            worker_cpu: spread(|round| round.worker_cpu),
            server_cpu: spread(|round| round.server_cpu),
            memory: trials[position].worker.peak_memory() as f64 / f64::from(1 << 20),
        }
    })
}

impl<'a> Trial<'a> {
    /// `records` is the size of a round, at full scale.
    pub fn start(
        bench: &'a Bench,
        contender: Contender,
        tables: &[Table],
        records: usize,
        cases: impl Iterator<Item = Case> + 'a,
    ) -> Self {
        let topics = Topics::create();
        Self {
            bench,
            name: contender.name,
            is_transactional: contender.is_transactional(),
            records: bench.options.scaled(records),
            cases: Box::new(cases),
            is_warm: false,
            worker: contender.start(bench, &topics, tables),
            topics,
        }
    }

    /// Runs rounds until neither the contender nor the search server gets any better at them.
    pub fn warm_up(&mut self) {
        if std::mem::replace(&mut self.is_warm, true) {
            return;
        }
        let (mut best_rate, mut least_cpu, mut level, mut rates) = (0.0, f64::MAX, 0, Vec::new());
        while level < LEVEL_ROUNDS && rates.len() < MOST_WARM_UP_ROUNDS {
            let Round { per_second, worker_cpu, server_cpu } = self.round();
            let cpu = worker_cpu + server_cpu;
            let is_better =
                per_second > best_rate * HARDLY_BETTER || cpu * HARDLY_BETTER < least_cpu;
            level = if is_better { 0 } else { level + 1 };
            (best_rate, least_cpu) = (per_second.max(best_rate), cpu.min(least_cpu));
            rates.push(per_second);
        }
        let verdict = if level < LEVEL_ROUNDS { "DID NOT LEVEL OFF" } else { "levelled off" };
        println!("{} {verdict}: {rates:.0?} records/s", self.name);
    }

    pub fn next_cases(&mut self) -> Vec<Case> {
        self.cases.by_ref().take(self.records).collect()
    }

    fn round(&mut self) -> Round {
        let (cases, records) = (self.next_cases(), self.records);
        let from = self.topics.output_ends();
        self.topics.load(&cases);
        self.settle();

        let (start, worker, server) =
            (Instant::now(), cpu(self.worker.id()), self.bench.server.cpu());
        self.topics.release();
        // A transaction's markers take up offsets in the output too.
        while self.topics.output_ends().total() < from.total() + records
            || (self.is_transactional && !self.topics.is_committed())
        {
            self.worker.assert_running("the end of its round");
            assert!(start.elapsed() < 2 * PATIENCE, "{} did not finish its round", self.name);
            thread::sleep(Duration::from_millis(10));
        }
        let per_record = |time: Duration| time.as_secs_f64() * 1e6 / records as f64;
        let round = Round {
            per_second: records as f64 / start.elapsed().as_secs_f64(),
            worker_cpu: per_record(cpu(self.worker.id()) - worker),
            server_cpu: per_record(self.bench.server.cpu() - server),
        };

        self.topics.check(&from, &cases, |_, _, _| ());
        round
    }

    /// Lets compilers and segment merges finish, if they do within two seconds.
    fn settle(&self) {
        let used = || cpu(self.worker.id()) + self.bench.server.cpu();
        for _ in 0..20 {
            let before = used();
            thread::sleep(Duration::from_millis(100));
            if used() - before <= Duration::from_millis(20) {
                return;
            }
        }
    }
}
