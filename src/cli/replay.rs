//! `inlay replay`.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::beside;
use super::dead_letters::ChoiceArgs;
use crate::config::ConfigFiles;
use crate::kafka::{self, ReplayOptions, ReplaySummary};
use crate::telemetry::logs_are_json;

#[derive(clap::Args)]
pub struct ReplayArgs {
    #[command(flatten)]
    choice: ChoiceArgs,
    /// Count what a replay would do, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(config: &ConfigFiles, arguments: &ReplayArgs) -> anyhow::Result<ExitCode> {
    let setup = beside::load(config)?;
    let is_dry_run = arguments.dry_run;
    let options = ReplayOptions { choice: arguments.choice.choice(), is_dry_run };
    let style = ProgressStyle::with_template(
        "{spinner} {human_pos} of {human_len} dead letters in {elapsed}",
    );
    // It draws nothing unless stderr is a terminal.
    let progress = ProgressBar::new(0).with_style(style.expect("a valid template"));
    progress.enable_steady_tick(Duration::from_millis(200));
    let bar = progress.clone();
    let replayed = beside::run(setup, "replay", is_dry_run, move |job, runtime| {
        kafka::replay(job, runtime, &options, &|summary| {
            bar.set_length(summary.chosen);
            bar.set_position(summary.taken());
        })
    });
    progress.finish_and_clear();
    print(&replayed?, is_dry_run);
    Ok(ExitCode::SUCCESS)
}

fn print(summary: &ReplaySummary, is_dry_run: bool) {
    let &ReplaySummary {
        chosen,
        not_chosen,
        of_other_jobs,
        replayed,
        superseded,
        failed_again,
        rewritten,
        ..
    } = summary;
    let held_back: u64 = summary.held_back.values().sum();
    if logs_are_json() {
        for (reason, count) in &summary.held_back {
            tracing::info!(count, reason, "dead letters held back");
        }
        return tracing::info!(
            chosen,
            replayed,
            superseded,
            failed_again,
            held_back,
            not_chosen,
            of_other_jobs,
            rewritten,
            dry_run = is_dry_run,
            "dead letters"
        );
    }
    let mut text = format!(
        "dead letters: {chosen} ({replayed} replayed, {superseded} dropped for a later record, {failed_again} failed again, {held_back} held back)\n"
    );
    for (reason, count) in &summary.held_back {
        let _ = writeln!(text, "held back, since {reason}: {count}");
    }
    let others = [
        ("not chosen", not_chosen),
        ("left to other jobs, whose input they came from", of_other_jobs),
        ("newer records written again, to remain their key's last value", rewritten),
    ];
    for (what, count) in others.into_iter().filter(|(_, count)| *count > 0) {
        let _ = writeln!(text, "{what}: {count}");
    }
    if is_dry_run {
        text += "This was a dry run, so nothing was written.\n";
    } else {
        let _ = writeln!(text, "still open: {}", failed_again + held_back + not_chosen);
    }
    let _ = io::stderr().write_all(text.as_bytes());
}
