//! A workload's results, as Markdown.

use std::fmt::{self, Display};

use super::chart::Panel;
use crate::spread::Spread;
use crate::trial::Figures;

#[derive(Default)]
pub struct Section {
    blocks: Vec<String>,
    targets: Vec<[String; 4]>,
    pub(super) panels: Vec<Panel>,
}

pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

impl Section {
    pub fn text(&mut self, text: impl Display) {
        self.blocks.push(format!("{text}\n"));
    }

    pub fn figures(&mut self, rows: &[Figures]) {
        let header = [
            "Contender",
            "Records/s",
            "Worker CPU, µs/record",
            "Server CPU, µs/record",
            "Peak memory, MiB",
        ];
        let row = |row: &Figures| {
            let [rate, worker, server] =
                [row.per_second, row.worker_cpu, row.server_cpu].map(|spread| spread.to_string());
            [row.name.to_owned(), rate, worker, server, number(row.memory)]
        };
        self.table(header, &rows.iter().map(row).collect::<Vec<_>>());
    }

    pub fn table<const N: usize>(&mut self, header: [&str; N], rows: &[[String; N]]) {
        self.blocks.push(table(header, rows));
    }

    /// Says how two contenders of one race compare.
    pub fn compare(&mut self, own: &Figures, other: &Figures) {
        self.text(format!(
            "Against *{}*, *{}* has {} times the rate and {} times the worker CPU.",
            other.name,
            own.name,
            own.per_second.over(other.per_second),
            own.worker_cpu.over(other.worker_cpu),
        ));
    }

    /// The worst round decides.
    pub fn target(
        &mut self,
        what: impl Display,
        rounds: impl Into<Spread>,
        goal: Goal,
        unit: &str,
    ) {
        let rounds = rounds.into();
        let (least, most) = (rounds.least(), rounds.most());
        let (words, bound, worst, is_met) = match goal {
            Goal::AtLeast(bound) => ("at least", bound, least, least >= bound),
            Goal::AtMost(bound) => ("at most", bound, most, most <= bound),
            Goal::Under(bound) => ("under", bound, most, most < bound),
        };
        self.targets.push([
            what.to_string(),
            format!("{words} {bound}{unit}"),
            format!("{}{unit}", number(worst)),
            if is_met { "met" } else { "MISSED" }.to_owned(),
        ]);
    }

    pub fn target_speed(&mut self, own: &Figures, other: &Figures, times: f64) {
        let what = format!("{}: records/s against {}", own.name, other.name);
        self.target(what, own.per_second.over(other.per_second), Goal::AtLeast(times), "x");
    }

    pub fn target_cpu(&mut self, own: &Figures, other: &Figures, times: f64) {
        let what = format!("{}: worker CPU against {}", own.name, other.name);
        self.target(what, own.worker_cpu.over(other.worker_cpu), Goal::AtMost(times), "x");
    }

    /// The figures alone. Targets are for those who work on inlay, and go only to the terminal.
    pub fn for_the_manual(&self) -> String {
        self.blocks.join("\n")
    }

    /// Adds a panel to the chart.
    pub fn plot(&mut self, title: &'static str, rows: &[&Figures], value: fn(&Figures) -> f64) {
        let bars = rows.iter().map(|row| (row.name, value(row))).collect();
        self.panels.push(Panel { title, bars });
    }
}

impl Display for Section {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.for_the_manual())?;
        if !self.targets.is_empty() {
            write!(
                out,
                "\n{}",
                table(["Measure", "Target", "Worst round", "Result"], &self.targets)
            )?;
        }
        Ok(())
    }
}

/// Padded, so that it also reads well on a terminal.
fn table<const N: usize>(header: [&str; N], rows: &[[String; N]]) -> String {
    let header = header.map(str::to_owned);
    let width = |column: usize| {
        rows.iter().chain([&header]).map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let rule = std::array::from_fn(|column| "-".repeat(width(column)));
    let line = |row: &[String; N]| {
        let cells = (0..N).map(|column| format!("| {:1$} ", row[column], width(column)));
        cells.collect::<String>() + "|\n"
    };
    [&header, &rule].into_iter().chain(rows).map(line).collect()
}

/// With at least three digits.
pub fn number(value: f64) -> String {
    match value {
        100.0..f64::INFINITY => count(value.round() as usize),
        10.0.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

pub fn count(value: usize) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", count(value / 1000), value % 1000),
    }
}
