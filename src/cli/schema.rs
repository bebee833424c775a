//! `inlay schema`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::setup::Setup;
use crate::config::{self, ConfigFiles, Problem, Problems};
use crate::registry::{DerivedFile, DerivedSchema, LocalSchema, SchemaSource};
use crate::search::Purpose;

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Print the output's schema, as derived from schema.file or from each input's latest schema in the registry
    #[arg(long)]
    output: bool,
    /// Write the schema that is derived from schema.file, and its imports, into this directory
    #[arg(long, requires = "output")]
    directory: Option<PathBuf>,
}

pub fn run(config: &ConfigFiles, arguments: &SchemaArgs) -> anyhow::Result<ExitCode> {
    if !arguments.output {
        return super::print(format!("{:#}\n", config::schema()).as_bytes());
    }
    let (mut config, problems) = config::load(config)?;
    match &mut config.schema {
        // This command makes that file, and the shell may have emptied it already.
        Some(files) => files.output_file = None,
        None if arguments.directory.is_some() => {
            let message = "is for a job with `schema`; leave it out to print a registry's schemas";
            return Err(Problems::from(Problem::new("--directory", message)).into());
        }
        None => {}
    }
    let mut setup = Setup::new(config, problems)?;
    let settings = setup.schemas.take().ok_or_else(|| {
        let message = "is required by `inlay schema --output`; add it, or `schema`";
        Problems::from(Problem::new("schema_registry", message))
    })?;
    let schemas = setup.runtime.block_on(async {
        setup.start_searcher(Purpose::Explain).await?;
        settings.build(&setup, setup.kafka.as_ref(), Purpose::Explain).await
    })?;
    match (schemas, &arguments.directory) {
        (SchemaSource::Local(local), Some(directory)) => write_files(&local, directory)?,
        (SchemaSource::Local(local), None) => print_files(local.derived_files()?)?,
        (SchemaSource::Registry(registry), _) => {
            let derived = setup.runtime.block_on(registry.derived_schemas())?;
            for DerivedSchema { subjects, text } in derived {
                writeln!(io::stderr(), "subject: {}", subjects.join(", "))?;
                writeln!(io::stdout(), "{}", text.trim_end())?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn print_files(mut files: Vec<DerivedFile>) -> io::Result<()> {
    files.retain(|file| !file.is_unchanged_import);
    if let [only] = &files[..] {
        return write!(io::stdout(), "{}", only.text);
    }
    for DerivedFile { name, text, .. } in &files {
        write!(io::stdout(), "// file: {name}\n{text}")?;
    }
    let count = files.len();
    writeln!(io::stderr(), "warning: these are {count} files; --directory writes each by itself")
}

fn write_files(local: &LocalSchema, directory: &Path) -> anyhow::Result<()> {
    let files = local.derived_files()?;
    let mistake = |message| Problems::from(Problem::new("--directory", message));
    let inputs = Vec::from_iter(local.paths().iter().filter_map(|path| path.canonicalize().ok()));
    let is_input = |path: &PathBuf| path.canonicalize().is_ok_and(|path| inputs.contains(&path));
    if let Some(path) = files.iter().map(|file| directory.join(&file.name)).find(is_input) {
        let shown = path.display();
        return Err(mistake(format!("{shown} is one of the input's schema files, and would be overwritten; name another directory")).into());
    }
    for DerivedFile { name, text, .. } in files {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap_or(directory))
            .and_then(|()| fs::write(&path, text))
            .map_err(|error| mistake(format!("cannot write {}: {error}", path.display())))?;
        writeln!(io::stdout(), "{}", path.display())?;
    }
    Ok(())
}
