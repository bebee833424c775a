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

use clap::{Arg, ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::allocator;
use crate::config::{ConfigFiles, Problem, Problems};

const FAILED: u8 = 1;
const MISCONFIGURED: u8 = 2;
const REJECTED_RECORDS: u8 = 3;

/// Enriches Kafka records from Elasticsearch or OpenSearch
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done; 1 failed while running, or a test failed; 2 wrong usage or configuration; 3 `enrich` rejected records."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Propose a configuration for a topic and an index
    Init(init::InitArgs),
    /// Run a worker, which enriches records from topic to topic
    Run(run::RunArgs),
    /// Enrich JSON records from files or stdin, and print one line per record
    Enrich(enrich::EnrichArgs),
    /// Check the configuration, then the brokers, topics, credentials, indices, fields and schemas
    Check(check::CheckArgs),
    /// Show what each lookup does with one record, and why it misses
    Explain(explain::ExplainArgs),
    /// Run test files against the configuration, without Kafka or a search cluster
    Test(test::TestArgs),
    /// Count or list the dead letters that have not been replayed, with their causes
    DeadLetters(dead_letters::DeadLetterArgs),
    /// Run the dead letters through the job again; the workers can keep running
    Replay(replay::ReplayArgs),
    /// Bring a compacted output topic up to date after the documents or the job have changed
    Refresh(refresh::RefreshArgs),
    /// Print the configuration's JSON Schema for editors, or with --output the schemas that the job writes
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
    let matches = command_line().get_matches();
    let config = config_files(&matches);
    let Cli { command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let result = match command {
        Command::Init(arguments) => init::run(&config, &arguments),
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
            clap_complete::generate(shell, &mut command_line(), "inlay", &mut script);
            print(&script)
        }
    };
    result.unwrap_or_else(|error| report(&error, |problem| config.describe(problem)))
}

/// Each command has a `--config` of its own, since those after a command would replace a global one.
fn command_line() -> clap::Command {
    let config = Arg::new("config")
        .short('c')
        .long("config")
        .value_name("FILE")
        .value_parser(clap::value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help("The configuration file. If given several times, later files override earlier ones, and variables such as INLAY__KAFKA__GROUP override all files [default: config.yaml]");
    Cli::command().mut_subcommands(|command| command.arg(config.clone())).arg(config)
}

fn config_files(matches: &ArgMatches) -> ConfigFiles {
    let levels = [matches].into_iter().chain(matches.subcommand().map(|(_, own)| own));
    let paths = levels.filter_map(|level| level.get_many::<PathBuf>("config")).flatten();
    ConfigFiles::new(paths.cloned().collect())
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

fn report(error: &anyhow::Error, describe: impl Fn(&Problem) -> String) -> ExitCode {
    // Whoever closed the pipe, such as `head`, has all that they wanted.
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let (messages, code) = match error.downcast_ref::<Problems>() {
        Some(problems) => (problems.errors.iter().map(describe).collect(), MISCONFIGURED),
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
