//! Reads whole indices into a table.

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::halves::Halves;
use super::origin::{CopyOrigin, cannot_follow};
use super::part::{self, IndexPart};
use super::read::{self, MAX_PAGE_SIZE, NO_END, PartReader, SEQ_NO, Selection, Sources};
use super::row::{Row, RowBuf};
use super::table::Table;
use super::tally;
use super::terms::Terms;
use crate::config::Size;
use crate::failure::Failure;
use crate::rules::KeySet;
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::{LiveLookup, Page, Paging};
use crate::search::plan::{Matcher, Plan};

/// Leaves some of the default `concurrency` to the lookups.
pub const PARTS_AT_ONCE: usize = 3;

/// Why a load or a round of polls was of no use.
pub enum Interruption {
    Failed(SearchFailure),
    /// With the error to give for it.
    TooLarge(SearchFailure),
    IndicesChanged,
}

impl From<SearchFailure> for Interruption {
    fn from(failure: SearchFailure) -> Self {
        Self::Failed(failure)
    }
}

pub async fn load(
    live: &LiveLookup,
    origin: &CopyOrigin,
    max_size: Size,
) -> Result<Table, Interruption> {
    let plan = &origin.plan;
    let by_shard = plan.lookup.routing.as_ref().map(|_| "`routing` confines each key to a shard");
    let counted =
        plan.lookup.aggregates().then_some("only the search cluster counts and aggregates");
    if let Some(reason) = by_shard.or(counted).or(plan.why_only_the_server_matches()) {
        let message = format!(
            "needs lookup keys that inlay can match itself, but {reason}; use `cache` instead"
        );
        return Err(plan.cannot_preload(message).into());
    }
    let (mut parts, mut halves) = match origin.filter {
        Some(_) => followed_parts(live, origin).await?,
        None => (part::for_one_load(live, plan).await?, None),
    };
    let mut paging = Paging::Scroll;
    let mut sources = Sources::With;
    let mut page_size = read::large_page_size(live);
    loop {
        let is_halved = halves.is_some();
        let loader = Loader::new(live, origin, &parts, halves.take(), paging, max_size);
        match loader.run(sources, page_size).await {
            // The halves may have seen different moments. Any other failure comes again.
            Err(Interruption::Failed(_)) if is_halved => {}
            Err(Interruption::Failed(SearchFailure::NoScroll)) => {
                paging = Paging::PointInTime;
                page_size = page_size.min(MAX_PAGE_SIZE);
                parts.iter_mut().for_each(|part| part.is_in_order = false);
            }
            // The index may have a lower `max_result_window`, or larger documents than its first.
            Err(Interruption::Failed(failure))
                if page_size > MAX_PAGE_SIZE
                    && (failure.is_about_size()
                        || matches!(failure, SearchFailure::Cluster(Failure::NeedsFix(_)))) =>
            {
                page_size = MAX_PAGE_SIZE;
            }
            // A page of a scroll cannot be asked for again in smaller pieces, but documents can.
            Err(Interruption::Failed(failure))
                if sources == Sources::With && failure.may_lie_with_documents() =>
            {
                let message = "a page of the index failed, so its documents are listed and then fetched by id";
                tracing::warn!(
                    lookup = plan.lookup.name,
                    reason = failure.to_string(),
                    "{message}"
                );
                sources = Sources::Without;
                page_size = MAX_PAGE_SIZE;
            }
            result => return result,
        }
    }
}

