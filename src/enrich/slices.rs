//! Cuts a batch into slices that fit in memory, and makes a slice smaller if it turns out not to.

use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use tokio::sync::mpsc::Sender;

use super::decoding::{self, Encoding, Views};
use super::draft::Draft;
use super::rounds::Rounds;
use super::{Batch, Chunk, Enricher, Input, Progress};
use crate::budget::{Allowance, NoRoom};
use crate::codec::Encoder;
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
    progress: &Progress,
    chunks: &Chunks,
) -> anyhow::Result<()> {
    let mut start = 0;
    while start < batch.records() {
        start = enrich_from(start, enricher, batch, progress, chunks).await?;
    }
    Ok(())
}

/// Gives the position of the first record that is left. One is if the output's schema has to gain a field.
async fn enrich_from(
    start: usize,
    enricher: &Enricher,
    batch: &impl Batch,
    progress: &Progress,
    chunks: &Chunks,
) -> anyhow::Result<usize> {
    let target_size = enricher.limits.memory() / SLICES_PER_BUDGET;
    let mut framings = None;
    if let Some(registry) = &enricher.registry {
        let inputs = (0..batch.records()).map(|record| batch.input(record));
        let records: Vec<_> =
            inputs.map(|input| (input.value.ok().flatten(), input.envelope)).collect();
        framings = Some(registry.framings(&records).await?);
    }
    let mut slice = Slice {
        enricher,
        batch,
        framings: framings.as_ref(),
        progress,
        chunks,
        target_size,
        start,
        records: 0,
        misfits: framings.as_ref().map_or(0, Framings::misfits),
        is_outdated: false,
    };
    let (mut most_records, mut room_wanted) = (usize::MAX, target_size);
    while slice.start < batch.records() && !slice.is_outdated {
        match slice.enrich(most_records).await {
            Ok(()) => {
                slice.start += slice.records;
                (most_records, room_wanted) = (most_records.saturating_mul(2), target_size);
            }
            Err(Halt::NoRoom(NoRoom::InBudget)) => {
                most_records = slice.records.div_ceil(2).max(1);
                room_wanted = room_wanted.saturating_mul(2);
                progress.ticket.wait_for_room(room_wanted).await;
            }
            Err(Halt::NoRoom(NoRoom::InAllowance)) if slice.records > 1 => {
                most_records = slice.records.div_ceil(SLICES_PER_BUDGET);
                enricher
                    .answer_bytes_per_record
                    .fetch_max(target_size / most_records, Ordering::Relaxed);
            }
            Err(Halt::NoRoom(NoRoom::InAllowance)) => {
                slice.start += 1;
                let _ = chunks.send(Ok(Chunk::rejecting(Rejection::out_of_memory()))).await;
            }
            Err(Halt::Stop(error)) => return Err(error),
        }
    }
    Ok(slice.start)
}

struct Slice<'a, B> {
    enricher: &'a Enricher,
    batch: &'a B,
    /// `None` without a registry.
    framings: Option<&'a Framings<'a>>,
    progress: &'a Progress,
    chunks: &'a Chunks,
    target_size: usize,
    /// Its first record's position in the batch.
    start: usize,
    /// How many it held when it was last tried.
    records: usize,
    /// How many of the framings' misfits are known not to come from a change of a mapping.
    misfits: u64,
    /// Whether its records have to be enriched again, under a newer schema.
    is_outdated: bool,
}

impl<'a, B: Batch> Slice<'a, B> {
    async fn enrich(&mut self, most_records: usize) -> Result<(), Halt> {
        let enricher = self.enricher;
        let mut allowance =
            self.progress.ticket.allowance(enricher.limits.memory_per_record() + self.target_size);
        // Apart from the rounds, so that drafts can borrow from the answers while those go on.
        let answers: Vec<_> = enricher.lookups.iter().map(|_| OnceLock::new()).collect();
        let views = Views::new();
        let mut rounds = Rounds::new(enricher, &answers);
        let mut drafts = self.open(most_records, &views, &mut rounds, &mut allowance)?;

        let opened = allowance.used();
        let (batch, start) = (self.batch, self.start);
        loop {
            rounds
                .ask(|record| batch.waits_from(start + record), self.progress, &mut allowance)
                .await?;
            if rounds.is_last() {
                break;
            }
            for (record, draft) in drafts.iter_mut().enumerate() {
                let before = draft.memory();
                rounds.apply(record, draft);
                rounds.read_questions(record, draft);
                allowance.take(draft.memory() - before)?;
            }
        }
        enricher
            .answer_bytes_per_record
            .store((allowance.used() - opened) / self.records, Ordering::Relaxed);
        self.write(drafts, &mut rounds).await;
        Ok(())
    }

