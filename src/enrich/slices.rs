//! Cuts a batch into slices that fit in memory, and makes a slice smaller if it turns out not to.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use jiff::Timestamp;
use tokio::sync::mpsc::Sender;

use super::decoding::{self, Views};
use super::rounds::Rounds;
use super::working_record::WorkingRecord;
use super::{Batch, BatchState, Chunk, Enricher};
use crate::budget::{Allowance, NoRoom};
use crate::record::{Rejection, json};
use crate::registry::Framings;
use crate::search::Halt;

/// A slice aims at this share of the budget, so that several batches can be under way.
const SLICES_PER_BUDGET: usize = 10;
/// Room is made for a record above this size before it is opened, and for others afterwards.
const LARGE_RECORD: usize = 16 << 10;
/// A chunk is cut at this much more than twice its slice's input.
const CHUNK_SLACK: usize = 256 << 10;

type Chunks = Sender<anyhow::Result<Chunk>>;

pub async fn enrich(
    enricher: &Enricher,
    batch: &impl Batch,
    state: &BatchState,
    chunks: &Chunks,
) -> anyhow::Result<()> {
    // Read once for the batch, so that its records' keys can be equal, and are searched for once.
    let now = Timestamp::now();
    let mut start = 0;
    // This goes round again only if the output's schema has to gain a field.
    while start < batch.records() {
        let inputs = (0..batch.records()).map(|record| batch.input(record));
        let framings = decoding::framings(enricher.schemas.as_deref(), inputs).await?;
        let mut slice = Slice {
            enricher,
            batch,
            framings: framings.as_ref(),
            state,
            chunks,
            now,
            target_size: enricher.limits.memory() / SLICES_PER_BUDGET,
            start,
            records: 0,
            known_mismatches: framings.as_ref().map_or(0, Framings::mismatches),
            is_outdated: false,
        };
        slice.move_through_batch().await?;
        start = slice.start;
    }
    Ok(())
}

struct Slice<'a, B> {
    enricher: &'a Enricher,
    batch: &'a B,
    /// `None` for a job that has no schemas.
    framings: Option<&'a Framings<'a>>,
    state: &'a BatchState,
    chunks: &'a Chunks,
    now: Timestamp,
    target_size: usize,
    /// Its first record's position in the batch.
    start: usize,
    /// How many it held when it was last tried.
    records: usize,
    /// How many values have not fitted the output's schema for another reason than a new mapping.
    known_mismatches: u64,
    /// Whether its records have to be enriched again, under a newer schema.
    is_outdated: bool,
}