/// The shards to follow, each pinned to a replica, and the halves of a lone one. Fails if the server
/// cannot tell what has changed in them.
async fn followed_parts(
    live: &LiveLookup,
    origin: &CopyOrigin,
) -> SearchResult<(Vec<IndexPart>, Option<Halves>)> {
    let plan = &origin.plan;
    let mut parts =
        part::shards(live, plan).await?.map_err(|reason| cannot_follow(plan, reason))?;
    let mut tallies = Vec::new();
    for part in &mut parts {
        match tally::summary(origin.reader(live, part, 0), &(0..NO_END)).await {
            Ok(summary) => {
                part.pin_to(summary.node);
                tallies.push(summary.tally);
            }
            Err(SearchFailure::SearchRefused(error)) if error.is_bad_request() => {
                let reason = format!(
                    "the search cluster cannot search `{SEQ_NO}` ({}); enable it",
                    error.reason
                );
                return Err(cannot_follow(plan, &reason));
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok((parts, Halves::of(&tallies)))
}

pub fn too_large(plan: &Plan, max_size: Size, needed: usize) -> SearchFailure {
    let index = &plan.lookup.index;
    let lack = format!("`{index}` does not fit in {max_size}, and needs about {}", Size(needed));
    plan.cannot_preload(format!("{lack}; raise `max_size`, copy less, or use `cache` instead"))
}

struct Loader<'a> {
    scrolls: Vec<Scroll<'a>>,
    halves: Option<Halves>,
    max_size: Size,
    state: Mutex<LoadState>,
}

/// Reads a part, or one half of it.
struct Scroll<'a> {
    reader: PartReader<'a>,
    selection: Selection,
}

struct LoadState {
    table: Table,
    /// The size of rows that wait for their sources.
    waiting: usize,
    documents_seen: usize,
    /// How many documents each scroll has, once it is begun.
    totals: Vec<Option<usize>>,
}

impl<'a> Loader<'a> {
    fn new(
        live: &'a LiveLookup,
        origin: &'a CopyOrigin,
        parts: &'a [IndexPart],
        halves: Option<Halves>,
        paging: Paging,
        max_size: Size,
    ) -> Self {
        let mut scrolls = Vec::new();
        for (part, position) in parts.iter().zip(0..) {
            let reader = PartReader { paging, ..origin.reader(live, part, position) };
            let selections = match &halves {
                Some(halves) => halves.selections().into(),
                None => vec![Selection::all()],
            };
            scrolls.extend(selections.into_iter().map(|selection| Scroll { reader, selection }));
        }
        let table = Table::new(origin.plan.clone(), parts.to_vec());
        let state =
            LoadState { table, waiting: 0, documents_seen: 0, totals: vec![None; scrolls.len()] };
        Self { scrolls, halves, max_size, state: state.into() }
    }

    async fn run(self, sources: Sources, page_size: usize) -> Result<Table, Interruption> {
        let numbers = 0..self.scrolls.len();
        let reads = Vec::from_iter(numbers.map(|number| self.read(number, sources, page_size)));
        let result = stream::iter(reads).buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await;
        let state = self.state.into_inner();
        match result {
            Ok(()) => Ok(state.table),
            Err(failure) if state.size() > self.max_size.0 => Err(Interruption::TooLarge(failure)),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn read(&self, number: usize, sources: Sources, page_size: usize) -> SearchResult<()> {
        let Scroll { reader, selection } = &self.scrolls[number];
        let mut top_k = TopK::new(reader);
        let mut unread = Vec::new();
        let take = |page: &Page<'_>, total| {
            let rows = reader.rows_of(page, sources)?;
            let mut state = self.state.lock();
            let is_first = state.totals[number].replace(total).is_none();
            if let Some(halves) = self.halves.as_ref().filter(|_| is_first) {
                halves.check_first_page(page)?;
            }
            for row in rows {
                state.documents_seen += 1;
                if top_k.as_mut().is_some_and(|top_k| !top_k.keeps(row.as_row())) {
                    continue;
                }
                if sources == Sources::With {
                    state.table.insert(&row);
                } else {
                    state.waiting += row.size();
                    unread.push(row);
                }
                state.check_size(self.max_size)?;
            }
            Ok(())
        };
        reader.read_all(selection, sources, page_size, take).await?;
        for rows in unread.chunks_mut(reader.page_size()) {
            self.state.lock().waiting -= rows.iter().map(RowBuf::size).sum::<usize>();
            reader.read_sources(rows).await?;
            let mut state = self.state.lock();
            for row in rows {
                state.table.insert(&std::mem::take(row));
                state.check_size(self.max_size)?;
            }
        }
        Ok(())
    }
}

impl LoadState {
    fn size(&self) -> usize {
        self.table.size() + self.waiting
    }

    fn check_size(&self, max_size: Size) -> SearchResult<()> {
        if self.size() <= max_size.0 {
            return Ok(());
        }
        let begun = || self.totals.iter().flatten();
        let documents =
            begun().sum::<usize>() as f64 * self.totals.len() as f64 / begun().count() as f64;
        let needed = self.size() as f64 * documents / self.documents_seen as f64;
        Err(too_large(&self.table.plan, max_size, needed as usize))
    }
}

/// Drops the documents that no key can get, since each of their terms already has enough better ones.
struct TopK<'a> {
    matcher: &'a Matcher,
    enough: usize,
    terms: KeySet,
    /// In the order of `terms`.
    counts: Vec<u16>,
}

impl<'a> TopK<'a> {
    fn new(reader: &PartReader<'a>) -> Option<Self> {
        let matcher = reader.plan.matcher(reader.part.group);
        let enough = reader.plan.lookup.hits.page_size();
        let top_k = Self { matcher, enough, terms: KeySet::default(), counts: Vec::new() };
        (reader.part.is_in_order && matcher.is_decided_by_terms()).then_some(top_k)
    }

    fn keeps(&mut self, row: Row<'_>) -> bool {
        let Terms { sole_coordinate, terms } =
            Terms::of(self.matcher, row.cells()).unwrap_or_default();
        // Such terms do not tell which keys the document answers.
        if sole_coordinate.is_some() {
            return true;
        }
        let mut is_needed = false;
        for term in terms {
            let number = self.terms.insert(term.as_key());
            self.counts.resize(self.terms.len(), 0);
            is_needed |= usize::from(self.counts[number]) < self.enough;
            self.counts[number] = self.counts[number].saturating_add(1);
        }
        is_needed
    }
}
