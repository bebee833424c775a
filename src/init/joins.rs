//! Looks up the records' values for real, alone and as composite keys, and ranks what hits.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::names::Likeness;
use super::pairs::Pair;
use super::records::{KeyText, SampledRecords};
use super::walk::each_of;
use crate::config::{self, DottedNames, Problems};
use crate::record::Kind;
use crate::rules::{self, Answer, KeyBuf};
use crate::search::{Purpose, Searcher};
use crate::telemetry::Metrics;

/// Every choice among so many pairs is tried as the rest of a composite key.
const MOST_PARTNERS: usize = 4;
/// A composite key has one document for at least this share of its values that hit.
const NEARLY_ALL: f64 = 0.95;

/// The coordinates of one lookup, and what they find.
pub struct Join {
    pub pairs: Vec<Pair>,
    pub findings: Findings,
    /// For a composite key, the share of its first pair's hits that it does not have.
    pub lost_hits: f64,
}

#[derive(Default)]
pub struct Findings {
    /// These count a key each time that it occurs.
    pub values: usize,
    pub hits: usize,
    pub errors: usize,
    /// These count a key once.
    pub keys_that_hit: usize,
    pub keys_with_several: usize,
    /// By record, the id of each document that was the only hit of one of its keys.
    documents: BTreeMap<usize, BTreeSet<String>>,
}

/// Where the records are looked up.
pub struct Trials<'a> {
    pub index: &'a str,
    pub searcher: &'a Searcher,
    pub metrics: &'a Metrics,
}

impl Trials<'_> {
    /// The best comes first. There are none if nothing hits.
    pub(super) async fn rank(
        &self,
        pairs: Vec<Pair>,
        records: &SampledRecords,
    ) -> anyhow::Result<Vec<Join>> {
        let sort = |joins: &mut Vec<Join>| {
            joins.sort_by(|a, b| b.score(records).total_cmp(&a.score(records)));
        };
        let mut joins =
            self.run(pairs.into_iter().map(|pair| vec![pair]).collect(), records).await?;
        if joins.iter().all(|join| join.findings.hits == 0) {
            return Ok(Vec::new());
        }
        // The index may lack the sample's documents, and that makes no other path the key.
        joins.retain(|join| join.findings.hits > 0 || join.likeness() == Likeness::NamesIndex);
        sort(&mut joins);
        let composites = self.composites(&joins, records).await?;
        joins.retain(|join| !composites.iter().any(|whole| whole.pairs.contains(&join.pairs[0])));
        joins.extend(composites);
        sort(&mut joins);
        Ok(joins)
    }

    /// The shortest keys that leave one document where the best ambiguous pair finds several.
    async fn composites(
        &self,
        joins: &[Join],
        records: &SampledRecords,
    ) -> anyhow::Result<Vec<Join>> {
        let mut ambiguous = joins.iter().filter(|join| {
            let pair = &join.pairs[0];
            join.is_ambiguous() && (pair.likeness > Likeness::Unrelated || !pair.may_hit_by_chance)
        });
        let Some(first) = ambiguous.next() else { return Ok(Vec::new()) };
        let partners = ambiguous.map(|join| &join.pairs[0]);
        let mut keys = vec![first.pairs.clone()];
        for partner in partners.filter(|pair| fits_with(pair, &first.pairs)).take(MOST_PARTNERS) {
            let shorter = keys.iter().filter(|key| fits_with(partner, key));
            let longer =
                shorter.map(|key| [key.as_slice(), std::slice::from_ref(partner)].concat());
            keys.extend(Vec::from_iter(longer));
        }
        let mut composites = self.run(keys.split_off(1), records).await?;
        let alone = &first.findings;
        for composite in &mut composites {
            composite.lost_hits = 1.0 - composite.findings.hit_rate() / alone.hit_rate();
        }
        // A part that does not belong to the key also leaves one document, but often none.
        let most_lost = (1.0 - alone.uniqueness()) / 2.0;
        composites.retain(|Join { findings, lost_hits, .. }| {
            findings.uniqueness() >= NEARLY_ALL
                && findings.uniqueness() > alone.uniqueness()
                && *lost_hits <= most_lost
        });
        let fewest_parts = composites.iter().map(|join| join.pairs.len()).min();
        composites.retain(|join| Some(join.pairs.len()) == fewest_parts);
        Ok(composites)
    }

    async fn run(
        &self,
        keys: Vec<Vec<Pair>>,
        records: &SampledRecords,
    ) -> anyhow::Result<Vec<Join>> {
        let mut written = Vec::new();
        for (position, pairs) in keys.iter().enumerate() {
            let lookup = serde_json::from_value(self.lookup(position, pairs))?;
            written.push((format!("the field `{}`", pairs[0].field), lookup));
        }
        let mut problems = Problems::default();
        let rules = rules::compile(written, None, DottedNames::Exact, &mut problems);
        problems.into_result()?;
        let (transport, defaults) = (self.searcher.transport(), config::Elasticsearch::default());
        let searcher = Searcher::new(transport, &defaults, &rules.lookups, self.metrics);
        searcher.start(Purpose::Explain).await?.into_result()?;

        let mut joins = Vec::new();
        for (lookup, pairs) in searcher.lookups().zip(keys) {
            let asked = records_by_key(&pairs, records);
            let answers = searcher.answer_all(lookup, asked.keys().map(KeyBuf::as_key)).await?;
            let mut findings = Findings::default();
            for (answer, records) in answers.iter().zip(asked.values()) {
                findings.add(answer, records);
            }
            joins.push(Join { pairs, findings, lost_hits: 0.0 });
        }
        Ok(joins)
    }

    /// It tells one document from several, and says which.
    fn lookup(&self, name: usize, pairs: &[Pair]) -> Value {
        let coordinate = |(position, pair): (usize, &Pair)| json!({"path": format!("/part{position}"), "field": pair.field});
        json!({
            "name": name.to_string(),
            "index": self.index,
            "coordinates": Vec::from_iter(pairs.iter().enumerate().map(coordinate)),
            "hits": "only",
            "copy": ["_id => /id"],
        })
    }
}

