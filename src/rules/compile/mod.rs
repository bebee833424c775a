//! Turns lookups and `output` as written into rules that can run, noting every mistake.

mod aggregations;
mod lookup;
mod output;
mod query;

use std::sync::{Arc, OnceLock};

use super::{Lookup, LookupId, Output, Rules, dependencies};
use crate::config::{self, DottedNames, Flag, OnMiss, Problems, ShortOrLong};
use crate::record::path::{Context, EarlierLookup, Overwrite, RecordPath, Target, WriteMode};

pub fn compile(
    written: Vec<(String, config::Lookup)>,
    output: Option<config::Output>,
    dotted_names: DottedNames,
    problems: &mut Problems,
) -> Rules {
    let dotted_names = dotted_names == DottedNames::Either;
    let mut lookups = Vec::<Lookup>::new();
    let mut earlier = Vec::<EarlierLookup>::new();
    for (config_key, written) in written {
        let (name, each) = (written.name.clone(), written.each.clone());
        if name.is_empty() || earlier.iter().any(|lookup| lookup.name == name) {
            problems.add(
                format!("{config_key}.name"),
                format!("{name:?} is empty or taken; give each lookup its own name"),
            );
        }
        let context = Context { dotted_names, earlier: &earlier, each: each.as_deref() };
        let mut lookup = lookup::compile(written, Notes { section: config_key, problems }, context);
        if problems.is_sound(&lookup.config_key) {
            lookup.id = LookupId(lookups.len());
            lookup.keep_nulls_on_the_way_to_its_key();
            lookup.after = dependencies::needed_before(&lookup, &lookups);
            lookup.first_write = lookups.iter().map(|earlier| earlier.targets().count()).sum();
            warn_of_shared_outcome(&lookup, &lookups, problems);
            warn_of_now_in_cached_key(&lookup, problems);
            lookups.push(lookup);
        }
        earlier.push(EarlierLookup { name, each });
    }
    let context = Context { dotted_names, earlier: &earlier, each: None };
    let output = output.and_then(|written| {
        output::compile(written, Notes { section: "output".into(), problems }, context)
    });

    let paths = lookups.iter().flat_map(|lookup| lookup.paths().chain(&lookup.each));
    let paths = paths.chain(output.iter().flat_map(Output::paths));
    let read = Vec::from_iter(paths.flat_map(RecordPath::outcomes_read));
    for (position, lookup) in lookups.iter_mut().enumerate() {
        lookup.outcome_slot = read.contains(&position).then_some(position);
        if lookup.targets().next().is_none()
            && lookup.on_miss == OnMiss::Keep
            && lookup.outcome_slot.is_none()
        {
            let message =
                "this lookup neither copies nor routes; add `copy`, `outcome` or `on_miss`";
            problems.warn(&lookup.config_key, message);
        }
    }
    Rules {
        lookups: lookups.into_iter().map(Arc::new).collect(),
        output: output.map(Arc::new),
        mapped_types: OnceLock::new(),
    }
}

fn warn_of_shared_outcome(lookup: &Lookup, earlier: &[Lookup], problems: &mut Problems) {
    let Some(target) = &lookup.outcome else { return };
    let shares_it = |other: &&Lookup| {
        other.has_each_of(lookup)
            && other.outcome.as_ref().is_some_and(|other| other.has_steps_of(target))
    };
    if let Some(other) = earlier.iter().find(shares_it) {
        let message = format!(
            "`{target}` also holds the outcome of `{}`, which this overwrites, even with `skipped`; give each its own path",
            other.name
        );
        problems.warn(format!("{}.outcome", lookup.config_key), message);
    }
}

fn warn_of_now_in_cached_key(lookup: &Lookup, problems: &mut Problems) {
    let mut paths = lookup.coordinates.iter().map(|coordinate| &coordinate.path);
    if lookup.cache.is_some()
        && let Some(path) = paths.find(|path| path.changes_every_millisecond())
    {
        let message = format!(
            "`{path}` makes each lookup key new every millisecond, so the cache will hardly answer; write `floor({path}, -4)` for steps of ten seconds, or use `preload`"
        );
        problems.warn(format!("{}.cache", lookup.config_key), message);
    }
}

/// Notes the mistakes of one section under their keys.
struct Notes<'p> {
    section: String,
    problems: &'p mut Problems,
}

impl Notes<'_> {
    fn add(&mut self, key: &str, message: &str) {
        self.problems.add(format!("{}.{key}", self.section), message);
    }

    fn note<T>(&mut self, key: &str, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        self.problems.note(format!("{}.{key}", self.section), result)
    }

    /// `compile` also gets each entry's key.
    fn list<W, T>(
        &mut self,
        key: &str,
        written: Vec<W>,
        compile: impl Fn(W, &str) -> anyhow::Result<T>,
    ) -> Vec<T> {
        let mut compiled = Vec::new();
        for (position, entry) in written.into_iter().enumerate() {
            let key = format!("{key}[{position}]");
            compiled.extend(self.note(&key, compile(entry, &key)));
        }
        compiled
    }
}

fn predicates(written: &[String], context: Context<'_>) -> anyhow::Result<Vec<RecordPath>> {
    written.iter().map(|test| Ok(RecordPath::parse_predicate(test, context)?)).collect()
}

fn write_mode(written: config::Mode, to: &Target) -> anyhow::Result<WriteMode> {
    Ok(match written {
        config::Mode::Replace => WriteMode::Replace,
        config::Mode::Merge => WriteMode::Merge,
        config::Mode::Append if to.is_whole_object() => {
            anyhow::bail!("`append` needs an array, and `{to}` is not one; name a field")
        }
        config::Mode::Append => WriteMode::Append,
    })
}

fn check_target_under_each(
    to: &Target,
    mode: WriteMode,
    context: Context<'_>,
) -> anyhow::Result<()> {
    anyhow::ensure!(
        context.each.is_none() || !to.is_absolute() || mode == WriteMode::Append,
        "under `each`, what is written goes into the element; write `.{to}`, or collect it in the record with `mode: append`"
    );
    Ok(())
}

fn overwrite(written: Option<Flag>) -> Overwrite {
    if written.is_none_or(|flag| flag.0) { Overwrite::Always } else { Overwrite::OnlyNull }
}

/// The short form is split at the first `=>` that is not in quotes.
fn long_form<T>(
    entry: ShortOrLong<T>,
    form: &str,
    expand: fn(String, String) -> T,
) -> anyhow::Result<T> {
    let entry = match entry {
        ShortOrLong::Long(written) => return Ok(written),
        ShortOrLong::Arrow(text) => text,
    };
    let is_outside_quotes = |at: &usize| {
        let mut open_quote = None;
        let mut chars = entry[..*at].chars();
        while let Some(c) = chars.next() {
            match c {
                '\\' => drop(chars.next()),
                '\'' | '"' if open_quote.is_none_or(|quote| quote == c) => {
                    open_quote = open_quote.xor(Some(c))
                }
                _ => {}
            }
        }
        open_quote.is_none()
    };
    // With a quote left open, any arrow will do: the path's parser then reports the quote.
    let mut arrows = entry.match_indices("=>").map(|(at, _)| at);
    let Some(at) = arrows.find(is_outside_quotes).or_else(|| entry.rfind("=>")) else {
        anyhow::bail!(
            "`{entry}` has no `=>`; write `{form}`, in quotes if it has commas inside a `[…]` list"
        )
    };
    Ok(expand(entry[..at].trim().to_owned(), entry[at + 2..].trim().to_owned()))
}
