//! `inlay enrich`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use super::setup::Setup;
use super::summary::RunSummary;
use crate::config::{ConfigFiles, Problem, Problems};
use crate::file::{self, FileFormat, InputFile, Writer};
use crate::search::Purpose;
use crate::telemetry::Metrics;

#[derive(clap::Args)]
pub struct EnrichArgs {
    /// Files to read in turn; `-` or none reads stdin
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How records are laid out [default: json for .json files, otherwise jsonl]
    #[arg(long)]
    format: Option<FileFormat>,
    /// Write each rejected record to this file, with its line number and the reason [default: log only the line number and the reason]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
    /// Write the records that `on_miss: unmatched` diverts to this file [default: stdout]
    #[arg(long, value_name = "FILE")]
    unmatched: Option<PathBuf>,
}

pub fn run(config: &ConfigFiles, arguments: &EnrichArgs) -> anyhow::Result<ExitCode> {
    let setup = Setup::load(config)?;
    let files = arguments.input_files(setup.rules.takes_arrays())?;
    setup.runtime.block_on(setup.start_searcher(Purpose::Command))?;
    let mut writer = arguments.writer(config, setup.metrics.clone())?;
    let summary = RunSummary::start(&setup);
    let job = file::FileJob {
        enricher: setup.enricher(None),
        budget: setup.budget.clone(),
        batching: setup.batching,
        limits: setup.limits,
        parallel_batches: setup.parallel_batches,
        consumed: setup.metrics.consumed.clone(),
    };
    setup.runtime.block_on(file::enrich(job, files, &mut writer))?;
    summary.finish();
    Ok(if writer.has_rejected() { super::REJECTED_RECORDS.into() } else { ExitCode::SUCCESS })
}

impl EnrichArgs {
    /// Tries every file before any work is done.
    fn input_files(&self, takes_arrays: bool) -> Result<Vec<InputFile>, Problems> {
        let stdin = [PathBuf::from("-")];
        let paths = if self.files.is_empty() { &stdin } else { &self.files[..] };
        let input_file = |path: &PathBuf| {
            let name = path.display().to_string();
            let format = self.format.unwrap_or(FileFormat::of(path));
            let path = Some(path.clone()).filter(|_| name != "-");
            // Only a regular file can be opened twice: a pipe would lose its writer.
            let tried = path.iter().try_for_each(|path| match path.metadata()? {
                kind if kind.is_file() || kind.is_dir() => {
                    File::open(path)?.read(&mut [0]).map(drop)
                }
                _ => io::Result::Ok(()),
            });
            tried
                .map_err(|error| Problem::new(&name, format!("cannot read this file: {error}")))?;
            Ok(InputFile {
                name: (paths.len() > 1).then(|| name.into()),
                format,
                path,
                takes_arrays,
            })
        };
        paths.iter().map(input_file).collect()
    }

    fn writer(&self, config: &ConfigFiles, metrics: Arc<Metrics>) -> Result<Writer, Problems> {
        let read = self.files.iter().map(PathBuf::as_path).chain(config.paths());
        let read = read.chain([Path::new("/dev/stdin")]);
        let mut in_use = Vec::from_iter(read.filter_map(|path| path.canonicalize().ok()));
        let mut create = |flag: &str, path: &PathBuf| {
            let shown = path.display();
            if path.is_file() && path.canonicalize().is_ok_and(|path| in_use.contains(&path)) {
                let message = format!(
                    "{shown} is already read or written by this command, and would be emptied; name another file"
                );
                return Err(Problem::new(flag, message));
            }
            let file = File::create(path)
                .map_err(|error| Problem::new(flag, format!("cannot write {shown}: {error}")));
            in_use.extend(path.canonicalize());
            file
        };
        let unmatched =
            self.unmatched.as_ref().map(|path| create("--unmatched", path)).transpose()?;
        let rejects = self.rejects.as_ref().map(|path| create("--rejects", path)).transpose()?;
        Ok(Writer::new(unmatched, rejects, metrics))
    }
}
