//! `inlay dead-letters`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::builder::PossibleValuesParser;
use serde::Serialize;

use super::setup::Setup;
use crate::config::{self, ConfigFiles, Problem, Problems, Start};
use crate::enrich;
use crate::kafka::{self, Choice, Consumed, Origin, Side, UNKNOWN_KIND};
use crate::record::{Kind, OwnedRecord};
use crate::registry::SchemaSource;

const COMMAND: &str = "inlay dead-letters";
/// Headers can hold any text, so further causes are counted together.
const MOST_CAUSES: usize = 1000;
/// So many bytes of records are decoded at a time.
const LIST_SIZE: usize = 1 << 20;

#[derive(clap::Args)]
pub struct DeadLetterArgs {
    /// Print each dead letter as a line of JSON, in place of the counts
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    choice: ChoiceArgs,
}

#[derive(clap::Args)]
pub struct ChoiceArgs {
    /// Take only dead letters with this kind of rejection
    #[arg(long, value_parser = PossibleValuesParser::new(Kind::ALL.map(Kind::name).into_iter().chain([UNKNOWN_KIND])))]
    kind: Option<String>,
    /// Take only dead letters that this lookup rejected
    #[arg(long, value_name = "NAME")]
    lookup: Option<String>,
    /// Take only dead letters since a time such as 2026-03-01T00:00:00Z, or from the last period such as 24h
    #[arg(long, value_name = "TIME", value_parser = since)]
    since: Option<i64>,
}

impl ChoiceArgs {
    pub fn choice(&self) -> Choice {
        Choice { kind: self.kind.clone(), lookup: self.lookup.clone(), since: self.since }
    }
}

fn since(text: &str) -> Result<i64, &'static str> {
    let start = match humantime::parse_duration(text) {
        Ok(period) => Ok(Start::Ago(period)),
        Err(_) => serde_json::from_value(text.into()),
    };
    start
        .map(Start::millis)
        .map_err(|_| "write a period such as 24h, or a time such as 2026-03-01T00:00:00Z")
}

pub fn run(config: &ConfigFiles, arguments: &DeadLetterArgs) -> anyhow::Result<ExitCode> {
    let (mut config, problems) = config::load(config)?;
    // So that the search cluster's secrets need not be at hand.
    (config.elasticsearch, config.lookups, config.output) =
        (Default::default(), Vec::new(), Some(Default::default()));
    let mut setup = Setup::new(config, problems)?;
    let schemas = setup.take_schemas_to_read()?;
    let unset = || {
        let message = "is not set, so there are no dead letters to read";
        Problems::from(Problem::new("kafka.dead_letter", message))
    };
    let settings = setup.kafka_for(COMMAND)?;
    let names = &settings.names;
    let destination = names.dead_letter.as_ref().ok_or_else(unset)?;
    let mut reader = setup.reader(COMMAND, Side::Producer)?;
    let mut topics = vec![destination.written.clone()];
    if destination.depends_on_input() {
        let inputs = if names.has_patterns() && settings.config.output_cluster.is_some() {
            names.inputs_among(setup.reader(COMMAND, Side::Consumer)?.topics())
        } else {
            names.inputs_among(reader.topics())
        };
        let is_own =
            |topic: &&str| inputs.iter().any(|input| destination.for_input(input) == *topic);
        topics = reader.topics().filter(is_own).map(String::from).collect();
    }

    let (mut causes, mut unlisted, mut size) = (Causes::default(), Vec::new(), 0);
    let (choice, mut has_closed) = (arguments.choice.choice(), false);
    for topic in &topics {
        let mut firsts = BTreeMap::new();
        // For a topic that is missing, the reader has the better message.
        if reader.topics().any(|existing| existing == topic) {
            firsts = first_open(&setup, topic)?;
        }
        has_closed |= !firsts.is_empty();
        reader.read_since(topic, choice.since, &firsts, |consumed| {
            if !choice.takes(consumed.letter.as_ref(), consumed.timestamp) {
                return Ok(());
            }
            causes.count(&consumed);
            if arguments.list {
                size += consumed.record.size();
                unlisted.push(consumed);
            }
            if size > LIST_SIZE {
                size = 0;
                list(std::mem::take(&mut unlisted), schemas.as_ref(), &setup)?;
            }
            Ok(())
        })?;
    }
    list(unlisted, schemas.as_ref(), &setup)?;

    let such = if choice == Choice::default() { "" } else { "matching " };
    let open = if has_closed { "open " } else { "" };
    let none = format!("There are no {such}{open}dead letters in `{}`.", destination.written);
    match (causes.0.is_empty(), arguments.list) {
        (true, true) => writeln!(io::stderr(), "{none}")?,
        (true, false) => writeln!(io::stdout(), "{none}")?,
        (false, true) => {}
        (false, false) => causes.print()?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A user who may not read what a replay has closed still sees the dead letters.
fn first_open(setup: &Setup, topic: &str) -> anyhow::Result<BTreeMap<i32, i64>> {
    let firsts =
        kafka::first_open_letters(setup.kafka_for(COMMAND)?, setup.runtime.handle(), topic);
    firsts.or_else(|error| {
        for problem in error.downcast::<Problems>()?.errors {
            tracing::warn!(reason = problem.to_string(), "replayed dead letters are shown too");
        }
        Ok(BTreeMap::new())
    })
}

fn kind_of(consumed: &Consumed) -> &str {
    consumed.letter.as_ref().map_or(UNKNOWN_KIND, |letter| &letter.kind)
}

/// By kind, lookup and source topic: how many, and the place and the message of the last.
#[derive(Default)]
struct Causes(BTreeMap<[String; 3], (u64, String)>);

impl Causes {
    fn count(&mut self, consumed: &Consumed) {
        let letter = consumed.letter.as_ref();
        let lookup = letter.and_then(|letter| letter.lookup.as_deref());
        let source =
            letter.and_then(|letter| letter.origin.as_ref()).map(|origin| origin.topic.as_str());
        let mut cause = [Some(kind_of(consumed)), lookup, source]
            .map(|text| printable(text.unwrap_or("-"), 60));
        if self.0.len() >= MOST_CAUSES && !self.0.contains_key(&cause) {
            cause = ["others", "-", "-"].map(String::from);
        }
        let message =
            letter.and_then(|letter| letter.message.as_deref()).unwrap_or("it has no message");
        let (count, example) = self.0.entry(cause).or_default();
        (*count, *example) =
            (*count + 1, format!("{}: {}", consumed.place(), printable(message, 300)));
    }

    fn print(self) -> io::Result<()> {
        let mut causes = Vec::from_iter(self.0);
        causes.sort_by_key(|(_, (count, _))| std::cmp::Reverse(*count));
        let [kind_width, lookup_width] = [0, 1].map(|column| {
            causes
                .iter()
                .map(|(cause, _)| cause[column].chars().count())
                .fold("lookup".len(), usize::max)
        });
        let mut out = io::stdout().lock();
        writeln!(
            out,
            "{:>9}  {:kind_width$}  {:lookup_width$}  source",
            "count", "kind", "lookup"
        )?;
        for ([kind, lookup, source], (count, example)) in causes {
            writeln!(out, "{count:>9}  {kind:kind_width$}  {lookup:lookup_width$}  {source}")?;
            writeln!(out, "{:9}  such as {example}", "")?;
        }
        Ok(())
    }
}

/// A header must not steer the terminal.
fn printable(text: &str, most_characters: usize) -> String {
    text.chars()
        .take(most_characters)
        .map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c })
        .collect()
}

