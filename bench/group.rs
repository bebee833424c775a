//! Several inlay workers in one consumer group, which look up customers.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::Bench;
use crate::contender::Contender;
use crate::support::process::Process;
use crate::support::wait_until;
use crate::topics::{PARTITIONS, Topics};

pub struct Group<'a> {
    bench: &'a Bench,
    settings: &'a [(&'a str, &'a str)],
    // Before the topics, so that they end before those are deleted.
    workers: RefCell<Vec<Process>>,
    pub topics: Topics,
}

impl<'a> Group<'a> {
    pub fn start(bench: &'a Bench, settings: &'a [(&'a str, &'a str)], workers: usize) -> Self {
        let group = Self { bench, settings, workers: RefCell::default(), topics: Topics::create() };
        (0..workers).for_each(|_| group.grow());
        group
    }

    pub fn grow(&self) {
        let instance = self.workers.borrow().len().to_string();
        let settings = [self.settings, &[("kafka.instance", &instance)]].concat();
        let inlay = Contender::inlay("inlay", json!({}), &settings);
        let worker = inlay.start(self.bench, &self.topics, &self.bench.customers().tables);
        self.workers.borrow_mut().push(worker);
        self.wait_for_balance();
    }

    /// Stops the newest worker, as Kubernetes would.
    pub fn shrink(&self) {
        self.workers.borrow_mut().pop().unwrap().stop(SIGTERM).exits(0);
        self.wait_for_balance();
    }

    /// Which worker has each partition. A worker reports the lag of its own only.
    pub fn owners(&self) -> BTreeMap<i32, usize> {
        let mut owners = BTreeMap::new();
        for (worker, process) in self.workers.borrow().iter().enumerate() {
            let page = process.metrics();
            let owns = |number: &i32| page.contains(&format!("partition=\"{number}\""));
            owners.extend((0..PARTITIONS).filter(owns).map(|number| (number, worker)));
        }
        owners
    }

    fn wait_for_balance(&self) {
        wait_until("every worker to have its share", || {
            let owners = self.owners();
            let busy: BTreeSet<_> = owners.values().collect();
            owners.len() == PARTITIONS as usize && busy.len() == self.workers.borrow().len()
        });
    }
}
