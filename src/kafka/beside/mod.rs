//! What the commands share that write beside a live group. A *table* is a compacted topic that the
//! job writes, and a *row* is one key in it.
//!
//! `writer` is all that has to be read to check that no older value stays as a row's last.

mod reader;
mod tail;
mod write;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use anyhow::bail;

pub use reader::LogReader;
pub use write::{Row, Write};
pub use writer::{TableWriter, is_refusal};

use super::input::ConsumedBatch;
use super::job::Job;
use super::output::{OutputRouter, Routed};
use super::seam::{Environment, Side};
use super::topics::{self, Inspection, Topics, WrittenTopicsAre, is_any_compacted};
use crate::config::{Delivery, Problem, Problems};
use crate::enrich::{Chunk, Disposition, Enrichment};
use crate::rules::Route;

const LONGEST_PARK: Duration = Duration::from_millis(20);

/// A job, and its topics as they were when the command started.
pub struct Command<'a> {
    pub job: &'a Job,
    pub environment: Arc<dyn Environment>,
    pub topics: Topics,
    /// By input.
    tables: BTreeMap<String, Vec<String>>,
}

/// What the job makes of a record.
pub enum Fate {
    /// The record itself, and then its copies.
    Written(Vec<Write>),
    Dropped,
    /// With its dead letter, if the job has a topic for those.
    Rejected(Option<Write>),
    /// A worker would stop at it or wait, for this reason.
    Unwritable(String),
}

impl<'a> Command<'a> {
    /// Refuses a job that lacks any topic, since the group may write to it once it is there.
    pub fn start(job: &'a Job, environment: Arc<dyn Environment>) -> anyhow::Result<Self> {
        let Inspection { topics, warnings, awaited } =
            topics::inspect(&job.settings, WrittenTopicsAre::Needed, &*environment)?;
        Problems::from_iter(awaited).into_result()?;
        warnings.iter().for_each(Problem::log_as_warning);
        let mut tables = BTreeMap::new();
        for input in &topics.inputs {
            let reached = topics::reached_from(&topics.written, &input.name, &job.settings.names);
            let names = reached.filter(|topic| topic.may_be_compacted()).map(|it| it.name.clone());
            tables.insert(input.name.clone(), names.collect());
        }
        Ok(Self { job, environment, topics, tables })
    }

    pub fn input_names(&self) -> Vec<String> {
        self.tables.keys().cloned().collect()
    }

    /// The inputs whose records can reach a table.
    pub fn inputs_of_tables(&self) -> Vec<String> {
        let reaching = self.tables.iter().filter(|(_, tables)| !tables.is_empty());
        reaching.map(|(input, _)| input.clone()).collect()
    }

    /// The tables that a record of this input can reach.
    pub fn tables_of(&self, input: &str) -> &[String] {
        self.tables.get(input).map_or(&[], Vec::as_slice)
    }

    pub fn has_tables(&self) -> bool {
        self.tables.values().any(|tables| !tables.is_empty())
    }

    /// `None` for a write to any other topic than a table.
    pub fn row_of(&self, write: &Write) -> Option<Row> {
        let is_to_table = self.tables.values().any(|tables| tables.contains(&write.topic));
        let key = write.key.as_ref().filter(|_| is_to_table)?;
        Some(Row { topic: write.topic.clone(), key: key.clone() })
    }

    /// The same as the workers'.
    pub fn delivery(&self) -> Delivery {
        self.job.settings.delivery(is_any_compacted(&self.topics.written))
    }

    pub fn router(&self) -> OutputRouter<'_> {
        OutputRouter::new(&self.job.settings, &self.topics.written)
    }

    /// Its offsets are those of the job's group.
    pub fn reader(&self, side: Side) -> anyhow::Result<LogReader> {
        let settings = &self.job.settings;
        LogReader::new(settings, self.environment.clone(), side, &settings.config.group)
    }

    /// To be called wherever a command can end with no row left unsettled.
    pub fn stop_if_asked(&self) -> anyhow::Result<()> {
        if self.job.health.is_stopping() {
            bail!("stopped by a signal");
        }
        Ok(())
    }

    /// Waits for the lookups, and gives `take` each record's index in the batch and its fate, in order.
    pub fn enrich(
        &self,
        batch: Arc<ConsumedBatch>,
        mut take: impl FnMut(usize, Fate),
    ) -> anyhow::Result<()> {
        if batch.len() == 0 {
            return Ok(());
        }
        self.await_fates(&batch, self.job.enricher.start(batch.clone()), |index, fate| {
            take(index, fate);
            Ok(())
        })
    }

    /// The same for a batch whose lookups have been started.
    pub fn await_fates(
        &self,
        batch: &ConsumedBatch,
        mut enrichment: Enrichment,
        mut take: impl FnMut(usize, Fate) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let waker = self.environment.waker();
        let mut index = 0;
        while index < batch.len() {
            let Poll::Ready(chunk) = enrichment.poll_chunk(&mut Context::from_waker(&waker)) else {
                self.environment.park(LONGEST_PARK);
                continue;
            };
            let chunk = chunk?;
            for result in 0..chunk.records() {
                take(index, self.fate(batch, index, &chunk, result))?;
                index += 1;
            }
        }
        Ok(())
    }

    fn fate(&self, batch: &ConsumedBatch, index: usize, chunk: &Chunk, result: usize) -> Fate {
        let disposition = chunk.disposition(result);
        if matches!(disposition, Disposition::Rejected(_))
            && self.job.settings.names.dead_letter.is_none()
        {
            return Fate::Rejected(None);
        }
        let record = batch.record(index);
        let (labels, frame) = (chunk.labels(result), chunk.frame_headers(result));
        match self.router().route(&record, disposition, labels, frame, None) {
            Ok(Routed::To(all)) if all[0].route == Some(Route::DeadLetter) => {
                Fate::Rejected(Some(Write::from(&all[0])))
            }
            Ok(Routed::To(all)) => Fate::Written(all.iter().map(Write::from).collect()),
            Ok(Routed::Dropped) => Fate::Dropped,
            Ok(Routed::Awaits(topic)) => {
                Fate::Unwritable(format!("{topic:?} is not one of the job's topics"))
            }
            Err(error) => Fate::Unwritable(error.to_string()),
        }
    }
}
