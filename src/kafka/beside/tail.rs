//! What has come into the inputs since a command read them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use anyhow::bail;

use super::{Command, Fate, LogReader, Row, Write};
use crate::kafka::input::ConsumedBatch;
use crate::kafka::partitions::{Offsets, Partition};
use crate::kafka::seam::{Bound, Side};

/// They take 19 MB. What comes after so many rows is read again for each question.
const MOST_NOTED_ROWS: usize = 1_800_000;

pub struct Tail<'a> {
    command: &'a Command<'a>,
    reader: LogReader,
    hasher: RandomState,
    /// The hash of each row that has had a record, from where the tail begins up to `noted_to`.
    noted: HashSet<u64>,
    noted_to: Offsets,
}

/// What a row gets from one record of its key.
struct RowResult {
    write: Write,
    source: Partition,
    timestamp: Option<i64>,
}

impl<'a> Tail<'a> {
    pub fn new(command: &'a Command<'a>, start: Offsets) -> anyhow::Result<Self> {
        let reader = command.reader(Side::Consumer)?;
        let (hasher, noted) = (RandomState::new(), HashSet::new());
        Ok(Self { command, reader, hasher, noted, noted_to: start })
    }

    pub fn begin_at(&mut self, start: Offsets) {
        self.noted.clear();
        self.noted_to = start;
    }

    /// Of the inputs that reach a table. No worker can have read a record at or past these offsets.
    pub fn ends(&self) -> anyhow::Result<Offsets> {
        let inputs = self.command.inputs_of_tables();
        self.reader.bounds(&self.reader.partitions(&inputs)?, Bound::End)
    }

    /// Those of the rows whose key has a record in the tail before `to`.
    pub fn changed(&mut self, rows: BTreeSet<Row>, to: &Offsets) -> anyhow::Result<BTreeSet<Row>> {
        let Self { command, reader, hasher, noted, noted_to } = self;
        let hash = |topic: &str, key: &[u8]| hasher.hash_one((topic, key));
        let wanted: HashSet<u64> = rows.iter().map(|row| hash(&row.topic, &row.key)).collect();
        let mut found = HashSet::new();
        let mut is_all_noted = true;
        reader.read(&with_new_partitions(noted_to, to), to, |record| {
            let Some(key) = record.key else { return Ok(()) };
            let input = command.job.settings.inputs.name(record.position.partition);
            for row in command.tables_of(input).iter().map(|table| hash(table, key)) {
                if noted.len() < MOST_NOTED_ROWS {
                    noted.insert(row);
                } else {
                    is_all_noted = false;
                    found.extend(wanted.get(&row).copied());
                }
            }
            Ok(())
        })?;
        if is_all_noted {
            noted_to.clone_from(to);
        }
        let is_changed = |row: u64| noted.contains(&row) || found.contains(&row);
        Ok(rows.into_iter().filter(|row| is_changed(hash(&row.topic, &row.key))).collect())
    }

    /// What the records from `from` up to `to` leave in these rows. One that the job drops, rejects
    /// or sends elsewhere leaves its row as it was, so every record of their keys is enriched.
    pub fn last_results(
        &self,
        rows: &BTreeSet<Row>,
        from: &Offsets,
        to: &Offsets,
    ) -> anyhow::Result<BTreeMap<Row, Write>> {
        let job = self.command.job;
        let keys: HashSet<&[u8]> = rows.iter().map(|row| &row.key[..]).collect();
        let new_batch = || ConsumedBatch::new(job.settings.inputs.clone(), job.enricher.may_wait());
        let mut batch = new_batch();
        let mut results = BTreeMap::new();
        self.reader.read(&with_new_partitions(from, to), to, |record| {
            if record.key.is_some_and(|key| keys.contains(key)) {
                batch.push(record);
            }
            if batch.len() >= job.batching.max_records.0 || batch.size() >= job.batching.max_size.0
            {
                self.add_results(std::mem::replace(&mut batch, new_batch()), rows, &mut results)?;
            }
            Ok(())
        })?;
        self.add_results(batch, rows, &mut results)?;
        Ok(results.into_iter().map(|(row, result)| (row, result.write)).collect())
    }

    fn add_results(
        &self,
        batch: ConsumedBatch,
        rows: &BTreeSet<Row>,
        results: &mut BTreeMap<Row, RowResult>,
    ) -> anyhow::Result<()> {
        let batch = Arc::new(batch);
        let mut obstacle = None;
        self.command.enrich(batch.clone(), |index, fate| {
            let writes = match fate {
                Fate::Written(writes) => writes,
                Fate::Dropped | Fate::Rejected(_) => return,
                Fate::Unwritable(reason) => {
                    obstacle = Some(reason);
                    return;
                }
            };
            let record = batch.record(index);
            let (source, timestamp) = (record.position.partition, record.origin.timestamp);
            // A key moves when its topic gains partitions, and then only the time gives an order.
            let follows =
                |other: &RowResult| other.source == source || other.timestamp <= timestamp;
            for write in writes {
                if let Some(row) = self.command.row_of(&write).filter(|row| rows.contains(row))
                    && results.get(&row).is_none_or(follows)
                {
                    results.insert(row, RowResult { write, source, timestamp });
                }
            }
        })?;
        match obstacle {
            Some(reason) => bail!("a newer record cannot be written: {reason}"),
            None => Ok(()),
        }
    }
}

/// All of a partition that has been added since is new.
fn with_new_partitions(from: &Offsets, to: &Offsets) -> Offsets {
    to.keys().map(|partition| (*partition, from.get(partition).copied().unwrap_or(0))).collect()
}