/// One lookup uses a path or a field once, and goes through one array at most.
fn fits_with(pair: &Pair, others: &[Pair]) -> bool {
    others.iter().all(|other| {
        let arrays = each_of(&pair.path).zip(each_of(&other.path));
        pair.path != other.path
            && pair.field != other.field
            && arrays.is_none_or(|(one, other)| one == other)
    })
}

/// A record is listed as often as it has the key.
fn records_by_key(pairs: &[Pair], records: &SampledRecords) -> IndexMap<KeyBuf, Vec<usize>> {
    let innermost = pairs.iter().find(|pair| each_of(&pair.path).is_some()).unwrap_or(&pairs[0]);
    let mut by_key = IndexMap::<_, Vec<_>>::new();
    for &holder in records.paths[&innermost.path].values.keys() {
        let parts = pairs.iter().map(|pair| records.paths[&pair.path].held_by(holder));
        if let Some(key) = parts.map(|part| part.map(KeyText::part)).collect::<Option<KeyBuf>>() {
            by_key.entry(key).or_default().push(holder.record);
        }
    }
    by_key
}

impl Join {
    pub fn each(&self) -> Option<&str> {
        self.pairs.iter().find_map(|pair| each_of(&pair.path))
    }

    /// That of its least convincing pair.
    pub fn likeness(&self) -> Likeness {
        self.pairs.iter().map(|pair| pair.likeness).min().unwrap_or(Likeness::Unrelated)
    }

    pub fn is_ambiguous(&self) -> bool {
        self.findings.keys_with_several > 0
    }

    /// A real key is in most records, has many different values that hit, and one document for each.
    pub fn score(&self, records: &SampledRecords) -> f64 {
        let findings = &self.findings;
        let names = self.pairs.iter().map(|pair| pair.weight).fold(0.0, f64::max);
        let variety = share(findings.keys_that_hit + 1, findings.keys_that_hit + 3);
        let presence = share(findings.values, records.count).min(1.0);
        // Each measure has a floor, so that none of them alone outweighs the names.
        let above = |floor: f64, measure: f64| floor + (1.0 - floor) * measure;
        names
            * variety
            * above(0.15, findings.hit_rate())
            * above(0.25, findings.uniqueness())
            * above(0.5, presence)
    }

    /// Whether both lead the same records to the same documents, so that either would do.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let (mut compared, mut same) = (0, 0);
        for (record, documents) in &self.findings.documents {
            if let Some(others) = other.findings.documents.get(record) {
                compared += 1;
                same += usize::from(documents == others);
            }
        }
        share(same, compared) >= NEARLY_ALL
    }
}

impl Findings {
    pub fn hit_rate(&self) -> f64 {
        share(self.hits, self.values)
    }

    /// The share of the keys that hit which have one document.
    fn uniqueness(&self) -> f64 {
        1.0 - share(self.keys_with_several, self.keys_that_hit)
    }

    fn add(&mut self, answer: &Answer, records: &[usize]) {
        self.values += records.len();
        match answer {
            Answer::Miss(_) => return,
            Answer::Error(error) if error.kind == Kind::TooManyHits => self.keys_with_several += 1,
            Answer::Error(_) => {
                self.errors += records.len();
                return;
            }
            Answer::Hit(id) => {
                for &record in records {
                    let ids = id.values().flatten().map(String::from);
                    self.documents.entry(record).or_default().extend(ids);
                }
            }
        }
        self.hits += records.len();
        self.keys_that_hit += 1;
    }
}

/// 0 where there is no whole.
fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}
