//! Arguments and exit codes.

mod enrich;
mod run;
mod setup;
mod summary;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::Problems;

const FAILED: u8 = 1;
const MISCONFIGURED: u8 = 2;
const REJECTED_RECORDS: u8 = 3;

/// Enriches Kafka records from Elasticsearch
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 failed while running; 2 wrong usage or configuration; 3 `enrich` rejected records."
)]
struct Cli {
    /// The configuration; INLAY__SECTION__KEY overrides a key in it
    #[arg(short, long, global = true, value_name = "FILE", default_value = "config.yaml")]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Enrich records from topic to topic
    Run(run::Arguments),
    /// Enrich records from files or stdin, one line out per record
    Enrich(enrich::Arguments),
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let result = match command {
        Command::Run(arguments) => run::run(&config, &arguments),
        Command::Enrich(arguments) => enrich::run(&config, &arguments),
    };
    result.unwrap_or_else(|error| report(&error))
}

fn report(error: &anyhow::Error) -> ExitCode {
    // Whoever closed the pipe, such as `head`, has all that they wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let (messages, code) = match error.downcast_ref::<Problems>() {
        Some(problems) => {
            (problems.errors.iter().map(ToString::to_string).collect(), MISCONFIGURED)
        }
        None => (vec![format!("{error:#}")], FAILED),
    };
    for message in messages {
        if crate::telemetry::logs_are_json() {
            tracing::error!("{message}");
        } else {
            let _ = writeln!(io::stderr(), "error: {message}");
        }
    }
    code.into()
}
