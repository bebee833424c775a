//! Finds the rows that differ from what a fresh run over the input would leave. Writes nothing.
//!
//! Such a run leaves in a row the result of the newest record that reaches its table. That is mostly
//! the key's newest record, so older ones are enriched only for the rows that it does not reach.

use anyhow::bail;

use super::Refresh;
use super::checks::{CheckList, CheckedRecord, IfAbsent, RowCheck};
use super::fingerprint::Fingerprint;
use super::history::{RowHistory, RowId, RowRecord};
use super::report::RefreshReport;
use super::snapshot::TopicSnapshot;
use super::spill::DiskSorter;
use crate::kafka::beside::Fate;
use crate::kafka::partitions::Partition;
use crate::kafka::seam::Side;

/// Gives the checks that write those rows, and counts in `report` as if they had.
pub fn find_changes(
    refresh: &Refresh<'_>,
    report: &mut RefreshReport,
) -> anyhow::Result<CheckList> {
    let mut comparison = TableComparison {
        refresh,
        report,
        changes: CheckList::new(&refresh.spill),
        older: refresh.spill.sorter(),
        has_to_look_back: false,
    };
    let records = comparison.read_all()?;
    let newest = comparison.choose_newest(records)?;
    let meter = refresh.meter("comparing");
    newest.enrich(refresh.command, &refresh.input, meter, |checked| comparison.compare(checked))?;
    if comparison.has_to_look_back {
        comparison.look_back()?;
    }
    Ok(comparison.changes)
}

struct TableComparison<'a> {
    refresh: &'a Refresh<'a>,
    report: &'a mut RefreshReport,
    changes: CheckList,
    /// All records of the input but the newest of each key. A row that has to look back adds what its
    /// table has, at the place of that newest record.
    older: DiskSorter<RowRecord>,
    has_to_look_back: bool,
}

