//! Turns lookups as written into lookups that can run, noting every mistake.

use serde_json::Value;

use super::{Coordinate, CopyRule, JsonPath, Lookup, SortField, dependencies};
use crate::config::{self, Entry, OnMiss, Problems};
use crate::record::path::{Overwrite, RecordPath, Target};

/// Gives the lookups that have no mistake. Those of the others are noted in `problems`.
pub fn compile(written: Vec<(String, config::Lookup)>, problems: &mut Problems) -> Vec<Lookup> {
    let mut lookups: Vec<Lookup> = Vec::new();
    let mut names = Vec::new();
    for (config_key, written) in written {
        if written.name.is_empty() || names.contains(&written.name) {
            problems.add(
                format!("{config_key}.name"),
                format!("{:?} is empty or taken; give each lookup its own name", written.name),
            );
        }
        names.push(written.name.clone());
        let mut compiler = Compiler { config_key, has_each: written.each.is_some(), problems };
        compiler.check_combinations(&written);
        let mut lookup = compiler.lookup(written);
        if problems.is_sound(&lookup.config_key) {
            lookup.after = dependencies::needed_before(&lookup, &lookups);
            lookup.cost_of_writing = Target::cost_of_writing(lookup.targets());
            lookups.push(lookup);
        }
    }
    lookups
}

struct Compiler<'p> {
    config_key: String,
    has_each: bool,
    problems: &'p mut Problems,
}

impl Compiler<'_> {
    fn lookup(mut self, written: config::Lookup) -> Lookup {
        let has_each = self.has_each;
        let gives_array = written.hits.gives_array();
        Lookup {
            name: written.name,
            index: written.index.split_at_commas().collect::<Vec<_>>().join(","),
            each: written
                .each
                .and_then(|path| self.note("each", RecordPath::parse_selector(&path))),
            when: self.list("when", written.when.0, |test| {
                Ok(prepared(RecordPath::parse_predicate(&test)?, has_each))
            }),
            coordinates: self
                .list("coordinates", written.coordinates.0, |entry| coordinate(entry, has_each)),
            filter: written.filter.0.into_iter().map(Value::Object).collect(),
            sort: self.list("sort", written.sort.0, |entry| sort_field(&entry)),
            hits: written.hits,
            copies: self
                .list("copy", written.copy.0, |entry| copy_rule(entry, has_each, gives_array)),
            outcome: written
                .outcome
                .and_then(|path| self.note("outcome", outcome_target(&path, has_each))),
            on_miss: written.on_miss,
            on_error: written.on_error,
            wait_for: written.wait_for.map(|period| period.0),
            cache: written.cache,
            preload: written.preload,
            source_fields: written.source_fields.0,
            allow_unmapped: written.allow_unmapped.0,
            after: 0,
            cost_of_writing: 0,
            config_key: self.config_key,
        }
    }

    fn check_combinations(&mut self, written: &config::Lookup) {
        let preloads = written.preload.is_some();
        let mistakes = [
            (written.index.split_at_commas().next().is_none(), "index", "is empty; name an index"),
            (
                written.index.split_at_commas().any(names_another_cluster),
                "index",
                "names another cluster, whose mappings cannot be read from here; put that cluster in elasticsearch.url",
            ),
            (
                written.coordinates.is_empty(),
                "coordinates",
                "is empty; add one, as in `/user/id => id`",
            ),
            (
                preloads && written.wait_for.is_some(),
                "wait_for",
                "cannot be used with `preload`, whose copy does not see new documents; remove one of them",
            ),
            (
                preloads && written.cache.is_some(),
                "cache",
                "has no use beside `preload`; remove one of them",
            ),
            (
                written.preload.is_some_and(|preload| preload.refresh.0.is_zero()),
                "preload.refresh",
                "is zero; use a duration such as `5m`",
            ),
        ];
        for (_, key, message) in mistakes.into_iter().filter(|mistake| mistake.0) {
            self.problems.add(format!("{}.{key}", self.config_key), message);
        }
        if written.copy.is_empty() && written.outcome.is_none() && written.on_miss == OnMiss::Keep {
            self.problems.warn(
                &self.config_key,
                "this lookup neither copies nor routes; add `copy`, `outcome` or `on_miss`",
            );
        }
    }

    fn note<T>(&mut self, key: &str, result: Result<T, impl std::fmt::Display>) -> Option<T> {
        self.problems.note(format!("{}.{key}", self.config_key), result)
    }

    fn list<W, T>(
        &mut self,
        key: &str,
        written: Vec<W>,
        compile: impl Fn(W) -> anyhow::Result<T>,
    ) -> Vec<T> {
        let entries = written.into_iter().enumerate();
        entries
            .filter_map(|(position, entry)| {
                self.note(&format!("{key}[{position}]"), compile(entry))
            })
            .collect()
    }
}

