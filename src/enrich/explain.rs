//! Takes one record through the lookups, and tells each step.

use std::fmt::Write;

use super::draft::{Draft, State};
use super::{Chunk, Enricher, Fate, Input};
use crate::record::json::{self, Json, Shape};
use crate::record::path::{Cursor, RecordPath, Scope, Target};
use crate::rules::{Asked, Lookup};
use crate::search::{Inspection, Question};

/// These keep the story on one screen.
const ELEMENTS_SHOWN: usize = 5;
const HITS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 300;

pub async fn explain(enricher: &Enricher, input: Input<'_>) -> anyhow::Result<String> {
    let original = input.value.ok().flatten().unwrap_or_default();
    let mut draft = Draft::new(input, enricher.max_record_size);
    let mut story = String::new();
    for (position, lookup) in enricher.lookups.iter().enumerate() {
        let State::Open { json, .. } = &draft.state else { break };
        writeln!(story, "lookup {} (index {})", lookup.name, lookup.index)?;
        let readings = readings(lookup, json, &Scope::new(draft.envelope, draft.size));
        let mut asks = Vec::new();
        draft.ask(lookup, &mut String::new(), |location, asked| {
            asks.push((location, asked.map(String::from)))
        });
        if let Some(each) = &lookup.each {
            let hidden = if asks.len() > ELEMENTS_SHOWN {
                format!(
                    ", of which the first {ELEMENTS_SHOWN} and any that ends the record are shown"
                )
            } else {
                String::new()
            };
            writeln!(story, "  each     {each}: {} selected{hidden}", asks.len())?;
        }
        for (element, (location, asked)) in asks.into_iter().enumerate() {
            let mut lines = readings.get(element).cloned().unwrap_or_default();
            let finding = match asked {
                Asked::Key(key) => {
                    let inspection =
                        enricher.searcher.inspect(Question { lookup: position, key: &key }).await?;
                    lines.extend(describe_search(lookup, &inspection));
                    // The draft borrows from it, and this command ends after one record.
                    Asked::Key(&*Box::leak(Box::new(inspection.answer)))
                }
                other => other.map(|_| unreachable!("keys are matched above")),
            };
            let before = targets(lookup, &draft, &location);
            let Some((outcome, survived)) = draft.apply(lookup, &location, finding) else { break };
            let changed = targets(lookup, &draft, &location)
                .into_iter()
                .zip(before)
                .filter(|(after, before)| after != before);
            lines.extend(changed.map(|(after, _)| line("write", shortened(&after))));
            let reason = survived.map(|error| {
                format!(" ({}: {}); the record goes on", error.kind.name(), error.message)
            });
            lines
                .push(line("outcome", format!("{}{}", outcome.name(), reason.unwrap_or_default())));
            if element < ELEMENTS_SHOWN || !matches!(draft.state, State::Open { .. }) {
                let indent = if lookup.each.is_some() { "    " } else { "  " };
                lookup
                    .each
                    .iter()
                    .try_for_each(|_| writeln!(story, "  element {}", element + 1))?;
                lines.iter().try_for_each(|line| {
                    writeln!(story, "{indent}{}", line.replace('\n', &format!("\n{indent}")))
                })?;
            }
        }
        story.push('\n');
    }
    Ok(story + &ending(draft, original, enricher.max_record_size))
}

fn line(label: &str, text: impl AsRef<str>) -> String {
    format!("{label:8} {}", text.as_ref())
}

fn shortened(text: &str) -> String {
    text.char_indices()
        .nth(CHARACTERS_SHOWN)
        .map_or(text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// For the record or each element, what its conditions and coordinates come to.
fn readings<'a>(lookup: &Lookup, record: &Json<'a>, scope: &Scope<'a>) -> Vec<Vec<String>> {
    let value = |path: &RecordPath, at: &Cursor<'_, 'a>| {
        let mut text = String::new();
        let Ok(values) = path.evaluate(at, scope) else { return "an error".to_owned() };
        for value in values {
            text += if text.is_empty() { "" } else { ", " };
            let _ = value.write_canonical(&mut text);
        }
        if text.is_empty() { "nothing".to_owned() } else { shortened(&text) }
    };
    let mut readings = Vec::new();
    let _ = lookup.for_each_place(record, scope, &mut |at| {
        let conditions = lookup
            .when
            .iter()
            .map(|condition| line("when", format!("{condition} is {}", value(condition, at))));
        let keys = lookup
            .coordinates
            .iter()
            .map(|c| line("key", format!("{} => {}: {}", c.path, c.field, value(&c.path, at))));
        readings.push(conditions.chain(keys).collect());
    });
    readings
}

fn describe_search(lookup: &Lookup, inspection: &Inspection) -> Vec<String> {
    let query = inspection.query.iter().map(|body| {
        line("query", format!("GET {}/_search\n{}", lookup.index, line("", body.to_string())))
    });
    let hits = inspection.hits.iter().take(HITS_SHOWN).map(|hit| line("hit", shortened(hit)));
    let more = inspection
        .hits
        .len()
        .checked_sub(HITS_SHOWN + 1)
        .map(|more| line("hit", format!("and {} more", more + 1)));
    query
        .chain(hits)
        .chain(more)
        .chain(inspection.reasons.iter().map(|reason| line("why", reason)))
        .collect()
}

/// What now stands at each place that the lookup writes to.
fn targets(lookup: &Lookup, draft: &Draft<'_>, location: &[usize]) -> Vec<String> {
    let State::Open { json: record, .. } = &draft.state else { return Vec::new() };
    let describe = |target: &Target| match target.find(record.at(location)) {
        Some(value) if matches!(value.shape(), Shape::Array | Shape::Object) => {
            format!("{target} = {}", json::compact(&value.text()))
        }
        Some(value) => format!("{target} = {}", value.text()),
        None => String::new(),
    };
    lookup.targets().map(describe).collect()
}

fn ending(draft: Draft<'_>, original: &[u8], max_size: usize) -> String {
    let mut chunk = Chunk::default();
    chunk.push(draft, max_size);
    let original = String::from_utf8_lossy(original);
    let delivered = |route, value: Option<&str>| {
        format!("route    {route}\nrecord   {}\n", json::compact(value.unwrap_or(&original)))
    };
    let describe = |fate| match fate {
        Fate::Output(value) => delivered("output", value),
        Fate::Unmatched(value) => delivered("unmatched", value),
        Fate::Dropped => "route    dropped\n".to_owned(),
        Fate::Rejected(rejection) => format!("route    dead_letter\nreason   {rejection}\n"),
    };
    chunk.fates().map(describe).collect()
}
