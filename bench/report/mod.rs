//! Puts the results into docs/performance.md, and draws its chart.

mod chart;
mod section;

use std::path::Path;
use std::{fs, thread};

pub use section::{Goal, Section, count, number};

use crate::Bench;

const PAGE: &str = "performance.md";
const CHART: &str = "performance.svg";
/// The workloads that add panels to the chart.
const CHARTED: [&str; 2] = ["cold", "warm"];

/// A run with options gets a copy of the page, so that its figures are never taken for the real ones.
pub fn publish(bench: &Bench, sections: &[(&str, Section)]) {
    let docs = Path::new("docs");
    let directory =
        if bench.options.are_standard() { docs } else { Path::new(env!("CARGO_TARGET_TMPDIR")) };
    let write = |name, contents| {
        let path = directory.join(name);
        fs::write(&path, contents).unwrap();
        println!("Wrote {}", path.display());
    };

    let mut page = fs::read_to_string(docs.join(PAGE)).unwrap();
    fill(&mut page, "machine", &machine(bench));
    for (name, section) in sections {
        fill(&mut page, name, &section.for_the_manual());
    }
    write(PAGE, page);

    if CHARTED.iter().all(|name| bench.options.selects(name)) {
        let panels: Vec<_> = sections.iter().flat_map(|(_, section)| &section.panels).collect();
        write(CHART, chart::draw(&panels));
    }
}

/// Replaces what stands between `<!-- name -->` and `<!-- /name -->`, if the page has them.
fn fill(page: &mut String, name: &str, text: &str) {
    let (open, close) = (format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    if let Some((start, end)) = page.find(&open).zip(page.find(&close)) {
        page.replace_range(start + open.len()..end, &format!("\n\n{text}\n"));
    }
}

fn machine(bench: &Bench) -> String {
    let cpus = fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    format!(
        "Measured on {} cores ({}), which the worker shares with Kafka and the search server (`SEARCH={}`).\n",
        thread::available_parallelism().unwrap(),
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        bench.server.engine,
    )
}
