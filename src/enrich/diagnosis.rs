//! Finds what a survey shows to be useless, and its likely cause.

use std::collections::BTreeSet;

use super::DryRun;
use super::survey::{LookupSurvey, PathSurvey, Rejections, Survey};
use crate::config::{Hits, Op, Problem};
use crate::record::json::{Json, Shape};
use crate::record::path::visit_values;
use crate::rules::{Answer, Coordinate, KeyBuf, Lookup, Outcome, Output, Part};
use crate::search::Searcher;
use crate::suggest::{did_you_mean, nearest_path};

struct Respelling {
    apply: fn(&str) -> String,
    description: &'static str,
    /// The one that does it in a record path.
    function: &'static str,
}

const RESPELLINGS: [Respelling; 3] = [
    Respelling { apply: str::to_uppercase, description: "in upper case", function: "toUpperCase" },
    Respelling { apply: str::to_lowercase, description: "in lower case", function: "toLowerCase" },
    Respelling {
        apply: |text| text.trim().to_owned(),
        description: "without the white space around them",
        function: "trim",
    },
];

/// `places` says where each record of the sample came from.
pub async fn diagnose(
    job: DryRun<'_>,
    survey: &Survey,
    places: &[String],
) -> anyhow::Result<Vec<Problem>> {
    let mut warnings = Vec::new();
    for (lookup, counts) in job.rules.lookups.iter().zip(&survey.lookups) {
        warnings.extend(Examined { searcher: job.searcher, lookup, counts }.warnings().await?);
    }
    for message in dotted_name_warnings(&survey.output) {
        warnings.push(Problem::new("output", message));
    }
    // Many of these paths are there only now and then, so only a slip of the pen is told.
    let set = Vec::from_iter(job.rules.output.iter().flat_map(|output| targets_of_set(output)));
    let is_set = |path: &str| set.iter().any(|target| target == path || is_below(path, target));
    for path in survey.output.never_there().filter(|path| !is_set(path)) {
        let hint = hint_at_typo(path, &survey.output);
        if !hint.is_empty() {
            let message = format!("no record of the sample has `{path}`{hint}");
            warnings.push(Problem::new("output", message));
        }
    }
    for Rejections { count, first, position } in survey.rejections.values() {
        let place = &places[*position];
        let message =
            format!("{count} of {} would be rejected, the first at {place}: {first}", places.len());
        warnings.push(Problem::new("records", message));
    }
    Ok(warnings)
}

fn dotted_name_warnings(paths: &PathSurvey) -> impl Iterator<Item = String> {
    let fix = "which `dotted_names: either` would find";
    paths
        .dotted
        .iter()
        .map(move |(path, found)| format!("some records have no `{path}` but `{found}`, {fix}"))
}

fn unwanted(paths: &PathSurvey) -> impl Iterator<Item = &str> {
    paths.seen.iter().filter(|path| !paths.wanted.contains_key(*path)).map(String::as_str)
}

/// The survey sees a record before `set`, so it lacks these. One under `each` is also given from the root.
fn targets_of_set(output: &Output) -> Vec<String> {
    let mut targets = Vec::new();
    for rule in &output.set {
        let target = rule.to.to_string();
        if let (Some(each), Some(below)) = (&rule.each, target.strip_prefix('.')) {
            targets.push(format!("{}[*]{below}", each.to_string().trim_end_matches("[*]")));
        }
        targets.push(target);
    }
    targets
}

fn is_below(path: &str, other: &str) -> bool {
    path.strip_prefix(other).is_some_and(|rest| rest.starts_with(['/', '[']))
}

/// A place on the way to the path is no typo, since the rest may be optional.
fn hint_at_typo(path: &str, paths: &PathSurvey) -> String {
    did_you_mean(path, unwanted(paths).filter(|other| !is_below(path, other)))
}

struct Examined<'a> {
    searcher: &'a Searcher,
    lookup: &'a Lookup,
    counts: &'a LookupSurvey,
}

