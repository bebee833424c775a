//! Takes dead letters through the job, beside a live group.
//!
//! A letter is *open* until the [bookmarks] have passed it. One that has to stay open is written
//! to the end of its topic again before they do. `source` decides whether a letter may still go
//! to a table, and `batch` writes.

mod batch;
mod bookmarks;
mod letter;
mod source;
mod summary;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use bookmarks::first_open;
pub use letter::Choice;
pub use summary::Summary;

use super::beside::{Command, LogReader, Row, TableWriter};
use super::job::Job;
use super::partitions::{Offsets, Partition};
use super::seam::{Bound, Environment, Side};
use crate::config::{Problem, Problems};
use crate::telemetry::Throttle;
use bookmarks::Bookmarks;
use letter::{OpenLetter, Standing};

pub struct Options {
    pub choice: Choice,
    pub is_dry_run: bool,
}

struct Replay<'a> {
    command: &'a Command<'a>,
    options: &'a Options,
    bookmarks: Bookmarks,
    inputs: LogReader,
    /// `None` in a dry run.
    writer: Option<TableWriter<'a>>,
    /// The topics that other jobs may read. Several jobs can share a topic for dead letters.
    other_sources: BTreeSet<String>,
    summary: Summary,
    show_progress: &'a dyn Fn(&Summary),
    logs: Throttle,
}

pub fn run(
    job: &Job,
    environment: Arc<dyn Environment>,
    options: &Options,
    show_progress: &dyn Fn(&Summary),
) -> anyhow::Result<Summary> {
    let command = Command::start(job, environment)?;
    let topics = letter_topics(&command)?;
    let reader = command.reader(Side::Producer)?;
    let partitions = reader.partitions(&topics)?;
    let mut writer = None;
    if !options.is_dry_run {
        // First, since a run that was killed may hold the bookmarks in an open transaction.
        writer.insert(TableWriter::new(&command, Offsets::new())?).connect()?;
    }
    let names = &job.settings.names;
    let existing = command.environment.partition_counts(Side::Consumer)?.into_keys();
    let mut replay = Replay {
        command: &command,
        options,
        bookmarks: Bookmarks::read(&command, &partitions)?,
        inputs: command.reader(Side::Consumer)?,
        writer,
        other_sources: existing.filter(|it| !names.is_input(it) && !names.may_write(it)).collect(),
        summary: Summary::default(),
        show_progress,
        logs: Throttle::default(),
    };
    replay.take_all(&reader, &partitions)?;
    replay.summary.rewritten = replay.writer.as_ref().map_or(0, |writer| writer.rewritten);
    Ok(replay.summary)
}

/// Fails for a job whose dead letters cannot be replayed safely.
fn letter_topics(command: &Command<'_>) -> Result<Vec<String>, Problems> {
    let settings = &command.job.settings;
    let refused = |key: &str, message: String| Err(Problem::new(key, message).into());
    let Some(destination) = &settings.names.dead_letter else {
        return refused("kafka.dead_letter", "is not set, so there is nothing to replay".into());
    };
    let mut topics = BTreeSet::new();
    for input in command.input_names() {
        if let Some(table) = command.tables_of(&input).first().filter(|_| settings.sets_key) {
            let compaction = command.topics.written[table].compaction();
            return refused(
                "output.key",
                format!(
                    "`{table}` {compaction}, and with new Kafka keys the input does not tell whether a dead letter would overwrite a newer record; send the records to the input again instead"
                ),
            );
        }
        let topic = destination.for_input(&input).into_owned();
        if command.topics.written[&topic].is_compacted {
            return refused(
                "kafka.dead_letter",
                format!(
                    "`{topic}` is compacted, so a dead letter that stays open could replace a newer one; set its cleanup.policy to `delete`"
                ),
            );
        }
        topics.insert(topic);
    }
    Ok(Vec::from_iter(topics))
}

impl Replay<'_> {
    fn take_all(&mut self, reader: &LogReader, partitions: &[Partition]) -> anyhow::Result<()> {
        let from = self.bookmarks.first_open.clone();
        // Those behind the last one to take stay open where they are.
        let mut to = Offsets::new();
        reader.read(&from, &reader.bounds(partitions, Bound::End)?, |record| {
            let letter = OpenLetter::new(record, &self.options.choice);
            let is_own = self.is_own(&letter);
            match (is_own, letter.is_chosen) {
                (true, true) => self.summary.chosen += 1,
                (true, false) => self.summary.not_chosen += 1,
                (false, _) => self.summary.of_other_jobs += 1,
            }
            if is_own && (letter.is_chosen || self.bookmarks.has_begun(letter.position)) {
                to.insert(letter.position.partition, letter.position.offset + 1);
            }
            self.command.stop_if_asked()
        })?;
        (self.show_progress)(&self.summary);

        // The inputs are read once for as many letters as fit in memory.
        let (mut letters, mut size) = (Vec::new(), 0);
        reader.read(&from, &to, |record| {
            let letter = OpenLetter::new(record, &self.options.choice);
            if self.is_own(&letter) {
                size += letter.size();
                letters.push(letter);
            }
            if size >= self.command.job.limits.in_flight.0 {
                size = 0;
                self.take(std::mem::take(&mut letters))?;
            }
            Ok(())
        })?;
        self.take(letters)
    }

    fn is_own(&self, letter: &OpenLetter) -> bool {
        letter.origin.as_ref().is_none_or(|origin| !self.other_sources.contains(&origin.topic))
    }

    fn take(&mut self, mut letters: Vec<OpenLetter>) -> anyhow::Result<()> {
        if self.command.has_tables() && !letters.is_empty() {
            let is_needed =
                |it: &&mut OpenLetter| it.is_chosen || self.bookmarks.has_begun(it.position);
            let needed = letters.iter_mut().filter(is_needed).collect();
            let read = source::judge(self.command, &self.inputs, needed)?;
            let unsettled = self.unsettled_rows(&letters);
            if let Some(writer) = &mut self.writer {
                writer.restore(&unsettled, &read.from)?;
                writer.watch_from(read.to);
            }
        }
        let mut rest = &letters[..];
        while !rest.is_empty() {
            self.command.stop_if_asked()?;
            rest = &rest[self.take_batch(rest)?..];
            (self.show_progress)(&self.summary);
        }
        Ok(())
    }

    /// Those in which a run that was killed may have left a letter on top of a newer record.
    fn unsettled_rows(&self, letters: &[OpenLetter]) -> BTreeSet<Row> {
        let mut rows = BTreeSet::new();
        for letter in letters {
            if letter.standing == Standing::Superseded
                && self.bookmarks.has_begun(letter.position)
                && let Some((origin, key)) = letter.origin.as_ref().zip(letter.record.key.as_ref())
            {
                let tables = self.command.tables_of(&origin.topic).iter();
                rows.extend(tables.map(|table| Row { topic: table.clone(), key: key.clone() }));
            }
        }
        rows
    }
}
