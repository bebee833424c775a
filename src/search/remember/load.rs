//! Reads a whole index into a table.

use std::sync::Arc;

use serde_json::json;

use super::table::{Origin, Table};
use crate::budget::Budget;
use crate::config::Size;
use crate::rules::{Answer, KeySet, Term};
use crate::search::Halt;
use crate::search::ask::{Fetch, LiveLookup, Page, fetch, scroll};
use crate::search::failure::Failure;
use crate::search::plan::{Group, Plan, terms};

const MAX_PAGE_SIZE: usize = 1000;

pub struct Loader<'a> {
    pub live: &'a Arc<LiveLookup>,
    pub plan: &'a Plan,
    pub max_size: Size,
}

impl Loader<'_> {
    pub async fn load(&self) -> Result<Table, Failure> {
        let by_shard = self
            .plan
            .lookup
            .routing
            .as_ref()
            .map(|_| "`routing` confines each to a shard".to_owned());
        if let Some(reason) = by_shard.or_else(|| terms::inexactness(self.plan)) {
            return Err(self.refuse(format!("needs exact keys, but {reason}; use `cache` instead")));
        }
        match self.read_documents().await {
            Err(failure)
                if failure.is_about_size() || matches!(failure, Failure::UnreadableDocument) =>
            {
                let (lookup, reason) = (&self.plan.lookup.name, failure.to_string());
                tracing::warn!(
                    lookup,
                    reason,
                    "a page of the index failed, so it is preloaded key by key"
                );
                self.read_key_by_key().await
            }
            result => result,
        }
    }

    async fn read_documents(&self) -> Result<Table, Failure> {
        let lookup = &*self.plan.lookup;
        let mut table = Table::default();
        let page_size = (self.live.hits_per_request() / 2).clamp(1, MAX_PAGE_SIZE);
        for (group, number) in self.plan.groups.iter().zip(0..) {
            let search = terms::search(self.plan, group, page_size, json!({"match_all": {}}));
            let (mut seen, mut total) = (0, None);
            let take = |page: &Page<'_>| {
                total = total.or(page.total());
                for (position, hit) in page.hits().iter().enumerate() {
                    let (copied, origin) =
                        (hit.copy(lookup), Origin { group: number, order: page.order() });
                    for term in self.terms_of(group, page, position)? {
                        table.add_hit(lookup, &term, &copied, origin);
                    }
                    seen += 1;
                    self.check_size(&table, total.unwrap_or(seen) as f64 / seen as f64)?;
                }
                Ok(())
            };
            scroll(&self.live.client, self.plan, search, take).await?;
        }
        table.finish(lookup);
        Ok(table)
    }

    /// A page of a scroll cannot be asked for again in smaller pieces, but keys can. So this lists
    /// the terms without their documents, and then looks each up as a record's key would be.
    async fn read_key_by_key(&self) -> Result<Table, Failure> {
        let mut table = Table::default();
        for group in &self.plan.groups {
            let mut search =
                terms::search(self.plan, group, MAX_PAGE_SIZE, json!({"match_all": {}}));
            search["_source"] = json!(false);
            let take = |page: &Page<'_>| {
                for position in 0..page.hits().len() {
                    for term in self.terms_of(group, page, position)? {
                        table.add_unknown(&term);
                    }
                }
                self.check_size(&table, 1.0)
            };
            scroll(&self.live.client, self.plan, search, take).await?;
        }
        let mut keys = KeySet::default();
        for term in table.unknown_terms() {
            keys.insert(term);
        }
        // The table has a limit of its own, outside the worker's budget.
        let ticket = Budget::new(0).ticket();
        for start in (0..keys.len()).step_by(MAX_PAGE_SIZE) {
            let mut fetches = [Fetch::new(self.live.clone())];
            for number in start..keys.len().min(start + MAX_PAGE_SIZE) {
                fetches[0].add(keys.get(number), number);
            }
            let mut allowance = ticket.allowance(self.max_size.0.saturating_sub(table.size()));
            match fetch(&self.live.client, &mut fetches, &mut allowance).await {
                Ok(()) => {}
                Err(Halt::NoRoom(_)) => return Err(self.too_large("")),
                Err(Halt::Stop(error)) => return Err(self.refuse(error.to_string())),
            }
            for fetched in fetches[0].fetched.drain(..) {
                if !matches!(fetched.answer, Answer::Error(_)) {
                    table.set_answer(keys.get(fetched.number), fetched.answer);
                }
            }
        }
        Ok(table)
    }

    fn terms_of(
        &self,
        group: &Group,
        page: &Page<'_>,
        position: usize,
    ) -> Result<Vec<Term<'static>>, Failure> {
        let hit = &page.hits()[position];
        terms::of_hit(group, &hit.values()).ok_or_else(|| {
            self.refuse(format!(
                "the document {} has too many keys to list; use `cache` instead",
                hit.name()
            ))
        })
    }

    /// The whole index is expected to take `growth` times what is there so far.
    fn check_size(&self, table: &Table, growth: f64) -> Result<(), Failure> {
        if table.size() <= self.max_size.0 {
            return Ok(());
        }
        Err(self.too_large(&format!(
            ", and needs about {}",
            Size((table.size() as f64 * growth) as usize)
        )))
    }

    fn too_large(&self, estimate: &str) -> Failure {
        let (index, size) = (&self.plan.lookup.index, self.max_size);
        self.refuse(format!(
            "`{index}` does not fit in {size}{estimate}; raise `max_size`, copy less, or use `cache` instead"
        ))
    }

    fn refuse(&self, message: String) -> Failure {
        Failure::setup(format!("{}.preload", self.plan.lookup.config_key), message)
    }
}
