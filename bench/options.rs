//! The command line.

use clap::Parser;

use crate::workloads;

/// Measures inlay and its peers. Only a run of all workloads, without --scale and --set, updates docs/performance.md.
#[derive(Clone, Parser)]
#[command(bin_name = "make bench ARGS=")]
pub struct Options {
    /// All of them if none is named
    #[arg(value_parser = workloads::ALL.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    workloads: Vec<String>,
    /// Multiplies the numbers of records and documents: 0.02 makes a smoke test
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// A setting for inlay, such as batch.max_records=4000
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    pub fn selects(&self, workload: &str) -> bool {
        self.workloads.is_empty() || self.workloads.iter().any(|name| name == workload)
    }

    pub fn scaled(&self, count: usize) -> usize {
        ((count as f64 * self.scale) as usize).max(1)
    }

    pub fn are_standard(&self) -> bool {
        self.scale == 1.0 && self.settings.is_empty()
    }
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}
