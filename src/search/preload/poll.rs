//! Finds out what has changed in one shard.
//!
//! 1. Fetch the documents above the highest sequence number seen.
//! 2. List the audit's share of the ids and versions, and compare them with the copy's.
//! 3. Ask for the count and the sum of the sequence numbers. If they are the copy's, it is equal.
//! 4. Otherwise narrow down where they differ, list those ranges, and fetch by id what differs.
//! 5. Fetch once more what is new, since a document that step 4 looked for may have been written again.
//!
//! Every range is compared at some moment after the poll began. So the copy then has all that was
//! searchable at the beginning, however busy the shard is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::RwLock;
use serde_json::json;
use tokio::time::Instant;

use super::origin::CopyOrigin;
use super::part::IndexPart;
use super::read::{LIST_SIZE, Listed, NO_END, PartReader, SEQ_NO, within};
use super::row::RowBuf;
use super::seq_no_index::{PendingShard, SeqNoIndex, ShardChanges};
use super::table::Table;
use super::tally::{self, HistogramBucket, ShardSummary};
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::LiveLookup;

/// The memory for the changes of one poll, over all shards. The rest are left to the next.
const MAX_CHANGES_SIZE: usize = 16 << 20;
/// No replica lags for so long. A newer version that stays unseen was lost with its primary.
const LONGEST_LAG: Duration = Duration::from_secs(60);
/// The first histogram has up to so many buckets.
const FIRST_BUCKETS: u64 = 1024;
/// Each later one cuts so many ranges into so many buckets each. Old servers allow 10,000 in all.
const RANGES_PER_HISTOGRAM: usize = 32;
const BUCKETS_PER_RANGE: u64 = 256;
/// A bucket with so few documents is listed, and not cut further.
const FEW_DOCUMENTS: u64 = 16;
/// Old servers allow 1,024 clauses in a query.
const RANGES_PER_LIST: usize = 256;

/// What the polls of all shards share.
pub struct PollRound<'a> {
    pub live: &'a LiveLookup,
    pub origin: &'a CopyOrigin,
    pub table: &'a RwLock<Table>,
    pub changes_size: AtomicUsize,
}

/// What one poll of a shard hands on to the next.
#[derive(Clone)]
pub struct PollCursor {
    part: IndexPart,
    position: u32,
    /// Documents from this sequence number on are yet to be fetched.
    next_seq_no: u64,
    /// The latest primary term under which the whole shard was compared. A new primary may give the
    /// numbers of lost writes to others, which no count or sum shows.
    compared_term: u64,
    /// Since when every poll has met an older version of some document, of which the copy keeps its own.
    pub behind_since: Option<Instant>,
}

impl PollCursor {
    /// For a shard that has just been loaded.
    pub fn new(table: &Table, position: u32, seq_no_index: &SeqNoIndex) -> Self {
        Self {
            part: table.parts[position as usize].clone(),
            position,
            next_seq_no: seq_no_index.end(),
            compared_term: seq_no_index.primary_term(table),
            behind_since: None,
        }
    }
}

pub struct Poll<'a> {
    round: &'a PollRound<'a>,
    cursor: PollCursor,
    pending: PendingShard<'a>,
    /// That of the shard's latest write, once it is known.
    primary_term: u64,
    met_older: bool,
    /// How many ids have had their documents replaced.
    replaced: usize,
    repairs: usize,
}

pub struct Polled {
    pub cursor: PollCursor,
    pub changes: ShardChanges,
    /// How many documents differed although the count and the sum agreed.
    pub repairs: usize,
}

/// One page of a comparison by ids and versions.
struct Compared {
    differing_ids: Vec<String>,
    /// The ranges that the page did not reach.
    rest: Vec<Range<u64>>,
}

impl PollRound<'_> {
    /// If so, the polls have left some changes to the next round.
    pub fn is_full(&self) -> bool {
        self.changes_size.load(Relaxed) > MAX_CHANGES_SIZE
    }
}

impl<'a> Poll<'a> {
    pub fn new(round: &'a PollRound<'a>, cursor: PollCursor, seq_no_index: &'a SeqNoIndex) -> Self {
        let pending = PendingShard::new(seq_no_index);
        Self { round, cursor, pending, primary_term: 0, met_older: false, replaced: 0, repairs: 0 }
    }

