//! Records of the input that are to be enriched, sorted by their places, so that one reading finds them all.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, BufMut};

use super::fingerprint::Fingerprint;
use super::report::StageMeter;
use super::snapshot::{SnapshotPlace, TopicSnapshot};
use super::spill::{DiskSorter, SpillDirectory, SpillEntry};
use crate::config;
use crate::enrich::Enrichment;
use crate::kafka::beside::{Command, Fate};
use crate::kafka::input::{ConsumedBatch, ConsumedRecord};

/// Of the records of all batches whose lookups have started, however large each record is.
const MOST_STARTED_BYTES: usize = 16 << 20;

/// Asks what one record of the input gives one table.
#[derive(Clone, Copy)]
pub struct RowCheck {
    pub place: SnapshotPlace,
    pub table: u32,
    /// What the table has under the record's key.
    pub held: Fingerprint,
    /// That of the result, if an earlier check has found it.
    pub size: u32,
    pub if_absent: IfAbsent,
}

/// What follows for the row if the record does not reach the table.
#[derive(Clone, Copy, PartialEq)]
pub enum IfAbsent {
    /// The key's older records decide.
    LookBack,
    Delete,
    Nothing,
}

impl SpillEntry for RowCheck {
    fn encode(&self, bytes: &mut Vec<u8>) {
        self.place.encode(bytes);
        bytes.put_u32(self.table);
        self.held.encode(bytes);
        bytes.put_u32(self.size);
        bytes.put_u8(self.if_absent as u8);
    }

    fn decode(mut bytes: &[u8]) -> Self {
        use IfAbsent::{Delete, LookBack, Nothing};
        Self {
            place: SnapshotPlace::decode(&mut bytes),
            table: bytes.get_u32(),
            held: Fingerprint::decode(&mut bytes),
            size: bytes.get_u32(),
            if_absent: [LookBack, Delete, Nothing][usize::from(bytes.get_u8())],
        }
    }
}

pub struct CheckList {
    checks: DiskSorter<RowCheck>,
    /// What has to be read of each partition.
    offsets: BTreeMap<u32, Range<i64>>,
}

/// Records whose lookups have started, and their checks.
pub struct CheckBatch {
    records: Arc<ConsumedBatch>,
    checks: Vec<RowCheck>,
    enrichment: Enrichment,
}

/// A record, all that is asked of it, and what the job makes of it.
pub struct CheckedRecord<'a> {
    pub record: ConsumedRecord<'a>,
    pub checks: &'a [RowCheck],
    pub fate: Fate,
}

impl CheckList {
    pub fn new(directory: &SpillDirectory) -> Self {
        Self { checks: directory.sorter(), offsets: BTreeMap::new() }
    }

    pub fn push(&mut self, check: RowCheck) -> anyhow::Result<()> {
        let SnapshotPlace { partition, offset } = check.place;
        let offsets = self.offsets.entry(partition).or_insert(offset..offset + 1);
        *offsets = offsets.start.min(offset)..offsets.end.max(offset + 1);
        self.checks.push(&check)
    }

    /// Works on several batches at once, and gives `take` the records in order.
    pub fn enrich(
        self,
        command: &Command<'_>,
        input: &TopicSnapshot,
        meter: StageMeter<'_>,
        mut take: impl FnMut(CheckedRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let is_full = |started: &VecDeque<CheckBatch>| {
            let bytes: usize = started.iter().map(|batch| batch.records.size()).sum();
            started.len() >= command.job.parallel_batches || bytes > MOST_STARTED_BYTES
        };
        let mut started = VecDeque::new();
        self.in_batches(command, input, command.job.batching, meter, |batch| {
            started.push_back(batch);
            while is_full(&started)
                && let Some(oldest) = started.pop_front()
            {
                oldest.finish(command, &mut take)?;
            }
            Ok(())
        })?;
        started.into_iter().try_for_each(|batch| batch.finish(command, &mut take))
    }

    /// Leaves out the checks of records that compaction or retention has removed since the snapshot.
    pub fn in_batches(
        self,
        command: &Command<'_>,
        input: &TopicSnapshot,
        limits: config::Batch,
        mut meter: StageMeter<'_>,
        mut take: impl FnMut(CheckBatch) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        if self.offsets.is_empty() {
            return Ok(());
        }
        meter.set_total(self.checks.count, "results");
        let mut sorted = self.checks.sort()?;
        let mut open = OpenCheckBatch::new(command);
        for (partition, offsets) in self.offsets {
            input.read_partition(partition, offsets, |record| {
                let place = SnapshotPlace { partition, offset: record.position.offset };
                while sorted.pop_if(|check| check.place < place)?.is_some() {}
                if sorted.peek().is_none_or(|check| check.place != place) {
                    return command.stop_if_asked();
                }
                open.records.push(record);
                while let Some(check) = sorted.pop_if(|check| check.place == place)? {
                    open.result_bytes += check.size as usize;
                    open.checks.push(check);
                }
                if open.is_full(limits) {
                    command.stop_if_asked()?;
                    take(
                        std::mem::replace(&mut open, OpenCheckBatch::new(command)).start(command),
                    )?;
                }
                meter.reach(sorted.taken)
            })?;
        }
        if open.checks.is_empty() { Ok(()) } else { take(open.start(command)) }
    }
}

struct OpenCheckBatch {
    records: ConsumedBatch,
    checks: Vec<RowCheck>,
    result_bytes: usize,
}

impl OpenCheckBatch {
    /// No record waits for its document, since the next refresh finds one that comes late.
    fn new(command: &Command<'_>) -> Self {
        let records = ConsumedBatch::new(command.job.settings.inputs.clone(), false);
        Self { records, checks: Vec::new(), result_bytes: 0 }
    }

    fn is_full(&self, limits: config::Batch) -> bool {
        self.records.len() >= limits.max_records.0
            || self.records.size().max(self.result_bytes) >= limits.max_size.0
    }

    fn start(self, command: &Command<'_>) -> CheckBatch {
        let records = Arc::new(self.records);
        let enrichment = command.job.enricher.start(records.clone());
        CheckBatch { records, checks: self.checks, enrichment }
    }
}

impl CheckBatch {
    /// Waits for the lookups.
    pub fn finish(
        self,
        command: &Command<'_>,
        mut take: impl FnMut(CheckedRecord<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Self { records, checks, enrichment } = self;
        let mut by_record = checks.chunk_by(|one, other| one.place == other.place);
        command.await_fates(&records, enrichment, |index, fate| {
            let checks = by_record.next().expect("each record has a check");
            take(CheckedRecord { record: records.record(index), checks, fate })
        })
    }
}
