//! `inlay check`.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::setup::{RegistrySettings, SoundParts};
use crate::config::{Problem, Problems};
use crate::kafka::{self, Unready};
use crate::search::Purpose;

#[derive(clap::Args)]
pub struct Arguments {
    /// Check only the configuration, without connecting to anything
    #[arg(long)]
    offline: bool,
}

pub fn run(config: &Path, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (mut parts, mut problems) = SoundParts::load(config)?;
    let mut checked = vec!["the configuration"];
    let (mut unreachable, mut inputs) = (Vec::new(), Vec::new());
    // Whatever part is sound is checked further, so that one run finds all that it can.
    if let Some(settings) = parts.kafka.as_ref().filter(|_| !arguments.offline) {
        checked.push("brokers and topics");
        match kafka::inspect(settings, &BTreeSet::new(), parts.runtime.handle()) {
            Ok(inspection) => {
                problems.warnings.extend(inspection.warnings);
                problems.errors.extend(inspection.awaited);
                inputs = inspection.topics.inputs;
            }
            Err(Unready::Misconfigured(found)) => problems.absorb(found),
            Err(error) => unreachable.push(Problem::new("kafka.brokers", error)),
        }
    }
    if let Some(searcher) =
        parts.searcher.as_ref().filter(|_| !arguments.offline && !parts.rules.lookups.is_empty())
    {
        checked.push("indices and fields");
        match parts.runtime.block_on(searcher.start(Purpose::Command)) {
            Ok(found) => problems.absorb(found),
            Err(error) => unreachable.push(Problem::new("elasticsearch", error)),
        }
    }
    let is_sound = !arguments.offline && problems.errors.is_empty() && unreachable.is_empty();
    if let Some(registry) = parts.registry.take().filter(|_| is_sound && parts.kafka.is_some()) {
        checked.push("schemas");
        if let Err(error) = parts.runtime.block_on(check_schemas(&parts, registry, &inputs)) {
            match error.downcast() {
                Ok(found) => problems.absorb(found),
                Err(error) => unreachable.push(Problem::new("schema_registry", error)),
            }
        }
    }
    report(&problems, &unreachable, &checked)?;
    Ok(match (problems.errors.is_empty(), unreachable.is_empty()) {
        (false, _) => super::MISCONFIGURED.into(),
        (true, false) => super::FAILED.into(),
        (true, true) => ExitCode::SUCCESS,
    })
}

async fn check_schemas(
    parts: &SoundParts,
    registry: RegistrySettings,
    inputs: &[kafka::Topic],
) -> anyhow::Result<()> {
    let (Some(searcher), Some(kafka)) = (&parts.searcher, &parts.kafka) else { return Ok(()) };
    let registry = registry.build(&parts.rules, searcher, kafka, parts.limits).await?;
    registry.check_latest().await?;
    for topic in inputs {
        let records = tokio::task::block_in_place(|| kafka::newest_values(kafka, topic))?;
        registry.check_records(&topic.name, &records).await?;
    }
    Ok(())
}

fn report(problems: &Problems, unreachable: &[Problem], checked: &[&str]) -> io::Result<()> {
    let mut stderr = io::stderr();
    problems
        .errors
        .iter()
        .chain(unreachable)
        .try_for_each(|problem| writeln!(stderr, "error: {problem}"))?;
    problems.warnings.iter().try_for_each(|problem| writeln!(stderr, "warning: {problem}"))?;
    let count =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (errors, warnings) = (
        count(problems.errors.len() + unreachable.len(), "error"),
        count(problems.warnings.len(), "warning"),
    );
    writeln!(io::stdout(), "Checked {}: {errors}, {warnings}.", checked.join(", "))
}