    pub async fn run(mut self, audited: Range<u64>) -> SearchResult<Polled> {
        if !self.is_still_empty().await? {
            self.catch_up(audited).await?;
        }
        let since = self.cursor.behind_since;
        self.cursor.behind_since = self.met_older.then(|| since.unwrap_or_else(Instant::now));
        Ok(Polled { cursor: self.cursor, changes: self.pending.changes, repairs: self.repairs })
    }

    /// A shard that has never had a document is not pinned to a replica yet. This pins it once it has one.
    async fn is_still_empty(&mut self) -> SearchResult<bool> {
        if self.cursor.part.is_pinned() || self.pending.end() > 0 {
            return Ok(false);
        }
        Ok(self.summary(&(0..NO_END)).await?.tally.count == 0)
    }

    async fn catch_up(&mut self, audited: Range<u64>) -> SearchResult<()> {
        self.fetch_newer().await?;
        if self.round.is_full() {
            return Ok(());
        }
        // Before the summary, which then shows every write that the audit may have met.
        let audit_differs = self.differs_within(audited.clone()).await?;
        let all = 0..self.cursor.next_seq_no.max(self.pending.end());
        let agrees = self.summary(&all).await?.tally.agrees_with(self.pending.tally(&all));
        let has_new_primary = self.primary_term > self.cursor.compared_term;

        if has_new_primary || (agrees && audit_differs) {
            let replaced_before = self.replaced;
            self.reconcile(std::slice::from_ref(&all)).await?;
            if !has_new_primary {
                self.repairs = self.replaced - replaced_before;
            }
            self.cursor.compared_term = if self.round.is_full() { 0 } else { self.primary_term };
        } else if agrees {
            return Ok(());
        } else {
            let differing = self.narrow_down(all).await?;
            self.reconcile(&differing).await?;
            if audit_differs {
                self.reconcile(&[audited]).await?;
            }
        }
        self.fetch_newer().await
    }

