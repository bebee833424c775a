//! Asks for one key the plain way and keeps the details, for `inlay explain`.

use std::fmt;
use std::ops::Range;

use serde_json::{Value, json};

use super::aggregates;
use super::candidates::{MOST_CANDIDATES, true_hits};
use super::lookup::LiveLookup;
use super::reply::{Hit, Page};
use crate::config::{Hits, Op};
use crate::http::escaped;
use crate::record::json;
use crate::rules::{Aggregates, Key, Lookup, Source, Takes};
use crate::search::failure::{SearchFailure, SearchResult};
use crate::search::plan::Plan;
use crate::search::plan::query::{self, Adjustments};

const LOW_SCORES_SHOWN: usize = 3;

#[derive(Default)]
pub struct Explanation {
    /// `None` if nothing was sent.
    pub query: Option<ShownQuery>,
    pub hits: Vec<ShownHit>,
    /// As the server gave them, if the lookup copies any.
    pub aggregates: Option<Aggregates>,
    /// Why there was no hit, or why a document is none.
    pub reasons: Vec<String>,
}

pub struct ShownQuery {
    pub path: String,
    pub body: Value,
}

pub struct ShownHit {
    name: String,
    /// `None` where all hits of a key score alike, or the score was not asked for.
    score: Option<String>,
    /// As JSON.
    pub source: Option<String>,
}

impl fmt::Display for ShownHit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.score.iter().try_for_each(|score| write!(f, ", score {score}"))?;
        self.source.iter().try_for_each(|source| write!(f, ": {source}"))
    }
}

pub async fn explain(live: &LiveLookup, key: Key<'_>) -> SearchResult<Explanation> {
    let unsent =
        |reason: &str| Explanation { reasons: vec![reason.into()], ..Explanation::default() };
    let plan = live.plan().await?;
    let address = plan.address(key);
    if plan.groups_at(address).is_empty() {
        return Ok(unsent("the index or a field does not exist yet"));
    }
    let candidates =
        if plan.checks_hits() || plan.ranking.is_left_to_inlay() { MOST_CANDIDATES } else { 0 };
    let mut adjustments = Adjustments { candidates, ..Adjustments::default() };
    let Ok(mut query) = query::for_key(&plan, key, &adjustments) else {
        return Ok(unsent("the lookup key cannot be searched for"));
    };
    if is_scored(&plan.lookup) && !plan.sort.is_empty() {
        query["track_scores"] = json!(true);
    }
    let mut found = find(live, &plan, key, &query).await;
    if let Err(SearchFailure::SearchRefused(_)) = found {
        // Another value of a list may still hit.
        adjustments.is_lenient = true;
        if let Ok(lenient) = query::for_key(&plan, key, &adjustments)
            && let Ok(hits) = find(live, &plan, key, &lenient).await
        {
            (query, found) = (lenient, Ok(hits));
        }
    }
    let mut too_low = Vec::new();
    if let Ok(CheckedHits { hits, .. }) = &found {
        too_low = below_min_score(live, &plan, key, &query, hits.len()).await?;
    }
    let aggregates = found.as_mut().ok().and_then(|found| found.aggregates.take());
    let counts_any = aggregates.as_ref().is_some_and(|aggregates| aggregates.count > 0);
    let (hits, reasons) = match found {
        Ok(CheckedHits { hits, .. }) if !hits.is_empty() || counts_any || !too_low.is_empty() => {
            (hits, too_low)
        }
        Ok(CheckedHits { hits, candidates: 0, .. }) => {
            (hits, reasons_for_miss(live, &plan, key).await?)
        }
        Ok(CheckedHits { hits, candidates, .. }) => {
            let reason = format!(
                "documents that resemble the key were checked ({candidates}), and none has it as a whole value; `op: words` would take them"
            );
            (hits, vec![reason])
        }
        Err(SearchFailure::SearchRefused(error) | SearchFailure::RequestRefused(error)) => {
            (Vec::new(), vec![error.reason])
        }
        Err(failure @ (SearchFailure::UnreadableDocument | SearchFailure::ReplyTooLarge(_))) => {
            (Vec::new(), vec![failure.to_string()])
        }
        Err(failure) => return Err(failure),
    };
    let routing = address.routing.map(|routing| format!("?routing={}", escaped(routing)));
    let path = format!("{}/_search{}", plan.expression_for(address), routing.unwrap_or_default());
    Ok(Explanation { query: Some(ShownQuery { path, body: query }), hits, aggregates, reasons })
}

