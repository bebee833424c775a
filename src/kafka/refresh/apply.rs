//! Writes the rows that differ. Their records are enriched once more, so that no result has to be kept.

use super::Refresh;
use super::checks::{CheckBatch, CheckList, CheckedRecord, IfAbsent, RowCheck};
use super::report::{RefreshReport, RowChanges};
use crate::codec::KEY_HEADERS;
use crate::config::{self, Count, Partitioning, Size};
use crate::kafka::beside::{Fate, Row, TableWriter, Write, is_refusal};
use crate::kafka::input::ConsumedRecord;
use crate::kafka::seam::RecordHeaders;

/// Each write takes several round trips, so it is this many times as large as a worker's batch.
const BATCHES_PER_WRITE: usize = 4;

/// Counts in `report` what it has written.
pub fn write_changes(
    refresh: &Refresh<'_>,
    changes: CheckList,
    writer: &mut TableWriter<'_>,
    report: &mut RefreshReport,
) -> anyhow::Result<()> {
    let Refresh { command, input, spill, .. } = refresh;
    let batching = command.job.batching;
    let limits = config::Batch {
        max_records: Count(batching.max_records.0.saturating_mul(BATCHES_PER_WRITE)),
        max_size: Size(batching.max_size.0.saturating_mul(BATCHES_PER_WRITE)),
        ..batching
    };
    report.tables.iter_mut().for_each(|counts| counts.written = RowChanges::default());
    // One batch at a time: the writer enriches records too, and could wait for ever for the memory of another.
    let mut overtaken = CheckList::new(spill);
    changes.in_batches(command, input, limits, refresh.meter("writing"), |batch| {
        let PendingWrites { dead_letters, writes, rows } = PendingWrites::of(refresh, batch)?;
        report.dead_letters += dead_letters.len() as u64;
        // They go first, so that no row is gone before its record is put aside.
        writer.write(dead_letters)?;
        let left_out = commit(writer.write(writes), writer)?;
        for pending in rows {
            if left_out.contains(&pending.row) {
                overtaken.push(pending.check)?;
            } else {
                pending.count_into(report);
            }
        }
        Ok(())
    })?;

    // These keys have had newer records, but the group writes nothing for one that misses the table.
    overtaken.in_batches(command, input, limits, refresh.meter("writing updated keys"), |batch| {
        let PendingWrites { writes, rows, .. } = PendingWrites::of(refresh, batch)?;
        let replaced = commit(writer.write_unless_replaced(writes, &input.ends), writer)?;
        for pending in rows.iter().filter(|pending| !replaced.contains(&pending.row)) {
            pending.count_into(report);
        }
        Ok(())
    })
}

fn commit<T>(written: anyhow::Result<T>, writer: &mut TableWriter<'_>) -> anyhow::Result<T> {
    match &written {
        Ok(_) => writer.commit()?,
        // Some of the rows may have arrived, behind newer ones.
        Err(error) if is_refusal(error) => writer.recover()?,
        Err(_) => {}
    }
    written
}

#[derive(Default)]
struct PendingWrites {
    dead_letters: Vec<Write>,
    writes: Vec<Write>,
    /// One for each write.
    rows: Vec<PendingRow>,
}

struct PendingRow {
    row: Row,
    check: RowCheck,
    is_deleted: bool,
}

impl PendingRow {
    fn count_into(&self, report: &mut RefreshReport) {
        report.tables[self.check.table as usize].written.count(self.check.held, self.is_deleted);
    }
}

impl PendingWrites {
    fn of(refresh: &Refresh<'_>, batch: CheckBatch) -> anyhow::Result<Self> {
        let mut pending = Self::default();
        batch.finish(refresh.command, |checked| pending.add(refresh, checked))?;
        Ok(pending)
    }

    fn add(&mut self, refresh: &Refresh<'_>, checked: CheckedRecord<'_>) -> anyhow::Result<()> {
        for &check in checked.checks {
            let write = match refresh.write_to(check.table, &checked.fate)? {
                Some(write) => write.clone(),
                None if check.if_absent == IfAbsent::Delete => {
                    tombstone(refresh, check.table, &checked.record)
                }
                None => continue,
            };
            let row = refresh.command.row_of(&write).expect("it has a key, and goes to a table");
            self.rows.push(PendingRow { row, check, is_deleted: write.value.is_none() });
            self.writes.push(write);
        }
        if let Fate::Rejected(letter) = checked.fate {
            self.dead_letters.extend(letter);
        }
        Ok(())
    }
}

/// It keeps only the headers by which a reader finds the key's schema.
fn tombstone(refresh: &Refresh<'_>, table: u32, record: &ConsumedRecord<'_>) -> Write {
    let topic = &refresh.command.topics.written[&refresh.tables[table as usize]];
    let keeps_partition = refresh.command.job.settings.config.partitioning == Partitioning::Same;
    let mut headers: Option<RecordHeaders> = None;
    for (name, value) in record.headers.into_iter().flat_map(RecordHeaders::iter) {
        if let Some((name, value)) = KEY_HEADERS.find(name).zip(value) {
            headers = Some(headers.unwrap_or_default().with(name, value));
        }
    }
    Write {
        topic: topic.name.clone(),
        partition: keeps_partition.then(|| record.origin.partition % topic.partitions.max(1)),
        timestamp: None,
        key: record.key.map(Vec::from),
        value: None,
        headers,
    }
}
