//! Reads the documents of one part as rows. No single document can stop it.

use serde_json::{Value, json};

use super::part::Part;
use super::row::Row;
use crate::rules::Answer;
use crate::search::ask::{Hit, LiveLookup, Page, Search, scroll};
use crate::search::failure::Failure;
use crate::search::plan::{Cells, Plan, query};

const MAX_PAGE_SIZE: usize = 1000;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub live: &'a LiveLookup,
    pub plan: &'a Plan,
    pub part: &'a Part,
    pub position: u32,
    /// Whether rows get their sequence numbers.
    pub is_followed: bool,
}

/// Whether a search fetches what the lookup copies.
#[derive(Clone, Copy, PartialEq)]
pub enum Sources {
    With,
    Without,
}

impl Reader<'_> {
    pub fn page_size(&self) -> usize {
        (self.live.hits_per_request() / 2).clamp(1, MAX_PAGE_SIZE)
    }

    /// Calls `take` with each page's rows, and with how many there are in all.
    pub async fn scroll(
        &self,
        sources: Sources,
        mut take: impl FnMut(Vec<Row>, usize) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let size = if sources == Sources::With { self.page_size() } else { MAX_PAGE_SIZE };
        let body = self.body(json!({"match_all": {}}), size, "_doc", sources);
        let take = |page: &Page<'_>, total| take(self.rows_of(page, sources)?, total);
        scroll(&self.live.client, self.plan, self.part.target(self.plan), body, take).await
    }

    /// Gives up to `size` rows, in the order of their sequence numbers.
    pub async fn find(&self, filter: Value, size: usize) -> Result<Vec<Row>, Failure> {
        match self.find_once(filter.clone(), size, Sources::With).await {
            Err(failure) if failure.may_lie_with_documents() => {
                let mut rows = self.find_once(filter, size, Sources::Without).await?;
                self.read_sources(&mut rows).await?;
                Ok(rows)
            }
            result => result,
        }
    }

    /// Gives rows their answers, in ever smaller requests until a document that fails stands alone.
    pub async fn read_sources(&self, rows: &mut [Row]) -> Result<(), Failure> {
        let mut left = Vec::from_iter(rows.chunks_mut(self.page_size()));
        while let Some(rows) = left.pop() {
            let ids = json!({"ids": {"values": Vec::from_iter(rows.iter().map(Row::id))}});
            match self.find_once(ids, rows.len() + 1, Sources::With).await {
                // With more, two indices share an id, and their documents cannot be told apart.
                Ok(found) if found.len() <= rows.len() => {
                    for row in rows {
                        let mut same = found.iter().filter(|other| other.is_same_as(row));
                        row.answer = same
                            .next()
                            .filter(|_| same.next().is_none())
                            .and_then(|other| other.answer.clone());
                    }
                }
                Err(failure) if !failure.may_lie_with_documents() => return Err(failure),
                _ if rows.len() == 1 => {}
                _ => left.extend(rows.chunks_mut(rows.len().div_ceil(2))),
            }
        }
        Ok(())
    }

    /// Runs aggregations over the documents that pass `filter`.
    pub async fn aggregate(&self, filter: Value, aggregations: Value) -> Result<Value, Failure> {
        let mut body = query::documents(self.plan, self.part.group, 0, self.part.confine(filter));
        body.as_object_mut()
            .into_iter()
            .for_each(|body| body.retain(|name, _| name == "size" || name == "query"));
        body["aggs"] = aggregations;
        let search = Search::at(self.part.target(self.plan), &body);
        self.live.client.search(search, |item| item.into_page(self.plan)?.aggregations()).await
    }

    async fn find_once(
        &self,
        filter: Value,
        size: usize,
        sources: Sources,
    ) -> Result<Vec<Row>, Failure> {
        let search =
            Search::at(self.part.target(self.plan), &self.body(filter, size, "_seq_no", sources));
        let read = self.live.client.search(search, |item| match sources {
            Sources::With => self.rows_of(&item.into_page(self.plan)?, sources),
            Sources::Without => self.rows_of(&item.into_page_without_source(self.plan)?, sources),
        });
        read.await
    }

    /// A followed part is sorted by `order`. The lookup's own sort comes after it, for its values.
    fn body(&self, filter: Value, size: usize, order: &str, sources: Sources) -> Value {
        let mut body =
            query::documents(self.plan, self.part.group, size, self.part.confine(filter));
        if self.is_followed {
            body["sort"] =
                [json!(order)].into_iter().chain(self.plan.sort.iter().cloned()).collect();
            body["seq_no_primary_term"] = json!(true);
        }
        if sources == Sources::Without {
            body["_source"] = json!(false);
            self.plan.matcher(self.part.group).ask_for_cells(&mut body);
        }
        body
    }

    fn rows_of(&self, page: &Page<'_>, sources: Sources) -> Result<Vec<Row>, Failure> {
        let (mut rows, mut cells) = (Vec::with_capacity(page.hits().len()), Vec::new());
        for hit in page.hits() {
            cells.clear();
            let mut row = self.row_of(hit, &mut cells).ok_or_else(|| {
                let name = hit.name();
                refusal(self.plan, format!("the keys of the document {name} are too many, or cannot be read; use `cache` instead"))
            })?;
            if sources == Sources::With {
                row.answer =
                    Some(hit.copy(&self.plan.lookup).map_or_else(Answer::from, Answer::Hit));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    fn row_of(&self, hit: &Hit<'_>, cells: &mut Vec<u8>) -> Option<Row> {
        let matcher = self.plan.matcher(self.part.group);
        matcher.read_cells(&hit.values(), cells)?;
        matcher.terms(Cells(cells), &matcher.with_terms)?;
        let rank = self.plan.ranking.rank(hit.sort_values(), self.is_followed.into())?;
        let number = if self.is_followed { hit.sequence_number()? } else { 0 };
        Row::new((self.position, number), &hit.id()?, &rank, Cells(cells))
    }
}

pub fn refusal(plan: &Plan, message: String) -> Failure {
    Failure::setup(format!("{}.preload", plan.lookup.config_key), message)
}
