//! Compiles one lookup.

use std::sync::LazyLock;

use anyhow::ensure;
use regex::Regex;
use serde_json::Value;

use super::{
    Notes, aggregations, check_target_under_each, long_form, overwrite, query, write_mode,
};
use crate::config::{self, Op, ShortOrLong};
use crate::record::path::{Context, ElementTarget, Footprint, Overwrite};
use crate::record::path::{RecordPath, Target, WriteMode};
use crate::rules::json_path::{Dialect, JsonPath};
use crate::rules::{
    Coordinate, CopyRule, Lookup, LookupId, NewField, PerHit, SortField, SortOrder,
};

pub fn compile(written: config::Lookup, mut notes: Notes<'_>, context: Context<'_>) -> Lookup {
    check_combinations(&written, &mut notes);
    let each = written.each.and_then(|path| {
        notes.note("each", RecordPath::parse_selector(&path, Context { each: None, ..context }))
    });
    let when = notes
        .list("when", written.when.0, |test, _| Ok(RecordPath::parse_predicate(&test, context)?));
    let query = written.query.map(Value::Object);
    let mut coordinates = notes
        .list("coordinates", written.coordinates.0, |entry, key| coordinate(entry, key, context));
    let mut template = None;
    if let Some(query) = &query
        && let Some(compiled) = notes.note("query", query::compile(query, context))
        && coordinates.is_empty()
    {
        coordinates = compiled.coordinates;
        template = Some(compiled.template);
    }
    let near = coordinates.iter().filter(|coordinate| coordinate.op == Op::Near).count();
    if near > 1 {
        let message =
            "has two entries with `op: near`, and only one can order the hits; use two lookups";
        notes.add("coordinates", message);
    }
    let copying = Copying {
        context,
        dialect: Dialect { dotted_names: context.dotted_names, has_distance: near > 0 },
        gives_array: written.hits.gives_array(),
        takes_scalars: each.is_some()
            && coordinates.iter().any(|coordinate| coordinate.path.reads_current_value()),
    };
    let mut lookup = Lookup {
        id: LookupId::default(),
        name: written.name,
        index: written.index.split_at_commas().collect::<Vec<_>>().join(","),
        each,
        when,
        coordinates,
        query: template,
        min_score: written.min_score.map(|score| score.0),
        routing: written
            .routing
            .and_then(|path| notes.note("routing", RecordPath::parse(&path, context))),
        filter: written.filter.0.into_iter().map(Value::Object).collect(),
        sort: notes.list("sort", written.sort.0, |entry, _| sort_field(&entry)),
        hits: written.hits,
        aggregations: Vec::new(),
        allow_approximate: written.allow_approximate.0,
        copies: notes.list("copy", written.copy.0, |entry, _| copying.rule(entry)),
        outcome: written
            .outcome
            .and_then(|path| notes.note("outcome", outcome_target(&path, context))),
        on_miss: written.on_miss,
        on_error: written.on_error,
        wait_for: written.wait_for.map(|period| period.0),
        cache: written.cache,
        preload: written.preload,
        source_fields: written.source_fields.0,
        allow_unmapped: written.allow_unmapped.0,
        after: 0,
        takes_scalars: copying.takes_scalars,
        outcome_slot: None,
        first_write: 0,
        cost_of_writing: 0,
        config_key: notes.section.clone(),
    };
    let named = written.aggregations.unwrap_or_default();
    lookup.aggregations = aggregations::compile(&named, query.as_ref(), &lookup, &mut notes);
    lookup.cost_of_writing = Target::cost_of_writing(lookup.targets());
    note_array_starts(&mut lookup.copies);
    // A coordinate with a mistake is left out, and has been reported.
    if notes.problems.is_sound(&lookup.config_key) {
        notes.note("sort", check_narrowest(&lookup));
    }
    notes.note("copy", check_appends(&lookup));
    notes.note("filter", query::refuse_values("filter", &lookup.filter));
    lookup
}