impl<'a, B: Batch> Slice<'a, B> {
    async fn move_through_batch(&mut self) -> anyhow::Result<()> {
        let mut most_records = usize::MAX;
        let mut room_wanted = self.target_size;
        while self.start < self.batch.records() && !self.is_outdated {
            match self.enrich(most_records).await {
                Ok(()) => {
                    self.start += self.records;
                    most_records = most_records.saturating_mul(2);
                    room_wanted = self.target_size;
                }
                Err(Halt::NoRoom(NoRoom::InBudget)) => {
                    most_records = self.records.div_ceil(2).max(1);
                    room_wanted = room_wanted.saturating_mul(2);
                    self.state.ticket.wait_for_room(room_wanted).await;
                }
                Err(Halt::NoRoom(NoRoom::InAllowance)) if self.records > 1 => {
                    most_records = self.records.div_ceil(SLICES_PER_BUDGET);
                    let per_record = self.target_size / most_records;
                    self.enricher.answer_bytes_per_record.fetch_max(per_record, Ordering::Relaxed);
                }
                Err(Halt::NoRoom(NoRoom::InAllowance)) => {
                    self.start += 1;
                    let _ =
                        self.chunks.send(Ok(Chunk::rejecting(Rejection::out_of_memory()))).await;
                }
                Err(Halt::Failed(failure)) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    async fn enrich(&mut self, most_records: usize) -> Result<(), Halt> {
        let enricher = self.enricher;
        let mut allowance =
            self.state.ticket.allowance(enricher.limits.memory_per_record() + self.target_size);
        // Apart from the rounds, so that working records can borrow from the answers while those go on.
        let answers: Vec<_> = enricher.lookups.iter().map(|_| OnceLock::new()).collect();
        let views = Views::default();
        let mut rounds = Rounds::new(enricher, &answers);
        let mut working_records = self.open(most_records, &views, &mut rounds, &mut allowance)?;

        let opened = allowance.used();
        let batch = self.batch;
        let start = self.start;
        let waits_from = |record| batch.waits_from(start + record);
        loop {
            rounds.ask(waits_from, self.state, &mut allowance).await?;
            if rounds.is_last() {
                break;
            }
            for (record, working) in working_records.iter_mut().enumerate() {
                let before = working.memory();
                rounds.apply(record, working);
                rounds.read_questions(record, working);
                allowance.take(working.memory() - before)?;
            }
        }
        let per_record = (allowance.used() - opened) / self.records;
        enricher.answer_bytes_per_record.store(per_record, Ordering::Relaxed);
        self.write(working_records, &mut rounds).await;
        Ok(())
    }

    /// Parses records and reads their first keys, until the slice is full.
    fn open<'r>(
        &mut self,
        most_records: usize,
        views: &'r Views,
        rounds: &mut Rounds<'r>,
        allowance: &mut Allowance<'_>,
    ) -> Result<Vec<WorkingRecord<'r>>, NoRoom>
    where
        'a: 'r,
    {
        let Enricher { member_filter, typing, limits, .. } = self.enricher;
        let for_answers = self.enricher.answer_bytes_per_record.load(Ordering::Relaxed);
        let end = self.batch.records().min(self.start.saturating_add(most_records));
        let mut working_records = Vec::with_capacity(end - self.start);
        self.records = 0;
        for position in self.start..end {
            let input = self.batch.input(position).at_time(self.now);
            let decoded = decoding::decode(input, self.framings, position, views, *limits);
            let mut reserved = 0;
            if decoded.input.size() > LARGE_RECORD {
                reserved = json::most_to_open(decoded.input.size()).min(limits.memory_per_record());
                match allowance.take(reserved) {
                    Ok(()) => {}
                    Err(no_room) if self.records == 0 => return Err(no_room),
                    Err(_) => break,
                }
            }
            let mut working = WorkingRecord::new(decoded, member_filter.as_ref(), typing, *limits);
            rounds.read_questions(self.records, &mut working);
            // The two ways count memory differently, so only the general way judges a large record.
            let is_small = working.size <= LARGE_RECORD;
            let shaped_size = if is_small { rounds.try_shortcut(&mut working) } else { 0 };
            self.records += 1;
            allowance.give_back(reserved);
            allowance.take(working.memory() + shaped_size)?;
            working_records.push(working);
            if allowance.used() + self.records * for_answers >= self.target_size {
                break;
            }
        }
        debug_assert!(self.records > 0, "a slice holds at least one record");
        Ok(working_records)
    }

    /// A copied object may not have fitted because its mapping has just gained a member.
    async fn has_met_new_mapping(&mut self) -> bool {
        let Some((schemas, framings)) = self.enricher.schemas.as_ref().zip(self.framings) else {
            return false;
        };
        let known = std::mem::replace(&mut self.known_mismatches, framings.mismatches());
        known != self.known_mismatches && schemas.is_outdated(framings).await
    }

    /// Applies the last answers, and writes the records out.
    async fn write<'r>(
        &mut self,
        working_records: Vec<WorkingRecord<'r>>,
        rounds: &mut Rounds<'r>,
    ) {
        let input_size: usize = working_records.iter().map(|working| working.size).sum();
        let chunk_size = 2 * input_size + CHUNK_SLACK;
        let mut working_records = working_records.into_iter().enumerate();
        while working_records.len() > 0 {
            let Ok(permit) = self.chunks.reserve().await else { return };
            self.state.ticket.wait_for_room(chunk_size).await;
            let written = self.records - working_records.len();
            let mut chunk = Chunk::with_capacity(2 * input_size, working_records.len());
            while chunk.bytes() < chunk_size
                && let Some((record, working)) = working_records.next()
            {
                rounds.finish(record, working, &mut chunk);
            }
            if self.has_met_new_mapping().await {
                self.records = written;
                self.is_outdated = true;
                return;
            }
            rounds.count_outcomes();
            chunk.charge_to(&self.state.ticket);
            permit.send(Ok(chunk));
        }
    }
}
