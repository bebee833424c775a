//! Tells which keys a document answers, for a lookup that inlay can decide just as the server does.

use serde_json::{Value, json};
use smallvec::{SmallVec, smallvec};

use super::Group;
use super::cells::Cells;
use super::condition::{Condition, MatchResult, Wanted};
use super::form::{Form, Point, Scale};
use crate::config::Op;
use crate::record::json::{self, Json};
use crate::rules::{Key, Lookup, Source, Term};

/// Arrays in several fields of one document multiply.
const MAX_TERMS_PER_DOCUMENT: usize = 100_000;
/// So do the lists of one key, of which the server may refuse a longer one.
const MAX_PROBES_PER_KEY: usize = 1_000;

/// For the indices of one group.
pub struct Matcher {
    pub conditions: Vec<Condition>,
    /// The [`exists_name`] of each condition's field, as JSON.
    quoted_exists_names: Vec<String>,
    /// The positions of the conditions that have terms.
    pub with_terms: Vec<usize>,
    /// The first two ends of a document's extents that the terms leave open.
    ends: Vec<End>,
}

#[derive(Clone, Copy)]
enum End {
    First(usize),
    Last(usize),
}

/// One way to match a key: what is wanted for each condition.
pub type Probe<'k> = SmallVec<[Wanted<'k>; 2]>;

/// A document can match a probe only if neither of its limits is above the probe's.
pub type PointLimits = [Point; 2];

/// What a hit's cells are read from, each as JSON.
pub struct HitValues<'a> {
    pub id: &'a str,
    pub index: &'a str,
    pub fields: &'a str,
    pub source: &'a str,
    /// The names of the queries that it matched. `None` for a document that no server gave.
    pub matched_queries: Option<&'a str>,
}

impl Matcher {
    /// One for each group, or else the reason that only the server can decide the lookup.
    pub fn for_groups(lookup: &Lookup, groups: &[Group]) -> Result<Vec<Self>, String> {
        let reasons = [
            (lookup.query.is_some(), "only the search cluster can decide a `query`"),
            (
                lookup.min_score.is_some(),
                "only the search cluster knows which hits reach `min_score`",
            ),
            (lookup.copies_from(Source::Score), "`copy` uses `_score`"),
            (lookup.sort.iter().any(|sort| sort.field == "_score"), "`sort` uses `_score`"),
            (lookup.coordinates.len() > Cells::MAX_COORDINATES, "it has too many coordinates"),
        ];
        match reasons.into_iter().find(|(applies, _)| *applies) {
            Some((_, reason)) => Err(reason.to_owned()),
            None => groups.iter().map(|group| Self::new(lookup, group)).collect(),
        }
    }

    fn new(lookup: &Lookup, group: &Group) -> Result<Self, String> {
        let mut conditions = Vec::new();
        let mut with_terms = Vec::new();
        let mut ends = Vec::new();
        for (position, field) in group.fields.iter().enumerate() {
            let condition = Condition::new(position, &lookup.coordinates[position], field)?;
            let fetched = &lookup.source_fields;
            if !fetched.is_empty()
                && let Some(name) = field.source_names.iter().find(|name| !fetched.contains(name))
            {
                return Err(format!("`source_fields` does not name the range `{name}`"));
            }
            with_terms.extend(condition.has_terms().then_some(position));
            match condition.op {
                _ if condition.is_decided_by_terms() => {}
                Op::Lt | Op::Lte => ends.push(End::First(position)),
                Op::Gt | Op::Gte => ends.push(End::Last(position)),
                _ => ends.extend([End::First(position), End::Last(position)]),
            }
            conditions.push(condition);
        }
        ends.truncate(2);
        let quoted_exists_names =
            group.fields.iter().map(|field| json::quote(&exists_name(&field.target))).collect();
        Ok(Self { conditions, quoted_exists_names, with_terms, ends })
    }

    /// Whether a document matches every key that shares a term with it.
    pub fn is_decided_by_terms(&self) -> bool {
        self.ends.is_empty()
    }

    /// Whether the documents that a key finds in one shard all get the same score.
    pub fn scores_alike(&self) -> bool {
        self.conditions.iter().all(|condition| condition.op != Op::Any && !condition.or_missing)
    }

    /// Makes a search give what [`Self::read_cells`] reads.
    pub fn ask_for_cells(&self, body: &mut Value) {
        let mut doc_values = Vec::new();
        let mut exists = Vec::new();
        for condition in &self.conditions {
            let target = &condition.field.target;
            let mut field = json!({"field": target});
            match condition.form {
                Form::Id | Form::Index | Form::Unmapped => continue,
                Form::Range(_) => {
                    let named = json!({"exists": {"field": target, "_name": exists_name(target)}});
                    exists.push(json!({"constant_score": {"filter": named, "boost": 0}}));
                    continue;
                }
                Form::Scalar(Scale::Date { .. }) => field["format"] = json!("epoch_millis"),
                Form::Keyword { .. } | Form::Scalar(_) => {}
            }
            doc_values.extend((!doc_values.contains(&field)).then_some(field));
        }
        body["docvalue_fields"] = doc_values.into();
        if !exists.is_empty() {
            // It matches every document, and only reports on each.
            let report = json!({"bool": {"filter": {"match_all": {}}, "should": exists}});
            if let Some(must) = body["query"]["bool"]["must"].as_array_mut()
                && !must.contains(&report)
            {
                must.push(report);
            }
            if body["_source"] == false {
                let ranges =
                    self.conditions.iter().flat_map(|condition| &condition.field.source_names);
                body["_source"] = ranges.map(String::as_str).collect();
            }
        }
    }

