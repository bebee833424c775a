//! Takes one record through the lookups, and tells each step.

use std::fmt::Write;
use std::sync::Arc;

use super::draft::{Draft, State};
use super::{Chunk, Fate, Input};
use crate::budget::Budget;
use crate::config::Limits;
use crate::record::json::{self, Json, Location, Shape};
use crate::record::path::{Cursor, RecordPath, Scope, Target};
use crate::rules::{Answer, KeyBuf, Lookup, Question};
use crate::search::{Answers, Explanation, Halt, KeyList, Searcher};

/// These keep the story on one screen.
const ELEMENTS_SHOWN: usize = 5;
const HITS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 300;

pub async fn explain(
    lookups: &[Arc<Lookup>],
    searcher: &Searcher,
    limits: Limits,
    input: Input<'_>,
) -> anyhow::Result<String> {
    let mut draft = Draft::new(input, limits);
    let mut story = String::new();
    for (position, lookup) in lookups.iter().enumerate() {
        let State::Open { json, .. } = &draft.state else { break };
        writeln!(story, "lookup {} (index {})", lookup.name, lookup.index)?;
        let readings = readings(lookup, json, &draft.scope());
        let mut questions = Vec::new();
        draft.read_questions(lookup, &mut KeyBuf::default(), |location, question| {
            questions.push((location, question.map(KeyBuf::from)));
            0
        });
        if let Some(each) = &lookup.each {
            write!(story, "  each     {each}: {} selected", questions.len())?;
            if questions.len() > ELEMENTS_SHOWN {
                write!(
                    story,
                    ", of which the first {ELEMENTS_SHOWN} and any that ends the record are shown"
                )?;
            }
            story.push('\n');
        }
        for (element, (location, question)) in questions.into_iter().enumerate() {
            let mut lines = readings.get(element).cloned().unwrap_or_default();
            let mut answer = &Answer::Miss;
            if let Question::Key(key) = &question {
                lines.extend(describe_search(
                    lookup,
                    &searcher.explain(position, key.as_key()).await?,
                ));
                // The draft borrows from it, and this command ends after one record.
                answer = Box::leak(answer_to(searcher, position, key).await?.into());
            }
            let Some(applied) = apply(&mut draft, lookup, &location, question.map(|_| answer))
            else {
                break;
            };
            lines.extend(applied);
            if element < ELEMENTS_SHOWN || !matches!(draft.state, State::Open { .. }) {
                let mut indent = "  ";
                if lookup.each.is_some() {
                    writeln!(story, "  element {}", element + 1)?;
                    indent = "    ";
                }
                for line in lines.iter().flat_map(|line| line.lines()) {
                    writeln!(story, "{indent}{line}")?;
                }
            }
        }
        story.push('\n');
    }
    Ok(story + &ending(draft, input.value.ok().flatten().unwrap_or_default(), limits.record_size.0))
}

async fn answer_to(searcher: &Searcher, lookup: usize, key: &KeyBuf) -> anyhow::Result<Answer> {
    let mut lists = [KeyList::new(lookup, [key.as_key()].into_iter())];
    let ticket = Budget::new(0).ticket();
    if let Err(Halt::Stop(error)) =
        searcher.fill(&mut lists, &mut ticket.allowance(usize::MAX)).await
    {
        return Err(error);
    }
    let [list] = lists;
    Ok(list.into_answers().remove(0))
}

/// Gives a line for each write and one for the outcome; `None` if the record's fate was already decided.
fn apply<'a>(
    draft: &mut Draft<'a>,
    lookup: &'a Lookup,
    location: &Location,
    question: Question<&'a Answer>,
) -> Option<Vec<String>> {
    let before = targets(lookup, draft, location);
    let (outcome, survived) = draft.apply(lookup, location, question)?;
    let mut lines = Vec::new();
    for (after, before) in targets(lookup, draft, location).into_iter().zip(before) {
        if after != before {
            lines.push(line("write", shortened(&after)));
        }
    }
    let reason = survived
        .map(|error| format!(" ({}: {}); the record goes on", error.kind.name(), error.message));
    lines.push(line("outcome", format!("{}{}", outcome.name(), reason.unwrap_or_default())));
    Some(lines)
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

fn describe_search(lookup: &Lookup, explanation: &Explanation) -> Vec<String> {
    let query = explanation.query.iter().map(|body| {
        line("query", format!("GET {}/_search\n{}", lookup.index, line("", body.to_string())))
    });
    let hits = explanation.hits.iter().take(HITS_SHOWN).map(|hit| line("hit", shortened(hit)));
    let more = explanation
        .hits
        .len()
        .checked_sub(HITS_SHOWN + 1)
        .map(|more| line("hit", format!("and {} more", more + 1)));
    query
        .chain(hits)
        .chain(more)
        .chain(explanation.reasons.iter().map(|reason| line("why", reason)))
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
