//! Cuts a lookup's indices into parts that are read side by side: shards, where those are known.

use serde_json::{Value, json};

use crate::search::failure::SearchResult;
use crate::search::live::LiveLookup;
use crate::search::plan::{Address, Plan, query};

/// Only some servers take a session's name after `_shards`, but all take a node.
const PREFER_NODES: &str = "_prefer_nodes";
const SHARDS_ARE_HIDDEN: &str = "the search cluster hides its shards, as serverless services do; move the index to a search cluster that shows them";

#[derive(Clone)]
pub struct IndexPart {
    /// A position in the plan's groups.
    pub group: usize,
    /// `None` for all of the group.
    pub shard: Option<Shard>,
    /// Whether documents that tie are read in the order in which a search for their key gives them.
    pub is_in_order: bool,
}

#[derive(Clone)]
pub struct Shard {
    index: String,
    number: u32,
    preference: String,
}

impl IndexPart {
    pub fn address(&self) -> Address<'_> {
        let Some(Shard { index, preference, .. }) = &self.shard else { return Address::default() };
        Address { index: Some(index), routing: None, preference: Some(preference) }
    }

    pub fn is_pinned(&self) -> bool {
        self.address().preference.is_some_and(|preference| preference.contains(PREFER_NODES))
    }

    /// From now on that node's replica is asked while it is there. Replicas refresh apart, so a copy
    /// that asked them in turn would see documents come and go.
    pub fn pin_to(&mut self, node: Option<String>) {
        if let (Some(shard), Some(node)) = (&mut self.shard, node) {
            shard.preference = format!("_shards:{}|{PREFER_NODES}:{node}", shard.number);
        }
    }

    /// An alias leads to the shards of that number in all of its indices.
    pub fn confine(&self, filter: Value) -> Value {
        let Some(Shard { index, .. }) = &self.shard else { return filter };
        json!({"bool": {"filter": [filter, {"term": {"_index": index}}]}})
    }
}

/// One for each shard. The error says why they cannot be told apart.
pub async fn shards(
    live: &LiveLookup,
    plan: &Plan,
) -> SearchResult<Result<Vec<IndexPart>, &'static str>> {
    let total: Option<u32> = plan.indices.open.keys().map(|index| plan.indices.shards(index)).sum();
    let Some(total) = total else {
        return Ok(Err(if plan.indices.are_settings_readable() {
            SHARDS_ARE_HIDDEN
        } else {
            "the number of shards is not known; grant `indices:monitor/settings/get` on the index"
        }));
    };
    if total > 0 {
        let body = query::sample(plan, 0);
        let searched =
            live.client.search(plan, Address::default(), &body, |page| page.shards).await?;
        if searched == 0 {
            return Ok(Err(SHARDS_ARE_HIDDEN));
        }
        if searched != total as usize {
            return Ok(Err("an alias routes searches to only some shards; name the index itself"));
        }
    }
    let mut parts = Vec::new();
    for (position, group) in plan.groups.iter().enumerate() {
        for index in &group.indices {
            for number in 0..plan.indices.shards(index).unwrap_or(0) {
                let shard =
                    Shard { index: index.clone(), number, preference: format!("_shards:{number}") };
                parts.push(IndexPart { group: position, shard: Some(shard), is_in_order: false });
            }
        }
    }
    Ok(Ok(parts))
}

/// The parts of a copy that is loaded whole and never changed.
pub async fn for_one_load(live: &LiveLookup, plan: &Plan) -> SearchResult<Vec<IndexPart>> {
    let is_sorted = !plan.sort.is_empty() && !plan.ranking.is_left_to_inlay();
    let whole = |group| IndexPart { group, shard: None, is_in_order: is_sorted };
    // In one sorted search, only the best documents of each key have to be kept.
    let is_sorted_whole =
        is_sorted && plan.matchers().iter().all(|matcher| matcher.is_decided_by_terms());
    let (false, Ok(mut parts)) = (is_sorted_whole, shards(live, plan).await?) else {
        return Ok((0..plan.groups.len()).map(whole).collect());
    };
    for part in &mut parts {
        part.is_in_order =
            is_sorted || (plan.sort.is_empty() && plan.matcher(part.group).scores_alike());
    }
    Ok(parts)
}