fn check_combinations(written: &config::Lookup, notes: &mut Notes<'_>) {
    if written.index.split_at_commas().next().is_none() {
        notes.add("index", "is empty; name an index");
    }
    if written.index.split_at_commas().any(names_another_cluster) {
        notes.add("index", "names a remote search cluster, whose mappings inlay cannot read; put that cluster's URL in elasticsearch.url");
    }
    match (written.coordinates.is_empty(), &written.query) {
        (true, None) => notes.add("coordinates", "is required; add one, as in `/user/id => id`"),
        (false, Some(_)) => {
            notes.add("query", "cannot be used with `coordinates`; keep one of them")
        }
        _ => {}
    }
    let Some(preload) = written.preload else { return };
    if preload.follow.is_none() && written.wait_for.is_some() {
        notes.add("wait_for", "cannot be used with `preload`, since a preloaded index does not see new documents; add `follow` to `preload`, or remove one of them");
    }
    if written.cache.is_some() {
        notes.add("cache", "has no use beside `preload`; remove one of them");
    }
    if preload.refresh.is_some_and(|period| period.0.is_zero()) {
        notes.add("preload.refresh", "is zero; use a duration such as `5m`");
    }
    if preload.follow.is_some_and(|period| period.0.is_zero()) {
        notes.add("preload.follow", "is zero; use a duration such as `1s`");
    }
    let renewal = preload.follow.map(|follow| follow.0).or(preload.refresh());
    if preload.max_age.is_some() && preload.max_age() <= renewal {
        notes.add("preload.max_age", "is no longer than `follow` or `refresh`, so the preloaded index would expire before each update; raise it");
    }
}

/// A colon is also part of date math, `<logs-{now/d{yyyy|+01:00}}>`, and of selectors, `logs::data`.
fn names_another_cluster(index: &str) -> bool {
    !index.starts_with('<') && index.replace("::", "").contains(':')
}

fn coordinate(
    entry: ShortOrLong<config::Coordinate>,
    config_key: &str,
    context: Context<'_>,
) -> anyhow::Result<Coordinate> {
    static DISTANCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[0-9]*\.?[0-9]+ *(mm|cm|m|km|in|ft|yd|mi|nmi)$").expect("a valid pattern")
    });
    let expand = |path, field| config::Coordinate { path, field, ..Default::default() };
    let written = long_form(entry, "PATH => FIELD", expand)?;
    let path = RecordPath::parse(&written.path, context)?;
    ensure!(!written.field.is_empty(), "the field is empty; name one, as in `{path} => user.id`");
    ensure!(
        !written.ignore_case.0 || matches!(written.op, Op::Literal | Op::Any | Op::Wildcard),
        "`ignore_case` goes with `literal`, `any` and `wildcard`; remove it"
    );
    match (written.op, &written.within) {
        (Op::Near, Some(within)) => ensure!(
            DISTANCE.is_match(within),
            "`{within}` is not a distance; write a number and one of mm, cm, m, km, in, ft, yd, mi and nmi"
        ),
        (Op::Near, None) => {
            anyhow::bail!("`op: near` needs a distance; add one, as in `within: 50km`")
        }
        (_, within) => {
            ensure!(within.is_none(), "`within` goes with `op: near`; add that, or remove it")
        }
    }
    Ok(Coordinate {
        config_key: config_key.to_owned(),
        path,
        field: written.field,
        op: written.op,
        or_missing: written.or_missing.0,
        unit: written.unit,
        ignore_case: written.ignore_case.0,
        within: written.within.map(|distance| distance.replace(' ', "")),
        place_in_query: None,
    })
}

/// What a lookup's copies have in common.
struct Copying<'c> {
    context: Context<'c>,
    dialect: Dialect,
    gives_array: bool,
    takes_scalars: bool,
}

