//! `inlay schema`.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::setup::Setup;
use crate::config::{self, Problem, Problems};
use crate::registry::DerivedSchema;
use crate::search::Purpose;

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// Print the schema that is derived from each input's latest one, and name its subjects on stderr
    #[arg(long)]
    output: bool,
}

pub fn run(config: &Path, arguments: &SchemaArgs) -> anyhow::Result<ExitCode> {
    if !arguments.output {
        return super::print(format!("{:#}\n", config::schema()).as_bytes());
    }
    let mut setup = Setup::load(config)?;
    let missing = |section| {
        Problems::from(Problem::new(section, "is required by `inlay schema --output`; add it"))
    };
    let registry = setup.registry.take().ok_or_else(|| missing("schema_registry"))?;
    let kafka = setup.kafka.as_ref().ok_or_else(|| missing("kafka"))?;
    let derived = setup.runtime.block_on(async {
        setup.start_searcher(Purpose::Explain).await?;
        let registry = registry.build(&setup, kafka, Purpose::Explain).await?;
        anyhow::Ok(registry.derived_schemas().await?)
    })?;
    for DerivedSchema { subjects, text } in derived {
        writeln!(io::stderr(), "subject: {}", subjects.join(", "))?;
        writeln!(io::stdout(), "{}", text.trim_end())?;
    }
    Ok(ExitCode::SUCCESS)
}