#[derive(Serialize)]
struct Line<'a> {
    at: String,
    timestamp: Option<i64>,
    kind: &'a str,
    lookup: Option<&'a str>,
    message: Option<&'a str>,
    source: Option<&'a Origin<String>>,
    /// The key and the record, each as text, in Base64, or both.
    #[serde(flatten)]
    contents: BTreeMap<String, String>,
}

fn list(
    mut all: Vec<Consumed>,
    schemas: Option<&SchemaSource>,
    setup: &Setup,
) -> anyhow::Result<()> {
    let records: Vec<OwnedRecord> =
        all.iter_mut().map(|consumed| std::mem::take(&mut consumed.record)).collect();
    let texts = setup
        .runtime
        .block_on(enrich::as_json(&records, schemas, setup.limits))
        .unwrap_or_else(|error| {
            tracing::warn!(
                reason = format!("{error:#}"),
                "some records are listed without being decoded"
            );
            vec![None; records.len()]
        });
    let mut out = io::BufWriter::new(io::stdout().lock());
    for ((consumed, record), view) in all.iter().zip(&records).zip(texts) {
        let mut contents = BTreeMap::new();
        add_content(&mut contents, "key", record.key.as_deref(), None);
        add_content(&mut contents, "record", record.value.as_deref(), view);
        let letter = consumed.letter.as_ref();
        let line = Line {
            at: consumed.place(),
            timestamp: consumed.timestamp,
            kind: kind_of(consumed),
            lookup: letter.and_then(|letter| letter.lookup.as_deref()),
            message: letter.and_then(|letter| letter.message.as_deref()),
            source: letter.and_then(|letter| letter.origin.as_ref()),
            contents,
        };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(out.flush()?)
}

/// `view` is what the bytes decode to, if that is known. They are given in Base64 unless the text is just them.
fn add_content(
    contents: &mut BTreeMap<String, String>,
    name: &str,
    bytes: Option<&[u8]>,
    view: Option<String>,
) {
    let Some(bytes) = bytes else { return };
    // A frame starts with a zero byte, and can be valid UTF-8 by chance.
    let text = view
        .or_else(|| String::from_utf8(bytes.into()).ok())
        .filter(|text| !text.starts_with('\0'));
    if text.as_ref().is_none_or(|text| text.as_bytes() != bytes) {
        contents.insert(format!("{name}_base64"), BASE64_STANDARD.encode(bytes));
    }
    contents.extend(text.map(|text| (name.to_owned(), text)));
}
