//! Writes to tables that a live group writes too, with no lock.
//!
//! A write may land behind the group's result for a newer record of its key. But the group read
//! that record before it wrote, so the record lies before the ends that the inputs have once the
//! write is acknowledged. The writer reads up to there, writes what it finds again, and repeats
//! that. The group writes whatever comes after those ends, and so after the writer.
//!
//! Under `exactly_once` all of that is one transaction. A record's place in the log is fixed when it
//! is written, so the argument holds, and a kill leaves nothing. Under `at_least_once` a kill before
//! the last look can leave an older value, which the command's next run has to find.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::tail::Tail;
use super::{Command, LONGEST_PARK, LogReader, Row, Write};
use crate::config::Delivery;
use crate::kafka::output::{PendingAcks, Sink, WriteError};
use crate::kafka::partitions::{GroupOffsets, Offsets, without_uuids};
use crate::kafka::seam::Side;

const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct TableWriter<'a> {
    command: &'a Command<'a>,
    tail: Tail<'a>,
    sink: Option<Sink>,
    /// A transaction names a group even if it commits no offset.
    group: LogReader,
    /// The rows of the latest write, and where the inputs ended before it.
    last_rows: BTreeSet<Row>,
    last_ends: Offsets,
    /// How many results of newer records it has written.
    pub rewritten: u64,
}

/// Whether the brokers have refused a record for its own sake. [`TableWriter::recover`] gets past that.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref::<WriteError>(), Some(WriteError::Refused(_)))
}

impl<'a> TableWriter<'a> {
    /// What is to be written has to come from each key's newest record before `read_to`.
    pub fn new(command: &'a Command<'a>, read_to: Offsets) -> anyhow::Result<Self> {
        Ok(Self {
            command,
            tail: Tail::new(command, read_to)?,
            sink: None,
            group: command.reader(Side::Producer)?,
            last_rows: BTreeSet::new(),
            last_ends: Offsets::new(),
            rewritten: 0,
        })
    }

    /// With transactions, this also ends what an earlier run left open, and fences that run.
    pub fn connect(&mut self) -> anyhow::Result<()> {
        let command = self.command;
        let (settings, written) = (&command.job.settings, &command.topics.written);
        self.sink = None;
        let sink = Sink::connect(&*command.environment, settings, command.delivery(), written);
        self.sink = Some(sink.map_err(unwrapped)?);
        Ok(())
    }

    /// For a caller that has read the inputs again, up to there.
    pub fn watch_from(&mut self, read_to: Offsets) {
        self.tail.begin_at(read_to);
    }

    /// Leaves out the rows whose key has had a record since the caller read, and gives those.
    pub fn write(&mut self, mut writes: Vec<Write>) -> anyhow::Result<BTreeSet<Row>> {
        let command = self.command;
        self.last_rows = writes.iter().filter_map(|write| command.row_of(write)).collect();
        if self.last_rows.is_empty() {
            return self.send(&writes).map(|()| BTreeSet::new());
        }
        self.last_ends = self.tail.ends()?;
        let changed = self.tail.changed(self.last_rows.clone(), &self.last_ends)?;
        writes.retain(|write| command.row_of(write).is_none_or(|row| !changed.contains(&row)));
        self.settle(writes, self.last_ends.clone())?;
        Ok(changed)
    }

    /// For rows that [`Self::write`] has left out. It leaves out and gives only those that a record
    /// from `read_to` on does reach, and has to read all of those records again to tell.
    pub fn write_unless_replaced(
        &mut self,
        mut writes: Vec<Write>,
        read_to: &Offsets,
    ) -> anyhow::Result<BTreeSet<Row>> {
        let command = self.command;
        self.last_rows = writes.iter().filter_map(|write| command.row_of(write)).collect();
        self.last_ends = self.tail.ends()?;
        let replaced = self.tail.last_results(&self.last_rows, read_to, &self.last_ends)?;
        writes.retain(|write| command.row_of(write).is_none_or(|row| !replaced.contains_key(&row)));
        self.settle(writes, self.last_ends.clone())?;
        Ok(replaced.into_keys().collect())
    }

