//! Takes one record through the lookups, and tells each step.

use std::fmt::Write;

use serde::de::IgnoredAny;

use super::decoding::DecodedSample;
use super::working_record::{RecordState, WorkingRecord};
use super::{Chunk, Disposition, DryRun, Input};
use crate::config::{Destination, TopicNames};
use crate::record::OwnedRecord;
use crate::record::json::{self, Json, Location};
use crate::record::path::{Cursor, RecordPath, Scope, Target};
use crate::rules::{
    Aggregates, Answer, Coordinate, KeyBuf, Labels, Lookup, Output, Question, SetRule, SetStep,
    ShapingStep,
};
use crate::search::Explanation;

/// These keep the story on one screen.
const ELEMENTS_SHOWN: usize = 5;
const HITS_SHOWN: usize = 3;
const CHARACTERS_SHOWN: usize = 300;

pub async fn explain(
    DryRun { rules, searcher, schemas, limits }: DryRun<'_>,
    topics: Option<&TopicNames>,
    record: &OwnedRecord,
    place: Option<&str>,
) -> anyhow::Result<String> {
    let decoded = DecodedSample::new(std::slice::from_ref(record), schemas).await?;
    let decoded = decoded.get(0, limits);
    let input = decoded.input;
    let typing = rules.typing();
    let mut working = WorkingRecord::new(decoded, None, &typing, limits);
    let mut story = String::new();
    if let Some(place) = place {
        writeln!(story, "{}", line("at", place))?;
        if let Ok(Some(value)) = input.value {
            writeln!(story, "{}", line("input", shortened(&on_one_line(value))))?;
        }
        story.push('\n');
    }
    for lookup in &rules.lookups {
        let RecordState::Open { json, .. } = &working.state else { break };
        writeln!(story, "lookup {} (index {})", lookup.name, lookup.index)?;
        let readings = readings(lookup, json, &working.scope());
        let mut questions = Vec::new();
        working.read_questions(lookup, &mut KeyBuf::default(), |location, question| {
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
            let mut answer = &Answer::Miss(None);
            if let Question::Key(key) = &question {
                let (found, explanation) = searcher.explain(lookup, key.as_key()).await?;
                lines.extend(describe_search(&explanation));
                // The working record borrows from it, and this command ends after one record.
                answer = Box::leak(found.into());
            }
            let Some(applied) = apply(&mut working, lookup, &location, question.map(|_| answer))
            else {
                break;
            };
            lines.extend(applied);
            if element < ELEMENTS_SHOWN || !matches!(working.state, RecordState::Open { .. }) {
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
    Ok(story + &ending(working, input, rules.output.as_deref(), topics))
}

/// Gives a line for each write and one for the outcome; `None` if the record's disposition was already decided.
fn apply<'a>(
    working: &mut WorkingRecord<'a>,
    lookup: &'a Lookup,
    location: &Location,
    question: Question<&'a Answer>,
) -> Option<Vec<String>> {
    let before = targets(lookup, working, location);
    let (outcome, survived) = working.apply(lookup, location, question)?;
    let mut lines = Vec::new();
    for (after, before) in targets(lookup, working, location).into_iter().zip(before) {
        let write = line("write", shortened(&after));
        // Several copies may fill one array of objects.
        if after != before && !lines.contains(&write) {
            lines.push(write);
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

/// What is not JSON is put in quotes, since its white space may be the fault.
pub(super) fn on_one_line(record: &[u8]) -> String {
    let text = String::from_utf8_lossy(record);
    match serde_json::from_str::<IgnoredAny>(text.trim_start_matches('\u{feff}')) {
        Ok(_) => json::compact(&text),
        Err(_) => json::quote(&text),
    }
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
        let mut lines = Vec::new();
        for condition in &lookup.when {
            lines.push(line("when", format!("{condition} is {}", value(condition, at))));
        }
        for Coordinate { path, field, .. } in &lookup.coordinates {
            let arrow = if field.is_empty() { "" } else { " => " };
            lines.push(line("key", format!("{path}{arrow}{field}: {}", value(path, at))));
        }
        if let Some(path) = &lookup.routing {
            lines.push(line("routing", format!("{path}: {}", value(path, at))));
        }
        readings.push(lines);
    });
    readings
}

fn describe_search(Explanation { query, hits, aggregates, reasons }: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(query) = query {
        lines.extend([
            line("query", format!("GET {}", query.path)),
            line("", query.body.to_string()),
        ]);
    }
    lines.extend(hits.iter().take(HITS_SHOWN).map(|hit| line("hit", shortened(&hit.to_string()))));
    if hits.len() > HITS_SHOWN {
        lines.push(line("hit", format!("and {} more", hits.len() - HITS_SHOWN)));
    }
    if let Some(Aggregates { count, results }) = aggregates {
        lines.push(line("count", count.to_string()));
        for result in Json::trusted(results).children() {
            let (name, value) = (result.plain_name(), json::compact(result.value.original_text()));
            lines.push(line("result", shortened(&format!("{name}: {value}"))));
        }
    }
    lines.extend(reasons.iter().map(|reason| line("why", reason)));
    lines
}

/// What now stands at each place that the lookup writes to.
fn targets(lookup: &Lookup, working: &WorkingRecord<'_>, location: &[usize]) -> Vec<String> {
    let RecordState::Open { json: record, .. } = &working.state else { return Vec::new() };
    let Some(element) = record.get(location) else { return Vec::new() };
    let describe = |target: &Target| {
        let start = if target.is_absolute() { record } else { element };
        target.find(start).ok().flatten().map_or(String::new(), |value| assignment(target, value))
    };
    lookup.targets().map(describe).collect()
}

fn assignment(target: &Target, value: &Json<'_>) -> String {
    format!("{target} = {}", json::compact(&value.text()))
}

/// `element` counts the steps since `each` last selected. `None` for an element past those shown.
fn describe_set(rule: &SetRule, step: SetStep<'_, '_>, element: &mut usize) -> Option<String> {
    let text = match step {
        SetStep::Selected(each, count) => {
            *element = 0;
            let mut text = format!("{each}: {count} selected");
            if count > ELEMENTS_SHOWN {
                text += &format!(", of which {ELEMENTS_SHOWN} are shown");
            }
            return Some(line("each", text));
        }
        SetStep::Wrote(Some(base)) if let Ok(Some(value)) = rule.to.find(base) => {
            shortened(&assignment(&rule.to, value))
        }
        SetStep::Wrote(_) => format!("{}: {} gives nothing", rule.to, rule.from),
        SetStep::Skipped(condition) => format!("{}: {condition} is false", rule.to),
    };
    if rule.each.is_none() {
        return Some(line("set", text));
    }
    *element += 1;
    (*element <= ELEMENTS_SHOWN).then(|| format!("  {}", line("set", text)))
}

fn describe_removal(path: &RecordPath, count: usize) -> String {
    match count {
        0 => line("remove", format!("{path}: nothing")),
        1 => line("remove", format!("{path}: 1 value")),
        _ => line("remove", format!("{path}: {count} values")),
    }
}

/// `otherwise` is the topic that the record goes to unless a route takes it.
fn describe_labels(output: &Output, labels: &Labels, otherwise: &str) -> Vec<String> {
    let quoted = |text: &str| shortened(&json::quote(text));
    let mut lines = Vec::from_iter(labels.key.iter().map(|key| line("key", quoted(key))));
    for (name, value) in &labels.headers {
        lines.push(line("header", format!("{name}: {}", quoted(value))));
    }
    for route in &labels.copies {
        lines.push(line(
            "topic",
            format!("{} (also sent to this topic)", output.routes[route.0].topic),
        ));
    }
    lines
        .push(line("topic", labels.route.map_or(otherwise, |route| &output.routes[route.0].topic)));
    lines
}

fn ending(
    working: WorkingRecord<'_>,
    input: Input<'_>,
    output: Option<&Output>,
    topics: Option<&TopicNames>,
) -> String {
    let mut chunk = Chunk::default();
    let mut lines = Vec::new();
    let mut element = 0;
    chunk.push(working, output, &mut |step| match step {
        ShapingStep::Set(rule, step) => lines.extend(describe_set(rule, step, &mut element)),
        ShapingStep::Removed(path, count) => lines.push(describe_removal(path, count)),
    });
    let original = input.value.ok().flatten();
    let named = |topic: &Destination| match input.envelope.topic {
        Some(input) => topic.for_input(input).into_owned(),
        None => topic.written.clone(),
    };
    let mut delivered = |route: &str, topic: Option<&Destination>, value: Option<&[u8]>| {
        if let Some((output, labels)) = output.zip(chunk.labels(0)) {
            let otherwise = topic.map_or(format!("kafka.{route}"), named);
            lines.extend(describe_labels(output, labels, &otherwise));
        }
        let text = value.or(original).map(on_one_line);
        format!("route    {route}\nrecord   {}\n", text.as_deref().unwrap_or("a tombstone"))
    };
    let result = match chunk.disposition(0) {
        Disposition::Output(value) => {
            delivered("output", topics.map(|topics| &topics.output), value)
        }
        Disposition::Unmatched(value) => {
            delivered("unmatched", topics.and_then(|topics| topics.unmatched.as_ref()), value)
        }
        Disposition::Dropped => "route    dropped\n".to_owned(),
        Disposition::Rejected(rejection) => format!("route    dead_letter\nreason   {rejection}\n"),
    };
    if lines.is_empty() { result } else { format!("output\n  {}\n\n{result}", lines.join("\n  ")) }
}