impl Copying<'_> {
    fn rule(&self, entry: ShortOrLong<config::CopyEntry>) -> anyhow::Result<CopyRule> {
        let expand = |from, to| config::CopyEntry { from, to, ..Default::default() };
        let written = long_form(entry, "JSONPATH => PATH", expand)?;
        let from = JsonPath::parse(&written.from, self.dialect)?;
        let (to, per_hit) = match ElementTarget::parse(&written.to, self.context)? {
            None => (Target::parse(&written.to, self.context)?, None),
            Some(ElementTarget { array, member }) => {
                ensure!(
                    self.gives_array,
                    "`[*]` makes an element for each hit; set `hits` to `all` or to a number"
                );
                ensure!(
                    !from.source().is_aggregate(),
                    "`{from}` is one value for all hits; copy it to a path without `[*]`"
                );
                (array, member.map(|member| PerHit { member, starts_array: true }))
            }
        };
        let mode = write_mode(written.mode, &to)?;
        let overwrite = overwrite(written.overwrite);
        ensure!(
            per_hit.is_none() || (mode == WriteMode::Replace && overwrite == Overwrite::Always),
            "`[*]` replaces the whole array; remove `mode` and `overwrite`"
        );
        check_target_under_each(&to, mode, self.context)?;
        let is_object = (!self.gives_array || from.source().is_aggregate())
            && from.is_singular()
            && written.default.as_ref().is_none_or(Value::is_object);
        ensure!(
            is_object || self.takes_scalars || !to.is_whole_object(),
            "only an object can be merged into `{to}`, and this gives something else; copy it to a field"
        );
        Ok(CopyRule {
            from,
            to,
            per_hit,
            default: written.default.map(|value| value.to_string()),
            required: written.required.0,
            mode,
            overwrite,
            field: NewField::new(written.r#type.as_deref(), written.number)?,
        })
    }
}

/// Writes outside an element cannot be undone, so one must not be able to spoil another.
fn check_appends(lookup: &Lookup) -> anyhow::Result<()> {
    let targets = Vec::from_iter(
        lookup.copies.iter().filter(|copy| lookup.appends_to_record(copy)).map(|copy| &copy.to),
    );
    let root = Footprint::default();
    for (position, target) in targets.iter().enumerate() {
        for other in &targets[..position] {
            ensure!(
                target.has_steps_of(other) || !target.writes(&root).overlaps(&other.writes(&root)),
                "`{other}` and `{target}` may be inside each other; append to separate arrays"
            );
        }
    }
    Ok(())
}

fn outcome_target(path: &str, context: Context<'_>) -> anyhow::Result<Target> {
    let target = Target::parse(path, context)?;
    ensure!(
        context.each.is_none() || !target.is_absolute(),
        "under `each`, what is written goes into the element; write `.{path}`"
    );
    ensure!(!target.is_whole_object(), "`{path}` is a whole object; name a field in it");
    Ok(target)
}

fn sort_field(entry: &str) -> anyhow::Result<SortField> {
    let (field, order) = entry.rsplit_once(':').unwrap_or_default();
    let order = match order.trim() {
        "asc" => SortOrder::Ascending,
        "desc" => SortOrder::Descending,
        "narrowest" => SortOrder::Narrowest,
        _ => anyhow::bail!("`{entry}` is not `FIELD:asc`, `FIELD:desc` or `FIELD:narrowest`"),
    };
    Ok(SortField { field: field.trim().to_owned(), order })
}

fn check_narrowest(lookup: &Lookup) -> anyhow::Result<()> {
    let mut entries = lookup.sort.iter().filter(|entry| entry.order == SortOrder::Narrowest);
    let Some(SortField { field, .. }) = entries.next() else { return Ok(()) };
    ensure!(entries.next().is_none(), "has `narrowest` twice; keep one");
    ensure!(
        lookup.coordinate_on(field).is_some(),
        "`narrowest` measures the range that holds the key, and no coordinate has `{field}`; add one, as in `/ip => {field}`"
    );
    Ok(())
}

/// Finds the first copy to each array of objects.
fn note_array_starts(copies: &mut [CopyRule]) {
    for position in 0..copies.len() {
        let is_first =
            !copies[..position].iter().any(|it| it.to.has_steps_of(&copies[position].to));
        if let Some(per_hit) = &mut copies[position].per_hit {
            per_hit.starts_array = is_first;
        }
    }
}
