//! Arguments and exit codes.

mod beside;
mod check;
mod dead_letters;
mod enrich;
mod explain;
mod init;
mod refresh;
mod replay;
mod run;
mod sample;
mod schema;
mod setup;
mod summary;
mod test;
mod threads;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::allocator;
use crate::config::Problems;

const FAILED: u8 = 1;
const MISCONFIGURED: u8 = 2;
const REJECTED_RECORDS: u8 = 3;

/// Enriches Kafka records from Elasticsearch
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 failed while running, or a test failed; 2 wrong usage or configuration; 3 `enrich` rejected records."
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
    /// Print a first configuration for a topic and an index
    Init(init::InitArgs),
    /// Enrich records from topic to topic
    Run(run::RunArgs),
    /// Enrich records from files or stdin, one line out per record
    Enrich(enrich::EnrichArgs),
    /// Validate the configuration, then brokers, topics, credentials, indices and fields
    Check(check::CheckArgs),
    /// Show what each lookup does with one record, and why it misses
    Explain(explain::ExplainArgs),
    /// Test the configuration on given records and documents, with no server
    Test(test::TestArgs),
    /// Count the open dead letters by their cause, or list them
    DeadLetters(dead_letters::DeadLetterArgs),
    /// Take the open dead letters through the job, also while its workers run
    Replay(replay::ReplayArgs),
    /// Enrich each key's newest record again, and write the rows of a compacted output that differ
    Refresh(refresh::RefreshArgs),
    /// Print the configuration's JSON Schema, for editors; or the output's derived schemas
    Schema(schema::SchemaArgs),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command on this process's command line.
pub fn main() -> ExitCode {
    // First, since this keeps OpenSSL from freeing its state at exit, while Kafka's threads may still use it.
    openssl::init();
    allocator::configure();
    threads::exit_on_panic();
    let Cli { config, command } = Cli::parse();
    let result = match command {
        Command::Init(arguments) => init::run(&arguments),
        Command::Test(arguments) => test::run(&config, &arguments),
        Command::DeadLetters(arguments) => dead_letters::run(&config, &arguments),
        Command::Replay(arguments) => replay::run(&config, &arguments),
        Command::Refresh(arguments) => refresh::run(&config, &arguments),
        Command::Run(arguments) => run::run(&config, &arguments),
        Command::Enrich(arguments) => enrich::run(&config, &arguments),
        Command::Check(arguments) => check::run(&config, &arguments),
        Command::Explain(arguments) => explain::run(&config, &arguments),
        Command::Schema(arguments) => schema::run(&config, &arguments),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "inlay", &mut script);
            print(&script)
        }
    };
    result.unwrap_or_else(|error| report(&error))
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    io::stdout().write_all(text)?;
    Ok(ExitCode::SUCCESS)
}

/// For a command whose exit code is its verdict, which a closed pipe must not change.
fn print_if_read(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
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
