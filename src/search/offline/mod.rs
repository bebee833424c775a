//! Answers keys from documents that a test gives, with the table that `preload` uses.
//!
//! Whatever only a server can decide is refused, and never guessed.

mod aggregates;
mod indexing;
mod types;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::anyhow;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::plan::{Indices, Plan, names_directly, query};
use super::preload::{IndexPart, Table};
use super::{Answers, Halt, KeyList};
use crate::budget::Allowance;
use crate::failure::Failure;
use crate::record::json::Json;
use crate::rules::{Aggregates, Answer, Document, Key, Lookup, LookupId};

#[derive(Default)]
pub struct GivenIndex {
    pub mappings: Value,
    pub aliases: Vec<String>,
    pub documents: Vec<GivenDocument>,
}

/// Each part is JSON.
#[derive(Clone)]
pub struct GivenDocument {
    pub id: String,
    pub index: String,
    pub score: Option<String>,
    pub distance: Option<String>,
    pub source: String,
}

/// What the tests of one file share.
pub struct GivenIndices {
    indices: BTreeMap<String, GivenIndex>,
    lookups: Vec<Arc<Lookup>>,
    /// For each lookup, once it is asked for a key: its table, or the reason that it can have none.
    tables: Vec<OnceLock<Result<Table, String>>>,
}

/// What one test says that a server would give for each key, by lookup.
#[derive(Clone)]
pub struct GivenAnswers {
    /// Best first.
    pub hits: BTreeMap<String, Vec<GivenDocument>>,
    pub counts: BTreeMap<String, usize>,
    /// Each as a JSON object.
    pub aggregations: BTreeMap<String, String>,
}

/// The answers for one test.
pub struct Offline {
    pub indices: Arc<GivenIndices>,
    pub given: GivenAnswers,
}

impl Answers for Offline {
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        _: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>> {
        let fill = async {
            for list in lists {
                for entry in &mut list.entries {
                    let answer = self.answer(list.lookup, entry.key);
                    entry.answer =
                        Some(answer.map_err(|error| Halt::Failed(Failure::fatal(error)))?);
                }
            }
            Ok(())
        };
        fill.boxed()
    }
}

impl Offline {
    fn answer(&self, lookup: &Lookup, key: Key<'_>) -> anyhow::Result<Answer> {
        if !lookup.aggregates() {
            return self.find(lookup, key);
        }
        if let Some(refusal) = self.refusal(lookup, key) {
            return Ok(refusal);
        }
        let aggregates = self.aggregates(lookup, key)?;
        if lookup.fetches_documents() {
            return Ok(lookup.with_aggregates(self.find(lookup, key)?, &aggregates));
        }
        Ok(lookup.answer_from(&aggregates))
    }

    fn find(&self, lookup: &Lookup, key: Key<'_>) -> anyhow::Result<Answer> {
        if let Some(hits) = self.given_hits(lookup) {
            return Ok(lookup.answer(hits.iter().map(|hit| lookup.copy_from(hit))));
        }
        let undecided = |reason: &str| undecided(lookup, reason, "hits", "[…]");
        let table = match self.indices.table(lookup) {
            Ok(table) => table,
            Err(reason) => return self.refusal(lookup, key).ok_or_else(|| undecided(reason)),
        };
        table.get(key).or_else(|| self.refusal(lookup, key)).ok_or_else(|| {
            let key = key.spelling();
            undecided(&format!(
                "documents tie for the lookup key {key}, or a search cluster might read the key or the documents differently"
            ))
        })
    }

    /// Those that count.
    fn given_hits(&self, lookup: &Lookup) -> Option<Vec<Document<'_>>> {
        let hits = self.given.hits.get(&lookup.name)?.iter().map(GivenDocument::borrowed);
        let is_low = |score| lookup.is_below_min_score(score);
        Some(hits.filter(|hit| !hit.score.is_some_and(is_low)).collect())
    }

    /// The error of a key that the given indices could not be asked for, such as a vector of the wrong length.
    fn refusal(&self, lookup: &Lookup, key: Key<'_>) -> Option<Answer> {
        let GivenAnswers { hits, counts, .. } = &self.given;
        if hits.contains_key(&lookup.name) || counts.contains_key(&lookup.name) {
            return None;
        }
        let plan: Arc<Plan> = match lookup.query {
            Some(_) => self.indices.plan_for(&self.indices.lookups[lookup.id]).ok()?.into(),
            None => self.indices.table(lookup).ok()?.plan.clone(),
        };
        let is_asked = !plan.groups_at(plan.address(key)).is_empty();
        let refusal = query::for_key(&plan, key, &query::Adjustments::default()).err();
        refusal.filter(|_| is_asked).map(Answer::from)
    }

    fn aggregates(&self, lookup: &Lookup, key: Key<'_>) -> anyhow::Result<Aggregates> {
        let GivenAnswers { counts, aggregations, .. } = &self.given;
        let given_count =
            counts.get(&lookup.name).copied().or(self.given_hits(lookup).map(|hits| hits.len()));
        let matching = || {
            let undecided = |reason: &str| undecided(lookup, reason, "counts", "…");
            let table = self.indices.table(lookup).map_err(undecided)?;
            let doubt = format!(
                "a search cluster might read the lookup key {} differently",
                key.spelling()
            );
            let matching = self.indices.matching(table, key).ok_or_else(|| undecided(&doubt))?;
            anyhow::Ok((&*table.plan, matching))
        };
        let found = given_count.is_none().then(matching).transpose()?;
        let count = found.as_ref().map(|(_, matching)| matching.len()).or(given_count).unwrap_or(0);
        if let Some(results) = aggregations.get(&lookup.name) {
            return Ok(Aggregates { count, results: results.clone() });
        }
        let mut results = Vec::new();
        for aggregation in &lookup.aggregations {
            let result = match &found {
                Some((plan, matching)) => aggregates::result(plan, aggregation, matching),
                None => aggregation.result_over(&[]).filter(|_| count == 0),
            };
            let name = aggregation.name.as_str();
            let Some(result) = result else {
                let reason = format!("only a search cluster can work out the aggregation `{name}`");
                return Err(undecided(lookup, &reason, "aggregations", &format!("{{{name}: …}}")));
            };
            results.push((name, result));
        }
        Ok(Aggregates::new(count, results))
    }
}

