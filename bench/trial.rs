//! One contender at work: started once, warmed up, then timed on backlogs.

use std::thread;
use std::time::{Duration, Instant};

use crate::Bench;
use crate::contender::Contender;
use crate::data::{Case, Table};
use crate::process::cpu;
use crate::support::PATIENCE;
use crate::support::process::Process;
use crate::topics::Topics;

pub const ROUNDS: usize = 3;
/// The first pause makes a JIT compiler discard code, so that must happen before the timed rounds.
const WARM_UP_ROUNDS: usize = 2;

/// Numbers of records, at full scale.
#[derive(Clone, Copy)]
pub struct Size {
    pub warm_up: usize,
    pub round: usize,
}

pub struct Figures {
    pub name: &'static str,
    /// In a round.
    pub records: usize,
    pub per_second: f64,
    /// In microseconds per record, like `server_cpu`.
    pub worker_cpu: f64,
    pub server_cpu: f64,
    /// In MiB.
    pub memory: f64,
}

pub struct Trial<'a> {
    bench: &'a Bench,
    name: &'static str,
    is_transactional: bool,
    // Before the topics, so that it ends before they are deleted.
    worker: Process,
    pub topics: Topics,
}

impl<'a> Trial<'a> {
    pub fn start(bench: &'a Bench, contender: Contender, tables: &[Table]) -> Self {
        let topics = Topics::create();
        let worker = contender.start(bench, &topics, tables);
        let is_transactional = contender.is_transactional();
        Self { bench, name: contender.name, is_transactional, worker, topics }
    }

    /// Each figure is the median of the rounds, except memory, which is the peak of the whole trial.
    pub fn measure(mut self, size: Size, mut cases: impl Iterator<Item = Case>) -> Figures {
        self.warm_up(size.warm_up, &mut cases);
        let records = self.bench.options.scaled(size.round);
        let rounds = [(); ROUNDS].map(|()| self.round(records, &mut cases));
        let rates = rounds.each_ref().map(|round| round.per_second);
        println!("{}: {rates:.0?} records/s", self.name);
        Figures {
            per_second: median(rates),
            worker_cpu: median(rounds.each_ref().map(|round| round.worker_cpu)),
            server_cpu: median(rounds.each_ref().map(|round| round.server_cpu)),
            ..rounds[ROUNDS - 1]
        }
    }

    pub fn warm_up(&mut self, records: usize, cases: &mut impl Iterator<Item = Case>) {
        for _ in 0..WARM_UP_ROUNDS {
            self.round(self.bench.options.scaled(records / WARM_UP_ROUNDS), cases);
        }
    }

    fn round(&mut self, records: usize, cases: &mut impl Iterator<Item = Case>) -> Figures {
        let cases: Vec<_> = cases.take(records).collect();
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
        let figures = Figures {
            name: self.name,
            records,
            per_second: records as f64 / start.elapsed().as_secs_f64(),
            worker_cpu: per_record(cpu(self.worker.id()) - worker),
            server_cpu: per_record(self.bench.server.cpu() - server),
            memory: self.worker.peak_memory() as f64 / f64::from(1 << 20),
        };

        self.topics.check(&from, &cases, |_, _| ());
        figures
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

pub fn median(mut values: [f64; ROUNDS]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[ROUNDS / 2]
}
