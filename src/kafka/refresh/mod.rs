//! `inlay refresh`: brings each table to what a fresh run over the input would leave in it.
//!
//! `compare` finds the rows that differ, and `apply` writes them. Memory does not grow with the keys:
//! fingerprints are sorted on disk, by row to match the input with the tables, and by place to read
//! the chosen records again.

mod apply;
mod checks;
mod compare;
mod fingerprint;
mod history;
mod report;
mod snapshot;
mod spill;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::bail;

pub use report::{RefreshProgress, RefreshReport, TableCounts};

use super::beside::{Command, Fate, TableWriter, Write};
use super::job::Job;
use super::partitions::Position;
use super::seam::{Environment, Side};
use crate::config::{Problem, Problems};
use fingerprint::Fingerprinter;
use report::StageMeter;
use snapshot::TopicSnapshot;
use spill::SpillDirectory;

pub struct RefreshOptions {
    pub is_dry_run: bool,
    pub spill_directory: PathBuf,
}

pub fn run(
    job: &Job,
    environment: Arc<dyn Environment>,
    options: &RefreshOptions,
    progress: &dyn Fn(RefreshProgress),
) -> anyhow::Result<RefreshReport> {
    if job.settings.sets_key {
        let message = "gives records other Kafka keys, so `inlay refresh` cannot tell which record of the input a row comes from; set the key in one job, and enrich its output in another";
        bail!(Problems::from(Problem::new("output.key", message)));
    }
    let spill = SpillDirectory::open(&options.spill_directory)?;
    let command = Command::start(job, environment)?;
    // A pattern may have no topic yet.
    if command.topics.inputs.is_empty() {
        return Ok(RefreshReport::default());
    }
    let inputs = command.inputs_of_tables();
    if inputs.is_empty() {
        let message = "neither this topic nor any other that the job writes is compacted, so there is no table to refresh; set its cleanup.policy to `compact`";
        bail!(Problems::from(Problem::new("kafka.output", message)));
    }
    let tables: BTreeSet<_> = inputs.iter().flat_map(|input| command.tables_of(input)).collect();
    let refresh = Refresh {
        command: &command,
        input: TopicSnapshot::take(&command, Side::Consumer, &inputs)?,
        tables: tables.into_iter().cloned().collect(),
        fingerprinter: Fingerprinter::default(),
        spill,
        progress,
    };

    let mut writer = None;
    if !options.is_dry_run {
        // Before the tables are read, since a run that was killed may have left a transaction open.
        writer.insert(TableWriter::new(&command, refresh.input.ends.clone())?).connect()?;
    }
    let counts = |table: &String| TableCounts { table: table.clone(), ..TableCounts::default() };
    let tables = refresh.tables.iter().map(counts).collect();
    let mut report = RefreshReport { tables, ..RefreshReport::default() };
    let changes = compare::find_changes(&refresh, &mut report)?;
    if let Some(writer) = &mut writer {
        apply::write_changes(&refresh, changes, writer, &mut report)?;
    }
    Ok(report)
}

/// What the stages share.
struct Refresh<'a> {
    command: &'a Command<'a>,
    /// The inputs that reach a table. What they gain after it is left to the group.
    input: TopicSnapshot,
    /// Sorted.
    tables: Vec<String>,
    fingerprinter: Fingerprinter,
    spill: SpillDirectory,
    progress: &'a dyn Fn(RefreshProgress),
}

impl<'a> Refresh<'a> {
    fn meter(&self, stage: &'static str) -> StageMeter<'a> {
        StageMeter::new(self.command, self.progress, stage)
    }

    /// `None` if the record does not reach the table.
    fn write_to<'f>(&self, table: u32, fate: &'f Fate) -> anyhow::Result<Option<&'f Write>> {
        match fate {
            Fate::Written(writes) => {
                Ok(writes.iter().rfind(|write| write.topic == self.tables[table as usize]))
            }
            Fate::Dropped | Fate::Rejected(_) => Ok(None),
            Fate::Unwritable(reason) => bail!("{reason}"),
        }
    }

    /// As `inlay explain --at` takes it.
    fn name_of(&self, Position { partition, offset }: Position) -> String {
        let topic = self.command.job.settings.inputs.name(partition);
        format!("{topic}:{}:{offset}", partition.number)
    }
}