    /// Appends the hit's [`Cells`]. `None` if a value cannot be read.
    pub fn read_cells(&self, hit: &HitValues<'_>, cells: &mut Vec<u8>) -> Option<()> {
        let fields = Json::trusted(hit.fields);
        for (position, condition) in self.conditions.iter().enumerate() {
            match condition.form {
                Form::Id => condition.push_cell(hit.id, cells)?,
                Form::Index => condition.push_cell(hit.index, cells)?,
                Form::Range(scale) => {
                    let name = self.quoted_exists_names[position].as_str();
                    let is_indexed = hit.matched_queries.map(|names| names.contains(name));
                    condition.push_ranges(scale, hit.source, is_indexed, cells)?;
                }
                _ => {
                    let target = &condition.field.target;
                    let is_own =
                        |name: &str| json::unquote(name).is_some_and(|name| name == *target);
                    let own = fields.children().iter().filter(|member| is_own(member.name));
                    for element in own.flat_map(|member| member.value.children()) {
                        condition.push_cell(element.value.original_text(), cells)?;
                    }
                }
            }
        }
        Some(())
    }

    /// Every term of a document, over the conditions at these positions. `None` if they are too many.
    pub fn terms(&self, cells: Cells<'_>, positions: &[usize]) -> Option<SmallVec<[Term; 1]>> {
        let mut terms: SmallVec<[Term; 1]> = smallvec![Term::default()];
        for position in positions {
            let parts = self.conditions[*position].terms_of(cells);
            (parts.len() * terms.len() <= MAX_TERMS_PER_DOCUMENT).then_some(())?;
            multiply(&mut terms, &parts, |term, part| term.push(part.as_deref()));
        }
        Some(terms)
    }

    /// The [`Condition::plain_value`] of a key that has no other coordinate.
    pub fn plain_value<'k>(&self, key: Key<'k>) -> Option<&'k str> {
        let [only] = &self.conditions[..] else { return None };
        only.plain_value(key.parts().next()?)
    }

    /// A document matches the key if it passes any of these. `None` if only the server can tell.
    pub fn probes<'k>(&self, key: Key<'k>) -> Option<SmallVec<[Probe<'k>; 1]>> {
        let mut probes: SmallVec<[Probe<'k>; 1]> = smallvec![Probe::new()];
        for (condition, part) in self.conditions.iter().zip(key.parts()) {
            let choices = condition.wanted(part)?;
            (choices.len() * probes.len() <= MAX_PROBES_PER_KEY).then_some(())?;
            multiply(&mut probes, &choices, |probe, wanted| probe.push(wanted.clone()));
        }
        Some(probes)
    }

    /// The term that a document needs to pass the probe, over the conditions at these positions.
    pub fn term(&self, probe: &Probe<'_>, positions: &[usize]) -> Term {
        let mut term = Term::default();
        for &position in positions {
            term.push(self.conditions[position].term(&probe[position]).as_deref());
        }
        term
    }

    pub fn judge(&self, probe: &Probe<'_>, cells: Cells<'_>) -> MatchResult {
        let pairs = self.conditions.iter().zip(probe);
        let verdicts = pairs.map(|(condition, wanted)| condition.judge(wanted, cells));
        verdicts.min().unwrap_or(MatchResult::Yes)
    }

    pub fn limits_of_document(&self, cells: Cells<'_>) -> PointLimits {
        std::array::from_fn(|at| match self.ends.get(at) {
            Some(&End::First(position)) => self.conditions[position].extent(cells).first,
            Some(&End::Last(position)) => !self.conditions[position].extent(cells).last,
            None => 0,
        })
    }

    pub fn limits_of_probe(&self, probe: &Probe<'_>) -> PointLimits {
        std::array::from_fn(|at| match self.ends.get(at) {
            Some(&End::First(position)) => self.conditions[position].reach(&probe[position]).last,
            Some(&End::Last(position)) => !self.conditions[position].reach(&probe[position]).first,
            None => 0,
        })
    }
}

/// The name of the query that tells whether the index has a value of this field for a hit.
fn exists_name(field: &str) -> String {
    format!("inlay.exists.{field}")
}

/// Replaces each of `all` with one copy for each choice.
fn multiply<T: Clone, C>(all: &mut SmallVec<[T; 1]>, choices: &[C], add: impl Fn(&mut T, &C)) {
    if let [only] = choices {
        return all.iter_mut().for_each(|one| add(one, only));
    }
    for one in std::mem::take(all) {
        for choice in choices {
            let mut copy = one.clone();
            add(&mut copy, choice);
            all.push(copy);
        }
    }
}
