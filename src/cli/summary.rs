//! Progress on a terminal, and the closing counts.

use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use super::setup::Setup;
use crate::rules::{Lookup, Outcome, Route};
use crate::telemetry::{Metrics, logs_are_json};

pub struct RunSummary {
    lookups: Vec<Arc<Lookup>>,
    metrics: Arc<Metrics>,
    /// Draws nothing unless stderr is a terminal.
    progress: ProgressBar,
}

impl RunSummary {
    pub fn start(setup: &Setup) -> Self {
        let style = ProgressStyle::with_template(
            "{spinner} {human_pos} records in {elapsed} ({per_sec:0})",
        );
        let progress = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
        let (bar, metrics) = (progress.clone(), setup.metrics.clone());
        setup.runtime.spawn(async move {
            while !bar.is_hidden() && !bar.is_finished() {
                tokio::time::sleep(Duration::from_millis(200)).await;
                let finished = Route::ALL.into_iter().map(|route| metrics.routed(route).get());
                bar.set_position(finished.sum());
            }
        });
        Self { lookups: setup.rules.lookups.clone(), metrics: setup.metrics.clone(), progress }
    }

    pub fn finish(self) {
        self.progress.finish_and_clear();
        let Self { lookups, metrics, .. } = &self;
        let rows = lookups.iter().map(|lookup| {
            let counts = metrics.lookup(&lookup.name);
            (&lookup.name, Outcome::ALL.map(|outcome| counts.outcome(outcome).get()))
        });
        let routes @ [output, unmatched, rejected, dropped] =
            Route::ALL.map(|route| metrics.routed(route).get());
        if logs_are_json() {
            for (lookup, [hit, miss, no_key, skipped, error]) in rows {
                tracing::info!(lookup, hit, miss, no_key, skipped, error, "outcomes");
            }
            return tracing::info!(output, unmatched, rejected, dropped, "records");
        }
        let table = outcome_table(rows.map(|(name, counts)| (name.as_str(), counts)));
        let _ = write!(io::stderr(), "{table}{}", routes_line(routes));
    }
}

/// Empty if there is no lookup.
pub fn outcome_table<'a>(
    rows: impl Iterator<Item = (&'a str, [u64; Outcome::ALL.len()])>,
) -> String {
    let mut rows: Vec<_> =
        rows.map(|(name, counts)| (name, counts.map(|count| count.to_string()))).collect();
    if !rows.is_empty() {
        rows.insert(0, ("lookup", Outcome::ALL.map(|outcome| outcome.name().to_owned())));
    }
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(80);
    let mut table = String::new();
    for (name, cells) in rows {
        let _ =
            writeln!(table, "{name:width$}{}", cells.map(|cell| format!(" {cell:>9}")).concat());
    }
    table
}

pub fn routes_line(counts: [u64; Route::ALL.len()]) -> String {
    let (total, [output, unmatched, rejected, dropped]) = (counts.iter().sum::<u64>(), counts);
    format!(
        "records: {total} ({output} output, {unmatched} unmatched, {rejected} rejected, {dropped} dropped)\n"
    )
}