    /// Ends the transaction, if there is one.
    pub fn commit(&mut self) -> anyhow::Result<()> {
        let Some(sink) = self.sink.as_mut().filter(|sink| sink.has_transaction()) else {
            return Ok(());
        };
        sink.commit_transaction(&GroupOffsets::new(), self.group.group_metadata())
            .map_err(unwrapped)
    }

    /// Commits what was written, and with it or after it these offsets of the reader's group.
    pub fn commit_with(&mut self, group: &LogReader, offsets: &Offsets) -> anyhow::Result<()> {
        match self.command.delivery() {
            Delivery::AtLeastOnce => group.commit(offsets),
            Delivery::ExactlyOnce => {
                let sink = self.sink()?;
                sink.commit_transaction(&without_uuids(offsets), group.group_metadata())
                    .map_err(unwrapped)
            }
        }
    }

    /// Gets going again after a write that [was refused](is_refusal), of which a part may have arrived.
    pub fn recover(&mut self) -> anyhow::Result<()> {
        self.connect()?;
        let (rows, from) = (std::mem::take(&mut self.last_rows), self.last_ends.clone());
        self.restore(&rows, &from)
    }

    /// For rows that may hold an older value: commits what the records from `from` on leave in them.
    pub fn restore(&mut self, rows: &BTreeSet<Row>, from: &Offsets) -> anyhow::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let ends = self.tail.ends()?;
        let results = Vec::from_iter(self.tail.last_results(rows, from, &ends)?.into_values());
        self.rewritten += results.len() as u64;
        if !self.commit_unless_refused(results.clone(), &ends)? {
            // What the brokers refuse alone, they did not take from the group either.
            for result in results {
                self.commit_unless_refused(vec![result], &ends)?;
            }
        }
        Ok(())
    }

    fn commit_unless_refused(
        &mut self,
        writes: Vec<Write>,
        ends: &Offsets,
    ) -> anyhow::Result<bool> {
        match self.settle(writes, ends.clone()).and_then(|()| self.commit()) {
            Err(error) if is_refusal(&error) => self.connect().map(|()| false),
            result => result.map(|()| true),
        }
    }

    /// Sends the writes, and then the results of their keys' records from `from` on, until none has come.
    fn settle(&mut self, mut writes: Vec<Write>, mut from: Offsets) -> anyhow::Result<()> {
        loop {
            let began = Instant::now();
            self.send(&writes)?;
            let rows: BTreeSet<Row> =
                writes.iter().filter_map(|write| self.command.row_of(write)).collect();
            if rows.is_empty() {
                return Ok(());
            }
            let ends = self.tail.ends()?;
            let mut newer = self.tail.last_results(&rows, &from, &ends)?;
            if newer.is_empty() {
                return Ok(());
            }

            // A busy key would have a newer record in every round. Given as long again, it gets
            // one that the group writes after this round, and so needs no more.
            self.command.environment.sleep(began.elapsed().min(LONGEST_PAUSE));
            from = self.tail.ends()?;
            let rows = newer.keys().cloned().collect();
            let left_to_group = self.tail.last_results(&rows, &ends, &from)?;
            newer.retain(|row, _| !left_to_group.contains_key(row));
            writes = newer.into_values().collect();
            self.rewritten += writes.len() as u64;
        }
    }

    /// Returns once all in-sync replicas have them.
    fn send(&mut self, writes: &[Write]) -> anyhow::Result<()> {
        if writes.is_empty() {
            return Ok(());
        }
        let command = self.command;
        let sink = self.sink()?;
        sink.ensure_transaction().map_err(unwrapped)?;
        let acks = PendingAcks::new(Instant::now());
        for write in writes {
            sink.send(write.produced(), &acks).map_err(unwrapped)?;
        }
        while !acks.is_complete() {
            sink.check_deliveries(Some(&acks)).map_err(unwrapped)?;
            command.environment.park(LONGEST_PARK);
        }
        Ok(())
    }

    fn sink(&mut self) -> anyhow::Result<&mut Sink> {
        if self.sink.is_none() {
            self.connect()?;
        }
        Ok(self.sink.as_mut().expect("it has connected"))
    }
}

/// So that a mistake in the configuration keeps its exit code.
fn unwrapped(error: WriteError) -> anyhow::Error {
    match error {
        WriteError::Stop(error) | WriteError::StaleTopics(error) => error,
        other => other.into(),
    }
}