    fn reader(&self) -> PartReader<'_> {
        self.round.origin.reader(self.round.live, &self.cursor.part, self.cursor.position)
    }

    async fn summary(&mut self, range: &Range<u64>) -> SearchResult<ShardSummary> {
        let mut summary = tally::summary(self.reader(), range).await?;
        self.cursor.part.pin_to(summary.node.take());
        self.primary_term = summary.primary_term;
        Ok(summary)
    }

    async fn fetch_newer(&mut self) -> SearchResult<()> {
        while !self.round.is_full() {
            let size = self.reader().page_size();
            let newer = json!({"range": {SEQ_NO: {"gte": self.cursor.next_seq_no}}});
            let rows = self.reader().find(newer, size).await?;
            let is_last = rows.len() < size;
            for row in rows {
                if self.round.is_full() {
                    break;
                }
                let id = row.as_row().id().to_owned();
                self.cursor.next_seq_no = row.as_row().version().seq_no + 1;
                self.replace(&id, vec![row]);
            }
            if is_last {
                break;
            }
        }
        Ok(())
    }

    /// Gives small ranges, in order, outside of which the tallies agree.
    async fn narrow_down(&self, all: Range<u64>) -> SearchResult<Vec<Range<u64>>> {
        let mut width = all.end.div_ceil(FIRST_BUCKETS).next_power_of_two();
        let mut large = vec![all];
        let mut small = Vec::new();
        while !large.is_empty() {
            for ranges in std::mem::take(&mut large).chunks(RANGES_PER_HISTOGRAM) {
                for HistogramBucket { range, tally } in
                    tally::histogram(self.reader(), ranges, width).await?
                {
                    if tally.agrees_with(self.pending.tally(&range)) {
                        continue;
                    }
                    if width == 1 || tally.count <= FEW_DOCUMENTS {
                        small.push(range);
                    } else {
                        large.push(range);
                    }
                }
            }
            width = width.div_ceil(BUCKETS_PER_RANGE);
        }
        small.sort_unstable_by_key(|range| range.start);
        Ok(small)
    }

    async fn differs_within(&self, range: Range<u64>) -> SearchResult<bool> {
        let mut rest = Vec::from_iter((!range.is_empty()).then_some(range));
        while !rest.is_empty() {
            let compared = self.compare_page(&rest).await?;
            if !compared.differing_ids.is_empty() {
                return Ok(true);
            }
            rest = compared.rest;
        }
        Ok(false)
    }

    /// Makes the copy equal to the shard within the ranges, which are in order.
    async fn reconcile(&mut self, ranges: &[Range<u64>]) -> SearchResult<()> {
        for some in ranges.chunks(RANGES_PER_LIST) {
            let mut rest = some.to_vec();
            while !rest.is_empty() && !self.round.is_full() {
                let compared = self.compare_page(&rest).await?;
                self.fetch_by_id(&compared.differing_ids).await?;
                rest = compared.rest;
            }
        }
        Ok(())
    }

    async fn compare_page(&self, ranges: &[Range<u64>]) -> SearchResult<Compared> {
        let mut listed = self.reader().list(within(ranges)).await?;
        // A full page may end amid documents that share a number, so that number is left to the next.
        let end = listed.get(LIST_SIZE - 1).map_or(NO_END, |last| last.version.seq_no);
        if listed.first().is_some_and(|first| first.version.seq_no == end) {
            return Err(SearchFailure::malformed("a whole page has one sequence number"));
        }
        listed.retain(|document| document.version.seq_no < end);

        let mut surplus = BTreeMap::<Listed, isize>::new();
        for document in listed {
            *surplus.entry(document).or_default() += 1;
        }
        let table = self.round.table.read();
        let mut rest = Vec::new();
        for range in ranges {
            let middle = end.clamp(range.start, range.end);
            for row in self.pending.rows(&(range.start..middle), &table) {
                let held = Listed { version: row.version(), id: row.id().to_owned() };
                *surplus.entry(held).or_default() -= 1;
            }
            rest.extend((middle < range.end).then_some(middle..range.end));
        }
        surplus.retain(|_, surplus| *surplus != 0);
        Ok(Compared { differing_ids: surplus.into_keys().map(|listed| listed.id).collect(), rest })
    }

    /// A document that a listing lacks may only have been written again, so none is removed without this.
    async fn fetch_by_id(&mut self, ids: &[String]) -> SearchResult<()> {
        let mut left = Vec::from_iter(ids.chunks(self.reader().page_size()));
        while let Some(ids) = left.pop()
            && !self.round.is_full()
        {
            let rows = self.reader().find(json!({"ids": {"values": ids}}), LIST_SIZE).await?;
            if rows.len() == LIST_SIZE && ids.len() > 1 {
                left.extend(ids.chunks(ids.len().div_ceil(2)));
                continue;
            }
            let mut rows_by_id =
                BTreeMap::from_iter(ids.iter().map(|id| (id.as_str(), Vec::new())));
            for row in rows {
                let unasked = || SearchFailure::malformed("a hit has an id that was not requested");
                rows_by_id.get_mut(row.as_row().id()).ok_or_else(unasked)?.push(row);
            }
            for (id, rows) in rows_by_id {
                if !self.round.is_full() {
                    self.replace(id, rows);
                }
            }
        }
        Ok(())
    }

    /// `rows` are all that the shard has with this id.
    fn replace(&mut self, id: &str, rows: Vec<RowBuf>) {
        let table = self.round.table.read();
        let held = self.pending.versions_of(id, &table);
        let mut found = Vec::from_iter(rows.iter().map(|row| row.as_row().version()));
        found.sort_unstable();
        if found == held {
            return;
        }
        if let (Some(found), Some(held)) = (found.last(), held.last())
            && found < held
        {
            let is_lost = held.primary_term < self.primary_term
                || self.cursor.behind_since.is_some_and(|since| since.elapsed() > LONGEST_LAG);
            if !is_lost {
                self.met_older = true;
                return;
            }
        }
        self.round.changes_size.fetch_add(rows.iter().map(|row| table.size_of(row)).sum(), Relaxed);
        self.pending.replace(id, rows, &table);
        self.replaced += 1;
    }
}