    /// Parses records and reads their first keys, until the slice is full.
    fn open<'r>(
        &mut self,
        most_records: usize,
        views: &'r Views,
        rounds: &mut Rounds<'r>,
        allowance: &mut Allowance<'_>,
    ) -> Result<Vec<Draft<'r>>, NoRoom>
    where
        'a: 'r,
    {
        let limits = self.enricher.limits;
        let for_answers = self.enricher.answer_bytes_per_record.load(Ordering::Relaxed);
        let end = self.batch.records().min(self.start.saturating_add(most_records));
        let mut drafts = Vec::with_capacity(end - self.start);
        self.records = 0;
        for position in self.start..end {
            let input = self.batch.input(position);
            let (input, encoding) = match self.framings {
                Some(framings) => decoding::decode(input, framings, position, views, limits),
                None => (input, Encoding::default()),
            };
            if input.size() > LARGE_RECORD {
                let most = json::most_to_open(input.size()).min(limits.memory_per_record());
                match allowance.take(most) {
                    Ok(()) => {
                        self.open_one((input, encoding), most, rounds, allowance, &mut drafts)?
                    }
                    Err(no_room) if drafts.is_empty() => return Err(no_room),
                    Err(_) => break,
                }
            } else {
                self.open_one((input, encoding), 0, rounds, allowance, &mut drafts)?;
            }
            if allowance.used() + self.records * for_answers >= self.target_size {
                break;
            }
        }
        Ok(drafts)
    }

    /// `reserved` bytes were taken for it beforehand.
    fn open_one<'r>(
        &mut self,
        (input, encoding): (Input<'r>, Encoding<'r>),
        reserved: usize,
        rounds: &mut Rounds<'r>,
        allowance: &mut Allowance<'_>,
        drafts: &mut Vec<Draft<'r>>,
    ) -> Result<(), NoRoom>
    where
        'a: 'r,
    {
        let (record, limits) = (drafts.len(), self.enricher.limits);
        let scanned = self
            .text_to_scan(input, encoding)
            .and_then(|text| Some((text, rounds.scan_questions(record, text)?)));
        let typing = &self.enricher.typing;
        let mut draft = match scanned {
            Some((text, _)) => Draft::scanned(text, input, encoding, typing, limits),
            None => Draft::new(input, encoding, typing, limits),
        };
        rounds.read_questions(record, &mut draft);
        self.records += 1;
        allowance.give_back(reserved);
        allowance.take(draft.memory() + scanned.map_or(0, |(_, memory)| memory))?;
        drafts.push(draft);
        Ok(())
    }

    /// Only a small record takes the shortcut, since a large one may be too large to open.
    fn text_to_scan<'r>(&self, input: Input<'r>, encoding: Encoding<'r>) -> Option<&'r str> {
        let may_scan = self.enricher.shortcut.is_some()
            && input.size() <= LARGE_RECORD.min(self.enricher.limits.record_size.0)
            && encoding
                .encoder
                .map_or(!self.enricher.typing.has_declared_types(), Encoder::takes_tail);
        str::from_utf8(input.value.ok().flatten().filter(|_| may_scan)?).ok()
    }

    /// A copied object may not have fitted because its mapping has just gained a member.
    async fn has_met_new_mapping(&mut self) -> bool {
        let Some((registry, framings)) = self.enricher.registry.as_ref().zip(self.framings) else {
            return false;
        };
        let known = std::mem::replace(&mut self.misfits, framings.misfits());
        known != self.misfits && registry.is_outdated(framings).await
    }

    /// Applies the last answers, and writes the records out.
    async fn write<'r>(&mut self, drafts: Vec<Draft<'r>>, rounds: &mut Rounds<'r>) {
        let input_size: usize = drafts.iter().map(|draft| draft.size).sum();
        let chunk_size = 2 * input_size + CHUNK_SLACK;
        let mut drafts = drafts.into_iter().enumerate();
        while drafts.len() > 0 {
            let Ok(permit) = self.chunks.reserve().await else { return };
            self.progress.ticket.wait_for_room(chunk_size).await;
            let written = self.records - drafts.len();
            let mut chunk = Chunk::with_capacity(input_size + input_size / 2, drafts.len());
            while chunk.bytes() < chunk_size
                && let Some((record, draft)) = drafts.next()
            {
                rounds.finish(record, draft, &mut chunk);
            }
            if self.has_met_new_mapping().await {
                (self.records, self.is_outdated) = (written, true);
                return;
            }
            rounds.count_outcomes();
            chunk.charge_to(&self.progress.ticket);
            permit.send(Ok(chunk));
        }
    }
}
