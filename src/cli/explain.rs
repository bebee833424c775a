//! `inlay explain`.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::sample::{self, Sample};
use super::setup::Setup;
use crate::config::{ConfigFiles, Limits, Problem, Problems};
use crate::enrich::{DryRun, explain};
use crate::kafka::Side;
use crate::record::{OwnedHeader, OwnedRecord};
use crate::registry::SchemaSource;
use crate::search::Purpose;

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// The record itself, as JSON; `-` or none reads it from stdin
    #[arg(conflicts_with_all = ["at", "last"])]
    record: Option<String>,
    /// Explain the record at this topic, partition and offset
    #[arg(long, value_name = "TOPIC:PARTITION:OFFSET", value_parser = place)]
    at: Option<RecordPlace>,
    /// Explain the newest record of the input, or of --topic
    #[arg(long, conflicts_with = "at")]
    last: bool,
    /// The record's Kafka key, for kafkaKey()
    #[arg(long, conflicts_with_all = ["at", "last"])]
    key: Option<String>,
    /// A binary Kafka key in Base64, for kafkaKeyBytes()
    #[arg(long, value_name = "BASE64", value_parser = base64, conflicts_with_all = ["at", "last", "key"])]
    key_base64: Option<Box<[u8]>>,
    /// A Kafka header, for kafkaHeader()
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = header, conflicts_with_all = ["at", "last"])]
    headers: Vec<OwnedHeader>,
    /// A binary Kafka header in Base64, for kafkaHeaderBytes()
    #[arg(long = "header-base64", value_name = "NAME=BASE64", value_parser = binary_header, conflicts_with_all = ["at", "last"])]
    binary_headers: Vec<OwnedHeader>,
    /// The record's topic, for kafkaTopic()
    #[arg(long, conflicts_with = "at")]
    topic: Option<String>,
    /// The record's timestamp, for kafkaTimestamp(): milliseconds, or a time such as 2026-03-01T00:00:00Z
    #[arg(long, value_parser = crate::config::timestamp, conflicts_with_all = ["at", "last"])]
    timestamp: Option<i64>,
    /// The time that now() returns, in the same format as --timestamp [default: the present time]
    #[arg(long, value_name = "TIME", value_parser = crate::config::timestamp)]
    now: Option<i64>,
}

#[derive(Clone)]
struct RecordPlace {
    topic: String,
    partition: usize,
    offset: i64,
}

fn header(text: &str) -> Result<OwnedHeader, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), Some(value.into())))
}

fn binary_header(text: &str) -> Result<OwnedHeader, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=BASE64")?;
    Ok((name.to_owned(), Some(base64(value)?.into())))
}

fn base64(text: &str) -> Result<Box<[u8]>, &'static str> {
    let bytes = BASE64_STANDARD.decode(text);
    bytes.map(Box::from).map_err(|_| "write the bytes in padded Base64, as in AAAAKg==")
}

fn place(text: &str) -> Result<RecordPlace, &'static str> {
    if let [topic, partition, offset] = Vec::from_iter(text.split(':'))[..]
        && let (Ok(partition), Ok(offset)) = (partition.parse(), offset.parse())
    {
        return Ok(RecordPlace { topic: topic.into(), partition, offset });
    }
    Err("write it as TOPIC:PARTITION:OFFSET, as in flights:0:42")
}

pub fn run(config: &ConfigFiles, arguments: &ExplainArgs) -> anyhow::Result<ExitCode> {
    let mut setup = Setup::load(config)?;
    setup.runtime.block_on(setup.start_searcher(Purpose::Explain))?;
    let (mut record, place) = arguments.record(&setup)?;
    record.now = arguments.now;
    let mut schemas = None;
    if let Some(settings) = setup.schemas.take_if(|settings| settings.is_local() || place.is_some())
    {
        let built = settings.build(&setup, setup.kafka.as_ref(), Purpose::Explain);
        schemas = Some(setup.runtime.block_on(built)?);
    }
    // A part of a record is enough to see what a lookup does.
    if place.is_none()
        && let Some(local) = schemas.as_ref().and_then(SchemaSource::local)
        && let Err(misfit) = local.encode_input(&mut record)
    {
        writeln!(io::stderr(), "warning: {}; it is explained as plain JSON", misfit.message)?;
        schemas = None;
    }
    let schemas = schemas.as_ref();
    let job =
        DryRun { rules: &setup.rules, searcher: setup.searcher(), schemas, limits: setup.limits };
    let topics = setup.kafka.as_ref().map(|kafka| &kafka.names);
    let story = setup.runtime.block_on(explain(job, topics, &record, place.as_deref()))?;
    io::stdout().write_all(story.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

impl ExplainArgs {
    /// With its place, if it comes from Kafka.
    fn record(&self, setup: &Setup) -> anyhow::Result<(OwnedRecord, Option<String>)> {
        if let Some(RecordPlace { topic, partition, offset }) = &self.at {
            let consumed = setup.reader_of("--at", topic)?.record_at(topic, *partition, *offset)?;
            let place = consumed.place();
            return Ok((consumed.record, Some(place)));
        }
        if self.last {
            let mut reader = match &self.topic {
                Some(topic) => setup.reader_of("--last", topic)?,
                None => setup.reader("--last", Side::Consumer)?,
            };
            let inputs = setup.kafka_for("--last")?.names.inputs_among(reader.topics());
            let topics = self.topic.clone().map_or(inputs, |topic| vec![topic]);
            let Sample { source, mut records, mut places } =
                Sample::of_topics(&mut reader, &topics, 1)?;
            return Ok((records.pop().with_context(|| sample::nothing_in(&source))?, places.pop()));
        }
        let record = OwnedRecord {
            value: Some(self.given_value(setup.limits)?),
            refusal: None,
            key: self.key.clone().map(Vec::from).or(self.key_base64.clone().map(Vec::from)),
            headers: [&self.headers[..], &self.binary_headers[..]].concat(),
            topic: self.topic.clone(),
            timestamp: self.timestamp,
            now: None,
        };
        Ok((record, None))
    }

    fn given_value(&self, limits: Limits) -> anyhow::Result<Vec<u8>> {
        match self.record.as_deref() {
            Some("-") | None => {
                let (mut value, most) = (Vec::new(), limits.record_size.0 as u64 + 1);
                crate::file::decoded(io::stdin()).take(most).read_to_end(&mut value)?;
                Ok(value)
            }
            Some(text) if Path::new(text).is_file() => bail!(Problems::from(Problem::new(
                text,
                "is a file, and the argument is the record itself; give the file on stdin, with `<`"
            ))),
            Some(text) => Ok(text.into()),
        }
    }
}
