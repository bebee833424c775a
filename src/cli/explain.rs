//! `inlay explain`.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use super::setup::Setup;
use crate::config::{Problem, Problems};
use crate::enrich::{Input, explain};
use crate::record::{Envelope, Headers};
use crate::search::Purpose;

#[derive(clap::Args)]
pub struct Arguments {
    /// One JSON record; `-` or none reads it from stdin
    record: Option<String>,
    /// The record's Kafka key, for kafkaKey()
    #[arg(long)]
    key: Option<String>,
    /// A Kafka header, for kafkaHeader()
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<(String, String)>,
}

fn header(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

impl Headers for Arguments {
    fn last(&self, name: &str) -> Option<&[u8]> {
        self.headers
            .iter()
            .rev()
            .find(|(found, _)| found == name)
            .map(|(_, value)| value.as_bytes())
    }
}

pub fn run(config: &Path, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let setup = Setup::load(config)?;
    setup.runtime.block_on(setup.start_searcher(Purpose::Explain))?;
    let mut record = Vec::new();
    match arguments.record.as_deref() {
        Some("-") | None => drop(
            crate::file::decoded(io::stdin())
                .take(setup.limits.record_size.0 as u64 + 1)
                .read_to_end(&mut record)?,
        ),
        Some(text) if Path::new(text).is_file() => {
            anyhow::bail!(Problems::from(Problem::new(
                text,
                "is a file, and the argument is the record itself; give the file on stdin, with `<`"
            )))
        }
        Some(text) => record.extend(text.bytes()),
    }
    let envelope = Envelope {
        key: arguments.key.as_deref().map(str::as_bytes),
        headers: Some(arguments),
        ..Envelope::default()
    };
    let input = Input { value: Ok(Some(&record)), envelope };
    let topics = setup.kafka.as_ref().map(|kafka| &kafka.names);
    let story = setup.runtime.block_on(explain(
        &setup.rules,
        topics,
        &setup.searcher,
        setup.limits,
        input,
    ))?;
    io::stdout().write_all(story.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
