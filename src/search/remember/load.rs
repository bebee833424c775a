//! Reads whole indices into a table.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;

use super::part::{self, Part};
use super::poll;
use super::read::{Reader, Sources, refusal};
use super::row::Row;
use super::table::Table;
use crate::config::{self, Size};
use crate::rules::KeySet;
use crate::search::ask::LiveLookup;
use crate::search::failure::Failure;
use crate::search::plan::{Matcher, Plan};

/// Leaves some of the default `concurrency` to the lookups.
pub const PARTS_AT_ONCE: usize = 3;

pub enum Loaded {
    Whole(Box<Table>),
    /// With the error to give for it.
    TooLarge(Failure),
}

pub async fn load(
    live: &LiveLookup,
    plan: &Arc<Plan>,
    config: config::Preload,
) -> Result<Loaded, Failure> {
    let by_shard = plan.lookup.routing.as_ref().map(|_| "`routing` confines each to a shard");
    if let Some(reason) = by_shard.or(plan.why_only_the_server_matches()) {
        return Err(refusal(
            plan,
            format!("needs keys that inlay can match itself, but {reason}; use `cache` instead"),
        ));
    }
    let parts = match config.follow {
        Some(_) => poll::parts(live, plan).await?,
        None => part::for_one_load(live, plan).await?,
    };
    match Load::new(live, plan, &parts, config).run(Sources::With).await {
        // A page of a scroll cannot be asked for again in smaller pieces, but documents can.
        Err(failure) if failure.may_lie_with_documents() => {
            let (lookup, reason) = (&plan.lookup.name, failure.to_string());
            tracing::warn!(
                lookup,
                reason,
                "a page of the index failed, so its documents are listed and then fetched by id"
            );
            Load::new(live, plan, &parts, config).run(Sources::Without).await
        }
        result => result,
    }
}

pub fn too_large(plan: &Plan, max_size: Size, needed: usize) -> Failure {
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
    fn new(
        live: &'a LiveLookup,
        plan: &'a Arc<Plan>,
        parts: &'a [Part],
        config: config::Preload,
    ) -> Self {
        let is_followed = config.follow.is_some();
        let readers = parts.iter().zip(0..).map(|(part, position)| Reader {
            live,
            plan,
            part,
            position,
            is_followed,
        });
        let table = Table::new(plan.clone(), parts.to_vec());
        let progress =
            Progress { table, waiting: 0, documents_seen: 0, totals: vec![None; parts.len()] };
        Self { readers: readers.collect(), max_size: config.max_size, progress: progress.into() }
    }

    async fn run(self, sources: Sources) -> Result<Loaded, Failure> {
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

    async fn read_part(&self, reader: &Reader<'_>, sources: Sources) -> Result<(), Failure> {
        let (mut sieve, mut unread) = (Sieve::new(reader), Vec::new());
        let take = |mut rows: Vec<Row>, total| {
            let mut progress = self.progress.lock();
            progress.totals[reader.position as usize] = Some(total);
            progress.documents_seen += rows.len();
            rows.retain(|row| sieve.as_mut().is_none_or(|sieve| sieve.keeps(row)));
            if sources == Sources::With {
                rows.into_iter().for_each(|row| _ = progress.table.insert(row));
            } else {
                progress.waiting += rows.iter().map(Row::size).sum::<usize>();
                unread.extend(rows);
            }
            progress.check_size(self.max_size)
        };
        reader.scroll(sources, take).await?;
        for rows in unread.chunks_mut(reader.page_size()) {
            self.progress.lock().waiting -= rows.iter().map(Row::size).sum::<usize>();
            reader.read_sources(rows).await?;
            let mut progress = self.progress.lock();
            rows.iter_mut().for_each(|row| _ = progress.table.insert(std::mem::take(row)));
            progress.check_size(self.max_size)?;
        }
        Ok(())
    }
}

impl Progress {
    fn size(&self) -> usize {
        self.table.size() + self.waiting
    }

    fn check_size(&self, max_size: Size) -> Result<(), Failure> {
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
        let mut is_needed = false;
        for term in self.matcher.terms(row.cells(), &self.matcher.with_terms).unwrap_or_default() {
            let number = self.terms.insert(term.as_key());
            self.counts.resize(self.terms.len(), 0);
            is_needed |= usize::from(self.counts[number]) < self.enough;
            self.counts[number] = self.counts[number].saturating_add(1);
        }
        is_needed
    }
}
