//! The shared job with a compacted output, for the commands that write beside a live group.

use std::collections::BTreeMap;

use nix::sys::signal::Signal::SIGTERM;

use crate::fixture::{DOCUMENTS, Pipeline, enriched, plain};
use crate::replay::{mended, strict};
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::process::Process;
use crate::support::record::Record;
use crate::support::wait_until;

/// The record of this number has no document at first.
pub const LATE: usize = DOCUMENTS;

pub struct Table {
    pub pipeline: Pipeline,
    pub dead: Topic,
}

impl Table {
    pub fn new(partitions: i32) -> Self {
        let pipeline = Pipeline::new(partitions);
        pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
        Self { dead: pipeline.kafka.create("dead", 1), pipeline }
    }

    pub fn inlay(&self, delivery: &str) -> Inlay {
        strict(&self.pipeline, &self.dead).set("kafka/delivery", delivery)
    }

    /// Each key's last value, without those that are deleted.
    pub fn rows(&self) -> BTreeMap<String, String> {
        self.rows_of(&self.pipeline.output)
    }

    pub fn rows_of(&self, topic: &Topic) -> BTreeMap<String, String> {
        let mut rows = BTreeMap::new();
        for record in self.pipeline.kafka.read(topic) {
            let key = String::from_utf8(record.key.clone().unwrap()).unwrap();
            match record.value {
                Some(_) => rows.insert(key, record.text().to_owned()),
                None => rows.remove(&key),
            };
        }
        rows
    }

    pub fn await_row(&self, row: &str, value: &str) {
        wait_until(value, || self.rows().get(row).is_some_and(|found| found == value));
    }

    pub fn await_letters(&self, count: usize) {
        wait_until("the dead letters", || self.pipeline.kafka.read(&self.dead).len() >= count);
    }

    /// How far the group of this ending has got in the dead letters.
    pub fn bookmark(&self, ending: &str) -> i64 {
        self.pipeline.kafka.committed_offsets(&format!("group-{ending}"), &self.dead)[0]
    }

    /// Kills the command three times as it writes `mended(LATE)` to these rows, and then lets it finish.
    /// Meanwhile the worker gets newer records for the batch of about 50 that is being written.
    /// Given the command's log, `batch_end` says where among the names that ends, if there is one.
    pub fn race_and_kill(
        &self,
        worker: Process,
        names: &[String],
        spawn: impl Fn() -> Process,
        batch_end: impl Fn(&str) -> Option<usize>,
    ) {
        let pipeline = &self.pipeline;
        let mut expected = BTreeMap::from_iter(names.iter().map(|it| (it.clone(), mended(LATE))));
        let mut rng = fastrand::Rng::with_seed(1);
        for may_finish in [false, false, false, true] {
            let command = spawn();
            let mut first_end = None;
            wait_until("the command to get on", || {
                let Some(end) = batch_end(&command.log()) else { return command.has_ended() };
                for _ in 0..3 {
                    let name = &names[end.saturating_sub(rng.usize(1..50)) % names.len()];
                    let n = rng.usize(..DOCUMENTS);
                    if n.is_multiple_of(4) {
                        pipeline.send([Record::default().with_key(&**name)]);
                        expected.remove(name);
                    } else {
                        pipeline.send([row(name, n)]);
                        expected.insert(name.clone(), enriched(n));
                    }
                }
                command.has_ended() || (!may_finish && end > *first_end.get_or_insert(end) + 50)
            });
            // Dropping it kills it.
            if may_finish {
                command.finish().exits(0);
            }
        }
        let sent = pipeline.kafka.end_offsets(&pipeline.input).iter().sum::<i64>() as usize;
        worker.wait_until("the group to drain", || pipeline.committed() == sent);
        wait_until("each row to be at its newest", || self.rows() == expected);
        worker.stop(SIGTERM).exits(0);
        assert_eq!(self.rows(), expected);
    }
}

pub fn row(name: &str, n: usize) -> Record {
    Record::new(plain(n)).with_key(name)
}