impl TableComparison<'_> {
    fn read_all(&mut self) -> anyhow::Result<DiskSorter<RowRecord>> {
        let Refresh { command, input, tables, fingerprinter, spill, .. } = self.refresh;
        let name = |partition: &Partition| command.job.settings.inputs.name(*partition);
        let id_of = |table: &str| tables.partition_point(|other| other.as_str() < table) as u32;
        let mut records = spill.sorter();

        let reached_from = |partition: &Partition| {
            Vec::from_iter(command.tables_of(name(partition)).iter().map(|table| id_of(table)))
        };
        let reached = Vec::from_iter(input.partitions.iter().map(reached_from));
        input.read_all(&mut self.refresh.meter("reading the input"), |place, record| {
            let Some(key) = record.key.map(|key| fingerprinter.of_key(key)) else {
                self.report.keyless += 1;
                return Ok(());
            };
            let timestamp = record.timestamp.unwrap_or_default();
            let content = record.value.map_or(Fingerprint::ABSENT, |_| Fingerprint::UNKNOWN);
            for &table in &reached[place.partition as usize] {
                let row = RowId { table, key };
                records.push(&RowRecord { row, is_input: true, place, timestamp, content })?;
            }
            Ok(())
        })?;

        // Taken only now, so that it has what the group has written meanwhile.
        let output = TopicSnapshot::take(command, Side::Producer, tables)?;
        let ids = Vec::from_iter(output.partitions.iter().map(|partition| id_of(name(partition))));
        output.read_all(&mut self.refresh.meter("reading the tables"), |place, record| {
            let Some(key) = record.key else { return Ok(()) };
            records.push(&RowRecord {
                row: RowId { table: ids[place.partition as usize], key: fingerprinter.of_key(key) },
                is_input: false,
                place,
                timestamp: record.timestamp.unwrap_or_default(),
                content: fingerprinter.of_row(record.value, record.headers.as_ref()),
            })
        })?;
        Ok(records)
    }

    fn choose_newest(&mut self, records: DiskSorter<RowRecord>) -> anyhow::Result<CheckList> {
        let mut meter = self.refresh.meter("sorting");
        meter.set_total(records.count, "fingerprints");
        let mut records = records.sort()?;
        let mut checks = CheckList::new(&self.refresh.spill);
        while let Some(history) = RowHistory::pop(&mut records, |older| self.older.push(&older))? {
            meter.reach(records.taken)?;
            let (table, held) = (history.row.table, history.held());
            let counts = &mut self.report.tables[table as usize];
            // Retention may have taken its records, or another job may own it.
            let Some(newest) = history.in_input.record else {
                counts.without_input += u64::from(held != Fingerprint::ABSENT);
                continue;
            };
            counts.keys += 1;
            if history.in_input.is_tied {
                continue;
            }
            // A deleted key gains no row, not even in a table that its tombstone does not reach.
            if newest.content == Fingerprint::ABSENT && held == Fingerprint::ABSENT {
                counts.unchanged += 1;
                continue;
            }
            let if_absent =
                if history.in_input.has_older { IfAbsent::LookBack } else { IfAbsent::Delete };
            checks.push(RowCheck { place: newest.place, table, held, size: 0, if_absent })?;
        }
        Ok(checks)
    }

    /// For the newest record of a key.
    fn compare(&mut self, checked: CheckedRecord<'_>) -> anyhow::Result<()> {
        if let Fate::Rejected(letter) = &checked.fate {
            let place = || self.refresh.name_of(checked.record.position);
            if letter.is_none() {
                bail!(
                    "the job rejects the record at {0}, and `inlay explain --at {0}` says why; set kafka.dead_letter to put such records aside",
                    place()
                );
            }
            self.report.rejected += 1;
            self.report.first_rejected.get_or_insert_with(place);
        }
        for &check in checked.checks {
            let result = self.result(&checked, check.table)?;
            if result.is_none() && check.if_absent == IfAbsent::LookBack {
                self.has_to_look_back = true;
                let record = self.row_record(&checked, check, check.held);
                self.older.push(&RowRecord { is_input: false, ..record })?;
            } else {
                let if_absent = result.map_or(IfAbsent::Delete, |_| IfAbsent::Nothing);
                let result = result.unwrap_or(Fingerprint::ABSENT);
                self.note(RowCheck { if_absent, ..check }, result)?;
            }
        }
        Ok(())
    }

    fn look_back(&mut self) -> anyhow::Result<()> {
        let Refresh { command, input, spill, .. } = self.refresh;
        let mut checks = CheckList::new(spill);
        // As `older`, but with only the records that reach their tables, and with their results.
        let mut reaching = spill.sorter();
        let mut older = std::mem::replace(&mut self.older, spill.sorter()).sort()?;
        let mut looking_back = None;
        while let Some(record) = older.pop()? {
            let RowRecord { row, place, .. } = record;
            if !record.is_input {
                looking_back = Some(row);
                reaching.push(&record)?;
            } else if looking_back == Some(row) {
                let (held, if_absent) = (Fingerprint::UNKNOWN, IfAbsent::Nothing);
                checks.push(RowCheck { place, table: row.table, held, size: 0, if_absent })?;
            }
        }
        drop(older);

        checks.enrich(
            command,
            input,
            self.refresh.meter("comparing older records"),
            |checked| {
                for &check in checked.checks {
                    if let Some(result) = self.result(&checked, check.table)? {
                        reaching.push(&self.row_record(&checked, check, result))?;
                    }
                }
                Ok(())
            },
        )?;

        let mut reaching = reaching.sort()?;
        while let Some(history) = RowHistory::pop(&mut reaching, |_| Ok(()))? {
            let place = history.in_table.record.expect("only such rows are sorted").place;
            let (table, held) = (history.row.table, history.held());
            let newest = RowCheck { place, table, held, size: 0, if_absent: IfAbsent::Nothing };
            match history.in_input.record {
                Some(_) if history.in_input.is_tied => {}
                Some(older) => {
                    self.note(RowCheck { place: older.place, ..newest }, older.content)?;
                    // For its dead letter, and so that it has the last word if it reaches the table by then.
                    if older.content != held {
                        self.changes.push(newest)?;
                    }
                }
                None => {
                    let deletion = RowCheck { if_absent: IfAbsent::Delete, ..newest };
                    self.note(deletion, Fingerprint::ABSENT)?;
                }
            }
        }
        Ok(())
    }

    /// `check` gives the row this result.
    fn note(&mut self, check: RowCheck, result: Fingerprint) -> anyhow::Result<()> {
        let counts = &mut self.report.tables[check.table as usize];
        if result == check.held {
            counts.unchanged += 1;
            return Ok(());
        }
        counts.written.count(check.held, result == Fingerprint::ABSENT);
        self.changes.push(RowCheck { size: result.size, ..check })
    }

    /// `None` if the record does not reach the table.
    fn result(
        &self,
        checked: &CheckedRecord<'_>,
        table: u32,
    ) -> anyhow::Result<Option<Fingerprint>> {
        let Refresh { fingerprinter, .. } = self.refresh;
        let write = self.refresh.write_to(table, &checked.fate)?;
        Ok(write.map(|write| fingerprinter.of_row(write.value.as_deref(), write.headers.as_ref())))
    }

    fn row_record(
        &self,
        CheckedRecord { record, .. }: &CheckedRecord<'_>,
        RowCheck { place, table, .. }: RowCheck,
        content: Fingerprint,
    ) -> RowRecord {
        let key = self.refresh.fingerprinter.of_key(record.key.unwrap_or_default());
        let timestamp = record.origin.timestamp.unwrap_or_default();
        RowRecord { row: RowId { table, key }, is_input: true, place, timestamp, content }
    }
}
