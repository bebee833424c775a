//! Some records to try a job on, and the report of `inlay check --sample`.

use std::collections::VecDeque;
use std::fmt::Write;
use std::path::Path;

use super::setup::Setup;
use super::summary::{outcome_table, routes_line};
use crate::config::{Problem, Problems};
use crate::enrich::{Example, Survey};
use crate::file::{FileFormat, InputFile};
use crate::kafka::Reader;
use crate::record::OwnedRecord;
use crate::rules::{Outcome, Rules};

/// A sample of large records is cut short here.
const MAX_SIZE: usize = 32 << 20;
const CHARACTERS_SHOWN: usize = 2000;

pub struct Sample {
    /// For messages, as in "the topic `flights`".
    pub source: String,
    pub records: Vec<OwnedRecord>,
    /// Where each record stands.
    pub places: Vec<String>,
}

pub fn nothing_in(source: &str) -> String {
    format!("there are no records in {source}")
}

impl Sample {
    pub fn of_topics(reader: &mut Reader, topics: &[String], count: usize) -> anyhow::Result<Self> {
        let consumed = reader.newest(topics, count, MAX_SIZE)?;
        let source = match topics {
            [one] => format!("the topic `{one}`"),
            _ => "the input topics".to_owned(),
        };
        let places = consumed.iter().map(|consumed| consumed.place()).collect();
        let records = consumed.into_iter().map(|consumed| consumed.record).collect();
        Ok(Self { source, places, records })
    }

    /// Its last records, as with a topic.
    pub fn of_file(path: &Path, count: usize, setup: &Setup) -> anyhow::Result<Self> {
        let source = path.display().to_string();
        let format = FileFormat::of(path);
        let path = (source != "-").then(|| path.into());
        let file = InputFile { name: None, format, path, takes_arrays: setup.rules.takes_arrays() };
        let unreadable =
            |error: anyhow::Error| Problems::from(Problem::new("--file", format!("{error:#}")));
        let (mut kept, mut size) = (VecDeque::new(), 0);
        for line in file.records(setup.limits.record_size.0).map_err(unreadable)? {
            let line = line.map_err(unreadable)?;
            let record = OwnedRecord {
                value: Some(line.bytes),
                refusal: line.refusal,
                ..OwnedRecord::default()
            };
            size += record.size();
            kept.push_back((line.line, record));
            while kept.len() > count || (size > MAX_SIZE && kept.len() > 1) {
                size -= kept.pop_front().map_or(0, |(_, oldest)| oldest.size());
            }
        }
        let (places, records) =
            kept.into_iter().map(|(line, record)| (format!("line {line}"), record)).unzip();
        Ok(Self { source, places, records })
    }
}

pub fn report(rules: &Rules, survey: &Survey, places: &[String]) -> String {
    let lookups = || rules.lookups.iter().zip(&survey.lookups);
    let mut text =
        outcome_table(lookups().map(|(lookup, counts)| (lookup.name.as_str(), counts.outcomes)));
    text += &routes_line(survey.routes);
    for (lookup, counts) in lookups()
        .filter(|(lookup, counts)| !lookup.copies.is_empty() && counts.count_of(Outcome::Hit) > 0)
    {
        let _ = writeln!(text, "\nHits of {} that have a value to copy:", lookup.name);
        for (copy, count) in lookup.copies.iter().zip(&counts.copied) {
            // Rounded so that only none is 0%, and only all is 100%.
            let percent = (100 * count / counts.count_of(Outcome::Hit)).max((*count).min(1));
            let to = copy.per_hit.as_ref().map_or(&copy.to, |per_hit| &per_hit.member);
            let _ = writeln!(text, "{percent:>5}%  {} => {to}", copy.from);
        }
    }
    if let Some(Example { position, before, after, .. }) = &survey.example {
        let _ = writeln!(text, "\nThe record at {}:", places[*position]);
        let _ = writeln!(text, "  before  {}\n  after   {}", shown(before), shown(after));
    }
    text + "\n"
}

/// A long record loses its middle, since new members come at the end.
fn shown(record: &str) -> String {
    let length = record.chars().count();
    if length <= CHARACTERS_SHOWN {
        return record.to_owned();
    }
    let half = CHARACTERS_SHOWN / 2;
    let start = String::from_iter(record.chars().take(half));
    format!("{start}…{}", String::from_iter(record.chars().skip(length - half)))
}
