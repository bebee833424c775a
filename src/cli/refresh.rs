//! `inlay refresh`.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use indicatif::{ProgressBar, ProgressStyle};

use super::beside;
use crate::config::{ConfigFiles, Problem};
use crate::kafka::{self, RefreshOptions, RefreshProgress, RefreshReport, TableCounts};
use crate::telemetry::logs_are_json;

const COLUMNS: [&str; 6] = ["keys", "unchanged", "added", "changed", "deleted", "skipped"];

#[derive(clap::Args)]
pub struct RefreshArgs {
    /// Count the rows that differ, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The directory for the temporary files in which Kafka keys are sorted [default: $TMPDIR, or /tmp]
    #[arg(long, value_name = "DIRECTORY")]
    spill_directory: Option<PathBuf>,
}

pub fn run(config: &ConfigFiles, arguments: &RefreshArgs) -> anyhow::Result<ExitCode> {
    let setup = beside::load(config)?;
    if setup.rules.output.as_ref().is_some_and(|output| output.writes_present_time()) {
        let message = "writes what now() gives, so every row may differ at every refresh; for a record's own time, use kafkaTimestamp()";
        Problem::new("output", message).log_as_warning();
    }
    let is_dry_run = arguments.dry_run;
    let spill_directory = arguments.spill_directory.clone().unwrap_or_else(std::env::temp_dir);
    let options = RefreshOptions { is_dry_run, spill_directory };

    let report = beside::run(setup, "refresh", is_dry_run, move |job, runtime| {
        let template = "{msg:23} {wide_bar} {human_pos} of {human_len} {prefix} ({elapsed})";
        let style = ProgressStyle::with_template(template).expect("a valid template");
        let bar = ProgressBar::no_length().with_style(style);
        let report = kafka::refresh(job, runtime, &options, &|progress| show(&bar, progress));
        bar.finish_and_clear();
        report
    })?;
    if logs_are_json() {
        log(&report, is_dry_run);
    } else {
        let _ = io::stderr().write_all(summary(&report, is_dry_run).as_bytes());
    }
    Ok(ExitCode::SUCCESS)
}

/// Off a terminal, only the start of each stage is logged.
fn show(bar: &ProgressBar, RefreshProgress { stage, done, total, unit }: RefreshProgress) {
    if done == 0 && bar.is_hidden() {
        tracing::info!(total, unit, "{stage}");
    }
    bar.set_message(stage);
    bar.set_prefix(unit);
    bar.set_length(total);
    bar.set_position(done);
}

fn cells(counts: &TableCounts) -> [u64; COLUMNS.len()] {
    let TableCounts { keys, unchanged, written, .. } = *counts;
    [keys, unchanged, written.added, written.changed, written.deleted, counts.skipped()]
}

fn log(report: &RefreshReport, dry_run: bool) {
    for counts @ TableCounts { table, without_input, .. } in &report.tables {
        let [keys, unchanged, added, changed, deleted, skipped] = cells(counts);
        tracing::info!(
            table,
            keys,
            unchanged,
            added,
            changed,
            deleted,
            skipped,
            without_input,
            "rows"
        );
    }
    let RefreshReport { rejected, first_rejected, dead_letters, keyless, .. } = report;
    tracing::info!(dry_run, rejected, first_rejected, dead_letters, keyless, "refreshed");
}

fn summary(report: &RefreshReport, is_dry_run: bool) -> String {
    let names = report.tables.iter().map(|counts| counts.table.as_str());
    let width = names.chain(["table"]).map(str::len).max().unwrap_or_default();
    let mut text = format!("{:width$}{}\n", "table", COLUMNS.map(cell).concat());
    for counts in &report.tables {
        let _ = writeln!(text, "{:width$}{}", counts.table, cells(counts).map(cell).concat());
    }
    for TableCounts { table, without_input, .. } in &report.tables {
        if *without_input > 0 {
            let _ = writeln!(
                text,
                "rows of {table} whose key the input lacks: {without_input} (left as they are)"
            );
        }
    }
    if let Some(first) = &report.first_rejected {
        let _ = writeln!(
            text,
            "keys whose newest record is rejected: {} (see `inlay explain --at {first}`)",
            report.rejected
        );
    }
    for (what, count) in
        [("dead letters written", report.dead_letters), ("records without a key", report.keyless)]
    {
        if count > 0 {
            let _ = writeln!(text, "{what}: {count}");
        }
    }
    if is_dry_run {
        text += "dry run: nothing was written\n";
    }
    text
}

fn cell(content: impl std::fmt::Display) -> String {
    format!(" {content:>10}")
}
