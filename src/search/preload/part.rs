//! Cuts a lookup's indices into parts that are read side by side: shards, where those are known.

use serde_json::{Value, json};

use crate::search::failure::SearchFailure;
use crate::search::live::{LiveLookup, Search};
use crate::search::plan::{Address, Plan, query};

#[derive(Clone)]
pub struct Part {
    /// A position in the plan's groups.
    pub group: usize,
    /// `None` for all of the group.
    pub shard: Option<Shard>,
    /// Whether documents that tie are read in the order in which a search for their key gives them.
    pub is_in_order: bool,
}

#[derive(Clone)]
pub struct Shard {
    pub index: String,
    pub number: u32,
    /// The node whose replica is asked while it is there. Replicas refresh apart, so a copy that
    /// asked them in turn would see documents come and go.
    pub node: Option<String>,
}

impl Part {
    /// What to name as the index of a search, and its `preference`.
    pub fn target<'p>(&'p self, plan: &'p Plan) -> (&'p str, Option<String>) {
        let index = self.shard.as_ref().map(|shard| shard.index.as_str());
        // Only some servers take a session's name after `_shards`, but all take a node.
        let preference = self.shard.as_ref().map(|Shard { number, node, .. }| match node {
            Some(node) => format!("_shards:{number}|_prefer_nodes:{node}"),
            None => format!("_shards:{number}"),
        });
        (plan.expression_for(Address { index, routing: None }), preference)
    }

    pub fn is_pinned(&self) -> bool {
        self.shard.as_ref().is_some_and(|shard| shard.node.is_some())
    }

    /// From now on the node that has just answered is asked, if it is known.
    pub fn pin_to(&mut self, node: Option<String>) {
        if let Some(shard) = &mut self.shard
            && node.is_some()
        {
            shard.node = node;
        }
    }

    /// An alias leads to the shards of that number in all of its indices.
    pub fn confine(&self, filter: Value) -> Value {
        match &self.shard {
            Some(Shard { index, .. }) => {
                json!({"bool": {"filter": [filter, {"term": {"_index": index}}]}})
            }
            None => filter,
        }
    }
}

/// One for each shard. The error says why they cannot be told apart.
pub async fn shards(
    live: &LiveLookup,
    plan: &Plan,
) -> Result<Result<Vec<Part>, &'static str>, SearchFailure> {
    let counts: Option<Vec<_>> =
        plan.indices.open.keys().map(|index| plan.indices.shards(index)).collect();
    let Some(counts) = counts else {
        return Ok(Err(
            "the number of shards is not known; grant `indices:monitor/settings/get` on the index",
        ));
    };
    let total = counts.iter().sum::<u32>() as usize;
    if total > 1 {
        let search = Search::new(plan, Address::default(), &query::sample(plan, 0));
        if live.client.search(search, |item| Ok(item.into_page(plan)?.shards())).await? != total {
            return Ok(Err("an alias routes searches to only some shards; name the index itself"));
        }
    }
    let mut parts = Vec::new();
    for (position, group) in plan.groups.iter().enumerate() {
        for index in &group.indices {
            for number in 0..plan.indices.shards(index).unwrap_or(0) {
                parts.push(Part {
                    group: position,
                    shard: Some(Shard { index: index.clone(), number, node: None }),
                    is_in_order: false,
                });
            }
        }
    }
    Ok(Ok(parts))
}

/// The parts of a copy that is loaded whole and never changed.
pub async fn for_one_load(live: &LiveLookup, plan: &Plan) -> Result<Vec<Part>, SearchFailure> {
    let is_sorted = !plan.sort.is_empty() && !plan.ranking.is_left_to_inlay();
    let whole = |group| Part { group, shard: None, is_in_order: is_sorted };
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
