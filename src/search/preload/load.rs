//! Reads whole indices into a table.

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::follower;
use super::origin::Origin;
use super::part::{self, Part};
use super::read::{Reader, Sources, refusal};
use super::row::Row;
use super::table::Table;
use super::terms::Terms;
use crate::config::Size;
use crate::rules::KeySet;
use crate::search::failure::SearchFailure;
use crate::search::live::LiveLookup;
use crate::search::plan::{Matcher, Plan};

/// Leaves some of the default `concurrency` to the lookups.
pub const PARTS_AT_ONCE: usize = 3;

pub enum Loaded {
    Whole(Box<Table>),
    /// With the error to give for it.
    TooLarge(SearchFailure),
}

pub async fn load(
    live: &LiveLookup,
    origin: &Origin,
    max_size: Size,
) -> Result<Loaded, SearchFailure> {
    let plan = &origin.plan;
    let by_shard = plan.lookup.routing.as_ref().map(|_| "`routing` confines each to a shard");
    if let Some(reason) = by_shard.or(plan.why_only_the_server_matches()) {
        return Err(refusal(
            plan,
            format!("needs keys that inlay can match itself, but {reason}; use `cache` instead"),
        ));
    }
    let parts = match origin.filter {
        Some(_) => follower::parts(live, origin).await?,
        None => part::for_one_load(live, plan).await?,
    };
    match Load::new(live, origin, &parts, max_size).run(Sources::With).await {
        // A page of a scroll cannot be asked for again in smaller pieces, but documents can.
        Err(failure) if failure.may_lie_with_documents() => {
            let (lookup, reason) = (&plan.lookup.name, failure.to_string());
            tracing::warn!(
                lookup,
                reason,
                "a page of the index failed, so its documents are listed and then fetched by id"
            );
            Load::new(live, origin, &parts, max_size).run(Sources::Without).await
        }
        result => result,
    }
}

pub fn too_large(plan: &Plan, max_size: Size, needed: usize) -> SearchFailure {
    let (index, needed) = (&plan.lookup.index, Size(needed));
    refusal(
        plan,
        format!(
            "`{index}` does not fit in {max_size}, and needs about {needed}; raise `max_size`, copy less, or use `cache` instead"
        ),
    )
}

struct Load<'a> {
    readers: Vec<Reader<'a>>,
    max_size: Size,
    progress: Mutex<Progress>,
}

struct Progress {
    table: Table,
    /// The size of rows that wait for their sources.
    waiting: usize,
    documents_seen: usize,
    /// How many documents each part has, once it is begun.
    totals: Vec<Option<usize>>,
}

impl<'a> Load<'a> {
    fn new(live: &'a LiveLookup, origin: &'a Origin, parts: &'a [Part], max_size: Size) -> Self {
        let readers =
            parts.iter().zip(0..).map(|(part, position)| origin.reader(live, part, position));
        let table = Table::new(origin.plan.clone(), parts.to_vec());
        let progress =
            Progress { table, waiting: 0, documents_seen: 0, totals: vec![None; parts.len()] };
        Self { readers: readers.collect(), max_size, progress: progress.into() }
    }

    async fn run(self, sources: Sources) -> Result<Loaded, SearchFailure> {
        let reads =
            Vec::from_iter(self.readers.iter().map(|reader| self.read_part(reader, sources)));
        let result = stream::iter(reads).buffer_unordered(PARTS_AT_ONCE).try_collect::<()>().await;
        let progress = self.progress.into_inner();
        match result {
            Ok(()) => Ok(Loaded::Whole(progress.table.into())),
            Err(failure) if progress.size() > self.max_size.0 => Ok(Loaded::TooLarge(failure)),
            Err(failure) => Err(failure),
        }
    }

    async fn read_part(&self, reader: &Reader<'_>, sources: Sources) -> Result<(), SearchFailure> {
        let (mut sieve, mut unread) = (Sieve::new(reader), Vec::new());
        let take = |rows: Vec<Row>, total| {
            let mut progress = self.progress.lock();
            progress.totals[reader.position as usize] = Some(total);
            for row in rows {
                progress.documents_seen += 1;
                if sieve.as_mut().is_some_and(|sieve| !sieve.keeps(&row)) {
                    continue;
                }
                if sources == Sources::With {
                    progress.table.insert(row);
                } else {
                    progress.waiting += row.size();
                    unread.push(row);
                }
                progress.check_size(self.max_size)?;
            }
            Ok(())
        };
        reader.scroll(sources, take).await?;
        for rows in unread.chunks_mut(reader.page_size()) {
            self.progress.lock().waiting -= rows.iter().map(Row::size).sum::<usize>();
            reader.read_sources(rows).await?;
            let mut progress = self.progress.lock();
            for row in rows {
                progress.table.insert(std::mem::take(row));
                progress.check_size(self.max_size)?;
            }
        }
        Ok(())
    }
}

impl Progress {
    fn size(&self) -> usize {
        self.table.size() + self.waiting
    }

    fn check_size(&self, max_size: Size) -> Result<(), SearchFailure> {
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
struct Sieve<'a> {
    matcher: &'a Matcher,
    enough: usize,
    terms: KeySet,
    /// In the order of `terms`.
    counts: Vec<u16>,
}

impl<'a> Sieve<'a> {
    fn new(reader: &Reader<'a>) -> Option<Self> {
        let (matcher, enough) =
            (reader.plan.matcher(reader.part.group), reader.plan.lookup.hits.page_size());
        (reader.part.is_in_order && matcher.is_decided_by_terms()).then(|| Self {
            matcher,
            enough,
            terms: KeySet::default(),
            counts: Vec::new(),
        })
    }

    fn keeps(&mut self, row: &Row) -> bool {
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
