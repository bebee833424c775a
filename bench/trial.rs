//! Contenders at work: each started once and warmed up, and then timed on backlogs in turn.

use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP};

use crate::Bench;
use crate::contender::Contender;
use crate::data::{Case, Table};
use crate::process::cpu;
use crate::spread::{ROUNDS, Spread};
use crate::support::PATIENCE;
use crate::support::process::Process;
use crate::topics::Topics;

/// Warming up ends after so many rounds in a row that were hardly better than the best before them.
const LEVEL_ROUNDS: usize = 2;
const HARDLY_BETTER: f64 = 1.05;
const MOST_WARM_UP_ROUNDS: usize = 10;
/// With less CPU than this for each record, in microseconds, the search server takes no part.
const IDLE_SERVER: f64 = 2.0;

pub struct Figures {
    pub name: &'static str,
    pub per_second: Spread,
    /// In microseconds per record, like `server_cpu`.
    pub worker_cpu: Spread,
    pub server_cpu: Spread,
    /// The peak of the whole trial, in MiB.
    pub memory: f64,
}

/// The peer with the most records a second.
pub fn fastest(peers: &[Figures]) -> &Figures {
    peers.iter().max_by(|a, b| a.per_second.median().total_cmp(&b.per_second.median())).unwrap()
}

/// The peer with the most records for each second of its CPU.
pub fn thriftiest(peers: &[Figures]) -> &Figures {
    peers.iter().min_by(|a, b| a.worker_cpu.median().total_cmp(&b.worker_cpu.median())).unwrap()
}

#[derive(Clone, Copy)]
pub struct Round {
    per_second: f64,
    worker_cpu: f64,
    server_cpu: f64,
}

pub struct Trial<'a> {
    bench: &'a Bench,
    pub contender: Contender,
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
    let workers = trials.each_ref().map(|trial| trial.worker.id());
    let rounds = [(); ROUNDS].map(|()| trials.each_mut().map(|trial| trial.round(&workers)));
    std::array::from_fn(|position| {
        let spread = |figure: fn(Round) -> f64| Spread(rounds.map(|all| figure(all[position])));
        Figures {
            name: trials[position].contender.name,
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
            records: bench.options.scaled(records),
            cases: Box::new(cases),
            is_warm: false,
            worker: contender.start(bench, &topics, tables),
            contender,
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
            let Round { per_second, worker_cpu, server_cpu } = self.round(&[]);
            if !self.contender.compiles_as_it_runs() && server_cpu < IDLE_SERVER {
                return;
            }
            let cpu = worker_cpu + server_cpu;
            let is_better =
                per_second > best_rate * HARDLY_BETTER || cpu * HARDLY_BETTER < least_cpu;
            level = if is_better { 0 } else { level + 1 };
            (best_rate, least_cpu) = (per_second.max(best_rate), cpu.min(least_cpu));
            rates.push(per_second);
        }
        let verdict = if level < LEVEL_ROUNDS { "DID NOT LEVEL OFF" } else { "levelled off" };
        println!("{} {verdict}: {rates:.0?} records/s", self.contender.name);
    }

    pub fn next_cases(&mut self) -> Vec<Case> {
        self.cases.by_ref().take(self.records).collect()
    }

    /// The clock starts once the search server and these `workers` are quiet. With none, it starts at once.
    pub fn round(&mut self, workers: &[u32]) -> Round {
        let (cases, records) = (self.next_cases(), self.records);
        let from = self.topics.output_ends();
        let must_be_stopped = self.contender.reads_open_transactions();
        if must_be_stopped {
            self.worker.signal(SIGSTOP);
        }
        self.topics.load(&cases);
        if !workers.is_empty() {
            self.settle(workers);
        }

        let (start, worker, server) =
            (Instant::now(), cpu(self.worker.id()), self.bench.server.cpu());
        self.topics.release();
        if must_be_stopped {
            self.worker.signal(SIGCONT);
        }
        // A transaction's markers take up offsets in the output too.
        while self.topics.output_ends().total() < from.total() + records
            || (self.contender.is_transactional() && !self.topics.is_committed())
        {
            self.worker.assert_running("the end of its round");
            assert!(
                start.elapsed() < 2 * PATIENCE,
                "{} did not finish its round",
                self.contender.name
            );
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

    /// Lets compilers and segment merges finish, if they do within a second.
    fn settle(&self, workers: &[u32]) {
        let used = || workers.iter().copied().map(cpu).sum::<Duration>() + self.bench.server.cpu();
        for _ in 0..10 {
            let before = used();
            thread::sleep(Duration::from_millis(100));
            if used() - before <= Duration::from_millis(20) {
                return;
            }
        }
    }
}
