//! Reads the documents of one part as rows. No single document can stop it.

use std::ops::Range;

use serde_json::{Value, json};
use smallvec::SmallVec;

use super::filter::FollowedFilter;
use super::part::IndexPart;
use super::row::{DocumentVersion, RowBuf};
use super::terms::Terms;
use crate::rules::Answer;
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::{Hit, LiveLookup, Page, Paging, Search, UNIQUE_ORDER, read_pages};
use crate::search::plan::{Cells, Plan, query};

pub const SEQ_NO: &str = "_seq_no";
pub const MAX_PAGE_SIZE: usize = 1000;
/// For a load. Larger pages would spare the server little more.
const MAX_LARGE_PAGE_SIZE: usize = 4000;
/// Above every sequence number, which the server holds as a signed long.
pub const NO_END: u64 = i64::MAX as u64;
/// More than share one sequence number or one id, since an index has at most 1,024 shards to shrink.
pub const LIST_SIZE: usize = 2000;

#[derive(Clone, Copy)]
pub struct PartReader<'a> {
    pub live: &'a LiveLookup,
    pub plan: &'a Plan,
    pub part: &'a IndexPart,
    pub position: u32,
    /// `None` unless the copy follows its index.
    pub filter: Option<&'a FollowedFilter>,
    pub paging: Paging,
}

/// A document without its contents.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub version: DocumentVersion,
    pub id: String,
}

/// Which of a part's documents a load reads in one scroll, and what else its first page tells.
pub struct Selection {
    pub filter: Value,
    pub aggregations: Option<Value>,
}

impl Selection {
    pub fn all() -> Self {
        Self { filter: json!({"match_all": {}}), aggregations: None }
    }
}

/// Whether a search fetches what the lookup copies.
#[derive(Clone, Copy, PartialEq)]
pub enum Sources {
    With,
    Without,
}

pub fn page_size(live: &LiveLookup) -> usize {
    (live.sizer.lock().hits_per_request() / 2).clamp(1, MAX_PAGE_SIZE)
}

/// More than [`MAX_PAGE_SIZE`] if the documents are so small that there is ample room for that.
pub fn large_page_size(live: &LiveLookup) -> usize {
    let roomy = live.sizer.lock().hits_per_request() / 4;
    page_size(live).max(roomy.min(MAX_LARGE_PAGE_SIZE))
}