struct CheckedHits {
    hits: Vec<ShownHit>,
    /// How many documents the server gave.
    candidates: usize,
    aggregates: Option<Aggregates>,
}

async fn find(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
    query: &Value,
) -> SearchResult<CheckedHits> {
    let read = |page: Page<'_>| {
        let hits = true_hits(plan, key, &page).unwrap_or_else(|_| Vec::from_iter(&page.hits));
        let hits = hits.into_iter().take(plan.lookup.hits.page_size());
        let show = |hit: &Hit<'_>| ShownHit {
            name: hit.name(),
            score: hit.score().filter(|_| is_scored(&plan.lookup)).map(String::from),
            source: hit.source().map(json::compact),
        };
        let aggregates = aggregates::of_page(plan, &page).ok().filter(|_| plan.lookup.aggregates());
        CheckedHits { hits: hits.map(show).collect(), candidates: page.hits.len(), aggregates }
    };
    live.client.search(plan, plan.address(key), query, read).await
}

fn is_scored(lookup: &Lookup) -> bool {
    lookup.query.is_some()
        || lookup.min_score.is_some()
        || lookup.copies_from(Source::Score)
        || lookup.coordinates.iter().any(|coordinate| matches!(coordinate.op, Op::Words | Op::Text))
}

/// A line for each of the best documents that only `min_score` keeps from joining so many hits.
async fn below_min_score(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
    query: &Value,
    hits: usize,
) -> SearchResult<Vec<String>> {
    let lookup = &*plan.lookup;
    let Some(least) = lookup.min_score.filter(|_| hits < lookup.hits.page_size()) else {
        return Ok(Vec::new());
    };
    let size = (hits + LOW_SCORES_SHOWN).min(Hits::MOST_PER_PAGE);
    let body = json!({"size": size, "_source": false, "query": query["query"]});
    let describe = |hit: &Hit<'_>| {
        let score = hit.score().filter(|score| lookup.is_below_min_score(score))?;
        Some(format!("{} scores {score}, which is below `min_score: {least}`", hit.name()))
    };
    let read =
        |page: Page<'_>| page.hits.iter().filter_map(describe).take(LOW_SCORES_SHOWN).collect();
    live.client.search(plan, plan.address(key), &body, read).await
}

async fn reasons_for_miss(
    live: &LiveLookup,
    plan: &Plan,
    key: Key<'_>,
) -> SearchResult<Vec<String>> {
    let finds_any = async |coordinates: Range<usize>| {
        let lenient = Adjustments { is_lenient: true, ..Adjustments::default() };
        let Ok(query) = query::for_coordinates(plan, key, coordinates, &lenient) else {
            return Ok(false);
        };
        live.client.finds_any(plan, plan.address(key), &query).await
    };
    let coordinates = &plan.lookup.coordinates;
    if plan.lookup.query.is_some() {
        let reason = if finds_any(0..0).await? {
            "documents match `query`, but none of them passes `filter`"
        } else if plan.lookup.takes(Takes::Vector) && !plan.lookup.filter.is_empty() {
            "no document that passes `filter` matches `query`"
        } else {
            "no document matches `query`"
        };
        return Ok(vec![reason.into()]);
    }
    let mut reasons = Vec::new();
    for (position, coordinate) in coordinates.iter().enumerate() {
        if !finds_any(position..position + 1).await? {
            let mut fields: Vec<_> =
                plan.groups.iter().map(|group| group.fields[position].describe()).collect();
            fields.dedup();
            let fields = fields.join(" or ");
            reasons.push(format!("{} finds nothing by itself in {fields}", coordinate.path));
        }
    }
    if reasons.is_empty() {
        let reason = if finds_any(0..coordinates.len()).await? {
            "documents match the coordinates, but none of them passes `filter`"
        } else {
            "each coordinate finds documents by itself, but no document matches them all"
        };
        reasons.push(reason.into());
    }
    // An alias that has moved is a common cause, and nothing else shows it.
    if let [only] = Vec::from_iter(plan.indices.open.keys())[..]
        && *only != plan.lookup.index
    {
        reasons.push(format!("`{}` now stands for the index `{only}`", plan.lookup.index));
    }
    Ok(reasons)
}
