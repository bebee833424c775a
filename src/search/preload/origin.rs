//! What a copy was made from. If any of it changes, the copy has to be loaded anew.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::dependencies::check_alias_filter;
use super::filter::FollowedFilter;
use super::part::{self, IndexPart};
use super::read::PartReader;
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::live::{LiveLookup, Paging};
use crate::search::plan::{MappedField, Mapping, Plan, names_directly};

pub struct CopyOrigin {
    pub plan: Arc<Plan>,
    /// `None` unless the copy follows its index.
    pub filter: Option<FollowedFilter>,
    /// By index. Read only for a copy that follows.
    alias_filters: BTreeMap<String, Value>,
}

impl CopyOrigin {
    pub async fn read(live: &LiveLookup, is_followed: bool) -> SearchResult<Self> {
        let plan = live.fresh_plan().await?;
        if !is_followed {
            return Ok(Self { plan, filter: None, alias_filters: BTreeMap::new() });
        }
        let refuse = |reason: String| cannot_follow(&plan, &reason);
        let filter = FollowedFilter::new(&plan.lookup.filter, &plan.indices).map_err(refuse)?;
        let alias_filters = alias_filters(live, &plan).await?;
        for alias_filter in alias_filters.values() {
            check_alias_filter(alias_filter, &plan.indices).map_err(refuse)?;
        }
        Ok(Self { plan, filter: Some(filter), alias_filters })
    }

    pub fn reader<'a>(
        &'a self,
        live: &'a LiveLookup,
        part: &'a IndexPart,
        position: u32,
    ) -> PartReader<'a> {
        let filter = self.filter.as_ref();
        PartReader { live, plan: &self.plan, part, position, filter, paging: Paging::Scroll }
    }

    /// Whether all that was read until now came from this origin.
    pub async fn still_holds(&self, live: &LiveLookup) -> SearchResult<bool> {
        let latest = live.fresh_plan().await?;
        if !Arc::ptr_eq(&latest.indices, &self.plan.indices) && !self.gives_same_rows(&latest) {
            return Ok(false);
        }
        Ok(self.filter.is_none() || alias_filters(live, &latest).await? == self.alias_filters)
    }

    /// The mapping of what is only copied makes no difference, since that comes from `_source`.
    fn gives_same_rows(&self, latest: &Plan) -> bool {
        let own = &*self.plan;
        let mut groups = own.groups.iter().zip(&latest.groups);
        let mut mappings = own.indices.open.values().zip(latest.indices.open.values());
        own.indices.has_same_history(&latest.indices)
            && own.groups.len() == latest.groups.len()
            && groups.all(|(own, new)| own.indices == new.indices && own.fields == new.fields)
            && own.why_only_the_server_matches() == latest.why_only_the_server_matches()
            && own.sort == latest.sort
            && own.source == latest.source
            && mappings.all(|(own, new)| self.sorts_and_filters_alike(own, new))
    }

    fn sorts_and_filters_alike(&self, own: &Mapping, new: &Mapping) -> bool {
        let mut sorted = self.plan.lookup.sort.iter().map(|entry| &entry.field);
        let mut filtered = self.filter.iter().flat_map(|filter| &filter.fields);
        sorted.all(|name| MappedField::find(own, name, true) == MappedField::find(new, name, true))
            && filtered.all(|name| own.field(name) == new.field(name))
    }
}

async fn alias_filters(live: &LiveLookup, plan: &Plan) -> SearchResult<BTreeMap<String, Value>> {
    let indices = &*plan.indices;
    if indices.open.is_empty() || !plan.is_indirect() {
        return Ok(BTreeMap::new());
    }
    match live.catalog.metadata.alias_filters(&indices.expression).await? {
        Some(filters) => Ok(filters),
        // No alias filters an index that is also named itself, as by a pattern.
        None if indices.open.keys().all(|index| names_directly(&indices.expression, index)) => {
            Ok(BTreeMap::new())
        }
        None => {
            // No privilege helps where the shards are hidden.
            let reason = part::shards(live, plan).await?.err().unwrap_or(
                "the filter of its alias may not be read; grant `indices:admin/shards/search_shards` on the index",
            );
            Err(cannot_follow(plan, reason))
        }
    }
}

pub fn cannot_follow(plan: &Plan, reason: &str) -> SearchFailure {
    let fix = "use `refresh` in place of `follow`";
    plan.cannot_preload(format!("cannot follow the index: {reason}, or {fix}"))
}