/// `key` and `value` are what the test can give in a server's place.
fn undecided(lookup: &Lookup, reason: &str, key: &str, value: &str) -> anyhow::Error {
    let name = &lookup.name;
    anyhow!(
        "the lookup `{name}` cannot be decided here: {reason}. To say what a search cluster would find, add `{key}: {{{name}: {value}}}` to the test"
    )
}

impl GivenDocument {
    fn borrowed(&self) -> Document<'_> {
        Document {
            id: &self.id,
            index: &self.index,
            score: self.score.as_deref(),
            distance: self.distance.as_deref(),
            source: Json::trusted(&self.source),
        }
    }
}

impl GivenIndices {
    pub fn new(indices: BTreeMap<String, GivenIndex>, lookups: &[Arc<Lookup>]) -> Self {
        let tables = lookups.iter().map(|_| OnceLock::new()).collect();
        Self { indices, lookups: lookups.to_vec(), tables }
    }

    /// The error says why the lookup can have none.
    fn table(&self, lookup: &Lookup) -> Result<&Table, &str> {
        let table = self.tables[lookup.id].get_or_init(|| self.table_for(lookup.id));
        table.as_ref().map_err(String::as_str)
    }

    fn table_for(&self, lookup: LookupId) -> Result<Table, String> {
        let lookup = &self.lookups[lookup];
        let plan = Arc::new(self.plan_for(lookup)?);
        let server_only = [
            (!lookup.filter.is_empty(), "only a search cluster can decide a `filter`"),
            (lookup.routing.is_some(), "only a search cluster knows where `routing` leads"),
            (
                !indexing::copies_what_is_stored(&plan),
                "a search cluster would give only a part of `_source`",
            ),
        ];
        let reason =
            server_only.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason);
        if let Some(reason) = reason.or(plan.why_only_the_server_matches()) {
            return Err(reason.to_owned());
        }
        let part = |group| IndexPart { group, shard: None, is_in_order: false };
        let mut table = Table::new(plan.clone(), (0..plan.groups.len()).map(part).collect());
        for (position, group) in plan.groups.iter().enumerate() {
            for name in &group.indices {
                for document in &self.indices[name].documents {
                    let row = indexing::row_of(&plan, position, name, &document.borrowed());
                    table.insert(&row.ok_or_else(|| {
                        format!("a search cluster might index the document {} of `{name}` differently from how it is written", document.id)
                    })?);
                }
            }
        }
        Ok(table)
    }

    fn named_by(&self, lookup: &Lookup) -> impl Iterator<Item = (&String, &GivenIndex)> {
        let is_named = |name: &String| names_directly(&lookup.index, name);
        self.indices
            .iter()
            .filter(move |(name, index)| is_named(name) || index.aliases.iter().any(is_named))
    }

    fn plan_for(&self, lookup: &Arc<Lookup>) -> Result<Plan, String> {
        let mut open = BTreeMap::new();
        for (name, index) in self.named_by(lookup) {
            open.insert(name.clone(), Arc::new(indexing::mapping_of(index, lookup)?));
        }
        if open.is_empty() && !lookup.allow_unmapped {
            return Err(format!("`indices` has nothing that `{}` names", lookup.index));
        }
        let mut names = BTreeSet::new();
        for document in open.keys().flat_map(|name| &self.indices[name].documents) {
            let source = Json::trusted(&document.source);
            names.extend(source.children().iter().map(|member| member.plain_name().into_owned()));
        }
        let indices = Arc::new(Indices::given(lookup.index.clone(), open));
        Plan::new(lookup, &indices, &names).map_err(|problems| problems.errors[0].to_string())
    }
}