impl Examined<'_> {
    async fn warnings(&self) -> anyhow::Result<Vec<Problem>> {
        let Self { lookup, counts, .. } = self;
        let hits = counts.count_of(Outcome::Hit);
        let mut warnings = Vec::new();
        let mut warn = |key: &str, message| {
            warnings.push(Problem::new(format!("{}{key}", lookup.config_key), message))
        };
        for message in dotted_name_warnings(&counts.paths) {
            warn("", message);
        }
        let mut lacks_a_path = !counts.paths.dotted.is_empty();
        for path in counts.paths.never_there() {
            // Where a lookup hits, such a path is a fallback or a condition, unless it is a slip of the pen.
            let hint = match hits {
                0 => nearest_path(path, &Vec::from_iter(unwanted(&counts.paths))),
                _ => hint_at_typo(path, &counts.paths),
            };
            if hits == 0 || !hint.is_empty() {
                warn("", format!("no record of the sample has a value at `{path}`{hint}"));
                lacks_a_path = true;
            }
        }
        if hits == 0 && counts.records > 0 && (!lacks_a_path || !counts.missed_keys.is_empty()) {
            warn("", format!("`{}` never hits: {}", lookup.name, self.why_no_hit().await?));
        }
        if let Some(message) = self.ambiguity().await? {
            warn("", message);
        }
        for (number, copy) in lookup.copies.iter().enumerate() {
            if hits > 0 && counts.copied[number] == 0 {
                let hint = self.nearest_source(&copy.from.to_string()).await?;
                let message = format!("no hit has a value at `{}`{hint}", copy.from);
                warn(&format!(".copy[{number}]"), message);
            }
        }
        if let Some(error) = &counts.error {
            warn("", format!("`on_error: keep` lets errors pass, such as {error}"));
        }
        Ok(warnings)
    }

    async fn ambiguity(&self) -> anyhow::Result<Option<String>> {
        let Self { searcher, lookup, counts } = self;
        // These put the hits in order by their scores or their distances.
        let orders =
            |coordinate: &Coordinate| matches!(coordinate.op, Op::Words | Op::Text | Op::Near);
        let is_ordered = !lookup.sort.is_empty()
            || lookup.query.is_some()
            || lookup.coordinates.iter().any(orders);
        if is_ordered
            || lookup.hits != Hits::First
            || !lookup.needs_order()
            || !lookup.fetches_documents()
        {
            return Ok(None);
        }
        let keys = Vec::from_iter(counts.hit_keys.iter());
        let several = searcher.count_keys_with_several_documents(lookup, &keys).await?;
        Ok((several > 0).then(|| format!(
            "{several} of {} keys that hit have several documents, and no `sort` says which is taken; add one, or set `hits` to `all` or `only`",
            keys.len()
        )))
    }

    async fn why_no_hit(&self) -> anyhow::Result<String> {
        let Some(example) = self.counts.missed_keys.first() else {
            let causes = [
                (Outcome::Error, "each key ends in an error"),
                (Outcome::NoKey, "no record has a value for all of its coordinates"),
                (Outcome::Skipped, "`when` is false for every record"),
            ];
            let cause = causes.into_iter().find(|(outcome, _)| self.counts.count_of(*outcome) > 0);
            return Ok(cause.map_or("`each` selects no element", |(_, cause)| cause).to_owned());
        };
        if !self.searcher.has_documents(self.lookup).await? {
            let passing = if self.lookup.filter.is_empty() { "" } else { " that passes `filter`" };
            return Ok(format!("`{}` has no document{passing}", self.lookup.index));
        }
        for Respelling { apply, description, function } in RESPELLINGS {
            let keys: Vec<_> =
                self.counts.missed_keys.iter().map(|key| self.respelt(key, apply)).collect();
            let answers =
                self.searcher.answer_all(self.lookup, keys.iter().map(KeyBuf::as_key)).await?;
            if answers.iter().any(|answer| matches!(answer, Answer::Hit(_))) {
                return Ok(format!(
                    "its keys are found {description}; put `{function}(…)` around the path"
                ));
            }
        }
        let (_, explanation) = self.searcher.explain(self.lookup, example.as_key()).await?;
        let reasons = explanation.reasons.join(", and ");
        Ok(format!("for the key {}, {reasons}", example.as_key().spelling()))
    }

    fn respelt(&self, key: &KeyBuf, respell: fn(&str) -> String) -> KeyBuf {
        let mut respelt = KeyBuf::default();
        for (position, part) in key.as_key().parts().enumerate() {
            let coordinate = self.lookup.coordinates.get(position);
            let is_value = coordinate.is_some_and(|coordinate| coordinate.field != "_index");
            match part {
                Part::Text(text) if is_value => respelt.push(Part::Text(&respell(text))),
                other => respelt.push(other),
            }
        }
        respelt
    }

    /// Among the members of one hit.
    async fn nearest_source(&self, written: &str) -> anyhow::Result<String> {
        let Some(key) = self.counts.hit_keys.iter().next() else { return Ok(String::new()) };
        let mut paths = BTreeSet::new();
        let (_, explanation) = self.searcher.explain(self.lookup, key).await?;
        for source in explanation.hits.iter().flat_map(|hit| &hit.source) {
            visit_values(&Json::trusted(source), "$", &mut |path, value| {
                if value.shape() != Shape::Null && !path.contains('\'') {
                    paths.insert(path.replace('/', "."));
                }
            });
        }
        Ok(nearest_path(written, &Vec::from_iter(paths.iter().map(String::as_str))))
    }
}