impl PartReader<'_> {
    pub fn page_size(&self) -> usize {
        page_size(self.live)
    }

    /// Calls `take` with each page of the selection, and with how many hits there are in all.
    pub async fn read_all(
        &self,
        selection: &Selection,
        sources: Sources,
        page_size: usize,
        take: impl FnMut(&Page<'_>, usize) -> SearchResult<()>,
    ) -> SearchResult<()> {
        let mut body = self.body(selection.filter.clone(), page_size, "_doc", sources);
        if let Some(aggregations) = &selection.aggregations {
            body["aggs"] = aggregations.clone();
        }
        read_pages(&self.live.client, self.plan, self.part.address(), self.paging, body, take).await
    }

    /// Gives up to `size` rows, in the order of their sequence numbers.
    pub async fn find(&self, filter: Value, size: usize) -> SearchResult<Vec<RowBuf>> {
        match self.find_once(filter.clone(), size, Sources::With, true).await {
            Err(failure) if failure.may_lie_with_documents() => {
                // The documents may have grown since the size of a page was chosen.
                self.live.sample(self.plan).await;
                let mut rows = self.find_once(filter, size, Sources::Without, false).await?;
                self.read_sources(&mut rows).await?;
                Ok(rows)
            }
            result => result,
        }
    }

    /// Gives rows their answers, in ever smaller requests until a document that fails stands alone.
    pub async fn read_sources(&self, rows: &mut [RowBuf]) -> SearchResult<()> {
        let mut left = Vec::from_iter(rows.chunks_mut(self.page_size()));
        while let Some(rows) = left.pop() {
            let ids = Vec::from_iter(rows.iter().map(|row| row.as_row().id()));
            let ids = json!({"ids": {"values": ids}});
            match self.find_once(ids, rows.len() + 1, Sources::With, rows.len() > 1).await {
                // With more, documents share an id, and cannot be told apart.
                Ok(found) if found.len() <= rows.len() => {
                    for row in rows {
                        let mut same = found.iter().filter(|other| other.as_row() == row.as_row());
                        let only = same.next().filter(|_| same.next().is_none());
                        row.answer = only.and_then(|other| other.answer.clone());
                    }
                }
                Err(failure) if !failure.may_lie_with_documents() => return Err(failure),
                _ if rows.len() == 1 => {}
                _ => left.extend(rows.chunks_mut(rows.len().div_ceil(2))),
            }
        }
        Ok(())
    }

    /// Gives up to [`LIST_SIZE`] documents, in the order of their sequence numbers.
    pub async fn list(&self, filter: Value) -> SearchResult<Vec<Listed>> {
        let mut body = self.bare_body(filter, LIST_SIZE);
        body["sort"] = json!([SEQ_NO]);
        body["_source"] = json!(false);
        body["seq_no_primary_term"] = json!(true);
        let listed =
            |hit: &Hit<'_>| Some(Listed { version: version_of(hit)?, id: hit.id()?.into() });
        let all =
            self.search(&body, |page| page.hits.iter().map(listed).collect::<Option<_>>()).await?;
        all.ok_or_else(|| SearchFailure::malformed("a hit lacks its sequence number"))
    }

    /// Runs aggregations over the documents that pass `filter`.
    pub async fn aggregate(&self, filter: Value, aggregations: Value) -> SearchResult<Value> {
        let mut body = self.bare_body(filter, 0);
        body["aggs"] = aggregations;
        self.search(&body, |page| page.aggregations()).await?
    }

    async fn search<T>(&self, body: &Value, read: impl FnOnce(Page<'_>) -> T) -> SearchResult<T> {
        self.live.client.search(self.plan, self.part.address(), body, read).await
    }

    /// A search that `is_divisible` fails at a smaller reply, which bounds the memory of those under way.
    async fn find_once(
        &self,
        filter: Value,
        size: usize,
        sources: Sources,
        is_divisible: bool,
    ) -> SearchResult<Vec<RowBuf>> {
        let body = self.body(filter, size, SEQ_NO, sources);
        if !is_divisible {
            return self.search(&body, |page| self.rows_of(&page, sources)).await?;
        }
        let search = Search::new(self.plan, self.part.address(), &body);
        let reply = self.live.client.multi_search([&search], 0).await;
        let item = self.live.client.read_items(&reply, 1)?.remove(0);
        self.rows_of(&item.into_page(self.plan, sources == Sources::With)?, sources)
    }

    fn documents(&self, filter: Value, size: usize) -> Value {
        let mut body =
            query::documents(self.plan, self.part.group, size, self.part.confine(filter));
        if let Some(followed) = self.filter {
            body["query"]["bool"]["filter"] = json!(followed.for_server);
        }
        body
    }

    /// A search that fetches nothing of its documents.
    fn bare_body(&self, filter: Value, size: usize) -> Value {
        json!({"size": size, "track_total_hits": false, "query": self.documents(filter, size)["query"].take()})
    }

    /// What comes before the lookup's own sort, which is then there only for its values.
    fn leading_sort<'o>(&self, order_if_followed: &'o str) -> SmallVec<[&'o str; 3]> {
        match self.paging {
            Paging::PointInTime => UNIQUE_ORDER.into(),
            Paging::Scroll => self.filter.iter().map(|_| order_if_followed).collect(),
        }
    }

    /// A followed part is sorted by `order`.
    fn body(&self, filter: Value, size: usize, order: &str, sources: Sources) -> Value {
        let mut body = self.documents(filter, size);
        if sources == Sources::Without {
            body["_source"] = json!(false);
            self.plan.matcher(self.part.group).ask_for_cells(&mut body);
        }
        let leading = self.leading_sort(order);
        if !leading.is_empty() {
            let own = self.plan.sort.iter().cloned();
            body["sort"] = leading.into_iter().map(Value::from).chain(own).collect();
        }
        if let Some(followed) = self.filter {
            body["seq_no_primary_term"] = json!(true);
            followed.ask_for_cells(&mut body);
        }
        body
    }

    pub fn rows_of(&self, page: &Page<'_>, sources: Sources) -> SearchResult<Vec<RowBuf>> {
        let mut rows = Vec::with_capacity(page.hits.len());
        let mut cells = Vec::new();
        for hit in &page.hits {
            cells.clear();
            let mut row = self.row_of(hit, &mut cells).ok_or_else(|| {
                let name = hit.name();
                self.plan.cannot_preload(format!("the keys of the document {name} are too many, or cannot be read; use `cache` instead"))
            })?;
            if sources == Sources::With {
                row.answer =
                    Some(hit.copy(&self.plan.lookup).map_or_else(Answer::from, Answer::Hit));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn row_of(&self, hit: &Hit<'_>, cells: &mut Vec<u8>) -> Option<RowBuf> {
        let matcher = self.plan.matcher(self.part.group);
        matcher.read_cells(&hit.values(), cells)?;
        let cells = Cells(cells);
        Terms::of(matcher, cells)?;
        let skipped = self.leading_sort(SEQ_NO).len();
        let mut rank = self.plan.ranking.rank(hit.sort_values(), skipped, Some(&hit.values()))?;
        self.plan.ranking.insert_least_width(&mut rank, self.part.group, cells);
        let Some(followed) = self.filter else {
            return RowBuf::new(self.position, &hit.id()?, &rank, cells, None, &[]);
        };
        let time_cells = followed.read_cells(hit)?;
        RowBuf::new(self.position, &hit.id()?, &rank, cells, Some(version_of(hit)?), &time_cells)
    }
}

fn version_of(hit: &Hit<'_>) -> Option<DocumentVersion> {
    Some(DocumentVersion {
        primary_term: hit.primary_term?,
        seq_no: hit.sequence_number?.try_into().ok()?,
    })
}

/// Matches the documents whose sequence numbers lie in any of the ranges.
pub fn within(ranges: &[Range<u64>]) -> Value {
    let clause =
        |range: &Range<u64>| json!({"range": {SEQ_NO: {"gte": range.start, "lt": range.end}}});
    json!({"bool": {"should": Vec::from_iter(ranges.iter().map(clause))}})
}
