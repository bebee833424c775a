//! `inlay check`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::RangedU64ValueParser;
use tokio::runtime::Handle;

use super::sample::{self, Sample};
use super::setup::{SchemaSettings, Setup, no_kafka};
use crate::config::{self, ConfigFiles, KafkaCluster, Problem, Problems};
use crate::enrich::{self, DryRun};
use crate::failure::Failure;
use crate::kafka::{self, Reader, Side, WrittenTopicsAre};
use crate::registry::SchemaSource;
use crate::search::Purpose;

/// So many of each input's newest records are tried against their schema.
const RECORDS_TO_DECODE: usize = 20;

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Check only the configuration, without connecting to anything
    #[arg(long)]
    offline: bool,
    /// Also run the input's newest N records through the job, and write nothing
    #[arg(long, value_name = "N", conflicts_with = "offline", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    sample: Option<usize>,
    /// Take the sample from the end of this file instead of from Kafka
    #[arg(long, requires = "sample")]
    file: Option<PathBuf>,
}

#[derive(Default)]
struct CheckReport {
    problems: Problems,
    unreachable: Vec<Problem>,
    checked: Vec<&'static str>,
}

impl CheckReport {
    /// Any error but a mistake in the configuration is put down to the server under `key`.
    fn note<T>(&mut self, key: &str, result: anyhow::Result<T>) -> Option<T> {
        match result.map_err(anyhow::Error::downcast) {
            Ok(value) => return Some(value),
            Err(Ok(found)) => self.problems.absorb(found),
            Err(Err(error)) => self.unreachable.push(Problem::new(key, format!("{error:#}"))),
        }
        None
    }

    fn note_kafka<T>(
        &mut self,
        cluster: KafkaCluster<'_>,
        result: Result<T, Failure>,
    ) -> Option<T> {
        self.note(&cluster.key("brokers"), result.map_err(anyhow::Error::from))
    }

    fn is_sound(&self) -> bool {
        self.problems.errors.is_empty() && self.unreachable.is_empty()
    }
}

pub fn run(files: &ConfigFiles, arguments: &CheckArgs) -> anyhow::Result<ExitCode> {
    let (config, problems) = config::load(files)?;
    let (mut parts, problems) = Setup::sound_parts(config, problems)?;
    let mut findings =
        CheckReport { problems, checked: vec!["the configuration"], ..CheckReport::default() };
    if arguments.file.is_some() {
        parts.kafka = None;
    }
    if !arguments.offline {
        check_servers(&mut parts, arguments, &mut findings)?;
    }
    report(&findings, files)?;
    Ok(match (findings.problems.errors.is_empty(), findings.unreachable.is_empty()) {
        (false, _) => super::MISCONFIGURED.into(),
        (true, false) => super::FAILED.into(),
        (true, true) => ExitCode::SUCCESS,
    })
}

/// Whatever part is sound is checked further, so that one run finds all that it can.
fn check_servers(
    parts: &mut Setup,
    arguments: &CheckArgs,
    findings: &mut CheckReport,
) -> io::Result<()> {
    let mut inputs = Vec::new();
    if let Some(settings) = &parts.kafka {
        findings.checked.push("brokers and topics");
        let written_topics =
            arguments.sample.map_or(WrittenTopicsAre::Needed, |_| WrittenTopicsAre::Optional);
        inputs = check_kafka(settings, written_topics, parts.runtime.handle(), findings)
            .unwrap_or_default();
    }
    if let Some(searcher) = parts.searcher.as_ref().filter(|_| !parts.rules.lookups.is_empty()) {
        findings.checked.push("indices and fields");
        let found = findings
            .note("elasticsearch", parts.runtime.block_on(searcher.start(Purpose::Command)));
        findings.problems.absorb(found.unwrap_or_default());
        if findings.is_sound() {
            let read = parts.runtime.block_on(parts.read_mapped_types());
            findings.note("elasticsearch", read);
        }
    }
    let mut schemas = None;
    let has_topics = parts.kafka.is_some();
    let is_of_use = |settings: &mut SchemaSettings| settings.is_local() || has_topics;
    if findings.is_sound()
        && let Some(settings) = parts.schemas.take_if(is_of_use)
    {
        findings.checked.push("schemas");
        let key = if settings.is_local() { "schema" } else { "schema_registry" };
        let checked = check_schemas(parts, settings, &inputs, &mut findings.problems);
        schemas = findings.note(key, checked);
    }
    if arguments.sample.is_some() && !findings.is_sound() {
        let message = "no record was tried; fix the errors first";
        findings.problems.warnings.push(Problem::new("--sample", message));
    } else if let Some(count) = arguments.sample {
        let tried = take_sample(parts, schemas.as_ref(), arguments.file.as_deref(), &inputs, count)
            .and_then(|sample| try_sample(parts, schemas.as_ref(), &sample));
        if let Some((report, warnings)) = findings.note("--sample", tried) {
            findings.checked.push("a sample");
            findings.problems.warnings.extend(warnings);
            super::print_if_read(&report)?;
        }
    }
    Ok(())
}