/// A colon is also part of date math, `<logs-{now/d{yyyy|+01:00}}>`, and of selectors, `logs::data`.
fn names_another_cluster(index: &str) -> bool {
    !index.starts_with('<') && index.replace("::", "").contains(':')
}

fn prepared(path: RecordPath, has_each: bool) -> RecordPath {
    if has_each { path.per_element() } else { path }
}

/// Splits at the first `=>` that is not in quotes.
fn split_arrow(entry: &str, form: &str) -> anyhow::Result<(String, String)> {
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
    match entry
        .match_indices("=>")
        .map(|(at, _)| at)
        .find(is_outside_quotes)
        .or_else(|| entry.rfind("=>"))
    {
        Some(at) => Ok((entry[..at].trim().to_owned(), entry[at + 2..].trim().to_owned())),
        None => anyhow::bail!(
            "`{entry}` has no `=>`; write `{form}`, in quotes if it has commas inside a `[…]` list"
        ),
    }
}

fn coordinate(entry: Entry<config::Coordinate>, has_each: bool) -> anyhow::Result<Coordinate> {
    let written = match entry {
        Entry::Long(written) => written,
        Entry::Arrow(text) => {
            let (path, field) = split_arrow(&text, "PATH => FIELD")?;
            config::Coordinate { path, field, ..Default::default() }
        }
    };
    let path = prepared(RecordPath::parse(&written.path)?, has_each);
    anyhow::ensure!(
        !written.field.is_empty(),
        "the field is empty; name one, as in `{path} => user.id`"
    );
    Ok(Coordinate {
        path,
        field: written.field,
        op: written.op,
        or_missing: written.or_missing.0,
        unit: written.unit,
    })
}

fn copy_rule(
    entry: Entry<config::CopyEntry>,
    has_each: bool,
    gives_array: bool,
) -> anyhow::Result<CopyRule> {
    let written = match entry {
        Entry::Long(written) => written,
        Entry::Arrow(text) => {
            let (from, to) = split_arrow(&text, "JSONPATH => PATH")?;
            config::CopyEntry { from, to, ..Default::default() }
        }
    };
    let (from, to) = (JsonPath::parse(&written.from)?, target(&written.to, has_each)?);
    let is_object =
        !gives_array && from.is_singular() && written.default.as_ref().is_none_or(Value::is_object);
    anyhow::ensure!(
        is_object || !to.is_whole_object(),
        "only an object can be merged into `{to}`, and this gives something else; copy it to a member"
    );
    Ok(CopyRule {
        from,
        to,
        default: written.default.map(|value| value.to_string()),
        required: written.required.0,
        overwrite: if written.overwrite.is_none_or(|flag| flag.0) {
            Overwrite::Always
        } else {
            Overwrite::OnlyNull
        },
    })
}

fn target(path: &str, has_each: bool) -> anyhow::Result<Target> {
    let target = Target::parse(path)?;
    anyhow::ensure!(
        !(has_each && target.is_absolute()),
        "under `each`, what is written goes into the element; write `.{path}`"
    );
    Ok(target)
}

fn outcome_target(path: &str, has_each: bool) -> anyhow::Result<Target> {
    let target = target(path, has_each)?;
    anyhow::ensure!(!target.is_whole_object(), "`{path}` is a whole object; name a member in it");
    Ok(target)
}

fn sort_field(entry: &str) -> anyhow::Result<SortField> {
    match entry.rsplit_once(':').map(|(field, order)| (field.trim(), order.trim())) {
        Some((field, order @ ("asc" | "desc"))) => {
            Ok(SortField { field: field.to_owned(), descending: order == "desc" })
        }
        _ => anyhow::bail!("`{entry}` is not `FIELD:asc` or `FIELD:desc`"),
    }
}
