//! `inlay test`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use crate::config::{self, ConfigFiles, Problem, TopicNames};
use crate::registry::LoadedSchema;
use crate::testing::{TestFile, TestRunner};
use crate::{rules, telemetry};

#[derive(clap::Args)]
pub struct TestArgs {
    /// YAML test files, with documents, records and the expected results
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

/// Makes no client, so that it needs none of the secrets that the configuration names.
pub fn run(config: &ConfigFiles, arguments: &TestArgs) -> anyhow::Result<ExitCode> {
    let (mut config, mut problems) = config::load(config)?;
    telemetry::init_logs(&config.log);
    let routes = config.output.as_ref().map_or(&[][..], |output| &output.routes);
    let topics = config.kafka.as_ref().map(|kafka| TopicNames::new(kafka, routes, &mut problems));
    let mut schema = None;
    if let Some(files) = &mut config.schema {
        // A test's documents give fewer members and other types than the mappings that it was printed for.
        files.output_file = None;
        schema = LoadedSchema::load(files).map_err(|problem| problems.push(problem)).ok();
    }
    let format = config.output.as_ref().map(|output| output.format.clone()).unwrap_or_default();
    let rules = rules::compile(config.lookups, config.output, config.dotted_names, &mut problems);
    problems.into_result()?.iter().for_each(Problem::log_as_warning);
    let files = TestFile::read_all(&arguments.files, &rules)?;

    let runner =
        TestRunner { rules, topics, schema: schema.map(Arc::new), format, limits: config.limits };
    let runtime = tokio::runtime::Runtime::new()?;
    let mut out = String::new();
    let (mut passed, mut failed) = (0, 0);
    for file in &files {
        for test in &file.tests {
            let differences = runtime.block_on(runner.run(test, &file.indices))?;
            if differences.is_empty() {
                passed += 1;
                writeln!(out, "ok      {}", test.name)?;
            } else {
                failed += 1;
                writeln!(out, "FAILED  {} ({}:{})", test.name, file.name, test.line)?;
                differences.iter().try_for_each(|line| writeln!(out, "          {line}"))?;
            }
        }
    }
    writeln!(out, "{passed} passed, {failed} failed.")?;
    super::print_if_read(&out)?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { super::FAILED.into() })
}