/// Gives the inputs that exist.
fn check_kafka(
    settings: &kafka::Settings,
    written_topics: WrittenTopicsAre,
    runtime: &Handle,
    findings: &mut CheckReport,
) -> Option<Vec<String>> {
    let (input, output) = (settings.config.cluster_to_read(), settings.config.cluster_to_write());
    // One at a time, so that trouble with either is told under its own key.
    if settings.config.output_cluster.is_some() {
        let read = findings.note_kafka(input, kafka::reach(settings, Side::Consumer, runtime));
        let written = findings.note_kafka(output, kafka::reach(settings, Side::Producer, runtime));
        read.and(written)?;
    }
    let inspection =
        findings.note_kafka(input, kafka::inspect(settings, written_topics, runtime))?;
    findings.problems.warnings.extend(inspection.warnings);
    findings.problems.errors.extend(inspection.awaited);
    let written = Vec::from_iter(inspection.topics.written.into_keys());
    findings.problems.warnings.extend(misused_dead_letter_topic(settings, &written, runtime));
    Some(inspection.topics.inputs.into_iter().map(|topic| topic.name).collect())
}

/// Says nothing of a topic that may not be read, since a worker only has to write it.
fn misused_dead_letter_topic(
    settings: &kafka::Settings,
    written: &[String],
    runtime: &Handle,
) -> Option<Problem> {
    let dead_letter = settings.names.dead_letter.as_ref()?;
    let is_for_dead_letters =
        |topic: &&String| dead_letter.may_be(topic) && !settings.names.output.may_be(topic);
    let topics = Vec::from_iter(written.iter().filter(is_for_dead_letters).cloned());
    let newest = Reader::connect(settings, Side::Producer, runtime)
        .ok()?
        .newest(&topics, 1, usize::MAX)
        .ok()?;
    let topic = &newest.iter().find(|record| record.letter.is_none())?.topic;
    let message = format!(
        "the newest record in `{topic}` is not a dead letter, so the topic's readers would get rejected records among their own; use a separate topic for dead letters"
    );
    Some(Problem::new("kafka.dead_letter", message))
}

fn check_schemas(
    parts: &Setup,
    settings: SchemaSettings,
    inputs: &[String],
    problems: &mut Problems,
) -> anyhow::Result<SchemaSource> {
    let runtime = parts.runtime;
    let schemas =
        runtime.block_on(settings.build(parts, parts.kafka.as_ref(), Purpose::Command))?;
    let mut found = runtime.block_on(schemas.check())?;
    if let Some(kafka) = &parts.kafka {
        let mut reader = Reader::connect(kafka, Side::Consumer, runtime.handle())?;
        for topic in inputs {
            let sample =
                Sample::of_topics(&mut reader, std::slice::from_ref(topic), RECORDS_TO_DECODE)?;
            found.extend(runtime.block_on(schemas.check_records(topic, &sample.records))?);
        }
    }
    for warning in found {
        problems.warn(warning.key, warning.message);
    }
    Ok(schemas)
}

fn take_sample(
    parts: &Setup,
    schemas: Option<&SchemaSource>,
    file: Option<&Path>,
    inputs: &[String],
    count: usize,
) -> anyhow::Result<Sample> {
    if let Some(file) = file {
        let mut sample = Sample::of_file(file, count, parts)?;
        if let Some(local) = schemas.and_then(SchemaSource::local) {
            for record in sample.records.iter_mut().filter(|record| record.refusal.is_none()) {
                record.refusal = local.encode_input(record).err().map(Box::new);
            }
        }
        return Ok(sample);
    }
    let kafka = parts.kafka.as_ref().ok_or_else(|| no_kafka("--sample` without `--file"))?;
    Sample::of_topics(
        &mut Reader::connect(kafka, Side::Consumer, parts.runtime.handle())?,
        inputs,
        count,
    )
}

/// Gives the report, and the warnings.
fn try_sample(
    parts: &Setup,
    schemas: Option<&SchemaSource>,
    sample: &Sample,
) -> anyhow::Result<(String, Vec<Problem>)> {
    if sample.records.is_empty() {
        let message = format!(
            "{}, so the job was not tried; send some, or give --file",
            sample::nothing_in(&sample.source)
        );
        return Ok((String::new(), vec![Problem::new("--sample", message)]));
    }
    let searcher = parts.searcher();
    let job = DryRun { rules: &parts.rules, searcher, schemas, limits: parts.limits };
    let survey = parts.runtime.block_on(enrich::survey(job, &sample.records))?;
    let warnings = parts.runtime.block_on(enrich::diagnose(job, &survey, &sample.places))?;
    Ok((sample::report(&parts.rules, &survey, &sample.places), warnings))
}

fn report(
    CheckReport { problems, unreachable, checked }: &CheckReport,
    files: &ConfigFiles,
) -> io::Result<()> {
    let errors = problems.errors.iter().chain(unreachable).map(|problem| ("error", problem));
    for (level, problem) in
        errors.chain(problems.warnings.iter().map(|problem| ("warning", problem)))
    {
        let _ = writeln!(io::stderr(), "{level}: {}", files.describe(problem));
    }
    let count =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (errors, warnings) = (
        count(problems.errors.len() + unreachable.len(), "error"),
        count(problems.warnings.len(), "warning"),
    );
    super::print_if_read(&format!("Checked {}: {errors}, {warnings}.\n", checked.join(", ")))
}
